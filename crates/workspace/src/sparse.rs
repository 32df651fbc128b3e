//! Leaves out of the copies what the user's sparse checkout lacks.
//!
//! The trees themselves are whole. A folder is left out of a copy only while it is exactly as the
//! base has it, so whatever a change touches is there to be tested.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{Oid, Result};

use crate::files::write;
use crate::git::{fields, records};
use crate::repository::index::UserIndex;
use crate::store::Store;

/// The store's file with the [`AbsentPaths`], as `ls-tree -z` prints them.
const ABSENT_FILE: &str = "sparse";

/// The topmost files and folders that a sparse checkout lacks, each with the id that it has.
#[derive(Default)]
pub(crate) struct AbsentPaths(BTreeMap<PathBuf, String>);

impl AbsentPaths {
    pub(crate) fn of(store: &Store) -> Self {
        Self::parse(&fs::read(store.dir.join(ABSENT_FILE)).unwrap_or_default())
    }

    fn parse(printed: &[u8]) -> Self {
        let mut ids = BTreeMap::new();
        for (words, path) in records(printed).map(fields) {
            ids.insert(path, words.last().copied().unwrap_or_default().to_owned());
        }
        Self(ids)
    }

    pub(crate) fn covers(&self, file: &Path) -> bool {
        file.ancestors().any(|above| self.0.contains_key(above))
    }

    /// `tree` without those of the paths that it has unchanged.
    pub(crate) fn remove_from(&self, store: &Store, tree: &Oid) -> Result<Oid> {
        if self.0.is_empty() {
            return Ok(tree.clone());
        }
        let in_tree = Self::parse(&list(store, tree, self.0.keys())?);
        let unchanged = in_tree.0.into_iter().filter(|(path, id)| self.0.get(path) == Some(id));
        store.edited(tree, unchanged.map(|(path, _)| (path, None)).collect())
    }
}

impl Store {
    pub(crate) fn is_sparse(&self) -> bool {
        self.dir.join(ABSENT_FILE).exists()
    }
}

/// Notes what the user's checkout lacks of `base`, but for the parts in which `head` differs.
pub(crate) fn record(store: &Store, base: &Oid, head: &Oid) -> Result<()> {
    let Some(repository) = store.repository() else { return Ok(()) };
    if !repository.is_sparse_checkout()? {
        return Ok(());
    }
    let index = UserIndex::read(&repository)?;
    let missing: BTreeSet<&PathBuf> = index.sparse.iter().collect();
    let present = index.paths.iter().filter(|file| !missing.contains(file));
    let mut present: BTreeSet<&Path> = present.flat_map(|file| file.ancestors()).collect();
    present.extend(store.source.prefix.ancestors());
    let mut topmost = BTreeSet::new();
    for file in missing {
        topmost.extend(file.ancestors().take_while(|above| !present.contains(above)).last());
    }
    for change in store.changed(base, head)? {
        for above in change.full_path.ancestors() {
            topmost.remove(above);
        }
    }
    if topmost.is_empty() {
        return Ok(());
    }
    write(&store.dir.join(ABSENT_FILE), list(store, base, topmost.into_iter())?)
}

/// What `tree` has at exactly these paths.
fn list(
    store: &Store,
    tree: &Oid,
    paths: impl Iterator<Item = impl AsRef<Path>>,
) -> Result<Vec<u8>> {
    let paths: Vec<PathBuf> = paths.map(|path| path.as_ref().to_owned()).collect();
    let mut printed = Vec::new();
    for chunk in paths.chunks(1000) {
        printed.extend(store.git(["ls-tree", "-z", tree.as_str(), "--"]).args(chunk).run()?);
    }
    Ok(printed)
}
