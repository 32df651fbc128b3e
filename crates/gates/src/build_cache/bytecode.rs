//! Keeps Python's bytecode, by the contents of the source that it was compiled from.
//!
//! Python trusts a `.pyc` file while its header has the time and the size of the source. A copy's
//! files have times of their own, so the header is rewritten, and only for the very same source.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use countersign_core::Digest;
use countersign_files::remove_all;
use countersign_workspace::{Checkout, has_link_on_the_way};

/// The folder, among the kept output, with the list and the files.
const FOLDER: &str = "bytecode";
const LIST_FILE: &str = "list.json";
/// Where a `.pyc` file has its flags, which are 0 if it goes by times, and then the time and the size.
const FLAGS: std::ops::Range<usize> = 4..8;
const TIME_AND_SIZE: std::ops::Range<usize> = 8..16;

/// Moves the bytecode of `copy` into `output`. Returns whether there is any.
pub(super) fn keep(copy: &Checkout, output: &Path) -> io::Result<bool> {
    let folder = output.join(FOLDER);
    remove_all(&folder)?;
    // Bytecode holds the path of its source, which only such a copy has in every check.
    if copy.seen_workdir() != copy.artifact_root() {
        return Ok(false);
    }
    let mut list = Vec::new();
    for file in copy.generated(&["*__pycache__/*.pyc"]).map_err(io::Error::other)? {
        let path = file.strip_prefix(copy.tree()).map_err(io::Error::other)?;
        let Some((source, time_and_size)) = read_source(copy, path) else { continue };
        let bytes = if file.is_symlink() { Vec::new() } else { fs::read(&file)? };
        if bytes.get(FLAGS) == Some(&[0; 4]) && bytes.get(TIME_AND_SIZE) == Some(&time_and_size) {
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(list.len().to_string()), bytes)?;
            list.push((path.to_string_lossy().into_owned(), source));
        }
    }
    if list.is_empty() {
        return Ok(false);
    }
    fs::write(folder.join(LIST_FILE), serde_json::json!(list).to_string())?;
    Ok(true)
}

/// Gives `copy` the bytecode in `output` for each source file that it has unchanged.
pub(super) fn restore(output: &Path, copy: &Checkout) -> io::Result<()> {
    let folder = output.join(FOLDER);
    let Ok(list) = fs::read(folder.join(LIST_FILE)) else { return Ok(()) };
    let list: Vec<(PathBuf, Digest)> = serde_json::from_slice(&list)?;
    for (position, (path, compiled_from)) in list.iter().enumerate() {
        let file = copy.tree().join(path);
        let Some((source, time_and_size)) = read_source(copy, path) else { continue };
        if source != *compiled_from || file.symlink_metadata().is_ok() {
            continue;
        }
        let mut bytes = fs::read(folder.join(position.to_string()))?;
        let Some(header) = bytes.get_mut(TIME_AND_SIZE) else { continue };
        header.copy_from_slice(&time_and_size);
        fs::create_dir_all(file.parent().unwrap_or(&file))?;
        fs::write(file, bytes)?;
    }
    Ok(())
}

/// The digest of the source of the bytecode at `path`, with its time and size as a header has them.
fn read_source(copy: &Checkout, path: &Path) -> Option<(Digest, Vec<u8>)> {
    let module = path.file_name()?.to_str()?.split('.').next()?;
    let source = copy.tree().join(path.parent()?.with_file_name(format!("{module}.py")));
    let metadata = source.symlink_metadata().ok()?;
    if !metadata.is_file() || has_link_on_the_way(copy.tree(), path) {
        return None;
    }
    let numbers = [metadata.mtime() as u32, metadata.len() as u32];
    Some((Digest::of(fs::read(source).ok()?), numbers.map(u32::to_le_bytes).concat()))
}
