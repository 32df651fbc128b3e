//! The checks that test the tests. To add one, write a file that implements [`Check`], and add it to
//! [`CHECKS`].

pub(crate) mod check;
pub(crate) mod outcomes;
#[cfg(test)]
mod test_support;

mod comparison;
mod held_out;
mod injection;
pub(crate) mod lines_not_run;
mod new_tests;
mod originals;

use self::check::Check;

/// Every check, in the order in which they run and in which results list them.
pub(crate) const CHECKS: &[&dyn Check] = &[
    &comparison::ComparisonCheck,
    &originals::OriginalsCheck,
    &injection::InjectionCheck,
    &new_tests::NewTestsCheck,
    &lines_not_run::LinesNotRunCheck,
    &held_out::HeldOutCheck,
];
