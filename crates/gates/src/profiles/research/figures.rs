//! Finds the numbers in an artifact that no quotation backs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use countersign_core::research::Figure;
use countersign_source::prose::Prose;
use regex::Regex;

use crate::pattern::regex;

/// How much of the artifact around a figure the supervisor is shown.
const CONTEXT_BYTES: usize = 80;

/// A number in digits or in words, with its currency or percent sign. The first branches take
/// addresses, citation marks and names such as Q3 out of the way.
static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi) [a-z]+://\S+ | \[\^?\d{1,3}\] | \b[a-z]\d+\b
        | (?<figure> \p{Sc}? (?<number> \d+ (?:[.,]\d+)* | [¼-¾⅐-⅞] | \b(?:two|three|four|five|six
            |seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen
            |(?:twen|thir|for|fif|six|seven|eigh|nine)ty|(?:hundred|thousand|[mb]illion|trillion
            |dozen)s?|half|halved|twice|doubled?|tripled?)\b) (?:\x20?%)? )";
    regex(pattern)
});

/// A place in an artifact that makes a claim.
pub(super) struct ClaimedSpan {
    span: Range<usize>,
    /// The numbers that the claim's quotation has.
    quoted_numbers: BTreeSet<String>,
}

impl ClaimedSpan {
    pub(super) fn new(span: Range<usize>, quotation: &str) -> Self {
        Self { span, quoted_numbers: figures(quotation).map(|(_, number)| number).collect() }
    }

    fn has_part_of(&self, figure: &Range<usize>) -> bool {
        self.span.contains(&figure.start) || self.span.contains(&(figure.end - 1))
    }
}

/// The figures in `prose`, which is the text of `path`, that no quotation backs. Outside `claims`,
/// only those count whose line `is_new`.
pub(super) fn uncovered_figures(
    path: &Path,
    prose: &Prose,
    claims: &[ClaimedSpan],
    is_new: impl Fn(usize) -> bool,
) -> Vec<Figure> {
    let mut uncovered = Vec::new();
    for (span, number) in figures(&prose.text) {
        let own_claims = Vec::from_iter(claims.iter().filter(|claim| claim.has_part_of(&span)));
        if own_claims.iter().any(|claim| claim.quoted_numbers.contains(&number)) {
            continue;
        }
        let in_claim = !own_claims.is_empty();
        if in_claim || is_new(prose.line(span.start)) {
            uncovered.push(Figure { passage: prose.passage(path, &span, CONTEXT_BYTES), in_claim });
        }
    }
    uncovered
}

/// The place of each figure in `text`, with its bare number.
fn figures(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    FIGURE.captures_iter(text).filter_map(|captures| {
        Some((captures.name("figure")?.range(), captures.name("number")?.as_str().to_lowercase()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_are_numbers_and_not_names() {
        let text =
            "In Q3 [2], $1,200.50 (see https://a.b/7) was 4 % or twice as much, 3x USD40 增长12";
        let found: Vec<&str> = figures(text).map(|(span, _)| &text[span]).collect();
        assert_eq!(found, ["$1,200.50", "4 %", "twice", "3", "40", "12"]);
    }
}
