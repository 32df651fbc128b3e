//! The JSON Schemas of input files and of results, made from the types that read and write them.

use countersign_core::text::document;
use countersign_core::{adapter, graph, packet, registry, task};
use countersign_workflows::{backlog, team};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use crate::config::file::ConfigFile;
use crate::results::{RESULT_KINDS, ResultKind};

/// The start of the name of each result's schema, which is also its folder in `schemas/`.
const RESULTS: &str = "results/";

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
    ("baseline", input_schema::<backlog::Baseline>),
    ("halt", input_schema::<countersign_session::halt::Marker>),
];

pub(crate) fn input_names() -> Vec<&'static str> {
    INPUT_KINDS.iter().map(|(name, _)| *name).collect()
}

pub(crate) fn result_names() -> Vec<String> {
    RESULT_KINDS.iter().map(|kind| format!("{RESULTS}{}", kind.name)).collect()
}

/// The text of the schema of that name, if there is one.
pub(crate) fn find(name: &str) -> Option<String> {
    let schema = match name.strip_prefix(RESULTS) {
        Some(name) => result_schema(RESULT_KINDS.iter().find(|kind| kind.name == name)?),
        None => {
            let (_, make_schema) = INPUT_KINDS.iter().find(|(known, _)| *known == name)?;
            make_schema()
        }
    };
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

fn result_schema(kind: &ResultKind) -> Schema {
    let settings = SchemaSettings::draft07()
        .for_serialize()
        .with_transform(RecursiveTransform(remove_annotations))
        .with_transform(RecursiveTransform(merge_string_choices));
    let mut schema = (kind.schema)(settings.into_generator());
    schema.insert("title".into(), kind.name.into());
    schema.insert("x-commands".into(), kind.commands.into());
    schema
}

/// Leaves only the shape. The libraries' doc comments are written for maintainers, and the docs
/// say what the fields mean.
fn remove_annotations(schema: &mut Schema) {
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, _| !["description", "title", "default"].contains(&&**keyword));
    }
}

/// Writes a choice between strings as one `enum`. `schemars` gives each variant that has a doc
/// comment a schema of its own.
fn merge_string_choices(schema: &mut Schema) {
    let Some(Value::Array(choices)) = schema.get("oneOf") else { return };
    let mut names = Vec::new();
    for choice in choices {
        match (&choice["const"], &choice["enum"]) {
            (Value::String(name), _) => names.push(name.as_str()),
            (_, Value::Array(several)) if choice["type"] == "string" => {
                names.extend(several.iter().filter_map(Value::as_str));
            }
            _ => return,
        }
    }
    names.sort_unstable();
    *schema = schemars::json_schema!({"type": "string", "enum": names});
}
