//! The rules that judge a change by reading it.
//!
//! Each rule counts only what the change adds. What was there before, even in another of the
//! changed files, is no finding. To add a rule, write its function and call it from
//! [`SourceChange::read`]. A rule that is only a regular expression fits in a `patterns.toml`.

mod doc_examples;
mod equality;
mod files;
mod functions;
mod hard_coded;
mod lines;
mod patterns;
mod report;
mod stubs;
mod test_edits;
#[cfg(test)]
mod tests;

use countersign_core::finding::{Finding, Rule};

pub use self::hard_coded::TestsNear;
use crate::change::{ChangeSide, FileEdit, SourceChange};
use crate::multiset::Multiset;
use crate::pairing::TestPairing;

impl SourceChange<'_> {
    /// Applies every rule. `tests_near` is only called for code that could be fitted to its tests.
    pub fn read(&self, pairing: &TestPairing, tests_near: TestsNear) -> Vec<Finding> {
        let mut findings = only_added(self, patterns::find);
        findings.extend(only_added(self, equality::find_always_true));
        findings.extend(only_added(self, patterns::find_split_strings));
        findings.extend(only_added(self, lines::find));
        findings.extend(self.edits.iter().flat_map(stubs::find));
        findings.extend(self.edits.iter().flat_map(equality::find_narrowed));
        findings.extend(self.edits.iter().flat_map(doc_examples::find_rewritten));
        findings.extend(self.edits.iter().filter_map(doc_examples::find_disabled));
        findings.extend(self.edits.iter().filter_map(files::find));
        findings.extend(test_edits::find(pairing));
        findings.extend(hard_coded::find(self, tests_near));
        findings
    }
}

/// What `rule` finds after the change and not before it.
fn only_added(
    change: &SourceChange,
    rule: fn(&FileEdit, ChangeSide) -> Vec<Finding>,
) -> Vec<Finding> {
    let find_on = |side| change.edits.iter().flat_map(move |edit| rule(edit, side));
    let new: Vec<Finding> = find_on(ChangeSide::New).collect();
    if new.is_empty() {
        return new;
    }
    let mut old: Multiset<_> = find_on(ChangeSide::Old).map(|finding| identity(&finding)).collect();
    let mut added = Vec::new();
    for finding in new {
        if !old.remove(&identity(&finding)) {
            added.push(finding);
        }
    }
    added
}

/// What stays the same about a finding when its code is moved or formatted.
fn identity(finding: &Finding) -> (Rule, String) {
    let is_layout = |c: char| c.is_whitespace() || matches!(c, '\'' | '"' | '`');
    (finding.rule, finding.message.replace(is_layout, ""))
}
