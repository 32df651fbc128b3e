//! Lends the user's installed dependencies to a copy, so that they import the copy's code and
//! never the user's own.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};

use crate::{Checkout, has_link_on_the_way};

/// The names of folders of installed dependencies.
pub(crate) const FOLDERS: [&str; 3] = ["node_modules", ".venv", "venv"];

/// The top of a Python package's project has one of these.
pub const PYTHON_MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Checkout<'_> {
    /// Stands in for each of the user's `folders` with a folder of links to its entries, so
    /// that tools can still add their caches to it.
    pub fn borrow(&self, folders: &[PathBuf]) -> Result<()> {
        let reachable = folders.iter().filter(|folder| !has_link_on_the_way(self.tree(), folder));
        reachable.into_iter().try_for_each(|folder| {
            self.mirror(&self.source_root().join(folder), &self.tree().join(folder))
        })
    }

    fn mirror(&self, theirs: &Path, ours: &Path) -> Result<()> {
        // It is there from an earlier attempt, or the candidate has put something in its place.
        if fs::create_dir(ours).is_err() {
            return Ok(());
        }
        for entry in entries(theirs) {
            let name = entry.file_name().unwrap_or_default();
            let (link, name) = (ours.join(name), name.to_string_lossy());
            if name.starts_with('@') && !entry.is_symlink() {
                self.mirror(&entry, &link)?;
            } else if name != ".cache" && !name.starts_with(".vite") {
                let workspace_package =
                    entry.is_symlink().then(|| self.counterpart(&entry)).flatten();
                symlink(workspace_package.unwrap_or(entry), link).at("link into", ours)?;
            }
        }
        Ok(())
    }

    /// The copy's version of a path that leads to the project's own code.
    fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let real = path.canonicalize().ok()?;
        let inside = real.strip_prefix(self.source_root()).ok()?;
        let is_dependency = inside.iter().any(|part| FOLDERS.iter().any(|name| part == *name));
        (!is_dependency).then(|| self.tree().join(inside))
    }

    /// A `PYTHONPATH` that puts the copy's packages before any installed version of them,
    /// whether that is an editable install or an old copy.
    pub fn python_path(&self, borrowed: &[PathBuf]) -> Option<OsString> {
        let libraries =
            borrowed.iter().flat_map(|venv| entries(&self.source_root().join(venv).join("lib")));
        let files = libraries.flat_map(|python| entries(&python.join("site-packages")));
        let pointers = files.filter(|file| file.extension().is_some_and(|ending| ending == "pth"));
        let mut folders = Vec::new();
        for text in pointers.filter_map(|file| fs::read_to_string(file).ok()) {
            let paths = text.lines().map(Path::new).filter(|path| path.is_absolute());
            folders.extend(paths.filter_map(|path| self.counterpart(path)));
        }
        let (project, workdir) = (self.artifact_root(), self.workdir());
        if PYTHON_MANIFESTS.iter().any(|name| project.join(name).exists()) {
            let is_src_layout =
                project.join("src").is_dir() && !project.join("src/__init__.py").exists();
            folders.extend(is_src_layout.then(|| workdir.join("src")).into_iter().chain([workdir]));
        }
        std::env::join_paths(&folders).ok().filter(|_| !folders.is_empty())
    }
}
