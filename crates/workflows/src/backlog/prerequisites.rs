//! Reads what an entry of the backlog waits for, from phrases such as "after B1–B3" and
//! "Blocked on: legal".
//!
//! Ids that differ only in their last number, as B1 and B12 do, form a *series*.

use std::sync::LazyLock;

use regex::Regex;

const ID: &str = r"[A-Za-z]{1,12}-?\d+(?:\.\d+)*[a-z]?";
const LIST: &str = r"#?ID(?:\s*(?:, and|,|&|\+|and|–|-|\.\.|to|through)\s*#?ID)*";

static ID_OR_RANGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?<from>ID)(?:\s*(?:–|-|\.\.|to|through)\s*(?<to>ID))?"));
static AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i:\b(?:after|depends on|needs|requires)):?\s+(LIST)"));
/// "Blocked on", followed either by `ids` and perhaps `more` words, or only by `other` words.
static BLOCKED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?<verb>(?i:\b(?:is|are|gets?|be|being|was|when)\s+))?(?i:\bblocked (?:on|by)):?\s*(?:(?<ids>LIST)(?:\s*(?:,|&|and)\s+(?<more>[^.]+))?|(?<other>[^.]+))",
    )
});

/// Compiles a regular expression in which `ID` stands for an entry's id, and `LIST` for several.
pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace("LIST", LIST).replace("ID", ID)).expect("the pattern is valid")
}

/// The prerequisites that an entry's `text` names. `ids` are those of all entries, in order.
pub(super) fn named_in(text: &str, ids: &[String]) -> Vec<String> {
    let mut needs = Vec::new();
    for found in AFTER.captures_iter(text) {
        for name in expand_list(&found[1], ids) {
            // "After UTF8" names no entry, whereas "after B9" names one that is missing.
            if ids.iter().any(|id| series(id) == series(&name)) {
                needs.push(name);
            }
        }
    }
    for found in BLOCKED.captures_iter(text) {
        if let Some(list) = found.name("ids") {
            needs.extend(expand_list(list.as_str(), ids));
        }
        // After a verb, as in "when it is blocked by a dialog", mere words name no prerequisite.
        let words = match found.name("other") {
            Some(other) if found.name("verb").is_none() => Some(other),
            _ => found.name("more"),
        };
        let Some(words) = words.map(|words| words.as_str().trim()) else { continue };
        if !matches!(words.to_lowercase().as_str(), "nothing" | "none" | "-" | "—") {
            needs.push(canonical(words, ids));
        }
    }
    needs
}

/// The ids in a list such as "B1, B3–B5". An id that no entry has is kept, so that it still blocks.
fn expand_list(list: &str, ids: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for found in ID_OR_RANGE.captures_iter(list) {
        let from = &found["from"];
        let to = found.name("to").map_or(from, |to| to.as_str());
        let in_range = ids_in_range(from, to, ids);
        if in_range.is_empty() {
            names.extend([canonical(from, ids), canonical(to, ids)]);
        } else {
            names.extend(in_range);
        }
    }
    names.dedup();
    names
}

/// The ids of the series of `from` that stand from there to `to` in the backlog. There are none if
/// either end is not an entry.
fn ids_in_range(from: &str, to: &str, ids: &[String]) -> Vec<String> {
    let (Some(first), Some(last)) = (position(from, ids), position(to, ids)) else {
        return Vec::new();
    };
    let between = ids.get(first..=last).unwrap_or_default();
    between.iter().filter(|id| series(id).eq_ignore_ascii_case(series(from))).cloned().collect()
}

/// `name` in the case in which its entry spells it, or as it is if it is no entry's id.
fn canonical(name: &str, ids: &[String]) -> String {
    position(name, ids).map_or(name, |index| &ids[index]).to_owned()
}

fn position(name: &str, ids: &[String]) -> Option<usize> {
    ids.iter().position(|id| id.eq_ignore_ascii_case(name))
}

fn series(id: &str) -> &str {
    id.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}
