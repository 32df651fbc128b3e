//! Detects a `test` target of just or Make that can stand as a project's test command.

use std::path::Path;
use std::sync::LazyLock;

use countersign_core::task::stays_inside;
use countersign_sandbox::Host;
use countersign_source::program_name;
use countersign_source::shell::invocations;
use regex::Regex;

use crate::formats::text::regex;
use crate::makefile::{JUSTFILES, MAKEFILES, Makefile};
use crate::project::Project;

const TARGET: &str = "test";
/// No more included files than this are read, as they can include each other.
const MAX_FILES: usize = 20;
/// A target that starts only these runs no test. It may build a program that is called `test`.
#[rustfmt::skip]
const BUILD_PROGRAMS: [&str; 24] = [
    "set", "echo", "printf", "true", "false", ":", "exit", "cd", "mkdir", "rm", "cp", "mv", "ln",
    "touch", "chmod", "cc", "c++", "gcc", "g++", "clang", "clang++", "ld", "ar", "ranlib",
];
/// These need a service or the network, which tests do not get unless the user grants it.
const OUTSIDE_PROGRAMS: [&str; 7] =
    ["docker", "docker-compose", "podman", "kubectl", "vagrant", "sudo", "ssh"];

/// The command for the project's `test` target, if it has one that runs tests in the sandbox.
pub(crate) fn test_target_command(project: &Project, host: &Host) -> Option<String> {
    let just = just_command(project);
    if just.is_some() && host.find("just", project.root).is_ok() {
        return just;
    }
    make_command(project).or(just)
}

fn just_command(project: &Project) -> Option<String> {
    // Each of the recipe's parameters must be optional. Any other `test` is a parameter itself.
    static RECIPE: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"(?m)^@?test(?: +(?:\*\S+?|[+$]*[\w-]+=(?:"[^"]*"|'[^']*'|\w+)))* *:(?:[^=]|$)"#)
    });
    let text = JUSTFILES.iter().find_map(|name| project.read_text(name))?;
    let is_usable = RECIPE.is_match(&text) && runs_tests(&read_rules(project, text));
    if is_usable { Some(format!("just {TARGET}")) } else { None }
}

fn make_command(project: &Project) -> Option<String> {
    let rules = read_rules(project, MAKEFILES.iter().find_map(|name| project.read_text(name))?);
    if !runs_tests(&rules) {
        return None;
    }
    // Make would take a file or folder of that name for the finished target, and run nothing.
    let is_taken = project.has(TARGET) || project.has_file(TARGET, usize::from(u8::MAX), |_| true);
    let option = if is_taken && !rules.is_phony(TARGET) { "--always-make " } else { "" };
    Some(format!("make {option}{TARGET}"))
}

/// The rules in `text`, and in the project's files that it includes.
fn read_rules(project: &Project, text: String) -> Makefile {
    let mut rules = Makefile::default();
    let mut unread = vec![text];
    for _ in 0..MAX_FILES {
        let Some(text) = unread.pop() else { break };
        for name in rules.add_file(&text) {
            if stays_inside(Path::new(&name)) {
                unread.extend(project.read_text(&name));
            }
        }
    }
    rules
}

fn runs_tests(rules: &Makefile) -> bool {
    if !rules.has_target(TARGET) {
        return false;
    }
    let calls = invocations(&rules.script(&[TARGET.to_owned()]));
    let programs: Vec<&str> = calls.iter().map(|call| program_name(&call.words[0])).collect();
    // A call whose program is in a variable is a compiler's if it names its output.
    let only_builds = calls.iter().zip(&programs).all(|(call, program)| {
        BUILD_PROGRAMS.contains(program)
            || (*program == "*" && call.words.iter().any(|word| word == "-o"))
    });
    !only_builds && !programs.iter().any(|program| OUTSIDE_PROGRAMS.contains(program))
}
