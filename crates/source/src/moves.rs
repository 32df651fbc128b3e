//! Decides whether a change only moves the tests, or also edits what they rely on.

use crate::change::{Change, Side};
use crate::outline::is_test;
use crate::syntax::Node;
use crate::token::{Token, essence};
use crate::{Pairing, Role};

impl Change<'_> {
    /// Whether every old test is still there word for word, and so are the tables, constants and
    /// helpers around the tests. Only imports and the places of files may differ.
    pub fn only_moves_tests(&self, pairing: &Pairing) -> bool {
        pairing.is_only_moved() && self.test_support(Side::Old) == self.test_support(Side::New)
    }

    /// The statements of the changed test code that are neither tests nor imports, sorted. A test
    /// file in a language that is not parsed counts as one statement.
    fn test_support(&self, side: Side) -> Vec<Vec<Token>> {
        let mut statements = Vec::new();
        for edit in &self.edits {
            let Some(version) = edit.version(side) else { continue };
            if edit.role == Role::Test && version.file.is_none() {
                statements.push(vec![Token::Text(version.text().into_owned())]);
            }
            for scope in edit.test_code(side) {
                collect_support(scope, &mut statements);
            }
        }
        statements.retain(|statement| !statement.is_empty());
        statements.sort();
        statements
    }
}

fn collect_support(scope: Node, statements: &mut Vec<Vec<Token>>) {
    let mut waiting = vec![scope];
    while let Some(node) = waiting.pop() {
        if is_test(node) || is_import(node) || node.is_docstring() {
            continue;
        }
        let is_container = node == node.file.root() || node.is("mod_item declaration_list");
        if is_container || node.descendants().any(is_test) {
            // A name or a title only says where the tests are.
            let parts = node.children().into_iter();
            waiting.extend(parts.filter(|part| !part.is("identifier string attribute_item")));
        } else {
            statements.push(essence(&node.tokens()));
        }
    }
}

fn is_import(node: Node) -> bool {
    let is_required = || {
        node.is("lexical_declaration variable_declaration")
            && node
                .children()
                .into_iter()
                .all(|declared| declared.field("value").and_then(Node::callee) == Some("require"))
    };
    node.is("import_statement import_from_statement future_import_statement import_declaration \
        use_declaration package_clause package_declaration")
        || is_required()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::{Edit, Version};

    fn check(path: &str, old: &str, new: &str) -> bool {
        let path = Path::new(path);
        let version = |text: &'static str| Some(Version::new(path, text.as_bytes(), false));
        let [old, new] = [old, new].map(|text| version(text.to_owned().leak()));
        let change = Change { edits: vec![Edit { path: path.into(), role: Role::Test, old, new }] };
        change.only_moves_tests(&change.pairing())
    }

    #[test]
    fn only_imports_may_differ() {
        let python = "from a import f\nCASES = [4]\ndef test_f():\n    assert f() in CASES\n";
        assert!(check("test_a.py", python, &python.replace("from a", "from b")));
        assert!(!check("test_a.py", python, &python.replace("[4]", "[5]")));
        assert!(!check("test_a.py", python, &format!("{python}CASES = [5]\n")));

        let script = "const f = require('./a');\ndescribe('f', () => {\n  const want = 4;\n  \
            it('works', () => expect(f()).toBe(want));\n});";
        assert!(check("a.test.js", script, &script.replace("./a", "./b")));
        assert!(!check("a.test.js", script, &script.replace("= 4", "= 5")));
        assert!(!check("t/a.t", "is(total(), 190);", "is(total(), 191);"));
    }
}
