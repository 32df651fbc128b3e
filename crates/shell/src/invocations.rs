//! Lists the programs that a shell script starts, without running it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use crate::kind;
use crate::programs::program_name;
use crate::syntax::{ancestors, descendants, parse, text_of, words_of};

/// A variable is followed through at most this many of its values.
const MAX_VALUES: usize = 50;
/// A word that grows longer than this, by variables that hold each other, is no file's name.
const MAX_WORD_BYTES: usize = 4096;
/// Programs that compare their input with something, or search it.
pub const EXAMINERS: [&str; 5] = ["diff", "cmp", "grep", "egrep", "fgrep"];

/// A word by which a script reports the result of its tests.
static RESULT_WORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i)(?-u:\b)(ok|pass(ed)?|fail(ed|ures?)?|success|errors?)(?-u:\b)";
    Regex::new(pattern).expect("the pattern compiles")
});

/// One start of a program.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Invocation {
    /// The program and its arguments, without quotes. What is known only when the script runs is
    /// `*`.
    pub words: Vec<String>,
    /// The file that the program gets on its standard input.
    pub input: Option<String>,
    /// The script examines what the program prints, as a test does with the program under test.
    pub output_is_examined: bool,
    /// The last program of the pipeline in which this one is an earlier stage.
    pub piped_into: Option<String>,
}

/// Reads a script from its start to its end, and keeps track of its variables.
struct InvocationReader<'a> {
    text: &'a str,
    guess_value: fn(&str) -> String,
    /// The values that each variable has been given so far. `@` holds the positional parameters.
    variables: BTreeMap<&'a str, Vec<String>>,
    /// Some command of the script compares or searches, so output that is saved may be examined.
    examines_files: bool,
}

/// Every start of a program in `text`, in the order in which they are written.
/// `guess_value` says what stands for a variable that the script does not set.
pub fn invocations(text: &str, guess_value: fn(&str) -> String) -> Vec<Invocation> {
    let tree = parse(text);
    let mut reader =
        InvocationReader { text, guess_value, variables: BTreeMap::new(), examines_files: false };
    let nodes = descendants(tree.root_node());
    reader.examines_files = nodes.iter().any(|node| reader.examines(*node));

    let mut found = Vec::new();
    for node in nodes {
        match node.kind() {
            kind::VARIABLE_ASSIGNMENT => reader.assign(node, "name"),
            kind::FOR_STATEMENT => reader.assign(node, "variable"),
            kind::COMMAND => found.extend(reader.read_command(node)),
            _ => {}
        }
    }
    found
}

fn named_children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

impl<'a> InvocationReader<'a> {
    fn text_of(&self, node: Node) -> &'a str {
        text_of(node, self.text)
    }

    fn program_of(&self, node: Node) -> Option<&'a str> {
        if node.kind() != kind::COMMAND {
            return None;
        }
        let name = node.child_by_field_name("name")?;
        Some(program_name(self.text_of(name)))
    }

    /// Whether `node` compares or searches output. A search for `PASS` or the like does not: it
    /// reads the result of a script that did the testing itself.
    fn examines(&self, node: Node) -> bool {
        let Some(program) = self.program_of(node) else { return false };
        EXAMINERS.contains(&program)
            && !(program.ends_with("grep") && RESULT_WORD.is_match(self.text_of(node)))
    }

    /// Records the values that an assignment or a `for` loop gives its variable.
    fn assign(&mut self, node: Node, name_field: &str) {
        let Some(name) = node.child_by_field_name(name_field) else { return };
        let written = fields(node, "value");
        let mut values: Vec<String> = written.iter().flat_map(|word| self.expand(*word)).collect();
        if written.is_empty() && node.kind() == kind::FOR_STATEMENT {
            values = self.values_of("@");
        }
        values.truncate(MAX_VALUES);
        self.variables.insert(self.text_of(name), values);
    }

    fn values_of(&self, variable: &str) -> Vec<String> {
        match self.variables.get(variable) {
            Some(values) if !values.is_empty() => values.clone(),
            _ => vec![(self.guess_value)(variable)],
        }
    }

    /// The values that a word can have. There is at least one.
    fn expand(&self, word: Node) -> Vec<String> {
        let text = self.text_of(word);
        match word.kind() {
            kind::WORD | kind::NUMBER | kind::STRING_CONTENT => vec![text.to_owned()],
            kind::RAW_STRING => vec![text.trim_matches('\'').to_owned()],
            kind::SIMPLE_EXPANSION | kind::EXPANSION => {
                self.values_of(text.trim_matches(['$', '{', '}']))
            }
            kind::STRING | kind::CONCATENATION | kind::COMMAND_NAME => {
                let mut values = vec![String::new()];
                for part in named_children(word) {
                    let endings = self.expand(part);
                    let joined = values
                        .iter()
                        .filter(|start| start.len() < MAX_WORD_BYTES)
                        .flat_map(|start| endings.iter().map(move |end| format!("{start}{end}")));
                    values = joined.take(MAX_VALUES).collect();
                }
                if values.is_empty() { vec!["*".to_owned()] } else { values }
            }
            _ => vec!["*".to_owned()],
        }
    }

    /// One invocation for each value of the variables in `command`.
    fn read_command(&mut self, command: Node) -> Vec<Invocation> {
        let written = words_of(command);
        let values: Vec<Vec<String>> = written.iter().map(|word| self.expand(*word)).collect();
        if self.program_of(command) == Some("set")
            && values.get(1).is_some_and(|first| first[0] == "--")
        {
            self.variables.insert("@", values[2..].concat());
        }
        let input = self.redirection(command, "<").or_else(|| self.piped_file(command));
        let is_saved = self.redirection(command, ">").is_some_and(|file| file != "/dev/null");
        let output_is_examined = (is_saved && self.examines_files) || self.is_examined(command);

        let piped_into = self.last_stage_after(command).map(String::from);

        let mut found = Vec::new();
        for round in 0..values.iter().map(Vec::len).max().unwrap_or(0) {
            let mut words = Vec::new();
            for (node, choices) in written.iter().zip(&values) {
                let value = &choices[round % choices.len()];
                // An unquoted variable can hold a program together with its arguments.
                if self.text_of(*node).starts_with('$') {
                    words.extend(value.split_whitespace().map(String::from));
                } else {
                    words.push(value.clone());
                }
            }
            if !words.is_empty() {
                found.push(Invocation {
                    words,
                    input: input.clone(),
                    output_is_examined,
                    piped_into: piped_into.clone(),
                });
            }
        }
        found
    }

    /// The file after `operator`. The grammar hangs it on the whole list that `command` ends.
    fn redirection(&self, command: Node, operator: &str) -> Option<String> {
        let mut statement = command;
        while statement.kind() != kind::REDIRECTED_STATEMENT {
            let parent = statement.parent()?;
            let ends_parent = matches!(parent.kind(), kind::LIST | kind::PIPELINE)
                && parent.end_byte() == statement.end_byte();
            if !ends_parent && parent.kind() != kind::REDIRECTED_STATEMENT {
                return None;
            }
            statement = parent;
        }
        let redirects = fields(statement, "redirect");
        let redirect =
            redirects.into_iter().find(|node| self.text_of(*node).starts_with(operator))?;
        self.expand(redirect.child_by_field_name("destination")?).pop()
    }

    /// The file of `cat FILE | command`.
    fn piped_file(&self, command: Node) -> Option<String> {
        let before = command.prev_named_sibling()?;
        if command.parent()?.kind() != kind::PIPELINE || self.program_of(before) != Some("cat") {
            return None;
        }
        self.expand(before.child_by_field_name("argument")?).pop()
    }

    /// The last program of the pipeline in which `command` is an earlier stage.
    fn last_stage_after(&self, command: Node) -> Option<&'a str> {
        let mut node = command;
        while node.kind() != kind::PIPELINE || node.end_byte() == command.end_byte() {
            node = node.parent()?;
        }
        let last =
            named_children(node).pop().filter(|last| last.start_byte() >= command.end_byte())?;
        descendants(last).into_iter().find_map(|node| self.program_of(node))
    }

    /// Whether the output of `command` is substituted into a word, or piped into a comparison.
    fn is_examined(&self, command: Node) -> bool {
        let mut node = command;
        for parent in ancestors(command) {
            if matches!(parent.kind(), kind::COMMAND_SUBSTITUTION | kind::PROCESS_SUBSTITUTION) {
                return true;
            }
            if parent.kind() == kind::PIPELINE {
                let mut later = descendants(parent);
                later.retain(|other| other.start_byte() >= node.end_byte());
                if later.into_iter().any(|other| self.examines(other)) {
                    return true;
                }
            }
            node = parent;
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unknown(_variable: &str) -> String {
        "*".to_owned()
    }

    /// Each invocation as its words, then `<` and its input, then `?` if its output is examined.
    #[track_caller]
    fn check(script: &str, expected: &[&str]) {
        let mut found = Vec::new();
        for invocation in invocations(script, unknown) {
            let input = invocation.input.map(|file| format!(" <{file}")).unwrap_or_default();
            let mark = if invocation.output_is_examined { " ?" } else { "" };
            found.push(format!("{}{input}{mark}", invocation.words.join(" ")));
        }
        assert_eq!(found, expected);
    }

    #[test]
    fn variables_and_loops_are_followed() {
        check("d=ci; run='sh -e'; $run \"$d/a b.sh\"", &["sh -e ci/a b.sh"]);
        check("for f in a b; do sh ${f}.x; done", &["sh a.x", "sh b.x"]);
        check("$OTHER b", &["* b"]);
        check("set -- t/*; for f; do sh \"$f\"; done", &["set -- t/*", "sh t/*"]);
        check(". \"$(dirname \"$0\")/lib\"", &[". */lib", "dirname * ?"]);
    }

    #[test]
    fn the_end_of_a_pipeline_is_known_to_its_earlier_stages() {
        let calls = invocations("a 2>&1 | b | tee log > x; (c; d) | tail; e", unknown);
        let ends: Vec<_> =
            calls.iter().map(|call| call.piped_into.as_deref().unwrap_or("")).collect();
        assert_eq!(ends, ["tee", "tee", "", "tail", "tail", "", ""]);
    }

    #[test]
    fn input_and_examined_output_are_noticed() {
        check("true && sh < a; cat b | sh", &["true", "sh <a", "cat b", "sh <b"]);
        check("./tool | diff - want", &["./tool ?", "diff - want"]);
        check("./tool > out && cmp out want", &["./tool ?", "cmp out want"]);
        check("sh all > log", &["sh all"]);
        check("sh all | tail | grep -q PASS", &["sh all", "tail", "grep -q PASS"]);
    }
}
