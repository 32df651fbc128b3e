//! The list of a tree's files, which can be searched without asking git again.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use countersign_core::{Oid, Result};

use crate::entry::{Entry, Mode};
use crate::git::records;

/// Every file of a tree. It stays as git printed it, since most are never looked at.
#[derive(Clone)]
pub struct Listing {
    printed: Arc<[u8]>,
    /// Where each record is in `printed`. Git prints them in the order of their paths' bytes.
    ranges: Arc<OnceLock<Vec<Range<usize>>>>,
}

/// The path in a record of the form `MODE TYPE ID<tab>PATH`.
fn path_of(record: &[u8]) -> &[u8] {
    memchr::memchr(b'\t', record).map_or(&[], |tab| &record[tab + 1..])
}

fn entry_of(record: &[u8]) -> Option<Entry> {
    let tab = memchr::memchr(b'\t', record)?;
    let mut words = str::from_utf8(&record[..tab]).ok()?.split(' ');
    Entry::parse(words.next()?, words.nth(1)?)
}

impl Listing {
    /// Wraps what `ls-tree -r -z` has printed.
    pub(crate) fn new(printed: Vec<u8>) -> Self {
        Self { printed: printed.into(), ranges: Arc::default() }
    }

    /// The files that `wanted` picks by their path from the top, and by whether they are links.
    pub fn select(&self, wanted: impl Fn(&[u8], bool) -> bool) -> Vec<(PathBuf, Entry)> {
        let mut files = Vec::new();
        for record in records(&self.printed) {
            let path = path_of(record);
            if wanted(path, record.starts_with(Mode::Link.octal().as_bytes()))
                && let Some(entry) = entry_of(record)
            {
                files.push((OsStr::from_bytes(path).into(), entry));
            }
        }
        files
    }

    /// The records from the first whose path is not before `path`.
    fn records_from<'a>(&'a self, path: &[u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let ranges = self.ranges.get_or_init(|| {
            let mut start = 0;
            let ends = memchr::memchr_iter(0, &self.printed);
            ends.map(|end| std::mem::replace(&mut start, end + 1)..end).collect()
        });
        let first = ranges.partition_point(|range| path_of(&self.printed[range.clone()]) < path);
        ranges[first..].iter().map(|range| &self.printed[range.clone()])
    }

    /// What the tree has at `full_path`, which is from its top.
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

/// The listings that were last asked for. Most steps want the base's and the candidate's.
#[derive(Clone, Default)]
pub(crate) struct RecentListings(Arc<Mutex<Vec<(Oid, Listing)>>>);

impl RecentListings {
    const MAX_TREES: usize = 3;

    /// The listing of `tree`, which `list` makes if it is not among them.
    pub(crate) fn get(
        &self,
        tree: &Oid,
        list: impl FnOnce() -> Result<Listing>,
    ) -> Result<Listing> {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let listing = match recent.iter().position(|(known, _)| known == tree) {
            Some(position) => recent.remove(position).1,
            None => list()?,
        };
        recent.insert(0, (tree.clone(), listing.clone()));
        recent.truncate(Self::MAX_TREES);
        Ok(listing)
    }
}
