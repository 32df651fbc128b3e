//! Stores that share one base: a team's, and one for each of its runs.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::{IoContext, Oid, Result};
use walkdir::WalkDir;

use crate::Store;
use crate::lfs::OURS as LARGE_FILES;
use crate::unfold::UNFOLDED;

/// Git and LFS never change a file in these.
const OBJECTS: [&str; 2] = ["objects", LARGE_FILES];

fn leads_to(folders: &[&str], name: &Path) -> bool {
    folders.iter().any(|it| name.starts_with(it) || Path::new(it).starts_with(name))
}

/// Copies what `to` lacks of `from`, but for what `is_wanted` refuses.
fn copy_missing(from: &Path, to: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<()> {
    let inside = |path: &Path| path.strip_prefix(from).unwrap_or(path).to_owned();
    // In this order a pack comes before its index, which is what makes git look at it.
    let entries = WalkDir::new(from).sort_by(|a, b| b.file_name().cmp(a.file_name())).into_iter();
    for entry in entries.filter_entry(|entry| is_wanted(&inside(entry.path()))) {
        let entry = entry.map_err(std::io::Error::from).at("read", from)?;
        let (name, source) = (inside(entry.path()), entry.path());
        let target = to.join(&name);
        let is_object =
            OBJECTS.iter().any(|it| name.starts_with(it)) && !name.starts_with("objects/info");
        if entry.file_type().is_dir() {
            fs::create_dir_all(&target).at("create", &target)?;
        } else if !(target.exists() || (is_object && fs::hard_link(source, &target).is_ok())) {
            crate::lfs::copy_whole(source, &target)?;
        }
    }
    Ok(())
}

/// A store at `dir`, with this one's rules and objects. It can be made again over itself.
pub fn fork_store(store: &Store, dir: PathBuf) -> Result<Store> {
    let is_ours_alone = |name: &Path| {
        name.parent()
            .is_some_and(|folder| folder == Path::new(UNFOLDED) || folder == Path::new("refs"))
            && !name.ends_with("refs/heads")
    };
    copy_missing(&store.dir, &dir, |name| !is_ours_alone(name))?;
    Ok(Store { dir, ..store.clone() })
}

/// Gives `fork` what `tree` has beyond `base`, and no other object that a worker could read.
pub fn send_tree(store: &Store, fork: &Store, tree: &Oid, base: &Base) -> Result<()> {
    if *tree == base.tree {
        return Ok(());
    }
    let pack = store.git(["pack-objects", "-q", "--revs", "--stdout"]);
    let pack = pack.input(format!("{tree}\n^{}\n", base.tree)).run()?;
    fork.git(["index-pack", "--stdin"]).input(pack).run()?;
    copy_missing(&store.dir, &fork.dir, |name| leads_to(&[LARGE_FILES], name))
}

/// Moves the base to `tree`, with one more commit.
pub fn advance_base(store: &Store, base: &Base, tree: &Oid) -> Result<Base> {
    if *tree == base.tree {
        return Ok(base.clone());
    }
    let commit = store.commit(tree, Some(&base.commit), "The work of earlier steps")?;
    store.git(["update-ref", "refs/heads/base", commit.as_str()]).run()?;
    Ok(Base { commit, tree: tree.clone(), ..base.clone() })
}

/// Takes in the objects of the fork at `dir`, which nothing may write to meanwhile.
pub fn adopt_objects(store: &Store, dir: &Path) -> Result<()> {
    copy_missing(dir, &store.dir, |name| leads_to(&OBJECTS, name))
}
