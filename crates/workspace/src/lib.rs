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
mod diff;
mod files;
mod fork;
mod git;
mod included;
mod land;
mod left_out;
mod lfs;
mod listing;
mod published;
mod push_guard;
mod range;
mod replace;
mod reset;
mod scan;
mod secrets;
mod snapshot;
mod source;
mod store;
mod threads;
mod unfinished;
mod unfold;
mod work;

pub use apply::{Applied, ApplyCallbacks, apply, undo_interrupted_apply};
pub use base::{BaseSnapshot, rebase_with_file};
pub use branches::Branches;
pub use changes::{Change, Changes, Entry, Mode};
pub use checkout::Checkout;
pub use commits::{Commits, NOTES_REF};
pub use dependencies::{PYTHON_MANIFESTS, lists_dependencies};
pub use diff::{Diff, DiffLine, DiffPart, FileDiff, Hunk, LineKind};
pub use files::{has_link_on_the_way, remove_tree};
pub use fork::{adopt_objects, advance_base, fork_store, send_tree};
pub use git::Git;
pub use land::{branch_tip, deliver, land};
pub use left_out::{Audience, Snapshot, snapshot_working_tree};
pub use lfs::Pointer;
pub use listing::Listing;
pub use push_guard::PushGuard;
pub use range::{Compared, Range, snapshot_range};
pub use replace::{create_file, replace_file};
pub use reset::CopyState;
pub use scan::{Hidden, Hiding};
pub use secrets::{is_source_code, looks_like_secret};
pub use source::{history_dir, locate};
pub use store::Store;
pub use threads::both;
pub use unfinished::refuse_unfinished_operation;
