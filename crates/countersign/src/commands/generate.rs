//! The commands that print a file for another program: `schema`, `completions`, `man` and `skill`.

use std::fs;
use std::path::Path;

use clap_complete::Shell;
use countersign_core::text::list;
use countersign_core::{Code, Error, IoContext, Result};
use serde_json::json;

use crate::output::Outcome;
use crate::{help, schemas};

pub(super) fn schema(name: Option<&str>) -> Result<Outcome> {
    let names = schemas::INPUTS.map(|(name, _)| name);
    let all = format!("The schemas are: {}. `task` is for countersign.toml too.", list(names, 99));
    let Some(name) = name else { return Ok(Outcome::new(true, &json!({"schemas": names}), all)) };
    let (_, make) = (schemas::INPUTS.into_iter().find(|it| it.0 == name))
        .ok_or_else(|| Error::new(Code::Usage, format!("there is no schema `{name}`"), all))?;
    Ok(Outcome::file(schemas::text(make), false))
}

pub(super) fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut help::described(), "countersign", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

pub(super) fn man(dir: &Path) -> Result<Outcome> {
    fs::create_dir_all(dir)
        .and_then(|()| clap_mangen::generate_to(help::described(), dir))
        .at("write in", dir)?;
    let summary = format!(
        "Wrote the pages into {0}. To read the first: man {0}/countersign.1",
        dir.display()
    );
    Ok(Outcome::new(true, &json!({"dir": dir.to_string_lossy()}), summary))
}
