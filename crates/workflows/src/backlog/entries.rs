//! Reads the entries of a Markdown backlog, and ticks them.
//!
//! An entry is a task item, such as `- [ ] **B7 — Trim the script.** ~40 lines. After B2.`

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use countersign_core::Digest;
use countersign_core::text::{decode_lossy, shorten};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::prerequisites::{self, pattern};

/// A first line that starts with an id, as in "B7 — Trim the script".
static ID_AND_TITLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[?(?<id>ID)\]?(?:\s*[—–:]\s*|\s*[.)-]?\s+)(?<title>.*)"));
/// A size, as in "~40 lines". Of a range, the upper end counts.
static SIZE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[~≈]\s*(?:[\d,]+\s*[–-]\s*)?([\d,]+)\s*lines?\b"));

/// One task item of the backlog.
#[derive(Debug, Clone, Default)]
pub(super) struct BacklogEntry {
    /// The id that it starts with, or else one made of its title. No two entries share one.
    pub(super) id: String,
    pub(super) title: String,
    /// The Markdown after the checkbox, up to the first task that is nested in it.
    pub(super) text: String,
    pub(super) is_done: bool,
    pub(super) is_for_people: bool,
    pub(super) is_struck_out: bool,
    /// The size that its author expects the change to have.
    pub(super) lines: Option<u64>,
    /// What must be done first: the ids of entries, or words for something else.
    pub(super) needs: Vec<String>,
    /// The offset in the file of the character between the checkbox's brackets.
    mark: usize,
}

impl BacklogEntry {
    /// A digest that changes when the entry is rewritten, but not when it is only wrapped anew.
    pub(super) fn fingerprint(&self) -> Digest {
        Digest::of(on_one_line(&self.text))
    }

    /// The text of `backlog`, from which this entry was read, with the entry ticked.
    pub(super) fn ticked(&self, backlog: &str) -> String {
        [&backlog[..self.mark], "x", &backlog[self.mark + 1..]].concat()
    }
}

/// A task item as the Markdown parser finds it.
struct TaskItem {
    is_done: bool,
    /// The offset in the file of the character between the checkbox's brackets.
    mark: usize,
    /// The offset in the file at which its own text ends.
    end: usize,
    /// Its text as a reader sees it, without markup.
    plain_text: String,
    /// The index of the task that it is nested in.
    parent: Option<usize>,
}

/// A list item whose end the parser has not reached yet.
struct OpenItem {
    span: Range<usize>,
    /// The index of the task that this item is, or is nested in.
    task: Option<usize>,
}

pub(super) fn parse(backlog: &str) -> Vec<BacklogEntry> {
    let tasks = find_tasks(backlog);
    let mut taken_ids = BTreeSet::new();
    let mut entries = Vec::new();
    for task in &tasks {
        let mut entry = read_entry(backlog, task);
        entry.id = reserve_id(&entry.id, &mut taken_ids);
        entries.push(entry);
    }
    add_prerequisites(&mut entries, &tasks);
    entries
}

fn find_tasks(backlog: &str) -> Vec<TaskItem> {
    // The backlog keeps its byte order mark, as it is written back. The parser must not see it.
    let text = decode_lossy(backlog.as_bytes());
    let bom_len = backlog.len() - text.len();
    let mut tasks = Vec::<TaskItem>::new();
    let mut open = Vec::<OpenItem>::new();
    for (event, span) in Parser::new_ext(&text, Options::ENABLE_TASKLISTS).into_offset_iter() {
        let current = open.last().and_then(|item| item.task);
        match event {
            Event::Start(Tag::Item) => open.push(OpenItem { span, task: current }),
            Event::End(TagEnd::Item) => {
                open.pop();
            }
            Event::TaskListMarker(is_done) => {
                let Some(item) = open.last_mut() else { continue };
                let Some(bracket) = text[span.clone()].find('[') else { continue };
                // A task within a task is an entry of its own, so the outer one's text ends here.
                if let Some(outer) = current {
                    tasks[outer].end = tasks[outer].end.min(bom_len + item.span.start);
                }
                item.task = Some(tasks.len());
                tasks.push(TaskItem {
                    is_done,
                    mark: bom_len + span.start + bracket + 1,
                    end: bom_len + item.span.end,
                    plain_text: String::new(),
                    parent: current,
                });
            }
            Event::Text(words) | Event::Code(words) => {
                if let Some(task) = current {
                    tasks[task].plain_text += &words;
                }
            }
            Event::SoftBreak
            | Event::HardBreak
            | Event::End(TagEnd::Paragraph)
            | Event::Start(Tag::List(_)) => {
                if let Some(task) = current {
                    tasks[task].plain_text.push('\n');
                }
            }
            _ => {}
        }
    }
    tasks
}

/// Reads what `task` says of itself. The id may not be unique yet, and `needs` is left empty.
fn read_entry(backlog: &str, task: &TaskItem) -> BacklogEntry {
    let plain_text = &task.plain_text;
    let text = backlog.get(task.mark + 2..task.end).unwrap_or_default().trim().replace('\r', "");
    let (id, title) = id_and_title(plain_text);
    BacklogEntry {
        id,
        title,
        is_done: task.is_done,
        is_for_people: plain_text.contains('🔒') || plain_text.contains(":lock:"),
        is_struck_out: text.trim_start_matches(['*', '_']).starts_with("~~"),
        lines: SIZE.captures(plain_text).and_then(|size| size[1].replace(',', "").parse().ok()),
        needs: Vec::new(),
        text,
        mark: task.mark,
    }
}

/// Splits an entry's first sentence into its id and its title. Emoji before it are passed over.
fn id_and_title(plain_text: &str) -> (String, String) {
    let is_decoration = |c: char| (!c.is_ascii() && !c.is_alphanumeric()) || c.is_whitespace();
    let first_line =
        plain_text.trim_start_matches(is_decoration).lines().next().unwrap_or_default();
    let named = ID_AND_TITLE
        .captures(first_line)
        .filter(|found| found["id"].starts_with(char::is_uppercase));
    let after_id = named.as_ref().map_or(first_line, |found| &found["title"]);
    let sentence = after_id.split(". ").next().unwrap_or(after_id);
    let title = shorten(sentence.trim().trim_end_matches('.'), 200);
    let id = named.map_or_else(|| slug(&title), |found| found["id"].to_owned());
    (id, title)
}

/// An id for an entry that has none, made of its title's first words.
fn slug(title: &str) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let joined = Vec::from_iter(words.take(6)).join("-");
    let slug: String = joined.to_lowercase().chars().take(60).collect();
    if slug.is_empty() { Digest::of(title).as_str()[..8].to_owned() } else { slug }
}

/// Adds `wanted` to the `taken` ids, with a number after it if it is there already in any case.
fn reserve_id(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    let mut id = wanted.to_owned();
    let mut number = 1;
    while !taken.insert(id.to_lowercase()) {
        number += 1;
        id = format!("{wanted}-{number}");
    }
    id
}

/// Sets each entry's `needs`. A nested entry also inherits whatever holds its parent back.
fn add_prerequisites(entries: &mut [BacklogEntry], tasks: &[TaskItem]) {
    let ids: Vec<String> = entries.iter().map(|entry| entry.id.clone()).collect();
    let mut preconditions = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        let (earlier, rest) = entries.split_at_mut(index);
        let entry = &mut rest[0];
        if let Some(parent) = task.parent {
            entry.is_for_people |= earlier[parent].is_for_people;
            entry.is_struck_out |= earlier[parent].is_struck_out;
            entry.needs = earlier[parent].needs.clone();
        } else {
            entry.needs = preconditions.clone();
        }
        let text = on_one_line(&task.plain_text);
        entry.needs.extend(prerequisites::named_in(&text, &ids));
        entry.needs.retain(|id| *id != entry.id);
        if text.to_lowercase().contains("precondition for everything below") {
            preconditions.push(entry.id.clone());
        }
    }
}

fn on_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// The number of the first line that looks like a task item, but is none to Markdown because of a
/// no-break space around its checkbox.
pub(super) fn line_with_no_break_space(backlog: &str) -> Option<usize> {
    let checkbox = pattern(r"^\s*(?:[-*+]|\d+[.)])\s+\[[\sxX]\]\s");
    let is_hidden =
        |line| checkbox.find(line).is_some_and(|found| found.as_str().contains('\u{a0}'));
    backlog.lines().position(is_hidden).map(|index| index + 1)
}

/// The number of the first line that starts as `-[ ]` or `- []` does, and may be a mistyped task.
pub(super) fn line_with_malformed_checkbox(backlog: &str) -> Option<usize> {
    let checkbox = pattern(r"^\s*[-*+](?:\[ ?\]|\s+\[\])\s");
    backlog.lines().position(|line| checkbox.is_match(line)).map(|index| index + 1)
}

/// Resolves a merge conflict in the backlog, by giving `theirs` the ticks that `ours` has added to
/// `base`. Returns `None` if `ours` has any other change.
pub(super) fn merge_ticks([base, ours, theirs]: [&str; 3]) -> Option<String> {
    let newly_done = &done_entries(ours) - &done_entries(base);
    if tick_all(base, &newly_done) != ours {
        return None;
    }
    Some(tick_all(theirs, &newly_done))
}

/// The fingerprints of the ticked entries of `backlog`.
fn done_entries(backlog: &str) -> BTreeSet<Digest> {
    parse(backlog).iter().filter(|entry| entry.is_done).map(BacklogEntry::fingerprint).collect()
}

fn tick_all(backlog: &str, fingerprints: &BTreeSet<Digest>) -> String {
    let mut text = backlog.to_owned();
    for entry in parse(backlog) {
        if fingerprints.contains(&entry.fingerprint()) {
            text = entry.ticked(&text);
        }
    }
    text
}

#[cfg(test)]
#[path = "entries_tests.rs"]
mod tests;
