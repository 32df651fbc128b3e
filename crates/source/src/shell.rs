//! Lists the programs that a shell script starts, with what is known about each language's tools.

pub use countersign_shell::{EXAMINERS, Invocation};

use crate::languages::known::program_family;

/// Every start of a program in `script`, in the order in which they are written.
pub fn invocations(script: &str) -> Vec<Invocation> {
    countersign_shell::invocations(script, guess_value)
}

/// What stands for a variable that a script does not set. One such as `PYTHON` or `CC` is taken
/// to hold the program that it is named for, and any other is `*`.
pub fn guess_value(variable: &str) -> String {
    let name = variable.split([':', '-']).next().unwrap_or_default().to_lowercase();
    match name.as_str() {
        "shell" | "bash" => "sh".to_owned(),
        "py" => "python".to_owned(),
        "cxx" => "c++".to_owned(),
        "make" | "rm" => name,
        _ if program_family(&name).is_some() => name,
        _ => "*".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_is_named_for_a_program_stands_for_it() {
        let calls = invocations("${PYTHON:-python3} a; $OTHER b");
        let words: Vec<String> = calls.iter().map(|call| call.words.join(" ")).collect();
        assert_eq!(words, ["python a", "* b"]);
    }
}
