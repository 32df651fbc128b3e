//! A document's file, which is read as text and written back with exact replacements.
//!
//! Reviewers see text whose lines end in a line feed. The file keeps its own encoding and line
//! ends, so offsets in that text are mapped back before anything is replaced.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use countersign_core::input::{Limits, over_limit};
use countersign_core::text::{TextEncoding, decode};
use countersign_core::{Code, Digest, Error, IoContext, Result};
use countersign_session::input::read_bounded;
use countersign_workspace::replace_file;

/// A document's file as it was when it was read.
pub(super) struct SavedFile {
    /// The file's path, with links followed.
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
    /// The text, with every line end made a line feed.
    pub(super) text: String,
    /// The text, with the file's own line ends.
    decoded: String,
}

/// New text for a span of [`SavedFile::text`].
#[derive(PartialEq)]
pub(super) struct Replacement {
    pub(super) span: Range<usize>,
    pub(super) text: String,
}

/// The error for a document that is no longer the one that was reviewed.
pub(super) fn changed_meanwhile(path: &Path) -> Error {
    let message = format!("{} has changed since it was reviewed", path.display());
    Error::new(Code::Conflict, message, "Nothing was written. Review it again.")
}

impl SavedFile {
    pub(super) fn read(path: &Path, limits: &Limits) -> Result<Self> {
        let unreadable =
            |why: &str, hint: &str| Error::invalid(format!("{} {why}", path.display()), hint);
        let real_path = path.canonicalize().at("read", path)?;
        if !real_path.is_file() || real_path.to_str().is_none() {
            return Err(unreadable("is not a file with a name in UTF-8", "Name one document."));
        }
        let limit = limits.document_bytes;
        let bytes = read_bounded(&real_path, &Limits { input_bytes: limit, ..*limits })?;
        if bytes.len() > limit {
            let what = format!("the size of {}", path.display());
            return Err(over_limit(&what, "document_bytes", limit));
        }
        let decoded = match decode(&bytes) {
            Ok(text) if !text.contains('\0') && !text.starts_with("%PDF-") => text.into_owned(),
            _ => {
                return Err(unreadable(
                    "is not text, or has damaged characters, or is in another encoding than UTF-8",
                    "Save it as Markdown or HTML, in UTF-8.",
                ));
            }
        };
        if decoded.trim().is_empty() {
            return Err(unreadable("is empty", "Name the document to review."));
        }
        let text = decoded.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { path: real_path, bytes, text, decoded })
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    /// The file's bytes after `replacements`, which must be in order and must not overlap.
    pub(super) fn with_replacements(&self, replacements: &[Replacement]) -> Vec<u8> {
        // These are the offsets in `text` of the line feeds that have lost a carriage return.
        let mut shortened = Vec::new();
        for (offset, _) in self.decoded.match_indices("\r\n") {
            shortened.push(offset - shortened.len());
        }
        let in_decoded = |offset: usize| offset + shortened.partition_point(|end| *end < offset);
        let line_end = self.usual_line_end(shortened.len());
        let mut new_text = String::new();
        let mut copied_up_to = 0;
        for Replacement { span, text } in replacements {
            new_text += &self.decoded[copied_up_to..in_decoded(span.start)];
            new_text += &text.replace('\n', line_end);
            copied_up_to = in_decoded(span.end);
        }
        new_text += &self.decoded[copied_up_to..];
        TextEncoding::of(&self.bytes).encode(&new_text)
    }

    /// The line end for new text, given that `crlf_count` of the file's lines end in CRLF.
    fn usual_line_end(&self, crlf_count: usize) -> &'static str {
        if self.decoded.contains('\r') && !self.decoded.contains('\n') {
            "\r"
        } else if crlf_count * 2 > self.text.matches('\n').count() {
            "\r\n"
        } else {
            "\n"
        }
    }

    /// Replaces the file with `bytes`, unless it is read-only or is no longer as it was read.
    pub(super) fn write(&self, bytes: &[u8]) -> Result<()> {
        if self.path.metadata().is_ok_and(|metadata| metadata.permissions().readonly()) {
            return Err(io::Error::from(io::ErrorKind::PermissionDenied)).at("write", &self.path);
        }
        if !replace_file(&self.path, &self.bytes, bytes)? {
            return Err(changed_meanwhile(&self.path));
        }
        Ok(())
    }
}
