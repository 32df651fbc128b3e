//! The formats and conventions of the Demerzel governance repository, which the loop follows on
//! purpose so that it can work beside that repository's own loops: the baseline file, the usual
//! places of kill switches, the governance folders, and lock files.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::cycle::LoopFile;
use countersign_core::input::Limits;
use countersign_core::{Error, Result};
use countersign_session::input::read_input;
use rustix::process::Pid;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// The name of a kill switch. The loop stops while such a file exists.
pub(super) const STOP: &str = ".STOP";

/// The files that govern a repository's loops, which no cycle may change.
pub(super) const GOVERNANCE_FILES: [&str; 3] = ["policies/**", "constitutions/**", "personas/**"];

/// Its other keys are ignored.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Baseline {
    schema_version: Option<u32>,
    domain: Option<String>,
    #[serde(rename = "_harness")]
    harness: Harness,
    scope_boundary: Boundary,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Harness {
    oracle_command: Option<CommandLine>,
    kill_switches: Switches,
    lock_file: Option<PathBuf>,
    history_file: Option<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Switches {
    global: Option<PathBuf>,
    per_domain: Option<PathBuf>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Boundary {
    allow_edit: Vec<String>,
    protected_paths: Vec<String>,
}

impl Baseline {
    pub(super) fn load(file: &Path, limits: &Limits) -> Result<Self> {
        let (baseline, _) = read_input::<Self>(file, limits)?;
        if baseline.schema_version.is_some_and(|version| version != 1) {
            let message = "the baseline's `schema_version` is not 1";
            return Err(Error::invalid(message, "Upgrade Countersign."));
        }
        Ok(baseline)
    }

    /// Fills in the settings that `table` leaves out, and adds the baseline's protected paths and
    /// kill switches to those of `table`.
    pub(super) fn apply_to(self, mut table: LoopFile) -> LoopFile {
        let Self { domain, harness, scope_boundary, .. } = self;
        table.domain = table.domain.or(domain);
        table.oracle = table.oracle.or(harness.oracle_command);
        table.lock_file = table.lock_file.or(harness.lock_file);
        table.history_file = table.history_file.or(harness.history_file);
        if table.allow_edit.is_empty() {
            table.allow_edit = scope_boundary.allow_edit;
        }
        table.protected_paths.extend(scope_boundary.protected_paths);
        table.kill_switches.extend(harness.kill_switches.global);
        table.kill_switches.extend(harness.kill_switches.per_domain);
        table
    }
}

/// The kill switches that count without being named. Relative ones start at the project's folder.
pub(super) fn usual_switches(domain: Option<&str>, baseline_file: Option<&Path>) -> Vec<PathBuf> {
    let mut switches = vec![PathBuf::from("state/.loop-halted")];
    if let Some(domain) = domain {
        switches.push(Path::new("state/quality").join(domain).join(STOP));
    }
    if let Some(file) = baseline_file {
        switches.push(file.with_file_name(STOP));
    }
    switches
}

/// The process that another loop's lock file names, as `{"pid": 12}` or as a bare number.
pub(super) fn lock_holder(contents: &Value) -> Option<Pid> {
    let pid = contents["pid"].as_i64().or(contents.as_i64())?;
    Pid::from_raw(i32::try_from(pid).ok()?.max(0))
}
