//! Copies the installed packages that cannot be linked like other dependencies.
//!
//! PHP resolves links in `__DIR__`, by which Composer's autoloader and its packages' programs find
//! the project, so a link would load the user's code. Some npm packages write into their own folder,
//! which a link would show read-only.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_sandbox::real_path;

use super::Checkout;
use super::user_files::{is_cache, own_code};
use crate::files::{entries, has_link_on_the_way, remove_tree, write};
use crate::installed_packages;

const NODE_MODULES: &str = "node_modules";
/// The store has this file once a command has needed to write in `node_modules`.
const COPIES_NODE_MODULES: &str = "copies-node-modules";

impl Checkout<'_> {
    /// Replaces the links in each `node_modules` among `folders` with files of the copy's own. Every
    /// later copy of this store gets files too. Returns whether that is a change.
    pub fn make_node_modules_writable(&self, folders: &[PathBuf]) -> Result<bool> {
        let mut modules = folders.to_vec();
        modules.retain(|folder| folder.ends_with(NODE_MODULES) && !self.is_copied(folder));
        if modules.is_empty() {
            return Ok(false);
        }
        write(&self.store.dir.join(COPIES_NODE_MODULES), "")?;
        self.link_dependencies(&modules)?;
        Ok(true)
    }

    /// Whether the packages in the user's `folder` are copied, and not linked.
    pub(super) fn is_copied(&self, folder: &Path) -> bool {
        installed_packages::is_composers(&self.source_root().join(folder))
            || (folder.ends_with(NODE_MODULES) && self.store.dir.join(COPIES_NODE_MODULES).exists())
    }

    /// Copies what differs in the user's `folder`, which is from the top of the tree.
    pub(super) fn copy_packages(&self, folder: &Path) -> Result<()> {
        // Through a link, the user's own files would be taken for copies.
        if has_link_on_the_way(&self.tree, &folder.join("any")) {
            self.clear_path(folder)?;
        }
        for theirs in entries(&self.source_root().join(folder)) {
            let name = theirs.file_name().unwrap_or_default();
            if folder.ends_with(NODE_MODULES) && is_cache(&name.to_string_lossy()) {
                continue;
            }
            let path = folder.join(name);
            let kind = theirs.symlink_metadata().at("read", &theirs)?.file_type();
            if kind.is_symlink() {
                self.copy_link(&theirs, &path)?;
            } else if kind.is_dir() && !path.ends_with(".git") {
                self.copy_packages(&path)?;
            } else if kind.is_file() {
                self.copy_if_different(&theirs, &path)?;
            }
        }
        Ok(())
    }

    /// A link to another place in the project must lead to the copy's.
    fn copy_link(&self, theirs: &Path, path: &Path) -> Result<()> {
        let real = real_path(theirs);
        let in_project = real.strip_prefix(self.source_root()).ok().map(Path::to_owned);
        let target = match own_code(&self.store.checkouts(), theirs).or(in_project) {
            Some(inside) => path.iter().skip(1).map(|_| "..").collect::<PathBuf>().join(inside),
            None => real,
        };
        let ours = self.clear_path(path)?;
        remove_tree(&ours)?;
        symlink(target, &ours).at("link", &ours)
    }
}
