//! A JSON Schema for each kind of input file, made from the type that reads it.

use countersign_core::text::document;
use countersign_core::{graph, packet, registry, task};
use countersign_workflows::{cycle, team};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::json;

type Make = fn() -> Schema;

pub(crate) const INPUTS: [(&str, Make); 11] = [
    ("task", of::<task::TaskFile>),
    ("registry", of::<registry::Registry>),
    ("adapter", of::<registry::Adapter>),
    ("config", of::<crate::config::File>),
    ("graph", of::<graph::Graph>),
    ("verdict", of::<packet::AuditReply>),
    ("claims", of::<countersign_run::check::ClaimsFile>),
    ("team", of::<team::Plan>),
    ("campaign", of::<countersign_batch::Manifest>),
    ("baseline", of::<cycle::Baseline>),
    ("halt", of::<countersign_session::halt::Marker>),
];

/// In the draft that editors know best.
fn of<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>()
}

pub(crate) fn text(make: Make) -> String {
    let mut schema = make().to_value();
    schema["properties"]["$schema"] = json!({"type": "string"});
    document(&schema)
}
