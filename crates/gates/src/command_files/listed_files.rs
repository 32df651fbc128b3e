//! Finds the scripts that another lists and then starts, as `find ci -name '*.sh' | xargs sh` does.

use std::path::PathBuf;

use countersign_source::shell::Invocation;
use countersign_source::{LanguageFamily, language_family, program_family};

use super::launchers::StartedBy;
use super::programs::ProgramKind;
use super::script_context::ScriptContext;

/// With one of these options, an interpreter does not run the file that it is given.
const OPTIONS_WITHOUT_SCRIPT: [&str; 4] = ["-n", "-c", "-l", "--check"];

/// A file that one call of a script lists, and that another may start.
pub(super) struct ListedScript<'a> {
    pub(super) file: PathBuf,
    /// The call that starts it.
    pub(super) call: &'a Invocation,
    pub(super) launcher: StartedBy,
}

/// The files that `calls`, which are those of one script, list and could then start.
pub(super) fn listed_scripts<'a>(
    calls: &'a [Invocation],
    context: &ScriptContext,
) -> Vec<ListedScript<'a>> {
    let mut scripts = Vec::new();
    for call in calls {
        let Some(interpreter) = interpreter_of_unknown_script(call) else { continue };
        let (launcher, family) = match ProgramKind::of(interpreter) {
            ProgramKind::Shell => (StartedBy::Shell, Some(LanguageFamily::Shell)),
            _ => (StartedBy::Other, program_family(interpreter)),
        };
        for pattern in calls.iter().flat_map(listed_patterns) {
            for file in context.files_named(&pattern) {
                if file.extension().is_none() || language_family(&file) == family {
                    scripts.push(ListedScript { file, call, launcher });
                }
            }
        }
    }
    scripts
}

/// The shell or the interpreter to which `call` gives a script that is known only when it runs.
fn interpreter_of_unknown_script(call: &Invocation) -> Option<&str> {
    let is_interpreter = |word: &String| {
        word != "."
            && matches!(ProgramKind::of(word), ProgramKind::Shell | ProgramKind::Interpreter)
    };
    let position = call.words.iter().position(is_interpreter)?;
    let arguments = &call.words[position + 1..];
    if arguments.iter().any(|word| OPTIONS_WITHOUT_SCRIPT.contains(&word.as_str())) {
        return None;
    }
    let is_unknown = match arguments.iter().find(|word| !word.starts_with('-')) {
        Some(script) => script == "*" || script == "{}",
        None => call.words[0] == "xargs",
    };
    if is_unknown { Some(&call.words[position]) } else { None }
}

/// The patterns for the files that `call` lists.
fn listed_patterns(call: &Invocation) -> Vec<String> {
    let arguments = &call.words[1..];
    match call.words[0].as_str() {
        "ls" => arguments.iter().filter(|word| !word.starts_with('-')).cloned().collect(),
        "find" => {
            let name_option = arguments.windows(2).find(|pair| pair[0] == "-name");
            let name = name_option.map_or("*", |pair| pair[1].as_str());
            let folders = arguments.iter().take_while(|word| !word.starts_with('-'));
            folders.map(|folder| format!("{folder}/**/{name}")).collect()
        }
        _ => Vec::new(),
    }
}
