//! Looks at a folder through a git index, and turns the folder into a tree.
//!
//! No file watcher tells us what has changed. Git walks the folder each time, which is most of an
//! attempt's cost on a large tree, because a missed event could be a false PASS.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use countersign_core::{Oid, Result};
use countersign_sandbox::Ending;
use walkdir::WalkDir;

use crate::dependencies;
use crate::files::has_link_on_the_way;
use crate::git::{GitCommand, failure, path, records};
use crate::store::Store;

/// Git compares each path of a command with each in the index, so more are slower than a whole pass.
const MAX_NAMED_FILES: usize = 50;

/// A folder, seen through an index and the rules of the store. The folder's own `.git` is never read.
pub(crate) struct IndexedFolder<'a> {
    pub(crate) store: &'a Store,
    pub(crate) dir: &'a Path,
    pub(crate) index: &'a Path,
}

impl<'a> IndexedFolder<'a> {
    /// The user's working tree, seen through `index`.
    pub(crate) fn of_user(store: &'a Store, index: &'a Path) -> Self {
        Self { store, dir: &store.source.root, index }
    }

    /// A git command that has the folder as its working tree.
    pub(crate) fn git<const N: usize>(&self, args: [&str; N]) -> GitCommand {
        let command = self.store.git.isolated(&self.store.dir, self.dir);
        command.env("GIT_WORK_TREE", self.dir).env("GIT_INDEX_FILE", self.index).args(args)
    }

    /// Adds records of the form of [`index_line`](crate::git::index_line) to the index.
    pub(crate) fn add_entries(
        &self,
        lines: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<()> {
        self.git(["update-index", "-z", "--index-info"]).input_paths(lines).run()?;
        Ok(())
    }

    /// Runs `update-index` with `option`, such as `--skip-worktree`, on each of `paths`.
    pub(crate) fn update_with(
        &self,
        option: &str,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<()> {
        self.git(["update-index", option, "-z", "--stdin"]).input_paths(paths).run()?;
        Ok(())
    }

    /// Tracked files that may have changed. Submodules are passed over, as looking into one would
    /// run git there, with that folder's own configuration.
    pub(crate) fn stale(&self) -> Result<Vec<PathBuf>> {
        self.git(["diff-files", "-z", "--name-only", "--ignore-submodules=all"]).paths()
    }

    /// Reads the [stale](Self::stale) files again, and returns whether all are as the index has them.
    pub(crate) fn refresh(&self) -> Result<bool> {
        let output = self.git(["update-index", "--ignore-submodules", "--refresh"]).output()?;
        match output.ending {
            Ending::Exited(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(failure("update-index", &output)),
        }
    }

    /// Notes the new times of these tracked `files`. Their contents in the index stay as they are.
    pub(crate) fn refresh_files(&self, files: &[&PathBuf]) -> Result<()> {
        if files.len() > MAX_NAMED_FILES {
            self.refresh()?;
        } else if !files.is_empty() {
            let add = self.git(["add", "--refresh", "--"]).args(files);
            // Whatever this leaves out is only read again later.
            add.output()?;
        }
        Ok(())
    }

    /// Files that are neither tracked nor ignored.
    pub(crate) fn untracked(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in self.git(["ls-files", "-z", "--others", "--exclude-standard"]).paths()? {
            if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
                files.extend(self.files_in_nested_repository(&path)?);
            } else {
                files.push(path);
            }
        }
        Ok(files)
    }

    /// The whole paths of the files that are not in the index and match one of these patterns, but
    /// for dependencies.
    pub(crate) fn generated(&self, patterns: &[&str]) -> Result<Vec<PathBuf>> {
        let list = self.git(["ls-files", "-z", "--others"]).with_patterns();
        let skipped = dependencies::FOLDERS.map(|folder| format!("--exclude={folder}"));
        let files = list.args(skipped).args(["--"]).args(patterns).paths()?;
        Ok(files.into_iter().map(|file| self.dir.join(file)).collect())
    }

    /// The files in `folder` that are not ignored. Git lists a folder with a `.git` of its own as
    /// one entry, but its files are work too, unless it is another worktree of the user's repository.
    pub(crate) fn files_in_nested_repository(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        if self.store.checkouts().contains(&self.dir.join(folder)) {
            return Ok(Vec::new());
        }
        let walk = WalkDir::new(self.dir.join(folder)).into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git").flatten() {
            if !entry.file_type().is_dir()
                && let Ok(file) = entry.path().strip_prefix(self.dir)
            {
                files.push(file.to_owned());
            }
        }
        let ignored = self.ignored(&files)?;
        files.retain(|file| !ignored.contains(file));
        Ok(files)
    }

    /// Those of `paths` that the ignore rules match.
    pub(crate) fn ignored(&self, paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
        let printed = self.check_ignore(&[], paths)?;
        Ok(records(&printed).map(checked_path).collect())
    }

    /// What `check-ignore` prints about `paths`. Read the paths in it with [`checked_path`].
    pub(crate) fn check_ignore(&self, options: &[&str], paths: &[PathBuf]) -> Result<Vec<u8>> {
        let command = self.git(["check-ignore", "-z", "--stdin", "--no-index"]).args(options);
        // Without the `./`, git would take a leading colon for an option.
        let paths = paths.iter().map(|path| Path::new(".").join(path));
        Ok(command.with_patterns().input_paths(paths).output()?.stdout.bytes().into_owned())
    }

    /// Brings the index up to date with the folder, adds `untracked`, and stores the result.
    pub(crate) fn snapshot(&self, untracked: &[PathBuf]) -> Result<Oid> {
        self.snapshot_of(&[self.stale()?, untracked.to_vec()].concat())
    }

    /// Stores the folder as a tree, given that only `changed` differ from the index.
    pub(crate) fn snapshot_of(&self, changed: &[PathBuf]) -> Result<Oid> {
        self.update(changed)?;
        let option = if self.store.is_partial() { "--missing-ok" } else { "--no-missing-ok" };
        self.git(["write-tree", option]).oid()
    }

    /// Brings these paths of the index up to date. A file behind a link counts as gone.
    pub(crate) fn update(&self, paths: &[PathBuf]) -> Result<()> {
        let mut folders_behind_links = HashMap::new();
        let mut present = Vec::new();
        let mut gone = Vec::new();
        for path in paths {
            let metadata = self.dir.join(path).symlink_metadata();
            let is_file =
                metadata.is_ok_and(|metadata| metadata.is_file() || metadata.is_symlink());
            let is_behind_link = folders_behind_links.entry(path.parent().map(Path::as_os_str));
            if is_file && !*is_behind_link.or_insert_with(|| has_link_on_the_way(self.dir, path)) {
                present.push(path);
            } else {
                gone.push(path);
            }
        }
        if !gone.is_empty() {
            self.update_with("--force-remove", gone)?;
        }
        if !present.is_empty() {
            self.git(["update-index", "--add", "--replace", "-z", "--stdin"])
                .input_paths(present)
                .run()?;
        }
        Ok(())
    }
}

/// A path that [`IndexedFolder::check_ignore`] has printed, as it was given.
pub(crate) fn checked_path(record: &[u8]) -> PathBuf {
    path(record).components().skip(1).collect()
}
