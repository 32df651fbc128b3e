//! `doctor --compare`: runs the tests in a copy and in the user's own checkout, and explains each
//! test that does not do the same in both.

use std::collections::BTreeSet;
use std::time::Duration;

use countersign_core::command::CommandLine;
use countersign_core::finding::Tally;
use countersign_core::text::{excerpt, shorten};
use countersign_core::{Code, Error, Result};
use countersign_runners::{Instrumentation, RunRequest, TestId, TestOutcome};
use countersign_sandbox::explain_denial;
use countersign_shell::{Purpose, strict_argv};
use schemars::JsonSchema;
use serde::Serialize;

use super::deciding_code::DecidingCodeReader;
use super::finder::WithheldFinder;
use super::resource::WithheldResource;
use super::untested::locate;
use crate::baseline::set_up;
use crate::candidate::Revision;
use crate::executor::output::CommandOutput;
use crate::executor::sandboxed::SandboxExecutor;
use crate::executor::{TestCopy, TestRun};
use crate::tree::Tree;

/// At most this many tests are listed.
const MAX_DIFFERENCES: usize = 200;
const MESSAGE_BYTES: usize = 300;
const LOG_BYTES: usize = 1500;

/// How the test command does in the user's checkout, and in a copy of it.
#[derive(Serialize, JsonSchema)]
pub struct CheckoutComparison {
    pub test: String,
    pub in_checkout: Tally,
    pub in_copy: Tally,
    pub differences: Vec<TestDifference>,
    /// How many more tests differ than are listed.
    pub more_differences: usize,
}

/// A test that does not do the same in both places.
#[derive(Serialize, JsonSchema)]
pub struct TestDifference {
    /// The test's name, or the command if only its exit code differs.
    pub test: String,
    /// `passed`, `failed`, `skipped` or `not run`.
    pub in_checkout: &'static str,
    pub in_copy: &'static str,
    /// What the runner said in the place where the test did not pass.
    pub message: String,
    pub cause: String,
    pub fix: String,
}

/// Compares the executor's base, which must be the user's working tree, with their checkout.
pub fn compare_with_checkout(executor: &SandboxExecutor) -> Result<CheckoutComparison> {
    let Some(command) = &executor.launcher.settings.test else {
        let hint = "Name it with --test.";
        return Err(Error::new(Code::CommandCannotRun, "no test command was found", hint));
    };
    // The copy comes first, as the tests may write in the checkout.
    set_up(executor, Revision::of_base(executor.base))?;
    let copy = executor.current_copy().run_tests(&RunRequest::default(), "in a copy")?;
    let checkout = run_in_checkout(executor, command)?;

    let ids: BTreeSet<&TestId> =
        checkout.results.tests.keys().chain(copy.results.tests.keys()).collect();
    let mut differing: Vec<&TestId> = ids
        .into_iter()
        .filter(|id| checkout.results.outcome(id) != copy.results.outcome(id))
        .collect();
    // A test that failed says more than the many that it kept from running.
    differing.sort_by_key(|id| copy.results.outcome(id) == TestOutcome::NotRun);
    let more_differences = differing.len().saturating_sub(MAX_DIFFERENCES);
    differing.truncate(MAX_DIFFERENCES);

    let listing = executor.store.listing(&executor.base.tree)?;
    let tree = Tree::new(executor.store, &executor.base.tree, &listing);
    let finder = WithheldFinder::new(executor, &tree)?;
    let mut differences = explain_tests(&tree, &finder, differing, &checkout, &copy)?;
    if differences.is_empty() && checkout.output.succeeded() != copy.output.succeeded() {
        differences.push(explain_command(&finder, command, &checkout.output, &copy.output)?);
    }
    Ok(CheckoutComparison {
        test: command.to_string(),
        in_checkout: checkout.results.tally(),
        in_copy: copy.results.tally(),
        differences,
        more_differences,
    })
}

/// Runs `command` as the user would: in their checkout, with their variables, and with no sandbox.
fn run_in_checkout(executor: &SandboxExecutor, command: &CommandLine) -> Result<TestRun> {
    let launcher = &executor.launcher;
    let store = executor.store;
    (executor.announce)(command, "in your checkout, with no sandbox");
    let argv = strict_argv(command, Purpose::of(command, launcher.settings))?;
    let folder = store.source().artifact_root();
    let scratch = executor.fresh_copy.scratch();
    let instrumentation = Instrumentation::install_for_checkout(store, scratch, launcher.host)?;
    let process = launcher.host.users_own(&launcher.host.find(&argv[0], &folder)?, &folder);
    let variables = instrumentation.variables(|name| process.variable(name).map(Into::into));
    let timeout = Duration::from_secs(launcher.settings.command_timeout_secs);
    let process = process.envs(variables).args(&argv[1..]).merge_streams().keep(launcher.log_bytes);
    let output = CommandOutput::from(process.timeout(timeout).run()?);
    let log = launcher.host.secrets.redact(&output.text());
    let mut results = instrumentation.results_in_checkout(store, &log, output.succeeded())?;
    for test in results.tests.values_mut() {
        test.message = launcher.host.secrets.redact(&test.message);
    }
    Ok(TestRun {
        output: CommandOutput { log: log.into_bytes(), ..output },
        results,
        calls: Default::default(),
    })
}

fn explain_tests(
    tree: &Tree,
    finder: &WithheldFinder,
    ids: Vec<&TestId>,
    checkout: &TestRun,
    copy: &TestRun,
) -> Result<Vec<TestDifference>> {
    let mut known = checkout.results.clone();
    known.tests.extend(copy.results.tests.clone());
    let mut reader = DecidingCodeReader::new(tree);
    let copy_log = excerpt(&copy.output.text(), LOG_BYTES);
    let mut differences = Vec::new();
    for test in locate(tree, &known, ids)? {
        let [in_checkout, in_copy] = [checkout, copy].map(|run| run.results.outcome(test.id));
        let is_better_in_copy = in_copy == TestOutcome::Passed;
        let worse = if is_better_in_copy { &checkout.results } else { &copy.results };
        let reason = worse.tests.get(test.id).map_or("", |result| &result.message);
        let line = test.location.line;
        let (cause, fix) = match in_copy {
            TestOutcome::Passed => only_passes_in_copy(),
            TestOutcome::Failed => {
                cause_and_fix(finder.find(reason, &reader.test_code(&test.file, line)?)?, reason)
            }
            TestOutcome::NotRun if !copy.output.succeeded() => {
                cause_and_fix(finder.find(&copy_log, "")?, &copy_log)
            }
            _ => {
                let code = reader.skip_code(&test.file, line, reason)?;
                cause_and_fix(finder.find(reason, &code)?, reason)
            }
        };
        let summary = worse.failure_summary(test.id);
        differences.push(TestDifference {
            test: test.id.to_string(),
            in_checkout: describe(in_checkout),
            in_copy: describe(in_copy),
            message: shorten(if summary.is_empty() { reason } else { &summary }, MESSAGE_BYTES),
            cause,
            fix,
        });
    }
    Ok(differences)
}

fn explain_command(
    finder: &WithheldFinder,
    command: &CommandLine,
    checkout: &CommandOutput,
    copy: &CommandOutput,
) -> Result<TestDifference> {
    let failed = if copy.succeeded() { checkout } else { copy };
    let message = excerpt(&failed.text(), LOG_BYTES);
    let (cause, fix) = if copy.succeeded() {
        only_passes_in_copy()
    } else {
        cause_and_fix(finder.find(&message, "")?, &message)
    };
    let word = |output: &CommandOutput| if output.succeeded() { "passed" } else { "failed" };
    let test = command.to_string();
    Ok(TestDifference {
        test,
        in_checkout: word(checkout),
        in_copy: word(copy),
        message,
        cause,
        fix,
    })
}

fn cause_and_fix(resource: Option<WithheldResource>, reason: &str) -> (String, String) {
    if let Some(WithheldResource { description, remedy }) = resource {
        return (description, remedy);
    }
    if let Some(hint) = explain_denial(reason) {
        return ("the sandbox refused it something".to_owned(), hint.to_owned());
    }
    let cause =
        "none was found: it may be flaky, or use a variable or a file that it does not name";
    let fix = "Compare again. If it still differs, grant what it needs under [sandbox], or name it \
               in `known_failures`.";
    (cause.to_owned(), fix.to_owned())
}

fn only_passes_in_copy() -> (String, String) {
    let cause = "it is flaky, or is disturbed by a variable, an ignored file or old build output \
                 that only your checkout has";
    (cause.to_owned(), "The gates need no change for this.".to_owned())
}

fn describe(outcome: TestOutcome) -> &'static str {
    match outcome {
        TestOutcome::Passed => "passed",
        TestOutcome::Failed => "failed",
        TestOutcome::NotRun => "not run",
        _ => "skipped",
    }
}
