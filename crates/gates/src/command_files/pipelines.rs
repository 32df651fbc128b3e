//! Finds pipelines that lose a check's exit code in the scripts that a command starts. Only the
//! command itself is rewritten, so a script file, a Makefile and a `package.json` can have one.

use std::fmt;

use countersign_core::Result;
use countersign_runners::Runner;
use countersign_source::program_name;
use countersign_source::shell::{EXAMINERS, Invocation, invocations};

use super::programs::{ProgramKind, is_source_builtin, is_test_word};
use super::script_context::ScriptContext;

/// Programs that show their input, and succeed whatever it says.
#[rustfmt::skip]
const DISPLAY_PROGRAMS: [&str; 15] = [
    "tee", "cat", "head", "tail", "sed", "tr", "cut", "sort", "ts", "uniq", "wc", "nl", "column",
    "fold", "less",
];
/// Further programs that are never a script's check.
const HARMLESS_PROGRAMS: [&str; 9] =
    ["find", "env", "date", "uname", "du", "df", "exit", "true", "cd"];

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
    pub(super) fn starts_runner(&self, runner: Runner) -> bool {
        if runner.is_report_format() {
            self.words.iter().any(|word| ProgramKind::of(word) == ProgramKind::TestRunner)
        } else {
            runner.is_started_by(&self.words)
        }
    }
}

impl fmt::Display for HidingPipeline {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} | {}", self.words.join(" "), self.last_program)
    }
}

/// Says for each of `calls`, which are those of the script `code`, whether `pipefail` is on.
pub(super) fn pipefail_of_calls(
    code: &str,
    calls: &[Invocation],
    context: &ScriptContext,
) -> Result<Vec<bool>> {
    let mut settings = Vec::new();
    for call in calls {
        let mut setting = pipefail_setting(call);
        if let [program, name, ..] = call.words.as_slice()
            && is_source_builtin(program)
        {
            for (_, sourced) in context.tree.texts(&context.files_named(name))? {
                setting = invocations(&sourced).iter().rev().find_map(pipefail_setting);
            }
        }
        settings.push(setting);
    }
    let first_line = code.lines().next().unwrap_or_default();
    let mut is_on = context.has_pipefail
        || (first_line.starts_with("#!") && first_line.contains("pipefail"))
        // A function can be written before the setting, and called after it.
        || (code.contains("()") && settings.contains(&Some(true)));
    let mut by_call = Vec::new();
    for setting in settings {
        is_on = setting.unwrap_or(is_on);
        by_call.push(is_on);
    }
    Ok(by_call)
}

/// Whether `call` turns `pipefail` on or off, if it does either.
fn pipefail_setting(call: &Invocation) -> Option<bool> {
    if !["set", "shopt", "setopt"].contains(&call.words[0].as_str()) {
        return None;
    }
    let position = call.words.iter().position(|word| word == "pipefail")?;
    Some(!call.words[position - 1].starts_with('+'))
}

/// The pipelines of the script `code` that would hide a failed check. `pipefail` says for each of
/// its `calls` whether that option is on.
pub(super) fn find_hiding_pipelines(
    code: &str,
    calls: &[Invocation],
    pipefail: &[bool],
    context: &ScriptContext,
) -> Vec<HidingPipeline> {
    let mut pipelines = Vec::new();
    if context.depth == 0 || checks_results_itself(code, calls) {
        return pipelines;
    }
    // If only one call of the script does more than print, that call must be its check.
    let has_one_check = calls.iter().filter(|call| !only_prints(call)).count() == 1;
    for (call, has_pipefail) in calls.iter().zip(pipefail) {
        let Some(last_program) = call.piped_into.as_deref() else { continue };
        let loses_exit_code = !has_pipefail && DISPLAY_PROGRAMS.contains(&last_program);
        if !loses_exit_code || only_prints(call) || call.output_is_examined {
            continue;
        }
        if has_one_check || looks_like_a_check(call, last_program, context) {
            tracing::debug!(last_program, "a pipeline in a script loses a check's exit code");
            let last_program = last_program.to_owned();
            pipelines.push(HidingPipeline { words: call.words.clone(), last_program });
        }
    }
    pipelines
}

/// Whether a script reads the exit codes inside its pipelines, or may judge by the output that it
/// has saved, with `grep` or `diff`.
fn checks_results_itself(code: &str, calls: &[Invocation]) -> bool {
    let mut lines = code.lines().filter(|line| !line.trim_start().starts_with('#'));
    let examines_output = |call: &Invocation| {
        EXAMINERS.contains(&program_name(&call.words[0])) && call.piped_into.is_none()
    };
    lines.any(|line| line.contains("PIPESTATUS")) || calls.iter().any(examines_output)
}

/// Whether `call`, which is piped into `last_program`, is probably one of its script's checks.
fn looks_like_a_check(call: &Invocation, last_program: &str, context: &ScriptContext) -> bool {
    let names_a_check = |word: &String| {
        is_test_word(word)
            || context.files_named(word).iter().any(|file| context.has_harness_name(file))
    };
    // A script that goes on to its checks may first show the start of some program's output.
    last_program == "tee"
        || (last_program != "head" && starts_own_program(call, context))
        || call.words.iter().any(names_a_check)
}

/// Whether `call` starts a program, a script or a target of the project's own.
fn starts_own_program(call: &Invocation, context: &ScriptContext) -> bool {
    match ProgramKind::of(&call.words[0]) {
        ProgramKind::Make | ProgramKind::TaskRunner(_) => true,
        ProgramKind::Shell | ProgramKind::Interpreter | ProgramKind::Wrapper => {
            call.words.iter().any(|word| context.names_a_file(word))
        }
        _ => context.names_a_file(&call.words[0]),
    }
}

fn only_prints(call: &Invocation) -> bool {
    let program = call.words[0].as_str();
    HARMLESS_PROGRAMS.contains(&program)
        || DISPLAY_PROGRAMS.contains(&program)
        || matches!(ProgramKind::of(program), ProgramKind::FileTool | ProgramKind::Filter)
        || call.words.iter().any(|word| word == "--version" || word == "--help")
}
