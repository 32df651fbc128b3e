//! Finds the paths in the hidden home folder that a task's commands name, and grants them.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::ProjectLocation;
use countersign_core::task::{GateSettings, TaskFile};
use countersign_sandbox::{Host, real_path};
use countersign_workspace::{Git, history_dir, locate};

/// Adds to the `read` grants what `words` name in the home folder. They must be of commands that
/// the user wrote or has trusted, as must the action and the granted variables in `settings`.
pub fn grant_named_paths(
    settings: &mut GateSettings,
    mut words: Vec<String>,
    host: &Host,
    source: &ProjectLocation,
) {
    words.extend(values_of(&settings.sandbox.env, host));
    settings.sandbox.read.extend(grants_for(&words, host, source, &settings.held_out));
    if let Some(action) = &mut settings.action {
        let mut words = action.command.argv().to_vec();
        words.extend(values_of(&action.env, host));
        action.read.extend(grants_for(&words, host, source, &settings.held_out));
    }
}

/// The commands that run with the `[sandbox]` grants.
pub fn gate_commands(task: &TaskFile) -> impl Iterator<Item = &CommandLine> {
    let dry_run = task.action.iter().map(|action| &action.dry_run);
    task.setup.iter().chain(&task.test).chain(task.commands.iter().flatten()).chain(dry_run)
}

/// Every word of every one of `commands`.
pub fn words_of<'a>(commands: impl IntoIterator<Item = &'a CommandLine>) -> Vec<String> {
    commands.into_iter().flat_map(|command| command.argv().to_vec()).collect()
}

/// The paths that `words` name and that only a grant can open. The project's own checkouts are
/// never among them, since their code could be tested in the candidate's place.
pub(super) fn hidden_paths_in(
    words: &[String],
    host: &Host,
    source: &ProjectLocation,
) -> Vec<PathBuf> {
    let mut paths = host.home_paths_in(words, &source.artifact_root());
    paths.retain(|path| {
        !host.grants_for(std::slice::from_ref(path)).is_empty()
            && !is_in_checkout(path, host, source)
    });
    paths
}

/// The read grants for what `words` name. None opens the project or a held-out test.
fn grants_for(
    words: &[String],
    host: &Host,
    source: &ProjectLocation,
    held_out: &[PathBuf],
) -> Vec<PathBuf> {
    let mut host = host.clone();
    for hidden in held_out.iter().chain([&source.root]) {
        host.hide(hidden.clone());
    }
    host.grants_for(&hidden_paths_in(words, &host, source))
}

/// The values of those of `variables` that are set.
fn values_of(variables: &[String], host: &Host) -> Vec<String> {
    let values = variables.iter().filter_map(|name| host.var(name));
    values.map(|value| value.to_string_lossy().into_owned()).collect()
}

/// Whether `path` is in a working tree of the project's repository, or leads through one.
fn is_in_checkout(path: &Path, host: &Host, source: &ProjectLocation) -> bool {
    if path.ancestors().any(|above| real_path(above).starts_with(&source.root)) {
        return true;
    }
    let Ok(git) = Git::find_any_version(host) else {
        tracing::debug!(path = %path.display(), "without git, this may be a checkout");
        return true;
    };
    let history = |source: &ProjectLocation| Some(real_path(&history_dir(&git, source).ok()??));
    let folder = path.ancestors().find(|above| above.is_dir()).unwrap_or(path);
    let theirs = locate(&git, folder).ok().and_then(|other| history(&other));
    theirs.is_some() && theirs == history(source)
}
