//! Finds and reads a project's policy: the `countersign.toml` that governs a folder.
//!
//! Anyone may have written that file. So some of its settings take the user's trust, and those that
//! reach for a credential are refused even with it.

use std::path::{Path, PathBuf};

use countersign_core::action::Action;
use countersign_core::contract::ProjectLocation;
use countersign_core::registry::Registry;
use countersign_core::task::{POLICY_FILE, TaskFile};
use countersign_core::{Error, Oid, Result, input};
use countersign_runners::Project;
use countersign_sandbox::{looks_like_credential, real_path};
use countersign_session::Environment;
use countersign_session::scratch::Scratch;
use countersign_session::trust::ProjectSettings;
use countersign_workspace::{Audience, Git, Listing, Range, Store, locate, snapshot_range};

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
        let base = Some(base.to_owned());
        let range = Range { head: base.clone(), base, exact: true, quick: true };
        let left_out = &environment.own_dirs;
        compared =
            Some(snapshot_range(&store, &range, left_out, Audience::ThisMachine, &|_| false)?);
    }
    let tree = compared.as_ref().map(|compared| (&store, &compared.base_files));
    source.prefix = nearest_policy(&source, tree).unwrap_or_default();
    let policy =
        read_policy(environment, &Project { root: &source.artifact_root(), tree }, registry)?;
    Ok(environment.settings_to_trust(&policy, &source))
}

/// The nearest folder with a policy, from the artifact root up to the top of the repository.
pub(crate) fn nearest_policy(
    source: &ProjectLocation,
    tree: Option<(&Store, &Listing)>,
) -> Option<PathBuf> {
    let has_policy =
        |prefix: &&Path| Project { root: &source.root.join(prefix), tree }.has(POLICY_FILE);
    source.prefix.ancestors().find(has_policy).map(Path::to_owned)
}

/// The policy in `folder`, or an empty one if there is none.
pub fn policy_in(
    environment: &Environment,
    folder: &Path,
    registry: &Registry,
) -> Result<TaskFile> {
    read_policy(environment, &Project { root: folder, tree: None }, registry)
}

/// The paths that any policy holds out, from the artifact root up to the top of the repository.
pub fn held_out_above(environment: &Environment, source: &ProjectLocation) -> Result<Vec<PathBuf>> {
    let mut held_out = Vec::new();
    for folder in source.prefix.ancestors() {
        let policy = policy_in(environment, &source.root.join(folder), &Registry::default())?;
        held_out.extend(policy.held_out);
    }
    Ok(held_out)
}

/// Reads the policy of `project`, from its tree if it has one and else from the disk.
pub(crate) fn read_policy(
    environment: &Environment,
    project: &Project,
    registry: &Registry,
) -> Result<TaskFile> {
    if !project.has(POLICY_FILE) {
        return Ok(TaskFile::default());
    }
    let path = project.root.join(POLICY_FILE);
    let policy = if project.tree.is_some() {
        let name = format!("the base's {POLICY_FILE}");
        let bytes = project.read(POLICY_FILE).ok_or_else(|| {
            Error::invalid(format!("{name} cannot be read from git"), "Run `git fsck`.")
        })?;
        let policy = input::parse(&name, &bytes, &environment.limits)?;
        environment.resolve_task(policy, project.root).map_err(|error| error.within(name))?
    } else {
        environment.read_task(&path)?
    };
    if let Some(what) = find_forbidden_setting(environment, &policy, &path, registry) {
        return Err(Error::invalid(
            format!("{}: a repository's policy cannot {what}", path.display()),
            "If you trust it, move that setting to a task file, and pass that with --task.",
        ));
    }
    Ok(policy)
}

/// What the policy at `path` tries to do that no repository may, if anything.
fn find_forbidden_setting(
    environment: &Environment,
    policy: &TaskFile,
    path: &Path,
    registry: &Registry,
) -> Option<String> {
    if let Some(root) = &policy.artifact_root
        && root.canonicalize().ok().as_deref() != path.parent()
    {
        return Some("move the `artifact_root`".to_owned());
    }
    let action_grants = policy.action.as_ref().map(Action::grants).unwrap_or_default();
    let mut grants = policy.sandbox.clone().and(action_grants);
    for name in &grants.env {
        let mut model_variables =
            registry.models.iter().flat_map(|model| model.adapter.variables());
        if looks_like_credential(name) || model_variables.any(|variable| variable == name) {
            return Some(format!("name the credential {name}"));
        }
    }
    for granted in grants.paths_mut().map(|granted| &*granted).chain(&policy.held_out) {
        if environment.host.hides(granted) {
            return Some(format!("open the hidden path {}", granted.display()));
        }
    }
    for granted in &grants.write {
        let real = real_path(granted);
        if environment.own_dirs.iter().any(|own| own.starts_with(&real) || real.starts_with(own)) {
            let granted = granted.display();
            return Some(format!("write {granted}, which holds your registry or your runs"));
        }
    }
    None
}

/// The refusal of the untrusted `settings` that the commit `base` has for the folder `here`. If the
/// file on the disk has other settings, trusting those would not help, so the refusal names the base.
pub(crate) fn refusal_of_base(
    environment: &Environment,
    settings: &ProjectSettings,
    here: &Path,
    base: &Oid,
    registry: &Registry,
) -> Error {
    let refusal = settings.refusal();
    match nearest_settings(environment, here, None, registry) {
        Ok(on_disk) if on_disk.refusal() == refusal => refusal,
        _ => settings.refusal_in_base(base),
    }
}
