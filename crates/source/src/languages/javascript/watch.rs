//! Edits a JavaScript or TypeScript module so that the calls to its functions are recorded.
//!
//! Each function, class and object at the top of the file goes through `countersignWatch`. That
//! reaches our loader by way of `process`, which works in every module system and in Jest's realm.

use super::grammar::{field, kind};
use crate::syntax::{Node, SourceFile, Splice};

const WATCH: &str = "countersignWatch";
/// The name with which a module tells the loader that it has run to its end.
const END_OF_FILE: &str = "end of file";

pub(super) fn watch_functions(file: &SourceFile) -> Vec<Splice> {
    let mut statements = file.root().children();
    let mut file_start = 0;
    if let Some(first) = statements.first().filter(|first| first.is(kind::hash_bang_line)) {
        file_start = (first.range().end + 1).min(file.text.len());
        statements.remove(0);
    }
    // A directive such as "use strict" must stay the first statement.
    let Some(first) = statements.iter().find(|statement| !statement.is_docstring()) else {
        return Vec::new();
    };

    let mut header = watch_declaration(file);
    let mut splices = Vec::new();
    for statement in &statements {
        let is_export = statement.is(kind::export_statement);
        let exported = statement.field(field::declaration).filter(|_| is_export);
        let node = exported.unwrap_or(*statement);
        if node.is_any(&[kind::function_declaration, kind::generator_function_declaration]) {
            // Such a function exists from the start, so all code gets the watched one.
            let name = node.name().unwrap_or_default();
            header += &format!("{name} = {WATCH}('{name}', {name});");
        } else if node.is(kind::class_declaration) {
            let name = node.name().unwrap_or_default();
            let call = format!(";{WATCH}('{name}', {name});");
            splices.push(Splice::insert(statement.range().end, call));
        } else {
            for (name, value) in named_values(node) {
                let opening = format!("{WATCH}({}, ", serde_json::json!(name));
                splices.push(Splice::insert(value.range().start, opening));
                splices.push(Splice::insert(value.range().end, ")".to_owned()));
            }
        }
    }
    splices.push(Splice::insert(file.text.len(), format!("\n;{WATCH}('{END_OF_FILE}', 0);\n")));
    splices.insert(0, Splice::insert(file_start, "// @ts-nocheck\n".to_owned()));
    splices.insert(1, Splice::insert(first.range().start, format!(";{header}\n")));
    splices
}

fn watch_declaration(file: &SourceFile) -> String {
    let is_typescript =
        file.path.extension().is_some_and(|ending| ending.to_string_lossy().contains("ts"));
    let signature = if is_typescript { "<T>(name: string, value: T): T" } else { "(name, value)" };
    let path = serde_json::json!(file.path.to_string_lossy());
    format!(
        "function {WATCH}{signature} {{ \
         const watch = globalThis.process && globalThis.process.{WATCH}; \
         return watch ? watch({path}, name, value, globalThis) : value; }}"
    )
}

/// The values that `statement` declares, assigns or exports, and that may be or hold functions.
fn named_values(statement: Node<'_>) -> Vec<(&str, Node<'_>)> {
    let mut values = Vec::new();
    if statement.is(kind::export_statement) {
        values.extend(statement.field(field::value).map(|value| ("default", value)));
    }
    for child in statement.children() {
        if !child.is_any(&[kind::variable_declarator, kind::assignment_expression]) {
            continue;
        }
        let Some(target) = child.any_field(&[field::name, field::left]) else { continue };
        let mut value = child.any_field(&[field::value, field::right]);
        while let Some(inner) = value.filter(|value| value.is(kind::assignment_expression)) {
            value = inner.field(field::right);
        }
        values.extend(value.map(|value| (without_exports(target.text()), value)));
    }
    values.retain(|(_, value)| {
        value.is_function()
            || value.is_any(&[kind::object, kind::class])
            || value.callee().is_some_and(|callee| callee != "require")
    });
    values
}

/// A function has one name, whether it is declared or is assigned to `module.exports`.
fn without_exports(target: &str) -> &str {
    let target = target.strip_prefix("module.").unwrap_or(target);
    if target == "exports" { "" } else { target.strip_prefix("exports.").unwrap_or(target) }
}
