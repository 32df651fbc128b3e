//! A word's value, where some of it is known only when the script runs.

use tree_sitter::Node;

use crate::kind;
use crate::syntax::{children, text_of};

/// A piece of a text that holds placeholders.
#[derive(Debug, PartialEq)]
pub enum TextPart<'a> {
    Text(&'a str),
    Placeholder(usize),
}

/// A word that stands for a value which is not known yet. To a shell it is an ordinary word, so it
/// comes through a rewriting unchanged. Placeholders of different namespaces do not get mixed up.
pub fn placeholder(namespace: &str, number: usize) -> String {
    format!("{}{number}_", prefix(namespace))
}

fn prefix(namespace: &str) -> String {
    format!("countersign_placeholder_{namespace}_")
}

/// Splits `text` into the placeholders of `namespace` and the text between them.
pub fn split_at_placeholders<'a>(text: &'a str, namespace: &str) -> Vec<TextPart<'a>> {
    let prefix = prefix(namespace);
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once(&prefix)
        && let Some((number, after)) = after.split_once('_')
        && let Ok(number) = number.parse()
    {
        parts.extend([TextPart::Text(before), TextPart::Placeholder(number)]);
        rest = after;
    }
    parts.push(TextPart::Text(rest));
    parts.retain(|part| *part != TextPart::Text(""));
    parts
}

/// Reads the words of one command, and writes them again.
pub(crate) struct CommandWords<'a> {
    script: &'a str,
    namespace: String,
    /// The source of each expansion, by the number of its placeholder.
    expansions: Vec<&'a str>,
}

impl<'a> CommandWords<'a> {
    /// Prepares to read words of `script`. `depth` is the number of shells around it.
    pub(crate) fn new(script: &'a str, depth: usize) -> Self {
        Self { script, namespace: format!("depth{depth}"), expansions: Vec::new() }
    }

    /// The word without its quotes, and with a placeholder for each expansion.
    pub(crate) fn value(&mut self, word: Node) -> String {
        let source = text_of(word, self.script);
        if ["$SHELL", "${SHELL}", "$BASH", "${BASH}"].contains(&source.trim_matches('"')) {
            return "sh".to_owned();
        }
        let mut plain = String::new();
        self.write_plain(word, &mut plain);
        match shlex::split(&plain).as_deref() {
            Some([value]) => value.clone(),
            _ => plain,
        }
    }

    /// Writes the word with only such quotes as `shlex` knows.
    fn write_plain(&mut self, node: Node, plain: &mut String) {
        let source = text_of(node, self.script);
        match node.kind() {
            kind::SIMPLE_EXPANSION
            | kind::EXPANSION
            | kind::COMMAND_SUBSTITUTION
            | kind::ARITHMETIC_EXPANSION => {
                // The parser counts the spaces before an expansion in a string as part of it.
                let expansion = source.trim_start();
                *plain += &source[..source.len() - expansion.len()];
                *plain += &placeholder(&self.namespace, self.expansions.len());
                self.expansions.push(expansion);
            }
            kind::ANSI_C_STRING => *plain += &quote(&ansi_c_value(&source[2..source.len() - 1])),
            _ => {
                let mut written = node.start_byte();
                for child in children(node) {
                    *plain += &self.script[written..child.start_byte()];
                    self.write_plain(child, plain);
                    written = child.end_byte();
                }
                *plain += &self.script[written..node.end_byte()];
            }
        }
    }

    /// A word whose value is `value`, with the expansions in the place of their placeholders.
    pub(crate) fn source(&self, value: &str) -> String {
        let mut source = String::new();
        for part in split_at_placeholders(value, &self.namespace) {
            match part {
                TextPart::Text(text) => source += &quote(text),
                TextPart::Placeholder(number) => {
                    source += &format!("\"{}\"", self.expansions.get(number).unwrap_or(&""));
                }
            }
        }
        source
    }
}

/// Quotes `text` without a backslash, which would be taken away between backticks.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r#"'"'"'"#))
}

/// The value of bash's `$'...'`. An escape that gives a character by its number stays as it is.
fn ansi_c_value(text: &str) -> String {
    let pieces = text.split(r"\\").map(|piece| {
        piece.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\'", "'").replace("\\\"", "\"")
    });
    pieces.collect::<Vec<_>>().join("\\")
}
