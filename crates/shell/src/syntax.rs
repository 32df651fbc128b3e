//! Groups a statement's commands as a shell does.
//!
//! The parser binds a redirection to all that comes before it, so that `a && b 2>&1 | c` becomes
//! `(a && b) 2>&1 | c`. Only the order of its commands and operators is relied on.

use std::ops::Range;

use tree_sitter::Node;

pub(crate) fn text_of<'a>(node: Node, script: &'a str) -> &'a str {
    &script[node.byte_range()]
}

pub(crate) fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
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
    if command.kind() == "command" {
        words.extend(command.child_by_field_name("name"));
        words.extend(command.children_by_field_name("argument", &mut command.walk()));
    }
    words
}

/// One command of a pipeline, simple or compound.
pub(crate) struct Stage<'t> {
    pub(crate) node: Node<'t>,
    pub(crate) redirections: Vec<Node<'t>>,
    /// With its redirections, but without the body of a here-document.
    pub(crate) range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    And,
    Or,
}

/// One or more commands with `|` between them.
#[derive(Default)]
pub(crate) struct Pipeline<'t> {
    /// Where its `!` is.
    pub(crate) negation: Option<usize>,
    pub(crate) stages: Vec<Stage<'t>>,
    /// What joins it to the next one.
    pub(crate) operator: Option<Operator>,
}

impl<'t> Pipeline<'t> {
    pub(crate) fn last(&self) -> &Stage<'t> {
        self.stages.last().expect("`pipelines` gives none that is empty")
    }

    /// Without its `!`.
    pub(crate) fn range(&self) -> Range<usize> {
        self.stages[0].range.start..self.last().range.end
    }
}

/// The pipelines of a statement, which `&&` and `||` join.
pub(crate) fn pipelines(statement: Node) -> Vec<Pipeline> {
    let mut all = vec![Pipeline::default()];
    add(statement, &mut all);
    all.retain(|pipeline| !pipeline.stages.is_empty());
    all
}

fn add<'t>(node: Node<'t>, all: &mut Vec<Pipeline<'t>>) {
    let Some(current) = all.last_mut() else { return };
    match node.kind() {
        "|" | "|&" => {}
        "!" => current.negation = Some(node.start_byte()),
        "&&" | "||" => {
            current.operator = Some(if node.kind() == "&&" { Operator::And } else { Operator::Or });
            all.push(Pipeline::default());
        }
        "list" | "pipeline" | "negated_command" => {
            for child in children(node) {
                add(child, all);
            }
        }
        "redirected_statement" if node.child_by_field_name("body").is_some() => {
            let parts = children(node);
            add(parts[0], all);
            for redirection in &parts[1..] {
                add_redirection(*redirection, all);
            }
        }
        _ => {
            current.stages.push(Stage { node, redirections: Vec::new(), range: node.byte_range() });
        }
    }
}

/// The parser puts the rest of the line inside a here-document's redirection.
fn add_redirection<'t>(redirection: Node<'t>, all: &mut Vec<Pipeline<'t>>) {
    let parts = match redirection.kind() {
        "heredoc_redirect" => children(redirection),
        _ => vec![redirection],
    };
    let mut is_rest_of_line = false;
    for part in parts {
        is_rest_of_line |= matches!(part.kind(), "pipeline" | "&&" | "||");
        if matches!(part.kind(), "heredoc_body" | "heredoc_end") {
            break;
        } else if is_rest_of_line {
            add(part, all);
        } else if let Some(stage) = all.last_mut().and_then(|last| last.stages.last_mut()) {
            stage.range.end = part.end_byte();
            stage.redirections.push(part);
        }
    }
}
