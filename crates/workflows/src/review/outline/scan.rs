//! What one pass over a document finds, whatever its markup.

use std::collections::BTreeMap;
use std::ops::Range;

use countersign_source::prose::{Markup, Prose};

/// No more than this many bytes of a heading or of a value are read.
const LONGEST_TITLE: usize = 2000;

/// The parts of a document from which its outline is made.
#[derive(Default)]
pub(super) struct Scan {
    pub(super) keys: BTreeMap<String, String>,
    pub(super) front_matter: Range<usize>,
    pub(super) headings: Vec<Heading>,
    /// The list items, the table rows, and the paragraphs outside them.
    pub(super) blocks: Vec<Range<usize>>,
    /// Where the document's content ends.
    pub(super) end: usize,
}

/// A heading by itself, without what stands under it.
pub(super) struct Heading {
    pub(super) level: usize,
    pub(super) title: String,
    pub(super) span: Range<usize>,
}

/// The words in `span` of `text`, without their markup.
pub(super) fn plain_text(text: &str, span: &Range<usize>, markup: Markup) -> String {
    let end = text.floor_char_boundary(span.end.min(span.start + LONGEST_TITLE));
    Prose::new(&text[span.start..end], markup).text.trim().to_owned()
}

/// The words of `title` in lower case and without punctuation, so that two spellings are equal.
pub(in crate::review) fn normalize_title(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}
