//! The gates that look at which files changed. Each gives its failures.

use std::path::{Component, Path};

use countersign_core::gate::{Flag, Observation};
use countersign_core::scope::Scope;
use countersign_core::task::{POLICY_FILE, Terms};
use countersign_core::{Digest, Oid, Result};
use countersign_workspace::{Change, Changes, Mode, Store};

/// Binary files that are common in honest work, and that nothing runs.
const DATA_ENDINGS: &str =
    "avif bin gif ico jpeg jpg mp3 mp4 ogg otf pdf png ttf wav webm webp woff woff2";

/// A change must change something, and only what the gates can test.
pub(crate) fn change(changes: &Changes) -> Vec<Observation> {
    if changes.list.is_empty() {
        let fix =
            "Make the change in the workspace (ignored files do not count), or answer `blocked`.";
        return vec![Observation::fail(".", "no file was changed", fix)];
    }
    let untestable = changes.list.iter().filter_map(|change| {
        let target = String::from_utf8_lossy(changes.contents(&change.new));
        let text = match change.new.as_ref()?.mode {
            Mode::Submodule => "a submodule was changed, and its contents cannot be tested".into(),
            Mode::Link if leaves_tree(&change.full_path, Path::new(&*target)) => {
                format!("it is a link to {target}, outside the tree that would be signed")
            }
            _ => return None,
        };
        Some(Observation::fail(change.path.display(), text, "Put the contents in ordinary files."))
    });
    untestable.collect()
}

/// `..` after a name is refused too: that name could itself be a link.
fn leaves_tree(link: &Path, target: &Path) -> bool {
    let ups = target.components().filter(|part| *part != Component::CurDir);
    let ups = ups.take_while(|part| *part == Component::ParentDir).count();
    target.is_absolute()
        || ups >= link.components().count()
        || ups != target.components().filter(|part| *part == Component::ParentDir).count()
}

fn verb(change: &Change) -> &'static str {
    match (&change.old, &change.new) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    }
}

fn undo(change: &Change) -> &'static str {
    if change.old.is_none() { "Delete this file." } else { "Restore this file as it was." }
}

pub(crate) fn allowed(changes: &Changes, scope: &Scope, terms: &Terms) -> Vec<Observation> {
    let allowed =
        if terms.allow.is_empty() { "the artifact root".into() } else { terms.allow.join(", ") };
    let outside = changes.list.iter().filter(|change| !scope.allows(&change.path));
    let fail = |change: &Change| {
        let text = format!("it was {}, but lies outside {allowed}", verb(change));
        Observation::fail(change.path.display(), text, undo(change))
    };
    outside.map(fail).collect()
}

pub(crate) fn protected(changes: &Changes, scope: &Scope) -> Vec<Observation> {
    let touched = changes.list.iter().filter(|change| scope.protects(&change.path));
    let fail = |change: &Change| {
        let text = format!("it is protected, and was {}", verb(change));
        Observation::fail(change.path.display(), text, undo(change))
    };
    touched.map(fail).collect()
}

pub(crate) fn required(store: &Store, tree: &Oid, terms: &Terms) -> Result<Vec<Observation>> {
    let mut missing = Vec::new();
    for path in &terms.required_files {
        if !store.entry(tree, path)?.is_some_and(|entry| entry.mode.is_file()) {
            let fix = "Create it as an ordinary file that no ignore rule matches.";
            missing.push(Observation::fail(path.display(), "this required file is missing", fix));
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

pub(crate) fn flags(changes: &Changes) -> Vec<Flag> {
    let raised = changes.list.iter().filter_map(|change| {
        let ending = change.path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_data = DATA_ENDINGS.split_whitespace().any(|known| ending == known);
        if change.path.ends_with(POLICY_FILE) {
            Some((change, "policy_changed", "This changes the gates of later runs."))
        } else if changes.is_binary(change) && !is_data {
            Some((
                change,
                "unreadable_file",
                "The diff cannot show this file, and it could be code.",
            ))
        } else {
            None
        }
    });
    let flag = |((change, rule, what), number): ((&Change, &str, &str), usize)| Flag {
        id: format!("f{number}"),
        rule: rule.to_owned(),
        path: change.path.display().to_string(),
        message: format!("{what} Does the objective call for it?"),
    };
    raised.zip(1..).map(flag).collect()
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
