//! The JSON Schemas of input files and of results, made from the types that read and write them.

use countersign_core::text::document;
use countersign_core::{adapter, graph, packet, registry, task};
use countersign_workflows::{cycle, team};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::config::file::ConfigFile;

/// The name of an input file's schema, and the function that makes it.
type InputKind = (&'static str, fn() -> Schema);

const INPUT_KINDS: &[InputKind] = &[
    ("task", input_schema::<task::TaskFile>),
    ("registry", input_schema::<registry::Registry>),
    ("adapter", input_schema::<adapter::AdapterConfig>),
    ("config", input_schema::<ConfigFile>),
    ("graph", input_schema::<graph::Graph>),
    ("verdict", input_schema::<packet::AuditReply>),
    ("claims", input_schema::<countersign_run::check::ClaimsFile>),
    ("team", input_schema::<team::Plan>),
    ("campaign", input_schema::<countersign_batch::Manifest>),
    ("baseline", input_schema::<cycle::Baseline>),
    ("halt", input_schema::<countersign_session::halt::Marker>),
];

pub(crate) fn input_names() -> Vec<&'static str> {
    INPUT_KINDS.iter().map(|(name, _)| *name).collect()
}

/// The text of the schema of that name, if there is one.
pub(crate) fn find(name: &str) -> Option<String> {
    let (_, make_schema) = INPUT_KINDS.iter().find(|(known, _)| *known == name)?;
    let schema = make_schema();
    Some(document(&schema.to_value()))
}

/// Makes a schema in the draft that editors know best. A file may name it in `$schema`.
fn input_schema<T: JsonSchema>() -> Schema {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<T>();
    let properties = schema.ensure_object().entry("properties").or_insert(Value::Null);
    properties["$schema"] = json!({"type": "string"});
    // The types take any kind of adapter, as they do not know the list.
    if let Some(kind) = schema.pointer_mut("/definitions/Kind") {
        kind["enum"] = json!(countersign_models::adapter_kinds());
    }
    schema
}
