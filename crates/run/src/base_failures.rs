//! Compares the tests that fail on the base with the user's `known_failures`.

use countersign_core::contract::{Baseline, Setup};
use countersign_core::run_kind::{BaseFailures, GatePolicy};
use countersign_gates::names_test;

/// The tests that the work must make pass: those that fail on the base, and that `known_failures`
/// does not excuse.
pub fn tests_to_fix(setup: &Setup) -> impl Iterator<Item = &String> {
    let patterns = &setup.task.settings.known_failures;
    let failing_tests =
        if must_fix_base_failures(setup) { &setup.baseline.failing_tests[..] } else { &[] };
    failing_tests.iter().filter(|test| !patterns.iter().any(|pattern| names_test(pattern, test)))
}

/// A warning for each pattern in `known_failures` that excuses no test.
pub(crate) fn unused_pattern_warnings(setup: &Setup) -> Vec<String> {
    if !must_fix_base_failures(setup) {
        return Vec::new();
    }
    let Baseline { tests_passed, failing_tests, .. } = &setup.baseline;
    let fails_without_names = *tests_passed == Some(false) && failing_tests.is_empty();
    let mut warnings = Vec::new();
    for pattern in &setup.task.settings.known_failures {
        if failing_tests.iter().any(|test| names_test(pattern, test)) {
            continue;
        }
        let problem = if fails_without_names {
            "excuses nothing, as the test command fails without naming a test"
        } else if pattern == "*" {
            // Excusing whatever fails is no mistake where nothing does.
            continue;
        } else {
            "matches no test that fails on the base"
        };
        warnings.push(format!("`{pattern}` in `known_failures` {problem}."));
    }
    warnings
}

fn must_fix_base_failures(setup: &Setup) -> bool {
    GatePolicy::of_run(setup, None).base_failures == BaseFailures::MustBeFixed
}
