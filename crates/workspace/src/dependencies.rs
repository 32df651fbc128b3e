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

const MANIFESTS: &str = "package.json pnpm-workspace.yaml Pipfile Cargo.toml go.mod Gemfile composer.json pom.xml build.gradle build.gradle.kts";

pub(crate) fn is_inside(path: &Path) -> bool {
    path.iter().any(|part| FOLDERS.iter().any(|name| part == *name))
}

/// Whether it is a file in which a project names its dependencies.
pub fn lists_dependencies(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    MANIFESTS.split(' ').chain(PYTHON_MANIFESTS).any(|known| name == known)
        || (name.contains("requirements") && name.ends_with(".txt"))
}

pub(crate) fn locks_dependencies(path: &Path) -> bool {
    [".lock", "-lock.json", "-lock.yaml", "go.sum"]
        .iter()
        .any(|ending| path.to_string_lossy().ends_with(ending))
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Checkout<'_> {
    /// Stands in for each of the user's `folders` with a folder of links to its entries, so
    /// that tools can still add their caches to it.
    pub fn borrow(&self, folders: &[PathBuf]) -> Result<()> {
        let dependency_root = self.dependency_root();
        // The links lead through it, and we follow them too, to find a program.
        if !dependency_root.exists() {
            symlink(self.source_root(), &dependency_root).at("create", &dependency_root)?;
        }
        let mut reachable =
            folders.iter().filter(|folder| !has_link_on_the_way(self.tree(), folder));
        reachable.try_for_each(|folder| self.mirror(folder))
    }

    fn mirror(&self, folder: &Path) -> Result<()> {
        let (ours, checkouts) = (self.tree().join(folder), self.store.checkouts());
        // The candidate has put something in its place.
        if fs::create_dir(&ours).is_err() && (ours.is_symlink() || !ours.is_dir()) {
            return Ok(());
        }
        for entry in entries(&self.source_root().join(folder)) {
            let path = folder.join(entry.file_name().unwrap_or_default());
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with('@') && !entry.is_symlink() {
                self.mirror(&path)?;
            } else if name != ".cache" && !name.starts_with(".vite") {
                let workspace_package =
                    entry.is_symlink().then(|| own_code(&checkouts, &entry)).flatten();
                let top: PathBuf = folder.iter().map(|_| "..").collect();
                let target = workspace_package
                    .map_or(self.dependency_root().join(&path), |inside| top.join(inside));
                match symlink(target, self.tree().join(&path)) {
                    // It is there from an earlier attempt.
                    Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                    made => made.at("link into", &ours)?,
                }
            }
        }
        Ok(())
    }

    /// A `PYTHONPATH` that puts the copy's packages before any installed version of them,
    /// whether that is an editable install or an old copy.
    pub fn python_path(&self, borrowed: &[PathBuf]) -> Option<OsString> {
        let libraries =
            borrowed.iter().flat_map(|venv| entries(&self.source_root().join(venv).join("lib")));
        let files = libraries.flat_map(|python| entries(&python.join("site-packages")));
        let pointers = files.filter(|file| file.extension().is_some_and(|ending| ending == "pth"));
        let (mut folders, checkouts) = (Vec::new(), self.store.checkouts());
        for text in pointers.filter_map(|file| fs::read_to_string(file).ok()) {
            let paths = text.lines().map(Path::new).filter(|path| path.is_absolute());
            folders.extend(
                paths.filter_map(|path| Some(self.seen_tree().join(own_code(&checkouts, path)?))),
            );
        }
        let (project, workdir) = (self.artifact_root(), self.seen_workdir());
        if PYTHON_MANIFESTS.iter().any(|name| project.join(name).exists()) {
            let is_src_layout =
                project.join("src").is_dir() && !project.join("src/__init__.py").exists();
            folders.extend(is_src_layout.then(|| workdir.join("src")).into_iter().chain([workdir]));
        }
        std::env::join_paths(&folders).ok().filter(|_| !folders.is_empty())
    }
}

/// Where a path leads, from the top of the tree, if that is to the project's own code.
fn own_code(checkouts: &[PathBuf], path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    // One working tree may lie in another.
    let inside = checkouts
        .iter()
        .filter_map(|root| real.strip_prefix(root).ok())
        .min_by_key(|inside| inside.iter().count());
    inside.filter(|inside| !is_inside(inside)).map(Path::to_owned)
}
