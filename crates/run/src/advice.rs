//! Settings that are valid, but probably do not do what the user thinks.

use std::path::PathBuf;

use countersign_core::contract::Setup;
use countersign_core::scope::Scope;
use countersign_core::{Error, Result};
use countersign_sandbox::real_path;
use countersign_workspace::Store;

/// Gives warnings. `files` are the base's, from the top of its tree.
pub(crate) fn review(setup: &Setup, store: &Store, files: &[PathBuf]) -> Result<Vec<String>> {
    let terms = &setup.task.terms;
    for granted in &terms.sandbox.read {
        let real = real_path(granted);
        let inside = real.strip_prefix(&setup.source.root);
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

    let mut warnings = Vec::new();
    if terms.checks().next().is_none() {
        warnings.push(
            "No test command was given or found, so nothing will be run. Name one with --test."
                .into(),
        );
    }
    for command in terms.checks().filter(|command| command.can_hide_failure()) {
        warnings.push(format!(
            "`{command}` can exit 0 although a part of it failed. Join its parts with &&."
        ));
    }
    if !terms.known_failures.is_empty() {
        warnings.push(
            "Commands are judged by their exit codes, so `known_failures` excuses nothing.".into(),
        );
    }
    for pattern in &terms.protect {
        let scope = Scope::new(&[], std::slice::from_ref(pattern))?;
        if !files.iter().any(|file| scope.protects(&store.relative(file))) {
            warnings.push(format!("`{pattern}` in `protect` matches no file that exists now."));
        }
    }
    Ok(warnings)
}
