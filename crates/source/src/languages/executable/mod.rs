//! Finds the lines of a file that can be run, and writes the variant of a Go or Java file that
//! reports which of them ran.
//!
//! A line can be run if it has a word of a statement. Comments, brackets, keywords such as `else`,
//! types and the inside of a long string are no such words.

mod go;
mod java;
mod javascript;
mod python;
mod rust;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::change::{ChangeSide, FileEdit};
use crate::family::LanguageFamily;
use crate::grammar::DeclaredNames;
use crate::languages::parse_source;
use crate::syntax::{Node, SourceFile, Splice};

/// Keywords that only give a statement its shape.
const SHAPE_WORDS: [&str; 9] =
    ["else", "try", "finally", "do", "default", "export", "unsafe", "async", "move"];

/// A line that can be run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CodeLine {
    /// Counted from 1.
    pub number: u32,
    /// The first and the last line of its statement, without the statements inside that.
    pub statement: (u32, u32),
    /// Where each of its words starts, in bytes from the start of the line.
    pub columns: Vec<u32>,
}

/// What a node is to the question of which lines ran.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It runs as a whole, apart from the statements inside it.
    Statement,
    /// It does not run itself, but statements inside it do. A function is one.
    Declaration,
    /// Nothing in it runs. A type is one.
    Ignored,
    /// It belongs to the statement or declaration around it.
    Part,
}

/// What is known about running the lines of one language.
struct Rules {
    /// The role of a node, given that node and its parent.
    role: fn(Node, Node) -> Role,
    /// `None` if the language is measured without editing its source.
    probes: Option<Probes>,
    #[cfg_attr(not(test), expect(dead_code, reason = "only the test of the names reads it"))]
    declared: DeclaredNames,
}

/// How a language's statements are made to report that they ran. No edit moves a line.
struct Probes {
    /// The edits that report a statement, given that statement and its parent.
    report: fn(Node, Node, &ProbeTarget) -> Vec<Splice>,
    /// The edits that define what those call.
    define: fn(&SourceFile, &ProbeTarget) -> Vec<Splice>,
}

/// Where the probes of one file report.
pub struct ProbeTarget {
    /// A name for the code that is added. No other file of the program may be given the same.
    pub name: String,
    /// A probe makes the folder whose path is this, followed by its statement's first line.
    pub prefix: String,
    /// The folder that is made when a program with this file starts, where a language can tell.
    pub loaded: String,
}

/// A statement with the lines of its own tokens.
struct Statement<'a> {
    node: Node<'a>,
    parent: Node<'a>,
    last_line: u32,
    /// The line and the column of each word.
    words: Vec<(u32, u32)>,
}

fn rules(family: LanguageFamily) -> Option<&'static Rules> {
    match family {
        LanguageFamily::Go => Some(&go::RULES),
        LanguageFamily::JavaScript => Some(&javascript::RULES),
        LanguageFamily::Jvm => Some(&java::RULES),
        LanguageFamily::Python => Some(&python::RULES),
        LanguageFamily::Rust => Some(&rust::RULES),
        _ => None,
    }
}

impl FileEdit<'_> {
    /// Those of the new version's lines `numbers` that can be run, without inline tests. It is
    /// `None` if that is not known for this language, or if the parser does not understand them.
    pub fn code_lines(&self, numbers: &BTreeSet<u32>) -> Option<Vec<CodeLine>> {
        let file = self.file(ChangeSide::New)?;
        let rules = rules(file.language.facts().family)?;
        for error in file.root().outermost(Node::is_error) {
            if numbers.range(error.line()..=error.last_line()).next().is_some() {
                return None;
            }
        }
        let mut lines: BTreeMap<u32, CodeLine> = BTreeMap::new();
        for Statement { node, last_line, words, .. } in statements(file, rules) {
            for (number, column) in words {
                if !numbers.contains(&number) {
                    continue;
                }
                let statement = (node.line(), last_line);
                let new = CodeLine { number, statement, columns: Vec::new() };
                let line = lines.entry(number).or_insert(new);
                // Of several statements on a line, the first decides whether the line is reached.
                if line.columns.first().is_some_and(|first| column < *first) {
                    line.statement = statement;
                }
                line.columns.insert(line.columns.partition_point(|other| *other < column), column);
            }
        }
        Some(lines.into_values().collect())
    }
}

/// The text of a Go or Java file in which the statements of `lines` report that they ran.
pub fn with_probes(
    path: &Path,
    text: &str,
    lines: &[CodeLine],
    target: &ProbeTarget,
) -> Option<String> {
    let file = parse_source(path, text.as_bytes())?;
    let rules = rules(file.language.facts().family)?;
    let probes = rules.probes.as_ref()?;
    let first_lines: BTreeSet<u32> = lines.iter().map(|line| line.statement.0).collect();
    let mut splices = Vec::new();
    for Statement { node, parent, .. } in statements(&file, rules) {
        if first_lines.contains(&node.line()) {
            splices.extend((probes.report)(node, parent, target));
        }
    }
    splices.extend((probes.define)(&file, target));
    Some(file.spliced(splices))
}

/// Every statement of the file's product code, the outer ones first.
fn statements<'a>(file: &'a SourceFile, rules: &Rules) -> Vec<Statement<'a>> {
    let tests = file.inline_tests();
    let mut statements: Vec<Statement> = Vec::new();
    // Each node waits with its parent, and with the position of its statement.
    let mut waiting = Vec::new();
    for child in file.root().all_children().into_iter().rev() {
        waiting.push((child, file.root(), None));
    }
    while let Some((node, parent, mut owner)) = waiting.pop() {
        if node.is_comment() || tests.contains(&node) {
            continue;
        }
        let role = if node.is_named() { (rules.role)(node, parent) } else { Role::Part };
        match role {
            Role::Ignored => continue,
            Role::Declaration => owner = None,
            Role::Statement => {
                owner = Some(statements.len());
                let last_line = node.line();
                statements.push(Statement { node, parent, last_line, words: Vec::new() });
            }
            Role::Part => {}
        }
        if !node.is_leaf() && !node.is_string() {
            waiting.extend(node.all_children().into_iter().rev().map(|child| (child, node, owner)));
        } else if let Some(statement) = owner.and_then(|position| statements.get_mut(position))
            && !node.text().trim().is_empty()
        {
            statement.last_line = node.last_line();
            if is_word(node) {
                statement.words.push((node.line(), node.column()));
            }
        }
    }
    statements
}

fn is_word(token: Node) -> bool {
    let text = token.text();
    let is_shape = !token.is_named() && SHAPE_WORDS.contains(&text);
    token.is_string() || (!is_shape && text.contains(|c: char| c.is_alphanumeric() || c == '_'))
}

/// `text` as a string literal of Go or Java.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
