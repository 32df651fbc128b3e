//! A view of a project's files, on the disk or in a git tree, for working out its test command.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::text::decode_lossy;
use countersign_source::is_test_folder;
use countersign_workspace::{Listing, Store};
use walkdir::WalkDir;

/// A folder with no tests of its own is searched for projects this many levels down.
const MAX_DEPTH: usize = 4;
/// What is in these folders is somebody else's code, a build's output or the tests' data.
const FOREIGN_FOLDERS: [&str; 7] =
    ["node_modules", "vendor", "third_party", "venv", "target", "fixtures", "__pycache__"];

/// A project's folder. With a tree, its files are that tree's and not those on the disk.
pub struct Project<'a> {
    pub root: &'a Path,
    pub tree: Option<(&'a Store, &'a Listing)>,
}

/// Where a project's folder lies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    ArtifactRoot,
    /// Any other folder. It may be one member of a workspace, or one package of a module.
    Nested,
}

impl Project<'_> {
    /// The path of the project's file `name`, from the top of the repository.
    fn path_in_tree(&self, store: &Store, name: &str) -> PathBuf {
        let folder = self.root.strip_prefix(&store.source().root).unwrap_or(self.root);
        folder.join(name).components().collect()
    }

    pub fn has(&self, name: &str) -> bool {
        match self.tree {
            Some((store, files)) => files.get(&self.path_in_tree(store, name)).is_some(),
            None => self.root.join(name).exists(),
        }
    }

    /// The contents of a file, or `None` if it is missing or cannot be read.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        let Some((store, files)) = self.tree else {
            return fs::read(self.root.join(name)).ok();
        };
        let path = self.path_in_tree(store, name);
        let entry = files.get(&path)?;
        match store.read(vec![(path, entry)]) {
            Ok(mut read) => read.pop().map(|(_, contents)| contents),
            Err(error) => {
                tracing::debug!(name, code = ?error.code, "cannot read a project's file");
                None
            }
        }
    }

    /// The contents of a text file, without its byte order mark.
    pub(crate) fn read_text(&self, name: &str) -> Option<String> {
        Some(decode_lossy(&self.read(name)?).into_owned())
    }

    /// Whether the file `name` exists and contains `word`.
    pub(crate) fn mentions(&self, name: &str, word: &str) -> bool {
        self.read_text(name).is_some_and(|text| text.contains(word))
    }

    /// Whether `folder` has a file whose name is wanted, at most `depth` levels down.
    pub(crate) fn has_file(&self, folder: &str, depth: usize, is_wanted: fn(&str) -> bool) -> bool {
        let has_wanted_name =
            |path: &Path| path.file_name().and_then(|name| name.to_str()).is_some_and(is_wanted);
        let Some((store, files)) = self.tree else {
            let entries = WalkDir::new(self.root.join(folder)).max_depth(depth);
            return entries.into_iter().flatten().any(|entry| has_wanted_name(entry.path()));
        };
        let folder = self.path_in_tree(store, folder);
        let deepest = folder.iter().count() + depth;
        files.under(&folder).any(|path| has_wanted_name(path) && path.iter().count() <= deepest)
    }

    /// The project's folder, and each one above it up to the top of the repository.
    pub(crate) fn enclosing_folders(&self) -> impl Iterator<Item = &Path> {
        let top = self.tree.map_or(self.root, |(store, _)| &store.source().root);
        self.root.ancestors().take_while(move |folder| folder.starts_with(top))
    }

    /// This folder and those in it that could be projects, as paths from here.
    pub fn subfolders(&self) -> BTreeSet<PathBuf> {
        let is_wanted =
            |folder: &Path| folder.iter().count() <= MAX_DEPTH && can_be_project(folder);
        let Some((store, files)) = self.tree else {
            let relative = |path: &Path| path.strip_prefix(self.root).unwrap_or(path).to_owned();
            let entries = WalkDir::new(self.root).max_depth(MAX_DEPTH).into_iter();
            let folders = entries.filter_entry(|entry| {
                entry.file_type().is_dir() && is_wanted(&relative(entry.path()))
            });
            return folders.flatten().map(|entry| relative(entry.path())).collect();
        };
        let own = self.path_in_tree(store, "");
        let parents: BTreeSet<&Path> = files.under(&own).filter_map(Path::parent).collect();
        let folders = parents.into_iter().flat_map(Path::ancestors);
        let relative = folders.filter_map(|folder| folder.strip_prefix(&own).ok());
        relative.filter(|folder| is_wanted(folder)).map(Path::to_owned).collect()
    }
}

/// Whether a manifest in `folder`, which is from the artifact root, is a project of the user's.
pub fn can_be_project(folder: &Path) -> bool {
    folder.iter().map(|part| part.to_string_lossy()).all(|part| {
        let is_hidden = part.starts_with('.') && part != "..";
        !is_hidden && !is_test_folder(&part) && !FOREIGN_FOLDERS.contains(&&*part)
    })
}
