//! Reads the arguments of a program that runs another: a wrapper, a shell or an interpreter.
//!
//! The scanner uses this to get from `env A=1 timeout 60 python3 check.py` to the file `check.py`.
//! It collects each file that a command depends on as a [`FileUse`].

use std::path::PathBuf;

use countersign_core::Result;
use countersign_files::normalize;
use countersign_source::program_family;
use countersign_source::shell::Invocation;

use super::arguments::{option_value, settings_uses};
use super::file_uses::FileUse;
use super::module_names::complete_name;
use super::programs::{ProgramKind, SETTINGS_OPTIONS, is_source_builtin};
use super::script_context::ScriptContext;

/// What starts a script.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StartedBy {
    /// A shell, so the file is a shell script whatever it is called.
    Shell,
    /// Another interpreter or the system, so the file itself must show its language.
    Other,
}

/// What a shell or an interpreter is told to run.
pub(super) enum InterpreterTarget<'a> {
    /// The program only checks syntax, or runs nothing that the tree has.
    Nothing,
    /// The code of `sh -c CODE`.
    ShellCode(&'a str),
    /// The code of `python -c CODE` or `node -e CODE`.
    OtherCode(&'a str),
    /// The words after `python -m`. Never empty.
    Module(&'a [String]),
    /// A file of the tree, as in `python3 check.py`.
    Script { name: String, arguments: &'a [String] },
    /// The files that `. FILE` or `source FILE` reads into the running shell.
    Sourced { files: Vec<PathBuf>, arguments: &'a [String] },
    /// The name of the script that it gets on its standard input.
    StandardInput(&'a str),
}

/// The command that a wrapper such as `env` or `uv run` starts, if that can be told.
pub(super) fn wrapped_command(call: &Invocation, context: &ScriptContext) -> Option<Invocation> {
    for index in 1..call.words.len() {
        let word = &call.words[index];
        let previous = call.words[index - 1].as_str();
        // A program can follow the wrapper, `uv run`, the `A=1` of `env` or the `30` of `timeout`.
        // After any other word, a file is the argument of a program that is not known here.
        let may_be_program = index == 1
            || ["run", "exec", "--"].contains(&previous)
            || previous.contains('=')
            || previous.starts_with(|c: char| c.is_ascii_digit());
        let is_own_program = may_be_program && context.names_a_file(word);
        if is_own_program || is_known_program(word) {
            let mut words = call.words[index..].to_vec();
            if is_own_program {
                words[0] = format!("./{word}");
            }
            return Some(Invocation { words, ..call.clone() });
        }
    }
    None
}

/// Whether `word` is a program that may run a project's code, as `make` and `python3` can and `cp`
/// cannot.
fn is_known_program(word: &str) -> bool {
    !matches!(ProgramKind::of(word), ProgramKind::Other | ProgramKind::FileTool)
        || program_family(word).is_some()
}

/// Reads the arguments of a shell or an interpreter. Returns the files that it loads before it
/// starts, and what it then runs.
pub(super) fn parse_interpreter_call<'a>(
    call: &'a Invocation,
    launcher: StartedBy,
    context: &ScriptContext,
) -> Result<(Vec<FileUse>, InterpreterTarget<'a>)> {
    let program = &call.words[0];
    let mut uses = Vec::new();
    let mut rest = &call.words[1..];
    while let Some((word, arguments)) = rest.split_first() {
        rest = arguments;
        if let Some(target) = target_of_option(word, arguments, launcher) {
            return Ok((uses, target));
        }
        if launcher == StartedBy::Other && SETTINGS_OPTIONS.contains(&word.as_str()) {
            let Some((value, after_value)) = arguments.split_first() else { break };
            uses.extend(settings_uses(program, value, context)?);
            rest = after_value;
        } else if word.starts_with('-') {
            uses.extend(settings_uses(program, option_value(word), context)?);
        } else if is_source_builtin(program) {
            // If the base lacks the file, its path is still reserved: a change that created it
            // would be adding code to the script that sources it.
            let files = context.files_named(word);
            if files.is_empty() && !word.contains('*') {
                uses.push(FileUse::Reserved(normalize(&context.working_folder().join(word))));
            }
            return Ok((uses, InterpreterTarget::Sourced { files, arguments }));
        } else {
            // An interpreter may add an ending, as `node verify` runs `verify.js`.
            let (name, reserved) = complete_name(program, word, context)?;
            uses.extend(reserved);
            if context.names_a_file(&name) {
                return Ok((uses, InterpreterTarget::Script { name, arguments }));
            }
            // A word that names no file is a subcommand or an option's value, so the search goes on.
        }
    }
    match &call.input {
        Some(input) => Ok((uses, InterpreterTarget::StandardInput(input))),
        None => Ok((uses, InterpreterTarget::Nothing)),
    }
}

/// What is run, if `word` is an option that decides that. `rest` are the words after it.
fn target_of_option<'a>(
    word: &str,
    rest: &'a [String],
    launcher: StartedBy,
) -> Option<InterpreterTarget<'a>> {
    let next = rest.first().map_or("", String::as_str);
    let is_short_option = word.starts_with('-') && !word.starts_with("--");
    match (launcher, word) {
        // `sh -n`, `node --check` and `php -l` only check the syntax.
        (StartedBy::Shell, "-n") | (StartedBy::Other, "--check" | "-l") => {
            Some(InterpreterTarget::Nothing)
        }
        // The `c` may be one of several options, as in `sh -ec CODE`.
        (StartedBy::Shell, _) if is_short_option && word.contains('c') => {
            Some(InterpreterTarget::ShellCode(next))
        }
        (StartedBy::Other, "-c" | "-e" | "--eval") => Some(InterpreterTarget::OtherCode(next)),
        (StartedBy::Other, "-m") if !rest.is_empty() => Some(InterpreterTarget::Module(rest)),
        _ => None,
    }
}
