//! Keeps the loop from taking one of the user's files for its own. The policy can name any path.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use countersign_core::{Error, IoContext, Result};
use countersign_sandbox::real_path;
use serde_json::Value;

use super::Policy;

/// Enough of a file to tell what it is.
const START_BYTES: u64 = 64 * 1024;
/// No other program writes more than this into a lock file.
const MAX_LOCK_BYTES: usize = 300;

fn start_of(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut bytes)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
        read => drop(read.at("read", path)?),
    }
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<Value>(text).is_ok()
}

/// Our own JSON, or what is left of it. A whole document without `key` is somebody else's.
fn is_record(text: &str, key: &str) -> bool {
    let is_cut_short = text.len() < START_BYTES as usize / 2
        && serde_json::from_str::<Value>(text).is_err_and(|error| error.is_eof());
    text.contains(&format!("\"{key}\"")) || is_cut_short
}

/// Other programs may add their own lines of JSON.
fn is_history(text: &str) -> bool {
    text.lines().any(|line| line.starts_with('{') && is_json(line)) || is_record(text, "slice_id")
}

fn is_lock(path: &Path, text: &str) -> bool {
    let is_named_so = path.file_name().is_some_and(|name| name.to_string_lossy().contains("lock"));
    is_record(text, "pid")
        || text.parse::<u32>().is_ok()
        || (is_named_so && text.len() <= MAX_LOCK_BYTES)
}

impl Policy {
    /// Refuses if a file that the loop would overwrite, add to or remove holds something else.
    /// `state` is the folder in which loops keep their files by default.
    pub(super) fn check_own_files(&self, state: &Path) -> Result<()> {
        let check = |key: &str, path: &Path, is_ours: &dyn Fn(&str) -> bool| {
            if real_path(path).starts_with(real_path(state)) {
                return Ok(());
            }
            let text = start_of(path)?;
            if text.is_empty() || is_ours(&text) {
                return Ok(());
            }
            Err(Error::invalid(
                format!("the loop's `{key}` is {}, which holds something else", path.display()),
                "Name another file under [loop], or remove that one.",
            ))
        };
        check("overseer", &self.overseer, &|text| is_record(text, "workflowMode"))?;
        check("evidence", &self.evidence, &|text| is_record(text, "cycle_id"))?;
        check("history_file", &self.history, &is_history)?;
        check("lock_file", &self.lock, &|text| is_lock(&self.lock, text))
    }
}
