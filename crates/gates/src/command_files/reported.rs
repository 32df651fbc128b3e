//! Knows a file as a test by what the runner reported on the base, whatever the file is called.

use std::path::Path;

use countersign_core::Result;
use countersign_files::normalize;
use countersign_runners::TestResults;
use countersign_source::{
    FileEdit, FileRole, LanguageFamily, SourceChange, is_parsed, language_facts,
};

use crate::imports::{imported_names, importers};
use crate::tree::Tree;

/// A test's name that is shorter than this, or is one word, could be anywhere in the product.
const MIN_TITLE_BYTES: usize = 8;

/// Gives the role of a test to each changed file that holds tests of `results` and nothing else.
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
        if is_reported(edit, results) && holds_only_tests(edit, base)? {
            edit.role = FileRole::Test;
        }
    }
    Ok(())
}

fn is_reported(edit: &FileEdit, results: &TestResults) -> bool {
    let is_this = |path: &Path| normalize(path) == edit.path;
    let has_place = results.tests.iter().any(|(id, test)| {
        test.file.as_deref().is_some_and(is_this)
            || is_this(Path::new(&id.scope))
            || is_this(Path::new(&id.name))
    });
    if has_place || results.has_scopes() || LanguageFamily::of(&edit.path).is_none() {
        return has_place;
    }
    // TAP and some JUnit reports give no file, but a test's title is written in its file.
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
    match language_facts(&edit.path) {
        None if LanguageFamily::of(&edit.path).is_none() => return Ok(true),
        Some(facts) if facts.has_inline_tests => return Ok(false),
        Some(facts)
            if facts.doctest_prompt.is_some_and(|prompt| text.contains(prompt))
                && !edit.has_tests() =>
        {
            return Ok(false);
        }
        _ => {}
    }
    let stem = edit.path.file_stem().unwrap_or_default().to_string_lossy();
    let own_path = normalize(&base.store.source().prefix.join(&edit.path));
    let is_product = |file: &Path| file != own_path && !FileRole::of(file).is_test_side();
    if importers(base, &stem)?.iter().any(|file| is_product(file)) {
        return Ok(false);
    }
    let imports_product =
        base.modules_named(&imported_names(&text)).iter().any(|it| is_product(it));
    Ok(imports_product || !is_parsed(&edit.path))
}
