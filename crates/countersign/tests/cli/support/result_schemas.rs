//! Checks each result that a test sees against the schemas in `schemas/results`.
//!
//! The generated schemas use few keywords, so they are checked here without a validator's large
//! tree of dependencies. A keyword that is not known fails the test.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

static SCHEMAS: LazyLock<Vec<Value>> = LazyLock::new(|| {
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/../../schemas/results");
    let files = fs::read_dir(dir).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    files.map(|bytes| serde_json::from_slice(&bytes).unwrap()).collect()
});

/// Asserts that `result` fits a schema of the command that printed it. Hidden commands, schemas
/// themselves and the output of a shell that wraps the binary are not results.
#[track_caller]
pub(super) fn assert_fits_a_schema(command: &Command, exit_code: i32, result: &Value) {
    let words: Vec<_> = command.get_args().map(|word| word.to_string_lossy()).collect();
    let line = format!("{} ", words.join(" "));
    let mut problems = Vec::new();
    for schema in SCHEMAS.iter() {
        let commands = schema["x-commands"].as_array().unwrap();
        let applies = if exit_code == 2 {
            commands.is_empty()
        } else {
            commands.iter().any(|name| line.starts_with(&format!("{} ", name.as_str().unwrap())))
        };
        if applies && result.get("$schema").is_none() {
            match check(schema, schema, result) {
                Ok(()) => return,
                Err(problem) => problems.push(format!("{}: {problem}", schema["title"])),
            }
        }
    }
    assert!(problems.is_empty(), "`{line}` fits no schema:\n{}\n{result:#}", problems.join("\n"));
}

/// Checks `value` against `schema`, whose references lead into `root`.
pub(crate) fn check(root: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    let Value::Object(keywords) = schema else {
        return if *schema == true { Ok(()) } else { Err("nothing may be here".into()) };
    };
    for (keyword, rule) in keywords {
        check_parts(root, schema, keyword, value)?;
        if !holds(root, keyword, rule, value) {
            return Err(format!("it breaks `{keyword}`: {rule}"));
        }
    }
    Ok(())
}

/// Applies a keyword that names schemas which the value, or each of its parts, must fit.
fn check_parts(root: &Value, schema: &Value, keyword: &str, value: &Value) -> Result<(), String> {
    let rule = &schema[keyword];
    match (keyword, value) {
        ("$ref", _) => check(root, root.pointer(&rule.as_str().unwrap()[1..]).unwrap(), value)?,
        ("allOf", _) => {
            for part in rule.as_array().unwrap() {
                check(root, part, value)?;
            }
        }
        ("items", Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                check(root, rule, item).map_err(|problem| format!("{index}: {problem}"))?;
            }
        }
        ("properties" | "additionalProperties", Value::Object(fields)) => {
            for (name, field) in fields {
                let field_schema = match (keyword, schema["properties"].get(name)) {
                    ("properties", Some(own)) => own,
                    ("additionalProperties", None) => rule,
                    _ => continue,
                };
                check(root, field_schema, field).map_err(|problem| format!("{name}: {problem}"))?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Applies a keyword that is about the value as a whole.
fn holds(root: &Value, keyword: &str, rule: &Value, value: &Value) -> bool {
    let entries = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice);
    let fitting = || entries.iter().filter(|choice| check(root, choice, value).is_ok()).count();
    match keyword {
        "type" => entries.iter().any(|name| has_type(value, name.as_str().unwrap())),
        "enum" => entries.contains(value),
        "const" => rule == value,
        "anyOf" => fitting() >= 1,
        "oneOf" => fitting() == 1,
        "required" => value.as_object().is_none_or(|fields| {
            entries.iter().all(|name| fields.contains_key(name.as_str().unwrap()))
        }),
        "minimum" => value.as_f64().is_none_or(|number| number >= rule.as_f64().unwrap()),
        "maximum" => value.as_f64().is_none_or(|number| number <= rule.as_f64().unwrap()),
        "minItems" => value.as_array().is_none_or(|all| all.len() as u64 >= rule.as_u64().unwrap()),
        "maxItems" => value.as_array().is_none_or(|all| all.len() as u64 <= rule.as_u64().unwrap()),
        "$ref" | "allOf" | "items" | "properties" | "additionalProperties" => true,
        "$schema" | "definitions" | "format" | "title" | "x-commands" => true,
        _ => panic!("the tests do not know the keyword `{keyword}`"),
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
