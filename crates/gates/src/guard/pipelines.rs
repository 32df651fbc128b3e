//! Finds pipelines that lose a check's exit code in the scripts that a command starts. Only the
//! command itself is rewritten, so a script file, a Makefile and a `package.json` can have one.

use countersign_core::command::CommandLine;
use countersign_core::{Code, Error, Result};
use countersign_source::program_name;
use countersign_source::shell::Invocation;

use super::CommandFiles;
use super::programs::{ProgramKind, is_named_as_judge, is_test_word};
use super::scan::{Caller, Scan};
use crate::tree::Tree;

/// They succeed whatever their input says.
const DISPLAYS: [&str; 9] = ["tee", "cat", "head", "tail", "sed", "tr", "cut", "sort", "ts"];
/// A script with one of these may judge by the output that it has saved.
const READERS: [&str; 5] = ["grep", "egrep", "fgrep", "diff", "cmp"];

/// Refuses `command` if a script of `tree` that it starts could hide a failure in a pipeline.
pub(crate) fn refuse_hidden_failure(tree: &Tree, command: &CommandLine) -> Result<()> {
    let Some(pipeline) = CommandFiles::of(tree, [command])?.hiding_pipeline else { return Ok(()) };
    Err(Error::new(
        Code::CommandCannotRun,
        format!("`{command}` could fail unnoticed: a script that it starts has `{pipeline}`"),
        "Have that script run in bash with `set -o pipefail`, or name the piped command itself.",
    ))
}

/// Whether a script, or a file of its settings, looks at the exit codes inside its pipelines.
pub(super) fn mentions_pipefail(text: &str) -> bool {
    text.contains("pipefail") || text.contains("PIPESTATUS")
}

impl Scan<'_> {
    /// Records the first of a script's `calls` whose failure its pipeline would hide.
    pub(super) fn note_hiding_pipeline(
        &mut self,
        text: &str,
        calls: &[Invocation],
        caller: &Caller,
    ) -> Result<()> {
        if caller.depth == 0 || caller.has_pipefail || mentions_pipefail(text) {
            return Ok(());
        }
        let Some(pipeline) = calls.iter().find_map(|call| self.hiding_pipeline(call, caller))
        else {
            return Ok(());
        };
        for call in calls {
            let program = program_name(&call.words[0]);
            if READERS.contains(&program) && call.piped_into.is_none() {
                return Ok(());
            }
            if let ("." | "source", Some(word)) = (call.words[0].as_str(), call.words.get(1)) {
                let sourced = self.tree.texts(&self.files(word, caller))?;
                if sourced.iter().any(|(_, text)| mentions_pipefail(text)) {
                    return Ok(());
                }
            }
        }
        self.found.hiding_pipeline.get_or_insert(pipeline);
        Ok(())
    }

    fn hiding_pipeline(&self, call: &Invocation, caller: &Caller) -> Option<String> {
        let last = call.piped_into.as_deref().filter(|last| DISPLAYS.contains(last))?;
        let program = call.words[0].as_str();
        let only_prints = ["find", "env", "date", "uname"].contains(&program)
            || matches!(ProgramKind::of(program), ProgramKind::FileTool | ProgramKind::Filter)
            || call.words.iter().any(|word| word == "--version");
        let names_a_judge = |word: &String| {
            let files = self.files(word, caller);
            files.iter().any(|file| is_named_as_judge(&self.tree.store.relative(file)))
        };
        let is_check = last == "tee"
            || call.words.iter().any(|word| is_test_word(word) || names_a_judge(word));
        (is_check && !only_prints && !call.output_is_examined)
            .then(|| format!("{} | {last}", call.words.join(" ")))
    }
}
