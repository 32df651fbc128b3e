//! Reads the files of a tree without checking it out, and adds new ones to the store.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use countersign_core::{IoContext, Oid, Result};
use countersign_sandbox::Ending;

use crate::git::records;
use crate::{Entry, Mode, Pointer, Store};

/// Every file of a tree. It stays as git printed it, since most are never looked at.
pub struct Listing {
    printed: Vec<u8>,
    /// Where each record is in `printed`. Git prints them in the order of their paths' bytes.
    places: OnceLock<Vec<Range<usize>>>,
}

fn path_of(record: &[u8]) -> &[u8] {
    memchr::memchr(b'\t', record).map_or(&[], |tab| &record[tab + 1..])
}

fn entry_of(record: &[u8]) -> Option<Entry> {
    let tab = memchr::memchr(b'\t', record)?;
    let mut words = str::from_utf8(&record[..tab]).ok()?.split(' ');
    Entry::parse(words.next()?, words.nth(1)?)
}

impl Listing {
    /// The files that `wanted` picks by their path from the top, and by whether they are links.
    pub fn select(&self, wanted: impl Fn(&[u8], bool) -> bool) -> Vec<(PathBuf, Entry)> {
        let mut files = Vec::new();
        for record in records(&self.printed) {
            let path = path_of(record);
            if wanted(path, record.starts_with(Mode::Link.octal().as_bytes())) {
                files.extend(entry_of(record).map(|entry| (OsStr::from_bytes(path).into(), entry)));
            }
        }
        files
    }

    /// The records from the first whose path is not before `path`.
    fn records_from<'a>(&'a self, path: &[u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let places = self.places.get_or_init(|| {
            let mut start = 0;
            let ends = memchr::memchr_iter(0, &self.printed);
            ends.map(|end| std::mem::replace(&mut start, end + 1)..end).collect()
        });
        let first = places.partition_point(|place| path_of(&self.printed[place.clone()]) < path);
        places[first..].iter().map(|place| &self.printed[place.clone()])
    }

    pub fn get(&self, full_path: &Path) -> Option<Entry> {
        let wanted = full_path.as_os_str().as_bytes();
        self.records_from(wanted)
            .next()
            .filter(|record| path_of(record) == wanted)
            .and_then(entry_of)
    }

    /// The paths of the files in `folder`, at any depth. Both are from the top of the tree.
    pub fn under<'a>(&'a self, folder: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        let mut start = folder.as_os_str().as_bytes().to_vec();
        if !start.is_empty() {
            start.push(b'/');
        }
        let paths = self.records_from(&start).map(path_of);
        paths
            .take_while(move |path| path.starts_with(&start))
            .map(|path| OsStr::from_bytes(path).as_ref())
    }
}

impl Store {
    pub fn listing(&self, tree: &Oid) -> Result<Listing> {
        let printed = self.git(["ls-tree", "-r", "-z", tree.as_str()]).run()?;
        Ok(Listing { printed, places: OnceLock::new() })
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
        let output = search.input(words.join("\n")).attempt()?;
        // Git exits with 1 when it has found nothing.
        if !matches!(output.ending, Ending::Exited(0 | 1)) {
            return Err(crate::git::failure("grep", &output));
        }
        let found = output.stdout.bytes();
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
