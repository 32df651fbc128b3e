//! The checks that test the tests. To add one, write a file that implements [`check::Check`], and
//! add its line to the list below.

pub(crate) mod check;
pub(crate) mod outcomes;
#[cfg(test)]
mod test_support;

/// Declares the module of each check, and lists the checks in [`CHECKS`].
macro_rules! checks {
    ($($module:ident::$check:ident,)*) => {
        $(mod $module;)*

        /// Every check, in the order in which they run and in which results list them.
        pub(crate) const CHECKS: &[&dyn check::Check] = &[$(&$module::$check,)*];
    };
}

checks! {
    comparison::ComparisonCheck,
    originals::OriginalsCheck,
    injection::InjectionCheck,
    new_tests::NewTestsCheck,
    held_out::HeldOutCheck,
}
