//! Works out which tracked files an ignored one was built from, and how to build it again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_runners::parse_manifest;
use countersign_source::FileRole;
use countersign_workspace::{is_source_code, lists_dependencies};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::groups::{Group, header};
use super::lists::{LISTS, ending, name, stem};
use super::references::{Reference, References, is_version_record, namesakes};
use crate::tree::Tree;

/// The tracked files whose change makes some output out of date. Paths are from the top of the tree.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Sources {
    files: BTreeSet<PathBuf>,
    /// All that is in these counts, but for documents, tests and `other_endings`.
    folders: BTreeSet<PathBuf>,
    other_endings: BTreeSet<String>,
}

impl Sources {
    pub(super) fn contain(&self, file: &Path) -> bool {
        if self.files.contains(file) {
            return true;
        }
        self.folders.iter().any(|folder| file.starts_with(folder))
            && !self.other_endings.contains(ending(file))
            && !LISTS.document_endings.has_ending_of(file)
            && matches!(FileRole::of(file), FileRole::Other | FileRole::Manifest)
    }

    pub(super) fn folder_count(&self) -> usize {
        self.folders.len()
    }
}

/// The usual command that builds a package.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rebuild(pub(crate) CommandLine);

pub(super) fn find_sources(
    tree: &Tree,
    group: &Group,
    references: &References,
    borrowed: &[PathBuf],
) -> Result<(Sources, Option<Rebuild>)> {
    let mut sources = Sources::default();
    if is_version_record(&group.path) {
        return Ok((sources, None));
    }
    let package = package_of(tree, &group.path);
    sources.files = named_sources(tree, group, references)?;
    if is_compiled(tree, group, package) {
        sources.folders = with_dependencies(tree, package)?;
        sources.files.extend(shared_settings(tree, package));
        sources.files.extend(compiled_tests(tree, group, package));
    } else if LISTS.native_endings.has_ending_of(&group.path) {
        sources.folders.insert(package.to_owned());
        sources.other_endings.extend(LISTS.scripting_endings.iter().cloned());
    } else if group.has_code() && sources.files.is_empty() {
        // Nothing says what it was generated from, so that could be any schema, grammar or table.
        sources.folders.insert(package.to_owned());
        sources.other_endings.extend(group.files.iter().map(|file| ending(&file.path).to_owned()));
    }
    Ok((sources, rebuild(tree, group, package, borrowed)?))
}

/// The nearest folder above `path` that has a manifest, or else the top of the tree.
fn package_of<'p>(tree: &Tree, path: &'p Path) -> &'p Path {
    let has_manifest = |folder: &&Path| {
        let mut files = tree.listing.under(folder);
        files.any(|file| file.parent() == Some(folder) && lists_dependencies(file))
    };
    path.ancestors().skip(1).find(has_manifest).unwrap_or(Path::new(""))
}

/// Whether the group is its package in another form: a program, a bundle or translated modules.
fn is_compiled(tree: &Tree, group: &Group, package: &Path) -> bool {
    if !group.is_folder() {
        let start = header(&tree.store.source().root, &group.path);
        let is_program = start.starts_with("\x7fELF") || start.starts_with("#!");
        let is_bundle =
            [".min.", ".bundle.", ".umd."].iter().any(|part| name(&group.path).contains(part))
                || stem(&group.path) == "bundle";
        return is_bundle || (is_program && !LISTS.native_endings.has_ending_of(&group.path));
    }
    if LISTS.compiled_folders.has(name(&group.path)) {
        return true;
    }
    let tracked: BTreeSet<&str> =
        tree.listing.under(package).filter(|file| is_source_code(file)).map(stem).collect();
    let modules = group.files.iter().filter(|file| is_source_code(&file.path));
    let (translated, others): (Vec<_>, Vec<_>) =
        modules.partition(|file| tracked.contains(stem(&file.path)));
    translated.len() > others.len()
}

/// The package's tests that have a compiled form in `group`, and so may be run from there.
fn compiled_tests(tree: &Tree, group: &Group, package: &Path) -> Vec<PathBuf> {
    let without_ending = |path: &Path| path.file_stem().map(ToOwned::to_owned);
    let compiled: BTreeSet<_> = group.files.iter().map(|file| without_ending(&file.path)).collect();
    let tests = tree.listing.under(package).filter(|file| FileRole::of(file).is_test_side());
    tests.filter(|file| compiled.contains(&without_ending(file))).map(Path::to_owned).collect()
}

/// The compilers' and bundlers' settings in `package` and in the folders above it.
fn shared_settings(tree: &Tree, package: &Path) -> Vec<PathBuf> {
    let is_settings = |file: &&Path| {
        let name = name(file);
        (name.starts_with("tsconfig") || name.starts_with(".babelrc") || name.contains(".config."))
            && file.parent().is_some_and(|folder| package.starts_with(folder))
    };
    tree.listing.under(Path::new("")).filter(is_settings).map(Path::to_owned).collect()
}

/// `package`, and the repository's other npm packages that it uses, which a bundle may contain.
fn with_dependencies(tree: &Tree, package: &Path) -> Result<BTreeSet<PathBuf>> {
    let manifests = tree.listing.under(Path::new("")).filter(|file| name(file) == "package.json");
    let mut documents = BTreeMap::new();
    for (file, text) in tree.texts(&manifests.map(Path::to_owned).collect::<Vec<_>>())? {
        let folder = file.parent().unwrap_or(&file).to_owned();
        documents.insert(folder, parse_manifest(&file, &text).unwrap_or_default());
    }
    let uses = |user: &Value, used: &Value| {
        let name = used["name"].as_str().unwrap_or_default();
        let kinds = ["dependencies", "devDependencies", "peerDependencies"];
        kinds.iter().any(|kind| user[kind].get(name).is_some())
    };
    let mut folders = BTreeSet::new();
    let mut waiting = vec![package.to_owned()];
    while let Some(folder) = waiting.pop() {
        if folders.insert(folder.clone())
            && let Some(user) = documents.get(&folder)
        {
            let used = documents.iter().filter(|(_, used)| uses(user, used));
            waiting.extend(used.map(|(folder, _)| folder.clone()));
        }
    }
    Ok(folders)
}

/// The sources that are known by name: files with the group's stem, those that its header names,
/// and the scripts that write it, with the files that those name.
fn named_sources(tree: &Tree, group: &Group, references: &References) -> Result<BTreeSet<PathBuf>> {
    let mut sources = BTreeSet::new();
    let mut texts = Vec::new();
    for file in group.files.iter().map(|file| &file.path).take(200) {
        sources.extend(namesakes(tree, file).into_iter().map(Path::to_owned));
        if is_source_code(file) {
            let header = header(&tree.store.source().root, file);
            let is_comment = |line: &&str| line.trim_start().starts_with(['#', '/', '*', '"']);
            texts.extend(header.lines().filter(is_comment).map(String::from));
        }
    }
    for reference in references.0.iter().filter(|line| writes(line, group)) {
        if is_source_code(&reference.file) {
            sources.insert(reference.file.clone());
            texts.push(tree.text(&reference.file)?.to_string());
        } else {
            // A Makefile or a manifest has many other rules.
            texts.push(reference.line.clone());
        }
    }
    let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
    let words = texts.iter().flat_map(|text| text.split(|c| !is_in_name(c)));
    let names: BTreeSet<&str> =
        words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains('.')).collect();
    for file in tree.listing.under(Path::new("")) {
        if names.contains(name(file)) && !LISTS.document_endings.has_ending_of(file) {
            sources.insert(file.to_owned());
        }
    }
    Ok(sources)
}

/// Whether the line is in something that may write `group`, and does not merely read it.
fn writes(reference: &Reference, group: &Group) -> bool {
    if !reference.names(name(&group.path)) || reference.is_import() {
        return false;
    }
    let is_module = group.has_code() && !group.is_folder();
    LISTS.build_words.has_word_of(&reference.file)
        || !is_source_code(&reference.file)
        || (is_module && !reference.is_in_tests())
}

/// The command that builds `package`, for the artifact root.
fn rebuild(
    tree: &Tree,
    group: &Group,
    package: &Path,
    borrowed: &[PathBuf],
) -> Result<Option<Rebuild>> {
    let manifest = package.join("package.json");
    let document = parse_manifest(&manifest, &tree.text(&manifest)?).unwrap_or_default();
    let scripts = ["build", "compile", "generate", "codegen"];
    let is_extension = LISTS.native_endings.has_ending_of(&group.path);
    let line = if is_extension && tree.has(&package.join("setup.py")) {
        let has_own = borrowed.contains(&package.join(".venv"));
        let python = if has_own { ".venv/bin/python" } else { "python3" };
        format!("{python} setup.py build_ext --inplace")
    } else if let Some(script) = scripts.iter().find(|name| document["scripts"][name].is_string()) {
        format!("npm run {script}")
    } else {
        return Ok(None);
    };
    let folder = tree.store.relative(package).components().collect::<PathBuf>();
    let line = countersign_runners::run_in_folder(&folder, &line);
    Ok(line.and_then(|line| line.parse().ok()).map(Rebuild))
}
