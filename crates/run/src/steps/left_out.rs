//! Records the files that a snapshot of the work leaves out, so that none goes unnoticed.

use std::fs;
use std::path::PathBuf;

use countersign_core::event::RunEvent;
use countersign_core::left_out::{LeftOut, LeftOutReason};
use countersign_core::{IoContext, Result};
use countersign_files::normalize;
use countersign_workspace::{Checkout, has_link_on_the_way, looks_like_secret};
use walkdir::WalkDir;

use crate::run::Run;

/// The folder, in a run's, for the ignored files that its workers made.
const IGNORED: &str = "ignored";
/// The limits on what is kept of one attempt. Beyond them, the files are a build's output.
const MAX_KEPT_BYTES: u64 = 20_000_000;
const MAX_KEPT_FILES: usize = 1000;

/// Records `files` as all that is left out now, and tells the user of the new ones.
pub(super) fn record_left_out(run: &mut Run, files: Vec<LeftOut>) -> Result<()> {
    let known = run.record.left_out();
    if files == known {
        return Ok(());
    }
    let new: Vec<LeftOut> = files.iter().filter(|file| !known.contains(file)).cloned().collect();
    run.session.environment.announce_left_out(&new, run.setup.source.in_git);
    run.append(RunEvent::LeftOut { files })
}

/// Keeps what the worker made at the ignored `paths`, since its copy goes when the run ends, and
/// records them as left out. The paths are relative to the artifact root.
pub(super) fn keep_ignored_files(run: &mut Run, copy: &Checkout, paths: &[PathBuf]) -> Result<()> {
    save_smallest_files(run, copy, paths)?;
    let mut left_out = run.record.left_out().to_vec();
    for path in paths {
        let file = LeftOut::new(path, LeftOutReason::Ignored);
        if !left_out.contains(&file) {
            left_out.push(file);
        }
    }
    record_left_out(run, left_out)
}

/// Copies the files under `paths` into the run's folder, up to the limits, but for any secrets.
fn save_smallest_files(run: &Run, copy: &Checkout, paths: &[PathBuf]) -> Result<()> {
    let host = &run.workspace.host;
    let folder = run.record.dir().join(IGNORED).join(run.state().next_attempt().to_string());
    let mut files = ordinary_files(copy, paths);
    files.sort();
    let mut bytes_left = MAX_KEPT_BYTES;
    for (size, path) in files.into_iter().take(MAX_KEPT_FILES) {
        if size > bytes_left {
            break;
        }
        bytes_left -= size;
        let Ok(bytes) = fs::read(copy.tree().join(&path)) else {
            tracing::debug!(path = %path.display(), "an unreadable file is not kept");
            continue;
        };
        let has_credential =
            host.holds_key(&bytes) || host.secrets.found_in(&bytes).next().is_some();
        if has_credential || looks_like_secret(&path) {
            continue;
        }
        let kept = folder.join(&path);
        if let Some(parent) = kept.parent() {
            fs::create_dir_all(parent).at("write", &kept)?;
        }
        fs::write(&kept, bytes).at("write", &kept)?;
    }
    Ok(())
}

/// The size of each file at or under `paths`, with its path in the tree. No link is followed.
fn ordinary_files(copy: &Checkout, paths: &[PathBuf]) -> Vec<(u64, PathBuf)> {
    let mut files = Vec::new();
    for path in paths {
        let start = normalize(&copy.workdir().join(path));
        for entry in WalkDir::new(start).follow_root_links(false).into_iter().flatten() {
            if let Ok(metadata) = entry.metadata()
                && let Ok(full_path) = entry.path().strip_prefix(copy.tree())
                && metadata.is_file()
                && !has_link_on_the_way(copy.tree(), full_path)
            {
                files.push((metadata.len(), full_path.to_owned()));
            }
        }
    }
    files
}
