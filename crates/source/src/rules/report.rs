//! How the rules word and place their findings.

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::shorten;

use crate::syntax::Node;

/// A flag at the first line of `node`.
pub(super) fn flag(rule: Rule, node: Node, message: String) -> Finding {
    Finding::new(Level::Flag, rule, node.file.path.display(), node.line(), message)
}

/// Code on one short line, in backticks.
pub(super) fn quote(code: &str) -> String {
    let words: Vec<&str> = code.split_whitespace().take(60).collect();
    format!("`{}`", shorten(&words.join(" "), 120))
}
