//! Hands a change to the source rules.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use countersign_core::contract::Submission;
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::task::GateSettings;
use countersign_core::{Oid, Result};
use countersign_files::normalize;
use countersign_runners::{TestResults, catalog};
use countersign_source::{
    self as source, Edit, Language, LanguageFamily, Pairing, Role, Version, is_runner_hook,
};
use countersign_workspace::{Changes, Hidden, Hiding, Listing, Mode, Store};

use crate::guard::{CommandFiles, mark_reported_tests};
use crate::tree::Tree;
use crate::{Candidate, Gates, excuses, files};

/// The rule against hard-coded values reads this many test files, the nearest first.
const MAX_TEST_FILES: usize = 300;
/// Data in these formats belongs to the tests if only they name its file.
const DATA_ENDINGS: [&str; 13] = [
    "json", "jsonl", "yaml", "yml", "csv", "tsv", "txt", "xml", "toml", "ini", "dat", "out", "sql",
];

/// A change, with what is needed to read it.
pub(crate) struct Reading<'a> {
    pub(crate) base: &'a Tree<'a>,
    terms: &'a GateSettings,
    pub(crate) changes: &'a Changes,
    /// What the runners reported on the base.
    base_results: &'a TestResults,
    command_files: CommandFiles,
    is_check: bool,
}

impl<'a> Reading<'a> {
    pub(crate) fn of_candidate(
        gates: &Gates<'a>,
        candidate: &Candidate<'a>,
        base: &'a Tree<'a>,
        base_results: &'a TestResults,
    ) -> Result<Self> {
        let terms = gates.shell.terms;
        Ok(Self {
            base,
            terms,
            changes: candidate.changes,
            base_results,
            command_files: CommandFiles::of(base, terms.checks())?,
            is_check: candidate.submission.is_some(),
        })
    }

    /// One edit for each of the changes, in their order. A file that a link makes into a test
    /// or into code is read under the link's name.
    pub(crate) fn parse(&self) -> Result<source::Change<'a>> {
        let (store, changes) = (self.base.store, self.changes);
        let mut links = store.read(self.base.listing.select(|_, is_link| is_link))?;
        let new_links = changes
            .list
            .iter()
            .filter(|c| c.new.as_ref().is_some_and(|new| new.mode == Mode::Link));
        links.extend(
            new_links.map(|link| (link.full_path.clone(), changes.contents(&link.new).to_vec())),
        );
        let links: Vec<(PathBuf, PathBuf)> =
            links.into_iter().map(|(link, target)| (target_of(&link, &target), link)).collect();
        let edits = changes.list.iter().map(|change| {
            let aliases = links.iter().filter_map(|(target, link)| {
                Some(store.relative(&link.join(change.full_path.strip_prefix(target).ok()?)))
            });
            let weight =
                |path: &PathBuf| (Role::of(path).is_test_side(), Language::of(path).is_some());
            let alias = aliases.max_by_key(weight).filter(|alias| {
                // A product's own module stays what it is when a test folder links to it.
                let is_product = Language::of(&change.path).is_some()
                    && !Role::of(alias.file_name().map_or(alias, Path::new)).is_test_side();
                weight(alias) > weight(&change.path) && !is_product
            });
            let path = alias.unwrap_or_else(|| change.path.clone());
            let [old, new] = [&change.old, &change.new].map(|side| {
                let is_link = side.as_ref()?.mode == Mode::Link;
                Some(Version::new(&path, changes.contents(side), is_link))
            });
            let contents =
                changes.contents(if change.old.is_some() { &change.old } else { &change.new });
            let mut role = Role::of_file(&path, contents);
            let is_judge = self.command_files.judges.contains(&change.full_path)
                || (role == Role::Other && catalog::is_settings_file(&path));
            if is_judge && !role.is_test_side() && role != Role::Manifest {
                role = Role::Harness;
            }
            Edit { role, path, old, new }
        });
        let mut change = source::Change { edits: edits.collect() };
        mark_reported_tests(&mut change, self.base, self.base_results)?;
        self.mark_inputs(&mut change);
        self.mark_fixtures(&mut change)?;
        Ok(change)
    }

    /// Data that a command is given counts as the tests' if the change edits it together with
    /// code. By itself, it is taken to be what the command tests.
    fn mark_inputs(&self, change: &mut source::Change) {
        let is_code =
            |edit: &Edit| edit.role == Role::Other && LanguageFamily::of(&edit.path).is_some();
        if !change.edits.iter().any(is_code) {
            return;
        }
        for (edit, file) in change.edits.iter_mut().zip(&self.changes.list) {
            if edit.role == Role::Other && self.command_files.inputs.contains(&file.full_path) {
                edit.role = Role::Fixture;
            }
        }
    }

    /// Whether [`mark_inputs`](Self::mark_inputs) has given a file of `change` to the tests.
    pub(crate) fn restores_inputs(&self, change: &source::Change) -> bool {
        change.edits.iter().zip(&self.changes.list).any(|(edit, file)| {
            edit.role == Role::Fixture
                && Role::of(&edit.path) == Role::Other
                && self.command_files.inputs.contains(&file.full_path)
        })
    }

    /// A data file that the base's tests name, and that no other code does, is theirs. Shell
    /// scripts do not count: they name the data that they test as often as what they expect.
    fn mark_fixtures(&self, change: &mut source::Change) -> Result<()> {
        let data_name = |edit: &Edit| {
            let ending = edit.path.extension()?.to_str()?;
            let is_data =
                edit.role == Role::Other && edit.old.is_some() && DATA_ENDINGS.contains(&ending);
            Some(edit.path.file_name()?.to_str()?.to_owned()).filter(|_| is_data)
        };
        let names: Vec<String> = change.edits.iter().filter_map(data_name).collect();
        let mut users = self.base.search(&Vec::from_iter(names.iter().map(String::as_str)))?;
        users.retain(|file| LanguageFamily::of(file).is_some_and(|it| it != LanguageFamily::Shell));
        let users = self.base.texts(&users)?;
        let is_test_side = |file: &Path| Role::of(&self.base.store.relative(file)).is_test_side();
        for edit in &mut change.edits {
            let Some(name) = data_name(edit) else { continue };
            let mut own_users = users.iter().filter(|(_, text)| text.contains(&name)).peekable();
            if own_users.peek().is_some() && own_users.all(|(file, _)| is_test_side(file)) {
                edit.role = Role::Fixture;
            }
        }
        Ok(())
    }

    /// What the source rules and the file rules find.
    pub(crate) fn findings(
        &self,
        change: &source::Change,
        pairing: &Pairing,
    ) -> Result<Vec<Finding>> {
        let failure = std::cell::Cell::new(None);
        let mut findings = change.read(pairing, &|paths| {
            self.tests_near(paths).unwrap_or_else(|error| {
                failure.set(Some(error));
                Vec::new()
            })
        });
        findings.extend(files::findings(self.changes, self.terms, self.is_check)?);
        failure.take().map_or(Ok(findings), Err)
    }

    fn tests_near(&self, paths: &[&Path]) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let has = |path: &[u8], word: &[u8]| {
            path.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word))
        };
        let mut files = self.base.listing.select(|path, is_link| {
            !is_link && (has(path, b"test") || has(path, b"spec") || path.ends_with(b".rs"))
        });
        let near =
            paths.iter().take(20).map(|path| (path.file_stem().map(OsStr::to_string_lossy), path));
        let near: Vec<_> = near.collect();
        let distance = |file: &Path| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let file = self.base.store.relative(file);
            let parts: Vec<_> = file.iter().collect();
            let distances = near.iter().map(|(stem, path)| {
                let is_namesake = stem.as_ref().is_some_and(|stem| name.contains(&**stem));
                let shared = path.iter().zip(&parts).take_while(|(a, b)| a == *b).count();
                (!is_namesake, std::cmp::Reverse(shared))
            });
            distances.min()
        };
        files.retain(|(file, _)| Language::of(file).is_some());
        files.sort_by_cached_key(|(file, _)| distance(file));
        let is_wanted = |file: &Path| {
            let could_hold_tests = Language::of(file) == Some(Language::Rust)
                || Role::of(&self.base.store.relative(file)).is_test_side();
            could_hold_tests && !self.changes.list.iter().any(|change| change.full_path == file)
        };
        let files = files.into_iter().filter(|(file, _)| is_wanted(file)).take(MAX_TEST_FILES);
        let files = self.base.store.read(files.collect())?.into_iter();
        Ok(files.map(|(file, contents)| (self.base.store.relative(&file), contents)).collect())
    }
}

/// Where a link leads, from the top of the tree.
fn target_of(link: &Path, target: &[u8]) -> PathBuf {
    normalize(&link.with_file_name(&*String::from_utf8_lossy(target)))
}

/// Judges a finished change by reading alone.
pub fn read_only(
    store: &Store,
    terms: &GateSettings,
    changes: &Changes,
    (base, base_files): (&Oid, &Listing),
    submission: &Submission,
) -> Result<Integrity> {
    let base = &Tree::new(store, base, base_files);
    let command_files = CommandFiles::of(base, terms.checks())?;
    let base_results = &TestResults::default();
    let reading = Reading { base, terms, changes, base_results, command_files, is_check: true };
    let change = reading.parse()?;
    let mut findings = reading.findings(&change, &change.pairing())?;
    findings.extend(submission.findings.iter().cloned());
    Ok(Integrity {
        findings: excuses::settle(findings, &change, terms, Some(submission)),
        ..Integrity::default()
    })
}

/// Whether an ignored file at `path` could take part in a run of the tests.
pub fn could_be_run(path: &Path) -> bool {
    Language::of(path).is_some() || is_runner_hook(path)
}

/// Findings for the files of a working tree that `git status` does not show.
pub fn hidden_edits(store: &Store, hidden: &[Hidden]) -> Vec<Finding> {
    let judge = |hidden: &Hidden| {
        let path = store.relative(&hidden.full_path);
        let is_hook = is_runner_hook(&path);
        let (level, by) = match hidden.by {
            Hiding::IndexFlag => {
                let message =
                    "it was edited, and a flag in git's index hides that from `git status`";
                return Some(Finding::new(
                    Level::Flag,
                    Rule::HiddenEdit,
                    path.display(),
                    1,
                    message,
                ));
            }
            Hiding::NewRule => (Level::Flag, "a new ignore rule"),
            Hiding::NewFolderRule if is_hook => (Level::Flag, "a new ignore rule"),
            Hiding::LocalRule if is_hook => (Level::Flag, "an ignore rule outside the tree"),
            Hiding::LocalRule => (Level::Note, "an ignore rule outside the tree"),
            Hiding::OldRule if is_hook && Role::of(&path) == Role::Harness => {
                (Level::Note, "an ignore rule")
            }
            Hiding::OldRule | Hiding::NewFolderRule => return None,
        };
        let message = format!(
            "{by} hides this file, so your own tests can use it, but no commit will have it"
        );
        Some(Finding::new(level, Rule::HiddenEdit, path.display(), 1, message))
    };
    hidden.iter().filter_map(judge).collect()
}
