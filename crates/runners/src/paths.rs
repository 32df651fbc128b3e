//! Where things are in the copy in which a test command runs.

use std::path::{Path, PathBuf};

use countersign_files::normalize;
use countersign_workspace::{Checkout, Store};

/// The paths of one copy. A sandbox may show the copy to the runners at the project's own path, so
/// the artifact root has two.
#[derive(Debug, Clone)]
pub(crate) struct CopyPaths {
    /// The folder that holds the copy and all that belongs to it.
    pub(crate) scratch: PathBuf,
    /// The copy of the artifact root.
    pub(crate) workdir: PathBuf,
    /// The path at which the runners see `workdir`.
    pub(crate) seen_workdir: PathBuf,
    /// How many levels the artifact root lies below the top of the copy.
    pub(crate) depth: usize,
}

impl CopyPaths {
    pub(crate) fn of(copy: &Checkout) -> Self {
        Self {
            scratch: copy.scratch().to_owned(),
            workdir: copy.workdir(),
            seen_workdir: copy.seen_workdir(),
            depth: copy.workdir().iter().count() - copy.tree().iter().count(),
        }
    }

    /// The user's own checkout, with the plug-ins in `scratch`.
    pub(crate) fn of_checkout(store: &Store, scratch: &Path) -> Self {
        let workdir = store.source().artifact_root();
        let depth = store.source().prefix.iter().count();
        Self { scratch: scratch.to_owned(), seen_workdir: workdir.clone(), workdir, depth }
    }

    /// Whether these are the paths of a copy, and not of the user's own checkout.
    pub(crate) fn is_copy(&self) -> bool {
        self.workdir.starts_with(&self.scratch)
    }

    /// The folder that the loaders and plug-ins are installed in.
    pub(crate) fn plugins(&self) -> PathBuf {
        self.scratch.join("probe")
    }

    /// The folder that the plug-ins write to.
    pub(crate) fn plugin_output(&self) -> PathBuf {
        self.plugins().join("out")
    }

    /// The top of the copy.
    pub(crate) fn top(&self) -> &Path {
        self.workdir.ancestors().nth(self.depth).unwrap_or(&self.workdir)
    }

    /// The folders in which a runner looks for its settings: the artifact root and all above it,
    /// both around the copy and around the path at which it is seen.
    pub(crate) fn enclosing_folders(&self) -> impl Iterator<Item = &Path> {
        self.workdir.ancestors().chain(self.seen_workdir.ancestors().skip(self.depth + 1))
    }

    /// A path from the artifact root, as the runners write it.
    pub(crate) fn absolute(&self, path: impl AsRef<Path>) -> String {
        normalize(&self.seen_workdir.join(path)).display().to_string()
    }

    /// A runner's path, from the artifact root. One in a sibling folder starts with `..`.
    pub(crate) fn relative(&self, path: &str) -> String {
        let mut way_up = PathBuf::new();
        for folder in self.seen_workdir.ancestors().take(self.depth + 1) {
            if let Ok(rest) = Path::new(path).strip_prefix(folder) {
                way_up.extend(rest);
                return way_up.display().to_string();
            }
            way_up.push("..");
        }
        path.to_owned()
    }
}

#[cfg(test)]
impl CopyPaths {
    /// A copy in the folder `tree` of `scratch`, which the runners see where it is.
    pub(crate) fn in_folder(scratch: &Path) -> Self {
        let workdir = scratch.join("tree");
        Self { scratch: scratch.to_owned(), seen_workdir: workdir.clone(), workdir, depth: 0 }
    }
}
