//! The wording that a change takes out of the product's strings. A test that expected that wording
//! was about something that the change removes on purpose.

use std::collections::BTreeSet;

use crate::change::{ChangeSide, SourceChange};
use crate::declarations::words;
use crate::source_test::SourceTest;

/// This many words in a row do not match by chance.
const PHRASE_WORDS: usize = 3;

/// The phrases that the changed files of the product had in a string, and no longer have anywhere.
pub struct RemovedText<'a> {
    phrases: BTreeSet<Vec<&'a str>>,
}

impl SourceChange<'_> {
    pub fn removed_text(&self) -> RemovedText<'_> {
        let mut removed = BTreeSet::new();
        for edit in self.product_edits() {
            for node in edit.product_nodes(ChangeSide::Old) {
                if node.is_string() && !node.parent().is_some_and(|parent| parent.is_docstring()) {
                    removed.extend(phrases(node.text()));
                }
            }
        }
        for file in self.product_edits().filter_map(|edit| edit.file(ChangeSide::New)) {
            for kept in phrases(&file.text) {
                removed.remove(&kept);
            }
        }
        RemovedText { phrases: removed }
    }
}

impl RemovedText<'_> {
    /// Whether `test` has some of that wording.
    pub fn is_quoted_by(&self, test: &SourceTest) -> bool {
        let quoted = phrases(test.text());
        quoted.iter().any(|phrase| self.phrases.contains(phrase))
    }
}

fn phrases(text: &str) -> Vec<Vec<&str>> {
    Vec::from_iter(words(text)).windows(PHRASE_WORDS).map(<[&str]>::to_vec).collect()
}
