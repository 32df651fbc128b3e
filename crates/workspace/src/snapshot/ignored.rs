//! Finds the ignored files that a copy needs all the same: installed dependencies, and files such
//! as `.env` that `.worktreeinclude` names.

use std::path::PathBuf;

use countersign_core::text::decode_lossy;
use countersign_core::{Error, Result};
use countersign_sandbox::real_path;

use super::left_out::LeftOutFile;
use crate::dependencies;
use crate::files::write;
use crate::index::IndexedFolder;

/// The file, at the top of the tree, with patterns for the ignored files that the tests need.
pub(super) const INCLUDE_FILE: &str = ".worktreeinclude";
const MAX_INCLUDED_FILES: usize = 10_000;

/// The ignored folders of installed dependencies, from the top of the tree.
pub(super) fn dependency_folders(folder: &IndexedFolder) -> Result<Vec<PathBuf>> {
    let list_ignored =
        ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let mut paths = folder.git(list_ignored).paths()?;
    paths.retain(|path| {
        dependencies::FOLDERS.iter().any(|name| path.ends_with(name))
            && path.to_str().is_some()
            && folder.dir.join(path).is_dir()
    });
    // Git ends a folder's name with a slash.
    Ok(paths.iter().map(|path| path.components().collect()).collect())
}

/// The ignored and the `left_out` untracked files that `patterns` match, but for dependencies
/// and what is `excluded`.
pub(super) fn included_files(
    folder: &IndexedFolder,
    patterns: &[u8],
    excluded: &[PathBuf],
    left_out: &[LeftOutFile],
) -> Result<Vec<PathBuf>> {
    let patterns_file = folder.index.with_extension("patterns");
    write(&patterns_file, decode_lossy(patterns).as_bytes())?;
    let mut matching =
        folder.git(["ls-files", "-z", "-o", "-i", "-X"]).args([&patterns_file]).paths()?;
    let excluded: Vec<PathBuf> = excluded.iter().map(|path| real_path(path)).collect();
    matching.retain(|path| {
        let file = folder.dir.join(path);
        !dependencies::is_in_dependency_folder(path)
            && path.to_str().is_some()
            && file.is_file()
            && !excluded.iter().any(|other| real_path(&file).starts_with(other))
    });
    let mut included = Vec::from_iter(folder.ignored(&matching)?);
    if included.len() > MAX_INCLUDED_FILES {
        return Err(Error::invalid(
            format!("{INCLUDE_FILE} names more than {MAX_INCLUDED_FILES} files"),
            "Have the `setup` command make them, or grant `read` under [sandbox].",
        ));
    }
    for file in left_out {
        if !file.reason.is_edit() && matching.contains(&file.full_path) {
            included.push(file.full_path.clone());
        }
    }
    Ok(included)
}
