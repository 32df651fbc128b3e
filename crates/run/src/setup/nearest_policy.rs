//! Finds the `countersign.toml` that governs a folder, and its settings that take trust.

use std::path::{Path, PathBuf};

use countersign_core::contract::Source;
use countersign_core::registry::Registry;
use countersign_core::task::POLICY_FILE;
use countersign_core::{Code, Error, Oid, Result};
use countersign_runners::Project;
use countersign_session::Environment;
use countersign_session::scratch::Scratch;
use countersign_session::trust::{ProjectSettings, TRUST_COMMAND};
use countersign_workspace::{Audience, Git, Listing, Range, Store, locate, snapshot_range};

use crate::setup::task::read_policy;

/// If `error` refuses the settings in the commit `base`, and the file on the disk has others,
/// makes it name the command that trusts the base's.
pub(crate) fn name_base(
    environment: &Environment,
    mut error: Error,
    source: &Source,
    base: &Oid,
    registry: &Registry,
) -> Error {
    if error.code != Code::Untrusted {
        return error;
    }
    let on_disk = nearest_settings(environment, &source.artifact_root(), None, registry);
    if on_disk.is_ok_and(|settings| settings.refusal() == error) {
        return error;
    }
    let command = format!("{TRUST_COMMAND} --base {}", base.short());
    error.hint = error.hint.replacen(TRUST_COMMAND, &command, 1);
    error.within(format!("in the base, {}", base.short()))
}

/// The folder of the nearest `countersign.toml` from `here` up, or else the top of the project.
pub fn nearest_project(environment: &Environment, here: &Path) -> Result<PathBuf> {
    let source = locate(&Git::find(&environment.host)?, here)?;
    let prefix = nearest_policy(&source, None).unwrap_or_default();
    Ok(source.root.join(prefix).components().collect())
}

/// The settings of the nearest `countersign.toml` from `here` up: the one on the disk, or the
/// one in the revision `base`.
pub fn nearest_settings(
    environment: &Environment,
    here: &Path,
    base: Option<&str>,
    registry: &Registry,
) -> Result<ProjectSettings> {
    let git = Git::find(&environment.host)?;
    let mut source = locate(&git, here)?;
    let scratch = Scratch::temporary()?;
    let store = Store::open(git, scratch.store_dir(), source.clone());
    let mut compared = None;
    if let Some(base) = base {
        let (base, head) = (Some(base.to_owned()), Some(base.to_owned()));
        let range = Range { base, head, exact: true, quick: true };
        compared = Some(snapshot_range(
            &store,
            &range,
            &environment.own_dirs,
            Audience::ThisMachine,
            &|_| false,
        )?);
    }
    let tree = compared.as_ref().map(|compared| (&store, &compared.base_files));
    source.prefix = nearest_policy(&source, tree).unwrap_or_default();
    let policy =
        read_policy(environment, &Project { root: &source.artifact_root(), tree }, registry)?;
    Ok(environment.settings_to_trust(&policy, &source))
}

/// The nearest folder with a policy, from the artifact root up to the top of the repository.
pub(crate) fn nearest_policy(source: &Source, tree: Option<(&Store, &Listing)>) -> Option<PathBuf> {
    let has_policy =
        |prefix: &&Path| Project { root: &source.root.join(prefix), tree }.has(POLICY_FILE);
    source.prefix.ancestors().find(has_policy).map(Path::to_owned)
}
