//! Snapshots, diffs, private copies and landing, through git's command line.
//!
//! Git only ever runs with a git directory that the controller owns, or in the user's own
//! repository. It never reads a `.git` that a worker or a gate could write.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod apply;
mod attributes;
mod base;
mod branches;
mod changes;
mod checkout;
mod commits;
mod dependencies;
mod files;
mod fork;
mod git;
mod included;
mod land;
mod lfs;
mod listing;
mod range;
mod reset;
mod scan;
mod snapshot;
mod source;
mod store;
mod threads;
mod unfold;
mod work;

pub use apply::Applied;
pub use base::Opening;
pub use branches::Branches;
pub use changes::{Change, Changes, Entry, Mode};
pub use checkout::Checkout;
pub use commits::{Commits, NOTES_REF};
pub use dependencies::{PYTHON_MANIFESTS, lists_dependencies};
pub use files::{has_link_on_the_way, remove_tree};
pub use git::Git;
pub use lfs::Pointer;
pub use listing::Listing;
pub use range::{Compared, Range};
pub use scan::{Hidden, Hiding};
pub use source::{history_dir, locate};
pub use store::Store;
pub use threads::both;
