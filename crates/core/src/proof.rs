//! What running the tests has shown about a change itself, and not only about its tests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grants::union;
use crate::text::list;

/// The evidence that a change works. Summaries, reports, audits and attestations begin with it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Proof {
    /// The tests that fail on the base's code and pass with the change. Where a command reports no
    /// single tests, it is listed itself.
    pub fixed_tests: Vec<String>,
    /// The changed, executable lines of product code that no test ran.
    pub lines_not_run: Vec<SourceLine>,
    /// The number of changed, executable lines of product code, in the files that were measured.
    pub lines_changed: usize,
    /// How many of those the tests ran.
    pub lines_run: usize,
    /// The changed files of product code for which it is not known which lines ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files_not_measured: Vec<String>,
    /// The supervisor's acceptance tests, with their results.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub acceptance_tests: Vec<AcceptanceResult>,
    /// How many commands showed a fault in an earlier attempt, and now exit 0.
    pub fixed_reproductions: usize,
    /// How the changed functions compare with the base's, on inputs near those of the tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against_base: Option<InputCounts>,
    /// How the change compares with another solution to the same task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against_rival: Option<RivalComparison>,
}

/// One line of a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct SourceLine {
    /// The file, from the artifact root.
    pub path: String,
    /// The line, counted from 1.
    pub line: u32,
}

/// How one of the supervisor's acceptance tests did with the change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AcceptanceResult {
    /// The test's name, or its file's if that could not be loaded or reports no single tests.
    pub test: String,
    /// The file that the supervisor wrote it in.
    pub path: String,
    pub fails_on_base: bool,
    pub outcome: AcceptanceOutcome,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AcceptanceOutcome {
    Passed,
    /// It fails, and the supervisor has yet to uphold or withdraw it.
    Failed,
    /// The supervisor has said that the test is wrong.
    Withdrawn,
    /// The test command did not run it.
    NotRun,
}

/// On how many inputs two versions of the code were compared, and on how many they differ.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InputCounts {
    pub compared: usize,
    pub different: usize,
}

/// What the change and a rival were compared on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RivalComparison {
    /// The inputs near those of the tests.
    pub inputs: InputCounts,
    /// The tests that pass with one of the two, and were run on the other's code.
    pub tests: InputCounts,
}

impl InputCounts {
    fn plus(self, other: Self) -> Self {
        Self {
            compared: self.compared + other.compared,
            different: self.different + other.different,
        }
    }
}

impl Proof {
    /// Adds what another check, or the tests of another project, have shown.
    pub fn add(&mut self, other: Self) {
        self.fixed_tests.extend(other.fixed_tests);
        self.lines_not_run.extend(other.lines_not_run);
        self.lines_changed += other.lines_changed;
        self.lines_run += other.lines_run;
        self.files_not_measured =
            union(std::mem::take(&mut self.files_not_measured), other.files_not_measured);
        self.acceptance_tests.extend(other.acceptance_tests);
        self.fixed_reproductions += other.fixed_reproductions;
        if let Some(counts) = other.against_base {
            self.against_base = Some(self.against_base.unwrap_or_default().plus(counts));
        }
        if let Some(RivalComparison { inputs, tests }) = other.against_rival {
            let own = self.against_rival.unwrap_or_default();
            self.against_rival = Some(RivalComparison {
                inputs: own.inputs.plus(inputs),
                tests: own.tests.plus(tests),
            });
        }
    }

    /// Marks the acceptance tests with these names as withdrawn.
    pub fn withdraw(&mut self, tests: &[String]) {
        for result in self.acceptance_tests.iter_mut().filter(|result| tests.contains(&result.test))
        {
            result.outcome = AcceptanceOutcome::Withdrawn;
        }
    }

    /// One sentence for each part of the proof.
    pub fn in_words(&self) -> Vec<String> {
        let mut sentences = vec![match self.fixed_tests.len() {
            0 => "No test fails on the base and passes now.".to_owned(),
            1 => format!("1 test fails on the base and passes now: {}.", self.fixed_tests[0]),
            count => {
                let tests = list(&self.fixed_tests, 3);
                format!("{count} tests fail on the base and pass now: {tests}.")
            }
        }];
        sentences.extend(self.lines_in_words());
        if !self.files_not_measured.is_empty() {
            let files = list(&self.files_not_measured, 3);
            sentences.push(format!("It is not known which lines of {files} the tests ran."));
        }
        sentences.extend(self.acceptance_in_words());
        if self.fixed_reproductions > 0 {
            let count = self.fixed_reproductions;
            sentences.push(format!("{count} reproduction(s) of an earlier fault now pass."));
        }
        if let Some(InputCounts { compared, different }) = self.against_base {
            sentences.push(format!(
                "It differs from the base on {different} of {compared} inputs near the tests' own."
            ));
        }
        if let Some(RivalComparison { inputs, tests }) = self.against_rival {
            sentences.push(format!(
                "It differs from the rival on {} of {} inputs, and on {} of {} exchanged tests.",
                inputs.different, inputs.compared, tests.different, tests.compared
            ));
        }
        sentences
    }

    fn lines_in_words(&self) -> Option<String> {
        let Self { lines_run, lines_changed, .. } = self;
        if *lines_changed == 0 {
            return None;
        }
        let mut sentence =
            format!("The tests ran {lines_run} of {lines_changed} changed line(s) of code");
        if !self.lines_not_run.is_empty() {
            sentence += &format!("; not run: {}", list(line_ranges(&self.lines_not_run), 5));
        }
        Some(sentence + ".")
    }

    fn acceptance_in_words(&self) -> Option<String> {
        let total = self.acceptance_tests.len();
        if total == 0 {
            return None;
        }
        let with =
            |outcome| self.acceptance_tests.iter().filter(move |test| test.outcome == outcome);
        let passed = with(AcceptanceOutcome::Passed).count();
        let fixed = with(AcceptanceOutcome::Passed).filter(|test| test.fails_on_base).count();
        let mut sentence = format!("{passed} of the supervisor's {total} acceptance test(s) pass");
        for (outcome, words) in [
            (AcceptanceOutcome::Failed, "failed"),
            (AcceptanceOutcome::Withdrawn, "withdrawn"),
            (AcceptanceOutcome::NotRun, "not run"),
        ] {
            let count = with(outcome).count();
            if count > 0 {
                sentence += &format!("; {count} {words}");
            }
        }
        if passed > 0 {
            sentence += &format!(". Of those that pass, {fixed} failed on the base");
        }
        Some(sentence + ".")
    }
}

/// Writes sorted `lines` as `PATH:LINE`, or as `PATH:FIRST-LAST` where they follow each other.
pub fn line_ranges(lines: &[SourceLine]) -> Vec<String> {
    let mut ranges = Vec::new();
    for range in lines.chunk_by(|one, next| one.path == next.path && one.line + 1 == next.line) {
        match range {
            [first, .., last] => {
                ranges.push(format!("{}:{}-{}", first.path, first.line, last.line))
            }
            [only] => ranges.push(format!("{}:{}", only.path, only.line)),
            [] => {}
        }
    }
    ranges
}
