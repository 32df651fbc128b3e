//! Finds the folder of a record from the name that the user gave, or the latest without one.

use std::path::{Path, PathBuf};

use countersign_core::{Error, Result};
use countersign_ledger::RecordKind;
use countersign_workflows::team::{team_of, verifier_dir};

use crate::config::Config;

/// Finds a run. The name of a team stands for the run of its verifier.
pub(crate) fn find_run(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    match name {
        Some(_) => deciding_run(config, find_record(config, name)?),
        None => config.session.index().find_latest(RecordKind::Run, &config.here),
    }
}

/// The run whose verdict is that of the record in `dir`: a team's verifier, or the record itself.
pub(crate) fn deciding_run(config: &Config, dir: PathBuf) -> Result<PathBuf> {
    match RecordKind::of(&dir) {
        RecordKind::Team => verifier_dir(&config.session, &dir),
        _ => Ok(dir),
    }
}

/// Finds a record of any kind. With no name, it is the latest run here, or that run's team.
pub(crate) fn find_record(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    let index = config.session.index();
    if let Some(name) = name {
        return index.find_any(name);
    }
    let run = index.find_latest(RecordKind::Run, &config.here)?;
    Ok(team_of(&run).unwrap_or(run))
}

/// The refusal of a command that does not take a loop's record.
pub(crate) fn refuse_loop(dir: &Path) -> Error {
    Error::invalid(
        format!("{} is a loop's record, which only `validate` takes", dir.display()),
        "Each cycle has a run of its own, which `countersign list` shows.",
    )
}
