//! Judges a change by reading it, before anything is run. The rules about source code are in the
//! `source` crate; this module feeds them, and adds the rules about files and paths.

pub(crate) mod files;
pub(crate) mod hidden_edits;
pub(crate) mod markers;
mod nearby_tests;
pub(crate) mod parsed;
mod renames;
pub(crate) mod roles;

use std::cell::Cell;

use countersign_core::Result;
use countersign_core::finding::Finding;
use countersign_core::run_kind::GatePolicy;
use countersign_core::task::GateSettings;
use countersign_sandbox::Secrets;

use self::nearby_tests::nearby_tests;
use self::parsed::ParsedChange;
use crate::tree::Tree;

/// Applies every rule that needs no command to run.
pub(crate) fn read_change(
    change: &ParsedChange,
    base: &Tree,
    settings: &GateSettings,
    policy: &GatePolicy,
    secrets: &Secrets,
) -> Result<Vec<Finding>> {
    // The source rules do no I/O and cannot fail, so an error of ours is carried past them.
    let failure = Cell::new(None);
    let mut findings = change.source.read(change.pairing, &|paths| {
        nearby_tests(base, change.changes, paths).unwrap_or_else(|error| {
            failure.set(Some(error));
            Vec::new()
        })
    });
    if let Some(error) = failure.take() {
        return Err(error);
    }
    findings.extend(files::protected_paths(change.changes, settings)?);
    findings.extend(files::untestable_changes(change.changes, policy));
    findings.extend(files::added_credentials(change.changes, secrets));
    Ok(findings)
}
