//! Snapshots, diffs, private copies and landing, through git's command line.
//!
//! `snapshot` takes the user's work into a [`Store`], the git directory that only the controller
//! owns. A [`Checkout`] is a copy of one of its trees, in which a worker or the gates run, and from
//! which the next tree is taken. [`Changes`] and [`Diff`] say how two trees differ. Only [`land()`],
//! [`deliver`], [`apply()`], [`Branches`] and [`Commits::set_note`] write to the user's repository
//! or working tree.
//!
//! Git only ever runs with a git directory that the controller owns, or in the user's own
//! repository. It never reads a `.git` that a worker or a gate could write.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod apply;
mod branches;
mod changes;
mod checkout;
mod commits;
mod dependencies;
mod diff;
mod entry;
mod files;
mod fork;
mod git;
mod git_version;
mod index;
mod installed_packages;
mod land;
mod lfs;
mod listing;
mod partial;
mod placeholders;
mod python;
mod replace;
mod repository;
mod secrets;
mod snapshot;
mod sparse;
mod store;
#[cfg(test)]
mod testing;
mod threads;
mod unfinished;

pub use apply::callbacks::ApplyCallbacks;
pub use apply::{Applied, apply, undo_interrupted_apply};
pub use branches::Branches;
pub use branches::push_guard::PushGuard;
pub use changes::{Change, Changes};
pub use checkout::Checkout;
pub use checkout::reset::CopyState;
pub use commits::{Commits, NOTES_REF};
pub use dependencies::{
    PYTHON_MANIFESTS, is_in_dependency_folder, lists_dependencies, locks_dependencies,
};
pub use diff::{Diff, DiffLine, DiffPart, FileDiff, Hunk, LineKind};
pub use entry::{Entry, Mode};
pub use files::{has_link_on_the_way, remove_tree};
pub use fork::{adopt_objects, advance_base, fork_store, send_tree};
pub use git::Git;
pub use git_version::GitVersion;
pub use installed_packages::fetched_name;
pub use land::{branch_tip, deliver, land};
pub use lfs::Pointer;
pub use listing::Listing;
pub use python::outside_environment;
pub use replace::{create_file, replace_file};
pub use repository::locate::{history_dir, locate};
pub use secrets::{contains_secret, is_source_code, looks_like_secret};
pub use snapshot::base::{BaseSnapshot, Snapshot, rebase_with_file, snapshot_working_tree};
pub use snapshot::ignored::IgnoredPaths;
pub use snapshot::left_out::Audience;
pub use snapshot::range::{Compared, Range, snapshot_range};
pub use snapshot::scan::{Hidden, Hiding};
pub use store::Store;
pub use threads::both;
pub use unfinished::refuse_unfinished_operation;
