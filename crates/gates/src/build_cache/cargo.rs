//! Says which parts of Cargo's `target` folder can never be out of date.
//!
//! Cargo decides by the times of files whether a package must be built again, and misses files that
//! a macro or a build script reads unannounced. So all that it has made of the repository's own
//! packages is removed. What stays is the dependencies, and the compiler's incremental state, which
//! the compiler checks against the source itself.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_files::remove_all;
use countersign_runners::parse_manifest;
use countersign_workspace::Checkout;

use crate::tree::Tree;

const INCREMENTAL: &str = "incremental";
const COMPILED: &str = "deps";
/// The folders of a profile, such as `target/debug`, that are kept.
const KEPT: [&str; 4] = [".fingerprint", "build", COMPILED, INCREMENTAL];

/// The Cargo packages of a repository.
pub(super) struct Packages {
    /// The folders with a manifest, from the top of the tree.
    folders: Vec<PathBuf>,
    /// The names of the packages and of their libraries, with `_` for each `-`.
    names: BTreeSet<String>,
}

impl Packages {
    pub(super) fn of(tree: &Tree) -> Result<Self> {
        let files = tree.listing.select(|path, _| path.ends_with(b"Cargo.toml"));
        let manifests: Vec<PathBuf> = files.into_iter().map(|(path, _)| path).collect();
        let mut packages = Self { folders: Vec::new(), names: BTreeSet::new() };
        for (file, text) in tree.texts(&manifests)? {
            let manifest = parse_manifest(&file, &text).unwrap_or_default();
            let names = ["package", "lib"].map(|table| manifest[table]["name"].as_str());
            packages.names.extend(names.into_iter().flatten().map(|name| name.replace('-', "_")));
            packages.folders.extend(file.parent().map(Path::to_owned));
        }
        Ok(packages)
    }

    /// The folders in `copy` that are worth keeping, from the top of its tree.
    pub(super) fn output_folders(&self, copy: &Checkout) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for target in self.folders.iter().map(|folder| copy.tree().join(folder).join("target")) {
            // A profile is one level further down if the build names its platform.
            let entries = walkdir::WalkDir::new(target).follow_root_links(false).min_depth(2);
            let mut entries = entries.max_depth(3).into_iter();
            while let Some(Ok(entry)) = entries.next() {
                if entry.file_type().is_dir()
                    && KEPT.iter().any(|name| entry.file_name() == *name)
                    && let Ok(folder) = entry.path().strip_prefix(copy.tree())
                {
                    folders.push(folder.to_owned());
                    entries.skip_current_dir();
                }
            }
        }
        folders
    }

    /// Removes the repository's own packages from `kept`, which holds the output folder `place`.
    pub(super) fn remove_own_output(&self, place: &Path, kept: &Path) -> io::Result<()> {
        if place.ends_with(INCREMENTAL) {
            return Ok(());
        }
        for entry in fs::read_dir(kept)? {
            let path = entry?.path();
            // Only a program has no ending, and no dependency is one.
            let is_program = place.ends_with(COMPILED) && path.extension().is_none();
            if is_program || self.is_own(&path.file_name().unwrap_or_default().to_string_lossy()) {
                remove_all(&path)?;
            }
        }
        Ok(())
    }

    /// Whether an entry such as `shop-1a2b`, `libshop-1a2b.rlib` or `libshop.so` is of one of these.
    fn is_own(&self, entry: &str) -> bool {
        let stem = entry.split('.').next().unwrap_or(entry);
        let without_hash = stem.rsplit_once('-').map_or(stem, |(name, _)| name);
        [stem, without_hash].into_iter().any(|name| {
            let name = name.replace('-', "_");
            let library = name.strip_prefix("lib").unwrap_or(&name);
            self.names.contains(&name) || self.names.contains(library)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_known_by_its_packages_name() {
        let packages = Packages { folders: Vec::new(), names: ["my_shop".to_owned()].into() };
        for entry in ["my-shop-1a2b", "my-shop", "libmy_shop-1a2b.rlib", "libmy_shop.so"] {
            assert!(packages.is_own(entry), "{entry}");
        }
        for entry in ["my-shop-macros-1a2b", "libserde-1a2b.rlib", "shop-1a2b"] {
            assert!(!packages.is_own(entry), "{entry}");
        }
    }
}
