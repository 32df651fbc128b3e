//! Reads the TAP streams of a text. One output can hold several, among lines that only look like TAP.

use super::lines::{self, Point};
use super::nesting::{Item, Test, nest_subtests};
use crate::results::TestResults;
use crate::test_result::{TestId, TestOutcome, TestResult};

/// The results of one stream.
pub(crate) struct TapReport {
    pub(crate) results: TestResults,
    /// Whether Node's own test runner has written it.
    pub(super) is_from_node: bool,
}

/// Whether a text is known to be TAP, or is output in which lines may only look like it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TextKind {
    TapFile,
    Log,
}

pub(crate) fn parse(text: &str, kind: TextKind) -> Vec<TapReport> {
    let streams = split_into_streams(nest_subtests(lines::find(text)));
    let has_tap = streams.iter().any(Stream::is_tap);
    let mut reports = Vec::new();
    for stream in streams {
        let has_failure = stream.tests.iter().any(Test::has_failure);
        if kind == TextKind::TapFile || stream.is_tap() || (has_tap && has_failure) {
            reports.push(stream.into_report());
        }
    }
    reports
}

/// The items that belong to one run of one program.
#[derive(Default)]
struct Stream {
    has_version: bool,
    plan: Option<usize>,
    plan_comment: Option<String>,
    /// A second line that looks like its plan. The one that fits its tests is taken.
    earlier_plan: Option<usize>,
    /// Whether its plan came after its tests, and so has ended it.
    has_ended: bool,
    has_bailed_out: bool,
    tests: Vec<Test>,
    /// How many of those have a number, and whether one has the number 1.
    numbered: usize,
    has_first_number: bool,
    orphans: Vec<Test>,
}

impl Stream {
    fn is_empty(&self) -> bool {
        !self.has_version && self.plan.is_none() && self.tests.is_empty()
    }

    /// Whether a test with this number is one of its own, and not the next stream's first.
    fn takes(&self, number: Option<usize>) -> bool {
        let planned = self.plan.unwrap_or(0);
        let counted = if self.numbered > 0 { self.numbered } else { self.tests.len() };
        let ends_distinctively = self.tests.last().is_some_and(|test| test.point.is_distinctive);
        match number {
            _ if self.has_ended || self.has_bailed_out => false,
            Some(1) if self.has_first_number || self.plan == Some(0) => counted < planned,
            Some(1) if self.plan.is_some() && ends_distinctively => counted < planned,
            None if self.plan.is_some() => counted < planned,
            _ => true,
        }
    }

    fn add(&mut self, test: Test) {
        self.numbered += usize::from(test.point.number.is_some());
        self.has_first_number |= test.point.number == Some(1);
        self.tests.push(test);
    }

    fn has_exactly(&self, count: usize) -> bool {
        self.tests.len() == count || (self.numbered > 0 && self.numbered == count)
    }

    /// Whether it is more than lines such as `1..10` or `ok` that a program happened to print.
    fn is_tap(&self) -> bool {
        let points = || self.tests.iter().chain(&self.orphans).map(|test| &test.point);
        let is_plain_tap = |point: &Point| {
            point.is_distinctive && (point.number.is_some() || !point.name.is_empty())
        };
        let fits_plan = |planned| {
            self.tests.len() == planned
                || self.tests.len() > 1
                || points().any(|point| {
                    point.is_distinctive || point.number.is_some_and(|number| number <= planned)
                })
        };
        self.has_version
            || self.has_bailed_out
            || self.has_first_number
            || points().any(is_plain_tap)
            || self.plan.is_some_and(fits_plan)
    }

    /// Removes lines such as `ok` or `ok 200` from among tests that are numbered in order.
    fn remove_chance_lines(&mut self) {
        if self.numbered == 0 || self.plan == Some(self.tests.len()) {
            return;
        }
        let highest = self.plan.unwrap_or(0).max(self.tests.len());
        self.tests.retain(|test| {
            test.point.is_distinctive
                || test.has_failure()
                || test.point.number.is_some_and(|number| number <= highest)
        });
    }

    fn into_report(mut self) -> TapReport {
        if self.earlier_plan.is_some_and(|planned| planned > 0 && self.has_exactly(planned)) {
            self.plan = self.earlier_plan;
        }
        self.remove_chance_lines();
        let mut results = TestResults::default();
        let is_short = match self.plan {
            Some(planned) => self.tests.len() < planned,
            None => self.has_version,
        };
        if is_short || self.has_bailed_out || self.tests.iter().any(|test| test.lacks_subtests) {
            results.unfinished.push("a TAP stream".to_owned());
        }
        if let Some(planned) = self.plan {
            let numbers = self.tests.iter().filter_map(|test| test.point.number);
            let last = numbers.max().unwrap_or(0).max(self.tests.len());
            if last > planned {
                let message = format!("it is 1..{planned}, and there is a test {last}");
                let failure = TestResult { message, ..TestOutcome::Failed.into() };
                results.add(TestId::new("", "the TAP plan"), failure);
            } else if planned == 0
                && let Some(message) = self.plan_comment
            {
                let skip = TestResult { message, ..TestOutcome::Skipped.into() };
                results.add(TestId::new("", "a whole TAP stream"), skip);
            }
        }
        let is_from_node =
            self.has_version && self.tests.iter().any(|test| test.point.is_from_node);
        for (index, test) in self.tests.into_iter().chain(self.orphans).enumerate() {
            test.record("", index + 1, None, &mut results);
        }
        TapReport { results, is_from_node }
    }
}

/// What a plan is to the stream before it.
enum PlanPlace {
    Inside,
    BeginsNext,
    /// A line of other output that only looks like a plan.
    Chance,
}

/// Decides what the plan `1..count` is, from the stream so far and the item after it.
fn place_of_plan(count: usize, stream: &Stream, next: Option<&Item>) -> PlanPlace {
    if stream.tests.is_empty() {
        // Of two plans in a row, one is a chance line, unless the first says to skip everything.
        return if stream.plan == Some(0) { PlanPlace::BeginsNext } else { PlanPlace::Inside };
    }
    let fits = |count| stream.plan.is_none() && stream.has_exactly(count);
    let next_point = match next {
        Some(Item::Test(test)) => Some(&test.point),
        Some(Item::Plan { count: next, .. }) if fits(*next) && !fits(count) => {
            return PlanPlace::Chance;
        }
        _ => None,
    };
    let Some(next_point) = next_point else {
        return match stream.plan {
            None => PlanPlace::Inside,
            Some(first) if !stream.has_exactly(first) && stream.has_exactly(count) => {
                PlanPlace::Inside
            }
            Some(_) => PlanPlace::BeginsNext,
        };
    };
    let goes_on = stream.numbered > 0 && next_point.number == Some(stream.numbered + 1);
    if goes_on && !fits(count) {
        PlanPlace::Chance
    } else if stream.plan.is_none() && (stream.has_version || (fits(count) && stream.is_tap())) {
        PlanPlace::Inside
    } else {
        PlanPlace::BeginsNext
    }
}

fn split_into_streams(items: Vec<Item>) -> Vec<Stream> {
    let mut streams = Vec::new();
    let mut stream = Stream::default();
    let mut items = items.into_iter().peekable();
    while let Some(item) = items.next() {
        match item {
            Item::Version => {
                streams.push(std::mem::take(&mut stream));
                stream.has_version = true;
            }
            Item::Plan { count, comment } => {
                match place_of_plan(count, &stream, items.peek()) {
                    PlanPlace::Chance => continue,
                    PlanPlace::BeginsNext => streams.push(std::mem::take(&mut stream)),
                    PlanPlace::Inside => stream.has_ended = !stream.tests.is_empty(),
                }
                stream.earlier_plan = stream.plan.replace(count);
                stream.plan_comment = comment;
            }
            Item::Test(test) => {
                if !stream.takes(test.point.number) {
                    streams.push(std::mem::take(&mut stream));
                }
                stream.add(test);
            }
            Item::Orphans(tests) => stream.orphans.extend(tests),
            Item::BailOut => stream.has_bailed_out = true,
        }
    }
    streams.push(stream);
    streams
        .retain(|stream| !stream.is_empty() || stream.has_bailed_out || !stream.orphans.is_empty());
    streams
}
