//! Documents as their reader sees them: decoded, without Markdown or HTML markup, and searchable
//! however their words are wrapped and typeset.

mod normalized_text;
mod search;
mod visible_text;

use countersign_core::text::decode_lossy;

pub use self::search::Document;
pub use self::visible_text::{Markup, Prose};

/// The text of a file, or `None` if it is not text. A file with invalid bytes is still text, so that
/// the figures in it are still found.
pub fn decoded(bytes: &[u8]) -> Option<String> {
    let text = decode_lossy(bytes);
    let is_text = !text.contains('\0') && !text.starts_with("%PDF-");
    if is_text { Some(text.replace("\r\n", "\n").replace('\r', "\n")) } else { None }
}
