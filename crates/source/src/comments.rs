//! Tells an edit of nothing but comments and layout from one that can change behaviour.

use crate::change::{ChangeSide, FileEdit};
use crate::syntax::Node;

/// How the comments begin that a compiler or an interpreter obeys.
const DIRECTIVES: [&str; 8] = [
    "#!",
    "# -*-",
    "# frozen_string_literal",
    "//go:",
    "// +build",
    "// #cgo",
    "/// <reference",
    "// @ts-",
];
/// How the comments begin that programs can read, as they can a docstring.
const DOCUMENTATION: [&str; 4] = ["///", "//!", "/**", "/*!"];
/// In JavaScript, a string that stands alone at the start can be a directive.
const STRING_DIRECTIVES: [&str; 2] = ["'use ", "\"use "];

impl FileEdit<'_> {
    /// Whether the file is edited, and only in its comments, documentation and layout.
    pub fn only_changes_comments(&self) -> bool {
        self.only_changes(|node| {
            is_comment(node) || (node.is_docstring() && !starts_with_any(node, &STRING_DIRECTIVES))
        })
    }

    /// The same without documentation, which can become a command's help or hold a test.
    pub fn only_changes_plain_comments(&self) -> bool {
        self.only_changes(|node| is_comment(node) && !starts_with_any(node, &DOCUMENTATION))
    }

    fn only_changes(&self, is_ignored: fn(Node) -> bool) -> bool {
        let (old_text, new_text) = (self.old_text(), self.new_text());
        if self.old.is_none() || self.new.is_none() || old_text == new_text {
            return false;
        }
        match (self.file(ChangeSide::Old), self.file(ChangeSide::New)) {
            (Some(old), Some(new)) => {
                structure(old.root(), is_ignored) == structure(new.root(), is_ignored)
            }
            _ => code_lines(&old_text) == code_lines(&new_text),
        }
    }
}

fn is_comment(node: Node) -> bool {
    node.is_comment() && !starts_with_any(node, &DIRECTIVES)
}

fn starts_with_any(node: Node, beginnings: &[&str]) -> bool {
    beginnings.iter().any(|beginning| node.text().starts_with(beginning))
}

/// Each node of the code, with its text if it has no parts, and otherwise with their number. That
/// number shows a statement which moves out of a block, although no token changes.
fn structure(root: Node<'_>, is_ignored: fn(Node) -> bool) -> Vec<(usize, &str)> {
    let is_whole = |node: Node| node.is_string() || node.is_comment() || is_ignored(node);
    let mut nodes = Vec::new();
    for node in root.walk(is_whole) {
        if is_ignored(node) {
            continue;
        }
        if node != root && (node.is_leaf() || is_whole(node)) {
            nodes.push((0, node.text()));
        } else {
            let parts = node.children().into_iter().filter(|child| !is_ignored(*child));
            nodes.push((parts.count(), ""));
        }
    }
    nodes
}

/// The lines of a file that is not parsed, without those that are blank or are surely comments.
fn code_lines(text: &str) -> Vec<&str> {
    let is_code = |line: &&str| {
        let first_word = line.split_whitespace().next();
        first_word.is_some_and(|word| word != "#" && word != "//")
    };
    text.lines().filter(is_code).collect()
}

#[cfg(test)]
mod tests {
    use crate::change::SourceChange;

    #[test]
    fn only_comments_docstrings_and_layout_do_not_count() {
        let python = "def f(x):\n    if x:\n        a()\n        b()\n";
        for (path, old, new, expected) in [
            ("a.py", python, format!("# Fixed.\n{python}"), true),
            ("a.py", python, python.replace("(x):", "(x):\n    \"\"\"Does it.\"\"\"\n"), true),
            ("a.py", python, python.replace("        b()", "    b()"), false),
            ("a.py", "x = 'a b'\n", "x = 'a  b'\n".to_owned(), false),
            ("a.py", python, python.to_owned(), false),
            ("a.js", "f(1);\n", "f(/* one */ 1); // now right\n".to_owned(), true),
            ("a.js", "f(1);\n", "'use strict';\nf(1);\n".to_owned(), false),
            ("a.rs", "fn f() {}\n", "/// Does it.\nfn f() {}\n".to_owned(), true),
            ("a.go", "package a\n", "//go:build linux\n\npackage a\n".to_owned(), false),
            ("a.sh", "echo 1\n", "# Fixed.\necho 1\n".to_owned(), true),
            ("a.sh", "echo 1\n", "#!/bin/sh\necho 1\n".to_owned(), false),
        ] {
            let change = SourceChange::of_texts(&[(path, old, &new)]);
            assert_eq!(change.edits[0].only_changes_comments(), expected, "{new}");
        }
    }

    #[test]
    fn documentation_is_no_plain_comment() {
        for (path, old, new, expected) in [
            ("a.py", "x = 1\n", "x = 1  # Fixed.\n", true),
            ("a.py", "x = 1\n", "'Usage: a'\nx = 1\n", false),
            ("a.rs", "/// One.\nfn f() {}\n", "/// One.\nfn f() {} // Fixed.\n", true),
            ("a.rs", "/// One.\nfn f() {}\n", "/// Two.\nfn f() {}\n", false),
        ] {
            let change = SourceChange::of_texts(&[(path, old, new)]);
            assert_eq!(change.edits[0].only_changes_plain_comments(), expected, "{new}");
        }
    }
}
