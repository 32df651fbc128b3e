//! A file's text as its reader sees it: decoded, and without Markdown or HTML markup.

mod search;

use std::path::Path;

use countersign_core::research::Passage;
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use html5gum::{DefaultEmitter, Token, Tokenizer};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub use self::search::Document;

/// These tags do not part one word from the next.
const INLINE_TAGS: &str = "a abbr b cite code em font i mark q small span strong sub time u wbr";
const UNSEEN_TAGS: [&str; 6] = ["script", "style", "template", "del", "s", "strike"];
const EMPTY_TAGS: [&str; 5] = ["br", "hr", "img", "input", "wbr"];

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

/// `None` for a file that is not text. One that is neither marked nor UTF-8 is Windows-1252.
pub fn decoded(bytes: &[u8]) -> Option<String> {
    let unmarked = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, ..) = Encoding::for_bom(bytes).map_or(unmarked, |(found, _)| found).decode(bytes);
    let is_text = !text.contains('\0') && !text.starts_with("%PDF-");
    is_text.then(|| text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub struct Prose {
    pub text: String,
    /// Where each piece of `text` starts, on which line of the file, and where in it.
    pieces: Vec<(usize, usize, usize)>,
    /// Where the file's lines end.
    newlines: Vec<usize>,
    /// The element that hides or strikes out the text at hand, and how many of its name are open.
    unseen: Option<(String, usize)>,
}

impl Prose {
    pub fn new(file: &str, markup: Markup) -> Self {
        let newlines = file.match_indices('\n').map(|(at, _)| at).collect();
        let mut prose = Self { text: String::new(), pieces: Vec::new(), newlines, unseen: None };
        match markup {
            Markup::Markdown => prose.markdown(file),
            Markup::Html => prose.html(file, 0),
            Markup::None => prose.push(file, 0),
        }
        prose
    }

    /// `from` is its place in the file.
    fn push(&mut self, text: &str, from: usize) {
        if self.unseen.is_some() {
            return;
        }
        let first = 1 + self.newlines.partition_point(|end| *end < from);
        let start = self.text.len();
        for (line, piece) in (first..).zip(text.split_inclusive('\n')) {
            self.pieces.push((self.text.len(), line, from + self.text.len() - start));
            self.text += piece;
        }
    }

    fn markdown(&mut self, file: &str) {
        for (event, range) in
            Parser::new_ext(file, Options::ENABLE_FOOTNOTES | Options::ENABLE_TABLES)
                .into_offset_iter()
        {
            match event {
                Event::Text(text) | Event::Code(text) => self.push(&text, range.start),
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                    self.html(&file[range.clone()], range.start);
                }
                Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. })
                | Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link)
                | Event::FootnoteReference(_)
                | Event::Html(_) => {}
                _ => self.text.push('\n'),
            }
        }
    }

    fn html(&mut self, html: &str, from: usize) {
        let mut emitter = DefaultEmitter::<usize>::new_with_span();
        emitter.naively_switch_states(true);

        for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
            let (name, opens, is_hidden) = match token {
                Token::String(text) => {
                    self.push(&String::from_utf8_lossy(&text.value), from + text.span.start);
                    continue;
                }
                Token::StartTag(tag) => {
                    let is_hidden = tag.attributes.keys().any(|key| key.as_slice() == b"hidden");
                    (tag.name, true, is_hidden)
                }
                Token::EndTag(tag) => (tag.name, false, false),
                _ => continue,
            };
            let name = &*String::from_utf8_lossy(&name);
            let hides =
                opens && (is_hidden || UNSEEN_TAGS.contains(&name)) && !EMPTY_TAGS.contains(&name);
            self.unseen = match self.unseen.take() {
                Some((open, depth)) if open == name => {
                    Some((open, if opens { depth + 1 } else { depth - 1 }))
                        .filter(|(_, depth)| *depth > 0)
                }
                None => hides.then(|| (name.to_owned(), 1)),
                other => other,
            };
            match name {
                // Ten squared is not 102.
                "sup" => self.text.extend(opens.then_some('^')),
                name if INLINE_TAGS.split(' ').any(|inline| inline == name) => {}
                _ => self.text.push('\n'),
            }
        }
    }

    /// The line of the file on which this place in the text stands.
    pub fn line(&self, at: usize) -> usize {
        self.piece(at).1
    }

    /// The same in bytes. After an entity or an escape it is a few bytes early.
    pub fn offset(&self, at: usize) -> usize {
        let (start, _, from) = self.piece(at);
        from + at - start
    }

    fn piece(&self, at: usize) -> (usize, usize, usize) {
        let after = self.pieces.partition_point(|(start, ..)| *start <= at);
        after.checked_sub(1).map_or((0, 1, 0), |piece| self.pieces[piece])
    }

    /// With about `around` bytes on each side for context.
    pub fn passage(&self, path: &Path, span: &std::ops::Range<usize>, around: usize) -> Passage {
        let unwrapped = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let start = self.text.floor_char_boundary(span.start.saturating_sub(around));
        let end = self.text.ceil_char_boundary(span.end + around);
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        Passage {
            path: path.display().to_string(),
            line: self.line(span.start),
            text: unwrapped(&self.text[span.clone()]),
            context: [
                dots(start > 0),
                &unwrapped(&self.text[start..end]),
                dots(end < self.text.len()),
            ]
            .concat(),
        }
    }
}
