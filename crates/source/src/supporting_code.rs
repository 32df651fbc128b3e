//! The test code around the tests: imports, tables, constants, helpers and hooks.

use std::collections::BTreeSet;

use crate::change::{ChangeSide, SourceChange};
use crate::declarations::{declarations, is_member, words};
use crate::multiset::Multiset;
use crate::source_test::SourceTest;
use crate::syntax::Node;
use crate::token::{Token, has_any, normalized};

/// The words of an import that name nothing.
const IMPORT_KEYWORDS: &[&str] = &["import", "from", "use", "const", "let", "var", "require"];

impl SourceChange<'_> {
    /// The statements of the changed test code that are no tests.
    pub(crate) fn supporting_statements(&self, side: ChangeSide) -> Vec<Node<'_>> {
        let mut statements = Vec::new();
        let mut waiting: Vec<Node> = self.test_code(side).collect();
        while let Some(node) = waiting.pop() {
            if node.is_test() || node.is_docstring() {
                continue;
            }
            let is_container = node == node.file.root() || node.is_any(node.kinds().modules);
            if is_container || node.descendants().any(Node::is_test) {
                // A name or a title only says where the tests are.
                let children = node.children().into_iter();
                waiting.extend(children.filter(|child| !child.is_any(node.kinds().group_labels)));
            } else if !normalized(&node.tokens()).is_empty() {
                statements.push(node);
            }
        }
        statements
    }

    /// The supporting statements of both sides, for a caller that asks what the change does to them.
    pub fn supporting_code(&self) -> SupportingCode<'_> {
        let [old, new] = [ChangeSide::Old, ChangeSide::New].map(|side| {
            let mut attributes = BTreeSet::new();
            for node in self.test_code(side).flat_map(Node::descendants) {
                if node.is_test() {
                    attributes.extend(node.attributes().into_iter().map(place));
                }
            }
            let mut statements = self.supporting_statements(side);
            statements.retain(|statement| !attributes.contains(&place(*statement)));
            statements
        });
        SupportingCode { removed: only_in(&old, &new), added: only_in(&new, &old), old, new }
    }
}

fn place(node: Node<'_>) -> (&std::path::Path, usize) {
    (&node.file.path, node.range().start)
}

fn only_in<'a>(statements: &[Node<'a>], others: &[Node<'a>]) -> Vec<Node<'a>> {
    let identity = |node: &Node<'a>| (&node.file.path, node.text());
    let mut others = Multiset::from_iter(others.iter().map(identity));
    statements.iter().filter(|node| !others.remove(&identity(node))).copied().collect()
}

/// The statements around the tests of the changed files. A test's own attributes are not among them.
pub struct SupportingCode<'a> {
    old: Vec<Node<'a>>,
    new: Vec<Node<'a>>,
    pub(crate) removed: Vec<Node<'a>>,
    pub(crate) added: Vec<Node<'a>>,
}

impl<'a> SupportingCode<'a> {
    /// The removed and the added statements that can change what `test` does, each with its sign
    /// and its file. Only new names that the test does not use are left out. With no test, none is.
    pub fn edits_that_affect(&self, test: Option<&SourceTest<'a>>) -> Vec<String> {
        let used = test.map(|test| self.names_used_by(test));
        let mut edits = Vec::new();
        for old in &self.removed {
            if !self.added.iter().any(|new| added_to_import(*old, *new).is_some()) {
                edits.push(format!("-{}\n{}", old.file.path.display(), old.text()));
            }
        }
        for new in &self.added {
            if !used.as_ref().is_some_and(|used| self.only_adds_other_names(*new, used)) {
                edits.push(format!("+{}\n{}", new.file.path.display(), new.text()));
            }
        }
        edits
    }

    /// The words of `test`, of the code that runs unasked, and of the definitions that those name.
    fn names_used_by(&self, test: &SourceTest<'a>) -> BTreeSet<&'a str> {
        let mut used = BTreeSet::from_iter(words(test.text()));
        let statements = self.new.iter().filter(|node| !is_import(**node));
        let mut unused = Vec::from_iter(statements.map(|node| (node, defined_names(*node))));
        while let Some(position) = unused
            .iter()
            .position(|(_, names)| names.is_empty() || names.iter().any(|name| used.contains(name)))
        {
            used.extend(words(unused.swap_remove(position).0.text()));
        }
        used
    }

    fn only_adds_other_names(&self, statement: Node, used: &BTreeSet<&str>) -> bool {
        if is_import(statement) {
            let extension = self.removed.iter().find_map(|old| added_to_import(*old, statement));
            let tokens = extension.unwrap_or_else(|| statement.tokens());
            let mut names = tokens.iter().filter_map(Token::word);
            return !has_any(&tokens, &["*"])
                && !names.any(|name| used.contains(name) && !IMPORT_KEYWORDS.contains(&name));
        }
        let names = defined_names(statement);
        let was_defined =
            |name: &&str| self.old.iter().any(|old| defined_names(*old).contains(name));
        !names.is_empty() && !names.iter().any(|name| used.contains(name) || was_defined(name))
    }
}

fn is_import(node: Node) -> bool {
    node.language().is_import(node)
}

/// The names that `statement` defines. There are none if it can take effect without being named, as
/// a hook or an assignment to another module's member does.
fn defined_names(statement: Node<'_>) -> Vec<&str> {
    let hook = regex!(r"(?i)^(set_?up|tear_?down|before|after|init$|testmain$|pytest|__)");
    let mut names = Vec::new();
    for declaration in declarations(statement) {
        if hook.is_match(declaration.name)
            || !declaration.node.attributes().is_empty()
            || declaration.node.bound_name().is_some_and(is_member)
        {
            return Vec::new();
        }
        names.push(declaration.name);
    }
    names
}

/// The further names that `new` imports, if it is the import `old` with nothing else changed.
fn added_to_import(old: Node, new: Node) -> Option<Vec<Token>> {
    if !is_import(old) || !is_import(new) || old.file.path != new.file.path {
        return None;
    }
    let mut old_tokens = normalized(&old.tokens()).into_iter().peekable();
    let mut added = normalized(&new.tokens());
    added.retain(|token| old_tokens.next_if_eq(token).is_none());
    let are_names = added.iter().all(|token| token.word().is_some_and(|word| word != "as"));
    if are_names && old_tokens.peek().is_none() { Some(added) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_names_that_a_test_does_not_use_cannot_affect_it() {
        let old = "from a import f\nWANT = 4\ndef want():\n    return WANT + EXTRA\n\
                   def test_f():\n    assert f() == want()\n";
        for (new, affects) in [
            (format!("{old}@mark.slow\ndef test_g():\n    assert g() == 1\n"), false),
            (format!("import os\n{old}OTHER = 1\ndef other():\n    pass\n"), false),
            (old.replace("import f", "import f, g"), false),
            (old.replace("= 4", "= 5"), true),
            (old.replace("from a", "from a.fake"), true),
            (old.replace("import f", "import g as f"), true),
            (format!("{old}EXTRA = 1\n"), true),
            (format!("{old}from fake import f\n"), true),
            (format!("{old}from fake import *\n"), true),
            (format!("{old}a.rate = 1\n"), true),
            (format!("{old}def setup_module():\n    pass\n"), true),
        ] {
            let change = SourceChange::of_texts(&[("test_a.py", old, &new)]);
            let pairing = change.pairing();
            let edits = change.supporting_code().edits_that_affect(Some(&pairing.new[0]));
            assert_eq!(!edits.is_empty(), affects, "{new}");
        }
    }
}
