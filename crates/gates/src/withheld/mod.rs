//! Flags the tests that judged neither the base nor the change, and works out whether that is for
//! want of something that the user has and the sandbox withholds: a variable, a file or a service.
//!
//! Three modules each find one kind of such test:
//!
//! - `untested` has the tests that a runner reports as failed or skipped on both sides.
//! - `undefined` has those that are never defined or collected.
//! - `unreported` has the skips that no runner reports.
//!
//! Each gets the code that decides the matter from `deciding_code`, and asks `finder` whether that
//! code names a withheld resource. The finder looks at `variables`, `checkout_files`,
//! `hidden_files`, `services` and `namespaces`, in that order.
//!
//! `before_work` and `compare` use the same finder on a base, before there is any change.

mod before_work;
mod checkout_files;
mod compare;
mod deciding_code;
mod finder;
mod hidden_files;
mod namespaces;
mod resource;
mod services;
mod skips;
mod source_lines;
mod undefined;
mod unreported;
mod untested;
mod variables;

use countersign_core::Result;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_runners::TestId;

pub(crate) use self::before_work::refuse_if_tests_lack_something;
pub use self::compare::{CheckoutComparison, TestDifference, compare_with_checkout};
use self::finder::WithheldFinder;
pub(crate) use self::skips::count_skipped;
use crate::executor::sandboxed::SandboxExecutor;
use crate::suite::SuiteResult;
use crate::tree::Tree;

/// Flags the tests that judged neither the base nor the change. `failing` are those that fail on
/// both sides without the user having accepted that.
pub(crate) fn flag_untested(
    executor: &SandboxExecutor,
    tree: &Tree,
    base: &SuiteResult,
    head: &SuiteResult,
    failing: &[TestId],
) -> Result<Vec<Finding>> {
    let mut findings = untested::flag_reported_tests(executor, tree, base, head, failing)?;
    findings.extend(undefined::flag_undefined_tests(executor, tree, &head.results)?);
    findings.extend(unreported::flag_unreported_skips(executor, tree, head)?);
    Ok(findings)
}

/// Corrects the advice for each command that fails on both sides, if its output names something
/// that is withheld.
pub(crate) fn explain_failed_commands(
    executor: &SandboxExecutor,
    tree: &Tree,
    findings: &mut [Finding],
) -> Result<()> {
    for finding in findings {
        if finding.rule != Rule::CommandFailed || finding.level != Level::Flag {
            continue;
        }
        if let Some(resource) = WithheldFinder::new(executor, tree)?.find(&finding.message, "")? {
            finding.correction =
                format!("It may fail because {}. {}", resource.description, resource.remedy);
        }
    }
    Ok(())
}
