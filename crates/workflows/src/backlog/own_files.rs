//! Writes the loop's own files, and keeps it from taking one of the user's files for its own.
//!
//! The policy can name any path for the overseer's report, the evidence, the history and the lock.
//! The loop overwrites, extends or removes those, so it first looks at what they hold.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;

use countersign_core::text::try_document;
use countersign_core::{Error, IoContext, Result};
use countersign_files::write_atomically;
use countersign_sandbox::real_path;
use serde::Serialize;
use serde_json::Value;

use super::policy::LoopPolicy;

/// This much of a file is enough to tell what it is.
const START_BYTES: u64 = 64 * 1024;
/// No other program writes more than this into a lock file.
const MAX_LOCK_BYTES: usize = 300;

pub(super) fn create_parent_dir(file: &Path) -> Result<()> {
    let Some(dir) = file.parent() else { return Ok(()) };
    fs::create_dir_all(dir).at("create the folder of", file)
}

pub(super) fn write_json(file: &Path, value: &impl Serialize) -> Result<()> {
    create_parent_dir(file)?;
    write_atomically(file, try_document(value)?.as_bytes())
}

/// Refuses if one of the loop's own files holds something else. Files in `state_dir`, where loops
/// keep them by default, are ours whatever they hold.
pub(super) fn ensure_overwritable(policy: &LoopPolicy, state_dir: &Path) -> Result<()> {
    ensure_ours("overseer", &policy.overseer, state_dir, |text| is_our_json(text, "workflowMode"))?;
    ensure_ours("evidence", &policy.evidence, state_dir, |text| is_our_json(text, "cycle_id"))?;
    ensure_ours("history_file", &policy.history, state_dir, is_history)?;
    ensure_ours("lock_file", &policy.lock, state_dir, |text| is_lock(&policy.lock, text))
}

/// Checks the file at `path`, which the policy's `key` names.
fn ensure_ours(
    key: &str,
    path: &Path,
    state_dir: &Path,
    is_ours: impl Fn(&str) -> bool,
) -> Result<()> {
    if real_path(path).starts_with(real_path(state_dir)) {
        return Ok(());
    }
    let text = read_start(path)?;
    if text.is_empty() || is_ours(&text) {
        return Ok(());
    }
    Err(Error::invalid(
        format!("the loop's `{key}` is {}, which holds something else", path.display()),
        "Name another file under [loop], or remove that one.",
    ))
}

/// Reads the start of a file as trimmed text. A missing file counts as empty.
fn read_start(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut bytes));
    if let Err(error) = read
        && !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
    {
        return Err(error).at("read", path);
    }
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// Whether `text` is JSON of ours, or what a crash has left of it. A whole document without `key`
/// is somebody else's.
fn is_our_json(text: &str, key: &str) -> bool {
    // A long text may only seem to be cut short, since no more than its start was read.
    let is_cut_short = text.len() < START_BYTES as usize / 2
        && serde_json::from_str::<Value>(text).is_err_and(|error| error.is_eof());
    text.contains(&format!("\"{key}\"")) || is_cut_short
}

/// Whether `text` is a history file, to which other programs may have added their own JSON.
fn is_history(text: &str) -> bool {
    let is_object =
        |line: &str| line.starts_with('{') && serde_json::from_str::<Value>(line).is_ok();
    text.lines().any(is_object) || is_our_json(text, "slice_id")
}

/// Whether `text` is a lock file of ours or of another program's.
fn is_lock(path: &Path, text: &str) -> bool {
    let is_named_lock =
        path.file_name().is_some_and(|name| name.to_string_lossy().contains("lock"));
    is_our_json(text, "pid")
        || text.parse::<u32>().is_ok()
        || (is_named_lock && text.len() <= MAX_LOCK_BYTES)
}
