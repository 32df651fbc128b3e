//! Flags the tests that a runner reports and that judged neither side: those that fail on both,
//! and those that are skipped on both for want of a withheld resource.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::Result;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::list;
use countersign_files::normalize;
use countersign_runners::{TestId, TestResults};

use super::deciding_code::DecidingCodeReader;
use super::finder::WithheldFinder;
use super::resource::WithheldResource;
use super::skips::{is_skip_accepted, skip_reason, skipped_on_both};
use crate::executor::sandboxed::SandboxExecutor;
use crate::locate::{Location, locate_tests};
use crate::suite::{SuiteResult, failure_reason};
use crate::tree::Tree;

/// Source code is read for this many failing tests, and for as many skipped ones.
const MAX_TESTS_READ: usize = 400;

/// A reported test, with where it is written.
pub(super) struct LocatedTest<'a> {
    pub(super) id: &'a TestId,
    pub(super) location: Location,
    /// The test's file, from the top of the tree.
    pub(super) file: PathBuf,
}

/// Returns one flag for each cause that kept tests from judging the change. `failing` are the tests
/// that fail on both sides and that the user has not accepted.
pub(super) fn flag_reported_tests(
    executor: &SandboxExecutor,
    tree: &Tree,
    base: &SuiteResult,
    head: &SuiteResult,
    failing: &[TestId],
) -> Result<Vec<Finding>> {
    let mut skipped = skipped_on_both(base, head);
    if skipped.is_empty() && failing.is_empty() {
        return Ok(Vec::new());
    }
    skipped.retain(|id| !is_skip_accepted(executor.launcher.settings, &id.to_string()));
    let results = &head.results;
    let finder = WithheldFinder::new(executor, tree)?;
    let mut reader = DecidingCodeReader::new(tree);

    let mut findings = Vec::new();
    let failing = locate(tree, results, failing.iter().collect())?;
    for (resource, tests) in group_failures(failing, results, &finder, &mut reader)? {
        findings.push(flag_failures(&tests, resource, results));
    }
    let skipped = locate(tree, results, skipped)?;
    for (resource, tests) in group_skips(skipped, results, &finder, &mut reader)? {
        let message = format!(
            "{} skipped with the change and did not run on the base, probably because {}",
            names_with_verb(&tests, "is", "are"),
            resource.description
        );
        findings.push(flag(&tests, message, resource.remedy));
    }
    Ok(findings)
}

pub(super) fn locate<'a>(
    tree: &Tree,
    results: &TestResults,
    ids: Vec<&'a TestId>,
) -> Result<Vec<LocatedTest<'a>>> {
    let locations = locate_tests(tree.store, tree.oid, results, &ids)?;
    let mut tests = Vec::new();
    for (id, location) in ids.into_iter().zip(locations) {
        let file = normalize(&tree.store.source().prefix.join(&location.path));
        tests.push(LocatedTest { id, location, file });
    }
    Ok(tests)
}

/// Groups failing tests by the withheld resource that each refers to, if any.
fn group_failures<'a>(
    tests: Vec<LocatedTest<'a>>,
    results: &TestResults,
    finder: &WithheldFinder,
    reader: &mut DecidingCodeReader,
) -> Result<BTreeMap<Option<WithheldResource>, Vec<LocatedTest<'a>>>> {
    let mut groups: BTreeMap<_, Vec<LocatedTest>> = BTreeMap::new();
    for (index, test) in tests.into_iter().enumerate() {
        let mut resource = None;
        if index < MAX_TESTS_READ {
            let code = reader.test_code(&test.file, test.location.line)?;
            resource = finder.find(&results.tests[test.id].message, &code)?;
        }
        groups.entry(resource).or_default().push(test);
    }
    Ok(groups)
}

/// Groups skipped tests by the withheld resource that each refers to, and leaves the others out.
fn group_skips<'a>(
    tests: Vec<LocatedTest<'a>>,
    results: &TestResults,
    finder: &WithheldFinder,
    reader: &mut DecidingCodeReader,
) -> Result<BTreeMap<WithheldResource, Vec<LocatedTest<'a>>>> {
    let mut resources = BTreeMap::new();
    let mut groups: BTreeMap<_, Vec<LocatedTest>> = BTreeMap::new();
    for test in tests {
        // Tests of one file with one reason are skipped by the same code, which is read once.
        let reason = skip_reason(results, test.id);
        let is_read_alone = reason.is_empty() && resources.len() < MAX_TESTS_READ;
        let line = if is_read_alone { Some(test.location.line) } else { None };
        let key = (test.id.scope.as_str(), reason, line);
        let resource = match resources.get(&key) {
            Some(known) => Option::clone(known),
            None => {
                let code = reader.skip_code(&test.file, test.location.line, reason)?;
                finder.find_for_skip(reason, &code)?
            }
        };
        resources.insert(key, resource.clone());
        match resource {
            Some(resource) => groups.entry(resource).or_default().push(test),
            None => tracing::debug!(file = test.id.scope, "a skip names nothing that is withheld"),
        }
    }
    Ok(groups)
}

fn flag_failures(
    tests: &[LocatedTest],
    resource: Option<WithheldResource>,
    results: &TestResults,
) -> Finding {
    let subject = names_with_verb(tests, "fails", "fail");
    let problem = format!("{subject} on the base too, which guards nothing");
    let reason = failure_reason(results, tests[0].id);
    if let Some(WithheldResource { description, remedy }) = resource {
        return flag(tests, format!("{problem}, probably because {description}{reason}"), remedy);
    }
    let correction = format!(
        "Fix the cause, or accept it: set `known_failures = [{:?}]` in countersign.toml, or \
         pass --allow-known-failures.",
        tests[0].id.to_string()
    );
    flag(tests, format!("{problem}{reason}"), correction)
}

/// The tests' names, with the verb for one test or for several.
fn names_with_verb(tests: &[LocatedTest], singular: &str, plural: &str) -> String {
    let names = list(tests.iter().map(|test| format!("`{}`", test.id)), 10);
    let verb = if tests.len() == 1 { singular } else { plural };
    format!("{names} {verb}")
}

/// A flag about all of `tests`, at the place of the first.
fn flag(tests: &[LocatedTest], message: String, correction: String) -> Finding {
    let Location { path, line } = &tests[0].location;
    let finding = Finding::new(Level::Flag, Rule::Untested, path.display(), *line, message);
    finding.with_correction(correction).about(tests.iter().map(|test| test.id))
}
