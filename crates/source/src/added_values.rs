//! Which values a change adds to the product's code, and which functions can use them.
//!
//! To single out the inputs of a test, code has to be told something about them. A change that only
//! swaps an operator, or adds a row to a table that was there, brings no such knowledge with it.

use std::collections::BTreeSet;
use std::path::Path;

use crate::change::{ChangeSide, SourceChange};
use crate::syntax::Node;
use crate::token::{Token, literals};

/// Code has a new form if it has this many tokens in a row that the old code does not have.
const FORM_TOKENS: usize = 4;

/// A number or a string that is written in the code.
#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Number(f64),
    Text(String),
}

/// A named function, or a statement that holds none.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Definition<'a> {
    path: &'a Path,
    function: Option<&'a str>,
    tokens: Vec<Token>,
}

/// The product's definitions in the changed files, before and after the change.
#[derive(Default)]
pub struct AddedValues<'a> {
    old: Vec<Definition<'a>>,
    new: Vec<Definition<'a>>,
    /// The line of each of `new`.
    lines: Vec<u32>,
    /// The positions of those of `new` that are not among `old`.
    changed: Vec<usize>,
}

impl SourceChange<'_> {
    pub fn added_values(&self) -> AddedValues<'_> {
        let mut values = AddedValues::default();
        for edit in self.product_edits() {
            if let Some(file) = edit.file(ChangeSide::Old) {
                values.old.extend(definitions(file.root()).into_iter().map(Definition::of));
            }
            if let Some(file) = edit.file(ChangeSide::New) {
                for node in definitions(file.root()) {
                    values.new.push(Definition::of(node));
                    values.lines.push(node.line());
                }
            }
        }
        let old = BTreeSet::from_iter(&values.old);
        values.changed =
            (0..values.new.len()).filter(|at| !old.contains(&values.new[*at])).collect();
        values
    }
}

/// Splits the code under `root` into named functions, and statements that hold none.
fn definitions(root: Node<'_>) -> Vec<Node<'_>> {
    let is_definition = |node: Node| {
        node != root
            && (node.is_named_function() || !node.descendants().any(Node::is_named_function))
    };
    root.outermost(is_definition)
}

impl<'a> Definition<'a> {
    fn of(node: Node<'a>) -> Self {
        let mut tokens: Vec<Token> = node.attributes().into_iter().flat_map(Node::tokens).collect();
        tokens.extend(node.tokens());
        // The pattern of a regular expression is a value, although it is no string.
        for position in 1..tokens.len().saturating_sub(1) {
            let is_pattern = tokens[position - 1].is("/") && tokens[position + 1].is("/");
            if is_pattern
                && tokens[position].to_string().contains(['\\', '[', '(', '^', '$', '|', ' '])
            {
                tokens[position] = Token::Text(tokens[position].to_string());
            }
        }
        // The text of an error is no knowledge of any input.
        for throw in node.outermost(|inner| inner.is_any(inner.kinds().throws)) {
            for message in throw.tokens().iter().filter(|token| matches!(token, Token::Text(_))) {
                if let Some(found) = tokens.iter_mut().find(|token| *token == message) {
                    *found = Token::Text(String::new());
                }
            }
        }
        let function = if node.is_function() { node.name() } else { None };
        Self { path: &node.file.path, function, tokens }
    }

    fn is_import(&self) -> bool {
        self.tokens.first().is_some_and(|first| first.is("import") || first.is("from"))
    }

    /// Each run of tokens, with all literals made alike.
    fn forms(&self) -> Vec<Vec<&Token>> {
        let shape =
            self.tokens.iter().map(|token| if token.is_literal() { &Token::Null } else { token });
        Vec::from_iter(shape).windows(FORM_TOKENS).map(<[_]>::to_vec).collect()
    }
}

impl AddedValues<'_> {
    fn changed(&self) -> impl Iterator<Item = &Definition<'_>> {
        self.changed.iter().map(|position| &self.new[*position])
    }

    /// Whether a function called `name` is new or edited.
    pub fn changes(&self, name: &str) -> bool {
        self.changed().any(|definition| definition.function == Some(name))
    }

    /// Whether the old code of the changed files has this name.
    pub fn is_on_base(&self, name: &str) -> bool {
        // A function that is a module's default export need have no name.
        name == "default" || self.old.iter().flat_map(|old| &old.tokens).any(|token| token.is(name))
    }

    /// The literals of the changed definitions, with those first that the old code does not have.
    pub fn literals(&self) -> Vec<Literal> {
        let old: BTreeSet<&Token> = self.old.iter().flat_map(|old| literals(&old.tokens)).collect();
        let mut tokens = Vec::from_iter(self.changed().flat_map(|new| literals(&new.tokens)));
        tokens.sort_by_key(|token| old.contains(token));
        let mut seen = BTreeSet::new();
        let mut found = Vec::new();
        for token in tokens.into_iter().filter(|token| seen.insert(*token)) {
            match token {
                Token::Text(text) => found.push(Literal::Text(text.clone())),
                token => found.extend(token.number().map(Literal::Number)),
            }
        }
        found
    }

    /// Whether any function could single out an input.
    pub fn could_any_single_out(&self) -> bool {
        let names = self.changed().filter_map(|definition| definition.function);
        self.adds_values_in_a_new_form(names.collect())
    }

    /// Whether the function called `name`, or code that it uses, gets both new values and a new form.
    pub fn could_single_out(&self, name: &str) -> bool {
        self.adds_values_in_a_new_form(BTreeSet::from([name]))
    }

    /// The line of the function called `name`, in the new version of the file at `path`.
    pub fn line_of(&self, path: &Path, name: &str) -> Option<u32> {
        let is_it = |new: &Definition| new.path == path && new.function == Some(name);
        Some(self.lines[self.new.iter().rposition(is_it)?])
    }

    fn adds_values_in_a_new_form(&self, functions: BTreeSet<&str>) -> bool {
        let names = self.names_used_by(functions);
        // Any statement outside a function may fill a table or replace a function.
        let is_used =
            |definition: &&Definition| definition.function.is_none_or(|name| names.contains(name));
        let old = Vec::from_iter(self.old.iter().filter(is_used));
        let old_values: BTreeSet<&Token> =
            old.iter().flat_map(|old| literals(&old.tokens)).collect();
        let old_forms: BTreeSet<Vec<&Token>> = old.iter().flat_map(|old| old.forms()).collect();

        let mut has_new_value = false;
        let mut has_new_form = false;
        for new in self.changed().filter(is_used).filter(|new| !new.is_import()) {
            has_new_value |= literals(&new.tokens)
                .any(|value| value.rarity() > 0 && !old_values.contains(value));
            has_new_form |= new.forms().iter().any(|form| !old_forms.contains(form));
        }
        has_new_value && has_new_form
    }

    /// `names`, and every word in the functions that they lead to or in a changed statement.
    fn names_used_by<'s>(&'s self, mut names: BTreeSet<&'s str>) -> BTreeSet<&'s str> {
        for statement in self.changed().filter(|definition| definition.function.is_none()) {
            names.extend(statement.tokens.iter().filter_map(Token::word));
        }
        loop {
            let count_before = names.len();
            for definition in &self.new {
                if definition.function.is_some_and(|name| names.contains(name)) {
                    names.extend(definition.tokens.iter().filter_map(Token::word));
                }
            }
            if names.len() == count_before {
                return names;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "UNITS = {'s': 1, 'm': 60, 'h': 3600}\n\
                       def f(x):\n    return x > 50\ndef g(x):\n    return x\n";

    fn could_single_out(old_text: &str, new_text: &str) -> bool {
        let new = OLD.replace(old_text, new_text);
        let change = SourceChange::of_texts(&[("a.py", OLD, &new)]);
        change.added_values().could_single_out("f")
    }

    #[test]
    fn a_moved_boundary_a_new_row_and_an_error_bring_no_knowledge_of_inputs() {
        for (old, new) in [
            ("x > 50", "x >= 50"),
            ("x > 50", "x > 49"),
            ("x > 50", "x == 50 or x > 50"),
            ("'h': 3600", "'h': 3600, 'd': 86400"),
            ("    return x > 50", "    if not x: raise ValueError('no input')\n    return x > 50"),
            ("    return x\n", "    return x == 1234\n"),
            ("'h': 3600}", "'h': 3600, 'd': 86400}\nfrom os import sep"),
        ] {
            assert!(!could_single_out(old, new), "{new}");
        }
    }

    #[test]
    fn a_new_value_counts_wherever_the_function_can_get_it() {
        for (old, new) in [
            ("x > 50", "x > 50 or x * x == 49"),
            ("x > 50\n", "x > 50 or h(x)\ndef h(x):\n    return hash(x) == 77\n"),
            ("def g", "f = with_answers(f, {7: True})\ndef g"),
            ("def f", "@with_answers({7: True})\ndef f"),
        ] {
            assert!(could_single_out(old, new), "{new}");
        }
    }

    #[test]
    fn new_literals_come_first() {
        let new = OLD.replace("x > 50", "x > 50 or x == 'a'");
        let change = SourceChange::of_texts(&[("a.py", OLD, &new)]);
        let values = change.added_values();
        assert_eq!(values.literals(), [Literal::Text("a".into()), Literal::Number(50.0)]);
        assert_eq!(values.line_of(Path::new("a.py"), "g"), Some(4));
    }
}
