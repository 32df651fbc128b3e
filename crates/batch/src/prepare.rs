//! Finds the folder for a `batch run`: that of a campaign to go on with, or a new one.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::text::try_document;
use countersign_core::{Digest, Error, IoContext, Result};
use countersign_files::{FOLDER_LOCK, private_dir};
use countersign_ledger::{LEDGER, Record, RecordKind, lock_new};
use countersign_session::{Progress, Session, new_id};
use countersign_workspace::remove_tree;

use crate::campaign::Campaign;
use crate::event::CampaignEvent;
use crate::freeze::{Launch, ParsedManifest};
use crate::state::CampaignState;

/// Marks a folder whose campaign was being frozen, so that a crash leaves one that can be used.
const FREEZING: &str = "freezing";

/// Which earlier campaign of the same manifest a `batch run` goes on with.
#[derive(Clone, Copy, PartialEq)]
pub enum Resumption {
    /// The latest one, unless it has ended.
    Unfinished,
    /// The latest one even if it has ended, so that its failed shards can run again.
    EvenFinished,
    /// A new campaign is started in any case.
    Never,
}

impl Campaign<'_> {
    /// The folder of the campaign to run: the one that `launch` names, or an earlier one that
    /// `resumption` allows, or else a new one.
    pub fn prepare(session: &Session, launch: &Launch, resumption: Resumption) -> Result<PathBuf> {
        let manifest = ParsedManifest::read(session, launch)?;
        match find_existing(session, launch, &manifest, resumption)? {
            Some(dir) => Ok(dir),
            None => freeze(session, launch, manifest),
        }
    }
}

/// The campaign that `launch` goes on with, if any. It is the same campaign if the manifest's
/// bytes and the options below are, so a new field of the frozen plan never repeats a shard.
fn find_existing(
    session: &Session,
    launch: &Launch,
    manifest: &ParsedManifest,
    resumption: Resumption,
) -> Result<Option<PathBuf>> {
    let digest = Digest::of(&manifest.bytes);
    let existing = match &launch.dir {
        Some(dir) if dir.join(LEDGER).exists() => {
            Some(Campaign::open(session, &Campaign::find(session, Some(dir), dir)?)?)
        }
        Some(_) => None,
        None if resumption == Resumption::Never => None,
        None => match latest_of_manifest(session, &manifest.path) {
            // To pass over a campaign that does not open would run its finished shards again.
            Some(dir) => Some(Campaign::open(session, &dir).map_err(|error| Error {
                hint: "--fresh starts a new campaign, which runs every shard again.".into(),
                ..error.within("this manifest's last campaign")
            })?),
            None => None,
        },
    };
    let Some(existing) = existing else { return Ok(None) };
    let dir = existing.dir.display();
    let plan = existing.state().plan();
    if launch.dir.is_none()
        && resumption == Resumption::Unfinished
        && existing.view().status.is_final()
    {
        session.environment.warn(format!(
            "This manifest's last campaign has ended, so a new one runs every shard. \
             `countersign batch run --dir {dir} --retry-failed` repeats only what failed there."
        ));
        return Ok(None);
    }
    let has_same_options = plan.contained != launch.no_sandbox
        && launch.executor.is_none_or(|executor| executor == plan.executor)
        && (plan.snapshot.is_some() || !launch.snapshot)
        && (plan.try_first || !launch.try_first);
    if resumption == Resumption::Never || plan.manifest_sha256 != digest || !has_same_options {
        return Err(Error::invalid(
            format!(
                "the campaign in {dir} was frozen from another manifest, or with other options"
            ),
            format!(
                "`countersign batch run --dir {dir}` goes on with it as it was. --fresh, or another --dir, starts a new one."
            ),
        ));
    }
    (session.environment.progress)(Progress::Step("resuming", format!("the campaign in {dir}")));
    Ok(Some(existing.dir))
}

/// The real folder of the latest campaign that was frozen from the manifest at this path.
fn latest_of_manifest(session: &Session, manifest: &Path) -> Option<PathBuf> {
    let mut headers = session.index().headers(RecordKind::Campaign);
    headers.find(|header| header.file.as_deref() == Some(manifest))?.dir.canonicalize().ok()
}

/// Starts a new campaign from `manifest`, and returns its folder.
fn freeze(session: &Session, launch: &Launch, manifest: ParsedManifest) -> Result<PathBuf> {
    let id = new_id()?;
    let listed = session.index().dir(RecordKind::Campaign, &id);
    private_dir(&session.index().parent_dir(RecordKind::Campaign))?;
    let dir = launch.dir.as_ref().unwrap_or(&listed);
    let is_new = !dir.exists();
    private_dir(dir)?;
    let dir = dir.canonicalize().at("open", dir)?;
    // This also comes before the lock, whose file must not be left in a folder of the user's.
    ensure_unused(&dir)?;
    let lock = lock_new(&dir)?;
    ensure_unused(&dir)?;
    clear_unfinished_freeze(&dir)?;
    fs::write(dir.join(FREEZING), "").at("write in", &dir)?;
    let frozen = manifest.freeze(id.clone(), &dir).and_then(|plan| {
        if session.environment.host.holds_key(try_document(&plan)?.as_bytes()) {
            return Err(countersign_core::registry::key_requested("the manifest"));
        }
        if launch.dir.is_some() {
            std::os::unix::fs::symlink(&dir, &listed).at("create", &listed)?;
        }
        Record::<CampaignState>::create(
            &dir,
            &id,
            &session.keys,
            &CampaignEvent::CampaignFrozen(plan.into()),
        )
    });
    let cleaned = match frozen {
        Ok(_) => remove_tree(&dir.join(FREEZING)),
        Err(_) if is_new => {
            drop(lock);
            remove_tree(&dir)
        }
        Err(_) => clear_unfinished_freeze(&dir).and_then(|()| lock.remove_file()),
    };
    if let Err(error) = cleaned {
        tracing::debug!(%error, "what the freeze has left was not removed");
    }
    frozen?;
    Ok(dir)
}

fn has_unfinished_freeze(dir: &Path) -> bool {
    dir.join(FREEZING).exists() && !dir.join(LEDGER).exists()
}

/// Removes what a freeze that did not end has left.
fn clear_unfinished_freeze(dir: &Path) -> Result<()> {
    if has_unfinished_freeze(dir) {
        for name in ["blobs", "code", "store.git", FREEZING] {
            remove_tree(&dir.join(name))?;
        }
    }
    Ok(())
}

/// Refuses a folder that holds anything but what a freeze that did not end has left.
fn ensure_unused(dir: &Path) -> Result<()> {
    let mut entries = fs::read_dir(dir).at("read", dir)?;
    let is_empty = entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == FOLDER_LOCK));
    if has_unfinished_freeze(dir) || (is_empty && dir.to_str().is_some()) {
        return Ok(());
    }
    let message = format!("{} is not an empty folder with a name in UTF-8", dir.display());
    Err(Error::invalid(message, "Give --dir a new folder."))
}
