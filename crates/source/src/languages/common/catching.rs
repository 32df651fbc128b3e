//! Recognises code that catches a failed assertion, so that its test goes on and passes.

use crate::grammar::Kind;
use crate::syntax::Node;
use crate::text::last_segment;

/// Whether the heading of a handler catches what a failed assertion throws.
pub(crate) fn catches_assertion_errors(heading: &str) -> bool {
    let broad = regex!(
        r"^except\s*:|^catch\s*(\(\s*\w+(:\s*\w+)?\s*\))?\s*\{"
        r"|\b(Assertion\w*|Expectation\w+|(Base)?Exception|Throwable)\b"
    );
    broad.is_match(heading)
}

/// Whether `handler` can still fail the test.
fn fails_again(handler: Node) -> bool {
    handler.descendants().any(|node| {
        node.is_any(node.kinds().throws) || node.is_assertion() || node.callee() == Some("done")
    })
}

/// Whether `child` is the body of `statement`, a `try`, and one of its handlers swallows a failure.
pub(crate) fn try_catches(statement: Node, child: Node, handler_kind: Kind) -> bool {
    let swallows = |handler: Node| {
        let heading = handler.text().lines().next().unwrap_or_default();
        handler.is(handler_kind) && catches_assertion_errors(heading) && !fails_again(handler)
    };
    statement.body() == Some(child) && statement.children().into_iter().any(swallows)
}

/// Whether `node` is a call that swallows a failure in its `child`: it runs that code elsewhere
/// and its result is dropped, or it is a promise's `catch`.
pub(crate) fn call_catches(node: Node, child: Node) -> bool {
    match node.callee().map(last_segment) {
        Some("catch_unwind" | "spawn") => node.parent().is_some_and(|parent| {
            parent.is_any(node.kinds().expression_statements) || parent.text().starts_with("let _ ")
        }),
        Some("catch") => {
            node.any_field(node.fields().called) == Some(child)
                && !node.arguments().into_iter().any(fails_again)
        }
        _ => false,
    }
}
