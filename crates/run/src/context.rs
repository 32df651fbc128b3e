use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::event::Event;
use countersign_core::input::Limits;
use countersign_core::packet::Purpose;
use countersign_core::state::State;
use countersign_core::{Digest, Error, ModelId, RunId};
use countersign_ledger::Keyring;
use countersign_models::{Caller, Vendors};
use countersign_sandbox::{Host, Sandbox};

/// What the binary has found out about the user and the machine.
pub struct Context {
    pub host: Host,
    pub keys: Keyring,
    pub limits: Limits,
    pub vendors: Vendors,
    /// Where new runs go.
    pub runs_dir: PathBuf,
    /// Where the runs' private copies go.
    pub work_dir: PathBuf,
    /// Every folder of ours, to be left out of snapshots should one lie in a project.
    pub own_dirs: Vec<PathBuf>,
    pub progress: Box<dyn Fn(Progress)>,
}

/// What a run is doing, for the binary to show.
pub enum Progress<'a> {
    /// Files that git does not track, listed before anything is sent.
    Untracked(&'a [PathBuf]),
    Command(&'a CommandLine),
    /// Announced before each call.
    Sending {
        model: &'a ModelId,
        purpose: Purpose,
        recipient: String,
    },
    /// An event, and the state after it.
    Recorded(&'a Event, &'a State),
    Warning(String),
}

impl Context {
    /// For questions about models. It cannot contain a process, so make no call with it.
    pub fn models(&self) -> Caller<'_> {
        self.caller(&self.host, Sandbox::None)
    }

    pub(crate) fn caller<'a>(&'a self, host: &'a Host, sandbox: Sandbox) -> Caller<'a> {
        Caller { host, sandbox, vendors: &self.vendors, limits: &self.limits }
    }

    /// `error`, unless it quotes the key: then a leak in `place`.
    pub(crate) fn screen(&self, error: Error, place: &str) -> Error {
        if self.host.holds_key(error.message.as_bytes()) {
            crate::journal::leak(place)
        } else {
            error
        }
    }

    /// The name is short because the path of a Unix socket in `TMPDIR` has only 108 bytes.
    pub(crate) fn copies_of(&self, run: &RunId) -> PathBuf {
        self.work_dir.join(&Digest::of(run.as_str()).as_str()[..12])
    }

    /// The folder that a worker which is not manual edits.
    pub fn workspace(&self, state: &State) -> PathBuf {
        let setup = state.setup();
        let tree = self.copies_of(&setup.run).join(crate::work::COPY).join("tree");
        tree.join(&setup.source.prefix).components().collect()
    }
}
