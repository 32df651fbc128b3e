//! Settings that are valid, but probably do not do what the user thinks.

use std::path::PathBuf;

use countersign_core::contract::{Base, Baseline, Setup, Source};
use countersign_core::registry::Registry;
use countersign_core::run_kind::{BaseFailures, GatePolicy};
use countersign_core::scope::Scope;
use countersign_core::task::GateSettings;
use countersign_core::{Error, Result};
use countersign_gates::names_test;
use countersign_sandbox::real_path;
use countersign_shell::{Purpose, strict_argv};
use countersign_workspace::Store;

/// Gives warnings. `files` are the base's, from the top of its tree.
pub(crate) fn review(
    terms: &GateSettings,
    store: &Store,
    files: &[PathBuf],
) -> Result<Vec<String>> {
    for granted in &terms.sandbox.read {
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

    refuse_hidden_failures(terms)?;
    let mut warnings = Vec::new();
    // Those that start with ./ are exact, and may well be there to keep a file from being made.
    for pattern in terms.protect.iter().filter(|pattern| !pattern.starts_with("./")) {
        let scope = Scope::new(&[], std::slice::from_ref(pattern))?;
        if !files.iter().any(|file| scope.protects(&store.relative(file))) {
            warnings.push(format!("`{pattern}` in `protect` matches no file that exists now."));
        }
    }
    Ok(warnings)
}

/// Refuses now what would be refused when it is started, which for an action is after the work.
fn refuse_hidden_failures(terms: &GateSettings) -> Result<()> {
    let actions = terms.action.iter().flat_map(|action| [&action.dry_run, &action.command]);
    for command in terms.setup.iter().chain(terms.checks()).chain(actions) {
        strict_argv(command, Purpose::of(command, terms))?;
    }
    Ok(())
}

/// A model that could write the user's dependencies could choose what the gates run.
pub(crate) fn refuse_shared_writes(
    registry: &Registry,
    source: &Source,
    base: &Base,
) -> Result<()> {
    let lent: Vec<PathBuf> = base
        .borrowed
        .iter()
        .chain(&base.included)
        .map(|path| real_path(&source.root.join(path)))
        .collect();
    for model in &registry.models {
        let mut grants = model.adapter.write.iter().map(|path| real_path(path));
        if let Some(grant) = grants.find(|grant| {
            lent.iter().any(|path| {
                grant.starts_with(path)
                    || (grant.starts_with(&source.root) && path.starts_with(grant))
            })
        }) {
            let message =
                format!("`{}` may write {}, which the gates depend on", model.id, grant.display());
            return Err(Error::invalid(
                message,
                "Take it out of that adapter's `write`, and install dependencies with `setup`.",
            ));
        }
    }
    Ok(())
}

fn must_fix_base_failures(setup: &Setup) -> bool {
    GatePolicy::of_run(setup).base_failures == BaseFailures::MustBeFixed
}

/// The tests that fail on the base, and that `known_failures` does not excuse.
pub fn commands_to_fix(setup: &Setup) -> impl Iterator<Item = &String> {
    let is_known =
        |test: &String| setup.task.terms.known_failures.iter().any(|known| names_test(known, test));
    setup
        .baseline
        .failing_tests
        .iter()
        .filter(move |test| must_fix_base_failures(setup) && !is_known(test))
}

/// Warnings about `known_failures`, once the base has been tried.
pub(crate) fn review_known_failures(setup: &Setup) -> impl Iterator<Item = String> {
    let Baseline { tests_passed, failing_tests, .. } = &setup.baseline;
    let patterns = setup.task.terms.known_failures.iter().filter(|_| must_fix_base_failures(setup));
    let unused =
        patterns.filter(|pattern| !failing_tests.iter().any(|test| names_test(pattern, test)));
    let is_nameless = *tests_passed == Some(false) && failing_tests.is_empty();
    let what = match is_nameless {
        true => "excuses nothing, as the test command fails without naming a test",
        false => "matches no test that fails on the base",
    };
    let unused = unused.filter(move |pattern| is_nameless || *pattern != "*");
    unused.map(move |pattern| format!("`{pattern}` in `known_failures` {what}."))
}
