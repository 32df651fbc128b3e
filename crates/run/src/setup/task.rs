//! Puts a task together from the user's words and the project's policy.

use std::path::{Path, PathBuf};

use countersign_core::action::Action;
use countersign_core::contract::Source;
use countersign_core::input::{self};
use countersign_core::registry::Registry;
use countersign_core::task::{POLICY_FILE, Task, TaskFile};
use countersign_core::{Error, Result};
use countersign_runners::{Project, test_command};
use countersign_sandbox::{looks_like_credential, real_path};
use countersign_session::Environment;
use countersign_session::trust::{Use, gate_commands, grant_named_paths, words_of};
use countersign_workspace::{Listing, Store};

use crate::setup::nearest_policy::nearest_policy;

/// The task and the project that it is about. Without an `artifact_root`, that is the
/// nearest folder, from that of `source` up to the top of the repository, with a policy, or
/// else with tests. With a `tree`, the policy is that tree's and not the one on the disk.
/// It is refused if one of `uses` needs a setting that the user has not trusted.
pub(crate) fn settle_task(
    environment: &Environment,
    given: TaskFile,
    mut source: Source,
    tree: Option<(&Store, &Listing)>,
    registry: &Registry,
    uses: &[Use],
) -> Result<(Task, Source)> {
    let nearest = |fits: &dyn Fn(&Project) -> bool| {
        let fits = |prefix: &&Path| fits(&Project { root: &source.root.join(prefix), tree });
        source.prefix.ancestors().find(fits).map(Path::to_owned)
    };
    let governed = nearest_policy(&source, tree);
    if given.artifact_root.is_none() {
        let has_tests = |project: &Project| {
            !project.root.ends_with("tests")
                && !project.root.ends_with("test")
                && test_command(project, &environment.host).is_some()
        };
        let is_top = source.prefix.as_os_str().is_empty();
        source.prefix = governed
            .or_else(|| nearest(&|project| is_top || has_tests(project)))
            .unwrap_or_default();
    } else if let Some(above) = governed.filter(|above| *above != source.prefix) {
        let policy = source.root.join(above).join(POLICY_FILE);
        environment.warn(format!(
            "{} lies above the `artifact_root`, and does not apply.",
            policy.display()
        ));
    }
    let project = Project { root: &source.artifact_root(), tree };
    let policy = read_policy(environment, &project, registry)?;
    let settings = environment.settings_to_trust(&policy, &source);
    let mut approved_words = words_of(gate_commands(&given));
    if environment.trust.trusts(&settings) {
        approved_words.extend(words_of(gate_commands(&policy)));
    }
    // What the user's own task replaces is not used.
    let mut uses = uses.to_vec();
    if given.setup.is_some() {
        uses.retain(|used| *used != Use::Setup);
    }
    let has_own_action = given.action.is_some();
    let mut task = given.resolve(policy)?;
    if has_own_action || task.terms.action.is_none() {
        uses.retain(|used| *used != Use::Action);
    }
    if let Some(path) = task
        .terms
        .sandbox
        .write
        .iter()
        .chain(task.terms.action.iter().flat_map(|action| &action.write))
        .find(|path| real_path(path).starts_with(&source.root))
    {
        let message = format!("`write` grants {}, which is in your own checkout", path.display());
        return Err(Error::invalid(
            message,
            "Remove it: the commands can write all of their own copy.",
        ));
    }
    environment.trust.require(&settings, &uses)?;
    if !uses.is_empty() {
        grant_named_paths(&mut task.terms, approved_words, &environment.host, &source);
    }
    Ok((task, source))
}

/// The policy in `folder`, if there is one.
pub fn policy_in(
    environment: &Environment,
    folder: &Path,
    registry: &Registry,
) -> Result<TaskFile> {
    read_policy(environment, &Project { root: folder, tree: None }, registry)
}

/// What the policies hold out, from the artifact root up to the top of the repository.
pub fn held_out_above(environment: &Environment, source: &Source) -> Result<Vec<PathBuf>> {
    let held_out = source.prefix.ancestors().map(|folder| {
        Ok(policy_in(environment, &source.root.join(folder), &Registry::default())?.held_out)
    });
    held_out.collect::<Result<Vec<_>>>().map(|all| all.concat())
}

/// Anyone may have written a repository's policy, so it cannot reach for a credential, even
/// with trust.
pub(crate) fn read_policy(
    environment: &Environment,
    project: &Project,
    registry: &Registry,
) -> Result<TaskFile> {
    let path = &project.root.join(POLICY_FILE);
    let mut policy = match project.tree {
        _ if !project.has(POLICY_FILE) => return Ok(TaskFile::default()),
        None => environment.read_task(path)?,
        Some(_) => {
            let name = format!("the base's {POLICY_FILE}");
            let bytes = project.read(POLICY_FILE).ok_or_else(|| {
                Error::invalid(format!("{name} cannot be read from git"), "Run `git fsck`.")
            })?;
            let policy = input::parse(&name, &bytes, &environment.limits)?;
            environment.resolve_task(policy, project.root).map_err(|error| error.within(name))?
        }
    };
    let refuse = |what: String| {
        let hint = "If you trust it, move that setting to a task file, and pass that with --task.";
        Err(Error::invalid(
            format!("{}: a repository's policy cannot {what}", path.display()),
            hint,
        ))
    };
    if policy
        .artifact_root
        .as_ref()
        .is_some_and(|root| root.canonicalize().ok().as_deref() != path.parent())
    {
        return refuse("move the `artifact_root`".to_owned());
    }
    let mut grants =
        policy.sandbox.clone().and(policy.action.as_ref().map(Action::grants).unwrap_or_default());
    let is_models = |name: &String| {
        registry.models.iter().any(|model| model.adapter.variables().any(|v| v == name))
    };
    if let Some(name) =
        grants.env.iter().find(|name| looks_like_credential(name) || is_models(name))
    {
        return refuse(format!("name the credential {name}"));
    }
    if let Some(granted) = grants
        .paths_mut()
        .chain(&mut policy.held_out)
        .find(|granted| environment.host.hides(granted))
    {
        return refuse(format!("open the hidden path {}", granted.display()));
    }
    let holds_ours = |path: &&PathBuf| {
        let path = real_path(path);
        environment.own_dirs.iter().any(|own| own.starts_with(&path) || path.starts_with(own))
    };
    if let Some(granted) = grants.write.iter().find(holds_ours) {
        return refuse(format!(
            "write {}, which holds your registry or your runs",
            granted.display()
        ));
    }
    Ok(policy)
}
