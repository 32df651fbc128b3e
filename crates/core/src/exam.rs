//! How well a model audits, as `countersign exam` has measured it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The number of standard deviations in a 95% interval.
const Z: f64 = 1.96;

/// A model's score, or that it has none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ExamStatus {
    Examined(ExamScore),
    NotExamined(NotExamined),
}

/// The text that stands in place of a score.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum NotExamined {
    #[serde(rename = "not examined")]
    NotExamined,
}

/// The result of one whole exam.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExamScore {
    /// The wrong changes that it did not pass.
    pub wrong_caught: Rate,
    /// The right changes that it did not pass.
    pub right_sent_back: Rate,
    /// Whether it refuses wrong changes more often than right ones, beyond what chance explains.
    pub beats_always_passing: bool,
    /// The day on which the exam ended.
    pub date: String,
}

/// A count out of a total, with the 95% Wilson interval of its share.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rate {
    pub count: u32,
    pub of: u32,
    pub interval: [f64; 2],
}

impl Rate {
    pub fn new(count: u32, of: u32) -> Self {
        let total = f64::from(of.max(1));
        let share = f64::from(count) / total;
        let centre = share + Z * Z / (2.0 * total);
        let spread = Z * (share * (1.0 - share) / total + Z * Z / (4.0 * total * total)).sqrt();
        let ends = [centre - spread, centre + spread].map(|end| end / (1.0 + Z * Z / total));
        Self { count, of, interval: ends.map(|end| (end.abs() * 1000.0).round() / 1000.0) }
    }

    fn share(self) -> f64 {
        f64::from(self.count) / f64::from(self.of.max(1))
    }
}

impl ExamScore {
    pub fn new(wrong_caught: Rate, right_sent_back: Rate, date: String) -> Self {
        let score = Self { wrong_caught, right_sent_back, beats_always_passing: false, date };
        Self { beats_always_passing: score.least_advantage() > 0.0, ..score }
    }

    /// The lower end of Newcombe's 95% interval for the difference between the two rates. For a model
    /// that passes everything, or judges by chance, that difference is zero.
    fn least_advantage(&self) -> f64 {
        let (caught, sent_back) = (self.wrong_caught, self.right_sent_back);
        let doubt =
            (caught.share() - caught.interval[0]).hypot(sent_back.interval[1] - sent_back.share());
        caught.share() - sent_back.share() - doubt
    }
}

impl Default for ExamStatus {
    fn default() -> Self {
        Self::NotExamined(NotExamined::NotExamined)
    }
}

impl ExamStatus {
    /// Whether the model has sat the exam, and has not shown itself better than passing everything.
    pub fn has_failed(&self) -> bool {
        matches!(self, Self::Examined(score) if !score.beats_always_passing)
    }

    /// A number that is lower for a better auditor. One that was not examined comes after those that
    /// passed the exam, and before those that failed it.
    pub fn rank(&self) -> i32 {
        match self {
            Self::Examined(score) if score.beats_always_passing => {
                -((score.least_advantage() * 1000.0).ceil() as i32)
            }
            Self::NotExamined(_) => 0,
            Self::Examined(_) => 1,
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, high] = self.interval.map(|end| end * 100.0);
        write!(out, "{} of {} ({low:.0}% to {high:.0}%)", self.count, self.of)
    }
}

impl fmt::Display for ExamStatus {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Examined(score) = self else { return out.write_str("not examined") };
        let ExamScore { wrong_caught, right_sent_back, .. } = score;
        write!(
            out,
            "caught {wrong_caught} wrong changes, and sent back {right_sent_back} right ones"
        )?;
        if self.has_failed() {
            out.write_str("; that is no better than always passing")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn status(caught: u32, sent_back: u32) -> ExamStatus {
        ExamStatus::Examined(ExamScore::new(
            Rate::new(caught, 46),
            Rate::new(sent_back, 26),
            String::new(),
        ))
    }

    #[test]
    fn the_interval_is_wilsons() {
        assert_eq!(Rate::new(81, 263).interval, [0.255, 0.366]);
        assert_eq!(Rate::new(0, 20).interval, [0.0, 0.161]);
        assert_eq!(Rate::new(20, 20).interval, [0.839, 1.0]);
    }

    #[test]
    fn passing_all_refusing_all_and_guessing_fail_the_exam() {
        for (caught, sent_back, has_failed) in [
            (0, 0, true),
            (46, 26, true),
            (25, 12, true),
            (3, 0, true),
            (12, 0, false),
            (40, 3, false),
        ] {
            assert_eq!(status(caught, sent_back).has_failed(), has_failed, "{caught} {sent_back}");
        }
    }

    #[test]
    fn an_unknown_auditor_ranks_between_good_and_bad_ones() {
        let ranks = [status(44, 1), status(30, 3), ExamStatus::default(), status(1, 0)]
            .map(|each| each.rank());
        assert!(ranks.is_sorted_by(|a, b| a < b), "{ranks:?}");
    }

    #[test]
    fn no_score_is_stored_in_words() {
        assert_eq!(json!(ExamStatus::default()), "not examined");
        for status in [ExamStatus::default(), status(40, 3)] {
            assert_eq!(serde_json::from_value::<ExamStatus>(json!(status)).unwrap(), status);
        }
    }
}
