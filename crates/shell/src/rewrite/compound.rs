//! Walks the commands inside an `if`, a loop, a `case` or a substitution.

use countersign_core::Result;
use tree_sitter::Node;

use super::{Fate, Place, Rewriter};
use crate::Purpose;
use crate::syntax::{children, pipelines};

impl Rewriter<'_> {
    /// An `if`, or its `elif` or `else`.
    pub(super) fn branches(&mut self, node: Node, place: Place) -> Result<()> {
        let parts = children(node);
        let is_clause = |part: &Node| matches!(part.kind(), "elif_clause" | "else_clause");
        let body_start = parts.iter().position(|part| part.kind() == "then").unwrap_or(0);
        let body_end = parts.iter().position(is_clause).unwrap_or(parts.len());
        let condition = &parts[..body_start];

        // `if tests; then echo good; else echo bad; fi` exits 0 whatever the tests do.
        let only_reports = self.purpose == Purpose::Check
            && self.script.is_passive_if(node)
            && !self.script.has_check_after(node.end_byte());
        let statements: Vec<&Node> = condition.iter().filter(|part| part.is_named()).collect();
        if only_reports
            && let [statement] = statements[..]
            && let [pipeline] = &mut pipelines(*statement)[..]
            && !self.script.is_question(pipeline)
        {
            pipeline.negation = None;
            self.pipeline(pipeline, place.with(Fate::Lost))?;
        } else {
            self.block(condition, place.with(Fate::Tested))?;
        }
        self.block(&parts[body_start..body_end], place)?;
        for clause in parts.iter().filter(|part| is_clause(part)) {
            self.branches(*clause, place)?;
        }
        Ok(())
    }

    /// A loop keeps only the exit code of its last round.
    pub(super) fn repetition(&mut self, node: Node, place: Place) -> Result<()> {
        let mut header = children(node);
        let Some(body) = header.pop() else { return Ok(()) };
        if node.kind() == "while_statement" {
            self.block(&header, place.with(Fate::Tested))?;
        } else {
            for part in header {
                self.substitutions(part, place, true)?;
            }
        }
        self.block(&children(body), place.with(Fate::Lost))
    }

    pub(super) fn cases(&mut self, node: Node, place: Place) -> Result<()> {
        for part in children(node) {
            if part.kind() == "case_item" {
                let item = children(part);
                let body_start = item.iter().position(|token| token.kind() == ")").unwrap_or(0);
                self.block(&item[body_start..], place)?;
            } else {
                self.substitutions(part, place, true)?;
            }
        }
        Ok(())
    }

    /// The commands in `$(...)`, backticks and `<(...)` anywhere in `node`.
    pub(super) fn substitutions(
        &mut self,
        node: Node,
        place: Place,
        in_argument: bool,
    ) -> Result<()> {
        if !matches!(node.kind(), "command_substitution" | "process_substitution") {
            for child in children(node) {
                self.substitutions(child, place, in_argument)?;
            }
            return Ok(());
        }
        let mut inside = Place { in_substitution: true, in_argument, ..place.subshell() };
        // `echo "$(tests)"` does nothing with the tests but print what they say.
        let is_only_printed = self.script.is_printed(node) && !self.script.has_check_after(0);
        // `export out=$(tests)` has the exit code of `export`.
        let is_only_saved =
            self.script.is_declared(node) && !self.script.has_other_check_after(node);
        if self.purpose == Purpose::Check && (is_only_printed || is_only_saved) {
            inside = inside.with(Fate::Lost);
        }
        self.block(&children(node), inside)
    }
}
