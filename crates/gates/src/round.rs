//! One run of the setup, the test command and the other commands, on the candidate itself.

use countersign_core::command::CommandLine;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::text::excerpt;
use countersign_core::{Code, Result};
use countersign_runners::RunRequest;
use countersign_sandbox::{Ending, Output, explain_denial};

use crate::bench::{Bench, TESTED};
use crate::failures::AllowedFailures;
use crate::locate::place;
use crate::suite::Suite;
use crate::{BlobStore, Candidate, Gates};

#[derive(Default)]
pub(crate) struct CommandRun {
    pub(crate) commands: Vec<Observation>,
    pub(crate) findings: Vec<Finding>,
    /// `None` if the test command did not run.
    pub(crate) tests: Option<Suite>,
    pub(crate) setup_failed: bool,
}

impl CommandRun {
    pub(crate) fn passed(&self) -> bool {
        self.findings.iter().all(|finding| finding.level != Level::Fail)
    }

    /// This round, repeated as `next`.
    pub(crate) fn then(self, next: Self) -> Self {
        let flaky = self.findings.into_iter().filter(|finding| finding.rule == Rule::FlakyTest);
        Self {
            commands: [self.commands, next.commands].concat(),
            findings: flaky.chain(next.findings).collect(),
            tests: next.tests,
            setup_failed: next.setup_failed,
        }
    }
}

/// Whether it keeps a command's own gate from passing.
pub(crate) fn fails_a_command(found: &Finding) -> bool {
    found.level == Level::Fail && matches!(found.rule, Rule::TestFailed | Rule::CommandFailed)
}

/// How a command ended, and the ends of its output.
pub(crate) fn ending(output: &Output, manner: &str, limit: usize) -> String {
    let log = output.stdout.text();
    let denial =
        explain_denial(&log).filter(|_| !output.succeeded()).map(|hint| format!("\n{hint}"));
    format!("{}{manner}\n{}", output.ending, excerpt(&log, limit)).trim_end().to_owned()
        + &denial.unwrap_or_default()
}

struct Step<'a> {
    command: &'a CommandLine,
    records: &'a dyn BlobStore,
    manner: &'a str,
}

impl Step<'_> {
    fn observe(&self, output: &Output, passed: bool) -> Result<Observation> {
        let Self { command, records, manner } = self;
        let blob =
            Some(records.put(&format!("the output of `{command}`"), &output.stdout.bytes())?);
        let seen = match passed {
            true => Observation::pass(command, format!("it {}", ending(output, manner, 1200))),
            false => Observation::fail(
                command,
                format!("it {}", ending(output, manner, 6000)),
                self.fix(),
            ),
        };
        let exit_code = if let Ending::Exited(code) = output.ending { Some(code) } else { None };
        Ok(Observation { blob, exit_code, ..seen })
    }

    fn fix(&self) -> String {
        format!("Mend the code so that `{}` exits 0. Do not weaken the tests.", self.command)
    }

    fn failure(&self, level: Level, what: &str) -> Finding {
        Finding::new(level, Rule::CommandFailed, ".", 1, format!("`{}` {what}", self.command))
    }

    /// For a command that is judged by its exit code.
    fn plain(&self, output: &Output, is_old_failure: bool, round: &mut CommandRun) -> Result<()> {
        if !output.succeeded() {
            let (level, too) = if is_old_failure {
                (Level::Flag, ", as it fails on the base")
            } else {
                (Level::Fail, "")
            };
            round
                .findings
                .push(self.failure(level, &ending(output, &format!("{}{too}", self.manner), 1500)));
        }
        round.commands.push(self.observe(output, output.succeeded() || is_old_failure)?);
        Ok(())
    }

    fn tests(
        &self,
        bench: Bench,
        candidate: &Candidate,
        tolerance: &AllowedFailures,
        round: &mut CommandRun,
    ) -> Result<()> {
        let request = RunRequest::default();
        let first = bench.run(&request, "")?;
        let mut suite = Suite::of(&first);
        let last =
            bench.steady(&mut suite, &request, |id| !tolerance.excuses(id))?.unwrap_or(first);
        let is_tolerated = |id| tolerance.excuses(id) || tolerance.base.flaky.contains(id);
        if suite.failing().all(is_tolerated) {
            bench.complete(&mut suite)?;
        }
        let mut findings =
            place(bench.gates.store, candidate.tree, &suite.results, tolerance.tests(&suite))?;
        findings.extend(tolerance.command(
            &suite,
            &self.command.to_string(),
            &ending(&last.output, self.manner, 1500),
        ));
        round.commands.push(self.observe(&last.output, !findings.iter().any(fails_a_command))?);
        round.findings.extend(findings);
        round.tests = Some(suite);
        Ok(())
    }
}

impl Gates<'_> {
    pub(crate) fn round(
        &self,
        candidate: &Candidate,
        tolerance: &AllowedFailures,
        records: &dyn BlobStore,
        manner: &str,
    ) -> Result<CommandRun> {
        let (mut round, terms, tree) = (CommandRun::default(), self.shell.terms, candidate.tree);
        if terms.checks().next().is_none() {
            return Ok(round);
        }
        self.prepare(&self.copy, tree, candidate.commit)?;
        let only_this = self.copy.mark(TESTED).is_none_or(|tested| tested == tree.as_str());
        self.copy.set_mark(TESTED, if only_this { tree.as_str() } else { "several" })?;
        let setups = terms.setup.iter().count();
        for (number, command) in terms.setup.iter().chain(terms.checks()).enumerate() {
            let step = Step { command, records, manner };
            let ran = match self.bench(&self.copy).filter(|_| number == setups) {
                Some(bench) => step.tests(bench, candidate, tolerance, &mut round),
                None => {
                    (self.announce)(command, "");
                    let run =
                        if number < setups { crate::Shell::set_up } else { crate::Shell::check };
                    let is_old = !candidate.must_mend
                        && candidate.baseline.failing_commands.contains(&command.to_string());
                    run(&self.shell, &self.copy, command)
                        .and_then(|output| step.plain(&output, is_old, &mut round))
                }
            };
            match ran {
                // It ran on the base, so the change broke it.
                Err(error) if error.code == Code::CommandCannotRun => {
                    round.findings.push(step.failure(Level::Fail, &format!("cannot run: {error}")));
                    round.commands.push(Observation::fail(command, error.message, step.fix()));
                }
                ran => ran?,
            }
            // After each command, so that a later one cannot put a file back.
            self.note_altered(candidate, &mut round)?;
            if number < setups && round.commands.iter().any(|seen| !seen.passed) {
                round.setup_failed = true;
                break;
            }
        }
        Ok(round)
    }

    fn note_altered(&self, candidate: &Candidate, round: &mut CommandRun) -> Result<()> {
        for path in self.copy.modified()? {
            let excused = candidate.baseline.rewritten.contains(&path.display().to_string())
                && !candidate.changes.list.iter().any(|change| change.path == path);
            let text = "the commands changed this file, so they did not test the tree as it is";
            let finding = Finding::new(Level::Fail, Rule::FilesAltered, path.display(), 1, text);
            if !excused && !round.findings.contains(&finding) {
                round.findings.push(finding);
            }
        }
        Ok(())
    }
}
