//! Runs a task's further `commands` with the base's scripts, if the change edits those.

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_core::finding::{Finding, Level, Rule};

use super::CommandFiles;
use crate::bench::{Bench, unless_missing};
use crate::round::ending;
use crate::tree::Tree;
use crate::variants::Variants;
use crate::{Candidate, Gates};

impl Gates<'_> {
    /// A finding for each command that passes only because the change edits its script.
    pub(crate) fn run_original_commands(
        &self,
        candidate: &Candidate,
        base: &Tree,
        variants: &Variants,
    ) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for command in &self.shell.terms.commands {
            let files = CommandFiles::of(base, [command])?;
            let mut edits = variants.change.edits.iter().zip(&candidate.changes.list);
            let edited = edits.find(|(edit, file)| {
                let is_used = files.judges.contains(&file.full_path)
                    || files.manifests.contains(&file.full_path);
                is_used && edit.changes_tests()
            });
            let Some((edit, _)) = edited else { continue };
            let Some(failure) = self.failure_of_original(command, candidate, variants)? else {
                continue;
            };
            let failed_before = candidate.baseline.failing_commands.contains(&command.to_string());
            let (level, rule) = if candidate.submission.is_none() && failed_before {
                (Level::Fail, Rule::OriginalFails)
            } else {
                (Level::Flag, Rule::ExpectationChanged)
            };
            let message = format!("with this file as the base has it, `{command}` {failure}");
            findings.push(Finding::new(
                level,
                rule,
                edit.path.display(),
                edit.first_new_line(),
                message,
            ));
        }
        Ok(findings)
    }

    /// How `command` fails on the new code with the base's scripts, if it does.
    fn failure_of_original(
        &self,
        command: &CommandLine,
        candidate: &Candidate,
        variants: &Variants,
    ) -> Result<Option<String>> {
        let bench = Bench { gates: self, copy: &self.spare, command };
        self.spare.wipe()?;
        let mut output = None;
        if bench.load(&variants.originals(candidate.tree)?, candidate.commit)? {
            (self.announce)(command, "with the original scripts");
            output = unless_missing(self.shell.check(&self.spare, command))?;
        }
        self.spare.wipe()?;
        Ok(match output {
            Some(output) if output.succeeded() => None,
            Some(output) => Some(ending(&output, "", 1000)),
            None => Some("cannot be set up or started".to_owned()),
        })
    }
}
