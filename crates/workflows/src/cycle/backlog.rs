//! Reads the task items of a Markdown backlog.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use countersign_core::Digest;
use countersign_core::text::shorten;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

const ID: &str = r"[A-Za-z]{1,12}-?\d+(?:\.\d+)*[a-z]?";

fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace("ID", ID)).expect("the pattern is valid")
}

static NAMED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[?(?<id>ID)\]?\s*[—–:.)-]?\s+(?<title>.*)"));
static ANY_ID: LazyLock<Regex> = LazyLock::new(|| pattern("ID"));
static AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i:\bafter):?\s+(ID(?:\s*(?:,|&|\+|and|, and)\s*ID)*)"));
static BLOCKED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i:\bblocked (?:on|by)):?\s*(?:(?<ids>ID(?:\s*(?:,|&|\+|and|, and)\s*ID)*)|(?<other>[^.]+))",
    )
});
static SIZE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[~≈]\s*(?:[\d,]+\s*[–-]\s*)?([\d,]+)\s*lines?\b"));

#[derive(Debug, Clone, Default)]
pub(super) struct Entry {
    pub(super) id: String,
    pub(super) title: String,
    /// As it is written, after its checkbox.
    pub(super) text: String,
    pub(super) is_done: bool,
    pub(super) is_for_people: bool,
    pub(super) lines: Option<u64>,
    /// Ids, or words for what is no entry.
    pub(super) needs: Vec<String>,
    /// Where its checkbox's mark is in the file.
    mark: usize,
}

impl Entry {
    /// It changes when the entry is rewritten, but not when it is only wrapped anew.
    pub(super) fn fingerprint(&self) -> Digest {
        Digest::of(Vec::from_iter(self.text.split_whitespace()).join(" "))
    }

    pub(super) fn ticked(&self, backlog: &str) -> String {
        [&backlog[..self.mark], "x", &backlog[self.mark + 1..]].concat()
    }
}

/// A task item, with its words as they are rendered.
struct Item {
    entry: Entry,
    words: String,
    end: usize,
}

fn items(backlog: &str) -> Vec<Item> {
    let text = backlog.trim_start_matches('\u{feff}');
    let (skipped, mut items) = (backlog.len() - text.len(), Vec::<Item>::new());
    // For each open list item: where it is, and the task that it is or belongs to.
    let mut open: Vec<(std::ops::Range<usize>, Option<usize>)> = Vec::new();
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TASKLISTS).into_offset_iter() {
        let current = open.last().and_then(|(_, task)| *task);
        match event {
            Event::Start(Tag::Item) => open.push((range, current)),
            Event::End(TagEnd::Item) => drop(open.pop()),
            Event::TaskListMarker(is_done) => {
                let Some(((item, task), bracket)) =
                    open.last_mut().zip(text[range.clone()].find('['))
                else {
                    continue;
                };
                // A task within a task is an entry of its own.
                current.into_iter().for_each(|outer| {
                    items[outer].end = items[outer].end.min(skipped + item.start)
                });
                *task = Some(items.len());
                let entry = Entry {
                    is_done,
                    mark: skipped + range.start + bracket + 1,
                    ..Entry::default()
                };
                items.push(Item { entry, words: String::new(), end: skipped + item.end });
            }
            Event::Text(words) | Event::Code(words) => {
                current.into_iter().for_each(|task| items[task].words += &words)
            }
            Event::SoftBreak
            | Event::HardBreak
            | Event::End(TagEnd::Paragraph)
            | Event::Start(Tag::List(_)) => {
                current.into_iter().for_each(|task| items[task].words.push('\n'));
            }
            _ => {}
        }
    }
    items
}

fn slug(title: &str) -> String {
    let words =
        title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).take(6);
    let slug: String = Vec::from_iter(words).join("-").to_lowercase().chars().take(60).collect();
    if slug.is_empty() { Digest::of(title).as_str()[..8].to_owned() } else { slug }
}

pub(super) fn parse(backlog: &str) -> Vec<Entry> {
    let (mut items, mut taken) = (items(backlog), BTreeSet::new());
    for Item { entry, words, end } in &mut items {
        entry.text = backlog.get(entry.mark + 2..*end).unwrap_or_default().trim().replace('\r', "");
        entry.is_for_people = words.contains('🔒') || words.contains(":lock:");
        let first = words
            .trim_start_matches(|c: char| c == '🔒' || c.is_whitespace())
            .lines()
            .next()
            .unwrap_or_default();
        let named =
            NAMED.captures(first).filter(|found| found["id"].starts_with(char::is_uppercase));
        let title = named.as_ref().map_or(first, |found| &found["title"]);
        entry.title =
            shorten(title.split(". ").next().unwrap_or(title).trim().trim_end_matches('.'), 200);
        let id = named.map_or_else(|| slug(&entry.title), |found| found["id"].to_owned());
        let mut ids = [id.clone()].into_iter().chain((2..).map(|number| format!("{id}-{number}")));
        entry.id = ids.find(|id| taken.insert(id.to_lowercase())).unwrap_or(id);
        entry.lines = SIZE.captures(words).and_then(|found| found[1].replace(',', "").parse().ok());
    }
    let ids: Vec<String> = items.iter().map(|item| item.entry.id.clone()).collect();
    let known = |name: &str| ids.iter().find(|id| id.eq_ignore_ascii_case(name)).cloned();
    let series =
        |id: &str| id.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned();
    let mut preconditions = Vec::new();
    for Item { entry, words, .. } in &mut items {
        let words = Vec::from_iter(words.split_whitespace()).join(" ");
        entry.needs = preconditions.clone();
        for name in AFTER
            .captures_iter(&words)
            .filter_map(|found| found.get(1))
            .flat_map(|list| ANY_ID.find_iter(list.as_str()))
        {
            // "After UTF8" names no entry, and "after B9" one that is missing.
            let is_missing = || {
                ids.iter()
                    .any(|id| series(id) == series(name.as_str()))
                    .then(|| name.as_str().to_owned())
            };
            entry.needs.extend(known(name.as_str()).or_else(is_missing));
        }
        for found in BLOCKED.captures_iter(&words) {
            let names =
                found.name("ids").into_iter().flat_map(|list| ANY_ID.find_iter(list.as_str()));
            let others = found.name("other").filter(|it| {
                !matches!(&*it.as_str().trim().to_lowercase(), "nothing" | "none" | "-" | "—")
            });
            entry.needs.extend(
                names
                    .chain(others)
                    .map(|name| known(name.as_str()).unwrap_or(name.as_str().to_owned())),
            );
        }
        entry.needs.retain(|id| *id != entry.id);
        preconditions.extend(
            words
                .to_lowercase()
                .contains("precondition for everything below")
                .then(|| entry.id.clone()),
        );
    }
    items.into_iter().map(|item| item.entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(backlog: &str) -> Vec<String> {
        let line = |it: Entry| {
            format!(
                "{} {:?} {:?} {:?}{}",
                it.id,
                it.title,
                it.lines,
                it.needs,
                if it.is_for_people { " locked" } else { "" }
            )
        };
        parse(backlog).into_iter().map(line).collect()
    }

    #[test]
    fn entries_have_ids_sizes_and_prerequisites() {
        let backlog = "- [x] **B2 — Start.** Precondition for\n  everything below.\n\
            - [ ] **B7 — Trim the export script.**\n  `scripts/export.py`. ~40 lines, 1–2 files. Do **after** B9, and after UTF8.\n\
            - [ ] 🔒 **B8 — Change it.** Blocked on: b7, B2.\n\
            - [ ] Tidy the docs. ~10–1,200 lines. Blocked on: the vendor.\n  - [ ] Tidy the docs\n";
        assert_eq!(
            check(backlog),
            [
                r#"B2 "Start" None []"#,
                r#"B7 "Trim the export script" Some(40) ["B2", "B9"]"#,
                r#"B8 "Change it" None ["B2", "B7", "B2"] locked"#,
                r#"tidy-the-docs "Tidy the docs" Some(1200) ["B2", "the vendor"]"#,
                r#"tidy-the-docs-2 "Tidy the docs" None ["B2"]"#,
            ]
        );
    }

    #[test]
    fn other_bullets_code_and_comments_are_no_entries() {
        assert!(
            check(
                "- plain\n\n```\n- [ ] code\n```\n\n<!--\n- [ ] hidden\n-->\n\n    - [ ] indented\n"
            )
            .is_empty()
        );
    }

    #[test]
    fn a_tick_changes_one_byte() {
        let backlog = "\u{feff}* [ ] 发票\r\n\r\n1.  [ ] Two [ ]\r\n    more\r\n";
        let entries = parse(backlog);
        assert_eq!(entries[1].text, "Two [ ]\n    more");
        assert_eq!(entries[1].ticked(backlog), backlog.replace("[ ] Two", "[x] Two"));
    }
}
