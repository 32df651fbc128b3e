//! Parses each changed file, and decides its role: test, fixture, harness or product code.
//!
//! A file's name gives the first answer. Links, the task's commands, the runners' reports and the
//! code that uses the file can then show that it belongs to the tests after all.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::task::GateSettings;
use countersign_runners::{TestResults, catalog};
use countersign_source::{
    FileEdit, FileRole, FileVersion, LanguageFamily, Rename, SourceChange, is_parsed,
    language_family,
};
use countersign_workspace::{Change, Changes, Entry, Mode};

use super::renames::complete_renames;
use crate::command_files::{CommandFiles, mark_reported_tests, scan_commands};
use crate::tree::Tree;
use countersign_files::normalize;

/// Data in these formats belongs to the tests if only they name its file.
const DATA_ENDINGS: [&str; 13] = [
    "json", "jsonl", "yaml", "yml", "csv", "tsv", "txt", "xml", "toml", "ini", "dat", "out", "sql",
];

/// The changed files, parsed, each with its role.
pub(crate) struct ClassifiedChange<'a> {
    pub(crate) source: SourceChange<'a>,
    /// Some data that a command is given was counted among the tests' fixtures.
    pub(crate) restores_inputs: bool,
    /// The product's names that the change replaces, in the product and in the tests.
    pub(crate) renames: Vec<Rename>,
}

/// A symbolic link. Both paths are from the top of the tree.
struct Link {
    path: PathBuf,
    target: PathBuf,
}

/// Returns one edit for each of `changes`, in their order. `base_results` are what the runners
/// reported on the base.
pub(crate) fn classify<'a>(
    changes: &'a Changes,
    base: &Tree,
    base_results: &TestResults,
    settings: &GateSettings,
) -> Result<ClassifiedChange<'a>> {
    let command_files = scan_commands(base, settings.checks())?;
    let links = links_of_both_sides(base, changes)?;
    let mut edits = Vec::new();
    for file in &changes.list {
        let path = path_through_link(file, &links, base).unwrap_or_else(|| file.path.clone());
        let contents = changes.contents(if file.old.is_some() { &file.old } else { &file.new });
        let mut role = FileRole::of_file(&path, contents);
        let decides_the_result = command_files.harness.contains(&file.full_path)
            || (role == FileRole::Other && catalog::is_settings_file(&path));
        if decides_the_result && !role.is_test_side() && role != FileRole::Manifest {
            role = FileRole::Harness;
        }
        let old = parse_version(&path, changes, &file.old);
        let new = parse_version(&path, changes, &file.new);
        edits.push(FileEdit { role, path, old, new });
    }
    let mut source = SourceChange { edits };
    mark_reported_tests(&mut source, base, base_results)?;
    mark_inputs(&mut source.edits, changes, &command_files);
    mark_fixtures(&mut source.edits, base)?;

    let restores_inputs = source.edits.iter().zip(&changes.list).any(|(edit, file)| {
        edit.role == FileRole::Fixture
            && FileRole::of(&edit.path) == FileRole::Other
            && command_files.inputs.contains(&file.full_path)
    });
    let renames = complete_renames(&source, changes, base)?;
    Ok(ClassifiedChange { source, restores_inputs, renames })
}

fn parse_version<'a>(
    path: &Path,
    changes: &'a Changes,
    side: &Option<Entry>,
) -> Option<FileVersion<'a>> {
    let is_link = side.as_ref()?.mode == Mode::Link;
    let contents = changes.contents(side);
    Some(if is_link { FileVersion::link(contents) } else { FileVersion::parse(path, contents) })
}

fn links_of_both_sides(base: &Tree, changes: &Changes) -> Result<Vec<Link>> {
    let mut contents = base.store.read(base.listing.select(|_, is_link| is_link))?;
    for file in &changes.list {
        if file.new.as_ref().is_some_and(|entry| entry.mode == Mode::Link) {
            contents.push((file.full_path.clone(), changes.contents(&file.new).to_vec()));
        }
    }
    let mut links = Vec::new();
    for (path, target) in contents {
        let target = normalize(&path.with_file_name(&*String::from_utf8_lossy(&target)));
        links.push(Link { path, target });
    }
    Ok(links)
}

/// The other path of `file`, if a link makes it into a test or into code. It is then read under
/// that path, so that a test cannot be edited unseen in a file called `notes.txt`.
fn path_through_link(file: &Change, links: &[Link], base: &Tree) -> Option<PathBuf> {
    let importance = |path: &PathBuf| (FileRole::of(path).is_test_side(), is_parsed(path));
    let mut other_paths = Vec::new();
    for link in links {
        if let Ok(inside_target) = file.full_path.strip_prefix(&link.target) {
            other_paths.push(base.store.relative(&link.path.join(inside_target)));
        }
    }
    let other_path = other_paths.into_iter().max_by_key(importance)?;
    // A product's own module stays what it is when a test folder links to it.
    let other_name = other_path.file_name().map_or(other_path.as_path(), Path::new);
    let is_product = is_parsed(&file.path) && !FileRole::of(other_name).is_test_side();
    if is_product || importance(&other_path) <= importance(&file.path) {
        return None;
    }
    Some(other_path)
}

/// Data that a command is given counts as a fixture if the change edits it together with code. By
/// itself, it is taken to be what the command tests.
fn mark_inputs(edits: &mut [FileEdit], changes: &Changes, command_files: &CommandFiles) {
    let is_code =
        |edit: &FileEdit| edit.role == FileRole::Other && language_family(&edit.path).is_some();
    if !edits.iter().any(is_code) {
        return;
    }
    for (edit, file) in edits.iter_mut().zip(&changes.list) {
        if edit.role == FileRole::Other && command_files.inputs.contains(&file.full_path) {
            edit.role = FileRole::Fixture;
        }
    }
}

/// A data file is a fixture if the base's tests name it and no other code does. Shell scripts do
/// not count, since they name the data that they test as often as the data that they expect.
fn mark_fixtures(edits: &mut [FileEdit], base: &Tree) -> Result<()> {
    let names: Vec<&str> = edits.iter().filter_map(data_file_name).collect();
    let mut users = base.search(&names)?;
    users
        .retain(|file| language_family(file).is_some_and(|family| family != LanguageFamily::Shell));
    let users = base.texts(&users)?;
    for edit in edits {
        let Some(name) = data_file_name(edit) else { continue };
        let mut own_users = users.iter().filter(|(_, text)| text.contains(name)).peekable();
        let is_used = own_users.peek().is_some();
        if is_used
            && own_users.all(|(file, _)| FileRole::of(&base.store.relative(file)).is_test_side())
        {
            edit.role = FileRole::Fixture;
        }
    }
    Ok(())
}

/// The file's name, if the base has it and it is data that has no role yet.
fn data_file_name<'a>(edit: &'a FileEdit) -> Option<&'a str> {
    let ending = edit.path.extension()?.to_str()?;
    if edit.role != FileRole::Other || edit.old.is_none() || !DATA_ENDINGS.contains(&ending) {
        return None;
    }
    edit.path.file_name()?.to_str()
}

#[cfg(test)]
#[path = "roles_tests.rs"]
mod tests;
