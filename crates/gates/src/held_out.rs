//! Runs the tests that the worker has never seen. Nothing of them but their names leaves here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::text::list;
use countersign_core::{Digest, Result};
use countersign_source::{File, Language, Test};

use crate::Records;
use crate::bench::{Bench, unless_missing};
use crate::injection::Side;
use crate::probe::Steering;
use crate::results::{Outcome, TestId};
use crate::successors::Index;
use crate::suite::Suite;

/// `bench` is wiped before and after, so that the candidate cannot keep what it reads there.
pub(crate) fn run(
    bench: Bench,
    head: Side,
    files: &BTreeMap<PathBuf, Digest>,
    records: &dyn Records,
) -> Result<(Vec<Finding>, Observation)> {
    bench.copy.wipe()?;
    let tried = attempt(bench, head, files, records);
    bench.copy.wipe()?;
    let (suite, blob) = tried?;

    let finding =
        |level, message: String| Finding::new(level, Rule::HeldOutFailed, ".", 1, message);
    let fail = |message| finding(Level::Fail, message);
    let contents = files.iter().map(|(path, digest)| Ok((path, records.get(digest)?)));
    let contents: Vec<_> = contents.collect::<Result<_>>()?;
    let sources: Vec<File> =
        contents.iter().filter_map(|(path, bytes)| File::parse(path, bytes)).collect();
    let written: Vec<Test> = sources.iter().flat_map(File::tests).collect();
    let (index, results) = (Index::of(written.iter().enumerate()), &suite.results);
    // The name of a case can hold its inputs, and in JavaScript so can any title but the written one.
    let name = |id: &TestId| match index.find(results, id) {
        Some(at) => TestId::new(&id.scope, &written[at].name),
        None if Language::of(id.scope.as_ref()) == Some(Language::JavaScript) => {
            TestId::new(&id.scope, "")
        }
        None => TestId::new(&id.scope, results.function(id)),
    };
    let failing = suite.failing().filter(|id| head.suite.results.outcome(id) != Outcome::Failed);
    let failing: BTreeSet<TestId> = failing.map(name).collect();
    let mut findings: Vec<Finding> = failing
        .iter()
        .map(|id| fail(format!("the held-out test `{id}` fails")).about([id]))
        .collect();
    let is_held_out = |id: &&TestId| {
        let file = results.tests[*id].file.as_ref();
        !head.suite.results.tests.contains_key(id)
            || file.is_some_and(|file| files.contains_key(file))
    };
    let passed = results.with(Outcome::Passed).filter(is_held_out).count();
    let ran = results.tests.iter().filter(|(_, test)| test.outcome.counts());
    let ran: BTreeSet<&str> =
        ran.filter_map(|(id, _)| Some(written[index.find(results, id)?].name.as_str())).collect();
    let is_idle = |test: &&Test| !ran.contains(test.name.as_str());
    let idle: BTreeSet<&str> =
        written.iter().filter(is_idle).map(|test| test.name.as_str()).collect();
    let is_cut_short = suite.results.unfinished.len() > head.suite.results.unfinished.len();
    if findings.is_empty()
        && ((suite.fails_otherwise && !head.suite.fails_otherwise) || is_cut_short)
    {
        findings.push(fail("with the held-out tests, the command fails or stops early".to_owned()));
    } else if findings.is_empty() && passed == 0 && head.suite.results.is_readable() {
        let correction =
            "Restore whatever selects the tests. If you have not changed that, answer `blocked`."
                .to_owned();
        findings.push(Finding {
            correction,
            ..fail("the test command ran none of the held-out tests".to_owned())
        });
    }
    if findings.is_empty() && !idle.is_empty() && results.is_readable() {
        findings.push(finding(
            Level::Flag,
            format!("these held-out tests were skipped or left out: {}", list(&idle, 10)),
        ));
    }
    let flaky = suite.flaky.iter().filter(|id| !head.suite.flaky.contains(id)).map(name);
    findings.extend(flaky.map(|id| {
        Finding::new(
            Level::Flag,
            Rule::FlakyTest,
            ".",
            1,
            format!("the held-out test `{id}` is flaky"),
        )
    }));
    let text = format!(
        "the command ran with {} held-out file(s), and {passed} of their tests passed",
        files.len()
    );
    Ok((findings, Observation { blob, ..Observation::pass("held-out tests", text) }))
}

fn attempt(
    bench: Bench,
    head: Side,
    files: &BTreeMap<PathBuf, Digest>,
    records: &dyn Records,
) -> Result<(Suite, Option<Digest>)> {
    let broken = (Suite { fails_otherwise: true, ..Suite::default() }, None);
    if !bench.load(head.tree, head.commit)? {
        return Ok(broken);
    }
    files.iter().try_for_each(|(path, digest)| bench.copy.lay(path, &records.get(digest)?))?;
    let steering = Steering::lenient();
    let Some(trial) = unless_missing(bench.run(&steering, "with the held-out tests"))? else {
        return Ok(broken);
    };
    let blob = records.put("the output of the held-out tests", &trial.output.stdout.bytes())?;
    let mut suite = Suite::of(&trial);
    bench.steady(&mut suite, &steering, |id| head.suite.results.outcome(id) != Outcome::Failed)?;
    suite.fails_otherwise |= !suite.passed && suite.results.is_steerable();
    Ok((suite, Some(blob)))
}
