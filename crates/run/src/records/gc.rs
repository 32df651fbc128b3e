//! Frees the space of copies and caches. It leaves every run's evidence and every attempt.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::graph::NodeKind;
use countersign_core::state::RunStatus;
use countersign_core::{IoContext, Result};
use countersign_files::private_dir;
use countersign_ledger::{LEDGER, RecordKind, is_locked, try_lock};
use countersign_session::Session;
use countersign_session::folders::{COPY, entries, store_dir};
use countersign_session::jobs::Jobs;
use countersign_session::scratch::{abandoned, is_past_locking};
use countersign_workspace::remove_tree;
use schemars::JsonSchema;
use serde::Serialize;

use crate::records::run_record::RunRecord;
use crate::workspace::{BASES, BUILT, GATES, READY, REVIEW, RunWorkspace, SPARE};

/// The file among a run's copies that names the run's folder.
const LABEL: &str = "run";

/// How much `gc` removes.
#[derive(Clone, Copy)]
pub struct GcOptions {
    /// Whether workers' copies and ended jobs go too.
    pub all: bool,
    pub dry_run: bool,
}

/// What `gc` has removed and kept, or would have.
#[derive(Default, Serialize, JsonSchema)]
pub struct Collection {
    pub freed_bytes: u64,
    pub removed: Vec<PathBuf>,
    pub kept: Vec<Kept>,
    /// The stores whose branch `unfinished` now has a copy's files.
    pub saved: Vec<PathBuf>,
}

/// A folder that `gc` has left, and why.
#[derive(Serialize, JsonSchema)]
pub struct Kept {
    pub path: PathBuf,
    pub reason: String,
}

/// Notes among a run's copies where its folder is, so that `gc` can find it in any runs folder.
pub(crate) fn label_copies(copies: &Path, run_dir: &Path) -> Result<()> {
    private_dir(copies)?;
    fs::write(copies.join(LABEL), run_dir.to_string_lossy().as_bytes()).at("write in", copies)
}

impl Collection {
    fn remove(&mut self, path: PathBuf, options: GcOptions) -> Result<()> {
        if !path.exists() {
            return Ok(());
        }
        self.freed_bytes += size_of_files(&path);
        if !options.dry_run {
            // The index goes first, so that half a copy is never taken for the worker's work.
            remove_tree(&path.join(COPY).join("index"))?;
            remove_tree(&path)?;
        }
        self.removed.push(path);
        Ok(())
    }

    fn keep(&mut self, path: PathBuf, reason: impl Into<String>) {
        if path.exists() {
            self.kept.push(Kept { path, reason: reason.into() });
        }
    }
}

fn size_of_files(dir: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(dir).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// Removes the caches and the copies that nothing needs any more.
pub fn collect_garbage(session: &Session, options: GcOptions) -> Result<Collection> {
    let work_dir = &session.environment.work_dir;
    let mut collection = Collection::default();
    for folder in abandoned(work_dir).chain([work_dir.join(BASES)]) {
        collection.remove(folder, options)?;
    }
    if options.all {
        for job in Jobs(&session.environment).ended() {
            collection.remove(job, options)?;
        }
    }
    // Runs can be kept in other runs folders too, which only their copies' labels name.
    let labels = entries(work_dir).filter_map(|copies| fs::read_to_string(copies.join(LABEL)).ok());
    let run_dirs: BTreeSet<PathBuf> =
        labels.map(PathBuf::from).chain(session.index().dirs(RecordKind::Run)).collect();
    for dir in run_dirs {
        let Some(id) = dir.file_name().and_then(|name| name.to_str()?.parse().ok()) else {
            continue;
        };
        let copies = session.copies_of(&id);
        if let Err(error) = collect_run(session, &dir, &copies, options, &mut collection) {
            collection.keep(copies, error.message);
        }
    }
    Ok(collection)
}

/// Removes what the run in `dir` no longer needs of its `copies`.
fn collect_run(
    session: &Session,
    dir: &Path,
    copies: &Path,
    options: GcOptions,
    collection: &mut Collection,
) -> Result<()> {
    let work = copies.join(COPY);
    if !dir.exists() {
        if options.all || !work.exists() {
            return collection.remove(copies.to_owned(), options);
        }
        let reason =
            "its run's folder is gone, so it may hold the only copy of some work; --all removes it";
        collection.keep(copies.to_owned(), reason);
        return Ok(());
    }
    // This comes first, since a run that has let go of its lock has either begun or never will.
    let may_be_beginning = !is_past_locking(dir) || is_locked(dir)?;
    let has_begun =
        dir.join(LEDGER).exists() || work.exists() || store_dir(dir).join("refs/kept").exists();
    if !has_begun && !may_be_beginning {
        tracing::debug!(run = %dir.display(), "the run was killed before it had begun");
        collection.remove(copies.to_owned(), options)?;
        return collection.remove(dir.to_owned(), options);
    }
    if !copies.exists() {
        return Ok(());
    }
    let _lock = try_lock(dir)?;
    let record = RunRecord::open(dir, &session.keys)?;
    let state = record.state();
    let workspace = RunWorkspace::of_run(session, state.setup(), dir)?;
    let has_unfinished_work = state.step() != NodeKind::Blocked
        && state.status() != RunStatus::Pass
        && workspace.copy(COPY).exists();
    if has_unfinished_work && !options.all {
        for name in [GATES, SPARE, REVIEW, READY, BUILT] {
            collection.remove(copies.join(name), options)?;
        }
        let reason = format!(
            "run {} can go on there; --all saves its files as the branch `unfinished` of the \
             run's store, and removes it",
            state.setup().run
        );
        collection.keep(work, reason);
        return Ok(());
    }
    if has_unfinished_work && !options.dry_run {
        workspace.store.clear_locks(copies)?;
        workspace.store.keep_unfinished(&workspace.copy(COPY).snapshot()?, &workspace.base)?;
        collection.saved.push(store_dir(dir));
    }
    collection.remove(copies.to_owned(), options)?;
    if !options.dry_run {
        workspace.store.forget_expanded()?;
    }
    Ok(())
}
