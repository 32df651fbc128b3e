//! A document's text, and where a quotation or a replacement lies in it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use countersign_core::text::printable;
use countersign_source::prose::{self, Markup};
use regex::Regex;

use super::lens::{DocumentType, Lens};
use super::outline::{Outline, SETTLED, overlap, words};
use super::remark::Edit;

const PRODUCT_SLICE: [&str; 2] = ["goal capsule", "product contract"];
const BUILDING_SLICE: [&str; 4] =
    ["planning contract", "implementation units", "verification contract", "definition of done"];

pub(super) struct Document {
    pub(super) text: String,
    pub(super) markup: Markup,
    pub(super) outline: Outline,
    /// As its reader sees it, and as it is written.
    pub(super) shown: prose::Document,
    written: prose::Document,
    newlines: Vec<usize>,
    deferred: Range<usize>,
}

impl Document {
    pub(super) fn new(text: String) -> Self {
        let markup = markup_of(&text);
        let outline = Outline::of(&text, markup);
        Self {
            deferred: outline.deferred().map_or(0..0, |section| section.span.clone()),
            outline,
            shown: prose::Document::new(&text, markup),
            written: prose::Document::new(&text, Markup::None),
            newlines: text.match_indices('\n').map(|(at, _)| at).collect(),
            markup,
            text,
        }
    }

    pub(super) fn line(&self, at: usize) -> usize {
        1 + self.newlines.partition_point(|end| *end < at)
    }

    /// Whether this place is in the section that reviewers ignore.
    pub(super) fn is_deferred(&self, at: usize) -> bool {
        self.deferred.contains(&at)
    }

    /// What `lens` is given. A plan that has none of the lens's sections is given whole.
    pub(super) fn slice(&self, kind: DocumentType, lens: Lens) -> Cow<'_, str> {
        let more = match lens {
            Lens::Product | Lens::Adversarial | Lens::Scope => &[],
            _ => &BUILDING_SLICE[..],
        };
        let wanted = self.outline.sections.iter().filter(|section| {
            let title = words(&section.title);
            let title = title.trim_start_matches(|c: char| c.is_ascii_digit() || c == ' ');
            section.level == 2 && PRODUCT_SLICE.iter().chain(more).any(|it| title.starts_with(it))
        });
        let parts: Vec<_> = wanted.map(|section| section.span.clone()).collect();
        if kind != DocumentType::UnifiedPlan || lens == Lens::WholeDoc || parts.is_empty() {
            return Cow::Borrowed(&self.text);
        }
        let parts = [self.outline.front_matter.clone()].into_iter().chain(parts);
        parts.map(|span| self.text[span].trim_end().to_owned() + "\n\n").collect()
    }

    /// Where `quotation` stands. Of several places it is the one in `section`, or else the first.
    /// The quotation may be in quotation marks, and may leave words out with an ellipsis.
    pub(super) fn locate(&self, quotation: &str, section: &str) -> Option<Range<usize>> {
        let bare = quotation.trim().trim_matches(['"', '“', '”']).replace("\\@", "@");
        let mut places = self.places(quotation);
        if places.is_empty() {
            let pieces = bare.split('…').flat_map(|piece| piece.split("..."));
            let pieces = pieces.filter(|piece| piece.contains(char::is_alphanumeric));
            places = pieces.map(|piece| self.places(piece)).reduce(continued)?;
        }
        let (title, sections) = (words(section), &self.outline.sections);
        let named: Vec<_> = sections.iter().filter(|it| words(&it.title) == title).collect();
        let rank = |place: &Range<usize>| {
            (self.is_deferred(place.start), !named.iter().any(|it| it.span.contains(&place.start)))
        };
        places.into_iter().min_by_key(rank)
    }

    fn places(&self, words: &str) -> Vec<Range<usize>> {
        let (mut places, prose) = (self.written.find(words), &self.shown.prose);
        if places.is_empty() {
            let in_file =
                |span: Range<usize>| prose.offset(span.start)..prose.offset(span.end - 1) + 1;
            places = self.shown.find(words).into_iter().map(in_file).collect();
        }
        places
    }

    /// What `edit` would replace, or why it may not be made.
    pub(super) fn target(&self, edit: &Edit) -> Result<Range<usize>, &'static str> {
        if edit.old.trim().is_empty() || edit.old == edit.new {
            return Err("it came with no exact replacement");
        } else if printable(&edit.new) != edit.new {
            return Err("its new text has control characters");
        }
        let find_from = |from: usize| {
            let found = self.text[from..].match_indices(&edit.old).map(|(at, _)| from + at);
            found.into_iter().find(|at| !self.is_deferred(*at))
        };
        let start = find_from(0).ok_or("the text that it replaces is not in the document")?;
        let span = start..start + edit.old.len();
        if find_from(self.text.ceil_char_boundary(start + 1)).is_some() {
            Err("the text that it replaces occurs more than once")
        } else if self.is_settled(&span) || SETTLED.is_match(&edit.new) {
            Err("settled text is never edited")
        } else {
            Ok(span)
        }
    }

    pub(super) fn is_settled(&self, span: &Range<usize>) -> bool {
        self.outline.settled.iter().any(|settled| overlap(settled, span))
    }
}

/// By its first tag, as Markdown may hold HTML anywhere.
fn markup_of(text: &str) -> Markup {
    static WHOLE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"(?i)\A(?:\s|<!--(?:[^-]|-[^-])*-->|<\?[^>]*>)*<(?:!doctype|html|head|body)[\s>]";
        Regex::new(pattern).expect("it compiles")
    });
    // A fragment has no such tag, and no Markdown heading either.
    let is_fragment =
        text.trim_start().starts_with('<') && text.contains("</h") && !text.contains("\n#");
    if WHOLE.is_match(text) || is_fragment { Markup::Html } else { Markup::Markdown }
}

/// Each of `starts`, carried on to the nearest of `rests` that follows it closely.
fn continued(starts: Vec<Range<usize>>, rests: Vec<Range<usize>>) -> Vec<Range<usize>> {
    const LONGEST_GAP: usize = 1000;
    let join = |start: Range<usize>| {
        let rest = rests.get(rests.partition_point(|rest| rest.start < start.end))?;
        (rest.start - start.end <= LONGEST_GAP).then_some(start.start..rest.end)
    };
    starts.into_iter().filter_map(join).collect()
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
        let line =
            |words, section| document.locate(words, section).map(|it| document.line(it.start));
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
