//! The list of test runners. Each one's folder has its [`TestRunner`], its plug-in's scripts, and
//! a stored output of the real program that its reader is tested against.

use crate::runner::TestRunner;

/// Declares each runner's module, and lists the runners in [`ALL`].
macro_rules! runners {
    ($($module:ident::$runner:ident,)*) => {
        $(pub(crate) mod $module;)*
        pub(crate) const ALL: &[&dyn TestRunner] = &[$(&$module::$runner),*];
    };
}

runners! {
    pytest::Pytest,
    unittest::Unittest,
    django::Django,
    cargo::Cargo,
    nextest::Nextest,
    go::Go,
    node::NodeTest,
    jest::Jest,
    vitest::Vitest,
    mocha::Mocha,
    ava::Ava,
    bun::Bun,
    minitest::Minitest,
    test_unit::TestUnit,
    rspec::Rspec,
    phpunit::Phpunit,
    maven::Maven,
    gradle::Gradle,
    ctest::Ctest,
    ctest_target::CtestTarget,
    junit::Junit,
    tap::Tap,
    prove::Prove,
}
