//! The part of a page that compares the tests before and after a change.

use countersign_core::finding::{Integrity, SkippedTests};
use countersign_core::text::list;
use countersign_report::{Block, Facts, Table, Tone};

use crate::words::phrases::test_counts;

/// Shows the counts on both sides, and each test whose result has changed.
pub(super) fn blocks(integrity: &Integrity) -> Vec<Block> {
    let mut facts = Facts::default();
    facts.add_optional("Tests on the base", integrity.base.as_ref().map(test_counts));
    facts.add_optional("With the change", integrity.head.as_ref().map(test_counts));
    facts.add_optional("Not run", SkippedTests::in_words(&integrity.skipped_tests));
    let projects =
        integrity.projects.iter().map(|project| format!("{} ({})", project.folder, project.test));
    facts.add("Further projects", list(projects, 25));

    let mut table = Table::new(&["Now", "Before", "Test"]);
    for change in &integrity.changes {
        let tone = match change.head.as_deref() {
            Some("passed") => Tone::Good,
            Some("failed") => Tone::Bad,
            _ => Tone::Warning,
        };
        let now = change.head.as_deref().unwrap_or("gone").replace('_', " ");
        let before = change.base.as_deref().unwrap_or("new").replace('_', " ");
        table.add(tone, [now, before, change.test.clone()]);
    }
    let mut blocks = vec![Block::Facts(facts), Block::Table(table)];
    if integrity.more_changes > 0 {
        let more = integrity.more_changes;
        blocks.push(Block::Text(format!("And {more} more tests have changed.")));
    }
    blocks
}
