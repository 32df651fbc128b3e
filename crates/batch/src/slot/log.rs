//! A shard's `output.log`, which keeps the start and the end of what the shard printed.

use std::collections::VecDeque;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use countersign_core::text::tail;

use super::folder::{LOG, open_regular_file};

/// How much of a failed shard's output goes into the ledger.
const TAIL_BYTES: usize = 1500;

/// A log whose start is written as it comes, so that it can be followed. Its end is added when it
/// is closed. Errors are ignored, because a log that cannot be written must not stop its shard.
pub(super) struct ShardLog {
    path: PathBuf,
    /// The file is made at the first output, so that a silent shard's folder stays empty.
    file: Option<File>,
    /// How many bytes are kept of the start, and how many of the end.
    keep: usize,
    total: u64,
    end: VecDeque<u8>,
}

impl ShardLog {
    pub(super) fn new(folder: &Path, keep: usize) -> Self {
        Self { path: folder.join(LOG), file: None, keep, total: 0, end: VecDeque::new() }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        if self.total == 0 {
            self.file =
                open_regular_file(&self.path, OpenOptions::new().create(true).append(true)).ok();
        }
        let room = (self.keep as u64).saturating_sub(self.total).min(bytes.len() as u64);
        if let Some(file) = &mut self.file {
            let _ = file.write_all(&bytes[..room as usize]);
        }
        self.total += bytes.len() as u64;
        self.end.extend(bytes);
        self.end.drain(..self.end.len().saturating_sub(self.keep.max(TAIL_BYTES)));
    }

    /// Writes the end of the output to the file, and returns its last bytes for the ledger.
    pub(super) fn close(mut self) -> String {
        let end = self.end.make_contiguous();
        let unwritten = self.total.saturating_sub(self.keep as u64);
        let kept = unwritten.min(self.keep as u64);
        if let Some(file) = &mut self.file {
            if unwritten > kept {
                let _ = write!(file, "\n[{} bytes left out]\n", unwritten - kept);
            }
            let _ = file.write_all(&end[end.len() - kept as usize..]);
        }
        tail(&String::from_utf8_lossy(&end[end.len().saturating_sub(TAIL_BYTES)..]), TAIL_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_both_ends() {
        for (printed, kept) in [
            ("abc", "abc"),
            ("abcdefg", "abcdefg"),
            ("abcdefghijk", "abcd\n[3 bytes left out]\nhijk"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let mut log = ShardLog::new(folder.path(), 4);
            for piece in printed.as_bytes().chunks(3) {
                log.push(piece);
            }
            assert_eq!(log.close(), printed);
            assert_eq!(std::fs::read_to_string(folder.path().join(LOG)).unwrap(), kept);
        }
    }
}
