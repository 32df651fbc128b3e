//! Follows a script that lists files and then starts each, as `find ci -name '*.sh' | xargs sh` does.

use countersign_core::Result;
use countersign_source::LanguageFamily;
use countersign_source::shell::Invocation;

use super::programs::ProgramKind;
use super::scan::{Caller, Scan};

/// The shell or the interpreter to which `call` gives a script that is known only when it runs.
fn interpreter_of_unknown_script(call: &Invocation) -> Option<&str> {
    let is_interpreter = |word: &String| {
        word != "."
            && matches!(ProgramKind::of(word), ProgramKind::Shell | ProgramKind::Interpreter)
    };
    let position = call.words.iter().position(is_interpreter)?;
    let rest = &call.words[position + 1..];
    if rest.iter().any(|word| ["-n", "-c", "-l", "--check"].contains(&word.as_str())) {
        return None;
    }
    let is_unknown = match rest.iter().find(|word| !word.starts_with('-')) {
        Some(script) => script == "*" || script == "{}",
        None => call.words[0] == "xargs",
    };
    is_unknown.then_some(call.words[position].as_str())
}

/// The patterns for the files that `call` lists.
fn listed_patterns(call: &Invocation) -> Vec<String> {
    let arguments = &call.words[1..];
    match call.words[0].as_str() {
        "ls" => arguments.iter().filter(|word| !word.starts_with('-')).cloned().collect(),
        "find" => {
            let name = arguments.windows(2).find(|pair| pair[0] == "-name");
            let name = name.map_or("*", |pair| pair[1].as_str());
            let folders = arguments.iter().take_while(|word| !word.starts_with('-'));
            folders.map(|folder| format!("{folder}/**/{name}")).collect()
        }
        _ => Vec::new(),
    }
}

impl Scan<'_> {
    pub(super) fn start_listed_files(
        &mut self,
        calls: &[Invocation],
        caller: &Caller,
    ) -> Result<()> {
        for call in calls {
            let Some(interpreter) = interpreter_of_unknown_script(call) else { continue };
            let is_shell = ProgramKind::of(interpreter) == ProgramKind::Shell;
            let family = match is_shell {
                true => Some(LanguageFamily::Shell),
                false => LanguageFamily::of_program(interpreter),
            };
            for pattern in calls.iter().flat_map(listed_patterns) {
                for file in self.files(&pattern, caller) {
                    if file.extension().is_none() || LanguageFamily::of(&file) == family {
                        self.start_file(&file, call, is_shell, caller)?;
                    }
                }
            }
        }
        Ok(())
    }
}
