//! Questions about a parsed script, whose answers say which of its failures it deals with itself.

use tree_sitter::Node;

use crate::kind;
use crate::programs::SimpleCommand;
use crate::script_arguments::is_shell;
use crate::syntax::{Pipeline, Stage, ancestors, children, descendants, text_of, words_of};
use crate::words::CommandWords;

/// A script with the nodes of its syntax tree.
pub(crate) struct Script<'a> {
    pub(crate) text: &'a str,
    nodes: Vec<Node<'a>>,
    /// The offset of the last command that could be a check.
    last_check: Option<usize>,
}

impl<'a> Script<'a> {
    pub(crate) fn new(text: &'a str, root: Node<'a>) -> Self {
        let mut script = Self { text, nodes: descendants(root), last_check: None };
        let last_check = script.nodes.iter().rfind(|node| script.could_be_a_check(**node));
        script.last_check = last_check.map(Node::start_byte);
        script
    }

    /// The program and arguments of `node`.
    pub(crate) fn command(&self, node: Node) -> SimpleCommand {
        let mut words = CommandWords::new(self.text, 0);
        SimpleCommand { words: words_of(node).into_iter().map(|word| words.value(word)).collect() }
    }

    /// Each simple command in the script that starts `program`.
    pub(crate) fn commands_named(&self, program: &str) -> Vec<SimpleCommand> {
        let commands = self.nodes.iter().map(|node| self.command(*node));
        commands.filter(|command| command.program() == program).collect()
    }

    fn could_be_a_check(&self, node: Node) -> bool {
        let is_command = node.kind() == kind::TEST_COMMAND
            || (node.kind() == kind::COMMAND && self.command(node).could_be_a_check());
        is_command && !self.is_printed(node)
    }

    /// Whether a command after `offset` could still make the script fail on its merits.
    pub(crate) fn has_check_after(&self, offset: usize) -> bool {
        self.last_check.is_some_and(|start| start >= offset)
    }

    /// Whether a command after `node` could still make the script fail on its merits. A call of the
    /// function that holds `node` does not count.
    pub(crate) fn has_other_check_after(&self, node: Node) -> bool {
        let function =
            ancestors(node).find(|ancestor| ancestor.kind() == kind::FUNCTION_DEFINITION);
        let name = function.and_then(|function| function.child_by_field_name("name"));
        let name = name.map(|name| text_of(name, self.text));
        self.nodes.iter().any(|later| {
            later.start_byte() >= node.end_byte()
                && self.could_be_a_check(*later)
                && Some(self.command(*later).program()) != name
        })
    }

    /// Whether `node` is inside an argument of `echo` or `printf`.
    pub(crate) fn is_printed(&self, node: Node) -> bool {
        ancestors(node).any(|ancestor| self.command(ancestor).is_printing())
    }

    /// Whether `node` is inside an argument of `export`, `local`, `readonly` or `declare`.
    pub(crate) fn is_declared(&self, node: Node) -> bool {
        ancestors(node).any(|ancestor| ancestor.kind() == kind::DECLARATION_COMMAND)
    }

    /// Whether `node` does nothing but print and end well.
    pub(crate) fn is_passive(&self, node: Node) -> bool {
        descendants(node).into_iter().all(|inner| match inner.kind() {
            kind::COMMAND => self.command(inner).is_passive() || self.is_printed(inner),
            kind::VARIABLE_ASSIGNMENT | kind::TEST_COMMAND | "((" => false,
            _ => true,
        })
    }

    /// Whether the pipeline's exit code is an answer, as that of `[` or `grep` is.
    pub(crate) fn is_question(&self, pipeline: &Pipeline) -> bool {
        let node = pipeline.last().node;
        node.kind() == kind::TEST_COMMAND
            || text_of(node, self.text).starts_with("((")
            || self.command(node).is_question()
    }

    /// Whether the stage prints until its reader goes away.
    pub(crate) fn is_endless(&self, stage: &Stage) -> bool {
        let mut has_no_end = self.command(stage.node).is_endless(&self.text[stage.range.clone()]);
        if stage.node.kind() == kind::COMMAND {
            return has_no_end;
        }
        for node in descendants(stage.node) {
            let command = self.command(node);
            if command.is_endless(text_of(node, self.text)) {
                has_no_end = true;
            } else if node.kind() == kind::COMMAND && !command.is_passive() {
                return false;
            } else if node.kind() == kind::WHILE_STATEMENT
                && let Some(condition) = node.child_by_field_name("condition")
            {
                has_no_end |= matches!(self.command(condition).program(), "true" | ":");
            }
        }
        has_no_end
    }

    /// Whether the stage is a shell that reads a script with a pipeline from a here-document.
    pub(crate) fn gives_pipeline_to_shell(&self, stage: &Stage) -> bool {
        let command = self.command(stage.node);
        if !is_shell(command.program())
            || !command.arguments().iter().all(|word| word.starts_with('-'))
        {
            return false;
        }
        let statement = stage.redirections.first().and_then(Node::parent).unwrap_or(stage.node);
        descendants(statement).into_iter().any(|node| {
            matches!(node.kind(), kind::HEREDOC_BODY | kind::HERESTRING_REDIRECT)
                && text_of(node, self.text).replace("||", "").contains('|')
        })
    }

    /// Whether `node` is an `if`, all of whose branches only print and end well.
    pub(crate) fn is_passive_if(&self, node: Node) -> bool {
        let mut branches = children(node).into_iter().skip_while(|part| part.kind() != "then");
        node.kind() == kind::IF_STATEMENT && branches.all(|part| self.is_passive(part))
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

    /// The offset of a later `exit` that gives the exit code which `statement` saves.
    pub(crate) fn exit_with_saved_code(&self, statement: Node) -> Option<usize> {
        let variable = self.saved_exit_code(statement)?;
        let exit = self
            .uses_of(variable, statement.end_byte())
            .into_iter()
            .find(|node| ancestors(*node).any(|ancestor| self.command(ancestor).is_jump()));
        exit.map(|node| node.start_byte())
    }

    fn is_exit_code(&self, node: Node) -> bool {
        matches!(node.kind(), kind::SPECIAL_VARIABLE_NAME | kind::VARIABLE_NAME)
            && matches!(text_of(node, self.text), "?" | "PIPESTATUS" | "pipestatus")
    }

    /// The variable in a statement such as `code=$?`.
    fn saved_exit_code(&self, statement: Node) -> Option<&'a str> {
        let name = statement.child_by_field_name("name")?;
        let is_saved = statement.kind() == kind::VARIABLE_ASSIGNMENT
            && descendants(statement).into_iter().any(|node| self.is_exit_code(node));
        if is_saved { Some(text_of(name, self.text)) } else { None }
    }

    /// The uses of `variable` after `offset`, other than to print it.
    fn uses_of(&self, variable: &str, offset: usize) -> Vec<Node<'a>> {
        let mut uses = self.nodes.clone();
        uses.retain(|node| {
            node.start_byte() >= offset
                && matches!(node.kind(), kind::VARIABLE_NAME | kind::WORD)
                && text_of(*node, self.text) == variable
                && !self.is_printed(*node)
        });
        uses
    }

    pub(crate) fn may_kill_jobs(&self) -> bool {
        self.text.contains("kill")
    }

    /// Whether a `wait` with these arguments can be replaced by one for each job. A job can be
    /// waited for only once, so a bare `wait` is left alone beside one that names jobs.
    pub(crate) fn can_wait_for_each(&self, arguments: &[String]) -> bool {
        if arguments.is_empty() {
            self.commands_named("wait").iter().all(|wait| wait.arguments().is_empty())
        } else {
            arguments.iter().all(|word| !word.starts_with('-'))
        }
    }

    /// Two file descriptors that the script does not name. A POSIX shell has only those up to 9.
    pub(crate) fn free_descriptors(&self) -> Option<[u8; 2]> {
        let is_named = |number: &u8| {
            self.nodes.iter().any(|node| {
                let is_descriptor = node.kind() == kind::FILE_DESCRIPTOR
                    || node.parent().is_some_and(|parent| {
                        parent.kind() == kind::FILE_REDIRECT
                            || self.command(parent).program() == "flock"
                    });
                is_descriptor && text_of(*node, self.text) == number.to_string()
            })
        };
        let mut free = (3..=9).rev().filter(|number| !is_named(number));
        Some([free.next()?, free.next()?])
    }
}
