//! Tells an edit of nothing but comments and layout from one that can change behaviour.

use crate::change::{ChangeSide, FileEdit};
use crate::syntax::Node;

impl FileEdit<'_> {
    /// Whether the file is edited, and only in its comments, docstrings and layout.
    pub fn only_changes_comments(&self) -> bool {
        let (old_text, new_text) = (self.old_text(), self.new_text());
        if self.old.is_none() || self.new.is_none() || old_text == new_text {
            return false;
        }
        match (self.file(ChangeSide::Old), self.file(ChangeSide::New)) {
            (Some(old), Some(new)) => structure(old.root()) == structure(new.root()),
            _ => code_lines(&old_text) == code_lines(&new_text),
        }
    }
}

/// Each node of the code, with its text if it has no parts, and otherwise with their number. That
/// number shows a statement which moves out of a block, although no token changes.
fn structure(root: Node<'_>) -> Vec<(usize, &str)> {
    // In JavaScript, a string that stands alone at the start can be a directive.
    let is_prose =
        |node: Node| node.is_comment() || (node.is_docstring() && !node.text().contains("use "));
    let mut nodes = Vec::new();
    for node in root.walk(|node| node.is_string() || is_prose(node)) {
        if is_prose(node) {
            continue;
        }
        if node != root && (node.is_leaf() || node.is_string()) {
            nodes.push((0, node.text()));
        } else {
            nodes.push((node.children().into_iter().filter(|child| !is_prose(*child)).count(), ""));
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
            ("a.sh", "echo 1\n", "# Fixed.\necho 1\n".to_owned(), true),
            ("a.sh", "echo 1\n", "#!/bin/sh\necho 1\n".to_owned(), false),
        ] {
            let change = SourceChange::of_texts(&[(path, old, &new)]);
            assert_eq!(change.edits[0].only_changes_comments(), expected, "{new}");
        }
    }
}
