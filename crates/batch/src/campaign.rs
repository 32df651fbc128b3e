//! A campaign's folder: finding it, verifying it, and appending a person's request to its ledger.

use std::fs::File;
use std::path::{Path, PathBuf};

use countersign_core::{BlobStore, Code, Error, IoContext, Result};
use countersign_ledger::{
    BlobDir, Entry, Folded, LEDGER, Validation, all_in, ensure_own, find_run, first_event,
};
use countersign_session::Session;

use crate::control::{Request, Ruling};
use crate::event::{Caller, Event};
use crate::foreman::Foremen;
use crate::sealed::Sealed;
use crate::state::State;
use crate::{View, lines};

/// It has each campaign's folder, or a link to it.
pub fn campaigns_dir(session: &Session) -> PathBuf {
    session.runs_dir.join("campaigns")
}

pub fn is_campaign(dir: &Path) -> bool {
    first_event(dir).is_some_and(|first| first["type"] == "campaign_frozen")
}

pub struct Campaign<'a> {
    pub(crate) session: &'a Session,
    pub(crate) dir: PathBuf,
    pub(crate) book: Folded<State>,
}

impl<'a> Campaign<'a> {
    /// The folders of the campaigns that were launched in `here` or below, the latest first.
    pub fn all(session: &Session, here: Option<&Path>) -> impl Iterator<Item = PathBuf> {
        let is_here = move |dir: &PathBuf| {
            let manifest =
                first_event(dir).and_then(|it| it["manifest"].as_str().map(PathBuf::from));
            let project = manifest.as_deref().and_then(Path::parent);
            project.is_some_and(|it| {
                here.is_none_or(|here| it.starts_with(here) || here.starts_with(it))
            })
        };
        all_in(&campaigns_dir(session))
            .into_iter()
            .filter(is_here)
            .filter_map(|dir| dir.canonicalize().ok())
    }

    /// With no name, the latest campaign of this folder.
    pub fn find(session: &Session, name: Option<&Path>, here: &Path) -> Result<PathBuf> {
        let hint =
            "`countersign batch list` shows the campaigns; name one by its folder or its id.";
        let none = |message: String| Error::new(Code::NoSuchRun, message, hint);
        let Some(name) = name else {
            let latest = Self::all(session, Some(here)).next();
            return latest
                .ok_or_else(|| none(format!("there is no campaign of {} yet", here.display())));
        };
        let found = find_run(&campaigns_dir(session), name);
        let dir = found.map_err(|error| none(error.message.replace("a run's", "a campaign's")))?;
        dir.canonicalize().at("open", &dir)
    }

    /// It verifies the snapshot, and the entries after it.
    pub fn open(session: &'a Session, dir: &Path) -> Result<Self> {
        let book = Folded::open(&dir.join(LEDGER), &session.keys);
        Self::opened(session, dir, book)
    }

    /// It verifies every entry, and shows each to `visit` with the state after it.
    pub(crate) fn replay(
        session: &'a Session,
        dir: &Path,
        visit: impl FnMut(&State, Entry<Event>),
    ) -> Result<Self> {
        Self::opened(session, dir, Folded::replay(&dir.join(LEDGER), &session.keys, visit))
    }

    fn opened(session: &'a Session, dir: &Path, book: Result<Folded<State>>) -> Result<Self> {
        let is_other =
            || first_event(dir).is_some_and(|it| it["type"].is_string()) && !is_campaign(dir);
        let book = book.map_err(|error| match error.code == Code::InvalidInput && is_other() {
            true => Error::invalid(
                format!("{} is no campaign", dir.display()),
                "`countersign batch list` shows the campaigns.",
            ),
            false => error,
        })?;
        ensure_own(dir, book.ledger())?;
        Ok(Self { session, dir: dir.to_owned(), book })
    }

    pub(crate) fn state(&self) -> &State {
        self.book.state()
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// How many runners have taken it up.
    pub fn launches(&self) -> u64 {
        self.state().launches
    }

    pub fn view(&self) -> View {
        let is_held = File::open(&self.dir).is_ok_and(|folder| folder.try_lock_shared().is_err());
        self.state().view(&self.dir, is_held && self.state().is_attended)
    }

    pub(crate) fn shelf(&self) -> BlobDir<'_> {
        BlobDir(&self.dir, self.session.keys.key())
    }

    pub(crate) fn sealed(&self) -> Result<Sealed> {
        let Some(seal) = &self.state().plan().seal else { return Ok(Sealed::default()) };
        serde_json::from_slice(&self.shelf().get(&seal.list)?).map_err(|error| {
            Error::invalid(
                format!("the list of sealed files cannot be read: {error}"),
                "Upgrade Countersign.",
            )
        })
    }

    pub(crate) fn record(&mut self, event: Event) -> Result<u64> {
        self.book.append(|group| group.add(event))
    }

    /// Records a person's request, and what became of it. It starts and signals nothing.
    pub fn supervise(
        &mut self,
        request: &Request,
        by: Caller,
        foremen: &Foremen,
    ) -> Result<Ruling> {
        let session = self.session;
        let (ruling, lesson) = self.book.append(|group| {
            let ruled = group.state().rule(request, false, group.at());
            let lesson =
                ruled.as_ref().ok().and_then(|it| group.state().lesson(*it, request, group.at()));
            let entry =
                group.add(request.entry(by.clone(), &ruled, |text| clean(session, text)))?;
            Ok((Ruling { entry, refused: ruled.err() }, lesson))
        })?;
        if let Some(Err(error)) = lesson.map(|lesson| foremen.learn(lesson, by)) {
            session
                .environment
                .warn(format!("This decision was not added to the foreman's history: {error}"));
        }
        Ok(ruling)
    }

    /// Verifies every entry and every blob.
    pub fn validate(session: &'a Session, dir: &Path) -> Result<(Self, Validation)> {
        let mut blobs = std::collections::BTreeSet::new();
        let campaign = Self::replay(session, dir, |_, entry| {
            if let Event::Called(call) = entry.event {
                blobs.extend(call.blobs().cloned());
            }
        })?;
        let plan = campaign.state().plan();
        blobs.extend(plan.jobs.iter().filter_map(|job| job.lines.clone()));
        blobs.extend(
            plan.seal.iter().map(|seal| seal.list.clone()).chain([plan.manifest_sha256.clone()]),
        );
        blobs.iter().try_for_each(|digest| lines::verify(dir, digest))?;
        let changed = campaign.sealed()?.changed().into_iter();
        let notes = changed
            .take(20)
            .map(|path| format!("the sealed file {} is not as it was at launch", path.display()));
        let ledger = campaign.book.ledger();
        let validation =
            Validation::of(ledger, ledger.entries() as usize, blobs.len(), notes.collect());
        Ok((campaign, validation))
    }
}

/// `text` without the key, or a credential from the environment.
pub(crate) fn clean(session: &Session, text: &str) -> String {
    session.keys.key().redact(&session.environment.host.secrets.redact(text))
}
