//! Finds pipelines that lose a check's exit code in the scripts that a command starts. Only the
//! command itself is rewritten, so a script file, a Makefile and a `package.json` can have one.

use std::collections::BTreeSet;

use countersign_core::command::CommandLine;
use countersign_core::{Code, Error, Result};
use countersign_runners::Runner;
use countersign_source::program_name;
use countersign_source::shell::{EXAMINERS, Invocation, invocations};

use super::CommandFiles;
use super::programs::{ProgramKind, is_named_as_judge, is_test_word};
use super::scan::{Caller, Scan};
use crate::tree::Tree;

/// They succeed whatever their input says.
#[rustfmt::skip]
const DISPLAYS: [&str; 15] = [
    "tee", "cat", "head", "tail", "sed", "tr", "cut", "sort", "ts", "uniq", "wc", "nl", "column",
    "fold", "less",
];

/// A pipeline of a script that would exit 0 though a check in it had failed.
#[derive(Debug)]
pub(super) struct HidingPipeline {
    /// The program whose exit code is lost, and its arguments.
    words: Vec<String>,
    last_program: String,
}

impl HidingPipeline {
    /// Whether the piped program is `runner` itself. A script that starts the runner is not, as
    /// it can make other checks too.
    fn is_of_runner(&self, runner: Runner) -> bool {
        if runner.is_report_format() {
            self.words.iter().any(|word| ProgramKind::of(word) == ProgramKind::TestRunner)
        } else {
            runner.is_started_by(&self.words)
        }
    }
}

/// Refuses `command` if a script of `tree` that it starts could hide a failure in a pipeline.
/// `reported` are the runners whose tests were read one by one, so their exit codes are not needed.
pub(crate) fn refuse_hiding_pipelines(
    tree: &Tree,
    command: &CommandLine,
    reported: &BTreeSet<Runner>,
) -> Result<()> {
    for pipeline in CommandFiles::of(tree, [command])?.hiding_pipelines {
        if reported.iter().any(|runner| pipeline.is_of_runner(*runner)) {
            continue;
        }
        let text = format!("{} | {}", pipeline.words.join(" "), pipeline.last_program);
        return Err(Error::new(
            Code::CommandCannotRun,
            format!("`{command}` could fail unnoticed: a script that it starts has `{text}`"),
            "Have that script run in bash with `set -o pipefail`, or name the piped command itself.",
        ));
    }
    Ok(())
}

/// Whether `call` turns `pipefail` on or off, if it does either.
fn sets_pipefail(call: &Invocation) -> Option<bool> {
    let option = call.words.iter().position(|word| word == "pipefail")?;
    let is_setting = ["set", "shopt", "setopt"].contains(&call.words[0].as_str());
    is_setting.then(|| !call.words[option - 1].starts_with('+'))
}

impl Scan<'_> {
    /// For each of a script's `calls`, whether the exit codes inside its pipeline count.
    pub(super) fn pipefail_of_calls(
        &self,
        text: &str,
        calls: &[Invocation],
        caller: &Caller,
    ) -> Result<Vec<bool>> {
        let mut settings = Vec::new();
        for call in calls {
            let mut setting = sets_pipefail(call);
            if let ("." | "source", Some(word)) = (call.words[0].as_str(), call.words.get(1)) {
                for (_, sourced) in self.tree.texts(&self.files(word, caller))? {
                    setting = invocations(&sourced).iter().rev().find_map(sets_pipefail);
                }
            }
            settings.push(setting);
        }
        let first_line = text.lines().next().unwrap_or_default();
        let mut is_on = caller.has_pipefail
            || (first_line.starts_with("#!") && first_line.contains("pipefail"))
            // A function can be written before the setting, and called after it.
            || (text.contains("()") && settings.contains(&Some(true)));
        let mut by_call = Vec::new();
        for setting in settings {
            is_on = setting.unwrap_or(is_on);
            by_call.push(is_on);
        }
        Ok(by_call)
    }

    /// Records those of a script's `calls` whose failures their pipelines would hide.
    pub(super) fn note_hiding_pipelines(
        &mut self,
        text: &str,
        calls: &[Invocation],
        has_pipefail: &[bool],
        caller: &Caller,
    ) {
        let mut code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let reads_exit_codes = code.any(|line| line.contains("PIPESTATUS"));
        // A script with `grep` or `diff` may judge by the output that it has saved.
        let reads_saved_output = calls.iter().any(|call| {
            EXAMINERS.contains(&program_name(&call.words[0])) && call.piped_into.is_none()
        });
        if caller.depth == 0 || reads_exit_codes || reads_saved_output {
            return;
        }
        // If only one call of the script does more than print, that call must be its check.
        let checks = calls.iter().filter(|call| !only_prints(call));
        let is_only_check = checks.count() == 1;
        for (call, has_pipefail) in calls.iter().zip(has_pipefail) {
            if !has_pipefail {
                let pipeline = self.hiding_pipeline(call, is_only_check, caller);
                self.found.hiding_pipelines.extend(pipeline);
            }
        }
    }

    /// `is_only_check` says that all but one of the calls in its script only print.
    fn hiding_pipeline(
        &self,
        call: &Invocation,
        is_only_check: bool,
        caller: &Caller,
    ) -> Option<HidingPipeline> {
        let last = call.piped_into.as_deref().filter(|last| DISPLAYS.contains(last))?;
        if only_prints(call) || call.output_is_examined {
            return None;
        }
        let names_a_judge = |word: &String| {
            let files = self.files(word, caller);
            files.iter().any(|file| is_named_as_judge(&self.tree.store.relative(file)))
        };
        let is_own_program = match ProgramKind::of(&call.words[0]) {
            ProgramKind::Make | ProgramKind::TaskRunner(_) => true,
            ProgramKind::Shell | ProgramKind::Interpreter | ProgramKind::Wrapper => {
                call.words.iter().any(|word| !self.files(word, caller).is_empty())
            }
            _ => !self.files(&call.words[0], caller).is_empty(),
        };
        // A script that goes on to its checks may first show the start of some program's output.
        let is_check = last == "tee"
            || is_only_check
            || (is_own_program && last != "head")
            || call.words.iter().any(|word| is_test_word(word) || names_a_judge(word));
        is_check
            .then(|| HidingPipeline { words: call.words.clone(), last_program: last.to_owned() })
    }
}

fn only_prints(call: &Invocation) -> bool {
    let program = call.words[0].as_str();
    ["find", "env", "date", "uname", "du", "df", "exit", "true", "cd"].contains(&program)
        || DISPLAYS.contains(&program)
        || matches!(ProgramKind::of(program), ProgramKind::FileTool | ProgramKind::Filter)
        || call.words.iter().any(|word| word == "--version" || word == "--help")
}
