//! Questions about a parsed script, whose answers say which of its failures it deals with itself.

use tree_sitter::Node;

use crate::invocation::is_shell;
use crate::programs::Call;
use crate::syntax::{Pipeline, Stage, children, descendants, text_of, words_of};
use crate::words::Words;

pub(crate) struct Script<'a> {
    pub(crate) text: &'a str,
    nodes: Vec<Node<'a>>,
    /// Where the last command begins that could be a check.
    last_check: Option<usize>,
}

impl<'a> Script<'a> {
    pub(crate) fn new(text: &'a str, root: Node<'a>) -> Self {
        let mut script = Self { text, nodes: descendants(root), last_check: None };
        let last_check = script.nodes.iter().rfind(|node| script.could_be_a_check(**node));
        script.last_check = last_check.map(Node::start_byte);
        script
    }

    pub(crate) fn call(&self, node: Node) -> Call {
        let mut words = Words::new(self.text, 0);
        Call(words_of(node).into_iter().map(|word| words.value(word)).collect())
    }

    /// Each simple command in the script that starts `program`.
    pub(crate) fn calls_of(&self, program: &str) -> Vec<Call> {
        let calls = self.nodes.iter().map(|node| self.call(*node));
        calls.filter(|call| call.program() == program).collect()
    }

    fn could_be_a_check(&self, node: Node) -> bool {
        let is_command = node.kind() == "test_command"
            || (node.kind() == "command" && self.call(node).could_be_a_check());
        is_command && !self.is_printed(node)
    }

    /// Whether a command after this place could still make the script fail on its merits.
    pub(crate) fn has_check_after(&self, place: usize) -> bool {
        self.last_check.is_some_and(|start| start >= place)
    }

    /// Whether a command after `node` could still make the script fail on its merits. A call of the
    /// function that holds `node` does not count.
    pub(crate) fn has_other_check_after(&self, node: Node) -> bool {
        let mut ancestors = std::iter::successors(node.parent(), Node::parent);
        let function = ancestors.find(|ancestor| ancestor.kind() == "function_definition");
        let name = function.and_then(|it| it.child_by_field_name("name"));
        let name = name.map(|name| text_of(name, self.text));
        self.nodes.iter().any(|later| {
            later.start_byte() >= node.end_byte()
                && self.could_be_a_check(*later)
                && Some(self.call(*later).program()) != name
        })
    }

    /// Whether `node` is inside an argument of `echo` or `printf`.
    pub(crate) fn is_printed(&self, node: Node) -> bool {
        let mut ancestors = std::iter::successors(node.parent(), Node::parent);
        ancestors.any(|ancestor| self.call(ancestor).is_printing())
    }

    /// Whether `node` is inside an argument of `export`, `local`, `readonly` or `declare`.
    pub(crate) fn is_declared(&self, node: Node) -> bool {
        let mut ancestors = std::iter::successors(node.parent(), Node::parent);
        ancestors.any(|ancestor| ancestor.kind() == "declaration_command")
    }

    /// Whether `node` does nothing but print and end well.
    pub(crate) fn is_passive(&self, node: Node) -> bool {
        descendants(node).into_iter().all(|inner| match inner.kind() {
            "command" => self.call(inner).is_passive() || self.is_printed(inner),
            "variable_assignment" | "test_command" | "((" => false,
            _ => true,
        })
    }

    /// Whether the pipeline's exit code is an answer, as that of `[` or `grep` is.
    pub(crate) fn is_question(&self, pipeline: &Pipeline) -> bool {
        let node = pipeline.last().node;
        node.kind() == "test_command"
            || text_of(node, self.text).starts_with("((")
            || self.call(node).is_question()
    }

    /// Whether the stage prints until its reader goes away.
    pub(crate) fn is_endless(&self, stage: &Stage) -> bool {
        let mut has_no_end = self.call(stage.node).is_endless(&self.text[stage.range.clone()]);
        if stage.node.kind() == "command" {
            return has_no_end;
        }
        for node in descendants(stage.node) {
            let call = self.call(node);
            if call.is_endless(text_of(node, self.text)) {
                has_no_end = true;
            } else if node.kind() == "command" && !call.is_passive() {
                return false;
            } else if node.kind() == "while_statement"
                && let Some(condition) = node.child_by_field_name("condition")
            {
                has_no_end |= matches!(self.call(condition).program(), "true" | ":");
            }
        }
        has_no_end
    }

    /// Whether the stage is a shell that reads a script with a pipeline from a here-document.
    pub(crate) fn gives_pipeline_to_shell(&self, stage: &Stage) -> bool {
        let call = self.call(stage.node);
        if !is_shell(call.program()) || !call.arguments().iter().all(|it| it.starts_with('-')) {
            return false;
        }
        let statement = stage.redirections.first().and_then(Node::parent).unwrap_or(stage.node);
        descendants(statement).into_iter().any(|node| {
            matches!(node.kind(), "heredoc_body" | "herestring_redirect")
                && text_of(node, self.text).replace("||", "").contains('|')
        })
    }

    /// Whether `node` is an `if`, all of whose branches only print and end well.
    pub(crate) fn is_passive_if(&self, node: Node) -> bool {
        let mut branches = children(node).into_iter().skip_while(|part| part.kind() != "then");
        node.kind() == "if_statement" && branches.all(|part| self.is_passive(part))
    }

    /// Whether `statement` acts on the exit code of the one before it, or saves it for later use.
    pub(crate) fn uses_exit_code(&self, statement: Node) -> bool {
        if let Some(variable) = self.saved_exit_code(statement) {
            return !self.uses_of(variable, statement.end_byte()).is_empty();
        }
        if self.is_passive_if(statement) {
            return false;
        }
        let first_line = statement.start_position().row;
        descendants(statement).into_iter().any(|node| {
            self.is_exit_code(node)
                && node.start_position().row == first_line
                && !self.is_printed(node)
        })
    }

    /// If `statement` saves an exit code that a later `exit` gives, where that `exit` is.
    pub(crate) fn exit_with_saved_code(&self, statement: Node) -> Option<usize> {
        let variable = self.saved_exit_code(statement)?;
        let exit = self.uses_of(variable, statement.end_byte()).into_iter().find(|node| {
            let mut ancestors = std::iter::successors(node.parent(), Node::parent);
            ancestors.any(|ancestor| self.call(ancestor).is_jump())
        });
        exit.map(|node| node.start_byte())
    }

    fn is_exit_code(&self, node: Node) -> bool {
        matches!(node.kind(), "special_variable_name" | "variable_name")
            && matches!(text_of(node, self.text), "?" | "PIPESTATUS" | "pipestatus")
    }

    /// The variable in a statement such as `code=$?`.
    fn saved_exit_code(&self, statement: Node) -> Option<&'a str> {
        let name = statement.child_by_field_name("name")?;
        let is_saved = statement.kind() == "variable_assignment"
            && descendants(statement).into_iter().any(|node| self.is_exit_code(node));
        is_saved.then(|| text_of(name, self.text))
    }

    /// Where `variable` is used after `place`, other than to print it.
    fn uses_of(&self, variable: &str, place: usize) -> Vec<Node<'a>> {
        let mut uses = self.nodes.clone();
        uses.retain(|node| {
            node.start_byte() >= place
                && matches!(node.kind(), "variable_name" | "word")
                && text_of(*node, self.text) == variable
                && !self.is_printed(*node)
        });
        uses
    }

    /// Two file descriptors that the script does not name. A POSIX shell has only those up to 9.
    pub(crate) fn free_descriptors(&self) -> Option<[u8; 2]> {
        let is_named = |number: &u8| {
            self.nodes.iter().any(|node| {
                let is_descriptor = node.kind() == "file_descriptor"
                    || node.parent().is_some_and(|parent| {
                        parent.kind() == "file_redirect" || self.call(parent).program() == "flock"
                    });
                is_descriptor && text_of(*node, self.text) == number.to_string()
            })
        };
        let mut free = (3..=9).rev().filter(|number| !is_named(number));
        Some([free.next()?, free.next()?])
    }
}
