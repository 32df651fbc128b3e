//! The text that the reader of a Markdown or HTML file sees, and where in the file it stands.

use std::ops::Range;
use std::path::Path;

use countersign_core::research::Passage;
use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

/// Tags that do not separate one word from the next.
#[rustfmt::skip]
const INLINE_TAGS: &[&str] = &[
    "a", "abbr", "b", "cite", "code", "em", "font", "i", "mark", "q", "small", "span", "strong",
    "sub", "time", "u", "wbr",
];
/// Tags whose text is not shown, or is struck out.
const HIDING_TAGS: &[&str] = &["script", "style", "template", "del", "s", "strike"];
/// Tags that are never closed.
const VOID_TAGS: &[&str] = &["br", "hr", "img", "input", "wbr"];

/// The markup language of a document.
#[derive(Clone, Copy, PartialEq)]
pub enum Markup {
    Markdown,
    Html,
    None,
}

impl Markup {
    pub fn of(path: &Path) -> Self {
        match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "md" | "markdown" | "mdx" => Self::Markdown,
            "html" | "htm" | "xhtml" => Self::Html,
            _ => Self::None,
        }
    }
}

/// The visible text of a document.
pub struct Prose {
    pub text: String,
    pieces: Vec<TextPiece>,
}

/// A part of the visible text that comes from one line of the file.
#[derive(Clone, Copy)]
struct TextPiece {
    text_offset: usize,
    file_offset: usize,
    line: usize,
}

impl Prose {
    pub fn new(file: &str, markup: Markup) -> Self {
        let mut reader = ProseReader {
            prose: Self { text: String::new(), pieces: Vec::new() },
            line_ends: file.match_indices('\n').map(|(offset, _)| offset).collect(),
            hidden_by: None,
        };
        match markup {
            Markup::Markdown => reader.read_markdown(file),
            Markup::Html => reader.read_html(file, 0),
            Markup::None => reader.push_text(file, 0),
        }
        reader.prose
    }

    /// The line of the file on which the byte of `text` at `text_offset` stands.
    pub fn line(&self, text_offset: usize) -> usize {
        self.piece_at(text_offset).line
    }

    /// The offset in the file of the byte of `text` at `text_offset`. After an entity or an escape
    /// it is a few bytes early.
    pub fn offset(&self, text_offset: usize) -> usize {
        let piece = self.piece_at(text_offset);
        piece.file_offset + text_offset - piece.text_offset
    }

    fn piece_at(&self, text_offset: usize) -> TextPiece {
        let count = self.pieces.partition_point(|piece| piece.text_offset <= text_offset);
        let start_of_file = TextPiece { text_offset: 0, file_offset: 0, line: 1 };
        self.pieces[..count].last().copied().unwrap_or(start_of_file)
    }

    /// The passage that `span` covers, with about `context_bytes` of context on each side.
    pub fn passage(&self, path: &Path, span: &Range<usize>, context_bytes: usize) -> Passage {
        let on_one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let start = self.text.floor_char_boundary(span.start.saturating_sub(context_bytes));
        let end = self.text.ceil_char_boundary(span.end + context_bytes);
        let before = if start > 0 { "…" } else { "" };
        let after = if end < self.text.len() { "…" } else { "" };
        Passage {
            path: path.display().to_string(),
            line: self.line(span.start),
            text: on_one_line(&self.text[span.clone()]),
            context: format!("{before}{}{after}", on_one_line(&self.text[start..end])),
        }
    }
}

/// Builds a [`Prose`] from the start of a file to its end.
struct ProseReader {
    prose: Prose,
    /// The offsets of the file's newlines.
    line_ends: Vec<usize>,
    hidden_by: Option<HidingElement>,
}

/// An open element that hides or strikes out its text.
struct HidingElement {
    name: String,
    /// How many elements of that name are open, from this one inwards.
    depth: usize,
}

impl ProseReader {
    fn push_text(&mut self, text: &str, mut file_offset: usize) {
        if self.hidden_by.is_some() {
            return;
        }
        let first_line = 1 + self.line_ends.partition_point(|end| *end < file_offset);
        for (line, piece) in (first_line..).zip(text.split_inclusive('\n')) {
            let text_offset = self.prose.text.len();
            self.prose.pieces.push(TextPiece { text_offset, file_offset, line });
            self.prose.text += piece;
            file_offset += piece.len();
        }
    }

    fn read_markdown(&mut self, file: &str) {
        let parser = Parser::new_ext(file, Options::ENABLE_FOOTNOTES | Options::ENABLE_TABLES);
        for (event, range) in parser.into_offset_iter() {
            match event {
                Event::Text(text) | Event::Code(text) => self.push_text(&text, range.start),
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    self.read_html(&file[range.clone()], range.start);
                }
                Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. })
                | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link)
                | Event::FootnoteReference(_)
                | Event::Html(_) => {}
                _ => self.prose.text.push('\n'),
            }
        }
    }

    fn read_html(&mut self, html: &str, file_offset: usize) {
        let mut emitter = DefaultEmitter::<usize>::new_with_span();
        emitter.naively_switch_states(true);
        for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
            match token {
                Token::String(text) => {
                    self.push_text(
                        &String::from_utf8_lossy(&text.value),
                        file_offset + text.span.start,
                    );
                }
                Token::StartTag(tag) => self.open_element(&tag),
                Token::EndTag(tag) => self.close_element(&String::from_utf8_lossy(&tag.name)),
                _ => {}
            }
        }
    }

    fn open_element(&mut self, tag: &StartTag<usize>) {
        let name = &*String::from_utf8_lossy(&tag.name);
        let hides = HIDING_TAGS.contains(&name)
            || tag.attributes.keys().any(|key| key.as_slice() == b"hidden");
        match &mut self.hidden_by {
            Some(element) if element.name == name => element.depth += 1,
            None if hides && !VOID_TAGS.contains(&name) => {
                self.hidden_by = Some(HidingElement { name: name.to_owned(), depth: 1 });
            }
            _ => {}
        }
        if name == "sup" {
            // Ten squared is not 102.
            self.prose.text.push('^');
        } else if !INLINE_TAGS.contains(&name) {
            self.prose.text.push('\n');
        }
    }

    fn close_element(&mut self, name: &str) {
        if let Some(element) = &mut self.hidden_by
            && element.name == name
        {
            element.depth -= 1;
            if element.depth == 0 {
                self.hidden_by = None;
            }
        }
        if name != "sup" && !INLINE_TAGS.contains(&name) {
            self.prose.text.push('\n');
        }
    }
}
