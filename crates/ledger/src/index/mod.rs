//! Finds records of every kind, by name, by project or across all projects.
//!
//! The folders are the index: each record is a folder named by its id, and ids sort by time. So
//! there is no database to keep in step, and a query reads only the headers that it needs.

mod header;
mod project_cache;
#[cfg(test)]
mod tests;

use std::collections::BinaryHeap;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::text::list;
use countersign_core::{Code, Error, IoContext, Result, RunId};

pub use self::header::{Header, RecordKind};
use self::project_cache::ProjectCache;
use crate::chain::LEDGER;

/// The records under one runs folder. Nothing that it returns has been verified.
#[derive(Clone, Copy)]
pub struct Index<'a> {
    runs_dir: &'a Path,
}

impl<'a> Index<'a> {
    pub fn new(runs_dir: &'a Path) -> Self {
        Self { runs_dir }
    }

    /// The folder that holds the records of `kind`, or links to them.
    pub fn parent_dir(self, kind: RecordKind) -> PathBuf {
        match kind {
            RecordKind::Run => self.runs_dir.to_owned(),
            RecordKind::Review => self.runs_dir.join("reviews"),
            RecordKind::Team => self.runs_dir.join("teams"),
            RecordKind::Campaign => self.runs_dir.join("campaigns"),
            RecordKind::Loop => self.runs_dir.join("loops"),
        }
    }

    /// The folder for the record of this kind and id.
    pub fn dir(self, kind: RecordKind, id: &RunId) -> PathBuf {
        self.parent_dir(kind).join(id.as_str())
    }

    /// The folders of `kind`, the latest first, whether or not they hold a ledger.
    pub fn dirs(self, kind: RecordKind) -> impl Iterator<Item = PathBuf> + use<> {
        let parent = self.parent_dir(kind);
        ids_in(&parent).map(move |id| parent.join(id.as_str()))
    }

    /// The headers of the records of `kind`, the latest first.
    pub fn headers(self, kind: RecordKind) -> impl Iterator<Item = Header> + use<> {
        let headers = self.dirs(kind).filter_map(|dir| Header::read(&dir));
        headers.filter(move |header| header.kind == kind)
    }

    /// The headers of the records of every kind and every project, the latest first. Each is read
    /// only when it is asked for.
    pub fn all_headers(self) -> impl Iterator<Item = Header> + use<'a> {
        let mut records = Vec::new();
        for kind in RecordKind::ALL {
            for id in unordered_ids(&self.parent_dir(kind)) {
                records.push((id, kind));
            }
        }
        greatest_first(records).filter_map(move |(id, kind)| Header::read(&self.dir(kind, &id)))
    }

    /// The folders of the latest records of `kind` that [concern](Header::concerns) `here`, up to
    /// `limit`. The ledger of a run or a team that has no readable header is included, so that
    /// it is reported and not passed over.
    pub fn latest(self, kind: RecordKind, here: &Path, limit: usize) -> Vec<PathBuf> {
        let parent = self.parent_dir(kind);
        // Only runs come in thousands.
        let mut cache = match kind {
            RecordKind::Run => Some(ProjectCache::load(&parent)),
            _ => None,
        };
        let mut ids = unordered_ids(&parent);
        if let Some(cache) = &cache {
            let elsewhere = cache.runs_elsewhere(here);
            ids.retain(|id| !elsewhere.contains(id.as_str()));
        }
        let mut found = Vec::new();
        for id in greatest_first(ids) {
            if found.len() == limit {
                break;
            }
            let dir = parent.join(id.as_str());
            let Some(header) = Header::read(&dir) else {
                if matches!(kind, RecordKind::Run | RecordKind::Team) && dir.join(LEDGER).exists() {
                    found.push(dir);
                }
                continue;
            };
            if header.concerns(here) {
                found.push(dir);
            } else if let (Some(cache), Some(project)) = (&mut cache, &header.project) {
                cache.add(project, &id);
            }
        }
        if let Some(cache) = cache {
            cache.save();
        }
        found
    }

    /// The folder of the latest record of `kind` that concerns `here`.
    pub fn find_latest(self, kind: RecordKind, here: &Path) -> Result<PathBuf> {
        if let Some(dir) = self.latest(kind, here, 1).pop() {
            return Ok(dir);
        }
        let here = here.display();
        if kind == RecordKind::Team {
            let message = format!("no team has worked on {here} yet");
            let hint = "Start one with `countersign team run PLAN`.";
            return Err(Error::new(Code::NoSuchRun, message, hint));
        }
        Err(not_found(kind, format!("there is no {} of {here} yet", noun(kind))))
    }

    /// The folder that `name` stands for. That is any record's folder, or the start of the id of
    /// only one record of `kind`. A run's branch name will do for its id.
    pub fn find(self, kind: RecordKind, name: &Path) -> Result<PathBuf> {
        if name.join(LEDGER).exists() {
            return name.canonicalize().at("open", name);
        }
        let text = name.to_string_lossy();
        let prefix = text.trim_start_matches("countersign/");
        let mut ids = unordered_ids(&self.parent_dir(kind));
        ids.retain(|id| id.as_str().starts_with(prefix));
        let noun = noun(kind);
        let message = match &ids[..] {
            [id] => return Ok(self.dir(kind, id)),
            [] if name.is_dir() => format!("{} is missing", name.join(LEDGER).display()),
            [] => format!("`{prefix}` is neither a {noun}'s folder nor the start of a {noun}'s id"),
            _ => format!("`{prefix}` could be {}", list(greatest_first(ids), 5)),
        };
        Err(not_found(kind, message))
    }

    /// Looks `name` up as each kind in turn. If none has it, the error is the one for runs.
    pub fn find_any(self, name: &Path) -> Result<PathBuf> {
        for kind in RecordKind::ALL {
            if let Ok(dir) = self.find(kind, name) {
                return Ok(dir);
            }
        }
        self.find(RecordKind::Run, name)
    }
}

fn noun(kind: RecordKind) -> &'static str {
    match kind {
        RecordKind::Run => "run",
        RecordKind::Review => "review",
        RecordKind::Team => "team",
        RecordKind::Campaign => "campaign",
        RecordKind::Loop => "loop",
    }
}

fn not_found(kind: RecordKind, message: String) -> Error {
    let hint = if kind == RecordKind::Campaign {
        "`countersign batch list` shows the campaigns; name one by its folder or its id."
    } else {
        "`countersign list --all` shows the runs; name one by its folder or its id."
    };
    Error::new(Code::NoSuchRun, message, hint)
}

/// The names in `dir` that are ids, the latest first. There are none if it cannot be read.
pub fn ids_in(dir: &Path) -> impl Iterator<Item = RunId> + use<> {
    greatest_first(unordered_ids(dir))
}

fn unordered_ids(dir: &Path) -> Vec<RunId> {
    match fs::read_dir(dir) {
        Ok(entries) => {
            entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
        }
        Err(error) => {
            tracing::debug!(dir = %dir.display(), %error, "the folder cannot be listed");
            Vec::new()
        }
    }
}

/// Sorts only as far as it is read, since most callers want a few of thousands.
fn greatest_first<T: Ord>(items: Vec<T>) -> impl Iterator<Item = T> {
    let mut heap = BinaryHeap::from(items);
    std::iter::from_fn(move || heap.pop())
}
