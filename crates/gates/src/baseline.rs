//! Runs the commands on the base, before any model is called.
//!
//! A command that fails on the base is normal, since that may be the bug to fix. A command that
//! cannot run there is a mistake in the configuration, and is reported before anything is paid for.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use countersign_core::command::CommandLine;
use countersign_core::contract::Baseline;
use countersign_core::text::{excerpt, list};
use countersign_core::{BlobStore, Code, Error, Result};
use countersign_runners::{RunRequest, catalog};
use countersign_sandbox::{Ending, explain_denial};
use countersign_workspace::Checkout;

use crate::candidate::Revision;
use crate::command_files::refuse_hiding_pipelines;
use crate::executor::output::CommandOutput;
use crate::executor::sandboxed::{CopyHistory, SandboxExecutor};
use crate::executor::{CopyKind, TestCopy, TestExecutor, none_if_cannot_start};
use crate::retries::{detect_flaky, run_past_failures};
use crate::suite::SuiteResult;
use crate::tree::Tree;
use crate::withheld::refuse_if_tests_lack_something;

const ON_BASE: &str = "on the base";

/// Whether each of a task's further `commands` must be able to run on the base.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CommandsOnBase {
    MustRun,
    /// The change may add the script that a command starts.
    MayBeMissing,
}

/// What is done about tests that fail on the base for want of a secret, the network or a service.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum WithheldNeeds {
    /// A worker would be paid to make them pass, and could not.
    Refuse,
    /// The gates flag them.
    GoOn,
}

/// Runs every command on the base. `warn` is given what the user should know.
pub fn measure_base(
    executor: &SandboxExecutor,
    blobs: &dyn BlobStore,
    commands_on_base: CommandsOnBase,
    withheld_needs: WithheldNeeds,
    warn: &dyn Fn(String),
) -> Result<Baseline> {
    let settings = executor.launcher.settings;
    if let Some(setup) = &settings.setup {
        (executor.announce)(setup, ON_BASE);
    }
    set_up(executor, Revision::of_base(executor.base))?;
    let listing = executor.store.listing(&executor.base.tree)?;
    let base = Tree::new(executor.store, &executor.base.tree, &listing);
    if let Some(action) = &settings.action {
        refuse_hiding_pipelines(&base, &action.dry_run, &BTreeSet::new())?;
        refuse_hiding_pipelines(&base, &action.command, &BTreeSet::new())?;
    }

    let mut baseline = Baseline::default();
    if let Some(test) = &settings.test {
        let (suite, output) = run_tests_on_base(executor, &base, test, warn)?;
        if withheld_needs == WithheldNeeds::Refuse {
            refuse_if_tests_lack_something(executor, &base, &suite, &output.text())?;
        }
        warn_of_denial(test, &output, warn);
        baseline.tests_passed = Some(suite.exited_zero);
        baseline.test_millis = suite.millis;
        baseline.failing_tests = suite.failing().map(ToString::to_string).collect();
        baseline.results = Some(suite.store(blobs)?);
    }
    for command in &settings.commands {
        refuse_hiding_pipelines(&base, command, &BTreeSet::new())?;
        let ran = run_command_on_base(executor, command, warn);
        let output = match commands_on_base {
            CommandsOnBase::MustRun => Some(ran?),
            CommandsOnBase::MayBeMissing => none_if_cannot_start(ran)?,
        };
        if output.is_some_and(|output| !output.succeeded()) {
            baseline.failing_commands.push(command.to_string());
        }
    }

    let copy = &executor.reused_copy;
    baseline.rewritten = copy.modified()?.iter().map(|path| path.display().to_string()).collect();
    // Most of what the base has built could stand in for a file that a candidate changes or removes.
    // All of it stays only if the user has asked for that.
    if settings.clean_run == Some(false) {
        CopyHistory::OneTree(executor.base.tree.clone()).write(copy)?;
    } else {
        executor.launcher.build_cache.take_from_base(executor, &base)?;
        copy.clear_output()?;
    }
    Ok(baseline)
}

fn run_tests_on_base(
    executor: &SandboxExecutor,
    base: &Tree,
    command: &CommandLine,
    warn: &dyn Fn(String),
) -> Result<(SuiteResult, CommandOutput)> {
    let copy = executor.current_copy();
    let request = RunRequest::default();
    let run = copy.run_tests(&request, ON_BASE).map_err(|mut error| {
        // The command may have been detected, so that the user has never seen it.
        if error.code == Code::CommandCannotRun {
            error.hint += " To use another test command, name it with --test.";
        }
        did_not_start(command, error)
    })?;
    ensure_it_ran(executor, command, &run.output)?;
    let mut suite = SuiteResult::of(&run);
    refuse_hiding_pipelines(base, command, &suite.results.runners)?;
    detect_flaky(&copy, &mut suite, &request, |_| true)?;
    run_past_failures(&copy, command, &mut suite)?;
    if !suite.flaky.is_empty() {
        warn(format!("These tests are flaky on the base: {}", list(&suite.flaky, 10)));
    }
    Ok((suite, run.output))
}

fn run_command_on_base(
    executor: &SandboxExecutor,
    command: &CommandLine,
    warn: &dyn Fn(String),
) -> Result<CommandOutput> {
    let output = executor.current_copy().run_command(command, ON_BASE);
    let output = output.map_err(|error| did_not_start(command, error))?;
    ensure_it_ran(executor, command, &output)?;
    warn_of_denial(command, &output, warn);
    Ok(output)
}

/// Whether the base, once it is set up, has nothing for the test command to run. A timeout or a
/// setup command that fails does not count, since that may not happen again.
pub fn base_lacks_tests(executor: &SandboxExecutor) -> Result<bool> {
    let settings = executor.launcher.settings;
    let Some(test) = &settings.test else { return Ok(false) };
    set_up(executor, Revision::of_base(executor.base))?;
    let limit = Duration::from_secs(settings.command_timeout_secs);
    Ok(match none_if_cannot_start(try_command(executor, &executor.reused_copy, test, limit))? {
        Some(tried) => !tried.could_run && tried.output.exit_code().is_some(),
        None => true,
    })
}

/// Whether the test command can run on `revision`, although it cannot on the base. A change may
/// bring a project its first tests.
pub fn tests_can_run_on(executor: &SandboxExecutor, revision: Revision) -> Result<bool> {
    let Some(test) = &executor.launcher.settings.test else { return Ok(false) };
    let purpose = "to see whether the change brings it";
    executor.reused_copy.wipe()?;
    let run = executor.run_tests_on(CopyKind::Reused, revision, &RunRequest::default(), purpose)?;
    executor.reused_copy.wipe()?;
    let Some(run) = run else { return Ok(false) };
    let listing = executor.store.listing(revision.tree)?;
    let tree = Tree::new(executor.store, revision.tree, &listing);
    Ok(ensure_it_ran(executor, test, &run.output).is_ok()
        && refuse_hiding_pipelines(&tree, test, &run.results.runners).is_ok())
}

/// Checks out a tree that is not a candidate, and so on which the setup command must succeed.
pub(crate) fn set_up(executor: &SandboxExecutor, revision: Revision) -> Result<()> {
    executor.check_out(&executor.reused_copy, revision)?;
    let Some(setup) = &executor.launcher.settings.setup else { return Ok(()) };
    let output = executor.launcher.run_setup(&executor.reused_copy, setup)?;
    if output.succeeded() { Ok(()) } else { Err(cannot_run(setup, &output)) }
}

/// One run of a command that is no gate.
pub(crate) struct TriedCommand {
    pub(crate) output: CommandOutput,
    /// The command found what it needed and ended in time, so that its exit code says something.
    pub(crate) could_run: bool,
}

/// Runs `command` once, for at most `limit`, in a copy that is set up.
pub(crate) fn try_command(
    executor: &SandboxExecutor,
    copy: &Checkout,
    command: &CommandLine,
    limit: Duration,
) -> Result<TriedCommand> {
    let process = executor.launcher.process(copy, command)?;
    let output = CommandOutput::from(process.timeout(limit).run()?);
    let could_run = ensure_it_ran(executor, command, &output).is_ok();
    Ok(TriedCommand { output, could_run })
}

/// Refuses a failure that comes from how the command is configured, and not from the code.
fn ensure_it_ran(
    executor: &SandboxExecutor,
    command: &CommandLine,
    output: &CommandOutput,
) -> Result<()> {
    let log = output.text();
    if could_not_run(command, output.ending, &log) {
        return Err(cannot_run(command, output));
    }
    if !output.succeeded() && was_denied_access(&log, &executor.reused_copy.artifact_root()) {
        let hint = "It reaches for your own checkout, which is hidden so that only the copy is \
                    tested. Use relative paths, or install the project in the copy with `setup`.";
        return Err(Error { hint: hint.to_owned(), ..cannot_run(command, output) });
    }
    Ok(())
}

fn warn_of_denial(command: &CommandLine, output: &CommandOutput, warn: &dyn Fn(String)) {
    if !output.succeeded()
        && let Some(hint) = explain_denial(&output.text())
    {
        warn(format!("`{command}` fails on the base, perhaps because of the sandbox. {hint}"));
    }
}

/// Whether `log` says that permission was denied for something in `folder`.
fn was_denied_access(log: &str, folder: &Path) -> bool {
    let inside = format!("{}/", folder.display());
    log.lines()
        .any(|line| line.contains(&inside) && line.to_lowercase().contains("permission denied"))
}

fn could_not_run(command: &CommandLine, ending: Ending, log: &str) -> bool {
    match ending {
        Ending::Exited(0) => false,
        // A shell exits with these if a program is not executable, or is not found.
        Ending::Exited(126 | 127) | Ending::TimedOut(_) => true,
        // dash starts its message like this when it cannot open the script that it was given.
        _ => log.contains("sh: 0: ") || catalog::found_nothing_to_run(&command.to_string(), log),
    }
}

fn did_not_start(command: &CommandLine, error: Error) -> Error {
    error.within(format!("`{command}` cannot run"))
}

fn cannot_run(command: &CommandLine, output: &CommandOutput) -> Error {
    let log = output.text();
    let hint = if output.timed_out() {
        "Raise `command_timeout_secs`, or name a quicker command."
    } else {
        explain_denial(&log).unwrap_or(
            "Name a command that works with --test, or install what it needs with `setup`. \
             `countersign doctor --compare` shows how its copy differs from your checkout.",
        )
    };
    let message = format!(
        "`{command}` cannot run on the base: it {}\n{}",
        output.ending,
        excerpt(&log, 1500)
    );
    Error::new(Code::CommandCannotRun, message, hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(command: &str, code: i32, log: &str) -> bool {
        could_not_run(&command.parse().unwrap(), Ending::Exited(code), log)
    }

    #[test]
    fn a_missing_runner_is_told_from_a_failing_test() {
        assert!(check("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest"));
        assert!(check("npm test", 127, "sh: 1: jest: not found"));
        assert!(!check("python3 -m pytest", 2, "E   ModuleNotFoundError: No module named 'new'"));
        assert!(!check("python3 -m pytest", 1, "1 failed"));
        assert!(!check("./t", 1, "No rule to make target"));
    }
}
