//! Finds the scripts among a command's arguments, as in `timeout 60 bash -ec SCRIPT`.

use crate::programs::base_name;

const POSIX_SHELLS: [&str; 10] =
    ["sh", "bash", "dash", "ash", "zsh", "ksh", "ksh93", "mksh", "yash", "posh"];
const OTHER_SHELLS: [&str; 8] =
    ["fish", "csh", "tcsh", "nu", "elvish", "xonsh", "pwsh", "powershell"];
/// Programs that hand the value of one of [`SCRIPT_OPTIONS`] to a POSIX shell.
const SHELL_STARTERS: [&str; 5] = ["flock", "su", "runuser", "script", "nix-shell"];
const SCRIPT_OPTIONS: [&str; 5] = ["-c", "-ec", "-qec", "--command", "--run"];

/// The language of a script.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Dialect {
    Posix,
    Other,
}

pub(crate) fn is_shell(program: &str) -> bool {
    POSIX_SHELLS.contains(&program) || OTHER_SHELLS.contains(&program)
}

/// The index of each word that a shell will run as its script.
pub fn scripts_in(words: &[String]) -> Vec<(usize, Dialect)> {
    let mut scripts = Vec::new();
    let mut index = 0;
    while index < words.len() {
        let program = base_name(&words[index]);
        let arguments = &words[index + 1..];
        let dialect = if OTHER_SHELLS.contains(&program) { Dialect::Other } else { Dialect::Posix };
        let script = if is_shell(program) {
            script_of_shell(arguments)
        } else if SHELL_STARTERS.contains(&program) {
            script_of_starter(arguments)
        } else {
            None
        };
        index += 1;
        if let Some(script) = script {
            index += script;
            scripts.push((index, dialect));
            index += 1;
        }
    }
    scripts
}

/// The index of the script among a shell's arguments. After the name of a script file, the options
/// are that script's own.
fn script_of_shell(arguments: &[String]) -> Option<usize> {
    let mut takes_script = false;
    let mut is_option_value = false;
    for (index, word) in arguments.iter().enumerate() {
        if is_option_value {
            is_option_value = false;
        } else if word.starts_with("--") {
            takes_script |= word == "--command" || word == "--commands";
            is_option_value = word == "--rcfile" || word == "--init-file";
        } else if word.starts_with(['-', '+']) {
            takes_script |= word.contains('c') || word == "-Command";
            is_option_value = word.len() < 8 && word.contains(['o', 'O']);
        } else {
            return if takes_script { Some(index) } else { None };
        }
    }
    None
}

/// The index of the script among the arguments of one of [`SHELL_STARTERS`].
fn script_of_starter(arguments: &[String]) -> Option<usize> {
    let option = arguments.iter().position(|word| SCRIPT_OPTIONS.contains(&word.as_str()))?;
    // `flock FILE python -c CODE` starts no shell.
    let operands = arguments[..option].iter().filter(|word| !word.starts_with('-'));
    let operands = operands.filter(|word| word.parse::<f64>().is_err()).count();
    if operands <= 1 && option + 1 < arguments.len() { Some(option + 1) } else { None }
}
