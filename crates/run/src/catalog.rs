//! Finds runs, and what they say about each worker.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use countersign_core::routing::Record;
use countersign_core::state::Status;
use countersign_core::text::list;
use countersign_core::{Code, Error, IoContext, ModelId, Result, RunId};

use crate::journal::LEDGER;
use crate::{Journal, Session};

/// How many of the latest runs make up a worker's record.
const RECORD_RUNS: usize = 100;

/// The runs in the runs folder.
pub struct Catalog<'a>(pub &'a Session);

impl Catalog<'_> {
    /// The run folders, the latest first.
    pub fn all(&self) -> Vec<PathBuf> {
        all_in(&self.0.runs_dir)
    }

    /// The latest runs of the project that `here` is in.
    pub fn here(&self, here: &Path, most: usize) -> Vec<PathBuf> {
        crate::projects::runs_of(&self.0.runs_dir, self.all(), here, most)
    }

    /// With no name, the latest run of the project that `here` is in.
    pub fn find(&self, name: Option<&Path>, here: &Path) -> Result<PathBuf> {
        let Some(name) = name else {
            let latest = self.here(here, 1).pop();
            return latest
                .ok_or_else(|| none(format!("there is no run of {} yet", here.display())));
        };
        find_run(&self.0.runs_dir, name)
    }

    /// How each worker's judged attempts have ended, in the runs that verify, but for `except`.
    pub(crate) fn records(&self, except: Option<&Path>) -> BTreeMap<ModelId, Record> {
        let mut records: BTreeMap<ModelId, Record> = BTreeMap::new();
        let others = self.all().into_iter().filter(|dir| Some(dir.as_path()) != except);
        for journal in
            others.take(RECORD_RUNS).filter_map(|dir| Journal::open(&dir, &self.0.keys).ok())
        {
            let state = journal.state();
            for attempt in state.attempts() {
                let failed_gates =
                    attempt.report.as_ref().is_some_and(|r| !r.document.findings().is_empty());
                if failed_gates || attempt.verdict.is_some() {
                    let record = records.entry(attempt.worker.id.clone()).or_default();
                    let is_last = attempt.number as usize == state.attempts().len();
                    record.attempts += 1;
                    record.passed += u32::from(is_last && state.status() == Status::Pass);
                }
            }
        }
        records
    }
}

/// The folders in `runs_dir` that have an id for a name, the latest first.
pub fn all_in(runs_dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(runs_dir).into_iter().flatten().flatten();
    let mut ids: Vec<RunId> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.iter().map(|id| runs_dir.join(id.as_str())).collect()
}

/// How the ledger in `dir` begins, if there is one. It is not verified, so it serves only to find
/// the ledger that is wanted.
pub fn first_event(dir: &Path) -> Option<serde_json::Value> {
    let first = BufReader::new(File::open(dir.join(LEDGER)).ok()?).lines().next();
    let first = first.and_then(Result::ok).unwrap_or_default();
    Some(serde_json::from_str::<serde_json::Value>(&first).unwrap_or_default()["event"].clone())
}

fn none(message: String) -> Error {
    let hint = "`countersign list --all` shows the runs; name one by its folder or its id.";
    Error::new(Code::NoSuchRun, message, hint)
}

/// The folder of the run that `name` stands for: a folder, or a unique prefix of an id.
pub fn find_run(runs_dir: &Path, name: &Path) -> Result<PathBuf> {
    if name.join(LEDGER).exists() {
        return name.canonicalize().at("open", name);
    }
    let prefix = name.to_string_lossy();
    let prefix = prefix.trim_start_matches("countersign/");
    let id = |dir: &PathBuf| dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut matches: Vec<PathBuf> =
        all_in(runs_dir).into_iter().filter(|dir| id(dir).starts_with(prefix)).collect();
    match matches.len() {
        0 if name.is_dir() => Err(none(format!("{} is missing", name.join(LEDGER).display()))),
        0 => Err(none(format!("`{prefix}` is neither a run's folder nor the start of a run's id"))),
        1 => Ok(matches.remove(0)),
        _ => Err(none(format!("`{prefix}` could be {}", list(matches.iter().map(id), 5)))),
    }
}
