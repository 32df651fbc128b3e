//! Writes the files that the user names or agrees to, without losing what was in them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use countersign_core::{Code, Error, IoContext, Result};
use countersign_workspace::{create_file, replace_file};

/// How much of a file is read to tell whether we wrote it.
const START_BYTES: u64 = 300;

/// Refuses a file that has contents, unless `is_ours` recognises their start. `kind` names the kind
/// of file for the error.
pub(crate) fn ensure_replaceable(
    path: &Path,
    kind: &str,
    is_ours: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut start = Vec::new();
    if path.is_file() {
        let file = File::open(path).at("read", path)?;
        file.take(START_BYTES).read_to_end(&mut start).at("read", path)?;
    }
    if start.is_empty() || is_ours(&String::from_utf8_lossy(&start)) {
        return Ok(());
    }
    let message = format!("{} exists, and is no {kind}", path.display());
    Err(Error::invalid(message, "Choose another name."))
}

/// Writes a new file, and refuses if anything is at `path`.
pub(crate) fn write_new(path: &Path, text: &str) -> Result<()> {
    create_file(path, text.as_bytes(), 0o666)
}

/// Writes settings that held `old` when they were read, or did not exist. It refuses if they have
/// been saved since. The file becomes plain UTF-8, since an agent that cannot parse a byte order
/// mark would run without our hook.
pub(crate) fn save_settings(path: &Path, old: Option<&[u8]>, text: &str) -> Result<()> {
    let Some(old) = old else { return create_file(path, text.as_bytes(), 0o600) };
    if replace_file(path, old, text.as_bytes())? {
        return Ok(());
    }
    let message = format!("{} was changed while this command ran", path.display());
    Err(Error::new(Code::Conflict, message, "Nothing was written. Run the command again."))
}
