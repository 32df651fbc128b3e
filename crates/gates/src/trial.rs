//! Tries the commands on the base, before any model is called.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use countersign_core::command::CommandLine;
use countersign_core::contract::Baseline;
use countersign_core::text::{excerpt, list};
use countersign_core::{Code, Error, Oid, Result};
use countersign_runners::{RunRequest, catalog};
use countersign_sandbox::{Ending, Output, explain_denial};

use crate::bench::TESTED;
use crate::guard::refuse_hiding_pipelines;
use crate::suite::Suite;
use crate::tree::Tree;
use crate::{BlobStore, Gates};

const ON_BASE: &str = "on the base";

impl Gates<'_> {
    /// A command that fails on the base is normal: that may be the bug. One that cannot run is
    /// a configuration error. `warn` gets what the user should know. With `may_not_run`, the
    /// change may bring what one of `commands` needs.
    pub fn try_base(
        &self,
        warn: &dyn Fn(String),
        records: &dyn BlobStore,
        may_not_run: bool,
    ) -> Result<Baseline> {
        self.set_up_base(&self.base.tree, &self.base.commit, Some(ON_BASE))?;
        let terms = self.shell.terms;
        let base_files = self.store.listing(&self.base.tree)?;
        let base = Tree::new(self.store, &self.base.tree, &base_files);
        for command in terms.action.iter().flat_map(|action| [&action.dry_run, &action.command]) {
            refuse_hiding_pipelines(&base, command, &BTreeSet::new())?;
        }
        let mut baseline = Baseline::default();
        let within = |command| move |error: Error| error.within(format!("`{command}` cannot run"));
        if let Some(bench) = self.bench(&self.copy) {
            let request = RunRequest::default();
            let trial = bench.run(&request, ON_BASE).map_err(within(bench.command))?;
            self.ensure_it_ran(bench.command, &trial.output, warn)?;
            let mut suite = Suite::of(&trial);
            refuse_hiding_pipelines(&base, bench.command, &suite.results.runners)?;
            bench.steady(&mut suite, &request, |_| true)?;
            bench.complete(&mut suite)?;
            if !suite.flaky.is_empty() {
                warn(format!("These tests are flaky on the base: {}", list(&suite.flaky, 10)));
            }
            baseline.tests_passed = Some(suite.passed);
            baseline.test_millis = suite.millis;
            baseline.failing_tests = suite.failing().map(ToString::to_string).collect();
            let results = serde_json::json!(suite).to_string();
            baseline.results = Some(records.put("the base's test results", results.as_bytes())?);
        }
        for command in &terms.commands {
            refuse_hiding_pipelines(&base, command, &BTreeSet::new())?;
            (self.announce)(command, ON_BASE);
            let ran = self.shell.check(&self.copy, command).map_err(within(command));
            match ran.and_then(|output| self.ensure_it_ran(command, &output, warn).map(|()| output))
            {
                Err(error) if may_not_run && error.code == Code::CommandCannotRun => {}
                ran => baseline
                    .failing_commands
                    .extend((!ran?.succeeded()).then(|| command.to_string())),
            }
        }
        baseline.rewritten =
            self.copy.modified()?.iter().map(|p| p.display().to_string()).collect();
        // What the base has built could stand in for a file that a candidate removes.
        match terms.clean_run {
            None => self.copy.clear_caches(&catalog::content_addressed_caches())?,
            Some(_) => self.copy.set_mark(TESTED, self.base.tree.as_str())?,
        }
        Ok(baseline)
    }

    /// Whether the base, once it is set up, has nothing for the test command to run. A timeout or
    /// a setup that fails may be only today's trouble.
    pub fn base_lacks_tests(&self) -> Result<bool> {
        let Some(test) = &self.shell.terms.test else { return Ok(false) };
        self.set_up_base(&self.base.tree, &self.base.commit, None)?;
        match self.try_once(test, Duration::from_secs(self.shell.terms.command_timeout_secs)) {
            Err(error) if error.code == Code::CommandCannotRun => Ok(true),
            tried => {
                tried.map(|(ran, has_run)| !has_run && matches!(ran.ending, Ending::Exited(_)))
            }
        }
    }

    /// Whether the test command, which cannot run on the base, can on `tree`: a change may
    /// bring a project its first tests.
    pub fn can_run_on(&self, tree: &Oid, commit: &Oid) -> Result<bool> {
        let Some(bench) = self.bench(&self.copy) else { return Ok(false) };
        self.copy.wipe()?;
        let trial = bench.run_on(
            tree,
            commit,
            &RunRequest::default(),
            "to see whether the change brings it",
        )?;
        self.copy.wipe()?;
        let Some(trial) = trial else { return Ok(false) };
        let files = self.store.listing(tree)?;
        let tree = Tree::new(self.store, tree, &files);
        Ok(self.ensure_it_ran(bench.command, &trial.output, &|_| {}).is_ok()
            && refuse_hiding_pipelines(&tree, bench.command, &trial.results.runners).is_ok())
    }

    /// Runs `command` once in the copy that is [set up](Self::set_up_base), for at most `limit`.
    /// Gives how it ended, and whether it could run at all.
    pub fn try_once(&self, command: &CommandLine, limit: Duration) -> Result<(Output, bool)> {
        let process = self.shell.process(&self.copy, command, self.shell.network(), None)?;
        let output = process.timeout(limit).run()?;
        let has_run = self.ensure_it_ran(command, &output, &|_| {}).is_ok();
        Ok((output, has_run))
    }

    /// Prepares the copy for a tree that is no candidate, on which the setup command must succeed.
    pub fn set_up_base(&self, tree: &Oid, commit: &Oid, purpose: Option<&str>) -> Result<()> {
        self.prepare(&self.copy, tree, commit)?;
        let Some(setup) = &self.shell.terms.setup else { return Ok(()) };
        purpose.into_iter().for_each(|purpose| (self.announce)(setup, purpose));
        let output = self.shell.set_up(&self.copy, setup)?;
        if output.succeeded() { Ok(()) } else { Err(cannot_run(setup, &output)) }
    }

    fn ensure_it_ran(
        &self,
        command: &CommandLine,
        output: &Output,
        warn: &dyn Fn(String),
    ) -> Result<()> {
        let log = output.stdout.text();
        if could_not_run(command, output.ending, &log) {
            return Err(cannot_run(command, output));
        }
        if !output.succeeded() && is_denied(&log, &self.copy.artifact_root()) {
            let hint = "It reaches for your own checkout, which is hidden so that only the copy is \
                        tested. Use relative paths, or install the project in the copy with `setup`.";
            return Err(Error { hint: hint.to_owned(), ..cannot_run(command, output) });
        }
        if let Some(hint) = explain_denial(&log).filter(|_| !output.succeeded()) {
            warn(format!("`{command}` fails on the base, perhaps because of the sandbox. {hint}"));
        }
        Ok(())
    }
}

/// Whether `log` tells of a denial of something in `folder`.
fn is_denied(log: &str, folder: &Path) -> bool {
    let inside = format!("{}/", folder.display());
    log.lines()
        .any(|line| line.contains(&inside) && line.to_lowercase().contains("permission denied"))
}

fn could_not_run(command: &CommandLine, ending: Ending, log: &str) -> bool {
    match ending {
        Ending::Exited(0) => false,
        Ending::Exited(126 | 127) | Ending::TimedOut(_) => true,
        _ => {
            let no_script = |said: &str| said.contains("sh: 0: ");
            catalog::found_nothing_to_run(&command.to_string(), log) || log.lines().any(no_script)
        }
    }
}

fn cannot_run(command: &CommandLine, output: &Output) -> Error {
    let log = output.stdout.text();
    let hint = match output.ending {
        Ending::TimedOut(_) => "Raise `command_timeout_secs`, or name a quicker command.",
        _ => explain_denial(&log).unwrap_or(
            "Name a command that works with --test, or install what it needs with `setup`. \
             It runs in a copy that has no ignored files but node_modules and .venv.",
        ),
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
