//! The form in which a struct is hashed when its digest decides whether work is done again.
//!
//! A digest of the whole struct would change with any new field, and a resumed team would then
//! repeat its work. A digest of only the listed fields would overlook a new setting, and reuse
//! work that was done without it. So listed fields always count, in the list's order, and any
//! other field counts only when it is not empty.

use serde::Serialize;
use serde_json::{Map, Value};

/// A field of a struct, by its name in JSON. A list of these is a stored format: never change one.
pub enum Field {
    Plain(&'static str),
    /// A field that holds a struct, or a list of structs, with these fields.
    Nested(&'static str, &'static [Field]),
    /// The fields of a struct that is stored with `#[serde(flatten)]`.
    Flattened(&'static [Field]),
}

/// The JSON to hash for a struct, or for a list of structs.
pub fn stable_form(value: &impl Serialize, fields: &[Field]) -> Value {
    select(serde_json::to_value(value).expect("a stored value serialises"), fields)
}

fn select(value: Value, fields: &[Field]) -> Value {
    let mut rest = match value {
        Value::Object(object) => object,
        Value::Array(items) => return items.into_iter().map(|item| select(item, fields)).collect(),
        other => return other,
    };
    let mut selected = Map::new();
    move_listed(fields, &mut rest, &mut selected);
    selected.extend(rest.into_iter().filter(|(_, value)| !is_empty(value)));
    Value::Object(selected)
}

/// Moves those of `fields` that `rest` has to `selected`, in the order of the list.
fn move_listed(fields: &[Field], rest: &mut Map<String, Value>, selected: &mut Map<String, Value>) {
    for field in fields {
        match field {
            Field::Plain(name) => {
                if let Some(value) = rest.shift_remove(*name) {
                    selected.insert((*name).to_owned(), value);
                }
            }
            Field::Nested(name, inner) => {
                if let Some(value) = rest.shift_remove(*name) {
                    selected.insert((*name).to_owned(), select(value, inner));
                }
            }
            Field::Flattened(inner) => move_listed(inner, rest, selected),
        }
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.values().all(is_empty),
        _ => false,
    }
}
