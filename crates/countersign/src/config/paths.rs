//! Paths that the user has named.

use std::path::{Path, PathBuf};

use countersign_core::{Error, IoContext, Result};

/// Makes a path absolute, through any links if it exists. It must be UTF-8, to go into JSON.
pub(crate) fn absolute_utf8(path: &Path) -> Result<PathBuf> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path)).at("find", path)?;
    if path.to_str().is_none() {
        let message = format!("{} is not a path in UTF-8", path.display());
        return Err(Error::invalid(message, "Use another folder."));
    }
    Ok(path)
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

/// The last part of a record's folder, which is its id.
pub(crate) fn folder_name(dir: &Path) -> String {
    dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
