//! Runs a task's further `commands` with the base's scripts, if the change edits those scripts. A
//! change must not pass a lint or a check by rewriting it.

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_source::FileEdit;

use super::fails_a_command;
use crate::candidate::{GateContext, Revision};
use crate::command_files::scan_commands;
use crate::executor::{CopyKind, TestExecutor, none_if_cannot_start};
use crate::reading::parsed::ParsedChange;
use crate::tree::Tree;

/// Returns a finding for each command that passes only because the change edits its script.
/// Nothing is run if `earlier_findings` show that a command has failed already.
pub(crate) fn run_original_scripts(
    context: GateContext,
    executor: &dyn TestExecutor,
    base: &Tree,
    change: &ParsedChange,
    earlier_findings: &[Finding],
) -> Result<Vec<Finding>> {
    if earlier_findings.iter().any(fails_a_command) {
        return Ok(Vec::new());
    }
    let candidate = context.candidate;
    let mut findings = Vec::new();
    for command in &context.settings.commands {
        let Some(edit) = edited_script(command, base, change)? else { continue };
        let failure = run_original(command, candidate.revision, executor, change)?;
        executor.remove_fresh_copy()?;
        let Some(failure) = failure else { continue };

        let failed_on_base = candidate.baseline.failing_commands.contains(&command.to_string());
        let (level, rule) = if failed_on_base && candidate.policy.evaded_failure == Level::Fail {
            (Level::Fail, Rule::OriginalFails)
        } else {
            (Level::Flag, Rule::ExpectationChanged)
        };
        let message = format!("with this file as the base has it, `{command}` {failure}");
        let line = edit.first_new_line();
        findings.push(Finding::new(level, rule, edit.path.display(), line, message));
    }
    Ok(findings)
}

/// The first edit to a script or a manifest that decides what `command` does.
fn edited_script<'a>(
    command: &CommandLine,
    base: &Tree,
    change: &ParsedChange<'a>,
) -> Result<Option<&'a FileEdit<'a>>> {
    let files = scan_commands(base, [command])?;
    for (file, edit) in change.files() {
        let is_used =
            files.harness.contains(&file.full_path) || files.manifests.contains(&file.full_path);
        if is_used && edit.changes_tests() {
            return Ok(Some(edit));
        }
    }
    Ok(None)
}

/// Runs `command` on the new code with the base's scripts. Describes the failure, if it fails.
fn run_original(
    command: &CommandLine,
    candidate: Revision,
    executor: &dyn TestExecutor,
    change: &ParsedChange,
) -> Result<Option<String>> {
    let tree = change.with_original_tests(candidate.tree)?;
    let output = match executor.prepare(CopyKind::Fresh, Revision { tree: &tree, ..candidate })? {
        Some(copy) => none_if_cannot_start(copy.run_command(command, "with the original scripts"))?,
        None => None,
    };
    Ok(match output {
        Some(output) if output.succeeded() => None,
        Some(output) => Some(output.describe("", 1000)),
        None => Some("cannot be set up or started".to_owned()),
    })
}
