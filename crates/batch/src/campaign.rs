//! A campaign's folder: finding it, verifying it, and appending to its ledger.

use std::path::{Path, PathBuf};

use countersign_core::{BlobStore, Code, Error, IoContext, Result};
use countersign_ledger::{BlobDir, Entry, Header, Record, RecordKind, Validation, is_locked};
use countersign_session::Session;

use crate::event::CampaignEvent;
use crate::sealed::Sealed;
use crate::state::CampaignState;
use crate::view::CampaignView;

/// How many changed sealed files a validation names.
const MAX_NOTES: usize = 20;

/// An open campaign. The runner and any number of `supervise` commands may append to it at once.
pub struct Campaign<'a> {
    pub(crate) session: &'a Session,
    pub(crate) dir: PathBuf,
    pub(crate) ledger: Record<CampaignState>,
}

impl<'a> Campaign<'a> {
    /// The real folders of the campaigns that concern `here`, or of all, the latest first.
    pub fn all(session: &Session, here: Option<&Path>) -> impl Iterator<Item = PathBuf> {
        let headers = session.index().headers(RecordKind::Campaign);
        headers
            .filter(move |header| here.is_none_or(|here| header.concerns(here)))
            .filter_map(|header| header.dir.canonicalize().ok())
    }

    /// The real folder of the campaign that `name` stands for, or with no name, of the latest one
    /// that concerns `here`.
    pub fn find(session: &Session, name: Option<&Path>, here: &Path) -> Result<PathBuf> {
        let dir = match name {
            Some(name) => session.index().find(RecordKind::Campaign, name)?,
            None => session.index().find_latest(RecordKind::Campaign, here)?,
        };
        dir.canonicalize().at("open", &dir)
    }

    /// Opens a campaign, verifying its snapshot and the entries after that.
    pub fn open(session: &'a Session, dir: &Path) -> Result<Self> {
        let ledger =
            Record::open(dir, &session.keys).map_err(|error| explain_wrong_kind(error, dir))?;
        Ok(Self { session, dir: dir.to_owned(), ledger })
    }

    /// Opens a campaign, verifying every entry, and shows each to `visit` with the state after it.
    pub(crate) fn replay(
        session: &'a Session,
        dir: &Path,
        visit: impl FnMut(&CampaignState, &Entry<CampaignEvent>),
    ) -> Result<Self> {
        let ledger = Record::replay(dir, &session.keys, visit)
            .map_err(|error| explain_wrong_kind(error, dir))?;
        Ok(Self { session, dir: dir.to_owned(), ledger })
    }

    pub(crate) fn state(&self) -> &CampaignState {
        self.ledger.state()
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// How many runners have taken the campaign up.
    pub fn launches(&self) -> u64 {
        self.state().launches
    }

    pub fn view(&self) -> CampaignView {
        // A runner holds the lock on the folder for as long as it lives.
        // If that cannot be told, the ledger's word that there is a runner stands.
        let has_runner = self.state().is_attended && is_locked(&self.dir).unwrap_or(true);
        CampaignView::new(self.state(), &self.dir, has_runner)
    }

    pub(crate) fn blob_dir(&self) -> BlobDir<'_> {
        self.ledger.blob_dir()
    }

    /// The sealed files as they were at launch.
    pub(crate) fn sealed(&self) -> Result<Sealed> {
        let Some(seal) = &self.state().plan().seal else { return Ok(Sealed::default()) };
        serde_json::from_slice(&self.blob_dir().get(&seal.list)?).map_err(|error| {
            Error::invalid(
                format!("the list of sealed files cannot be read: {error}"),
                "Upgrade Countersign.",
            )
        })
    }

    pub(crate) fn record(&mut self, event: CampaignEvent) -> Result<u64> {
        self.ledger.add(event)
    }

    /// Verifies every entry and every blob.
    pub fn validate(session: &'a Session, dir: &Path) -> Result<(Self, Validation)> {
        let (ledger, mut validation) =
            Record::validate(dir, &session.keys).map_err(|error| explain_wrong_kind(error, dir))?;
        let campaign = Self { session, dir: dir.to_owned(), ledger };
        let changed = campaign.sealed()?.changed();
        validation.prepend_notes(
            changed.iter().take(MAX_NOTES).map(|path| {
                format!("the sealed file {} is not as it was at launch", path.display())
            }),
        );
        Ok((campaign, validation))
    }
}

/// Replaces `error` with a plainer one if `dir` did not open because it holds another kind of
/// record.
fn explain_wrong_kind(error: Error, dir: &Path) -> Error {
    let is_other_kind = Header::read(dir).is_some_and(|header| header.kind != RecordKind::Campaign);
    if error.code == Code::InvalidInput && is_other_kind {
        let message = format!("{} is no campaign", dir.display());
        return Error::invalid(message, "`countersign batch list` shows the campaigns.");
    }
    error
}

/// Removes the key, and any credential from the environment, from `text`.
pub(crate) fn redact(session: &Session, text: &str) -> String {
    session.keys.key().redact(&session.environment.host.secrets.redact(text))
}
