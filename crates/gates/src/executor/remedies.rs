//! Runs a command again if it may have failed only because of how its copy was made.
//!
//! A copy lacks the ignored build output whose sources its tree has changed. Many projects never
//! test that output, so it is built only once a command has failed without it. A copy can also have
//! folders that are overlays, which a command such as `cargo clean` cannot remove, and its
//! `node_modules` is read-only until a command needs to write there.

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_workspace::Checkout;

use super::sandboxed::SandboxCopy;
use super::{TestRun, none_if_cannot_start};
use crate::build_cache::BuildCache;
use crate::ignored_files::OutdatedGroups;

/// The mark with the commands that build what a copy lacks, as JSON.
const REBUILDS_MARK: &str = "rebuilds";
/// The reused copy has this mark once a command has needed them. They then come first.
const NEEDS_REBUILDS_MARK: &str = "needs-rebuilds";
/// What the system says of a folder that is a mount.
const BUSY: &str = "Device or resource busy";
/// What Node says of a file that the sandbox does not let it write.
const WRITE_REFUSALS: [&str; 3] = ["EROFS", "EACCES", "EPERM"];
const BUILD_LOG_BYTES: usize = 3000;

/// Whether a failure of the command is a reason to look at its copy.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FailureIs {
    /// A check has changed the tests, or runs those that have failed.
    Expected,
    Unexpected,
}

/// Notes the commands that build the `outdated` groups in `copy`.
pub(super) fn note_rebuilds(copy: &Checkout, outdated: &OutdatedGroups) -> Result<()> {
    let mut commands = Vec::new();
    for rebuild in outdated.0.iter().filter_map(|group| group.rebuild.as_ref()) {
        if !commands.contains(&rebuild) {
            commands.push(rebuild);
        }
    }
    if commands.is_empty() && copy.mark(REBUILDS_MARK).is_none() {
        return Ok(());
    }
    copy.set_mark(REBUILDS_MARK, &serde_json::json!(commands).to_string())
}

impl SandboxCopy<'_> {
    pub(super) fn run_with_remedies(
        &self,
        failure: FailureIs,
        run_once: impl Fn() -> Result<TestRun>,
    ) -> Result<TestRun> {
        let reused_copy = &self.executor.reused_copy;
        let mut build_failures = String::new();
        if reused_copy.mark(NEEDS_REBUILDS_MARK).is_some() {
            build_failures = self.rebuild()?;
        }
        let mut run = run_once()?;
        if !run.output.succeeded() && self.is_stopped_by_overlay(&run) {
            BuildCache::withhold_from(self.checkout)?;
            run = run_once()?;
        }
        if !run.output.succeeded()
            && failed_to_write_in_node_modules(&run)
            && self.checkout.make_node_modules_writable(&self.executor.base.borrowed)?
        {
            run = run_once()?;
        }
        let may_lack_output = failure == FailureIs::Unexpected && !self.rebuilds().is_empty();
        if !run.output.succeeded() && !run.output.timed_out() && may_lack_output {
            build_failures = self.rebuild()?;
            reused_copy.set_mark(NEEDS_REBUILDS_MARK, "")?;
            run = run_once()?;
        }
        if !run.output.succeeded() {
            run.output.log.extend(build_failures.bytes());
        }
        Ok(run)
    }

    fn is_stopped_by_overlay(&self, run: &TestRun) -> bool {
        let overlays = self.executor.launcher.build_cache.overlays(self.checkout);
        !overlays.is_empty() && run.output.text().contains(BUSY)
    }

    fn rebuilds(&self) -> Vec<CommandLine> {
        serde_json::from_str(&self.checkout.mark(REBUILDS_MARK).unwrap_or_default())
            .unwrap_or_default()
    }

    /// Runs the commands that build what the copy lacks. Returns a text about those that fail.
    fn rebuild(&self) -> Result<String> {
        let mut failures = String::new();
        for command in self.rebuilds() {
            (self.executor.announce)(&command, "as the ignored output is out of date");
            let ran = self.executor.launcher.run_command(self.checkout, &command);
            if let Some(output) = none_if_cannot_start(ran)?.filter(|output| !output.succeeded()) {
                let ending = output.describe("", BUILD_LOG_BYTES);
                failures += &format!("\nBefore that, `{command}` {ending}\n");
            }
        }
        self.checkout.set_mark(REBUILDS_MARK, "[]")?;
        Ok(failures)
    }
}

fn failed_to_write_in_node_modules(run: &TestRun) -> bool {
    run.output.text().lines().any(|line| {
        line.contains("node_modules/") && WRITE_REFUSALS.iter().any(|code| line.contains(code))
    })
}
