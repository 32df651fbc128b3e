//! Finds the numbers in an artifact that no quotation backs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use countersign_core::research::Figure;
use countersign_source::prose::Prose;
use regex::Regex;

const CONTEXT_BYTES: usize = 80;

/// Its first branch takes addresses, citation marks and names such as Q3 out of the way.
static FIGURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi) [a-z]+://\S+ | \[\^?\d{1,3}\] | \b[a-z]\d+\b
        | (?<figure> \p{Sc}? (?<number> \d+ (?:[.,]\d+)* | [¼-¾⅐-⅞] | \b(?:two|three|four|five|six
            |seven|eight|nine|ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen
            |(?:twen|thir|for|fif|six|seven|eigh|nine)ty|(?:hundred|thousand|[mb]illion|trillion
            |dozen)s?|half|halved|twice|doubled?|tripled?)\b) (?:\x20?%)? )";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Each figure's place, with its bare number.
fn figures(text: &str) -> impl Iterator<Item = (Range<usize>, String)> {
    FIGURE.captures_iter(text).filter_map(|found| {
        Some((found.name("figure")?.range(), found.name("number")?.as_str().to_lowercase()))
    })
}

/// `claims` are places in `prose`, each with its quotation. `is_new` picks lines by their number.
pub(super) fn uncovered(
    path: &Path,
    prose: &Prose,
    claims: &[(Range<usize>, String)],
    is_new: impl Fn(usize) -> bool,
) -> Vec<Figure> {
    let quoted = |quotation| figures(quotation).map(|(_, number)| number).collect::<BTreeSet<_>>();
    let claims: Vec<_> = claims.iter().map(|(span, quotation)| (span, quoted(quotation))).collect();
    let found = figures(&prose.text).filter_map(|(span, number)| {
        let mut around = claims
            .iter()
            .filter(|(claim, _)| claim.contains(&(span.end - 1)) || claim.contains(&span.start))
            .peekable();
        let in_claim = around.peek().is_some();
        let is_backed = around.any(|(_, numbers)| numbers.contains(&number));
        (!is_backed && (in_claim || is_new(prose.line(span.start))))
            .then(|| Figure { passage: prose.passage(path, &span, CONTEXT_BYTES), in_claim })
    });
    found.collect()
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
