//! Walks a script, and adds calls of the functions in `functions.sh` where a failure would be lost.

mod command;
mod compound;
mod pipeline;

use std::ops::Range;

use countersign_core::Result;
use tree_sitter::{Node, Parser};

use crate::script::Script;
use crate::syntax::{Operator, Pipeline, Stage, children, descendants, pipelines};
use crate::{Purpose, refusal};

const FUNCTIONS: &str = include_str!("../functions.sh");
const MAX_NESTED_SHELLS: usize = 4;
/// Bounds the recursion over a script's tree.
const MAX_TREE_DEPTH: usize = 400;

/// What the script, as it is written, does with a command's exit code.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// It becomes the exit code of what is around it, or the script deals with it.
    Used,
    /// It chooses a branch, and either answer may be the good one.
    Tested,
    /// Nothing reads it.
    Lost,
    /// The script says that it does not matter, as in `rm x || true; tests`.
    Ignored,
}

/// Where in the script a command stands.
#[derive(Clone, Copy)]
struct Place {
    fate: Fate,
    in_subshell: bool,
    in_substitution: bool,
    /// It is in a substitution whose exit code nothing reads, as in `test -z "$(a | b)"`.
    in_argument: bool,
}

impl Place {
    /// Nothing inside an ignored command counts.
    fn with(self, fate: Fate) -> Self {
        if self.fate == Fate::Ignored { self } else { Self { fate, ..self } }
    }

    fn subshell(self) -> Self {
        Self { in_subshell: true, ..self.with(Fate::Used) }
    }
}

struct Edit {
    range: Range<usize>,
    text: String,
    /// It serves only the other edits, so a script that has none of those stays as it is.
    is_auxiliary: bool,
}

struct Rewriter<'a> {
    script: Script<'a>,
    purpose: Purpose,
    depth: usize,
    edits: Vec<Edit>,
    /// Which background jobs are looked at when the script ends, as `_cs_count_jobs` takes it.
    jobs_to_count: Option<&'static str>,
}

/// `depth` is the number of shells that the script is inside of.
pub(crate) fn rewrite(text: &str, purpose: Purpose, depth: usize) -> Result<String> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the parser");
    let tree = parser.parse(text, None).expect("the parser has a language and no time limit");
    let root = tree.root_node();
    if root.has_error() || depth > MAX_NESTED_SHELLS || is_too_deep(root) {
        if text.trim().replace("&&", "").replace(">&", "").contains(['|', ';', '&', '\n']) {
            return Err(refusal("its shell syntax is wrong or too unusual to follow"));
        }
        return Ok(text.to_owned());
    }
    let script = Script::new(text, root);
    let mut rewriter = Rewriter { script, purpose, depth, edits: Vec::new(), jobs_to_count: None };
    let top =
        Place { fate: Fate::Used, in_subshell: false, in_substitution: false, in_argument: false };
    rewriter.block(&children(root), top)?;
    Ok(rewriter.finish())
}

fn is_too_deep(root: Node) -> bool {
    let mut level = vec![root];
    for _ in 0..MAX_TREE_DEPTH {
        level = level.into_iter().flat_map(children).collect();
    }
    !level.is_empty()
}

impl Rewriter<'_> {
    fn finish(mut self) -> String {
        let text = self.script.text;
        if self.jobs_to_count.is_none() && self.edits.iter().all(|edit| edit.is_auxiliary) {
            return text.to_owned();
        }
        let mut rewritten = String::new();
        for line in FUNCTIONS.lines().map(str::trim) {
            if !line.is_empty() && !line.starts_with('#') {
                rewritten += line;
                rewritten += " ";
            }
        }
        // Edits at one place stay in the order in which they were made.
        self.edits.sort_by_key(|edit| edit.range.start);
        let mut written = 0;
        for edit in &self.edits {
            // An expansion in a nested shell's script goes with that whole word.
            if edit.range.start >= written {
                rewritten += &text[written..edit.range.start];
                rewritten += &edit.text;
                written = edit.range.end;
            }
        }
        rewritten += &text[written..];
        if let Some(which) = self.jobs_to_count {
            rewritten += &format!("\n_cs_count_jobs {which}");
        }
        rewritten + "\n_cs_exit"
    }

    fn replace(&mut self, range: Range<usize>, text: impl Into<String>) {
        self.edits.push(Edit { range, text: text.into(), is_auxiliary: false });
    }

    fn insert(&mut self, place: usize, text: impl Into<String>) {
        self.replace(place..place, text);
    }

    fn replace_if_rewritten(&mut self, range: Range<usize>, text: &str) {
        self.edits.push(Edit { range, text: text.to_owned(), is_auxiliary: true });
    }

    /// Statements that run one after another, with the tokens between them.
    fn block(&mut self, nodes: &[Node], place: Place) -> Result<()> {
        // In `tests; code=$?; cleanup; exit $code`, the script has chosen what counts.
        let mut cleanup_end = 0;
        for (index, statement) in nodes.iter().enumerate() {
            if !statement.is_named() {
                continue;
            }
            let rest = &nodes[index + 1..];
            if let Some(ampersand) = rest.first().filter(|token| token.kind() == "&") {
                self.background_job(*statement, *ampersand, place)?;
                continue;
            }
            let fate = match rest.iter().find(|node| node.is_named()) {
                None => place.fate,
                Some(next) if self.script.uses_exit_code(*next) => Fate::Used,
                Some(_) if statement.end_byte() < cleanup_end => Fate::Ignored,
                Some(_) => Fate::Lost,
            };
            self.statement(*statement, place.with(fate))?;
            cleanup_end = self.script.exit_with_saved_code(*statement).unwrap_or(cleanup_end);
        }
        Ok(())
    }

    fn background_job(&mut self, statement: Node, ampersand: Node, place: Place) -> Result<()> {
        let is_waited_for = !self.script.calls_of("wait").is_empty();
        // A server is stopped by the script, or by us when the script has ended.
        let is_stopped = self.script.text.contains("kill");
        let fate = if is_stopped && !is_waited_for { Fate::Ignored } else { Fate::Used };
        self.statement(statement, place.subshell().with(fate))?;
        let after = ampersand.end_byte();
        self.replace_if_rewritten(after..after, " _cs_jobs=\"$_cs_jobs $!\"; ");
        if !is_waited_for && !is_stopped && place.fate != Fate::Ignored {
            // With nothing else to do, the job is the command itself, and would be ended half done.
            let is_all_there_is = !self.script.has_check_after(after);
            if is_all_there_is && place.in_subshell {
                return Err(refusal("it starts a job in a subshell and does not wait for it"));
            }
            self.jobs_to_count = Some(if is_all_there_is { "all" } else { "ended" });
        }
        Ok(())
    }

    /// Pipelines that `&&` and `||` join.
    fn statement(&mut self, statement: Node, place: Place) -> Result<()> {
        let all = pipelines(statement);
        for (index, pipeline) in all.iter().enumerate() {
            let rest = &all[index..];
            if place.fate == Fate::Lost && self.is_retried_check(rest) {
                self.insert(pipeline.negation.unwrap_or(pipeline.range().start), "{ ");
                self.pipeline(pipeline, place.with(Fate::Used))?;
                self.insert(pipeline.range().end, "; _cs_count_try; }");
            } else {
                self.pipeline(pipeline, place.with(self.fate_of_first(rest, place.fate)))?;
            }
        }
        Ok(())
    }

    /// Whether these begin as in `tests && break`, and nothing later looks at how the loop ended.
    fn is_retried_check(&self, pipelines: &[Pipeline]) -> bool {
        let [first, second, ..] = pipelines else { return false };
        self.purpose == Purpose::Check
            && first.operator == Some(Operator::And)
            && self.script.call(second.last().node).program() == "break"
            && !self.script.has_check_after(first.range().end)
    }

    /// What becomes of the first pipeline's failure, if that of all of them has the fate `whole`.
    fn fate_of_first(&self, pipelines: &[Pipeline], whole: Fate) -> Fate {
        let [first, second, ..] = pipelines else { return whole };
        let script = &self.script;
        if first.operator == Some(Operator::And) {
            let next = script.call(second.last().node);
            // In work, `cat old && echo found` asks a question too.
            let is_incidental = self.purpose == Purpose::Work
                && first.stages.len() == 1
                && !script.call(first.last().node).could_be_a_check();
            let is_condition = script.is_question(first) || next.is_jump() || is_incidental;
            let has_more_to_do = self.purpose == Purpose::Work
                || script.has_check_after(first.range().end)
                || matches!(next.program(), "break" | "continue")
                || !script.is_passive(second.last().node);
            if is_condition && has_more_to_do {
                return Fate::Tested;
            }
        }
        let Some(before_or) = pipelines.iter().position(|it| it.operator == Some(Operator::Or))
        else {
            return whole;
        };
        let Some(fallback) = pipelines.get(before_or + 1) else { return whole };
        if !fallback.stages.iter().all(|stage| script.is_passive(stage.node)) {
            Fate::Used
        } else if self.purpose == Purpose::Work || script.has_check_after(fallback.range().end) {
            Fate::Ignored
        } else {
            Fate::Lost
        }
    }

    fn pipeline(&mut self, pipeline: &Pipeline, place: Place) -> Result<()> {
        let is_counted = place.fate == Fate::Lost && self.needs_counting(pipeline);
        if is_counted {
            self.insert(pipeline.negation.unwrap_or(pipeline.range().start), "{ ");
        }
        if pipeline.stages.len() > 1 {
            self.stages(pipeline, place)?;
        } else if pipeline.negation.is_some() {
            self.stage(pipeline.last(), place.with(Fate::Used))?;
        } else {
            self.stage(pipeline.last(), place)?;
        }
        if is_counted {
            self.insert(pipeline.range().end, "; _cs_count; }");
        }
        Ok(())
    }

    /// The exit code of a compound command is counted at the commands inside it.
    fn needs_counting(&self, pipeline: &Pipeline) -> bool {
        if pipeline.stages.len() > 1 || pipeline.negation.is_some() {
            return true;
        }
        let node = pipeline.last().node;
        match node.kind() {
            "command" => {
                let call = self.script.call(node);
                let only_shows = self.purpose == Purpose::Work && call.is_passive();
                !call.may_fail() && !only_shows
            }
            "subshell" | "test_command" => true,
            "variable_assignment" | "variable_assignments" => {
                let last = descendants(node).into_iter().rfind(|inner| inner.kind() == "command");
                last.is_some_and(|command| !self.script.call(command).is_question())
            }
            _ => false,
        }
    }

    fn stage(&mut self, stage: &Stage, place: Place) -> Result<()> {
        let node = stage.node;
        let parts = children(node);
        match node.kind() {
            "command" => self.command(stage, place)?,
            "subshell" => self.block(&parts, place.subshell())?,
            "compound_statement" if parts[0].kind() == "{" => self.block(&parts, place)?,
            "if_statement" => self.branches(node, place)?,
            "while_statement" | "for_statement" | "c_style_for_statement" => {
                self.repetition(node, place)?;
            }
            "case_statement" => self.cases(node, place)?,
            "function_definition" => {
                if let Some(body) = node.child_by_field_name("body") {
                    self.statement(body, place.with(Fate::Used))?;
                }
            }
            "variable_assignment" | "variable_assignments" => {
                self.substitutions(node, place, false)?;
            }
            _ => self.substitutions(node, place, true)?,
        }
        for redirection in &stage.redirections {
            self.substitutions(*redirection, place, true)?;
        }
        Ok(())
    }
}
