//! Finds runs, and what they say about each worker.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::routing::Record;
use countersign_core::state::Status;
use countersign_core::{ModelId, Result};
use countersign_ledger::{all_in, find_run, no_such_run};
use countersign_session::Session;

use crate::records::journal::Journal;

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
        super::projects::runs_of(&self.0.runs_dir, self.all(), here, most)
    }

    /// With no name, the latest run of the project that `here` is in.
    pub fn find(&self, name: Option<&Path>, here: &Path) -> Result<PathBuf> {
        let Some(name) = name else {
            let latest = self.here(here, 1).pop();
            return latest
                .ok_or_else(|| no_such_run(format!("there is no run of {} yet", here.display())));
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
