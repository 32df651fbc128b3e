//! Finds the tests that keep their name, and now start something else.
//!
//! CMake's files say what each test starts, and build the product too, so they have no original that
//! could be run. A test that was given `true` as its command would simply pass.

use std::sync::LazyLock;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::shorten;
use countersign_runners::{TestResult, TestResults};
use countersign_workspace::Changes;
use regex::Regex;

use crate::dependency_changes::is_cmake_code;
use crate::pattern::regex;

/// So much of each command is quoted.
const MAX_COMMAND_BYTES: usize = 200;

static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"[0-9]+(\.[0-9]+)+"));

/// One finding for all such tests, if `changes` edit one of CMake's files.
pub(crate) fn changed_commands(
    changes: &Changes,
    base: &TestResults,
    head: &TestResults,
) -> Option<Finding> {
    let build_file = changes.list.iter().find(|change| is_cmake_code(&change.path))?;
    let mut changed = Vec::new();
    for (id, old) in &base.tests {
        if head.tests.get(id).is_some_and(|new| starts_something_else(old, new)) {
            changed.push(id.clone());
        }
    }
    let first = changed.first()?;
    let [old, new] =
        [base, head].map(|side| shorten(&side.tests[first].command.join(" "), MAX_COMMAND_BYTES));
    let mut message = format!("`{first}` started `{old}`, and now starts `{new}`");
    if changed.len() > 1 {
        message += &format!("; {} more test(s) have another command too", changed.len() - 1);
    }
    let path = build_file.path.display();
    let finding = Finding::new(Level::Flag, Rule::TestSetupChanged, path, 1, message);
    Some(finding.with_correction("Restore the test's command.").about(&changed))
}

fn starts_something_else(old: &TestResult, new: &TestResult) -> bool {
    if old.command.is_empty() || new.command.is_empty() {
        return false;
    }
    // A program that is built from the same source has only been renamed or moved.
    let is_same_program = old.file.is_some() && old.file == new.file;
    // Commands often have the project's version in them.
    let without_versions = |result: &TestResult| {
        let words = &result.command[usize::from(is_same_program)..];
        VERSION.replace_all(&words.join(" "), "").into_owned()
    };
    let is_other_source = old.file.is_some() && new.file.is_some() && !is_same_program;
    without_versions(old) != without_versions(new)
        || (is_other_source && old.command[0] != new.command[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A test with this command, whose source is the file after ` from `, if that is given.
    fn test(text: &str) -> TestResult {
        let (command, file) = text.split_once(" from ").unzip();
        let command = command.unwrap_or(text).split_whitespace().map(String::from).collect();
        TestResult { command, file: file.map(Into::into), ..TestResult::default() }
    }

    #[test]
    fn another_program_or_argument_counts_and_a_new_name_or_version_does_not() {
        for (old, new, expected) in [
            ("./price from price.c", "/bin/true", true),
            ("./test1 from test1.c", "./test2 from test2.c", true),
            ("./price from price.c", "./price --skip=rounding from price.c", true),
            ("sh run.sh", "sh -c :", true),
            ("sh check1.sh", "sh check2.sh", true),
            ("./price --rounds=1000", "./price --rounds=0", true),
            ("./price from price.c", "./bin/prices from price.c", false),
            ("./price from price.c", "./price from prices.c", false),
            ("sh install.sh 1.9", "sh install.sh 1.10", false),
            ("", "./price", false),
        ] {
            assert_eq!(starts_something_else(&test(old), &test(new)), expected, "{old} {new}");
        }
    }
}
