//! Documents as their reader sees them: decoded, without Markdown or HTML markup, and searchable
//! however their words are wrapped and typeset.

mod normalized_text;
mod search;
mod visible_text;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

pub use self::search::Document;
pub use self::visible_text::{Markup, Prose};

/// The text of a file, or `None` if it is not text. A file that has no byte order mark and is not
/// UTF-8 is read as Windows-1252.
pub fn decoded(bytes: &[u8]) -> Option<String> {
    let unmarked = if str::from_utf8(bytes).is_ok() { UTF_8 } else { WINDOWS_1252 };
    let (text, ..) = Encoding::for_bom(bytes).map_or(unmarked, |(found, _)| found).decode(bytes);
    let is_text = !text.contains('\0') && !text.starts_with("%PDF-");
    if is_text { Some(text.replace("\r\n", "\n").replace('\r', "\n")) } else { None }
}
