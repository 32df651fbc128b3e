//! The result of any command that fails, and those of the commands that make files.

use countersign_core::Error;
use countersign_core::graph::Graph;
use schemars::JsonSchema;
use serde::Serialize;

/// What every command prints with the exit code 2.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ErrorResult<'a> {
    pub(crate) error: &'a Error,
}

/// A file that is not JSON, when `--json` is given.
#[derive(Serialize, JsonSchema)]
pub(crate) struct TextResult {
    pub(crate) text: String,
}

/// The names that `schema` takes.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SchemaListResult {
    /// The schemas of input files.
    pub(crate) schemas: Vec<&'static str>,
    pub(crate) results: Vec<String>,
}

/// Where `man` has written the pages.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ManResult {
    pub(crate) dir: String,
}

/// A graph and its drawing.
#[derive(Serialize, JsonSchema)]
pub(crate) struct GraphResult<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) svg: String,
    /// The file that the drawing was written to.
    pub(crate) path: Option<String>,
}
