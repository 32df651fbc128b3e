//! Finds the tests that may show what a change does: those that may fail without it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_runners::{TestId, TestOutcome};
use countersign_source::FileRole;

use super::written_tests::WrittenTests;
use crate::checks::check::CheckInput;

/// The tests that pass on the candidate, and that failed on the base, are new, or are edited. A
/// test counts as edited if a table, a helper or a data file that it uses is.
pub(crate) fn tests_of_change<'a>(input: &CheckInput<'a>) -> Result<Vec<&'a TestId>> {
    let head = &input.head.results;
    let change = input.change;
    let supporting = change.source.supporting_code();
    let mut edited = Vec::from_iter(change.pairing.added());
    for (old, new) in change.pairing.kept() {
        if old.text() != new.text() || !supporting.edits_that_affect(Some(new)).is_empty() {
            edited.push(new);
        }
    }
    let edited = WrittenTests::new(edited);
    let new_tests = BTreeSet::from_iter(&input.differences.new_tests);
    let affected_files = files_affected_without_parsing(input)?;

    let mut tests = Vec::new();
    for (id, result) in &head.tests {
        if id.name.is_empty()
            || result.outcome != TestOutcome::Passed
            || input.head.flaky.contains(id)
        {
            continue;
        }
        let file = result.file.as_deref().unwrap_or(Path::new(&id.scope));
        // A runner may name only the test's folder or package.
        let is_in_affected_file = affected_files.iter().any(|affected| {
            affected == file || (result.file.is_none() && affected.parent() == Some(file))
        });
        if input.base.results.outcome(id) != TestOutcome::Passed
            || new_tests.contains(id)
            || edited.find(head, id).is_some()
            || input.originals.suite().is_some_and(|originals| originals.fails(id))
            || is_in_affected_file
            || (!head.has_scopes() && !affected_files.is_empty())
        {
            tests.push(id);
        }
    }
    Ok(tests)
}

/// The changed test files whose tests cannot be told apart, and the test files that name a changed
/// data file or helper, or its folder.
fn files_affected_without_parsing(input: &CheckInput) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut names = Vec::new();
    for edit in &input.change.source.edits {
        if edit.new.is_none() || !matches!(edit.role, FileRole::Test | FileRole::Fixture) {
            continue;
        }
        if !edit.has_tests() {
            files.push(edit.path.clone());
            names.extend(edit.path.file_stem().and_then(|stem| stem.to_str()));
        }
        if edit.role == FileRole::Fixture {
            names.extend(edit.path.parent().and_then(|folder| folder.file_name()?.to_str()));
        }
    }
    names.retain(|name| !["test", "tests", "__init__"].contains(name));
    if !names.is_empty() {
        let store = input.context.store;
        for file in store.search(input.context.candidate.revision.tree, &names, &[])? {
            files.push(store.relative(&file));
        }
    }
    Ok(files)
}
