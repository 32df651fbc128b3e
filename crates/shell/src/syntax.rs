//! Parses a script, and groups a statement's commands as a shell does.
//!
//! The parser binds a redirection to all that comes before it, so that `a && b 2>&1 | c` becomes
//! `(a && b) 2>&1 | c`. Only the order of its commands and operators is relied on.

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use crate::kind;

pub(crate) fn parse(script: &str) -> Tree {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar fits the parser");
    parser.parse(script, None).expect("the parser has a language and no time limit")
}

/// The nodes around `node`, the innermost first.
pub(crate) fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

pub(crate) fn text_of<'a>(node: Node, script: &'a str) -> &'a str {
    &script[node.byte_range()]
}

/// The children of `node`, with keywords and operators but without comments.
pub(crate) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).filter(|child| child.kind() != kind::COMMENT).collect()
}

/// `root` and all that is inside it, in the order of the text.
pub(crate) fn descendants(root: Node) -> Vec<Node> {
    let mut found = Vec::new();
    let mut waiting = vec![root];
    while let Some(node) = waiting.pop() {
        found.push(node);
        waiting.extend(children(node).into_iter().rev());
    }
    found
}

/// The name and the arguments of a simple command.
pub(crate) fn words_of(command: Node) -> Vec<Node> {
    let mut words = Vec::new();
    if command.kind() == kind::COMMAND {
        words.extend(command.child_by_field_name("name"));
        words.extend(command.children_by_field_name("argument", &mut command.walk()));
    }
    words
}

/// One command of a pipeline, simple or compound.
pub(crate) struct Stage<'t> {
    pub(crate) node: Node<'t>,
    pub(crate) redirections: Vec<Node<'t>>,
    /// The command's text with its redirections, but without the body of a here-document.
    pub(crate) range: Range<usize>,
}

/// The `&&` or `||` between two pipelines.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ListOperator {
    And,
    Or,
}

/// One or more commands with `|` between them.
#[derive(Default)]
pub(crate) struct Pipeline<'t> {
    /// The offset of the pipeline's `!`, if it has one.
    pub(crate) negation: Option<usize>,
    pub(crate) stages: Vec<Stage<'t>>,
    /// The operator that joins this pipeline to the next.
    pub(crate) operator: Option<ListOperator>,
}

impl<'t> Pipeline<'t> {
    pub(crate) fn last(&self) -> &Stage<'t> {
        self.stages.last().expect("`pipelines` gives none that is empty")
    }

    /// The offset at which the pipeline starts, with its `!`.
    pub(crate) fn start(&self) -> usize {
        self.negation.unwrap_or(self.range().start)
    }

    /// The pipeline's text, without its `!`.
    pub(crate) fn range(&self) -> Range<usize> {
        self.stages[0].range.start..self.last().range.end
    }
}

/// The pipelines of a statement, which `&&` and `||` join.
pub(crate) fn pipelines(statement: Node) -> Vec<Pipeline> {
    let mut pipelines = vec![Pipeline::default()];
    add_commands(statement, &mut pipelines);
    pipelines.retain(|pipeline| !pipeline.stages.is_empty());
    pipelines
}

/// Adds the commands and operators of `node` to the last pipeline, or starts further ones.
fn add_commands<'t>(node: Node<'t>, pipelines: &mut Vec<Pipeline<'t>>) {
    let Some(current) = pipelines.last_mut() else { return };
    match node.kind() {
        "|" | "|&" => {}
        "!" => current.negation = Some(node.start_byte()),
        "&&" | "||" => {
            current.operator =
                Some(if node.kind() == "&&" { ListOperator::And } else { ListOperator::Or });
            pipelines.push(Pipeline::default());
        }
        kind::LIST | kind::PIPELINE | kind::NEGATED_COMMAND => {
            for child in children(node) {
                add_commands(child, pipelines);
            }
        }
        kind::REDIRECTED_STATEMENT if node.child_by_field_name("body").is_some() => {
            let parts = children(node);
            add_commands(parts[0], pipelines);
            for redirection in &parts[1..] {
                add_redirection(*redirection, pipelines);
            }
        }
        _ => {
            current.stages.push(Stage { node, redirections: Vec::new(), range: node.byte_range() });
        }
    }
}

/// Adds a redirection to the last stage. The parser puts the rest of the line inside a
/// here-document's redirection, so that can add further stages too.
fn add_redirection<'t>(redirection: Node<'t>, pipelines: &mut Vec<Pipeline<'t>>) {
    let parts = match redirection.kind() {
        kind::HEREDOC_REDIRECT => children(redirection),
        _ => vec![redirection],
    };
    let mut is_rest_of_line = false;
    for part in parts {
        is_rest_of_line |= matches!(part.kind(), kind::PIPELINE | "&&" | "||");
        if matches!(part.kind(), kind::HEREDOC_BODY | kind::HEREDOC_END) {
            break;
        } else if is_rest_of_line {
            add_commands(part, pipelines);
        } else if let Some(stage) = pipelines.last_mut().and_then(|last| last.stages.last_mut()) {
            stage.range.end = part.end_byte();
            stage.redirections.push(part);
        }
    }
}
