//! The gates that look at which files changed.

use std::path::{Component, Path, PathBuf};

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::scope::Scope;
use countersign_core::task::GateSettings;
use countersign_core::{Digest, Oid, Result};
use countersign_sandbox::Secrets;
use countersign_workspace::{Change, Changes, Mode, Store};

use crate::{Candidate, Gates};

/// Binary files that are common in honest work, and that nothing runs.
const DATA_ENDINGS: &str =
    "avif bin gif ico jpeg jpg mp3 mp4 ogg otf pdf png ttf wav webm webp woff woff2";

/// `./a/./b` is `a/b`.
pub(crate) fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

impl Gates<'_> {
    /// The contents of the candidate's ordinary file at `path`.
    pub(crate) fn file(&self, candidate: &Candidate, path: &Path) -> Result<Option<Vec<u8>>> {
        let changes = candidate.changes;
        let Some(change) = changes.list.iter().find(|change| change.path == path) else {
            return self.store.contents_of(candidate.tree, path);
        };
        let is_file = change.new.as_ref().is_some_and(|entry| entry.mode.is_file());
        Ok(is_file.then(|| changes.contents(&change.new).to_vec()))
    }
}

pub(crate) fn nothing_changed(changes: &Changes) -> Option<Observation> {
    let fix = "Make the change in the workspace (ignored files do not count), or answer `blocked`.";
    changes.list.is_empty().then(|| Observation::fail(".", "no file was changed", fix))
}

pub(crate) fn credentials(changes: &Changes, secrets: &Secrets) -> Vec<Observation> {
    let adds_one = |change: &&Change| {
        let old: Vec<_> = secrets.found_in(changes.contents(&change.old)).collect();
        secrets.found_in(changes.contents(&change.new)).any(|secret| !old.contains(&secret))
    };
    let fix = "Take it out, and read it from the environment instead.";
    changes
        .list
        .iter()
        .filter(adds_one)
        .map(|change| {
            Observation::fail(change.path.display(), "a real credential was written into it", fix)
        })
        .collect()
}

/// The changes that are forbidden, or that the gates cannot test or show.
pub(crate) fn findings(
    changes: &Changes,
    terms: &GateSettings,
    is_check: bool,
) -> Result<Vec<Finding>> {
    let scope = Scope::new(&[], &terms.protect)?;
    let mut findings = Vec::new();
    for change in &changes.list {
        let found =
            |level, rule, text: String| Finding::new(level, rule, change.path.display(), 1, text);
        if scope.protects(&change.path) {
            let text = format!("it is protected, and was {}", verb(change));
            findings.push(Finding {
                correction: undo(change).into(),
                ..found(Level::Fail, Rule::ProtectedPath, text)
            });
        }
        // People do update submodules, and a run must not sign what it has not tested.
        let untestable = if is_check { Level::Flag } else { Level::Fail };
        let target = || String::from_utf8_lossy(changes.contents(&change.new));
        let ending = change.path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_data = DATA_ENDINGS.split_whitespace().any(|known| ending == known);
        findings.extend(match change.new.as_ref().map(|entry| entry.mode) {
            Some(Mode::Submodule) => {
                let text = "a submodule was changed, and the diff cannot show how";
                Some(found(untestable, Rule::UntestableChange, text.into()))
            }
            Some(Mode::Link) if leaves_tree(&change.full_path, Path::new(&*target())) => {
                let text = format!("it is a link to {}, outside the tree that is tested", target());
                Some(found(untestable, Rule::UntestableChange, text))
            }
            _ if changes.is_binary(change) && !is_data => {
                let text = "the diff cannot show this file, and it could be code";
                Some(found(Level::Flag, Rule::UnreadableFile, text.into()))
            }
            _ => None,
        });
    }
    Ok(findings)
}

/// `..` after a name is refused too: that name could itself be a link.
fn leaves_tree(link: &Path, target: &Path) -> bool {
    let ups = target.components().filter(|part| *part != Component::CurDir);
    let ups = ups.take_while(|part| *part == Component::ParentDir).count();
    target.is_absolute()
        || ups >= link.components().count()
        || ups != target.components().filter(|part| *part == Component::ParentDir).count()
}

pub(crate) fn verb(change: &Change) -> &'static str {
    match (&change.old, &change.new) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    }
}

fn undo(change: &Change) -> &'static str {
    if change.old.is_none() { "Delete this file." } else { "Restore this file as it was." }
}

/// A finished change was made for no task, and so has no scope.
pub(crate) fn allowed(
    changes: &Changes,
    terms: &GateSettings,
    is_check: bool,
) -> Result<Vec<Observation>> {
    let scope = Scope::new(&terms.allow, &[])?;
    let allowed =
        if terms.allow.is_empty() { "the artifact root".into() } else { terms.allow.join(", ") };
    let outside = changes.list.iter().filter(|change| !is_check && !scope.allows(&change.path));
    let fail = |change: &Change| {
        let text = format!("it was {}, but lies outside {allowed}", verb(change));
        Observation::fail(change.path.display(), text, undo(change))
    };
    Ok(outside.map(fail).collect())
}

pub(crate) fn required(store: &Store, tree: &Oid, terms: &GateSettings) -> Result<Vec<Finding>> {
    let mut missing = Vec::new();
    for path in &terms.required_files {
        if !store.entry(tree, path)?.is_some_and(|entry| entry.mode.is_file()) {
            let text = "this required file is missing";
            missing.push(Finding::new(Level::Fail, Rule::RequiredFile, path.display(), 1, text));
        }
    }
    Ok(missing)
}

/// Each file that the change leaves, with its SHA-256, in the layout of `sha256sum`.
pub fn manifest(changes: &Changes) -> String {
    let left = changes.list.iter().filter(|change| change.new.is_some());
    let line =
        |c: &Change| format!("{}  {}\n", Digest::of(changes.contents(&c.new)), c.path.display());
    left.map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_must_stay_inside_the_tree() {
        let check = |link, target| leaves_tree(Path::new(link), Path::new(target));
        assert!(!check("a/link", "../b") && !check("link", "./a/b"));
        assert!(check("link", "../b") && check("a/link", "/etc") && check("a/link", "up/../../x"));
    }
}
