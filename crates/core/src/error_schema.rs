//! The JSON Schema of an [`Error`], which is part of many results.
//!
//! `code` is any string, because a later release may add codes and a program must allow for that.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::error::Error;

impl JsonSchema for Error {
    fn schema_name() -> Cow<'static, str> {
        "Error".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "code": {"type": "string"},
                "message": {"type": "string"},
                "hint": {"type": "string"},
                "resets_at": {"type": "integer"},
            },
            "required": ["code", "message", "hint"],
        })
    }
}
