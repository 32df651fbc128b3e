//! Merges the adapters' data with the user's `[vendors]` table, and fills in its placeholders.

use countersign_core::{Error, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The merged tables, from which each adapter takes its own.
pub(crate) struct VendorTables {
    tables: Value,
    taken: Vec<&'static str>,
}

/// The error for something wrong in the user's `[vendors]` table.
pub(crate) fn invalid_override(problem: &str) -> Error {
    let message = format!("[vendors] in config.toml: {}", problem.trim());
    Error::invalid(message, "docs/models.md lists the keys of [vendors].")
}

/// `names` as serde lists them in its errors, from which the hints for misspelt input are made.
pub(crate) fn quoted_list(names: &[&str]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
    quoted.join(", ")
}

impl VendorTables {
    /// Merges the TOML texts in `built_in`, and lays `overrides` over them.
    pub(crate) fn merge(built_in: &[&str], overrides: &toml::Table) -> Self {
        let mut tables = json!({});
        for text in built_in {
            overlay(&mut tables, &toml::from_str(text).expect("the adapters' data parses"));
        }
        overlay(&mut tables, &json!(overrides));
        Self { tables, taken: Vec::new() }
    }

    /// Reads the table called `name`. More than one adapter may do that.
    pub(crate) fn take<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<T> {
        if !self.taken.contains(&name) {
            self.taken.push(name);
        }
        serde_json::from_value(self.tables[name].clone())
            .map_err(|error| invalid_override(&error.to_string()))
    }

    /// Refuses a table that nobody has taken, which is probably misspelt.
    pub(crate) fn ensure_all_taken(&self) -> Result<()> {
        for name in self.tables.as_object().into_iter().flat_map(|tables| tables.keys()) {
            if !self.taken.contains(&name.as_str()) {
                let known = quoted_list(&self.taken);
                let problem = format!("unknown field `{name}`, expected one of {known}");
                return Err(invalid_override(&problem));
            }
        }
        Ok(())
    }
}

/// Lays `over` over `base`. Tables are merged key by key, and a null changes nothing.
pub(crate) fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                overlay(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, _) => *base = over.clone(),
    }
}

/// The value of `name` if the whole of `text` is `{name}`, and otherwise `text`.
fn fill(text: &str, values: &[(&str, &str)]) -> String {
    let name = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let found = values.iter().find(|(known, _)| Some(*known) == name);
    found.map_or(text, |(_, value)| value).to_owned()
}

/// Puts values in place of the arguments that are just a `{name}`.
pub(crate) fn fill_args(args: &[String], values: &[(&str, &str)]) -> Vec<String> {
    args.iter().map(|arg| fill(arg, values)).collect()
}

/// Puts values in place of the keys and strings of `settings` that are just a `{name}`.
pub(crate) fn fill_settings(settings: &Value, values: &[(&str, &str)]) -> Value {
    match settings {
        Value::String(text) => fill(text, values).into(),
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (fill(key, values), fill_settings(value, values)))
            .collect(),
        other => other.clone(),
    }
}

/// The values that `args` give to any of `flags`, as `--flag VALUE` or `--flag=VALUE`.
pub(crate) fn flag_values<'a>(
    flags: &[String],
    args: &'a [String],
) -> impl Iterator<Item = &'a str> {
    args.iter().enumerate().filter_map(|(position, arg)| match arg.split_once('=') {
        Some((flag, value)) if flags.iter().any(|known| known == flag) => Some(value),
        _ if flags.contains(arg) => args.get(position + 1).map(String::as_str),
        _ => None,
    })
}
