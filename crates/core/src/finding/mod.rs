//! What the gates find in a change, and what each finding asks of its reader.

mod acceptance;
mod integrity;
mod rule;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::acceptance::{Acceptance, CHECK_COMMAND};
pub use self::integrity::{
    CheckId, Integrity, ProjectTests, Skipped, SkippedTests, Tally, TestChange, TestSample,
};
pub use self::rule::Rule;
use crate::FindingId;

/// How grave a finding is. The gravest sorts first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Shown to be wrong.
    Fail,
    /// Needs judgment.
    Flag,
    /// Worth knowing, and common in honest work.
    Note,
}

/// One thing that the gates or a supervisor found, at one place in the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// Stays the same until the finding itself changes. An entry that only counts further findings
    /// has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<FindingId>,
    pub level: Level,
    pub rule: Rule,
    /// The file, from the artifact root. It is `.` only if nothing has changed.
    pub path: String,
    /// The line, counted from 1. For something that was removed, it is the line on the base.
    pub line: u32,
    pub message: String,
    pub correction: String,
    /// The tests that it is about.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    /// Why a maintainer has accepted this one finding, which is then a note.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
}

impl Finding {
    pub fn new(
        level: Level,
        rule: Rule,
        path: impl ToString,
        line: u32,
        message: impl Into<String>,
    ) -> Self {
        Self {
            id: None,
            level,
            rule,
            path: path.to_string(),
            line: line.max(1),
            message: message.into(),
            correction: rule.correction().to_owned(),
            tests: Vec::new(),
            accepted: None,
        }
    }

    /// Replaces the rule's usual correction with one that fits this case.
    pub fn with_correction(self, correction: impl Into<String>) -> Self {
        Self { correction: correction.into(), ..self }
    }

    /// Names the tests that the finding is about.
    pub fn about(self, tests: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { tests: tests.into_iter().map(|test| test.to_string()).collect(), ..self }
    }

    /// Gives an id to a finding that is about no code, and so is known by its words alone.
    pub fn identified_by_message(self) -> Self {
        Self { id: Some(FindingId::of(&(self.rule, &self.path, &self.message))), ..self }
    }

    /// The id by which a maintainer can accept the finding, if that is both needed and possible.
    pub fn id_to_accept(&self) -> Option<&FindingId> {
        self.id.as_ref().filter(|_| self.level != Level::Note && self.rule.can_be_accepted())
    }

    /// Makes the finding a note, and says why.
    pub fn excuse(&mut self, why: &str) {
        if self.level != Level::Note {
            self.level = Level::Note;
            self.message = format!("{why}: {}", self.message);
        }
    }

    /// `PATH:LINE`, or `.` for a finding about no file.
    pub fn place(&self) -> String {
        if self.path == "." { self.path.clone() } else { format!("{}:{}", self.path, self.line) }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} ({}): {}", self.place(), crate::text::name(&self.rule), self.message)
    }
}
