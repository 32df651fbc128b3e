//! The folder of a workflow that is not a run: its ledger, its blobs and its readable files.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use countersign_core::identity::Call;
use countersign_core::text::document;
use countersign_core::{BlobStore, Code, Digest, Error, Result, RunId};
use countersign_files::private_dir;
use countersign_ledger::{
    BlobDir, Entry, Key, LEDGER, Ledger, Validation, Views, blobs, ensure_own, leak, lock,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::calls::CallResult;
use crate::session::{Progress, Session};

/// An entry of a logbook.
pub trait Logged: Serialize + DeserializeOwned {
    /// The files of the folder that it sets, each with its blob.
    fn files(&self) -> Vec<(PathBuf, Digest)>;
    /// The other blobs that it refers to.
    fn blobs(&self) -> Vec<Digest>;
}

pub struct Logbook<E> {
    dir: PathBuf,
    ledger: Ledger,
    views: Views,
    events: Vec<E>,
    key: Key,
    lock: Option<File>,
}

impl<E: Logged> Logbook<E> {
    /// Makes the folder `id` in `parent`. The first event refers to no blob.
    pub fn create(session: &Session, parent: &Path, id: &RunId, first: &E) -> Result<Self> {
        session.check_halt()?;
        screen(session.keys.key(), first)?;
        let dir = parent.join(id.as_str());
        private_dir(&dir)?;
        Ledger::create(&dir.join(LEDGER), id.as_str(), &session.keys, first)?;
        Self::take(session, &dir)
    }

    /// Verifies the ledger. It writes nothing.
    pub fn open(session: &Session, dir: &Path) -> Result<Self> {
        let (mut events, mut views) = (Vec::new(), Views::default());
        let ledger = Ledger::open(&dir.join(LEDGER), &session.keys, |entry: Entry<E>| {
            entry.event.files().into_iter().for_each(|(name, blob)| views.show(name, blob));
            events.push(entry.event);
            Ok(())
        })?;
        ensure_own(dir, &ledger)?;
        let key = session.keys.key().clone();
        Ok(Self { dir: dir.to_owned(), ledger, views, events, key, lock: None })
    }

    /// Opens it to add to it. While this lives, no other command can.
    pub fn take(session: &Session, dir: &Path) -> Result<Self> {
        let lock = Some(lock(dir)?);
        Ok(Self { lock, ..Self::open(session, dir)? })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn events(&self) -> &[E] {
        &self.events
    }

    pub fn record(&mut self, event: E) -> Result<()> {
        assert!(self.lock.is_some(), "only a logbook that was taken is added to");
        screen(&self.key, &event)?;
        self.ledger.append(std::slice::from_ref(&event), |_| {
            Err(Error::new(Code::RunBusy, "another command added it meanwhile", "Try again."))
        })?;
        event.files().into_iter().for_each(|(name, blob)| self.views.show(name, blob));
        self.events.push(event);
        self.views.rebuild(&self.dir, &blobs(&self.dir))
    }

    /// Records a call that was made outside a run, as the event that `wrap` makes of it.
    pub fn record_call(
        &mut self,
        session: &Session,
        what: &str,
        exchange: CallResult,
        wrap: fn(Box<Call>) -> E,
    ) -> Result<Call> {
        let question = Digest::of_document(&exchange.packet);
        let (call, reply) = exchange.receipt(session, self, &question)?;
        self.record(wrap(Box::new(call.clone())))?;
        (session.environment.progress)(Progress::Answered(what, &call));
        match reply {
            Err(error) if error.code == Code::KeyLeaked => {
                Err(error.within("the key was found in"))
            }
            _ => Ok(call),
        }
    }

    /// Checks every blob and every file too.
    pub fn validate(&self) -> Result<Validation> {
        let shown = self.events.iter().flat_map(E::files).map(|(_, blob)| blob);
        let digests: BTreeSet<_> = self.events.iter().flat_map(E::blobs).chain(shown).collect();
        digests.iter().try_for_each(|digest| self.get(digest).map(drop))?;
        let hint = "Each of these files is a copy of one in `blobs`, which the ledger names.";
        self.views.check(&self.dir, &[]).map_err(|error| Error { hint: hint.into(), ..error })?;
        Ok(Validation::of(&self.ledger, self.events.len(), digests.len(), Vec::new()))
    }
}

fn screen(key: &Key, event: &impl Serialize) -> Result<()> {
    match key.detector()(document(event).as_bytes()) {
        true => Err(leak("the key is in what was about to be recorded")),
        false => Ok(()),
    }
}

impl<E> BlobStore for Logbook<E> {
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest> {
        BlobDir(&self.dir, &self.key).put(what, bytes)
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        blobs(&self.dir).get(digest)
    }
}
