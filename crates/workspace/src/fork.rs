//! Stores that share one base: a team's, and one for each of its runs.
//!
//! Each run has a store of its own, with the base and the trees that it is given. In a shared one,
//! a builder could read a rival's work, or that of a step which must stay on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::{IoContext, Oid, Result};
use walkdir::WalkDir;

use crate::files::copy_atomically;
use crate::lfs;
use crate::store::{BASE_REF, EXPANDED_FOLDER, Store};

/// The store's folders in which git and LFS never change a file.
const OBJECT_FOLDERS: [&str; 2] = ["objects", lfs::OBJECTS_FOLDER];

/// Makes a store at `dir`, with the rules and objects of `store`. It can be made again over itself.
pub fn fork_store(store: &Store, dir: PathBuf) -> Result<Store> {
    let is_shared = |name: &Path| {
        let is_in = |folder: &str| name.parent() == Some(Path::new(folder));
        name.ends_with("refs/heads") || !(is_in(EXPANDED_FOLDER) || is_in("refs"))
    };
    copy_missing(&store.dir, &dir, is_shared)?;
    Ok(Store::open(store.git.clone(), dir, store.source.clone()))
}

/// Copies to `fork` what `tree` has beyond `base`, and no other object that a worker could read.
pub fn send_tree(store: &Store, fork: &Store, tree: &Oid, base: &Base) -> Result<()> {
    if *tree == base.tree {
        return Ok(());
    }
    let pack = store.git(["pack-objects", "-q", "--revs", "--stdout"]);
    let pack = pack.input(format!("{tree}\n^{}\n", base.tree)).run()?;
    fork.git(["index-pack", "--stdin"]).input(pack).run()?;
    copy_missing(&store.dir, &fork.dir, |name| is_on_the_way(name, &[lfs::OBJECTS_FOLDER]))
}

/// Moves the base to `tree`, with one more commit.
pub fn advance_base(store: &Store, base: &Base, tree: &Oid) -> Result<Base> {
    if *tree == base.tree {
        return Ok(base.clone());
    }
    let commit = store.commit(tree, Some(&base.commit), "The work of earlier steps")?;
    store.set_ref(BASE_REF, &commit)?;
    Ok(Base { commit, tree: tree.clone(), ..base.clone() })
}

/// Takes in the objects of the fork at `dir`, which nothing may write to meanwhile.
pub fn adopt_objects(store: &Store, dir: &Path) -> Result<()> {
    copy_missing(dir, &store.dir, |name| is_on_the_way(name, &OBJECT_FOLDERS))
}

/// Whether `name` is within one of `folders`, or is a folder above one.
fn is_on_the_way(name: &Path, folders: &[&str]) -> bool {
    folders.iter().any(|folder| name.starts_with(folder) || Path::new(folder).starts_with(name))
}

/// Copies what `to` lacks of `from`, as far as `is_wanted` picks it. Objects are hard-linked.
fn copy_missing(from: &Path, to: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<()> {
    let name_of = |path: &Path| path.strip_prefix(from).unwrap_or(path).to_owned();
    // In this order a pack comes before its index, which is what makes git look at it.
    let walk = WalkDir::new(from).sort_by(|a, b| b.file_name().cmp(a.file_name())).into_iter();
    for entry in walk.filter_entry(|entry| is_wanted(&name_of(entry.path()))) {
        let entry = entry.map_err(std::io::Error::from).at("read", from)?;
        let name = name_of(entry.path());
        let target = to.join(&name);
        if entry.file_type().is_dir() {
            fs::create_dir_all(&target).at("create", &target)?;
        } else if !target.exists() {
            let is_object = OBJECT_FOLDERS.iter().any(|folder| name.starts_with(folder))
                && !name.starts_with("objects/info");
            if !is_object || fs::hard_link(entry.path(), &target).is_err() {
                copy_atomically(entry.path(), &target)?;
            }
        }
    }
    Ok(())
}
