//! Examples in documentation that run as tests. They sit in comments, where the originals cannot
//! be put back, so an edit to one is flagged instead.

use countersign_core::finding::{Finding, Level, Rule};

use super::report::quote;
use crate::change::{ChangeSide, FileEdit};
use crate::languages::common::doc_examples::{
    DocExample, count_examples, disabling_mark, find_examples,
};

/// Finds an example that was there, and that is now marked not to run or to fail.
pub(super) fn find_disabled(edit: &FileEdit) -> Option<Finding> {
    let old = &edit.file(ChangeSide::Old)?.text;
    let new = &edit.file(ChangeSide::New)?.text;
    let old_marks = disabling_mark().find_iter(old).count();
    let new_marks: Vec<_> = disabling_mark().find_iter(new).collect();
    let extra_mark = new_marks.get(old_marks)?;
    // A new example that is marked from the start takes nothing away.
    let added_examples = count_examples(new).saturating_sub(count_examples(old));
    if added_examples >= new_marks.len() - old_marks {
        return None;
    }
    let line = new[..extra_mark.end()].lines().count() as u32;
    let message = "an example in the documentation no longer runs as a test";
    Some(Finding::new(Level::Flag, Rule::TestSkipped, edit.path.display(), line, message))
}

/// Finds the examples that ask the same as before, and expect another answer.
pub(super) fn find_rewritten(edit: &FileEdit) -> Vec<Finding> {
    let examples = |side| edit.file(side).map(|file| find_examples(&file.text)).unwrap_or_default();
    let old_examples = examples(ChangeSide::Old);
    let new_examples = examples(ChangeSide::New);
    let is_in = |example: &DocExample, all: &[DocExample]| {
        all.iter().any(|other| other.text == example.text)
    };
    let mut findings = Vec::new();
    for new in new_examples.iter().filter(|new| !is_in(new, &old_examples)) {
        let is_replaced =
            |old: &&DocExample| old.question == new.question && !is_in(old, &new_examples);
        let Some(old) = old_examples.iter().find(is_replaced) else { continue };
        let message = format!("the example {} became {}", quote(&old.text), quote(&new.text));
        let path = edit.path.display();
        let finding = Finding::new(Level::Flag, Rule::ExpectationChanged, path, new.line, message);
        findings.push(finding.about([format!("the example at line {}", new.line)]));
    }
    findings
}
