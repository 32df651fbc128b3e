//! The one way to turn a file's bytes into text.
//!
//! A byte order mark selects UTF-8 or UTF-16, and is no part of the text. A file without a mark
//! must be UTF-8. Nothing is guessed, because a wrong guess would silently change the text.

use std::borrow::Cow;
use std::fmt::Display;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use crate::Error;

/// Decodes a file, and fails if any of it is not valid in its encoding.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, DecodeError> {
    let (text, _, is_malformed) = UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text);
    }
    let valid_start = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    Err(DecodeError { line: 1 + valid_start.matches('\n').count() })
}

/// Decodes a file or a log, with U+FFFD in place of whatever is not valid in its encoding.
pub fn decode_lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode(bytes).0
}

/// The reason why [`decode`] refused a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DecodeError {
    /// The line of the first invalid byte, counted from 1.
    pub line: usize,
}

impl DecodeError {
    /// The error to show to the user, for the file called `name`.
    pub fn in_file(self, name: impl Display) -> Error {
        let message = format!("{name}, line {}: this is not UTF-8 text", self.line);
        Error::invalid(message, "Save the file as UTF-8.")
    }
}

/// How a file was saved, so that it can be written back in the same way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextEncoding {
    Utf8,
    Utf8WithMark,
    Utf16LittleEndian,
    Utf16BigEndian,
}

impl TextEncoding {
    /// The encoding in which [`decode`] reads `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        match Encoding::for_bom(bytes) {
            None => Self::Utf8,
            Some((encoding, _)) if encoding == UTF_16LE => Self::Utf16LittleEndian,
            Some((encoding, _)) if encoding == UTF_16BE => Self::Utf16BigEndian,
            Some(_) => Self::Utf8WithMark,
        }
    }

    /// The bytes of a file that holds `text`, with the byte order mark if the encoding has one.
    pub fn encode(self, text: &str) -> Vec<u8> {
        let marked = || format!("\u{feff}{text}");
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8WithMark => marked().into(),
            Self::Utf16LittleEndian => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16BigEndian => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_written_back_as_it_was_saved() {
        let files: [&[u8]; 4] =
            [b"\xc3\xa9", b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"];
        for bytes in files {
            assert_eq!(decode(bytes).unwrap(), "é");
            assert_eq!(TextEncoding::of(bytes).encode("é"), bytes);
        }
    }

    #[test]
    fn another_encoding_is_not_guessed() {
        let latin1 = b"one\ncaf\xe9";
        assert_eq!(decode(latin1), Err(DecodeError { line: 2 }));
        assert_eq!(decode_lossy(latin1), "one\ncaf\u{fffd}");
    }
}
