//! Puts the paths that a task or a claims file gives into the form that the change has them in.

use std::path::{Component, Path, PathBuf};

/// `path` without its `.` parts, so that `./a/./b` is `a/b`. A `..` stays, and so matches no file.
pub(super) fn without_current_dir(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}
