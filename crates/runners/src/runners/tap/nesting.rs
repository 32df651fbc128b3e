//! Puts the subtests of a TAP stream, which are indented, inside their parents.

use std::collections::BTreeMap;

use super::lines::{Line, Point};
use crate::results::TestResults;
use crate::test_result::{TestId, TestOutcome};

const SUBTEST_INDENT: usize = 4;
/// A name has no more than this many of its parents in it.
const MAX_DEPTH: usize = 32;

/// A test point with the subtests that belong to it.
pub(super) struct Test {
    pub(super) point: Point,
    subtests: Vec<Test>,
    /// Whether its subtests, or theirs, are fewer than planned.
    pub(super) lacks_subtests: bool,
}

impl Test {
    pub(super) fn has_failure(&self) -> bool {
        self.point.result.outcome == TestOutcome::Failed
            || self.subtests.iter().any(Self::has_failure)
    }

    /// Records the test and its subtests, whose names begin with its own. `position` names a test that
    /// has neither a name nor a number. A `TODO` or `SKIP` excuses the failures inside it too.
    pub(super) fn record(
        self,
        parents: &str,
        position: usize,
        excuse: Option<TestOutcome>,
        to: &mut TestResults,
    ) {
        let Point { number, mut name, mut result, .. } = self.point;
        if name.is_empty() {
            name = format!("test {}", number.unwrap_or(position));
        }
        if result.outcome == TestOutcome::Failed {
            result.outcome = excuse.unwrap_or(TestOutcome::Failed);
        }
        let excuse = if result.outcome.counts() { excuse } else { Some(result.outcome) };
        let name = format!("{parents}{name}");
        for (index, subtest) in self.subtests.into_iter().enumerate() {
            subtest.record(&format!("{name}::"), index + 1, excuse, to);
        }
        to.add_distinct(TestId::new("", name), result);
    }
}

/// What is left at the outermost level once subtests are inside their parents.
pub(super) enum Item {
    Version,
    Plan {
        count: usize,
        comment: Option<String>,
    },
    Test(Test),
    /// Subtests whose parent never came.
    Orphans(Vec<Test>),
    BailOut,
}

/// The subtests of one depth that wait for their parent.
#[derive(Default)]
struct Waiting {
    tests: Vec<Test>,
    plan: usize,
}

/// The items so far, and the tests that are not yet known to belong to one.
#[derive(Default)]
struct Nesting {
    items: Vec<Item>,
    waiting: BTreeMap<usize, Waiting>,
    /// The parents that came before their subtests, by depth.
    braced: BTreeMap<usize, Point>,
}

impl Nesting {
    /// Adds a test, and gives it the deeper tests that have been waiting.
    fn add_point(&mut self, depth: usize, point: Point) {
        let mut test = Test { point, subtests: Vec::new(), lacks_subtests: false };
        for deeper in self.waiting.split_off(&(depth + 1)).into_values() {
            test.lacks_subtests |= deeper.tests.len() < deeper.plan
                || deeper.tests.iter().any(|subtest| subtest.lacks_subtests);
            test.subtests.extend(deeper.tests);
        }
        // A parent that fails or is skipped may well have stopped early.
        test.lacks_subtests &= test.point.result.outcome == TestOutcome::Passed;
        if depth == 0 {
            self.items.push(Item::Test(test));
        } else {
            self.waiting.entry(depth).or_default().tests.push(test);
        }
    }

    /// Adds the parents whose braces are open at `depth` or deeper.
    fn close_braces(&mut self, depth: usize) {
        for (depth, point) in self.braced.split_off(&depth).into_iter().rev() {
            self.add_point(depth, point);
        }
    }

    fn end_stream(&mut self) {
        self.close_braces(0);
        for orphans in std::mem::take(&mut self.waiting).into_values() {
            self.items.push(Item::Orphans(orphans.tests));
        }
    }
}

/// Turns lines, each with its indentation, into the items of the outermost level.
pub(super) fn nest_subtests(lines: Vec<(usize, Line)>) -> Vec<Item> {
    // A wrapper may have indented the whole stream.
    let opening = lines.iter().filter(|(_, line)| matches!(line, Line::Version | Line::Point(_)));
    let margin = opening.map(|(indent, _)| *indent).min().unwrap_or(0);
    let mut nesting = Nesting::default();
    for (indent, line) in lines {
        let indent = indent.saturating_sub(margin);
        let depth = (indent / SUBTEST_INDENT).min(MAX_DEPTH);
        match line {
            Line::BailOut => nesting.items.push(Item::BailOut),
            _ if indent % SUBTEST_INDENT != 0 => {}
            Line::ClosingBrace => nesting.close_braces(depth),
            Line::Version if depth > 0 => {}
            Line::Version => {
                nesting.end_stream();
                nesting.items.push(Item::Version);
            }
            Line::Plan { count, .. } if depth > 0 => {
                nesting.waiting.entry(depth).or_default().plan = count;
            }
            Line::Plan { count, comment } => {
                nesting.close_braces(0);
                nesting.items.push(Item::Plan { count, comment });
            }
            Line::Point(point) => {
                nesting.close_braces(depth);
                if point.opens_brace {
                    nesting.braced.insert(depth, point);
                } else {
                    nesting.add_point(depth, point);
                }
            }
        }
    }
    nesting.end_stream();
    nesting.items
}
