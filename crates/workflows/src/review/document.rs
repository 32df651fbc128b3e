//! A document's text, and where a quotation or a replacement lies in it.
//!
//! A *place* is a range of bytes in that text.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use countersign_core::text::printable;
use countersign_source::prose::{self, Markup};
use regex::Regex;

use super::lens::{DocumentType, Lens};
use super::outline::{Outline, SETTLED, Section, normalize_title, overlap};
use super::raw_finding::Edit;

/// The sections of a unified plan that say what to build. Every lens gets them.
const PRODUCT_SECTIONS: [&str; 2] = ["goal capsule", "product contract"];
/// The sections of a unified plan that say how to build it.
const BUILDING_SECTIONS: [&str; 4] =
    ["planning contract", "implementation units", "verification contract", "definition of done"];
/// An ellipsis in a quotation stands for at most this many bytes.
const LONGEST_GAP: usize = 1000;

/// The document under review, indexed for finding quotations.
pub(super) struct Document {
    pub(super) text: String,
    pub(super) markup: Markup,
    pub(super) outline: Outline,
    /// The text as its reader sees it, without markup.
    pub(super) rendered: prose::Document,
    /// The text as it is written, with its markup.
    source: prose::Document,
    /// The offset of each line feed.
    newlines: Vec<usize>,
    /// The section of deferred questions, which is empty if there is none.
    deferred: Range<usize>,
}

impl Document {
    pub(super) fn new(text: String) -> Self {
        let markup = detect_markup(&text);
        let outline = Outline::of(&text, markup);
        Self {
            deferred: outline.deferred().map_or(0..0, |section| section.span.clone()),
            outline,
            rendered: prose::Document::new(&text, markup),
            source: prose::Document::new(&text, Markup::None),
            newlines: text.match_indices('\n').map(|(offset, _)| offset).collect(),
            markup,
            text,
        }
    }

    /// The number of the line that `offset` is in, counting from 1.
    pub(super) fn line(&self, offset: usize) -> usize {
        1 + self.newlines.partition_point(|end| *end < offset)
    }

    /// Whether `offset` is in the section of deferred questions, which reviewers ignore.
    pub(super) fn is_deferred(&self, offset: usize) -> bool {
        self.deferred.contains(&offset)
    }

    /// Whether `span` touches text that is marked `(session-settled: ...)`.
    pub(super) fn is_settled(&self, span: &Range<usize>) -> bool {
        self.outline.settled.iter().any(|settled| overlap(settled, span))
    }

    /// The text that `lens` is given. Only a unified plan is cut down to the sections that matter
    /// to the lens, and only if it has any of them.
    pub(super) fn text_for(&self, document_type: DocumentType, lens: Lens) -> Cow<'_, str> {
        if document_type != DocumentType::UnifiedPlan || lens == Lens::WholeDoc {
            return Cow::Borrowed(&self.text);
        }
        let sections = self.outline.sections.iter().filter(|section| is_for_lens(section, lens));
        let mut spans: Vec<_> = sections.map(|section| section.span.clone()).collect();
        if spans.is_empty() {
            return Cow::Borrowed(&self.text);
        }
        spans.insert(0, self.outline.front_matter.clone());
        spans.into_iter().map(|span| self.text[span].trim_end().to_owned() + "\n\n").collect()
    }

    /// The place of each of `quotations`, or `None` if one of them is not in the document.
    pub(super) fn locate_all(
        &self,
        quotations: &[String],
        section: &str,
    ) -> Option<Vec<Range<usize>>> {
        quotations.iter().map(|quotation| self.locate(quotation, section)).collect()
    }

    /// The place of `quotation`. Of several places it is the one in `section`, or else the first.
    /// The quotation may be in quotation marks, and may leave words out with an ellipsis.
    fn locate(&self, quotation: &str, section: &str) -> Option<Range<usize>> {
        let mut places = self.find(quotation);
        if places.is_empty() {
            let bare = quotation.trim().trim_matches(['"', '“', '”']).replace("\\@", "@");
            let pieces = bare.split('…').flat_map(|piece| piece.split("..."));
            let pieces = pieces.filter(|piece| piece.contains(char::is_alphanumeric));
            places = pieces.map(|piece| self.find(piece)).reduce(bridge_gaps)?;
        }
        let title = normalize_title(section);
        let sections = self.outline.sections.iter();
        let named: Vec<_> = sections.filter(|each| normalize_title(&each.title) == title).collect();
        places.into_iter().min_by_key(|place| {
            let is_in_section = named.iter().any(|section| section.span.contains(&place.start));
            (self.is_deferred(place.start), !is_in_section)
        })
    }

    /// Every place of `words` in the source, or if there is none, in the rendered text.
    fn find(&self, words: &str) -> Vec<Range<usize>> {
        let places = self.source.find(words);
        if !places.is_empty() {
            return places;
        }
        let prose = &self.rendered.prose;
        let in_source =
            |span: Range<usize>| prose.offset(span.start)..prose.offset(span.end - 1) + 1;
        self.rendered.find(words).into_iter().map(in_source).collect()
    }

    /// The place that `edit` would replace, or why it may not be made.
    pub(super) fn target(&self, edit: &Edit) -> Result<Range<usize>, &'static str> {
        if edit.old.trim().is_empty() || edit.old == edit.new {
            return Err("it came with no exact replacement");
        }
        if printable(&edit.new) != edit.new {
            return Err("its new text has control characters");
        }
        let find_from = |from: usize| {
            let mut offsets = self.text[from..].match_indices(&edit.old).map(|(at, _)| from + at);
            offsets.find(|offset| !self.is_deferred(*offset))
        };
        let start = find_from(0).ok_or("the text that it replaces is not in the document")?;
        // A second occurrence may overlap the first, so the search goes on one character later.
        if find_from(self.text.ceil_char_boundary(start + 1)).is_some() {
            return Err("the text that it replaces occurs more than once");
        }
        let span = start..start + edit.old.len();
        if self.is_settled(&span) || SETTLED.is_match(&edit.new) {
            return Err("settled text is never edited");
        }
        Ok(span)
    }
}

/// Whether `lens` gets this section of a unified plan. Its title may start with a number.
fn is_for_lens(section: &Section, lens: Lens) -> bool {
    let title = normalize_title(&section.title);
    let title = title.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
    let is_one_of = |titles: &[&str]| titles.iter().any(|known| title.starts_with(known));
    let gets_only_product = matches!(lens, Lens::Product | Lens::Adversarial | Lens::Scope);
    section.level == 2
        && (is_one_of(&PRODUCT_SECTIONS) || (!gets_only_product && is_one_of(&BUILDING_SECTIONS)))
}

/// Tells HTML from Markdown by the first tag only, since Markdown may hold HTML anywhere.
fn detect_markup(text: &str) -> Markup {
    static PAGE_START: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?i)\A(?:\s|<!--(?:[^-]|-[^-])*-->|<\?[^>]*>)*<(?:!doctype|html|head|body)[\s>]";
        Regex::new(pattern).expect("it compiles")
    });
    // A fragment has no such tag, and no Markdown heading either.
    let is_fragment =
        text.trim_start().starts_with('<') && text.contains("</h") && !text.contains("\n#");
    if PAGE_START.is_match(text) || is_fragment { Markup::Html } else { Markup::Markdown }
}

/// Joins the places of the words before an ellipsis to those of the words after it. Each of
/// `starts` is extended to the next of `rests`, or is dropped if none follows it closely.
fn bridge_gaps(starts: Vec<Range<usize>>, rests: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let mut joined = Vec::new();
    for start in starts {
        if let Some(rest) = rests.get(rests.partition_point(|rest| rest.start < start.end))
            && rest.start - start.end <= LONGEST_GAP
        {
            joined.push(start.start..rest.end);
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAN: &str = "---\ntitle: a: b\n---\n## One\n\nIt has **three** steps, we\nthink.\n\n\
        - Use X (session-settled: user-directed)\n  as agreed.\n- Use Y\n\n\
        ## Two\n\nIt has **three** parts.\n\n## Deferred / Open Questions\n\n- Use Y\n";

    #[test]
    fn a_quotation_is_found_with_or_without_its_markup_and_in_its_section() {
        let document = Document::new(PLAN.into());
        let line = |words, section| {
            document.locate(words, section).map(|place| document.line(place.start))
        };
        assert_eq!(line("has three steps, we think", ""), Some(6));
        assert_eq!(line("“It has **three**”", "two"), Some(15));
        assert_eq!(line("It has ... we think", ""), Some(6));
        assert_eq!(line("title: a", ""), Some(2));
        assert_eq!(
            [line("we think ... steps", ""), line("four steps", ""), line("...", "")],
            [None; 3]
        );
    }

    #[test]
    fn only_text_that_occurs_once_and_is_not_settled_is_replaced() {
        let check = |text: &str, old: &str| {
            Document::new(text.into()).target(&Edit { old: old.into(), new: "Z".into() }).is_ok()
        };
        assert!(check(PLAN, "Use Y") && check(PLAN, "parts"));
        assert!(!["as agreed", "It has", "four", ""].iter().any(|old| check(PLAN, old)));
        assert!(!check("aaa", "aa") && !check("# A (session-settled: x)\n\nKept\n", "Kept"));
        let html = "<html><ul><li><b>Kept</b>\n<i>(session-settled: x)</i></li><li>Free</li></ul>";
        assert!(check(html, "Free") && !check(html, "Kept"));
        for text in [
            "<html><li><p>Kept</p><p>(session-settled: x)</p></li>\n<p>Free",
            "<html><ul><li>Kept\n(<em>session-settled:</em> x)<li>Free</ul>",
            "<html><div>Kept\n(Session-settled: x)</div>\nFree",
            "<!-- a -->\n- Kept `<html>`\n  (*session-settled:* x)\n- Free <!-- b --><body>",
        ] {
            assert!(check(text, "Free") && !check(text, "Kept"), "{text}");
        }
    }
}
