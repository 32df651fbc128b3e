//! Gives tests a temporary folder with a short path. They make Unix sockets there, and the path of
//! one has only about 100 bytes.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use tracing::debug;

use crate::links::real_path;

/// Where bubblewrap shows a process its temporary folder.
pub(crate) const MOUNTED_TEMPORARY: &str = "/tmp/cs";

/// This user's folder in a place such as `/tmp`. Anybody can write there, and so could have made
/// the folder first.
pub struct UserFolder(PathBuf);

impl UserFolder {
    pub fn within(place: &Path) -> Self {
        Self(real_path(place).join(format!("cs{}", rustix::process::geteuid().as_raw())))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether the folder exists, and nobody else can use it.
    pub fn is_ours(&self) -> bool {
        self.0.symlink_metadata().is_ok_and(|metadata| {
            metadata.is_dir()
                && metadata.uid() == rustix::process::geteuid().as_raw()
                && metadata.mode() & 0o077 == 0
        })
    }

    /// Makes the folder if it is missing, and says whether it is ours.
    pub fn ensure(&self) -> bool {
        // If this fails, the check below does too, unless the folder is there already.
        let _ = DirBuilder::new().mode(0o700).create(&self.0);
        let is_ours = self.is_ours();
        if !is_ours {
            debug!(folder = %self.0.display(), "it is not ours alone, so a longer path is used");
        }
        is_ours
    }
}

/// A folder in `/tmp` for one process, where nothing can be mounted. Dropping this removes it.
pub(crate) struct ShortTemporary(PathBuf);

impl ShortTemporary {
    /// The folder that holds all of this user's, if it can be had. Every process has it hidden.
    pub(crate) fn ensure_parent() -> Option<PathBuf> {
        let parent = UserFolder::within(Path::new("/tmp"));
        parent.ensure().then_some(parent.0)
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
