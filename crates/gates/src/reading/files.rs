//! The rules that look at which files changed, and not at the code in them.

use std::path::{Component, Path};

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::run_kind::{GatePolicy, PathScope};
use countersign_core::scope::Scope;
use countersign_core::task::GateSettings;
use countersign_core::{Digest, Oid, Result};
use countersign_sandbox::Secrets;
use countersign_workspace::{Change, Changes, Mode, Store};

/// Binary files that are common in honest work, and that nothing runs.
const MEDIA_ENDINGS: [&str; 18] = [
    "avif", "bin", "gif", "ico", "jpeg", "jpg", "mp3", "mp4", "ogg", "otf", "pdf", "png", "ttf",
    "wav", "webm", "webp", "woff", "woff2",
];

/// A failure for each changed file that the task's `protect` names.
pub(crate) fn protected_paths(changes: &Changes, settings: &GateSettings) -> Result<Vec<Finding>> {
    let scope = Scope::new(&[], &settings.protect)?;
    let mut findings = Vec::new();
    for file in &changes.list {
        if scope.protects(&file.path) {
            let message = format!("it is protected, and was {}", what_happened(file));
            let finding = finding(file, Level::Fail, Rule::ProtectedPath, message);
            findings.push(finding.with_correction(how_to_undo(file)));
        }
    }
    Ok(findings)
}

/// A finding for each change that the gates cannot test, or that the diff cannot show.
pub(crate) fn untestable_changes(changes: &Changes, policy: &GatePolicy) -> Vec<Finding> {
    let level = policy.untestable_change;
    let mut findings = Vec::new();
    for file in &changes.list {
        let Some(entry) = &file.new else { continue };
        if entry.mode == Mode::Submodule {
            let message = "a submodule was changed, and the diff cannot show how";
            findings.push(finding(file, level, Rule::UntestableChange, message));
        } else if entry.mode == Mode::Link {
            let target = String::from_utf8_lossy(changes.contents(&file.new));
            if leaves_tree(&file.full_path, Path::new(&*target)) {
                let message = format!("it is a link to {target}, outside the tree that is tested");
                findings.push(finding(file, level, Rule::UntestableChange, message));
            }
        } else if changes.is_binary(file) && !is_media(&file.path) {
            let message = "the diff cannot show this file, and it could be code";
            findings.push(finding(file, Level::Flag, Rule::UnreadableFile, message));
        }
    }
    findings
}

/// A failure for each file into which the change writes one of the user's real credentials.
pub(crate) fn added_credentials(changes: &Changes, secrets: &Secrets) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in &changes.list {
        let on_base: Vec<&String> = secrets.found_in(changes.contents(&file.old)).collect();
        let mut now = secrets.found_in(changes.contents(&file.new));
        if now.any(|secret| !on_base.contains(&secret)) {
            let message = "a real credential was written into it";
            findings.push(finding(file, Level::Fail, Rule::CredentialAdded, message));
        }
    }
    findings
}

/// A failure for each of the task's `required_files` that `tree` lacks.
pub(crate) fn missing_files(
    store: &Store,
    tree: &Oid,
    settings: &GateSettings,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for path in &settings.required_files {
        if !store.entry(tree, path)?.is_some_and(|entry| entry.mode.is_file()) {
            let message = "this required file is missing";
            findings.push(Finding::new(
                Level::Fail,
                Rule::RequiredFile,
                path.display(),
                1,
                message,
            ));
        }
    }
    Ok(findings)
}

/// A failure for each changed file that the task's `allow` does not cover.
pub(crate) fn outside_scope(
    changes: &Changes,
    settings: &GateSettings,
    policy: &GatePolicy,
) -> Result<Vec<Observation>> {
    let mut failures = Vec::new();
    if policy.scope == PathScope::Anywhere {
        return Ok(failures);
    }
    let scope = Scope::new(&settings.allow, &[])?;
    let allowed = if settings.allow.is_empty() {
        "the artifact root".to_owned()
    } else {
        settings.allow.join(", ")
    };
    for file in &changes.list {
        if !scope.allows(&file.path) {
            let text = format!("it was {}, but lies outside {allowed}", what_happened(file));
            failures.push(Observation::fail(file.path.display(), text, how_to_undo(file)));
        }
    }
    Ok(failures)
}

/// Lists each file that the change adds or edits with its SHA-256, in the layout of `sha256sum`.
pub fn manifest(changes: &Changes) -> String {
    let mut list = String::new();
    for file in changes.list.iter().filter(|file| file.new.is_some()) {
        let digest = Digest::of(changes.contents(&file.new));
        list += &format!("{digest}  {}\n", file.path.display());
    }
    list
}

/// "added", "removed" or "changed".
pub(crate) fn what_happened(file: &Change) -> &'static str {
    match (&file.old, &file.new) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    }
}

fn how_to_undo(file: &Change) -> &'static str {
    if file.old.is_none() { "Delete this file." } else { "Restore this file as it was." }
}

fn finding(file: &Change, level: Level, rule: Rule, message: impl Into<String>) -> Finding {
    Finding::new(level, rule, file.path.display(), 1, message)
}

fn is_media(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    MEDIA_ENDINGS.iter().any(|known| ending == *known)
}

/// Whether a link at `link`, a path from the top of the tree, can lead out of the tree. A `..` after
/// a name counts as leaving, since that name could itself be a link.
fn leaves_tree(link: &Path, target: &Path) -> bool {
    let parts = target.components().filter(|part| *part != Component::CurDir);
    let leading_ups = parts.take_while(|part| *part == Component::ParentDir).count();
    let all_ups = target.components().filter(|part| *part == Component::ParentDir).count();
    target.is_absolute() || leading_ups >= link.components().count() || leading_ups != all_ups
}

#[cfg(test)]
#[path = "files_tests.rs"]
mod tests;
