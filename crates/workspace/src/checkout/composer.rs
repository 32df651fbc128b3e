//! Gives a copy the packages that Composer has installed.
//!
//! They are copied, where other dependencies are linked. PHP resolves links in `__DIR__`, by which
//! the autoloader and the packages' programs find the project, so a link would load the user's code.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_sandbox::real_path;

use super::Checkout;
use super::user_files::{own_code, size_and_time};
use crate::files::{entries, remove_tree};

impl Checkout<'_> {
    /// Copies what differs in the user's `folder`, which is from the top of the tree.
    pub(super) fn copy_packages(&self, folder: &Path) -> Result<()> {
        for theirs in entries(&self.source_root().join(folder)) {
            let path = folder.join(theirs.file_name().unwrap_or_default());
            let kind = theirs.symlink_metadata().at("read", &theirs)?.file_type();
            if kind.is_symlink() {
                self.copy_link(&theirs, &path)?;
            } else if kind.is_dir() && !path.ends_with(".git") {
                self.copy_packages(&path)?;
            } else if kind.is_file()
                && let Some((size, time)) = size_and_time(theirs.metadata())
                && size_and_time(self.tree.join(&path).symlink_metadata()) != Some((size, time))
            {
                let ours = self.clear_path(&path)?;
                let copy = fs::copy(&theirs, &ours);
                copy.and_then(|_| File::open(&ours)?.set_modified(time)).at("copy", &theirs)?;
            }
        }
        Ok(())
    }

    /// A link to a package of the project's own must lead to the copy's.
    fn copy_link(&self, theirs: &Path, path: &Path) -> Result<()> {
        let target = match own_code(&self.store.checkouts(), theirs) {
            Some(inside) => path.iter().skip(1).map(|_| "..").collect::<PathBuf>().join(inside),
            None => real_path(theirs),
        };
        let ours = self.clear_path(path)?;
        remove_tree(&ours)?;
        symlink(target, &ours).at("link", &ours)
    }
}
