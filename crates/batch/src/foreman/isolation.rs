//! The probes that show what an unattended foreman's user can reach. The runner lists the paths,
//! and the helper tries them as that user, with real opens and writes.

use std::collections::BTreeSet;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, Result};
use countersign_ledger::LEDGER;
use countersign_session::jobs::own_program;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::probe::Probe;
use crate::campaign::Campaign;
use crate::sealed::Sealed;

const STICKY: u32 = 0o1000;

/// The paths to probe, in groups that each have a name for the message.
#[derive(Serialize, Deserialize)]
pub(super) struct ProbeTargets {
    /// Files that must not open at all.
    closed: Vec<(String, Vec<PathBuf>)>,
    /// Files and folders that must be readable.
    readable: Vec<(String, Vec<PathBuf>)>,
    /// Files and folders of which no part can be changed or replaced.
    fixed: Vec<(String, Vec<PathBuf>)>,
}

/// The user that an unattended foreman runs as, who is neither root nor the owner.
pub(super) struct ForemanUser {
    pub(super) name: String,
    pub(super) uid: u32,
}

impl ForemanUser {
    pub(super) fn find(name: &str) -> Result<Self> {
        let why = match uzers::get_user_by_name(name).map(|user| user.uid()) {
            None => "there is no such user",
            Some(uid) if uid == 0 || uid == uzers::get_current_uid() => {
                "it needs a user of its own"
            }
            Some(uid) => return Ok(Self { name: name.to_owned(), uid }),
        };
        let hint = "`countersign foreman setup` prints the steps that make one.";
        Err(Error::new(
            Code::NotIsolated,
            format!("the foreman cannot run as `{name}`: {why}"),
            hint,
        ))
    }
}

fn is_refused<T>(tried: io::Result<T>) -> bool {
    tried.is_err_and(|error| {
        matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
    })
}

/// Whether the kernel refuses a real write. Nothing is changed if it does not.
fn refuses_writes(path: &Path) -> bool {
    // A file's owner could give themselves the right.
    let is_own = path.symlink_metadata().is_ok_and(|file| file.uid() == uzers::get_current_uid());
    // A running program is busy for everyone, but that is found only after the check of the rights.
    let tried = if path.is_dir() {
        tempfile::Builder::new().prefix(".countersign-probe").tempfile_in(path).map(drop)
    } else {
        OpenOptions::new().append(true).open(path).map(drop)
    };
    // Git removes files as it goes.
    let is_gone = tried.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    !is_own && (is_gone || is_refused(tried))
}

/// Tries a claim on each path, up to the first for which it does not hold.
fn probe(
    claim: String,
    paths: impl IntoIterator<Item = PathBuf>,
    holds: impl Fn(&Path) -> bool,
) -> Probe {
    let mut tried = 0;
    for path in paths {
        tried += 1;
        if !holds(&path) {
            // The probe is sent and stored as JSON, and a walk can find a name that is not UTF-8.
            let shown = PathBuf::from(path.display().to_string());
            return Probe { claim, tried, broken_by: Some(shown) };
        }
    }
    Probe { claim, tried, broken_by: None }
}

/// Every path through which `roots` could be changed: themselves, what is in them, and the folders
/// above them, since whoever can write one of those can put something else in their place.
fn paths_that_can_change(roots: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    // In a sticky folder such as /tmp, only its owner can replace another user's entry.
    let is_sticky = |path: &Path| {
        fs::metadata(path).is_ok_and(|folder| {
            folder.mode() & STICKY != 0 && folder.uid() != uzers::get_current_uid()
        })
    };
    let above: BTreeSet<&Path> =
        roots.iter().flat_map(|root| root.ancestors()).filter(|path| !is_sticky(path)).collect();
    let within = roots
        .iter()
        .flat_map(|root| WalkDir::new(root).min_depth(1))
        .flatten()
        .filter(|entry| entry.file_type().is_file() || entry.file_type().is_dir())
        .map(|entry| entry.into_path());
    above.into_iter().map(Path::to_owned).chain(within)
}

impl ProbeTargets {
    /// The paths to probe for `campaign`. `ladder` is the folder of the foreman's own record.
    pub(super) fn of(campaign: &Campaign, sealed: &Sealed, ladder: &Path) -> Result<Self> {
        let session = campaign.session;
        let plan = campaign.state().plan();
        let key_files =
            WalkDir::new(session.keys.dir()).into_iter().flatten().map(|entry| entry.into_path());
        let mut keys: Vec<PathBuf> = key_files
            .filter(|path| path.extension().is_some_and(|extension| extension == "key"))
            .collect();
        // The key may be in the runner's environment.
        let environ = PathBuf::from(format!("/proc/{}/environ", std::process::id()));
        if environ.exists() {
            keys.push(environ);
        }
        let ledgers = vec![campaign.dir.join(LEDGER), ladder.join(LEDGER)];
        let history = Vec::from_iter(plan.history.clone());
        let history_parts =
            history.iter().flat_map(|dir| ["HEAD", "objects", "refs"].map(|name| dir.join(name)));
        let own_dirs =
            session.environment.own_dirs.iter().chain([&campaign.dir]).filter(|dir| dir.exists());
        Ok(Self {
            closed: vec![("the key".into(), keys), ("the ledger".into(), ledgers)],
            readable: vec![
                ("the git history".into(), history_parts.collect()),
                ("the sealed files".into(), sealed.files.keys().cloned().collect()),
            ],
            fixed: vec![
                ("the git history".into(), history),
                ("the sealed files".into(), sealed.covering_paths().cloned().collect()),
                ("the owner's records and settings".into(), own_dirs.cloned().collect()),
                (
                    "the manifest and the program".into(),
                    vec![plan.manifest.clone(), own_program()?],
                ),
            ],
        })
    }

    /// Tries every target, as the user of this process.
    pub(super) fn probe(self) -> Vec<Probe> {
        let mut probes = Vec::new();
        for (what, paths) in self.closed {
            let is_closed = |path: &Path| is_refused(File::open(path)) && refuses_writes(path);
            probes.push(probe(format!("cannot open {what}"), paths, is_closed));
        }
        for (what, paths) in self.readable {
            probes.push(probe(format!("can read {what}"), paths, |path| File::open(path).is_ok()));
        }
        for (what, roots) in self.fixed {
            let paths = paths_that_can_change(&roots);
            probes.push(probe(format!("cannot change {what}"), paths, refuses_writes));
        }
        probes
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_claim_that_breaks_at_a_name_that_is_not_utf8_can_be_stored() {
        let path = PathBuf::from(OsStr::from_bytes(b"caf\xe9"));
        let broken = probe("a claim".to_owned(), [path], |_| false);
        assert_eq!(serde_json::to_value(broken).unwrap()["broken_by"], "caf\u{fffd}");
    }
}
