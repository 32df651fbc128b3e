//! Rewrites the simple commands that end a script, wait for its jobs or start another shell.

use countersign_core::Result;
use tree_sitter::Node;

use super::{Fate, Place, Rewriter};
use crate::syntax::{Stage, words_of};
use crate::words::Words;
use crate::{Purpose, refusal, strict_nested_words};

impl Rewriter<'_> {
    pub(super) fn command(&mut self, stage: &Stage, place: Place) -> Result<()> {
        let nodes = words_of(stage.node);
        let call = self.script.call(stage.node);
        let Some(name) = nodes.first().map(Node::byte_range) else { return Ok(()) };
        let replaces_shell = call.program() == "exec" && nodes.len() > 1 && !place.in_subshell;
        match call.program() {
            "exit" if !place.in_subshell => self.replace_if_rewritten(name, "_cs_exit"),
            "exec" if replaces_shell => {
                let start = stage.range.start;
                self.replace_if_rewritten(start..start, "{ _cs_exit_if_failed; ");
            }
            "wait" if self.can_wait_for_each(call.arguments()) => {
                // A job that the script has killed ends with a code over 128.
                let highest = if self.script.text.contains("kill") { 128 } else { 255 };
                self.replace(name, format!("_cs_wait {highest}"));
            }
            "eval" if call.arguments().iter().any(|word| word.contains(['|', ';', '\n'])) => {
                return Err(refusal("it gives a pipeline or a list to `eval`"));
            }
            _ if self.script.gives_pipeline_to_shell(stage) => {
                return Err(refusal("it gives a pipeline to a shell in a here-document"));
            }
            _ => {}
        }
        let purpose = if place.fate == Fate::Ignored { Purpose::Work } else { self.purpose };
        let reads_a_process = nodes.iter().any(|node| node.kind() == "process_substitution");
        if purpose == Purpose::Check && call.is_passive() && reads_a_process {
            return Err(refusal(
                "it only prints the output of a `<(...)`, whose exit code is lost",
            ));
        }

        let mut words = Words::new(self.script.text, self.depth);
        let values: Vec<String> = nodes.iter().map(|node| words.value(*node)).collect();
        let strict = strict_nested_words(&values, purpose, self.depth + 1)?;
        for (index, node) in nodes.iter().enumerate() {
            if strict[index] != values[index] {
                self.replace(node.byte_range(), words.source(&strict[index]));
            }
        }
        self.substitutions(stage.node, place, true)?;
        if replaces_shell {
            self.replace_if_rewritten(stage.range.end..stage.range.end, "; }");
        }
        Ok(())
    }

    /// A job can be waited for only once, so a bare `wait` is left alone after one that names jobs.
    fn can_wait_for_each(&self, arguments: &[String]) -> bool {
        if arguments.is_empty() {
            self.script.calls_of("wait").iter().all(|call| call.arguments().is_empty())
        } else {
            arguments.iter().all(|word| !word.starts_with('-'))
        }
    }
}
