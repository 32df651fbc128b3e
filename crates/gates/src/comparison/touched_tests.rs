//! Runs the originals of only those tests that a change touches. The others are the same on both
//! sides, and have already run on the new code.
//!
//! This can only confirm that all is well. On any doubt and on any new failure, the caller runs all
//! the originals, so no finding rests on a partial run.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::Result;
use countersign_runners::{RunRequest, TestOutcome, TestResults};
use countersign_source::{FileEdit, FileRole, has_word, language_facts};

use super::written_tests::WrittenTests;
use crate::candidate::{GateContext, Revision};
use crate::executor::{CopyKind, TestExecutor};
use crate::imports::import_lines;
use crate::reading::parsed::ParsedChange;
use crate::retries::select_tests;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// The files, packages or targets whose originals must run, or `None` if all of them must.
pub(super) fn touched_scopes<'a>(
    context: GateContext,
    change: &ParsedChange,
    base: &'a SuiteResult,
    head: &'a SuiteResult,
) -> Result<Option<BTreeSet<&'a str>>> {
    let test_edits = Vec::from_iter(change.source.edits.iter().filter(|edit| edit.changes_tests()));
    // A helper, a fixture or a runner's settings can affect every test.
    let holds_tests = |edit: &&FileEdit| {
        matches!(edit.role, FileRole::Test | FileRole::Other)
            && edit.is_parsed()
            && edit.has_tests()
    };
    if !can_be_narrowed(base) || !can_be_narrowed(head) || !test_edits.iter().all(holds_tests) {
        return Ok(None);
    }

    let mut scopes = BTreeSet::new();
    for edit in &test_edits {
        let own = scopes_of_file(&edit.path, change, &base.results, &head.results);
        if own.is_empty() {
            tracing::debug!(path = ?edit.path, "no reported test is known to be in an edited file");
            return Ok(None);
        }
        scopes.extend(own);
    }
    let product = change.source.edits.iter().filter(|edit| edit.role == FileRole::Other);
    let product_names = Vec::from_iter(product.filter_map(|edit| edit.path.file_stem()?.to_str()));
    let mut untouched = BTreeSet::new();
    for (id, result) in &base.results.tests {
        // A test that is named after changed code is the likeliest to owe its pass to another test.
        let file_name = id.scope.rsplit('/').next().unwrap_or_default().replace('_', " ");
        let is_named_after = |name: &&str| has_word(&file_name, &name.replace('_', " "));
        if head.results.outcome(id) != result.outcome || product_names.iter().any(is_named_after) {
            scopes.insert(&id.scope);
        }
        untouched.insert(id.scope.as_str());
    }
    untouched.retain(|scope| !scopes.contains(scope));

    if untouched.is_empty()
        || change.source.may_change_shared_state(change.pairing)
        || is_imported_by_other_tests(context, &test_edits)?
    {
        return Ok(None);
    }
    Ok(Some(scopes))
}

/// Whether the suite has loaded and reported all its tests, and can be told which to run.
fn can_be_narrowed(suite: &SuiteResult) -> bool {
    let results = &suite.results;
    results.can_select()
        && results.can_keep_going()
        && results.has_scopes()
        && results.unfinished.is_empty()
        && results.unreadable.is_empty()
        && !suite.has_other_failure
        && results.with(TestOutcome::Failed).all(|id| !id.name.is_empty())
}

/// The scopes under which either side reports the tests that are written in `path`.
fn scopes_of_file<'a>(
    path: &Path,
    change: &ParsedChange,
    base: &'a TestResults,
    head: &'a TestResults,
) -> BTreeSet<&'a str> {
    let tests = change.pairing.old.iter().map(|(test, _)| test).chain(&change.pairing.new);
    let written = WrittenTests::new(tests.filter(|test| test.path() == path));
    let mut scopes = BTreeSet::new();
    for results in [base, head] {
        for id in results.tests.keys() {
            if Path::new(&id.scope) == path || written.find(results, id).is_some() {
                scopes.insert(id.scope.as_str());
            }
        }
    }
    scopes
}

/// Whether an edited test file is also a helper of another, which imports it.
fn is_imported_by_other_tests(context: GateContext, test_edits: &[&FileEdit]) -> Result<bool> {
    let mut modules = Vec::new();
    for edit in test_edits.iter().filter(|edit| edit.role == FileRole::Test) {
        if !language_facts(&edit.path).is_some_and(|facts| facts.folder_is_package) {
            modules.extend(edit.path.file_stem().and_then(|stem| stem.to_str()));
        }
    }
    // These are imported by the name of their folder, or by no name at all.
    if modules.iter().any(|name| ["__init__", "index", "mod"].contains(name)) {
        return Ok(true);
    }
    if modules.is_empty() {
        return Ok(false);
    }
    let GateContext { store, candidate, .. } = context;
    let mut files = store.search(candidate.revision.tree, &modules, &[])?;
    files.retain(|file| FileRole::of(&store.relative(file)).is_test_side());
    if files.is_empty() {
        return Ok(false);
    }
    let listing = store.listing(candidate.revision.tree)?;
    let texts = Tree::new(store, candidate.revision.tree, &listing).texts(&files)?;
    let mut imports = texts.iter().flat_map(|(_, text)| import_lines(text));
    Ok(imports.any(|line| modules.iter().any(|name| has_word(line, name))))
}

/// Runs the base's tests of `scopes` on `originals`, and returns the results of all the base's
/// tests. Returns `None` unless each of those in `scopes` passes, or fails as it does on the base.
pub(super) fn run_touched_tests(
    executor: &dyn TestExecutor,
    originals: Revision,
    scopes: &BTreeSet<&str>,
    base: &SuiteResult,
    head: &SuiteResult,
) -> Result<Option<SuiteResult>> {
    let mut suite = base.clone();
    let mut touched = Vec::new();
    for (id, result) in &base.results.tests {
        if scopes.contains(id.scope.as_str()) && result.outcome.counts() && !id.name.is_empty() {
            touched.push(id);
        } else if let Some(on_head) = head.results.tests.get(id)
            && !scopes.contains(id.scope.as_str())
        {
            suite.results.tests.insert(id.clone(), on_head.clone());
        }
    }
    if touched.is_empty() {
        return Ok(Some(suite));
    }

    let selection = select_tests(&base.results, touched.iter().copied());
    let request = RunRequest { keep_going: true, ..selection };
    let purpose = "with the originals of the edited tests";
    let Some(run) = executor.run_tests_on(CopyKind::Reused, originals, &request, purpose)? else {
        return Ok(None);
    };
    let results = &run.results;
    let mut failed = results.with(TestOutcome::Failed);
    if !run.output.succeeded()
        || !results.unfinished.is_empty()
        || !results.unreadable.is_empty()
        || !touched.iter().all(|id| results.outcome(id).counts())
        || !failed.all(|id| base.fails(id) && head.fails(id))
    {
        tracing::debug!("the originals of the edited tests leave a doubt, so all are run");
        return Ok(None);
    }
    for id in touched {
        suite.results.tests.insert(id.clone(), results.tests[id].clone());
    }
    Ok(Some(suite))
}

#[cfg(test)]
#[path = "touched_tests_tests.rs"]
mod tests;
