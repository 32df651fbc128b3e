//! The commands that make a file for another program: `schema`, `completions` and `man`.

use std::fs;
use std::path::Path;

use clap_complete::Shell;
use countersign_core::{Code, Error, IoContext, Result};

use crate::args::GlobalArgs;
use crate::output::CommandOutput;
use crate::results::general::{ManResult, SchemaListResult};
use crate::{help, schemas};

pub(super) fn schema(name: Option<&str>) -> Result<CommandOutput> {
    let all =
        SchemaListResult { schemas: schemas::input_names(), results: schemas::result_names() };
    let listing = format!(
        "The schemas are: {}. `task` is for countersign.toml too.\nThose of the results are: {}.",
        all.schemas.join(", "),
        all.results.join(", ")
    );
    let Some(name) = name else { return Ok(CommandOutput::new(&all, listing)) };
    match schemas::find(name) {
        Some(schema) => Ok(CommandOutput::file(schema)),
        None => Err(Error::new(Code::Usage, format!("there is no schema `{name}`"), listing)),
    }
}

pub(super) fn completions(shell: Shell, global: &GlobalArgs) -> CommandOutput {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::described(), "countersign", &mut script);
    CommandOutput::text_file(String::from_utf8_lossy(&script).into_owned(), global)
}

pub(super) fn man(dir: &Path) -> Result<CommandOutput> {
    fs::create_dir_all(dir).at("write in", dir)?;
    clap_mangen::generate_to(help::described(), dir).at("write in", dir)?;
    let dir = dir.display().to_string();
    let summary = format!("Wrote the pages into {dir}. To read the first: man {dir}/countersign.1");
    Ok(CommandOutput::new(&ManResult { dir }, summary))
}
