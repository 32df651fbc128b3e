//! Chooses the folder for the copies in which models and tests work.
//!
//! Only bubblewrap shows a copy at the project's own path. Everywhere else the tests see the copy's
//! path, and two things in the usual state folders break them. The space in macOS's `Application
//! Support` breaks Makefiles, and its length breaks Unix sockets. The dot in Linux's `.local` makes
//! file servers and globs take every file for a hidden one.

use std::path::{Path, PathBuf};

use countersign_core::Digest;
use countersign_files::is_on_local_disk;
use countersign_sandbox::{Host, Sandbox, UserFolder};
use countersign_session::folders::{COPY, entries};

/// A place with a short and plain path, whose files outlast a restart.
const PLAIN_PLACE: &str = "/var/tmp";

/// The folder for the copies of the runs in `state_dir`. It is hidden in `host`.
pub(super) fn choose(state_dir: &Path, host: &mut Host) -> PathBuf {
    let usual = state_dir.join("work");
    let users_folder = UserFolder::within(Path::new(PLAIN_PLACE));
    let digest = Digest::of(state_dir.as_os_str().as_encoded_bytes());
    let plain = users_folder.path().join(&digest.as_str()[..6]);

    // A run's copy may have work in it that is not handed in yet, so a folder in use stays in use.
    let is_plain_in_use = users_folder.is_ours() && has_copies(&plain);
    let wants_plain = is_plain_in_use
        || (!has_copies(&usual) && would_break_tests(state_dir, host) && !may_be_shared(state_dir));
    let chosen = if wants_plain && users_folder.ensure() { plain } else { usual };
    host.hide(users_folder.path().to_owned());
    tracing::debug!(?chosen, "chose the folder for copies");
    chosen
}

fn has_copies(work_dir: &Path) -> bool {
    entries(work_dir).any(|copies| copies.join(COPY).is_dir())
}

/// Whether a run might go on from another host, which would not find copies on this one's disk.
fn may_be_shared(state_dir: &Path) -> bool {
    state_dir
        .ancestors()
        .find(|folder| folder.exists())
        .is_none_or(|folder| !is_on_local_disk(folder))
}

fn would_break_tests(state_dir: &Path, host: &Host) -> bool {
    if state_dir.to_string_lossy().contains(char::is_whitespace) {
        return true;
    }
    let below_home = host.home().and_then(|home| state_dir.strip_prefix(home).ok());
    let mut names = below_home.into_iter().flatten();
    names.any(|name| name.as_encoded_bytes().starts_with(b"."))
        && Sandbox::detect(host).is_ok_and(|sandbox| !sandbox.can_mount_at_project_path())
}
