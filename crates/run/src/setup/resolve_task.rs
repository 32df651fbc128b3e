//! Puts a task together from the user's words and the project's policy.

use std::path::{Path, PathBuf};

use countersign_core::contract::ProjectLocation;
use countersign_core::registry::Registry;
use countersign_core::task::{GateSettings, POLICY_FILE, Task, TaskFile};
use countersign_core::{Error, Result};
use countersign_runners::{Project, test_command};
use countersign_sandbox::real_path;
use countersign_session::Environment;
use countersign_session::input::require_utf8;
use countersign_session::trust::{Use, gate_commands, grant_named_paths, words_of};
use countersign_workspace::{Compared, Git, Listing, Store, locate};

use crate::setup::policy::{nearest_policy, read_policy, refusal_of_base};

/// Resolves `task` for the project that `here` is in, and detects a test command if none is named.
/// It is refused if one of `uses` needs a setting that the user has not trusted.
pub fn resolve_task_here(
    environment: &Environment,
    task: TaskFile,
    here: &Path,
    registry: &Registry,
    uses: &[Use],
) -> Result<(Task, ProjectLocation)> {
    let host = &environment.host;
    let source = locate(&Git::find(host)?, task.artifact_root.as_deref().unwrap_or(here))?;
    let (mut task, source) = resolve_task(environment, task, source, None, registry, uses)?;
    if task.settings.test.is_none() {
        task.settings.test =
            test_command(&Project { root: &source.artifact_root(), tree: None }, host);
    }
    Ok((task, source))
}

/// Lays the `given` task over the project's policy, and returns it with that project.
///
/// With a `change`, the policy is that of its base and not the one on the disk. The task is refused
/// if one of `uses` needs a setting that the user has not trusted.
pub(crate) fn resolve_task(
    environment: &Environment,
    given: TaskFile,
    mut source: ProjectLocation,
    change: Option<(&Store, &Compared)>,
    registry: &Registry,
    uses: &[Use],
) -> Result<(Task, ProjectLocation)> {
    let here = source.artifact_root();
    let tree = change.map(|(store, compared)| (store, &compared.base_files));
    let policy_folder = nearest_policy(&source, tree);
    if given.artifact_root.is_none() {
        source.prefix = policy_folder.unwrap_or_else(|| nearest_tests(environment, &source, tree));
    } else if let Some(above) = policy_folder
        && above != source.prefix
    {
        let policy = source.root.join(above).join(POLICY_FILE);
        environment.warn(format!(
            "{} lies above the `artifact_root`, and does not apply.",
            policy.display()
        ));
    }
    let project = Project { root: &source.artifact_root(), tree };
    let policy = read_policy(environment, &project, registry)?;
    let settings_to_trust = environment.settings_to_trust(&policy, &source);
    let mut approved_words = words_of(gate_commands(&given));
    if environment.trust.trusts(&settings_to_trust) {
        approved_words.extend(words_of(gate_commands(&policy)));
    }

    // A setting that the user's own task replaces is not used, and so takes no trust.
    let mut uses = uses.to_vec();
    if given.setup.is_some() {
        uses.retain(|used| *used != Use::Setup);
    }
    let has_own_action = given.action.is_some();
    let mut task = given.resolve(policy)?;
    if has_own_action || task.settings.action.is_none() {
        uses.retain(|used| *used != Use::Action);
    }
    refuse_writes_to_checkout(&task.settings, &source)?;
    if !environment.trust.allows(&settings_to_trust, &uses) {
        let Some((_, compared)) = change else { return Err(settings_to_trust.refusal()) };
        let base = &compared.base.commit;
        return Err(refusal_of_base(environment, &settings_to_trust, &here, base, registry));
    }
    if !uses.is_empty() {
        grant_named_paths(&mut task.settings, approved_words, &environment.host, &source);
        // The new grants were found by following links, which can lead to any name.
        let for_action = task.settings.action.iter().flat_map(|action| &action.read);
        for path in task.settings.sandbox.read.iter().chain(for_action) {
            require_utf8(path)?;
        }
    }
    Ok((task, source))
}

/// The nearest folder with a test command, from the artifact root up, or else the repository's top.
fn nearest_tests(
    environment: &Environment,
    source: &ProjectLocation,
    tree: Option<(&Store, &Listing)>,
) -> PathBuf {
    if source.prefix.as_os_str().is_empty() {
        return PathBuf::new();
    }
    for prefix in source.prefix.ancestors() {
        let root = &source.root.join(prefix);
        // A folder of tests is a part of its project, although a runner could start there.
        let is_test_folder = root.ends_with("tests") || root.ends_with("test");
        if !is_test_folder && test_command(&Project { root, tree }, &environment.host).is_some() {
            return prefix.to_owned();
        }
    }
    PathBuf::new()
}

fn refuse_writes_to_checkout(settings: &GateSettings, source: &ProjectLocation) -> Result<()> {
    let for_action = settings.action.iter().flat_map(|action| &action.write);
    for path in settings.sandbox.write.iter().chain(for_action) {
        if real_path(path).starts_with(&source.root) {
            return Err(Error::invalid(
                format!("`write` grants {}, which is in your own checkout", path.display()),
                "Remove it: the commands can write all of their own copy.",
            ));
        }
    }
    Ok(())
}

/// The top of the git working tree that `dir` is in.
pub fn repository_of(environment: &Environment, dir: &Path) -> Result<PathBuf> {
    let source = locate(&Git::find(&environment.host)?, dir)?;
    if !source.in_git {
        let message = format!("{} is not in a git repository", dir.display());
        return Err(Error::invalid(message, "Run this in your project."));
    }
    Ok(source.root)
}
