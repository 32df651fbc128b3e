//! Reads the files of a tree without checking it out, and adds new ones to the store.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Oid, Result};

use crate::git::records;
use crate::{Entry, Mode, Pointer, Store};

/// Every file of a tree. It stays as git printed it, since most are never looked at.
pub struct Listing(Vec<u8>);

impl Listing {
    /// The files that `wanted` picks by their path from the top, and by whether they are links.
    pub fn select(&self, wanted: impl Fn(&[u8], bool) -> bool) -> Vec<(PathBuf, Entry)> {
        let read = |record: &[u8]| {
            let tab = memchr::memchr(b'\t', record)?;
            let path = &record[tab + 1..];
            wanted(path, record.starts_with(Mode::Link.octal().as_bytes())).then_some(())?;
            let mut words = str::from_utf8(&record[..tab]).ok()?.split(' ');
            Some((OsStr::from_bytes(path).into(), Entry::parse(words.next()?, words.nth(1)?)?))
        };
        records(&self.0).filter_map(read).collect()
    }

    pub fn get(&self, full_path: &Path) -> Option<Entry> {
        let wanted = full_path.as_os_str().as_bytes();
        self.select(|path, _| path == wanted).pop().map(|(_, entry)| entry)
    }
}

impl Store {
    pub fn listing(&self, tree: &Oid) -> Result<Listing> {
        self.git(["ls-tree", "-r", "-z", tree.as_str()]).run().map(Listing)
    }

    /// The contents of these files. Submodules have none, and are left out.
    pub fn read(&self, mut files: Vec<(PathBuf, Entry)>) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        files.retain(|(_, entry)| entry.mode != Mode::Submodule);
        let blobs = self.blobs(files.iter().map(|(_, entry)| &entry.oid), usize::MAX)?;
        let contents = |entry: Entry| blobs.get(&entry.oid).cloned().unwrap_or_default();
        Ok(files.into_iter().map(|(path, entry)| (path, contents(entry))).collect())
    }

    /// The contents of the ordinary file that `tree` has at `path`, from the artifact root.
    pub fn contents_of(&self, tree: &Oid, path: &Path) -> Result<Option<Vec<u8>>> {
        let entry = self.entry(tree, path)?.filter(|entry| entry.mode.is_file());
        let read = self.read(Vec::from_iter(entry.map(|entry| (path.to_owned(), entry))))?;
        let Some((_, bytes)) = read.into_iter().next() else { return Ok(None) };
        match Pointer::parse(&bytes).and_then(|pointer| self.object(&pointer)) {
            Some(file) => std::fs::read(&file).map(Some).at("read", &file),
            None => Ok(Some(bytes)),
        }
    }

    /// The paths, from the top, of the text files in `folders` that hold one of `words`.
    pub fn search(&self, tree: &Oid, words: &[&str], folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let search = self.git(["grep", "-l", "-z", "-I", "-F", "-f", "-", tree.as_str(), "--"]);
        let is_everywhere = folders.iter().any(|folder| folder.as_os_str().is_empty());
        let search = search.args(folders.iter().filter(|_| !is_everywhere));
        let found = search.input(words.join("\n")).attempt()?.stdout.bytes().into_owned();
        let paths = records(&found).filter_map(|record| record.get(tree.as_str().len() + 1..));
        Ok(paths.map(crate::git::path).collect())
    }

    /// Stores the contents of a file, for [`edited`](Self::edited).
    pub fn file(&self, contents: String, mode: Mode) -> Result<Entry> {
        let oid =
            self.git(["hash-object", "-w", "--no-filters", "--stdin"]).input(contents).oid()?;
        Ok(Entry { mode, oid })
    }
}
