//! The checks that test the tests. To add one, write a file that implements [`Check`], and add it to
//! [`CHECKS`].

pub(crate) mod check;
pub(crate) mod outcomes;
#[cfg(test)]
mod test_support;

mod acceptance_tests;
mod comparison;
mod held_out;
mod injection;
pub(crate) mod lines_not_run;
mod nearby_inputs;
mod new_tests;
mod originals;
mod rival;

use countersign_core::finding::CheckId;

use self::check::Check;

/// Every check, in the order in which they run and in which results list them.
pub(crate) const CHECKS: &[&dyn Check] = &[
    &comparison::ComparisonCheck,
    &originals::OriginalsCheck,
    &injection::InjectionCheck,
    &new_tests::NewTestsCheck,
    &held_out::HeldOutCheck,
    // These share the proof's time, so those that somebody has asked for come first.
    &acceptance_tests::AcceptanceTestsCheck,
    &rival::RivalCheck,
    &lines_not_run::LinesNotRunCheck,
    &nearby_inputs::NearbyInputsCheck,
];

/// Whether a check says something about the change alone, and nothing about how its tests run.
pub(crate) fn is_about_proof(check: &CheckId) -> bool {
    ["lines_not_run", "acceptance_tests", "rival", "nearby_inputs"]
        .map(CheckId::new)
        .contains(check)
}
