//! Builds the JSON Schemas that help a model to answer in the right shape. They are only a help:
//! every reply is validated in the same way, with or without one.
//!
//! The schemas are not derived from the reply types. They list the ids of the very packet, and they
//! put the reason before the answer so that the model thinks of it first.

use serde_json::{Map, Value, json};

/// The part of JSON Schema that a model's server understands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// What hosted APIs accept: one object, with every key required.
    Strict,
    /// For a server that compiles a schema to a grammar, and so can offer alternatives and bound
    /// lengths. That keeps a small model from running on until its tokens are gone.
    Grammar,
}

impl Dialect {
    /// A string. A grammar holds it to `max_length` characters.
    pub fn text(self, max_length: usize) -> Value {
        match self {
            Self::Strict => json!({"type": "string"}),
            Self::Grammar => json!({"type": "string", "minLength": 1, "maxLength": max_length}),
        }
    }

    /// An array. A grammar holds it to between `min` and `max` items.
    pub fn list(self, item: Value, min: usize, max: usize) -> Value {
        match self {
            Self::Strict => json!({"type": "array", "items": item}),
            Self::Grammar => {
                json!({"type": "array", "items": item, "minItems": min, "maxItems": max})
            }
        }
    }
}

/// An object with exactly these properties, in this order.
pub fn object<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> =
        properties.into_iter().map(|(key, schema)| (key.to_owned(), schema)).collect();
    let required: Vec<_> = properties.keys().cloned().collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

/// A string that is one of `values`.
pub fn one_of<T: ToString>(values: impl IntoIterator<Item = T>) -> Value {
    let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
    json!({"type": "string", "enum": values})
}

pub fn or_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}
