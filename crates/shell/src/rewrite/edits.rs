//! Collects the edits to a script, and writes the rewritten script.

use std::ops::Range;

const FUNCTIONS: &str = include_str!("../functions.sh");

/// The edits that make the failures of one script count.
#[derive(Default)]
pub(super) struct ScriptEdits {
    replacements: Vec<Replacement>,
    /// The background jobs whose exit codes are looked at when the script ends.
    pub(super) jobs_to_count: Option<JobsToCount>,
}

/// Which background jobs count, of those that the script does not wait for.
#[derive(Clone, Copy)]
pub(super) enum JobsToCount {
    /// Every job is waited for.
    All,
    /// A job that still runs is left alone.
    Ended,
}

struct Replacement {
    range: Range<usize>,
    text: String,
    /// The edit only serves the others, so a script that has no others stays as it is.
    is_auxiliary: bool,
}

impl ScriptEdits {
    pub(super) fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.replacements.push(Replacement { range, text: text.into(), is_auxiliary: false });
    }

    pub(super) fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.replace(offset..offset, text);
    }

    /// Replaces `range` only if the script is rewritten for another reason.
    pub(super) fn replace_if_rewritten(&mut self, range: Range<usize>, text: &str) {
        self.replacements.push(Replacement { range, text: text.to_owned(), is_auxiliary: true });
    }

    /// The edited `script`, after the functions that the edits call.
    pub(super) fn apply(mut self, script: &str) -> String {
        if self.jobs_to_count.is_none() && self.replacements.iter().all(|edit| edit.is_auxiliary) {
            return script.to_owned();
        }
        let mut rewritten = String::new();
        for line in FUNCTIONS.lines().map(str::trim) {
            if !line.is_empty() && !line.starts_with('#') {
                rewritten += line;
                rewritten += " ";
            }
        }
        // Edits at one offset stay in the order in which they were made.
        self.replacements.sort_by_key(|edit| edit.range.start);
        let mut copied_up_to = 0;
        for edit in &self.replacements {
            // An expansion in a nested shell's script goes with that whole word.
            if edit.range.start >= copied_up_to {
                rewritten += &script[copied_up_to..edit.range.start];
                rewritten += &edit.text;
                copied_up_to = edit.range.end;
            }
        }
        rewritten += &script[copied_up_to..];
        match self.jobs_to_count {
            Some(JobsToCount::All) => rewritten += "\n_cs_count_jobs all",
            Some(JobsToCount::Ended) => rewritten += "\n_cs_count_jobs ended",
            None => {}
        }
        rewritten + "\n_cs_exit"
    }
}
