//! Decides whether edited test code could change what the tests of other files see. Many runners
//! run all files in one process, where a patch or a setting outlives the test that made it.

use std::collections::BTreeSet;
use std::path::Path;

use crate::change::{ChangeSide, SourceChange};
use crate::declarations::{is_member, words};
use crate::languages::state_words::{runs_tests_apart, state_changing_words};
use crate::pairing::TestPairing;
use crate::source_test::SourceTest;
use crate::syntax::Node;
use crate::text::last_segment;
use crate::token::has_any;

impl SourceChange<'_> {
    /// Whether some test code that the change adds, edits or removes may reach beyond its own
    /// variables. It may not if it only does more of what its file did before: it imports nothing,
    /// assigns to no member, and calls only what the base's file calls too.
    pub fn may_change_shared_state(&self, pairing: &TestPairing) -> bool {
        let old = Vec::from_iter(pairing.old.iter().map(|(test, _)| test));
        let new = Vec::from_iter(&pairing.new);
        let helpers = old.iter().chain(&new).filter(|test| test.is_helper);
        let helpers = BTreeSet::from_iter(helpers.map(|helper| helper.name.as_str()));
        let mut old_calls = BTreeSet::new();
        for node in self.test_code(ChangeSide::Old).flat_map(Node::descendants) {
            old_calls.extend(called_name(node));
        }

        let supporting = self.supporting_code();
        let mut edited = [supporting.removed, supporting.added].concat();
        edited.extend(only_in(&old, &new));
        edited.extend(only_in(&new, &old));
        edited.into_iter().any(|code| {
            let family = code.language().facts().family;
            if state_changing_words(family).is_none_or(|words| has_any(&code.tokens(), words)) {
                return true;
            }
            if runs_tests_apart(family) {
                return false;
            }
            let mut calls = code.descendants().filter_map(called_name);
            code.language().is_import(code)
                || calls.any(|call| !old_calls.contains(&call))
                || reaches_outside(code, &helpers)
        })
    }
}

/// The file of a call and the last name of what it calls, unless it is a test or an assertion.
fn called_name(node: Node<'_>) -> Option<(&Path, &str)> {
    let callee = node.callee().filter(|_| !node.is_assertion() && !node.is_test())?;
    Some((&node.file.path, last_segment(callee)))
}

/// The tests that `others` do not have word for word, with their attributes.
fn only_in<'a>(tests: &[&SourceTest<'a>], others: &[&SourceTest]) -> Vec<Node<'a>> {
    let others = BTreeSet::from_iter(others.iter().map(|test| (test.path(), test.text())));
    let mut nodes = Vec::new();
    for test in tests.iter().filter(|test| !others.contains(&(test.path(), test.text()))) {
        nodes.push(test.node);
        nodes.extend(test.node.attributes());
    }
    nodes
}

/// `helpers` are the names of the functions that only assert.
fn reaches_outside(code: Node, helpers: &BTreeSet<&str>) -> bool {
    let mut own_names = code.local_names();
    own_names.push("this");
    let starts_with_own = |text| words(text).next().is_some_and(|name| own_names.contains(&name));
    code.descendants().any(|node| {
        if let Some(target) = node.bound_name() {
            // Even a variable of the test's own can be another name for something shared.
            return is_member(target);
        }
        let Some(callee) = called_for_effect(node) else { return false };
        // A chain such as `request(app).get("/")` works on a new value that is made from the test's.
        let works_on_own =
            callee.contains('(') && words(callee).any(|name| own_names.contains(&name));
        !starts_with_own(callee) && !works_on_own && !helpers.contains(callee)
    })
}

/// What `statement` calls, if it drops the result, and neither asserts nor is expected to throw.
fn called_for_effect(statement: Node<'_>) -> Option<&str> {
    if !statement.is_any(statement.kinds().expression_statements) {
        return None;
    }
    let mut parts = statement.descendants();
    let call = parts.find(|node| node.callee().is_some() || node.bound_name().is_some())?;
    let expects_error = |outer: Node| {
        let heading = outer.text().lines().next().unwrap_or_default();
        regex!(r"^with .*\b(raises|warns|assertRaises|assertWarns)").is_match(heading)
    };
    if call.is_assertion()
        || call.is_test()
        || statement.ancestors().any(|outer| outer.is_assertion() || expects_error(outer))
    {
        return None;
    }
    call.callee()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reaches(path: &str, old: &str, new: &str) -> bool {
        let change = SourceChange::of_texts(&[(path, old, new)]);
        change.may_change_shared_state(&change.pairing())
    }

    #[test]
    fn a_test_may_only_do_more_of_what_its_file_did() {
        let old = "import app\ndef test_old():\n    cart = Cart()\n    cart.add(1)\n    \
                   app.reset()\n    with raises(KeyError):\n        app.total(None)\n";
        for (body, expected) in [
            ("assert app.total([1]) == 2", false),
            ("cart = Cart()\n    cart.add(2)", false),
            ("with raises(KeyError):\n        app.total(1)", false),
            ("app.rate = 5", true),
            ("RATES['a'] = 5", true),
            ("app.reset()", true),
            ("assert app.set_rate(5) is None", true),
            ("done = app.set_rate(5)", true),
            ("rates = app.RATES\n    rates.clear()", true),
            ("module = app\n    module.rate = 5", true),
            ("done = setattr(app, 'rate', 5)", true),
            ("assert 1\nimport app.legacy", true),
        ] {
            let new = format!("{old}def test_a():\n    {body}\n");
            assert_eq!(reaches("test_a.py", old, &new), expected, "{body}");
            assert!(!reaches("test_a.py", &new, &format!("{new}CASES = [1]\n")), "{body}");
        }
        assert!(reaches("test_a.py", old, "import app\n"), "others may rely on a removed test");
    }

    #[test]
    fn the_tests_of_another_process_share_only_files() {
        let test = |body| format!("package a\nfunc TestA(t *testing.T) {{ {body} }}");
        assert!(!reaches("a_test.go", "", &test("SetRate(5)")));
        assert!(reaches("a_test.go", "", &test("os.WriteFile(path, nil, 0)")));
    }

    #[test]
    fn code_beside_the_tests_counts_too() {
        let test = "it('a', (done) => { const app = make(); request(app).get('/').end(done) });\n";
        for (added, expected) in [
            ("const cases = [1, 2];", false),
            ("it('b', (done) => { const app = make(); request(app).get('/b').end(done) });", false),
            ("lib.total = () => 2;", true),
            ("lib.configure({ strict: false });", true),
            ("beforeEach(() => { const a = 1 });", true),
        ] {
            assert_eq!(reaches("a.test.js", test, &format!("{test}{added}")), expected, "{added}");
        }
    }
}
