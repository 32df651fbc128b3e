//! Runs reproductions: once when a reviewer of a run or a team gives one, and then as a gate.

use std::time::Duration;

use countersign_core::command::CommandLine;
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::reproduction::CommandTrial;
use countersign_core::text::excerpt;
use countersign_core::{Code, Error, Oid, Result};
use countersign_sandbox::Ending;
use countersign_workspace::Store;

use crate::baseline::{TriedCommand, try_command};
use crate::candidate::{Candidate, Revision};
use crate::executor::sandboxed::SandboxExecutor;
use crate::executor::{CopyKind, TestExecutor};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 1500;
/// What interpreters say of a command that is wrong in itself, so that no fix could make it pass.
const OWN_MISTAKES: [&str; 6] = [
    "ModuleNotFoundError",
    "No module named",
    "Cannot find module",
    "ERR_MODULE_NOT_FOUND",
    "can't open file",
    "SyntaxError",
];

/// Runs a reviewer's reproduction on `revision`. It may have to build the project, and so gets twice
/// the `suite_time` on top of the usual limit.
pub fn try_reproduction(
    executor: &SandboxExecutor,
    revision: Revision,
    command: &CommandLine,
    suite_time: Duration,
) -> Result<CommandTrial> {
    (executor.announce)(command, "to reproduce a fault");
    let limit = Duration::from_secs(executor.launcher.settings.command_timeout_secs);
    try_in_fresh_copy(executor, revision, command, limit.min(TIME_LIMIT + 2 * suite_time))
}

/// Runs any command on `revision` for at most `limit`, in a copy that is then thrown away.
pub fn try_in_fresh_copy(
    executor: &SandboxExecutor,
    revision: Revision,
    command: &CommandLine,
    limit: Duration,
) -> Result<CommandTrial> {
    let trial = set_up_and_run(executor, revision, command, limit);
    executor.remove_fresh_copy()?;
    trial
}

fn set_up_and_run(
    executor: &SandboxExecutor,
    revision: Revision,
    command: &CommandLine,
    limit: Duration,
) -> Result<CommandTrial> {
    let could_not_run = |output| CommandTrial { passed: None, timed_out: false, output };
    if executor.prepare(CopyKind::Fresh, revision)?.is_none() {
        // That says nothing about the command, so it must not decide a finding.
        let hint = "Make `setup` succeed each time that it runs, then try again.";
        return Err(Error::new(
            Code::CommandCannotRun,
            format!("`setup` fails in the copy that was made for `{command}`"),
            hint,
        ));
    }
    let TriedCommand { output, could_run } =
        match try_command(executor, &executor.fresh_copy, command, limit) {
            Ok(tried) => tried,
            Err(error) if error.code == Code::CommandCannotRun => {
                return Ok(could_not_run(error.message));
            }
            Err(error) => return Err(error),
        };
    let log = output.text();
    let is_own_mistake = !output.succeeded()
        && OWN_MISTAKES.iter().any(|words| log.contains(words))
        && !names_a_line_of_the_project(executor.store, revision.tree, &log)?;
    let has_answered = could_run && !is_own_mistake && matches!(output.ending, Ending::Exited(_));
    Ok(CommandTrial {
        passed: if has_answered { Some(output.succeeded()) } else { None },
        timed_out: output.timed_out(),
        output: format!("it {}\n{}", output.ending, excerpt(&log, MAX_OUTPUT_BYTES))
            .trim_end()
            .to_owned(),
    })
}

/// Whether `log` has a stack trace that leads into a file of `tree`.
fn names_a_line_of_the_project(store: &Store, tree: &Oid, log: &str) -> Result<bool> {
    let log = excerpt(log, 4 * MAX_OUTPUT_BYTES);
    Ok(store.files(tree)?.iter().any(|file| {
        let path = store.relative(file).display().to_string();
        log.contains(&format!("{path}:")) || log.contains(&format!("{path}\", line"))
    }))
}

/// Runs the reproductions that have failed on earlier attempts. Each must now exit 0. One that no
/// longer runs at all, as it needs a file of another attempt, is for the supervisor to judge.
pub(crate) fn gate_on_reproductions(
    executor: &SandboxExecutor,
    candidate: &Candidate,
    integrity: &mut Integrity,
) -> Result<()> {
    for command in candidate.reproductions {
        let suite_time = Duration::from_millis(candidate.baseline.test_millis);
        let trial = try_reproduction(executor, candidate.revision, command, suite_time)?;
        if trial.passed == Some(true) {
            integrity.proof.get_or_insert_default().fixed_reproductions += 1;
        } else {
            let message = format!("`{command}` must exit 0, but {}", trial.output);
            let level = if trial.shows_a_fault() { Level::Fail } else { Level::Flag };
            integrity.findings.push(Finding::new(level, Rule::ReproductionFails, ".", 1, message));
        }
    }
    Ok(())
}
