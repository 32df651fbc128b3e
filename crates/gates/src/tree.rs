//! Looks files up in a git tree, without checking it out. Every path is from the top of the tree.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use countersign_core::text::decode_lossy;
use countersign_core::{Oid, Result};
use countersign_files::normalize;
use countersign_source::language_family;
use countersign_workspace::{Listing, Mode, Store};
use globset::GlobBuilder;

/// A file with one of these names is imported by the name of its folder.
const INDEX_MODULES: [&str; 3] = ["__init__", "index", "mod"];

/// A git tree with its list of files.
pub struct Tree<'a> {
    pub(crate) store: &'a Store,
    pub(crate) oid: &'a Oid,
    pub(crate) listing: &'a Listing,
    /// What [`Self::text`] has read. Several stages read the same scripts and manifests, and each
    /// read from the store starts a git process.
    cached_texts: RefCell<BTreeMap<PathBuf, Rc<str>>>,
}

impl<'a> Tree<'a> {
    pub fn new(store: &'a Store, oid: &'a Oid, listing: &'a Listing) -> Self {
        Self { store, oid, listing, cached_texts: RefCell::default() }
    }

    pub(crate) fn has(&self, file: &Path) -> bool {
        self.listing.get(file).is_some()
    }

    pub(crate) fn has_folder(&self, folder: &Path) -> bool {
        self.listing.under(folder).next().is_some()
    }

    /// The text of `file`, which is empty if the tree has no such file.
    pub(crate) fn text(&self, file: &Path) -> Result<Rc<str>> {
        if let Some(text) = self.cached_texts.borrow().get(file) {
            return Ok(Rc::clone(text));
        }
        let (_, text) = self.texts(&[file.to_owned()])?.pop().unwrap_or_default();
        let text = Rc::from(text);
        self.cached_texts.borrow_mut().insert(file.to_owned(), Rc::clone(&text));
        Ok(text)
    }

    /// The texts of those of `files` that the tree has. They are read at once, and not cached.
    pub(crate) fn texts(&self, files: &[PathBuf]) -> Result<Vec<(PathBuf, String)>> {
        let entries = files.iter().filter_map(|file| Some((file.clone(), self.listing.get(file)?)));
        let mut texts = Vec::new();
        for (file, bytes) in self.store.read(entries.collect())? {
            texts.push((file, decode_lossy(&bytes).into_owned()));
        }
        Ok(texts)
    }

    /// Where `file` leads, if it is a link.
    pub(crate) fn link_target(&self, file: &Path) -> Result<Option<PathBuf>> {
        if self.listing.get(file).is_none_or(|entry| entry.mode != Mode::Link) {
            return Ok(None);
        }
        Ok(Some(normalize(&file.with_file_name(&*self.text(file)?))))
    }

    /// The text files that hold one of `words`.
    pub(crate) fn search(&self, words: &[&str]) -> Result<Vec<PathBuf>> {
        if words.is_empty() {
            return Ok(Vec::new());
        }
        self.store.search(self.oid, words, &[])
    }

    /// The source files that an import of one of `names` could load.
    pub(crate) fn modules_named(&self, names: &BTreeSet<&str>) -> Vec<PathBuf> {
        let is_named = |name: Option<&OsStr>| {
            name.and_then(|name| name.to_str()).is_some_and(|name| names.contains(name))
        };
        let is_module = |file: &&Path| {
            let stem = file.file_stem();
            let is_index =
                stem.is_some_and(|stem| INDEX_MODULES.iter().any(|index| stem == *index));
            let folder_name = file.parent().and_then(Path::file_name);
            (is_named(stem) || (is_index && is_named(folder_name)))
                && language_family(file).is_some()
        };
        self.listing.under(Path::new("")).filter(is_module).map(Path::to_owned).collect()
    }

    /// The folder that a word of a command names, from the first of `folders` that has it.
    pub(crate) fn folder_named(&self, word: &str, folders: &[PathBuf]) -> Option<PathBuf> {
        let word = word.strip_prefix("*/").unwrap_or(word);
        if word.is_empty() {
            return None;
        }
        let mut paths = folders.iter().map(|folder| normalize(&folder.join(word)));
        paths.find(|path| self.has_folder(path))
    }

    /// The files that a word of a command names, from the first of `folders` that has any. The
    /// word may be a pattern. A `*/` at its start stands for a folder that is not known.
    pub(crate) fn files_named(&self, word: &str, folders: &[PathBuf]) -> Vec<PathBuf> {
        let known_part = word.trim_start_matches("*/");
        if !known_part.contains(char::is_alphanumeric) || known_part.contains('\n') {
            return Vec::new();
        }
        for folder in folders {
            let path = normalize(&folder.join(known_part));
            if self.has(&path) {
                return vec![path];
            }
            if known_part.contains(['*', '?']) {
                let files = self.files_matching(&path.to_string_lossy());
                if !files.is_empty() {
                    return files;
                }
            }
        }
        if word.starts_with("*/") {
            let path = known_part.trim_start_matches(['.', '/']);
            return self.files_matching(&format!("**/{path}"));
        }
        Vec::new()
    }

    fn files_matching(&self, pattern: &str) -> Vec<PathBuf> {
        // A word that is no valid pattern names no file.
        let Ok(glob) = GlobBuilder::new(pattern).literal_separator(true).build() else {
            return Vec::new();
        };
        let matcher = glob.compile_matcher();
        let files = self.listing.under(Path::new(""));
        files.filter(|file| matcher.is_match(file)).map(Path::to_owned).collect()
    }
}
