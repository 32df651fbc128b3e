//! Decides whether edited test code could change what the tests of other files see. Many runners
//! run all files in one process, where a patch or a setting outlives the test that made it.

use std::collections::BTreeSet;

use crate::change::SourceChange;
use crate::declarations::{is_member, words};
use crate::languages::state_words::state_changing_words;
use crate::pairing::TestPairing;
use crate::source_test::SourceTest;
use crate::syntax::Node;
use crate::token::has_any;

impl SourceChange<'_> {
    /// Whether some test code that the change adds, edits or removes reaches beyond its own
    /// variables: it patches, assigns to, or calls for its effect something that it did not make.
    pub fn may_change_shared_state(&self, pairing: &TestPairing) -> bool {
        let old = Vec::from_iter(pairing.old.iter().map(|(test, _)| test));
        let new = Vec::from_iter(&pairing.new);
        let helpers = old.iter().chain(&new).filter(|test| test.is_helper);
        let helpers = BTreeSet::from_iter(helpers.map(|helper| helper.name.as_str()));

        let supporting = self.supporting_code();
        let mut edited = [supporting.removed, supporting.added].concat();
        edited.retain(|node| !node.language().is_import(*node));
        edited.extend(only_in(&old, &new));
        edited.extend(only_in(&new, &old));
        edited.into_iter().any(|code| reaches_outside(code, &helpers))
    }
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
    let Some(state_words) = state_changing_words(code.language().facts().family) else {
        return true;
    };
    if has_any(&code.tokens(), state_words) {
        return true;
    }
    let mut own_names = code.local_names();
    own_names.push("this");
    let starts_with_own = |text| words(text).next().is_some_and(|name| own_names.contains(&name));
    code.descendants().any(|node| {
        if let Some(target) = node.bound_name() {
            return is_member(target) && !starts_with_own(target);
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
    fn a_test_may_work_only_on_what_it_makes() {
        for (body, expected) in [
            ("assert app.total([1]) == 2", false),
            ("cart = Cart()\n    cart.add(1)\n    cart.rate = 5", false),
            ("with pytest.raises(KeyError):\n        app.find(1)", false),
            ("app.rate = 5", true),
            ("RATES['a'] = 5", true),
            ("rate = 5\n    app.set_rate(rate)", true),
            ("settings().update(a=1)", true),
            ("done = setattr(app, 'rate', 5)", true),
            ("import app\n    module = app\n    module.rate = 5", true),
        ] {
            let text = format!("import app\ndef test_a():\n    {body}\n");
            assert_eq!(reaches("test_a.py", "", &text), expected, "{body}");
            assert_eq!(reaches("test_a.py", &text, ""), expected, "{body}");
            assert!(!reaches("test_a.py", &text, &format!("{text}CASES = [1]\n")), "{body}");
        }
    }

    #[test]
    fn code_beside_the_tests_counts_too() {
        let test = "it('a', (done) => { const app = make(); request(app).get('/').end(done) });\n";
        for (added, expected) in [
            ("const cases = [1, 2];", false),
            ("lib.total = () => 2;", true),
            ("lib.configure({ strict: false });", true),
            ("beforeEach(() => { const a = 1 });", true),
        ] {
            assert_eq!(reaches("a.test.js", "", &format!("{test}{added}")), expected, "{added}");
        }
    }
}
