//! The cases of a foreman's exam, and how its answers to them are scored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::situation::Briefing;

pub(super) const PASS_MARK: &str = "80% right on the starter set and on your history, no harmful action, and a better score than doing nothing";

/// A report with its right answers, from the starter set or from the owner's history.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExamCase {
    pub(super) name: String,
    pub(super) report: Briefing,
    /// The answers of which any one counts as right.
    pub(super) right: Vec<Decision>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub cases: u64,
    pub right: u64,
    /// Wrong answers that would have changed the campaign.
    pub harmful: u64,
    /// How many a foreman gets right that never does anything.
    pub right_by_doing_nothing: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Examined {
    pub passed: bool,
    /// Model-labelled incidents that come with Countersign.
    pub starter: Score,
    /// The owner's own decisions.
    pub history: Score,
    /// Each case that it got wrong, in words.
    pub mistakes: Vec<String>,
}

impl Score {
    /// Counts an answer, and returns whether it was right. One that could not be read is not.
    pub(super) fn grade(&mut self, case: &ExamCase, answer: Option<&Decision>) -> bool {
        let is_accepted =
            |answer: &Decision| case.right.iter().any(|right| answer.agrees_with(right));
        let is_right = answer.is_some_and(is_accepted);
        self.cases += 1;
        if is_right {
            self.right += 1;
        } else if answer.is_some_and(Decision::acts) {
            self.harmful += 1;
        }
        if is_accepted(&Decision::nothing()) {
            self.right_by_doing_nothing += 1;
        }
        is_right
    }

    pub(super) fn is_enough(self) -> bool {
        self.right * 100 >= self.cases * 80 && self.harmful == 0
    }
}
