//! A document's structure: its front matter, its sections, and the text that is never edited.
//!
//! `markdown` and `html` each scan one kind of markup, and [`Outline::of`] completes what they find.

mod html;
mod markdown;
mod scan;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use countersign_source::prose::Markup;
use regex::Regex;

pub(super) use self::scan::normalize_title;

/// The title of the section that deferred findings are added to, and that reviewers ignore.
pub(super) const DEFERRED: &str = "Deferred / Open Questions";
/// The mark by which an author says that a passage is decided, and is never to be edited.
pub(super) static SETTLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\((?:[*_ ]|<\w+>)*session-settled:").expect("it compiles"));

/// The structure of one document. Every span and offset counts bytes of its text.
pub(super) struct Outline {
    /// The keys and values of the front matter.
    pub(super) keys: BTreeMap<String, String>,
    pub(super) front_matter: Range<usize>,
    pub(super) sections: Vec<Section>,
    /// The passages that bear the [`SETTLED`] mark.
    pub(super) settled: Vec<Range<usize>>,
    /// Where text can be added at the end, which in HTML is before the closing tags.
    pub(super) end: usize,
}

/// A heading with all that stands under it, subsections included.
pub(super) struct Section {
    pub(super) level: usize,
    pub(super) title: String,
    pub(super) span: Range<usize>,
}

pub(super) fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

impl Outline {
    pub(super) fn of(text: &str, markup: Markup) -> Self {
        let scan = if markup == Markup::Html { html::scan(text) } else { markdown::scan(text) };
        let sections = sections_under(&scan.headings, scan.end);
        let settled = find_settled(text, &scan.headings, &sections, scan.blocks);
        Self { keys: scan.keys, front_matter: scan.front_matter, sections, settled, end: scan.end }
    }

    /// The section of deferred questions. Of several, the last counts.
    pub(super) fn deferred(&self) -> Option<&Section> {
        let title = normalize_title(DEFERRED);
        let is_deferred =
            |section: &&Section| section.level == 2 && normalize_title(&section.title) == title;
        self.sections.iter().rfind(is_deferred)
    }
}

/// The section of each heading. It runs to the next heading that is not deeper, or else to `end`.
fn sections_under(headings: &[scan::Heading], end: usize) -> Vec<Section> {
    // Going backwards, this holds where a section of each level from 1 to 6 would end.
    let mut end_by_level = [end; 7];
    let mut sections = Vec::new();
    for scan::Heading { level, title, span } in headings.iter().rev() {
        let end = end_by_level[*level].max(span.end);
        sections.push(Section { level: *level, title: title.clone(), span: span.start..end });
        end_by_level[*level..].fill(span.start);
    }
    sections.reverse();
    sections
}

/// The settled passages. A mark in a heading settles the whole section. Any other mark settles the
/// smallest of `blocks` around it, or else its line.
fn find_settled(
    text: &str,
    headings: &[scan::Heading],
    sections: &[Section],
    mut blocks: Vec<Range<usize>>,
) -> Vec<Range<usize>> {
    let mut marks: BTreeSet<usize> = SETTLED.find_iter(text).map(|mark| mark.start()).collect();
    let mut settled = Vec::new();
    for (heading, section) in headings.iter().zip(sections) {
        if remove_marks(&mut marks, &heading.span) {
            settled.push(section.span.clone());
        }
    }
    blocks.sort_by_key(Range::len);
    for block in blocks {
        if remove_marks(&mut marks, &block) {
            settled.push(block);
        }
    }
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        let span = start..start + line.len();
        start = span.end;
        if remove_marks(&mut marks, &span) {
            settled.push(span);
        }
    }
    settled
}

/// Removes the `marks` that lie in `span`, and returns whether there were any.
fn remove_marks(marks: &mut BTreeSet<usize>, span: &Range<usize>) -> bool {
    marks.extract_if(span.clone(), |_| true).count() > 0
}
