//! The command gates: the task's setup, test and other commands run on the candidate itself.

mod failures;
pub(crate) mod original_scripts;
#[cfg(test)]
mod tests;

use countersign_core::command::CommandLine;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::run_kind::BaseFailures;
use countersign_core::{Code, Result};
use countersign_runners::LinesRequest;

pub(crate) use self::failures::AllowedFailures;
use crate::candidate::GateContext;
use crate::checks::lines_not_run::run_and_measure;
use crate::executor::output::CommandOutput;
use crate::executor::{StartWith, TestCopy, TestExecutor};
use crate::locate::locate_findings;
use crate::retries::{detect_flaky, run_past_failures};
use crate::suite::SuiteResult;

/// How much of a log is quoted: for a command that passed, for one that failed, and in a finding.
const PASSED_LOG_BYTES: usize = 1200;
const FAILED_LOG_BYTES: usize = 6000;
const FINDING_LOG_BYTES: usize = 1500;

/// How the task's commands did on the candidate.
#[derive(Default)]
pub(crate) struct CommandResults {
    /// One for each time that a command was run.
    pub(crate) observations: Vec<Observation>,
    pub(crate) findings: Vec<Finding>,
    /// `None` if the test command did not run.
    pub(crate) tests: Option<SuiteResult>,
    /// The commands could use build output that the base or an earlier candidate had left.
    pub(crate) reused_cache: bool,
    setup_failed: bool,
}

impl CommandResults {
    /// Whether a test or a command has failed, so that testing the tests would say nothing.
    pub(crate) fn has_failed_command(&self) -> bool {
        self.findings.iter().any(fails_a_command)
    }
}

/// Whether `finding` keeps the gate of its command from passing.
pub(crate) fn fails_a_command(finding: &Finding) -> bool {
    finding.level == Level::Fail && matches!(finding.rule, Rule::TestFailed | Rule::CommandFailed)
}

/// Runs every command on the candidate, with no output of another tree unless `clean_run` is false.
/// If it is true, commands that pass run a second time, without the build cache too.
pub(crate) fn run_commands(
    context: GateContext,
    executor: &dyn TestExecutor,
    allowed: &AllowedFailures,
    lines: &LinesRequest,
) -> Result<CommandResults> {
    let tree = context.candidate.revision.tree;
    let clean_run = context.settings.clean_run;
    let mut reused_cache = executor.has_output_of_other_tree(tree);
    if reused_cache && clean_run != Some(false) {
        executor.clear_output(tree, StartWith::BuildCache)?;
        reused_cache = false;
    }
    let first = CommandRun::new(context, allowed, "").run(executor, lines)?;

    let has_failed = first.findings.iter().any(|finding| finding.level == Level::Fail);
    let needs_clean_run = if has_failed {
        // A setup command may fail only because of what it made for an earlier tree.
        first.setup_failed && reused_cache
    } else {
        clean_run == Some(true)
    };
    if !needs_clean_run {
        return Ok(CommandResults { reused_cache, ..first });
    }

    tracing::debug!("running the commands again with no cached output");
    executor.clear_output(tree, StartWith::Nothing)?;
    let mut clean =
        CommandRun::new(context, allowed, " with no cached output").run(executor, lines)?;
    if !first.setup_failed {
        // A test that was flaky in the first run is still flaky.
        let flaky = first.findings.into_iter().filter(|finding| finding.rule == Rule::FlakyTest);
        clean.findings = flaky.chain(clean.findings).collect();
        clean.observations = [first.observations, clean.observations].concat();
    }
    Ok(clean)
}

/// One pass through the setup command, the test command and the other commands, in that order.
struct CommandRun<'a> {
    context: GateContext<'a>,
    allowed: &'a AllowedFailures<'a>,
    /// Follows a command's exit code in messages, as in "exited with code 1 with no cached output".
    suffix: &'a str,
    results: CommandResults,
}

impl<'a> CommandRun<'a> {
    fn new(context: GateContext<'a>, allowed: &'a AllowedFailures<'a>, suffix: &'a str) -> Self {
        Self { context, allowed, suffix, results: CommandResults::default() }
    }

    fn run(mut self, executor: &dyn TestExecutor, lines: &LinesRequest) -> Result<CommandResults> {
        let settings = self.context.settings;
        if settings.checks().next().is_none() {
            return Ok(self.results);
        }
        let copy = executor.check_out_candidate(self.context.candidate.revision)?;
        if let Some(setup) = &settings.setup {
            let ran = copy.run_setup(setup).and_then(|output| self.judge_exit_code(setup, &output));
            self.finish_command(&*copy, setup, ran)?;
            if self.results.observations.iter().any(|observation| !observation.passed) {
                self.results.setup_failed = true;
                return Ok(self.results);
            }
        }
        if let Some(test) = &settings.test {
            let ran = self.run_tests(&*copy, test, lines);
            self.finish_command(&*copy, test, ran)?;
        }
        for command in &settings.commands {
            let output = copy.run_command(command, "");
            let ran = output.and_then(|output| self.judge_exit_code(command, &output));
            self.finish_command(&*copy, command, ran)?;
        }
        Ok(self.results)
    }

    /// Records a command that could not start, and the tracked files that the command changed.
    fn finish_command(
        &mut self,
        copy: &dyn TestCopy,
        command: &CommandLine,
        ran: Result<()>,
    ) -> Result<()> {
        match ran {
            Ok(()) => {}
            // The command could start on the base, so the change has broken it.
            Err(error) if error.code == Code::CommandCannotRun => {
                let what = format!("cannot run: {error}");
                self.results.findings.push(command_failed(Level::Fail, command, &what));
                let observation = Observation::fail(command, error.message, correction(command));
                self.results.observations.push(observation);
            }
            Err(error) => return Err(error),
        }
        // This is looked at after each command, so that a later one cannot put a file back.
        let candidate = self.context.candidate;
        for path in copy.modified_files()? {
            let is_rewritten_on_base =
                candidate.baseline.rewritten.contains(&path.display().to_string());
            let is_changed = candidate.changes.list.iter().any(|change| change.path == path);
            if is_rewritten_on_base && !is_changed {
                continue;
            }
            let message = "the commands changed this file, so they did not test the tree as it is";
            let finding = Finding::new(Level::Fail, Rule::FilesAltered, path.display(), 1, message);
            if !self.results.findings.contains(&finding) {
                self.results.findings.push(finding);
            }
        }
        Ok(())
    }

    /// Judges the setup command or one of `commands`, which report no tests.
    fn judge_exit_code(&mut self, command: &CommandLine, output: &CommandOutput) -> Result<()> {
        if output.succeeded() {
            return self.observe(command, output, GateResult::Passed);
        }
        let candidate = self.context.candidate;
        let may_fail = candidate.policy.base_failures != BaseFailures::MustBeFixed
            && candidate.baseline.failing_commands.contains(&command.to_string());
        if may_fail {
            let suffix = format!("{}, as it fails on the base", self.suffix);
            let what = output.describe(&suffix, FINDING_LOG_BYTES);
            self.results.findings.push(command_failed(Level::Flag, command, &what));
            return self.observe(command, output, GateResult::Passed);
        }
        let what = output.describe(self.suffix, FINDING_LOG_BYTES);
        self.results.findings.push(command_failed(Level::Fail, command, &what));
        self.observe(command, output, GateResult::Failed)
    }

    /// Runs the test command, and judges each test against its result on the base.
    fn run_tests(
        &mut self,
        copy: &dyn TestCopy,
        command: &CommandLine,
        lines: &LinesRequest,
    ) -> Result<()> {
        let allowed = self.allowed;
        let (first_run, request) = run_and_measure(copy, lines, allowed)?;
        let mut suite = SuiteResult::of(&first_run);
        let passing_run = detect_flaky(copy, &mut suite, &request, |id| !allowed.may_fail(id))?;
        let output = passing_run.unwrap_or(first_run).output;
        // If the gate has failed already, the tests that come after the failure cannot change that.
        if suite.failing().all(|id| allowed.may_fail(id) || allowed.base.flaky.contains(id)) {
            let measured_tests = suite.results.count_run();
            run_past_failures(copy, command, &mut suite)?;
            if suite.results.count_run() > measured_tests {
                suite.results.lines.postpone();
            }
        }

        let tree = self.context.candidate.revision.tree;
        let about_tests = allowed.judge_tests(&suite);
        let mut findings = locate_findings(self.context.store, tree, &suite.results, about_tests)?;
        let ending = output.describe(self.suffix, FINDING_LOG_BYTES);
        findings.extend(allowed.judge_command(&suite, &command.to_string(), &ending));

        let has_failed = findings.iter().any(fails_a_command);
        let result = if has_failed { GateResult::Failed } else { GateResult::Passed };
        self.observe(command, &output, result)?;
        self.results.findings.extend(findings);
        self.results.tests = Some(suite);
        Ok(())
    }

    /// Stores a command's log, and adds the observation that refers to it.
    fn observe(
        &mut self,
        command: &CommandLine,
        output: &CommandOutput,
        result: GateResult,
    ) -> Result<()> {
        let log = self.context.blobs.put(&format!("the output of `{command}`"), &output.log)?;
        let text = |limit| format!("it {}", output.describe(self.suffix, limit));
        let mut observation = match result {
            GateResult::Passed => Observation::pass(command, text(PASSED_LOG_BYTES)),
            GateResult::Failed => {
                Observation::fail(command, text(FAILED_LOG_BYTES), correction(command))
            }
        };
        observation.blob = Some(log);
        observation.exit_code = output.exit_code();
        self.results.observations.push(observation);
        Ok(())
    }
}

/// Whether a command's gate passes. It can pass although the command fails, if the base fails too.
#[derive(Clone, Copy)]
enum GateResult {
    Passed,
    Failed,
}

fn command_failed(level: Level, command: &CommandLine, what: &str) -> Finding {
    Finding::new(level, Rule::CommandFailed, ".", 1, format!("`{command}` {what}"))
}

fn correction(command: &CommandLine) -> String {
    format!("Fix the code so that `{command}` exits 0. Do not weaken the tests.")
}
