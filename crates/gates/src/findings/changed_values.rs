//! Finds the value that a test used to expect, and the one that has taken its place.

use std::sync::LazyLock;

use countersign_core::text::shorten;
use countersign_source::has_word;
use regex::Regex;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::pattern::regex;

/// Texts with more tokens than this, on both sides together, are not compared.
const MAX_TOKENS: usize = 100_000;
/// A longer value is shown only where it differs.
const MAX_VALUE_BYTES: usize = 80;

/// A string, a number, a word or any other character.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#""(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|-?[0-9]+(\.[0-9]+)?|[[:word:]]+|[^ \t\r\n]"#)
});
static WORD_OR_OTHER: LazyLock<Regex> = LazyLock::new(|| regex(r"[[:word:]]+|(?s:.)"));
static LITERAL: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"^(["'].|-?[0-9]|(?i-u:true|false|none|null|nil|undefined)$)"#));

/// A runner has cut the value short, or only describes it.
static NOT_A_WHOLE_VALUE: LazyLock<Regex> = LazyLock::new(|| regex(r"…|\.\.\.|^a thrown error$"));
/// A string that formats a failure's message.
static FORMAT_STRING: LazyLock<Regex> = LazyLock::new(|| regex(r"%[+#]?[dqsv]"));

/// How assertions report what they `want` and what they `got`. Where either side can be the
/// expected one, the groups are called `one` and `other`.
static FAILURE_FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let forms = [
        r"Expected: (?<want>.+) Received: (?<got>.+)$",
        r"expected: ?<(?<want>.*)> but was: ?<(?<got>.*)>",
        r"[Ee]xpected:? (?<want>.+?),? (but )?(got|actual ?):? (?<got>.+)$",
        r"[Ww]ant(ed)?:? (?<want>.+?)[,;]? (but )?got:? (?<got>.+)$",
        r"([Gg]ot:?|=) (?<got>.+?)[,;]? (but )?(want|wanted|expected):? (?<want>.+)$",
        r"expected (?<got>.+) to (deeply |strictly )?(be|equal) (?<want>.+?)( //.*)?$",
        r"left: (?<one>.+) right: (?<other>.+?)( note: .*)?$",
        r"(assert|Error:|equal:) (?<one>[^:]+?) (==|!==|!=) (?<other>.+?)( [-+] .*)?$",
    ];
    forms.map(regex).into()
});

/// An expected value, before and after a change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ValueChange {
    pub(super) old: String,
    pub(super) new: String,
}

impl ValueChange {
    /// The literals that an edit replaces with others. In `data`, every word counts as one.
    pub(super) fn in_edit(old_text: &str, new_text: &str, is_data: bool) -> Vec<Self> {
        let [old, new] = [old_text, new_text].map(|text| Vec::from_iter(TOKEN.find_iter(text)));
        let [old_words, new_words] =
            [&old, &new].map(|tokens| Vec::from_iter(tokens.iter().map(|token| token.as_str())));
        let mut changes = Vec::new();
        if old.len() + new.len() > MAX_TOKENS {
            return changes;
        }
        let has_value = |words: &[&str]| is_data || words.iter().any(|word| LITERAL.is_match(word));
        for operation in capture_diff_slices(Algorithm::Myers, &old_words, &new_words) {
            let (tag, removed, added) = operation.as_tag_tuple();
            if tag == DiffTag::Replace
                && has_value(&old_words[removed.clone()])
                && has_value(&new_words[added.clone()])
            {
                let change = Self {
                    old: old_text[old[removed.start].start()..old[removed.end - 1].end()]
                        .to_owned(),
                    new: new_text[new[added.start].start()..new[added.end - 1].end()].to_owned(),
                };
                if unquoted(&change.old) != unquoted(&change.new)
                    && !FORMAT_STRING.is_match(&change.old)
                    && !changes.contains(&change)
                {
                    changes.push(change);
                }
            }
        }
        changes
    }

    /// The two values of a failed assertion. `original` is the text of the test that failed.
    pub(super) fn in_failure(failure: &str, original: &str) -> Option<Self> {
        let found = FAILURE_FORMS.iter().find_map(|form| form.captures(failure))?;
        let value = |name| {
            let text = found.name(name)?.as_str().trim();
            if NOT_A_WHOLE_VALUE.is_match(text) { None } else { Some(text.to_owned()) }
        };
        if let (Some(old), Some(new)) = (value("want"), value("got")) {
            return if old == new { None } else { Some(Self { old, new }) };
        }
        let (one, other) = (value("one")?, value("other")?);
        match [&one, &other].map(|value| has_word(original, unquoted(value))) {
            [true, false] => Some(Self { old: one, new: other }),
            [false, true] => Some(Self { old: other, new: one }),
            _ => None,
        }
    }

    /// Whether `failure` has both values, which shows that they are results and not inputs.
    pub(super) fn is_shown_by(&self, failure: &str) -> bool {
        has_word(failure, unquoted(&self.old)) && has_word(failure, unquoted(&self.new))
    }

    /// The two values without the words that they share at their starts and ends, but for `context`
    /// words and marks on each side.
    pub(super) fn differing_part(&self, context: usize) -> Self {
        let [old, new] = [&self.old, &self.new]
            .map(|text| Vec::from_iter(WORD_OR_OTHER.find_iter(text).map(|word| word.as_str())));
        let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
        let end = ends.take_while(|(old, new)| old == new).count().saturating_sub(context);
        let start = start.saturating_sub(context);
        let [before, after] = [start, end].map(|left_out| if left_out > 0 { "…" } else { "" });
        let part =
            |words: &[&str]| format!("{before}{}{after}", words[start..words.len() - end].concat());
        Self { old: part(&old), new: part(&new) }
    }

    /// The old and the new value, each on one short line and in backticks.
    pub(super) fn quoted(&self) -> [String; 2] {
        let is_long = self.old.len().max(self.new.len()) > MAX_VALUE_BYTES;
        let Self { old, new } = if is_long { self.differing_part(6) } else { self.clone() };
        [old, new].map(|value| {
            let one_line = Vec::from_iter(value.lines().map(str::trim)).join(" ");
            format!("`{}`", shorten(&one_line, 2 * MAX_VALUE_BYTES))
        })
    }
}

fn unquoted(value: &str) -> &str {
    value.trim_matches(['"', '\''])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_assertions_show_both_values() {
        for failure in [
            "E       assert 48 == 49",
            "assert 49 == 48 +  where 48 = f(7)",
            "AssertionError: 48 != 49",
            "Error: expect(received).toBe(expected) // Object.is equality Expected: 49 Received: 48",
            "AssertionError: expected 48 to be 49 // Object.is equality",
            "Expected values to be strictly equal: 48 !== 49",
            "assertion `left == right` failed left: 48 right: 49",
            "a_test.go:7: f(7) = 48, want 49",
            "a_test.go:7: expected 49 but got 48",
            "expected: <49> but was: <48>",
        ] {
            let change = ValueChange::in_failure(failure, "check(f(7), 49)").expect(failure);
            assert_eq!(change.quoted(), ["`49`", "`48`"], "{failure}");
        }
        for failure in [
            "assert 48 == 49",
            "AssertionError: expected a thrown error to be TypeError: No end",
            "AssertionError: expected 'No end at…' to be 'No end in…'",
        ] {
            assert_eq!(ValueChange::in_failure(failure, "assert f() == g()"), None, "{failure}");
        }
        assert_eq!(ValueChange::in_edit("Errorf('%q', got)", "Errorf('%s', got)", false), []);
    }

    #[test]
    fn an_edit_shows_the_literals_that_it_replaces_and_of_long_ones_the_difference() {
        let long = "word ".repeat(30);
        let old = format!("check(f('a'), -1.5, '{long}END {long}')");
        let new = format!("verify(f(\"a\"), 2, '{long}end {long}')");
        let changes = ValueChange::in_edit(&old, &new, false);
        assert_eq!(
            Vec::from_iter(changes.iter().map(ValueChange::quoted)),
            [
                ["`-1.5`", "`2`"],
                ["`…word word word END word word word…`", "`…word word word end word word word…`"]
            ]
        );
    }
}
