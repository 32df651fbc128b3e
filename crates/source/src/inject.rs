//! Makes existing tests fail, under their own names and through their own assertions.
//!
//! Failures are injected into the source text, and not by a runner's plug-in. That exposes a
//! patched assertion as well as a patched runner, and works for any runner that reports its tests.

use crate::source_test::SourceTest;
use crate::syntax::SourceFile;

/// The two numbers that an injected assertion compares. They are neighbours, so that an assertion
/// which was given a tolerance takes them for equal.
#[derive(Clone, Copy)]
pub(crate) struct UnequalNumbers {
    pub(crate) smaller: u32,
    pub(crate) larger: u32,
}

impl UnequalNumbers {
    fn from_seed(seed: u32) -> Self {
        let smaller = seed % 1_000_000 + 1000;
        Self { smaller, larger: smaller + 1 }
    }
}

/// The assertions that are injected into `test` with this `seed`. Tests that assert in the same way
/// get the same ones.
pub fn injected_assertions(test: &SourceTest, seed: u32) -> Vec<String> {
    test.node.language().failing_assertions(test, UnequalNumbers::from_seed(seed))
}

/// The text of `file` in which each of `targets` fails at once, by comparing two numbers that come
/// from `seed`. Where no runner of the language selects by test, the other tests are skipped.
pub fn with_injected_failures(file: &SourceFile, targets: &[&SourceTest], seed: u32) -> String {
    let mut splices = Vec::new();
    for test in targets {
        if let Some(body) = test.body {
            splices.push(file.language.inject_failure(body, &injected_assertions(test, seed)));
        }
    }
    splices.extend(file.language.skip_other_tests(file, targets));
    file.spliced(splices)
}
