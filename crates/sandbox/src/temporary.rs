//! Gives tests a temporary folder with a short path. They make Unix sockets there, and the path of
//! one has only about 100 bytes.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use tracing::debug;

use crate::links::real_path;

/// Where bubblewrap shows a process its temporary folder.
pub(crate) const MOUNTED_TEMPORARY: &str = "/tmp/cs";

/// A folder in `/tmp` for one process, where nothing can be mounted. Dropping this removes it.
pub(crate) struct ShortTemporary(PathBuf);

impl ShortTemporary {
    /// The folder that holds all of this user's. Every process has it hidden.
    pub(crate) fn parent() -> PathBuf {
        real_path(Path::new("/tmp")).join(format!("cs{}", rustix::process::geteuid().as_raw()))
    }

    /// Makes the [`parent`](Self::parent) if it is missing, and returns it if it is ours alone.
    /// Anybody can write `/tmp`, and so could have made it first.
    pub(crate) fn ensure_parent() -> Option<PathBuf> {
        let parent = Self::parent();
        // If this fails, the check below does too, unless the folder is there already.
        let _ = DirBuilder::new().mode(0o700).create(&parent);
        let metadata = parent.symlink_metadata().ok()?;
        let is_ours = metadata.is_dir()
            && metadata.uid() == rustix::process::geteuid().as_raw()
            && metadata.mode() & 0o077 == 0;
        if !is_ours {
            debug!(folder = %parent.display(), "it is not ours alone, so temporary paths are long");
            return None;
        }
        Some(parent)
    }

    pub(crate) fn create(parent: &Path) -> Option<Self> {
        let folder = tempfile::Builder::new().prefix("").tempdir_in(parent).ok()?;
        Some(Self(folder.keep()))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for ShortTemporary {
    fn drop(&mut self) {
        if let Err(error) = countersign_files::remove_all(&self.0) {
            debug!(%error, "a temporary folder is left");
        }
    }
}
