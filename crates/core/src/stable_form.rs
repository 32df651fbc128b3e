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
    for field in fields {
        let (Field::Plain(name) | Field::Nested(name, _)) = field;
        let Some(mut value) = rest.shift_remove(*name) else { continue };
        if let Field::Nested(_, inner) = field {
            value = select(value, inner);
        }
        selected.insert((*name).to_owned(), value);
    }
    selected.extend(rest.into_iter().filter(|(_, value)| !is_empty(value)));
    Value::Object(selected)
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.values().all(is_empty),
        _ => false,
    }
}
