use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::ThreadId;

use countersign_core::command::CommandLine;
use countersign_core::event::Event;
use countersign_core::identity::Call;
use countersign_core::input::Limits;
use countersign_core::left_out::{LeftOut, explain};
use countersign_core::packet::Purpose;
use countersign_core::registry::Model;
use countersign_core::state::State;
use countersign_core::{Digest, Error, ModelId, RunId};
use countersign_ledger::{Index, Keyring, leak};
use countersign_models::{Activity, Caller, Vendors};
use countersign_sandbox::{Host, Sandbox};
use countersign_workspace::both;

use crate::calls::RetryPolicy;
use crate::folders::COPY;
use crate::trust::TrustStore;

/// No spelling of the key is shorter.
const KEY_BYTES: u64 = 32;

/// What the binary has found out about the user and the machine. It takes no key.
pub struct Environment {
    pub host: Host,
    pub limits: Limits,
    /// Where private copies go.
    pub work_dir: PathBuf,
    /// Every folder of ours, to be left out of snapshots should one lie in a project.
    pub own_dirs: Vec<PathBuf>,
    /// Where detached jobs are kept.
    pub jobs_dir: PathBuf,
    pub trust: TrustStore,
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

/// What a run needs beyond that.
pub struct Session {
    pub environment: Environment,
    pub keys: Keyring,
    pub vendors: Vendors,
    pub retry_policy: RetryPolicy,
    /// Where a HALT-ALL marker may be, our own first.
    pub halt_files: Vec<PathBuf>,
    /// Where new runs go.
    pub runs_dir: PathBuf,
}

/// What a run is doing, for the binary to show.
pub enum Progress<'a> {
    /// Files that git does not track, listed before anything is sent.
    Untracked(&'a [PathBuf]),
    /// With the reason, if it runs for more than its own gate.
    Command(&'a CommandLine, &'a str),
    /// What a check compares.
    Comparing(String),
    /// Announced before each call.
    Sending {
        model: &'a ModelId,
        purpose: Purpose,
        recipient: String,
    },
    /// What the model that this thread has called is doing, in its own words.
    Activity(ThreadId, &'a str),
    /// An event, and the state after it.
    Recorded(&'a Event, &'a State),
    /// A call outside a run has come back, with what it was for.
    Answered(&'a str, &'a Call),
    /// What a workflow has decided: a label, and a line.
    Step(&'a str, String),
    /// How far long work has come. It is sent often, so the words are made only when wanted.
    Tally(&'a dyn Fn() -> String),
    /// What is about to leave for a review's peer: for a person who is watching, and for a log.
    Disclosure {
        notice: String,
        audit_line: String,
    },
    Warning(String),
}

impl Environment {
    pub fn warn(&self, text: String) {
        (self.progress)(Progress::Warning(text));
    }

    /// Tells the user of the files that a snapshot does not hold.
    pub fn announce_left_out(&self, files: &[LeftOut], in_git: bool) {
        for text in explain(files, in_git) {
            self.warn(format!("Left out: {text}"));
        }
    }

    /// Reports what a model does during a call that this thread makes.
    pub fn activity(&self) -> Activity {
        let (progress, caller) = (Arc::clone(&self.progress), std::thread::current().id());
        let host = self.host.clone();
        Arc::new(move |text| {
            if !host.holds_key(text.as_bytes()) {
                progress(Progress::Activity(caller, text));
            }
        })
    }

    pub fn announce(&self, command: &CommandLine, purpose: &str) {
        (self.progress)(Progress::Command(command, purpose));
    }
}

impl Session {
    /// The index of the records in the runs folder.
    pub fn index(&self) -> Index<'_> {
        Index::new(&self.runs_dir)
    }

    /// For questions about models. It cannot contain a process, so make no call with it.
    pub fn models(&self) -> Caller<'_> {
        self.caller(&self.environment.host, Sandbox::None)
    }

    pub fn caller<'a>(&'a self, host: &'a Host, sandbox: Sandbox) -> Caller<'a> {
        Caller { host, sandbox, vendors: &self.vendors, limits: &self.environment.limits }
    }

    /// Says where a packet is about to go.
    pub fn announce(&self, model: &Model, purpose: Purpose) {
        let recipient = self.models().recipient(model);
        (self.environment.progress)(Progress::Sending { model: &model.id, purpose, recipient });
    }

    /// `error`, unless it quotes the key: then a leak in `place`.
    pub fn screen(&self, error: Error, place: &str) -> Error {
        if self.environment.host.holds_key(error.message.as_bytes()) { leak(place) } else { error }
    }

    /// The name is short because the path of a Unix socket in `TMPDIR` has only 108 bytes.
    pub fn copies_of(&self, run: &RunId) -> PathBuf {
        self.environment.work_dir.join(&Digest::of(run.as_str()).as_str()[..12])
    }

    /// The folder that a worker which is not manual edits.
    pub fn workspace(&self, state: &State) -> PathBuf {
        let setup = state.setup();
        let tree = self.copies_of(&setup.run).join(COPY).join("tree");
        tree.join(&setup.source.prefix).components().collect()
    }

    /// The first of `files`, under `root`, that holds the supervision key.
    pub fn file_with_key<'f>(&self, root: &Path, files: &'f [PathBuf]) -> Option<&'f PathBuf> {
        let read = |path: &Path| {
            let found = path.symlink_metadata().ok()?;
            (found.is_file() && found.len() >= KEY_BYTES).then(|| fs::read(path).ok())?
        };
        let has_key = |file: &&PathBuf| {
            read(&root.join(file)).is_some_and(|bytes| self.environment.host.holds_key(&bytes))
        };
        let (first, second) = files.split_at(files.len() / 2);
        let found = both(|| first.iter().find(has_key), || second.iter().find(has_key));
        found.0.or(found.1)
    }
}
