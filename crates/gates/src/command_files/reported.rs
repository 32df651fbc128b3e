//! Recognises a test file by what the runner reported on the base, whatever the file is called.

use std::path::Path;

use countersign_core::Result;
use countersign_files::normalize;
use countersign_runners::TestResults;
use countersign_source::{
    FileEdit, FileRole, SourceChange, is_parsed, language_facts, language_family,
};

use crate::imports::{imported_names, importers};
use crate::tree::Tree;

/// A test's name that is shorter than this, or is one word, could be anywhere in the product.
const MIN_TITLE_BYTES: usize = 8;

/// Marks as a test file each changed file that holds tests of `results` and nothing else.
pub(crate) fn mark_reported_tests(
    change: &mut SourceChange,
    base: &Tree,
    results: &TestResults,
) -> Result<()> {
    if results.tests.is_empty() {
        return Ok(());
    }
    for edit in &mut change.edits {
        if edit.role.is_test_side() || edit.role == FileRole::Manifest || edit.old.is_none() {
            continue;
        }
        let is_reported = is_named_in_report(edit, results) || has_reported_title(edit, results);
        if is_reported && holds_only_tests(edit, base)? {
            tracing::debug!(file = ?edit.path, "it counts as a test, as a runner reported it");
            edit.role = FileRole::Test;
        }
    }
    Ok(())
}

fn is_named_in_report(edit: &FileEdit, results: &TestResults) -> bool {
    let is_edited_file = |path: &Path| normalize(path) == edit.path;
    results.tests.iter().any(|(id, test)| {
        test.file.as_deref().is_some_and(is_edited_file)
            || is_edited_file(Path::new(&id.scope))
            || is_edited_file(Path::new(&id.name))
    })
}

/// TAP and some JUnit reports give no file, but a test's title is written in its file.
fn has_reported_title(edit: &FileEdit, results: &TestResults) -> bool {
    if results.has_scopes() || language_family(&edit.path).is_none() {
        return false;
    }
    let text = edit.old_text();
    results.tests.keys().any(|id| {
        id.name.len() >= MIN_TITLE_BYTES
            && id.name.contains(' ')
            && ['"', '\''].iter().any(|quote| text.contains(&format!("{}{quote}", id.name)))
    })
}

/// A product's module can hold tests or examples of its own. A file is only tests if it is no
/// such module: it imports what it tests, and no other code imports it.
fn holds_only_tests(edit: &FileEdit, base: &Tree) -> Result<bool> {
    let text = edit.old_text();
    if let Some(facts) = language_facts(&edit.path) {
        let has_doctests = facts.doctest_prompt.is_some_and(|prompt| text.contains(prompt));
        if facts.has_inline_tests || (has_doctests && !edit.has_tests()) {
            return Ok(false);
        }
    } else if language_family(&edit.path).is_none() {
        return Ok(true);
    }
    let module_name = edit.path.file_stem().unwrap_or_default().to_string_lossy();
    let own_path = normalize(&base.store.source().prefix.join(&edit.path));
    let is_product = |file: &Path| file != own_path && !FileRole::of(file).is_test_side();
    if importers(base, &module_name)?.iter().any(|file| is_product(file)) {
        return Ok(false);
    }
    let imported_files = base.modules_named(&imported_names(&text));
    Ok(imported_files.iter().any(|file| is_product(file)) || !is_parsed(&edit.path))
}
