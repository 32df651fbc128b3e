//! Refuses, or warns of, settings that parse but would not do what the user thinks.

use std::path::PathBuf;

use countersign_core::contract::{Base, ProjectLocation};
use countersign_core::registry::Registry;
use countersign_core::scope::Scope;
use countersign_core::task::GateSettings;
use countersign_core::{Error, Result};
use countersign_sandbox::real_path;
use countersign_session::Environment;
use countersign_shell::{Purpose, strict_argv};
use countersign_workspace::Store;

/// Checks `settings` against the project's `files`, which are named from the top of its tree.
pub(crate) fn check_settings(
    environment: &Environment,
    settings: &GateSettings,
    store: &Store,
    files: &[PathBuf],
) -> Result<()> {
    refuse_reading_checkout(settings, store, files)?;
    refuse_hidden_failures(settings)?;
    for warning in unused_protect_warnings(settings, store, files)? {
        environment.warn(warning);
    }
    Ok(())
}

fn refuse_reading_checkout(
    settings: &GateSettings,
    store: &Store,
    files: &[PathBuf],
) -> Result<()> {
    for granted in &settings.sandbox.read {
        let real = real_path(granted);
        let inside = real.strip_prefix(&store.source().root);
        if inside.is_ok_and(|inside| files.iter().any(|file| file.starts_with(inside))) {
            return Err(Error::invalid(
                format!(
                    "`read` under [sandbox] grants {}, so your own code could be tested in place of the candidate",
                    granted.display()
                ),
                "In your checkout, grant only ignored files. The copy has the others.",
            ));
        }
    }
    Ok(())
}

fn unused_protect_warnings(
    settings: &GateSettings,
    store: &Store,
    files: &[PathBuf],
) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    // A pattern that starts with ./ is exact, and may well be there to keep a file from being made.
    for pattern in settings.protect.iter().filter(|pattern| !pattern.starts_with("./")) {
        let scope = Scope::new(&[], std::slice::from_ref(pattern))?;
        if !files.iter().any(|file| scope.protects(&store.relative(file))) {
            warnings.push(format!("`{pattern}` in `protect` matches no file that exists now."));
        }
    }
    Ok(warnings)
}

/// Refuses a command whose shell script could hide a failure. It would be refused when it is
/// started too, but for an action that is only after the work.
fn refuse_hidden_failures(settings: &GateSettings) -> Result<()> {
    let actions = settings.action.iter().flat_map(|action| [&action.dry_run, &action.command]);
    for command in settings.setup.iter().chain(settings.checks()).chain(actions) {
        strict_argv(command, Purpose::of(command, settings))?;
    }
    Ok(())
}

/// Refuses a model that may write the user's dependencies, since it could choose what the gates run.
pub(crate) fn refuse_shared_writes(
    registry: &Registry,
    source: &ProjectLocation,
    base: &Base,
) -> Result<()> {
    let shared: Vec<PathBuf> = base
        .borrowed
        .iter()
        .chain(&base.included)
        .map(|path| real_path(&source.root.join(path)))
        .collect();
    for model in &registry.models {
        for grant in model.adapter.write.iter().map(|path| real_path(path)) {
            let is_inside = shared.iter().any(|path| grant.starts_with(path));
            let is_around = grant.starts_with(&source.root)
                && shared.iter().any(|path| path.starts_with(&grant));
            if is_inside || is_around {
                return Err(Error::invalid(
                    format!(
                        "`{}` may write {}, which the gates depend on",
                        model.id,
                        grant.display()
                    ),
                    "Take it out of that adapter's `write`, and install dependencies with `setup`.",
                ));
            }
        }
    }
    Ok(())
}
