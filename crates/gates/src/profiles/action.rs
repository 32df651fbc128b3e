//! Runs an outside action's two commands, the dry run and the real one. Each gets a fresh checkout,
//! so that nothing but the signed content can affect it.

use std::ffi::OsString;

use countersign_core::action::{Action, DryRun};
use countersign_core::contract::Baseline;
use countersign_core::task::GateSettings;
use countersign_core::text::{excerpt, list};
use countersign_core::{BlobStore, Code, Digest, Error, Oid, Result};
use countersign_sandbox::{Ending, Process};

use crate::candidate::{Candidate, Revision};
use crate::executor::launcher::CommandLauncher;
use crate::executor::sandboxed::SandboxExecutor;
use crate::reading::files::manifest;

const EXCERPT_BYTES: usize = 4000;

/// Describes how one of the action's commands ended, with an excerpt of its `log`.
pub fn describe_ending(ending: Ending, log: &str) -> String {
    format!("{ending}\n{}", excerpt(log, EXCERPT_BYTES)).trim_end().to_owned()
}

/// Runs the action's `dry_run` command on the candidate.
///
/// It gets what the gates get, and none of the action's own grants. It can only look at the folders
/// that the action will write, and not even that if they are hidden as credentials are.
pub(crate) fn dry_run(
    executor: &SandboxExecutor,
    action: &Action,
    candidate: Candidate,
    blobs: &dyn BlobStore,
) -> Result<DryRun> {
    // The digest covers the whole tree, since any file can affect the action's commands.
    let tree = candidate.revision.tree;
    let content_sha256 = Digest::of(format!("tree {tree}\n{}", manifest(candidate.changes)));
    check_out_content(executor, tree, candidate.baseline)?;

    (executor.announce)(&action.dry_run, "the dry run");
    let mut launcher = executor.launcher.clone();
    launcher.shared.extend(launcher.host.grants_for(&action.write));
    let process = launcher.process(&executor.fresh_copy, &action.dry_run)?;
    let output =
        process.envs(variables(action, &content_sha256)).env("COUNTERSIGN_DRY_RUN", "1").run()?;
    executor.fresh_copy.wipe()?;

    let log = output.stdout.text();
    Ok(DryRun {
        content_sha256,
        passed: output.succeeded(),
        text: format!("`{}` {}", action.dry_run, describe_ending(output.ending, &log)),
        log: blobs.put("the dry run's output", log.as_bytes())?,
    })
}

/// Prepares the action's real command, and does not start it. An action happens at most once, so
/// everything that can fail beforehand is done here.
pub fn prepare_action(
    executor: &SandboxExecutor,
    action: &Action,
    tree: &Oid,
    content_sha256: &Digest,
    baseline: &Baseline,
) -> Result<Process> {
    let launcher = &executor.launcher;
    if let Some(name) = action.env.iter().find(|name| launcher.host.var(name).is_none()) {
        let message = format!("{name} is not set, so the action was not started");
        return Err(Error::new(Code::Authentication, message, "Export it, then try again."));
    }
    if let Some(path) = action.write.iter().find(|path| !path.exists()) {
        let message = format!("there is no {}, so the action was not started", path.display());
        return Err(Error::invalid(message, "Create it, then try again."));
    }
    check_out_content(executor, tree, baseline)?;
    let sandbox = launcher.settings.sandbox.clone().and(action.grants());
    let settings = &GateSettings { sandbox, ..launcher.settings.clone() };
    let launcher = CommandLauncher { settings, ..launcher.clone() };
    let process = launcher.process(&executor.fresh_copy, &action.command)?;
    Ok(process.envs(variables(action, content_sha256)))
}

/// Makes the fresh copy hold `tree` and what the setup command adds to it, and nothing else.
fn check_out_content(executor: &SandboxExecutor, tree: &Oid, baseline: &Baseline) -> Result<()> {
    let copy = &executor.fresh_copy;
    copy.wipe()?;
    executor.check_out(copy, Revision { tree, commit: &executor.store.kept(tree)? })?;
    let Some(setup) = &executor.launcher.settings.setup else { return Ok(()) };

    (executor.announce)(setup, "for the action");
    let output = executor.launcher.run_setup(copy, setup)?;
    let refuse = |message| Error::new(Code::CommandCannotRun, message, "Fix that, then try again.");
    if !output.succeeded() {
        return Err(refuse(format!(
            "`{setup}` {}",
            describe_ending(output.ending, &output.text())
        )));
    }
    let mut altered: Vec<String> =
        copy.modified()?.iter().map(|path| path.display().to_string()).collect();
    altered.retain(|path| !baseline.rewritten.contains(path));
    if !altered.is_empty() {
        return Err(refuse(format!("`{setup}` altered the content: {}", list(altered, 10))));
    }
    Ok(())
}

fn variables(action: &Action, content_sha256: &Digest) -> [(&'static str, OsString); 3] {
    [
        ("COUNTERSIGN_ACTION", action.name.as_str().into()),
        ("COUNTERSIGN_ACCOUNT", action.account.as_str().into()),
        ("COUNTERSIGN_CONTENT_SHA256", content_sha256.as_str().into()),
    ]
}
