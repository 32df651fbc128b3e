//! The probes that show what the last step's separate user can reach.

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

use crate::Campaign;
use crate::sealed::Sealed;

const STICKY: u32 = 0o1000;

/// One claim about the foreman's user, tried as that user.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Probe {
    pub(crate) claim: String,
    /// How many paths it was tried on, and the first for which it does not hold.
    pub(crate) tried: u64,
    pub(crate) broken_by: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Targets {
    /// Files that must not open at all, by what they are.
    closed: Vec<(String, Vec<PathBuf>)>,
    /// Files and folders that must be readable.
    readable: Vec<(String, Vec<PathBuf>)>,
    /// Files and folders of which no part can be changed or replaced.
    fixed: Vec<(String, Vec<PathBuf>)>,
}

/// The uid of a user who is neither root nor the owner.
pub(super) fn other_user(name: &str) -> Result<u32> {
    let refuse = |why: &str| {
        let hint = "`countersign foreman setup` prints the steps that make one.";
        Err(Error::new(
            Code::NotIsolated,
            format!("the foreman cannot run as `{name}`: {why}"),
            hint,
        ))
    };
    match uzers::get_user_by_name(name).map(|user| user.uid()) {
        None => refuse("there is no such user"),
        Some(uid) if uid == 0 || uid == uzers::get_current_uid() => {
            refuse("it needs a user of its own")
        }
        Some(uid) => Ok(uid),
    }
}

fn is_refused<T>(tried: io::Result<T>) -> bool {
    tried.is_err_and(|it| {
        matches!(it.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
    })
}

/// Whether the kernel refuses a real write. Nothing is changed if it does not.
fn refuses_writes(path: &Path) -> bool {
    // Its owner could give themselves the right.
    let is_ours = path.symlink_metadata().is_ok_and(|it| it.uid() == uzers::get_current_uid());
    let tried = match path.is_dir() {
        true => tempfile::Builder::new().prefix(".countersign-probe").tempfile_in(path).map(drop),
        false => OpenOptions::new().append(true).open(path).map(drop),
    };
    // A running program is busy for everyone, but only after the check of the rights. And git removes
    // files as it goes.
    !is_ours
        && (tried.as_ref().is_err_and(|it| it.kind() == ErrorKind::NotFound) || is_refused(tried))
}

fn probe(
    claim: String,
    paths: impl Iterator<Item = PathBuf>,
    holds: impl Fn(&Path) -> bool,
) -> Probe {
    let mut tried = 0;
    let broken_by = paths.inspect(|_| tried += 1).find(|path| !holds(path));
    Probe { claim, tried, broken_by }
}

impl Targets {
    /// `ladder` is the folder of the foreman's own record.
    pub(super) fn of(campaign: &Campaign, sealed: &Sealed, ladder: &Path) -> Result<Self> {
        let (session, plan) = (campaign.session, campaign.state().plan());
        let files = WalkDir::new(session.keys.dir()).into_iter().flatten().map(|it| it.into_path());
        let environ = Some(PathBuf::from(format!("/proc/{}/environ", std::process::id())))
            .filter(|it| it.exists());
        let keys =
            files.filter(|path| path.extension().is_some_and(|it| it == "key")).chain(environ);
        let (history, inputs) =
            (Vec::from_iter(plan.history.clone()), Vec::from_iter(sealed.tops().cloned()));
        let ledgers = vec![campaign.dir.join(LEDGER), ladder.join(LEDGER)];
        let ours =
            session.environment.own_dirs.iter().chain([&campaign.dir]).filter(|it| it.exists());
        let heads =
            history.iter().flat_map(|dir| ["HEAD", "objects", "refs"].map(|name| dir.join(name)));
        let named = |all: Vec<(&str, Vec<PathBuf>)>| {
            all.into_iter().map(|(what, paths)| (what.to_owned(), paths)).collect()
        };
        Ok(Self {
            closed: named(vec![("the key", keys.collect()), ("the ledger", ledgers)]),
            readable: named(vec![
                ("the git history", heads.collect()),
                ("the sealed files", sealed.files.keys().cloned().collect()),
            ]),
            fixed: named(vec![
                ("the git history", history),
                ("the sealed files", inputs),
                ("the owner's records and settings", ours.cloned().collect()),
                ("the manifest and the program", vec![plan.manifest.clone(), own_program()?]),
            ]),
        })
    }

    /// Tries it all, as the user of this process.
    pub(super) fn probe(self) -> Vec<Probe> {
        let closed = self.closed.into_iter().map(|(what, paths)| {
            probe(format!("cannot open {what}"), paths.into_iter(), |path| {
                is_refused(File::open(path)) && refuses_writes(path)
            })
        });
        let readable = self.readable.into_iter().map(|(what, paths)| {
            probe(format!("can read {what}"), paths.into_iter(), |path| File::open(path).is_ok())
        });
        let fixed = self.fixed.into_iter().map(|(what, tops)| {
            // Whoever can write a folder above can put something else in its place.
            let is_shared = |path: &&Path| {
                fs::metadata(path)
                    .is_ok_and(|it| it.mode() & STICKY != 0 && it.uid() != uzers::get_current_uid())
            };
            let above: BTreeSet<&Path> =
                tops.iter().flat_map(|top| top.ancestors()).filter(|it| !is_shared(it)).collect();
            let within = tops.iter().flat_map(|top| WalkDir::new(top).min_depth(1)).flatten();
            let within = within
                .filter(|it| it.file_type().is_file() || it.file_type().is_dir())
                .map(|it| it.into_path());
            probe(
                format!("cannot change {what}"),
                above.into_iter().map(Path::to_owned).chain(within),
                refuses_writes,
            )
        });
        closed.chain(readable).chain(fixed).collect()
    }
}
