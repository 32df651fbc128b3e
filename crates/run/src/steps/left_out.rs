//! Tells the user what is left out of a run or a check, and keeps it from passing unnoticed.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::event::Event;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::left_out::{LeftOut, Reason};
use countersign_core::{IoContext, Result};
use countersign_files::normalize;
use countersign_workspace::{
    Audience, Checkout, has_link_on_the_way, is_source_code, looks_like_secret,
};
use walkdir::WalkDir;

use crate::records::journal::Journal;
use crate::run::Run;

/// The folder, in a run's, for the ignored files that its workers made.
const IGNORED: &str = "ignored";
/// For each attempt. Beyond these, the files are a build's output.
const MAX_KEPT_BYTES: u64 = 20_000_000;
const MAX_KEPT_FILES: usize = 1000;

impl Journal {
    /// What the latest work, or else the base, does not hold.
    pub fn left_out(&self) -> &[LeftOut] {
        for entry in self.entries().iter().rev() {
            if let Event::LeftOut { files } = &entry.event {
                return files;
            }
        }
        &self.state().setup().base.left_out
    }
}

/// Findings for the parts of a finished change that the gates do not get to see.
pub(crate) fn findings(files: &[LeftOut], audience: Audience) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files {
        let is_code = is_source_code(Path::new(&file.path));
        let level = if is_code && audience == Audience::Models {
            // A supervisor could accept a flag, although it has not seen the file.
            Level::Fail
        } else if is_code || file.reason.is_edit() {
            Level::Flag
        } else {
            continue;
        };
        let message = format!("it is left out, and was not tested: {}", file.reason.explanation());
        let correction =
            format!("{} Or check a commit, with --head.", file.reason.way_to_commit(true));
        let finding = Finding::new(level, Rule::HiddenEdit, &file.path, 1, message);
        findings.push(Finding { correction, ..finding });
    }
    findings
}

impl Run<'_> {
    /// Records `files` as all that is left out now, and tells the user of the new ones.
    pub(crate) fn note_left_out(&mut self, files: Vec<LeftOut>) -> Result<()> {
        let known = self.journal.left_out();
        if files == known {
            return Ok(());
        }
        let new: Vec<LeftOut> = files.iter().filter(|it| !known.contains(it)).cloned().collect();
        self.session.environment.announce_left_out(&new, self.setup.source.in_git);
        self.record(Event::LeftOut { files })
    }

    /// Keeps what the worker made at the ignored `paths`, since its copy goes when the run ends.
    /// The paths are from the artifact root.
    pub(crate) fn keep_ignored(&mut self, copy: &Checkout, paths: &[PathBuf]) -> Result<()> {
        let host = &self.workspace.host;
        let mut files = ordinary_files(copy, paths);
        files.sort();
        let mut room = MAX_KEPT_BYTES;
        for (size, full_path) in files.into_iter().take(MAX_KEPT_FILES) {
            let Some(rest) = room.checked_sub(size) else { break };
            room = rest;
            // The worker can make a file that we may not read.
            let Ok(bytes) = fs::read(copy.tree().join(&full_path)) else { continue };
            let has_credential =
                host.holds_key(&bytes) || host.secrets.found_in(&bytes).next().is_some();
            if !has_credential && !looks_like_secret(&full_path) {
                let attempt = self.state().next_attempt().to_string();
                let kept = self.journal.dir().join(IGNORED).join(attempt).join(&full_path);
                let folder = kept.parent().map_or(Ok(()), fs::create_dir_all);
                folder.and_then(|()| fs::write(&kept, bytes)).at("write", &kept)?;
            }
        }
        let mut left_out = self.journal.left_out().to_vec();
        for path in paths {
            let file = LeftOut::new(path, Reason::Ignored);
            if !left_out.contains(&file) {
                left_out.push(file);
            }
        }
        self.note_left_out(left_out)
    }
}

/// The size and the path from the top of each file at or under `paths`. No link is followed.
fn ordinary_files(copy: &Checkout, paths: &[PathBuf]) -> Vec<(u64, PathBuf)> {
    let mut files = Vec::new();
    for path in paths {
        let place = normalize(&copy.workdir().join(path));
        for entry in WalkDir::new(place).follow_root_links(false).into_iter().flatten() {
            if let Ok(found) = entry.metadata()
                && let Ok(full_path) = entry.path().strip_prefix(copy.tree())
                && found.is_file()
                && !has_link_on_the_way(copy.tree(), full_path)
            {
                files.push((found.len(), full_path.to_owned()));
            }
        }
    }
    files
}
