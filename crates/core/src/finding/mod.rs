//! What the gates find in a change, and what each finding asks of its reader.

mod integrity;
mod rule;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::integrity::{
    CheckId, Integrity, ProjectTests, Skipped, SkippedTests, Tally, TestChange, TestSample,
};
pub use self::rule::Rule;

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
            level,
            rule,
            path: path.to_string(),
            line: line.max(1),
            message: message.into(),
            correction: rule.correction().to_owned(),
            tests: Vec::new(),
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
