//! Sorts the files that a program is given into settings, code under test and data.

use countersign_core::Result;
use countersign_source::language_family;
use countersign_source::shell::Invocation;

use super::file_uses::FileUse;
use super::module_names::complete_name;
use super::programs::{ProgramKind, SETTINGS_OPTIONS};
use super::script_context::ScriptContext;

/// How `call` uses the files that its `arguments` and its standard input name. The arguments are
/// those after its script, if it has one.
pub(super) fn argument_uses(
    call: &Invocation,
    arguments: &[String],
    context: &ScriptContext,
) -> Result<Vec<FileUse>> {
    let program = &call.words[0];
    let kind = ProgramKind::of(program);
    let mut uses = Vec::new();
    let mut option = "";
    for argument in arguments.iter().chain(&call.input) {
        if let Some((name, _)) = argument.split_once('=') {
            option = name;
        }
        if takes_settings(kind, option) {
            uses.extend(settings_uses(program, option_value(argument), context)?);
        } else {
            uses.extend(plain_argument_uses(kind, argument, context));
        }
        option = argument;
    }
    Ok(uses)
}

/// Whether a program of this kind takes the argument after `option` as settings, or as tests.
fn takes_settings(kind: ProgramKind, option: &str) -> bool {
    match kind {
        ProgramKind::Filter => option == "-f" || option == "--file",
        ProgramKind::FileTool => false,
        ProgramKind::TestRunner => true,
        _ => SETTINGS_OPTIONS.contains(&option),
    }
}

/// The uses that follow from `program` loading `word` as its settings.
pub(super) fn settings_uses(
    program: &str,
    word: &str,
    context: &ScriptContext,
) -> Result<Vec<FileUse>> {
    let (name, mut uses) = complete_name(program, word, context)?;
    for file in context.files_named(&name) {
        uses.push(FileUse::Harness { file, reason: "a program loads it as settings or tests" });
    }
    Ok(uses)
}

fn plain_argument_uses(kind: ProgramKind, argument: &str, context: &ScriptContext) -> Vec<FileUse> {
    let is_pattern = argument.contains('*');
    let is_searched = kind == ProgramKind::Filter || is_pattern;
    let is_only_read = matches!(kind, ProgramKind::Filter | ProgramKind::FileTool);
    let mut uses = Vec::new();
    for file in context.files_named(option_value(argument)) {
        if !is_searched && context.has_harness_name(&file) {
            uses.push(FileUse::Harness { file, reason: "it is an argument named like a check" });
        } else if language_family(&file).is_some() {
            if context.depth == 0 && !is_only_read && !is_pattern {
                uses.push(FileUse::NamedProgram(file.clone()));
            }
            uses.push(FileUse::UnderTest(file));
        } else if !is_only_read {
            uses.push(FileUse::Input(file));
        }
    }
    uses
}

/// The `VALUE` of `--option=VALUE`, and any other word as it is.
pub(super) fn option_value(word: &str) -> &str {
    match word.split_once('=') {
        Some((option, value)) if option.starts_with('-') => value,
        _ => word,
    }
}
