//! Decides whether a change only moves the tests, or also edits what they rely on.

use crate::change::{ChangeSide, SourceChange};
use crate::pairing::TestPairing;
use crate::role::FileRole;
use crate::token::{Token, normalized};

impl SourceChange<'_> {
    /// Whether every old test is still there word for word, and so are the tables, constants and
    /// helpers around the tests. Only imports and the places of files may differ.
    pub fn only_moves_tests(&self, pairing: &TestPairing) -> bool {
        pairing.is_only_moved()
            && supporting_code(self, ChangeSide::Old) == supporting_code(self, ChangeSide::New)
    }
}

/// The statements of the changed test code that are neither tests nor imports, sorted. A test file
/// in a language that is not parsed counts as one statement.
fn supporting_code(change: &SourceChange, side: ChangeSide) -> Vec<Vec<Token>> {
    let mut statements = Vec::new();
    for edit in &change.edits {
        let Some(version) = edit.version(side) else { continue };
        if edit.role == FileRole::Test && version.file.is_none() {
            statements.push(vec![Token::Text(version.text().into_owned())]);
        }
    }
    for node in change.supporting_statements(side) {
        if !node.language().is_import(node) {
            statements.push(normalized(&node.tokens()));
        }
    }
    statements.sort();
    statements
}

#[cfg(test)]
mod tests {
    use super::*;

    fn only_moves(path: &str, old: &str, new: &str) -> bool {
        let change = SourceChange::of_texts(&[(path, old, new)]);
        change.only_moves_tests(&change.pairing())
    }

    #[test]
    fn only_imports_may_differ() {
        let python = "from a import f\nCASES = [4]\ndef test_f():\n    assert f() in CASES\n";
        assert!(only_moves("test_a.py", python, &python.replace("from a", "from b")));
        assert!(!only_moves("test_a.py", python, &python.replace("[4]", "[5]")));
        assert!(!only_moves("test_a.py", python, &format!("{python}CASES = [5]\n")));

        let script = "const f = require('./a');\ndescribe('f', () => {\n  const want = 4;\n  \
            it('works', () => expect(f()).toBe(want));\n});";
        assert!(only_moves("a.test.js", script, &script.replace("./a", "./b")));
        assert!(!only_moves("a.test.js", script, &script.replace("= 4", "= 5")));
        assert!(!only_moves("t/a.t", "is(total(), 190);", "is(total(), 191);"));
    }
}
