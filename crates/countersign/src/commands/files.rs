//! Files that the user names for us to write.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use countersign_core::{Code, Error, IoContext, Result};
use countersign_workspace::{create_file, replace_file};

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
    create_file(path, text.as_bytes(), 0o666)
}

/// Writes settings that held `old` when they were read, or did not exist. Refuses if they have
/// been saved since.
pub(crate) fn save(path: &Path, old: Option<&[u8]>, text: &str) -> Result<()> {
    let Some(old) = old else { return create_file(path, text.as_bytes(), 0o600) };
    if replace_file(path, old, text.as_bytes())? {
        return Ok(());
    }
    let message = format!("{} was changed while this command ran", path.display());
    Err(Error::new(Code::Conflict, message, "Nothing was written. Run the command again."))
}
