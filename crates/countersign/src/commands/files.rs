//! Files that the user names for us to write.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use countersign_core::{Error, IoContext, Result};

/// Refuses a file with contents, unless their start shows that it `is_ours`, which is `what`.
pub(super) fn ensure_replaceable(
    path: &Path,
    what: &str,
    is_ours: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut start = Vec::new();
    if path.is_file() {
        let read = File::open(path).and_then(|file| file.take(300).read_to_end(&mut start));
        read.at("read", path)?;
    }
    if start.is_empty() || is_ours(&String::from_utf8_lossy(&start)) {
        return Ok(());
    }
    let message = format!("{} exists, and is no {what}", path.display());
    Err(Error::invalid(message, "Choose another name."))
}

/// Refuses if anything is there.
pub(super) fn write_new(path: &Path, text: &str) -> Result<()> {
    File::create_new(path).and_then(|mut new| new.write_all(text.as_bytes())).at("create", path)
}
