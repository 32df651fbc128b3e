//! Turns all that the gates have found into the list that a person reads.

mod changed_values;
mod file_edits;
mod ids;
mod list;
mod merging;
#[cfg(test)]
mod tests;

use countersign_core::finding::Finding;
use countersign_core::run_kind::GatePolicy;
use countersign_core::task::GateSettings;
use countersign_runners::TestResults;
use countersign_source::{SourceTest, TestFate, TestPairing};

use crate::reading::parsed::ParsedChange;
use crate::waivers::{allow_test_changes, apply_acceptances, apply_waiver};

/// Gives each finding its id, joins those about one thing, lifts what the user has accepted, and
/// sorts the result. `base` are the tests that the base has reported.
pub(crate) fn finish_findings(
    mut findings: Vec<Finding>,
    change: &ParsedChange,
    base: &TestResults,
    settings: &GateSettings,
    policy: &GatePolicy,
) -> Vec<Finding> {
    let edits = &change.source.edits;
    ids::assign_ids(&mut findings, change, base);
    allow_test_changes(&mut findings, edits, &settings.allow_test_changes);
    let mut findings = merging::merge_related(findings, change);
    apply_acceptances(&mut findings, &policy.acceptances);
    if let Some(reason) = &policy.waiver {
        apply_waiver(&mut findings, reason);
    }
    list::arrange(findings, edits)
}

/// A test of the base that is written in a changed file.
#[derive(Clone, Copy)]
struct EditedTest<'a> {
    /// Its position among the pairing's old tests.
    position: usize,
    old: &'a SourceTest<'a>,
    /// What it has become, unless it is gone.
    new: Option<&'a SourceTest<'a>>,
}

impl<'a> EditedTest<'a> {
    /// The test that `finding` is about. One from reading has the test's own name, and is at the
    /// latest version of it. One from running has a runner's name, and is at the base's version.
    fn of(finding: &Finding, pairing: &'a TestPairing<'a>) -> Option<Self> {
        let [name] = &finding.tests[..] else { return None };
        let mut tests = pairing.old.iter().enumerate().map(|(position, (old, fate))| {
            let new = if let TestFate::Kept(index) = fate { pairing.new.get(*index) } else { None };
            Self { position, old, new }
        });
        let is_in_file = |test: &SourceTest| test.path().as_os_str() == finding.path.as_str();
        let read = tests.clone().find(|test| {
            let latest = test.new.unwrap_or(test.old);
            test.old.name == *name && is_in_file(latest) && latest.spans(finding.line)
        });
        read.or_else(|| {
            tests.find(|test| {
                let is_named = test.old.is_template() || name.contains(&test.old.name);
                is_named && is_in_file(test.old) && test.old.line() == finding.line
            })
        })
    }
}
