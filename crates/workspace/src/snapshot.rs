//! Turns a folder into a git tree.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use countersign_core::{Oid, Result};
use countersign_sandbox::Ending;
use walkdir::WalkDir;

use crate::git::{Call, failure};
use crate::{Store, has_link_on_the_way};

/// A folder, seen through an index of the store's.
pub(crate) struct Tree<'a> {
    pub(crate) store: &'a Store,
    pub(crate) dir: &'a Path,
    pub(crate) index: &'a Path,
}

impl Tree<'_> {
    pub(crate) fn git<const N: usize>(&self, args: [&str; N]) -> Call {
        let call = self.store.git.isolated(&self.store.dir, self.dir);
        call.env("GIT_WORK_TREE", self.dir).env("GIT_INDEX_FILE", self.index).args(args)
    }

    /// Tracked files that may have changed. Looking into a submodule would run git there,
    /// with that folder's own configuration.
    pub(crate) fn stale(&self) -> Result<Vec<PathBuf>> {
        self.git(["diff-files", "-z", "--name-only", "--ignore-submodules=all"]).list()
    }

    /// Whether every tracked file is as the index has it.
    pub(crate) fn refresh(&self) -> Result<bool> {
        let output = self.git(["update-index", "--ignore-submodules", "--refresh"]).attempt()?;
        match output.ending {
            Ending::Exited(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(failure("update-index", &output)),
        }
    }

    /// Files that are neither tracked nor ignored.
    pub(crate) fn untracked(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in self.git(["ls-files", "-z", "--others", "--exclude-standard"]).list()? {
            if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
                files.extend(self.inside_repository(&path)?);
            } else {
                files.push(path);
            }
        }
        Ok(files)
    }

    /// Git lists a folder with a `.git` of its own as one entry. Its files are work too.
    pub(crate) fn inside_repository(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let walk = WalkDir::new(self.dir.join(folder)).into_iter();
        let entries = walk.filter_entry(|entry| entry.file_name() != ".git").flatten();
        let files: Vec<PathBuf> = entries
            .filter(|entry| !entry.file_type().is_dir())
            .filter_map(|entry| {
                Some(Path::new(".").join(entry.path().strip_prefix(self.dir).ok()?))
            })
            .collect();
        let ignored = self.ignored(&files)?;
        let kept = files.into_iter().filter(|file| !ignored.contains(file));
        Ok(kept.map(|file| file.components().skip(1).collect()).collect())
    }

    /// Those of `paths`, each starting with `./`, that the ignore rules match.
    pub(crate) fn ignored(&self, paths: &[PathBuf]) -> Result<std::collections::BTreeSet<PathBuf>> {
        let check = self.git(["check-ignore", "-z", "--stdin", "--no-index"]);
        let output = check.env("GIT_LITERAL_PATHSPECS", "0").paths(paths).attempt()?;
        Ok(crate::git::records(&output.stdout.bytes()).map(crate::git::path).collect())
    }

    /// Brings the index up to date with the folder, and stores the result.
    pub(crate) fn snapshot(&self, untracked: &[PathBuf]) -> Result<Oid> {
        self.snapshot_of(&[self.stale()?, untracked.to_vec()].concat())
    }

    /// The same, where only `changed` differ from the index.
    pub(crate) fn snapshot_of(&self, changed: &[PathBuf]) -> Result<Oid> {
        self.update(changed)?;
        self.git(["write-tree"]).oid()
    }

    /// Brings these paths of the index up to date.
    pub(crate) fn update(&self, paths: &[PathBuf]) -> Result<()> {
        let mut behind_links = HashMap::new();
        let (present, gone): (Vec<_>, Vec<_>) = paths.iter().partition(|&path| {
            let found = self.dir.join(path).symlink_metadata();
            let folder = behind_links.entry(path.parent().map(Path::as_os_str));
            found.is_ok_and(|found| found.is_file() || found.is_symlink())
                && !*folder.or_insert_with(|| has_link_on_the_way(self.dir, path))
        });
        if !gone.is_empty() {
            self.git(["update-index", "--force-remove", "-z", "--stdin"]).paths(gone).run()?;
        }
        if !present.is_empty() {
            self.git(["update-index", "--add", "--replace", "-z", "--stdin"])
                .paths(present)
                .run()?;
        }
        Ok(())
    }
}
