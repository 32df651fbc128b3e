//! A document's file: read as text, and written back as it was saved but for exact replacements.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use countersign_core::input::{Limits, over_limit};
use countersign_core::text::{TextEncoding, decode};
use countersign_core::{Code, Digest, Error, IoContext, Result};
use countersign_session::input::read_bounded;
use countersign_workspace::replace_file;

pub(super) struct SavedFile {
    /// With links followed.
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
    /// Its lines end in a line feed.
    pub(super) text: String,
    decoded: String,
}

pub(super) fn changed_meanwhile(path: &Path) -> Error {
    let message = format!("{} has changed since it was reviewed", path.display());
    Error::new(Code::Conflict, message, "Nothing was written. Review it again.")
}

impl SavedFile {
    pub(super) fn read(path: &Path, limits: &Limits) -> Result<Self> {
        let unreadable =
            |why: &str, hint: &str| Error::invalid(format!("{} {why}", path.display()), hint);
        let real = path.canonicalize().at("read", path)?;
        if !real.is_file() || real.to_str().is_none() {
            return Err(unreadable("is not a file with a name in UTF-8", "Name one document."));
        }
        let limit = limits.document_bytes;
        let bytes = read_bounded(&real, &Limits { input_bytes: limit, ..*limits })?;
        if bytes.len() > limit {
            return Err(over_limit(
                &format!("the size of {}", path.display()),
                "document_bytes",
                limit,
            ));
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
        Ok(Self { path: real, bytes, text, decoded })
    }

    pub(super) fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    /// The file's bytes with these parts of `text` replaced. They are in order, and do not overlap.
    pub(super) fn replaced(&self, parts: &[(Range<usize>, String)]) -> Result<Vec<u8>> {
        let pairs = self.decoded.match_indices("\r\n").enumerate();
        let pairs: Vec<usize> = pairs.map(|(before, (at, _))| at - before).collect();
        let saved = |at: usize| at + pairs.partition_point(|pair| *pair < at);
        let ending = match self.decoded.contains('\n') || !self.decoded.contains('\r') {
            true if pairs.len() * 2 > self.text.matches('\n').count() => "\r\n",
            true => "\n",
            false => "\r",
        };
        let (mut whole, mut from) = (String::new(), 0);
        for (span, new) in parts {
            whole += &self.decoded[from..saved(span.start)];
            whole += &new.replace('\n', ending);
            from = saved(span.end);
        }
        whole += &self.decoded[from..];
        Ok(TextEncoding::of(&self.bytes).encode(&whole))
    }

    /// Refuses if the file is no longer as it was read.
    pub(super) fn write(&self, bytes: &[u8]) -> Result<()> {
        if self.path.metadata().is_ok_and(|found| found.permissions().readonly()) {
            return Err(io::Error::from(io::ErrorKind::PermissionDenied)).at("write", &self.path);
        }
        if replace_file(&self.path, &self.bytes, bytes)? {
            Ok(())
        } else {
            Err(changed_meanwhile(&self.path))
        }
    }
}
