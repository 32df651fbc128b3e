//! Writes failing assertions, and puts them at the start of a test.

use crate::inject::UnequalNumbers;
use crate::source_test::SourceTest;
use crate::syntax::{Node, Splice};
use crate::text::last_segment;

/// Well-known assertions, each row with the way to use them so that they cannot hold. In a template,
/// `CALL` stands for the assertion, and `SMALLER` and `LARGER` for the two numbers.
///
/// A template must satisfy a type checker too, so it never has `==` between two different literals.
pub(crate) type FailingForms = &'static [(&'static [&'static str], &'static str)];

/// A use of `callee` that cannot hold, if `forms` know the assertion.
pub(crate) fn failing_form(
    forms: FailingForms,
    callee: &str,
    numbers: UnequalNumbers,
) -> Option<String> {
    // Repeating a call that is a part of the callee could have any effect.
    if callee.contains('(') {
        return None;
    }
    let (_, template) = forms.iter().find(|(names, _)| names.contains(&last_segment(callee)))?;
    let with_numbers = template
        .replace("SMALLER", &numbers.smaller.to_string())
        .replace("LARGER", &numbers.larger.to_string());
    Some(with_numbers.replace("CALL", callee))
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
