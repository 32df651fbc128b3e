//! One element of a JUnit report, and the outcome that its attributes give.

use std::collections::BTreeMap;

use countersign_core::text::shorten;

use crate::formats::text::without_colour;
use crate::test_result::{MAX_MESSAGE_BYTES, TestOutcome};

/// The values of `status`, `result` and `outcome`, in lower case and with only their letters.
const FAILED: [&str; 14] = [
    "fail",
    "failed",
    "failing",
    "failure",
    "notok",
    "error",
    "errored",
    "broken",
    "crashed",
    "aborted",
    "panicked",
    "interrupted",
    "timeout",
    "timedout",
];
const SKIPPED: [&str; 10] = [
    "skip",
    "skipped",
    "notrun",
    "notexecuted",
    "disabled",
    "ignored",
    "pending",
    "suppressed",
    "untested",
    "todo",
];
const PASSED: [&str; 12] = [
    "",
    "pass",
    "passed",
    "passing",
    "ok",
    "success",
    "successful",
    "succeeded",
    "run",
    "completed",
    "finished",
    "flaky",
];

/// An element that has begun, with what has been read inside it.
#[derive(Default)]
pub(super) struct Element {
    /// The tag's name, in lower case and without its namespace.
    pub(super) name: String,
    pub(super) attributes: BTreeMap<String, String>,
    pub(super) text: String,
    /// The first failure's message.
    pub(super) failure: Option<String>,
    /// A `skipped` element's outcome and reason.
    pub(super) skip: Option<(TestOutcome, String)>,
    /// How many failures it holds, at any depth. A suite must have as many as it says.
    pub(super) failures: usize,
    /// Whether it is, or is inside, output or properties, where any tag is only text.
    pub(super) is_data: bool,
}

impl Element {
    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.get(name).map(String::as_str)
    }

    /// The `message` attribute, or else the text.
    pub(super) fn message(&self) -> String {
        let message = self.attribute("message").filter(|message| !message.trim().is_empty());
        shorten(without_colour(message.unwrap_or(&self.text)).trim(), MAX_MESSAGE_BYTES)
    }

    /// The outcome that its attributes give, or else the value that is not known.
    pub(super) fn status(&self) -> Result<TestOutcome, String> {
        let mut outcome = Ok(TestOutcome::Passed);
        for value in ["status", "result", "outcome"].iter().filter_map(|name| self.attribute(name))
        {
            let word = value.to_lowercase().replace(|c: char| !c.is_alphabetic(), "");
            if FAILED.contains(&word.as_str()) {
                return Ok(TestOutcome::Failed);
            } else if SKIPPED.contains(&word.as_str()) {
                outcome = Ok(TestOutcome::Skipped);
            } else if !PASSED.contains(&word.as_str()) {
                outcome = Err(shorten(value, 40));
            }
        }
        outcome
    }

    /// How many failures a suite's attributes say that it has.
    pub(super) fn declared_failures(&self) -> usize {
        let mut most = usize::from(self.status() == Ok(TestOutcome::Failed));
        // Some runners count one failure under both names.
        for name in ["failures", "errors"] {
            let count = self.attribute(name).and_then(|count| count.trim().parse().ok());
            most = most.max(count.unwrap_or(0));
        }
        most
    }
}
