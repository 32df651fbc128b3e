//! `doctor --compare`: the tests in the user's checkout, beside the same tests in a copy.

use countersign_core::task::TaskFile;
use countersign_core::text::list;
use countersign_core::{Code, Error, Result};
use countersign_run::check::{CheckoutComparison, TestDifference, compare_copy_with_checkout};

use crate::config::Config;
use crate::words::phrases::test_counts;

const MAX_NAMED_TESTS: usize = 10;

pub(super) fn run(
    config: &Config,
    mut task: TaskFile,
    no_sandbox: bool,
) -> Result<CheckoutComparison> {
    task.objective.get_or_insert_with(|| "Compare a copy with the checkout".to_owned());
    let folder = task.artifact_root.clone().unwrap_or_else(|| config.here.clone());
    compare_copy_with_checkout(&config.session.environment, task, &folder, no_sandbox)
}

/// The summary's lines, each with its label. Tests that differ in the same way share one.
pub(super) fn describe(comparison: &CheckoutComparison) -> Vec<(&'static str, String)> {
    let mut lines = vec![
        ("checkout", test_counts(&comparison.in_checkout)),
        ("copy", test_counts(&comparison.in_copy)),
    ];
    let kind = |test: &TestDifference| (test.in_checkout, test.in_copy, test.cause.clone());
    let mut differences: Vec<&TestDifference> = comparison.differences.iter().collect();
    differences.sort_by_key(|test| kind(test));
    for alike in differences.chunk_by(|one, other| kind(one) == kind(other)) {
        let TestDifference { in_checkout, in_copy, message, cause, fix, .. } = alike[0];
        let names = list(alike.iter().map(|test| format!("`{}`", test.test)), MAX_NAMED_TESTS);
        let mut text = format!("{names}: {in_checkout} in your checkout, {in_copy} in the copy");
        if !message.is_empty() {
            text += &format!("\n{}", message.trim_end());
        }
        lines.push(("differs", format!("{text}\nCause: {cause}.\nFix: {fix}")));
    }
    if comparison.more_differences > 0 {
        lines.push(("differs", format!("and {} more tests", comparison.more_differences)));
    }
    if differences.is_empty() {
        lines.push(("compared", "the tests do the same in both".to_owned()));
    }
    lines
}

/// A blocker, if a test passes only in the user's checkout.
pub(super) fn blocker(comparison: &CheckoutComparison) -> Option<Error> {
    let lost = comparison.differences.iter().find(|test| test.in_checkout == "passed")?;
    let message = format!("`{}` passes in your checkout, and not in a copy", lost.test);
    Some(Error::new(Code::CommandCannotRun, message, &lost.fix))
}
