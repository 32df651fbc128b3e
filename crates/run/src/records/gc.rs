//! Frees the space of copies and caches. It leaves every run's evidence and every attempt.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::graph::Step;
use countersign_core::state::Status;
use countersign_core::{IoContext, Result};
use countersign_files::private_dir;
use countersign_ledger::{LEDGER, RecordKind, try_lock};
use countersign_session::Session;
use countersign_session::folders::{COPY, entries, store_dir};
use countersign_session::jobs::Jobs;
use countersign_session::scratch::{abandoned, is_settled};
use countersign_workspace::remove_tree;
use serde::Serialize;

use crate::check::BASES;
use crate::records::journal::Journal;
use crate::workspace::{READY, REVIEW, RunWorkspace};

/// The file among a run's copies that names the run's folder.
const LABEL: &str = "run";

#[derive(Clone, Copy)]
pub struct Sweep {
    /// Workers' copies and ended jobs go too.
    pub all: bool,
    pub dry_run: bool,
}

#[derive(Default, Serialize)]
pub struct Collection {
    pub freed_bytes: u64,
    pub removed: Vec<PathBuf>,
    pub kept: Vec<Kept>,
    /// The stores whose branch `unfinished` now has a copy's files.
    pub saved: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Kept {
    pub path: PathBuf,
    pub reason: String,
}

pub(crate) fn label(copies: &Path, run_dir: &Path) -> Result<()> {
    private_dir(copies)?;
    fs::write(copies.join(LABEL), run_dir.to_string_lossy().as_bytes()).at("write in", copies)
}

impl Collection {
    fn remove(&mut self, path: PathBuf, sweep: Sweep) -> Result<()> {
        if path.exists() {
            let files = walkdir::WalkDir::new(&path)
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_file());
            self.freed_bytes +=
                files.filter_map(|file| file.metadata().ok()).map(|found| found.len()).sum::<u64>();
            if !sweep.dry_run {
                // Half a copy must not be taken for the worker's work.
                remove_tree(&path.join(COPY).join("index")).and_then(|()| remove_tree(&path))?;
            }
            self.removed.push(path);
        }
        Ok(())
    }

    fn keep(&mut self, path: PathBuf, reason: impl Into<String>) {
        self.kept.extend(path.exists().then(|| Kept { path, reason: reason.into() }));
    }
}

pub fn collect_garbage(session: &Session, sweep: Sweep) -> Result<Collection> {
    let (mut found, work_dir) = (Collection::default(), &session.environment.work_dir);
    abandoned(work_dir)
        .chain([work_dir.join(BASES)])
        .try_for_each(|folder| found.remove(folder, sweep))?;
    for ended in Jobs(&session.environment).ended().filter(|_| sweep.all) {
        found.remove(ended, sweep)?;
    }
    // Runs can be kept in other folders too.
    let labelled = entries(work_dir)
        .filter_map(|copies| fs::read_to_string(copies.join(LABEL)).ok())
        .map(PathBuf::from);
    for dir in labelled.chain(session.index().dirs(RecordKind::Run)).collect::<BTreeSet<_>>() {
        let Some(id) = dir.file_name().and_then(|name| name.to_str()?.parse().ok()) else {
            continue;
        };
        let copies = session.copies_of(&id);
        if let Err(error) = sweep_run(session, &dir, &copies, sweep, &mut found) {
            found.keep(copies, error.message);
        }
    }
    Ok(found)
}

fn sweep_run(
    session: &Session,
    dir: &Path,
    copies: &Path,
    sweep: Sweep,
    found: &mut Collection,
) -> Result<()> {
    let work = copies.join(COPY);
    if !dir.exists() {
        if sweep.all || !work.exists() {
            return found.remove(copies.to_owned(), sweep);
        }
        found.keep(
            copies.to_owned(),
            "its run's folder is gone, so it may hold the only copy of some work; --all removes it",
        );
        return Ok(());
    }
    let _lock = try_lock(dir)?;
    if !dir.join(LEDGER).exists()
        && !work.exists()
        && !store_dir(dir).join("refs/kept").exists()
        && is_settled(dir)
    {
        // It was killed before it had begun.
        return [copies, dir]
            .into_iter()
            .try_for_each(|folder| found.remove(folder.to_owned(), sweep));
    } else if !copies.exists() {
        return Ok(());
    }
    let journal = Journal::open(dir, &session.keys)?;
    let (state, workspace) =
        (journal.state(), RunWorkspace::of_run(session, journal.state().setup(), dir)?);
    if state.step() != Step::Blocked
        && state.status() != Status::Pass
        && workspace.copy(COPY).exists()
    {
        if !sweep.all {
            ["gates", "spare", REVIEW, READY]
                .into_iter()
                .try_for_each(|name| found.remove(copies.join(name), sweep))?;
            found.keep(work, format!("run {} can go on there; --all saves its files as the branch `unfinished` of the run's store, and removes it", state.setup().run));
            return Ok(());
        } else if !sweep.dry_run {
            workspace.store.clear_locks(copies)?;
            workspace.store.keep_unfinished(&workspace.copy(COPY).snapshot()?, &workspace.base)?;
            found.saved.push(store_dir(dir));
        }
    }
    found.remove(copies.to_owned(), sweep)?;
    if sweep.dry_run { Ok(()) } else { workspace.store.forget_expanded() }
}
