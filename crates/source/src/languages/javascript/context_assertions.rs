//! The assertions that AVA and tape give each test in its parameter, such as `t.is(a, b)`.

use super::grammar::{field, kind};
use crate::inject::UnequalNumbers;
use crate::languages::common::injection::{FailingForms, failing_form};
use crate::source_test::SourceTest;
use crate::syntax::Node;
use crate::text::first_segment;

/// The name that tests give their parameter.
const CONTEXT: &str = "t";

#[rustfmt::skip]
const FORMS: FailingForms = &[
    (&["is", "deepEqual"], "CALL(Number(SMALLER), LARGER)"),
    (&["not", "notDeepEqual"], "CALL(SMALLER, SMALLER)"),
    (&["true", "truthy", "assert"], "CALL(SMALLER > LARGER)"),
    (&["false", "falsy"], "CALL(SMALLER < LARGER)"),
    (&["like"], "CALL({ n: SMALLER }, { n: LARGER })"),
    (&["regex"], "CALL('SMALLER', /LARGER/)"),
    (&["notRegex"], "CALL('SMALLER', /SMALLER/)"),
    (&["throws"], "CALL(() => SMALLER)"),
    (&["notThrows"], "CALL(() => { throw new Error('SMALLER'); })"),
    (&["fail"], "CALL('SMALLER')"),
];
/// The assertions that have no failing form.
const OTHERS: [&str; 3] = ["throwsAsync", "notThrowsAsync", "snapshot"];

/// If `call` is such an assertion, the function whose parameter it uses.
pub(super) fn owner(call: Node) -> Option<Node> {
    let (receiver, name) = call.callee()?.split_once('.')?;
    let is_known = OTHERS.contains(&name) || FORMS.iter().any(|(names, _)| names.contains(&name));
    if receiver != CONTEXT || !is_known {
        return None;
    }
    // Other things are called `t` too, such as Babel's types and the item of a `map`.
    let function = call.ancestors().find(|node| node.is_function() && takes_context(*node))?;
    let given_to = function.ancestors().nth(1).and_then(Node::callee).map(first_segment);
    let is_for_a_test = matches!(given_to, Some("test" | "it" | CONTEXT));
    if is_for_a_test || function.is(kind::function_declaration) { Some(function) } else { None }
}

fn takes_context(function: Node) -> bool {
    let first = function
        .field(field::parameter)
        .or_else(|| function.field(field::parameters)?.children().into_iter().next());
    first.is_some_and(|first| first.text().split(':').next().map(str::trim) == Some(CONTEXT))
}

/// One of the test's own kinds of such assertions, in a form that cannot hold.
///
/// A failure counts even if it is caught, so a second kind in one test would prove nothing. The
/// test's line and the seed choose the kind, which spreads the kinds over the tests.
pub(super) fn failing_assertion(test: &SourceTest, numbers: UnequalNumbers) -> Option<String> {
    let mut forms = Vec::new();
    for assertion in &test.assertions {
        if owner(assertion.node).is_some_and(|function| function.body() == test.body) {
            forms.extend(failing_form(FORMS, assertion.node.callee()?, numbers));
        }
    }
    forms.sort();
    forms.dedup();
    let choice = (numbers.smaller as usize + test.line() as usize).checked_rem(forms.len())?;
    Some(forms.swap_remove(choice))
}
