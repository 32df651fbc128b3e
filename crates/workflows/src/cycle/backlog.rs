//! Reads the task items of a Markdown backlog.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use countersign_core::Digest;
use countersign_core::text::decode_lossy;
use countersign_core::text::shorten;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

const ID: &str = r"[A-Za-z]{1,12}-?\d+(?:\.\d+)*[a-z]?";
const LIST: &str = r"#?ID(?:\s*(?:, and|,|&|\+|and|–|-|\.\.|to|through)\s*#?ID)*";

fn pattern(source: &str) -> Regex {
    Regex::new(&source.replace("LIST", LIST).replace("ID", ID)).expect("the pattern is valid")
}

static NAMED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[?(?<id>ID)\]?(?:\s*[—–:]\s*|\s*[.)-]?\s+)(?<title>.*)"));
/// One id, or a range of them.
static ANY_ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?<from>ID)(?:\s*(?:–|-|\.\.|to|through)\s*(?<to>ID))?"));
static AFTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i:\b(?:after|depends on|needs|requires)):?\s+(LIST)"));
/// Words that are no ids count at the start of a sentence, and not in "when it is blocked by X".
static BLOCKED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?<verb>(?i:\b(?:is|are|gets?|be|being|was|when)\s+))?(?i:\bblocked (?:on|by)):?\s*(?:(?<ids>LIST)(?:\s*(?:,|&|and)\s+(?<more>[^.]+))?|(?<other>[^.]+))",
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
    pub(super) is_struck_out: bool,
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
    /// The task that it is within.
    parent: Option<usize>,
}

fn items(backlog: &str) -> Vec<Item> {
    // The backlog keeps its byte order mark, as it is written back. The parser must not see it.
    let text = decode_lossy(backlog.as_bytes());
    let (skipped, mut items) = (backlog.len() - text.len(), Vec::<Item>::new());
    // For each open list item: where it is, and the task that it is or belongs to.
    let mut open: Vec<(std::ops::Range<usize>, Option<usize>)> = Vec::new();
    for (event, range) in Parser::new_ext(&text, Options::ENABLE_TASKLISTS).into_offset_iter() {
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
                items.push(Item {
                    entry,
                    words: String::new(),
                    end: skipped + item.end,
                    parent: current,
                });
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
    for Item { entry, words, end, .. } in &mut items {
        entry.text = backlog.get(entry.mark + 2..*end).unwrap_or_default().trim().replace('\r', "");
        entry.is_struck_out = entry.text.trim_start_matches(['*', '_']).starts_with("~~");
        entry.is_for_people = words.contains('🔒') || words.contains(":lock:");
        let first = words
            .trim_start_matches(|c: char| {
                !c.is_ascii() && !c.is_alphanumeric() || c.is_whitespace()
            })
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
    // A range stands for the entries of its series between its ends.
    let names = |list: &str| -> Vec<String> {
        let place = |name: &str| ids.iter().position(|id| id.eq_ignore_ascii_case(name));
        let each = ANY_ID.captures_iter(list).flat_map(|found| {
            let ends = [&found["from"], found.name("to").map_or(&found["from"], |to| to.as_str())];
            let between =
                place(ends[0]).zip(place(ends[1])).and_then(|(from, to)| ids.get(from..=to));
            let between = between
                .into_iter()
                .flatten()
                .filter(|id| series(id).eq_ignore_ascii_case(&series(ends[0])));
            let ends =
                ends.into_iter().filter(|end| place(end).is_none() || between.clone().count() == 0);
            between.clone().cloned().chain(ends.map(String::from)).collect::<Vec<_>>()
        });
        let mut names: Vec<_> = each.map(|name| known(&name).unwrap_or(name)).collect();
        names.dedup();
        names
    };
    let mut preconditions = Vec::new();
    for index in 0..items.len() {
        let (earlier, Item { entry, words, parent, .. }) = match items.split_at_mut(index) {
            (earlier, [item, ..]) => (earlier, item),
            _ => break,
        };
        let words = Vec::from_iter(words.split_whitespace()).join(" ");
        entry.needs = preconditions.clone();
        if let Some(parent) = parent.map(|parent| &earlier[parent].entry) {
            entry.is_for_people |= parent.is_for_people;
            entry.is_struck_out |= parent.is_struck_out;
            entry.needs = parent.needs.clone();
        }
        let after = AFTER.captures_iter(&words).flat_map(|found| names(&found[1]));
        // "After UTF8" names no entry, and "after B9" one that is missing.
        entry.needs.extend(after.filter(|name| ids.iter().any(|id| series(id) == series(name))));
        for found in BLOCKED.captures_iter(&words) {
            entry.needs.extend(found.name("ids").into_iter().flat_map(|list| names(list.as_str())));
            let other =
                found.name("other").filter(|_| found.name("verb").is_none()).or(found.name("more"));
            let other = other
                .map(|it| it.as_str().trim())
                .filter(|it| !matches!(&*it.to_lowercase(), "nothing" | "none" | "-" | "—"));
            entry.needs.extend(other.map(|name| known(name).unwrap_or(name.to_owned())));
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

/// The number of a line that looks like a task item, and that Markdown does not take for one.
pub(super) fn spoilt_checkbox(backlog: &str) -> Option<usize> {
    let item = pattern(r"^\s*(?:[-*+]|\d+[.)])\s+\[[\sxX]\]\s");
    let is_spoilt = |line| item.find(line).is_some_and(|it| it.as_str().contains('\u{a0}'));
    backlog.lines().position(is_spoilt).map(|index| index + 1)
}

/// The same, for a line that may be meant as something else.
pub(super) fn malformed_checkbox(backlog: &str) -> Option<usize> {
    let item = pattern(r"^\s*[-*+](?:\[ ?\]|\s+\[\])\s");
    backlog.lines().position(|line| item.is_match(line)).map(|index| index + 1)
}

/// `theirs`, with the ticks that `ours` has added to `base`. `None` if `ours` has any other change.
pub(super) fn with_ticks([base, ours, theirs]: [&str; 3]) -> Option<String> {
    let done = |text| parse(text).into_iter().filter(|it| it.is_done).map(|it| it.fingerprint());
    let (before, now): (BTreeSet<_>, BTreeSet<_>) = (done(base).collect(), done(ours).collect());
    let tick = |text: &str| {
        let new = parse(text)
            .into_iter()
            .filter(|it| now.contains(&it.fingerprint()) && !before.contains(&it.fingerprint()));
        new.fold(text.to_owned(), |text, entry| entry.ticked(&text))
    };
    (tick(base) == ours).then(|| tick(theirs))
}

#[cfg(test)]
#[path = "backlog_tests.rs"]
mod tests;
