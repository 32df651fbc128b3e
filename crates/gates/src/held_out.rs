//! Runs the tests that the worker has never seen. Nothing of them but their names leaves here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::{Digest, Result};

use crate::Records;
use crate::bench::{Bench, unless_missing};
use crate::injection::Side;
use crate::probe::Steering;
use crate::results::{Outcome, TestId};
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

    let fail = |message: String| Finding::new(Level::Fail, Rule::HeldOutFailed, ".", 1, message);
    let is_failed = |id: &&TestId| head.suite.results.outcome(id) != Outcome::Failed;
    // The name of a case can hold its inputs.
    let names: BTreeSet<TestId> = suite
        .failing()
        .filter(is_failed)
        .map(|id| TestId::new(&id.scope, suite.results.function(id)))
        .collect();
    let mut findings: Vec<Finding> = names
        .iter()
        .map(|id| fail(format!("the held-out test `{id}` fails")).about([id]))
        .collect();
    let is_held_out = |id: &&TestId| {
        let file = suite.results.tests[*id].file.as_ref();
        !head.suite.results.tests.contains_key(id)
            || file.is_some_and(|file| files.contains_key(file))
    };
    let passed = suite.results.with(Outcome::Passed).filter(is_held_out).count();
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
    let steering = Steering { only: None, lenient: true };
    let Some(trial) = unless_missing(bench.run(&steering, "with the held-out tests"))? else {
        return Ok(broken);
    };
    let blob = records.put("the output of the held-out tests", &trial.output.stdout.bytes())?;
    let mut suite = Suite::of(&trial);
    bench.steady(&mut suite, &steering, |id| head.suite.results.outcome(id) != Outcome::Failed)?;
    Ok((suite, Some(blob)))
}
