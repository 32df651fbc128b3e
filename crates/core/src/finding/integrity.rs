//! What the gates established about one change: the findings, the checks that ran or were skipped,
//! and the counts of the tests on both sides.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, Level};
use crate::grants::union;
use crate::proof::Proof;

/// The name of a check that tests the tests, such as `injection`. Programs match on these names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct CheckId(Cow<'static, str>);

impl CheckId {
    pub const fn new(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }
}

impl fmt::Display for CheckId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A check that applies to the change, and that could not be made in full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub check: CheckId,
    pub reason: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { check, reason } = self;
        // A check needs no sentence of its own here.
        let what = match &*check.0 {
            "comparison" => "the tests were not all compared with the base's",
            "originals" => "the original tests were not run on the new code",
            "injection" => "it was not proved that the tests can still fail",
            "new_tests" => "the new tests were not run on the base",
            "held_out" => "the held-out tests were not run",
            "lines_not_run" => "it is not known which changed lines the tests ran",
            "acceptance_tests" => "the supervisor's acceptance tests were not all run",
            "nearby_inputs" => "the change was not compared with the base on nearby inputs",
            "rival" => "the change was not fully compared with the rival",
            _ => &format!("the check `{check}` was not made"),
        };
        write!(out, "{what}: {reason}")
    }
}

/// The tests that a check chose, partly at random. With the same trees and test results, the same
/// seed leads to the same choice and to the same edits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestSample {
    pub check: CheckId,
    pub seed: u32,
    pub tests: Vec<String>,
}

/// The counts that one run of the test command reported.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// The test runners that reported. It is empty if no test results could be read.
    pub runners: Vec<String>,
    pub passed: usize,
    pub failed: usize,
    /// The tests that were skipped, or that are expected to fail.
    pub skipped: usize,
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.runners = union(std::mem::take(&mut self.runners), other.runners);
        self.passed += other.passed;
        self.failed += other.failed;
        self.skipped += other.skipped;
    }
}

/// The tests that are skipped on both sides for one reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkippedTests {
    pub reason: String,
    pub count: usize,
    /// The names of the first few.
    pub tests: Vec<String>,
}

impl SkippedTests {
    /// One sentence that counts the tests of `groups` with their reasons, if there are any.
    pub fn in_words(groups: &[Self]) -> Option<String> {
        let total: usize = groups.iter().map(|group| group.count).sum();
        if total == 0 {
            return None;
        }
        let reasons: Vec<String> =
            groups.iter().map(|group| format!("{} ({})", group.reason, group.count)).collect();
        Some(format!("{total} test(s) ran on neither side: {}", reasons.join("; ")))
    }
}

/// A further project that the change touches, and that was tested with a command of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProjectTests {
    /// The project's folder, from the artifact root.
    pub folder: String,
    pub test: String,
    pub base_tests: Option<Tally>,
    pub head_tests: Option<Tally>,
}

/// A test whose outcome differs between the base and the change. A side that has no such test is
/// `None`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestChange {
    pub test: String,
    pub base: Option<String>,
    pub head: Option<String>,
}

/// What the gates established about one change. It is the result of `check`, and the part of a
/// run's gate report from which the flags and the gates on the change follow.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Integrity {
    /// The findings, with the gravest first.
    pub findings: Vec<Finding>,
    pub ran: Vec<CheckId>,
    pub skipped: Vec<Skipped>,
    /// The counts of the tests on the base and with the change. They are `None` if none were run.
    pub base: Option<Tally>,
    pub head: Option<Tally>,
    /// The first few tests whose outcome has changed, with the gravest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<TestChange>,
    /// How many more tests have a changed outcome.
    pub more_changes: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_tests: Vec<SkippedTests>,
    /// The further projects. Their tests are counted in `base` and `head` too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub projects: Vec<ProjectTests>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<TestSample>,
    /// It is `None` unless the task's commands ran and passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
}

impl Integrity {
    /// The findings of one level.
    pub fn at(&self, level: Level) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.level == level)
    }

    /// The findings that are flags, each with the id by which a verdict answers it.
    pub fn flags(&self) -> impl Iterator<Item = (String, &Finding)> {
        flag_ids().zip(self.at(Level::Flag))
    }

    /// The findings that are flags, with their ids, for a caller that records the answers in them.
    pub fn flags_mut(&mut self) -> impl Iterator<Item = (String, &mut Finding)> {
        flag_ids().zip(self.findings.iter_mut().filter(|finding| finding.level == Level::Flag))
    }

    /// What a supervisor should know, and need not answer.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let skipped = self.skipped.iter().map(ToString::to_string);
        let notes = self.at(Level::Note).map(ToString::to_string);
        skipped.chain(SkippedTests::in_words(&self.skipped_tests)).chain(notes)
    }

    /// Adds what was established about a further project. A check that one project had to skip is
    /// no longer listed as run.
    pub fn add_project(&mut self, project: ProjectTests, other: Self) {
        self.findings.extend(other.findings);
        for Skipped { check, reason } in other.skipped {
            let reason = format!("in {}, {reason}", project.folder);
            self.skipped.push(Skipped { check, reason });
        }
        self.ran = union(std::mem::take(&mut self.ran), other.ran);
        self.ran.retain(|check| self.skipped.iter().all(|skipped| skipped.check != *check));
        if let Some(base) = other.base {
            self.base.get_or_insert_default().add(base);
        }
        if let Some(head) = other.head {
            self.head.get_or_insert_default().add(head);
        }
        self.changes.extend(other.changes);
        self.more_changes += other.more_changes;
        self.skipped_tests.extend(other.skipped_tests);
        self.samples.extend(other.samples);
        if let Some(proof) = other.proof {
            self.proof.get_or_insert_default().add(proof);
        }
        self.projects.push(project);
    }
}

fn flag_ids() -> impl Iterator<Item = String> {
    (1..).map(|number| format!("f{number}"))
}
