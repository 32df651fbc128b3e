//! The environment together with the supervision key, which every workflow that signs needs.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::purpose::Purpose;
use countersign_core::registry::Model;
use countersign_core::state::RunState;
use countersign_core::{Digest, Error, Result, RunId};
use countersign_ledger::{Index, Keyring, leak};
use countersign_models::{Caller, Vendors};
use countersign_sandbox::{Host, Sandbox};
use countersign_workspace::both;

use crate::calls::RetryPolicy;
use crate::environment::Environment;
use crate::folders::COPY;
use crate::halt::{Halt, HaltScope};
use crate::progress::Progress;

/// No spelling of the key is shorter.
const KEY_BYTES: u64 = 32;

/// An [`Environment`] with the key, the means to call models, and the place for records.
pub struct Session {
    pub environment: Environment,
    pub keys: Keyring,
    pub vendors: Vendors,
    pub retry_policy: RetryPolicy,
    /// Where a HALT-ALL marker may be, our own first.
    pub halt_files: Vec<PathBuf>,
    /// Where new runs go.
    pub runs_dir: PathBuf,
    /// Where the results of the auditors' exams are kept.
    pub exams_dir: PathBuf,
}

impl Session {
    /// The index of the records in the runs folder.
    pub fn index(&self) -> Index<'_> {
        Index::new(&self.runs_dir)
    }

    /// A caller for questions about models. It cannot contain a process, so make no call with it.
    pub fn models(&self) -> Caller<'_> {
        self.caller(&self.environment.host, Sandbox::None)
    }

    /// A caller whose processes are contained by `sandbox`.
    pub fn caller<'a>(&'a self, host: &'a Host, sandbox: Sandbox) -> Caller<'a> {
        Caller { host, sandbox, vendors: &self.vendors, limits: &self.environment.limits }
    }

    /// Says where a packet is about to go.
    pub fn announce(&self, model: &Model, purpose: Purpose) {
        let recipient = self.models().recipient(model);
        (self.environment.progress)(Progress::Sending { model: &model.id, purpose, recipient });
    }

    /// Replaces an error that quotes the key with one that reports a leak in `place`.
    pub fn screen(&self, error: Error, place: &str) -> Error {
        if self.environment.host.holds_key(error.message.as_bytes()) { leak(place) } else { error }
    }

    /// The folder of a run's private copies. Its name is short because the path of a Unix
    /// socket in `TMPDIR` has only 108 bytes.
    pub fn copies_of(&self, run: &RunId) -> PathBuf {
        self.environment.work_dir.join(&Digest::of(run.as_str()).as_str()[..12])
    }

    /// The folder that a worker which is not manual edits.
    pub fn workspace(&self, state: &RunState) -> PathBuf {
        let setup = state.setup();
        let tree = self.copies_of(&setup.run).join(COPY).join("tree");
        tree.join(&setup.source.prefix).components().collect()
    }

    /// Refuses while a HALT-ALL marker stops all work.
    pub fn check_halt(&self) -> Result<()> {
        match Halt::stopping(&self.halt_files, HaltScope::Global) {
            Some(halt) => Err(halt.error()),
            None => Ok(()),
        }
    }

    /// The first of `files`, under `root`, that holds the supervision key.
    pub fn file_with_key<'f>(&self, root: &Path, files: &'f [PathBuf]) -> Option<&'f PathBuf> {
        let has_key = |file: &&PathBuf| self.is_key_in_file(&root.join(file));
        let (first_half, second_half) = files.split_at(files.len() / 2);
        let (in_first, in_second) =
            both(|| first_half.iter().find(has_key), || second_half.iter().find(has_key));
        in_first.or(in_second)
    }

    /// Whether `path` is an ordinary file that holds the key. Links are not followed.
    fn is_key_in_file(&self, path: &Path) -> bool {
        let Ok(metadata) = path.symlink_metadata() else { return false };
        if !metadata.is_file() || metadata.len() < KEY_BYTES {
            return false;
        }
        match fs::read(path) {
            Ok(bytes) => self.environment.host.holds_key(&bytes),
            Err(error) => {
                tracing::debug!(path = %path.display(), %error, "not searched for the key");
                false
            }
        }
    }
}
