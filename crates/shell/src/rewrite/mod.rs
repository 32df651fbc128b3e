//! Walks a script, and adds calls of the functions in `functions.sh` where a failure would be lost.

mod context;
mod edits;
mod pipeline;
mod refusal;

use countersign_core::Result;
use tracing::debug;
use tree_sitter::Node;

use self::context::{
    CommandContext, ExitCodeUse, Substitution, is_retried_check, needs_counting, use_of_first,
};
use self::edits::{JobsToCount, ScriptEdits};
use self::pipeline::wrap_pipeline;
use self::refusal::{has_several_commands, refusal, refuse_hidden_commands};
use crate::kind;
use crate::programs::SimpleCommand;
use crate::purpose::Purpose;
use crate::script::Script;
use crate::script_arguments::{Dialect, scripts_in};
use crate::syntax::{Pipeline, Stage, children, parse, pipelines, words_of};
use crate::words::CommandWords;

const MAX_NESTED_SHELLS: usize = 4;
/// The recursion over a script's tree is bounded by refusing a deeper one.
const MAX_TREE_DEPTH: usize = 400;

/// Rewrites the scripts among a command's words. `depth` is the number of shells around them.
pub(crate) fn rewrite_words(
    words: &[String],
    purpose: Purpose,
    depth: usize,
) -> Result<Vec<String>> {
    let command = SimpleCommand { words: words.to_vec() };
    if purpose == Purpose::Check && command.finds_and_ignores_a_check() {
        return Err(refusal(
            "`find` ignores the exit code of an `-exec` that ends in `;`, unlike `+`",
        ));
    }
    let mut rewritten = command.words;
    for (index, dialect) in scripts_in(words) {
        match dialect {
            Dialect::Posix => rewritten[index] = rewrite_script(&words[index], purpose, depth)?,
            Dialect::Other if has_several_commands(&words[index]) => {
                return Err(refusal(
                    "it has a pipeline or a list for a shell other than sh or bash",
                ));
            }
            Dialect::Other => {}
        }
    }
    Ok(rewritten)
}

fn rewrite_script(text: &str, purpose: Purpose, depth: usize) -> Result<String> {
    let tree = parse(text);
    let root = tree.root_node();
    if root.has_error() || depth > MAX_NESTED_SHELLS || is_too_deep(root) {
        if text.trim().replace("&&", "").replace(">&", "").contains(['|', ';', '&', '\n']) {
            return Err(refusal("its shell syntax is wrong or too unusual to follow"));
        }
        debug!(depth, "a script that cannot be followed is left alone, as it can lose no failure");
        return Ok(text.to_owned());
    }
    let script = Script::new(text, root);
    let mut rewriter = Rewriter { script, purpose, depth, edits: ScriptEdits::default() };
    rewriter.visit_block(&children(root), CommandContext::TOP)?;
    Ok(rewriter.edits.apply(text))
}

fn is_too_deep(root: Node) -> bool {
    let mut level = vec![root];
    for _ in 0..MAX_TREE_DEPTH {
        level = level.into_iter().flat_map(children).collect();
    }
    !level.is_empty()
}

/// Visits every command of one script, and collects the edits that it needs.
struct Rewriter<'a> {
    script: Script<'a>,
    purpose: Purpose,
    /// The number of shells around the script.
    depth: usize,
    edits: ScriptEdits,
}

impl Rewriter<'_> {
    /// Visits statements that run one after another. `nodes` include the tokens between them.
    fn visit_block(&mut self, nodes: &[Node], context: CommandContext) -> Result<()> {
        // In `tests; code=$?; cleanup; exit $code`, the script has chosen what counts.
        let mut cleanup_end = 0;
        for (index, statement) in nodes.iter().enumerate() {
            if !statement.is_named() {
                continue;
            }
            let rest = &nodes[index + 1..];
            if let Some(ampersand) = rest.first().filter(|token| token.kind() == "&") {
                self.visit_background_job(*statement, *ampersand, context)?;
                continue;
            }
            let exit_code = match rest.iter().find(|node| node.is_named()) {
                None => context.exit_code,
                Some(next) if self.script.uses_exit_code(*next) => ExitCodeUse::Used,
                Some(_) if statement.end_byte() < cleanup_end => ExitCodeUse::Ignored,
                Some(_) => ExitCodeUse::Lost,
            };
            self.visit_statement(*statement, context.with(exit_code))?;
            cleanup_end = self.script.exit_with_saved_code(*statement).unwrap_or(cleanup_end);
        }
        Ok(())
    }

    fn visit_background_job(
        &mut self,
        statement: Node,
        ampersand: Node,
        context: CommandContext,
    ) -> Result<()> {
        let is_waited_for = !self.script.commands_named("wait").is_empty();
        // A server is stopped by the script, or by us when the script has ended.
        let is_stopped = self.script.may_kill_jobs();
        let exit_code =
            if is_stopped && !is_waited_for { ExitCodeUse::Ignored } else { ExitCodeUse::Used };
        self.visit_statement(statement, context.subshell().with(exit_code))?;
        let after = ampersand.end_byte();
        self.edits.replace_if_rewritten(after..after, " _cs_jobs=\"$_cs_jobs $!\"; ");
        if is_waited_for || is_stopped || context.exit_code == ExitCodeUse::Ignored {
            return Ok(());
        }
        if self.script.has_check_after(after) {
            self.edits.jobs_to_count = Some(JobsToCount::Ended);
        } else if context.in_subshell {
            return Err(refusal("it starts a job in a subshell and does not wait for it"));
        } else {
            // With nothing else to do, the job is the command itself, and would be ended half done.
            self.edits.jobs_to_count = Some(JobsToCount::All);
        }
        Ok(())
    }

    /// Visits the pipelines that `&&` and `||` join.
    fn visit_statement(&mut self, statement: Node, context: CommandContext) -> Result<()> {
        let list = pipelines(statement);
        for (index, pipeline) in list.iter().enumerate() {
            let rest = &list[index..];
            if context.exit_code == ExitCodeUse::Lost
                && is_retried_check(&self.script, self.purpose, rest)
            {
                self.edits.insert(pipeline.start(), "{ ");
                self.visit_pipeline(pipeline, context.with(ExitCodeUse::Used))?;
                self.edits.insert(pipeline.range().end, "; _cs_count_try; }");
            } else {
                let exit_code = use_of_first(&self.script, self.purpose, rest);
                self.visit_pipeline(
                    pipeline,
                    context.with(exit_code.unwrap_or(context.exit_code)),
                )?;
            }
        }
        Ok(())
    }

    fn visit_pipeline(&mut self, pipeline: &Pipeline, context: CommandContext) -> Result<()> {
        let is_counted = context.exit_code == ExitCodeUse::Lost
            && needs_counting(&self.script, self.purpose, pipeline);
        if is_counted {
            self.edits.insert(pipeline.start(), "{ ");
        }
        if pipeline.stages.len() > 1 {
            let wrapper = wrap_pipeline(&self.script, pipeline, context)?;
            self.edits.insert(pipeline.range().start, wrapper.before);
            for (stage, wrapper) in pipeline.stages.iter().zip(wrapper.stages) {
                self.edits.insert(stage.range.start, wrapper.before);
                self.visit_stage(stage, wrapper.context)?;
                self.edits.insert(stage.range.end, wrapper.after);
            }
            self.edits.insert(pipeline.range().end, wrapper.after);
        } else if pipeline.negation.is_some() {
            self.visit_stage(pipeline.last(), context.with(ExitCodeUse::Used))?;
        } else {
            self.visit_stage(pipeline.last(), context)?;
        }
        if is_counted {
            self.edits.insert(pipeline.range().end, "; _cs_count; }");
        }
        Ok(())
    }

    fn visit_stage(&mut self, stage: &Stage, context: CommandContext) -> Result<()> {
        let node = stage.node;
        let parts = children(node);
        match node.kind() {
            kind::COMMAND => self.visit_simple_command(stage, context)?,
            kind::SUBSHELL => self.visit_block(&parts, context.subshell())?,
            kind::COMPOUND_STATEMENT if parts[0].kind() == "{" => {
                self.visit_block(&parts, context)?
            }
            kind::IF_STATEMENT => self.visit_if(node, context)?,
            kind::WHILE_STATEMENT | kind::FOR_STATEMENT | kind::C_STYLE_FOR_STATEMENT => {
                self.visit_loop(node, context)?
            }
            kind::CASE_STATEMENT => self.visit_case(node, context)?,
            kind::FUNCTION_DEFINITION => {
                if let Some(body) = node.child_by_field_name("body") {
                    self.visit_statement(body, context.with(ExitCodeUse::Used))?;
                }
            }
            kind::VARIABLE_ASSIGNMENT | kind::VARIABLE_ASSIGNMENTS => {
                self.visit_substitutions(node, context, Substitution::Assigned)?
            }
            _ => self.visit_substitutions(node, context, Substitution::Argument)?,
        }
        for redirection in &stage.redirections {
            self.visit_substitutions(*redirection, context, Substitution::Argument)?;
        }
        Ok(())
    }

    /// Rewrites a command that ends the script, waits for its jobs or starts another shell.
    fn visit_simple_command(&mut self, stage: &Stage, context: CommandContext) -> Result<()> {
        let nodes = words_of(stage.node);
        let Some(name) = nodes.first().map(Node::byte_range) else { return Ok(()) };
        let purpose =
            if context.exit_code == ExitCodeUse::Ignored { Purpose::Work } else { self.purpose };
        refuse_hidden_commands(&self.script, stage, purpose)?;

        let command = self.script.command(stage.node);
        let replaces_shell = command.program() == "exec" && nodes.len() > 1 && !context.in_subshell;
        if replaces_shell {
            let start = stage.range.start;
            self.edits.replace_if_rewritten(start..start, "{ _cs_exit_if_failed; ");
        } else if command.program() == "exit" && !context.in_subshell {
            self.edits.replace_if_rewritten(name, "_cs_exit");
        } else if command.program() == "wait" && self.script.can_wait_for_each(command.arguments())
        {
            // A job that the script has killed ends with a code over 128.
            let highest = if self.script.may_kill_jobs() { 128 } else { 255 };
            self.edits.replace(name, format!("_cs_wait {highest}"));
        }

        let mut words = CommandWords::new(self.script.text, self.depth);
        let values: Vec<String> = nodes.iter().map(|node| words.value(*node)).collect();
        let rewritten = rewrite_words(&values, purpose, self.depth + 1)?;
        for (index, node) in nodes.iter().enumerate() {
            if rewritten[index] != values[index] {
                self.edits.replace(node.byte_range(), words.source(&rewritten[index]));
            }
        }
        self.visit_substitutions(stage.node, context, Substitution::Argument)?;
        if replaces_shell {
            self.edits.replace_if_rewritten(stage.range.end..stage.range.end, "; }");
        }
        Ok(())
    }

    /// Visits an `if`, or its `elif` or `else`.
    fn visit_if(&mut self, node: Node, context: CommandContext) -> Result<()> {
        let parts = children(node);
        let is_clause = |part: &Node| matches!(part.kind(), kind::ELIF_CLAUSE | kind::ELSE_CLAUSE);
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
            self.visit_pipeline(pipeline, context.with(ExitCodeUse::Lost))?;
        } else {
            self.visit_block(condition, context.with(ExitCodeUse::Tested))?;
        }
        self.visit_block(&parts[body_start..body_end], context)?;
        for clause in parts.iter().filter(|part| is_clause(part)) {
            self.visit_if(*clause, context)?;
        }
        Ok(())
    }

    fn visit_loop(&mut self, node: Node, context: CommandContext) -> Result<()> {
        let mut header = children(node);
        let Some(body) = header.pop() else { return Ok(()) };
        if node.kind() == kind::WHILE_STATEMENT {
            self.visit_block(&header, context.with(ExitCodeUse::Tested))?;
        } else {
            for part in header {
                self.visit_substitutions(part, context, Substitution::Argument)?;
            }
        }
        // A loop keeps only the exit code of its last round.
        self.visit_block(&children(body), context.with(ExitCodeUse::Lost))
    }

    fn visit_case(&mut self, node: Node, context: CommandContext) -> Result<()> {
        for part in children(node) {
            if part.kind() == kind::CASE_ITEM {
                let item = children(part);
                let body_start = item.iter().position(|token| token.kind() == ")").unwrap_or(0);
                self.visit_block(&item[body_start..], context)?;
            } else {
                self.visit_substitutions(part, context, Substitution::Argument)?;
            }
        }
        Ok(())
    }

    /// Visits the commands in `$(...)`, backticks and `<(...)` anywhere in `node`.
    fn visit_substitutions(
        &mut self,
        node: Node,
        context: CommandContext,
        substitution: Substitution,
    ) -> Result<()> {
        if !matches!(node.kind(), kind::COMMAND_SUBSTITUTION | kind::PROCESS_SUBSTITUTION) {
            for child in children(node) {
                self.visit_substitutions(child, context, substitution)?;
            }
            return Ok(());
        }
        let mut inside = CommandContext { substitution: Some(substitution), ..context.subshell() };
        // `echo "$(tests)"` does nothing with the tests but print what they say.
        let is_only_printed = self.script.is_printed(node) && !self.script.has_check_after(0);
        // `export out=$(tests)` has the exit code of `export`.
        let is_only_saved =
            self.script.is_declared(node) && !self.script.has_other_check_after(node);
        if self.purpose == Purpose::Check && (is_only_printed || is_only_saved) {
            inside = inside.with(ExitCodeUse::Lost);
        }
        self.visit_block(&children(node), inside)
    }
}
