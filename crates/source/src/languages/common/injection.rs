//! Writes failing assertions, and puts them at the start of a test.

use crate::inject::UnequalNumbers;
use crate::source_test::SourceTest;
use crate::syntax::{Node, Splice};
use crate::text::last_segment;

/// Assertions that two values are equal.
#[rustfmt::skip]
const EQUALITY_ASSERTIONS: &[&str] = &[
    "assertEqual", "assertAlmostEqual", "assertIs", "assert_eq", "equal", "strictEqual",
    "deepEqual", "deepStrictEqual",
];
/// Assertions that one value is true.
const TRUTH_ASSERTIONS: &[&str] = &["assert", "assertTrue", "ok"];

/// The arguments with which a call of `callee` cannot hold, if it is a well-known assertion.
pub(crate) fn failing_arguments(callee: &str, numbers: UnequalNumbers) -> Option<String> {
    let UnequalNumbers { smaller, larger } = numbers;
    let name = last_segment(callee);
    if callee.contains('(') {
        None
    } else if EQUALITY_ASSERTIONS.contains(&name) {
        Some(format!("{smaller}, {larger}"))
    } else if TRUTH_ASSERTIONS.contains(&name) {
        // A type checker may refuse `==` between two different literals.
        Some(format!("{smaller} > {larger}"))
    } else {
        None
    }
}

/// One failing assertion for each kind that `test` uses. `rewrite` gives the failing form of an
/// assertion, if it knows one. If it knows none of them, the result is `fallback` alone.
pub(crate) fn rewrite_assertions(
    test: &SourceTest,
    fallback: &str,
    rewrite: impl Fn(Node) -> Option<String>,
) -> Vec<String> {
    let mut distinct = Vec::new();
    for assertion in &test.assertions {
        if let Some(failing) = rewrite(assertion.node)
            && !distinct.contains(&failing)
        {
            distinct.push(failing);
        }
    }
    if distinct.is_empty() {
        distinct.push(fallback.to_owned());
    }
    distinct
}

/// Inserts `statement` at the start of a block in braces. Where the block's first statement has a
/// line of its own, so does the new one, followed by `line_end`: a test command may check the
/// formatting too.
pub(crate) fn prepend_statement(block: Node, statement: &str, line_end: &str) -> Splice {
    let after_brace = block.range().start + 1;
    let first = block.statements().first().map_or(after_brace, |first| first.range().start);
    match block.file.text[after_brace..first].rsplit_once('\n') {
        Some((_, indent)) if indent.trim().is_empty() => {
            Splice::insert(first, format!("{statement}{line_end}\n{indent}"))
        }
        _ => Splice::insert(after_brace, format!(" {statement};")),
    }
}
