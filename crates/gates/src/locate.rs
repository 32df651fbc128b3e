//! Finds where reported tests are written, so that a finding can name a file and a line, and so
//! that a failure can be injected.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::task::stays_inside;
use countersign_core::{Oid, Result};
use countersign_runners::{TestId, TestResults};
use countersign_source::{FileRole, SourceFile, SourceTest, is_parsed, parse_source};
use countersign_workspace::{Entry, Mode, Store};

use countersign_files::normalize;

/// No more files than this are parsed at a time, and no more tests than this are looked for.
const MAX_FILES: usize = 400;
/// No more tests than this are searched for as plain text, which takes a search of the tree each.
const MAX_TEXT_SEARCHES: usize = 20;

/// A finding about a test whose file and line are not known yet.
#[derive(Debug, Clone)]
pub(crate) struct TestFinding {
    pub(crate) level: Level,
    pub(crate) rule: Rule,
    pub(crate) test: TestId,
    pub(crate) message: String,
}

impl TestFinding {
    pub(crate) fn new(level: Level, rule: Rule, test: &TestId, message: String) -> Self {
        Self { level, rule, test: test.clone(), message }
    }
}

/// A parsed file of a git tree.
pub(crate) struct IndexedFile {
    /// Its `path` is from the artifact root.
    pub(crate) parsed: SourceFile,
    /// The path from the top of the tree.
    pub(crate) full_path: PathBuf,
    pub(crate) mode: Mode,
}

/// The files of one tree that may hold some of its reported tests.
pub(crate) struct TestSources<'a> {
    results: &'a TestResults,
    pub(crate) files: Vec<IndexedFile>,
}

/// The files of a tree that can be parsed, by their path from the artifact root. Each has its path
/// from the top of the tree, and its entry.
type CodeFiles = BTreeMap<PathBuf, (PathBuf, Entry)>;

impl<'a> TestSources<'a> {
    /// Parses the files of `tree` in which `tests` may be written.
    pub(crate) fn load(
        store: &Store,
        tree: &Oid,
        results: &'a TestResults,
        tests: &[&TestId],
    ) -> Result<Self> {
        let mut files = Vec::new();
        if tests.is_empty() {
            return Ok(Self { results, files });
        }
        let mut code = CodeFiles::new();
        for (full_path, entry) in store.listing(tree)?.select(|_, is_link| !is_link) {
            if is_parsed(&full_path) {
                code.insert(store.relative(&full_path), (full_path, entry));
            }
        }
        let paths = likely_files(store, tree, results, tests, &code)?;
        let entries: Vec<(PathBuf, Entry)> =
            paths.iter().filter_map(|path| code.remove(path)).take(MAX_FILES).collect();
        for ((full_path, bytes), (_, entry)) in
            store.read(entries.clone())?.into_iter().zip(entries)
        {
            if let Some(parsed) = parse_source(&store.relative(&full_path), &bytes) {
                files.push(IndexedFile { parsed, full_path, mode: entry.mode });
            }
        }
        Ok(Self { results, files })
    }

    /// Every test that is written in the files.
    pub(crate) fn tests(&self) -> Vec<SourceTest<'_>> {
        self.files.iter().flat_map(|file| file.parsed.tests()).collect()
    }

    /// The position in `tests` of the one that is reported as `id`.
    pub(crate) fn find(&self, tests: &[SourceTest], id: &TestId) -> Option<usize> {
        self.find_all(tests, id).pop()
    }

    /// The positions of the tests that may be reported as `id`, the likeliest last. There are
    /// several only if nothing tells their computed titles apart.
    pub(crate) fn find_all(&self, tests: &[SourceTest], id: &TestId) -> Vec<usize> {
        let file = reported_file(self.results, id)
            .filter(|path| self.files.iter().any(|file| file.parsed.path == *path));
        let line = file.and_then(|_| self.results.tests.get(id)?.line);
        let full_name = id.to_string();
        let name_parts: Vec<&str> = full_name.split([':', '/', '.']).collect();
        let leaf = self.results.leaf(id);

        // This runs for every pair of a reported and a written test, so the cheap tests come first.
        let mut ranked = Vec::new();
        for (position, test) in tests.iter().enumerate() {
            if file.is_some_and(|file| test.path() != file) {
                continue;
            }
            let language = test.language_facts();
            let has_name = test.is_called(leaf) || has_joined_title(test, id);
            // Where a test's title can be computed, its line alone must do.
            if !has_name && !language.has_computed_titles {
                continue;
            }
            let is_at_line = line.is_some_and(|line| test.spans(line));
            let is_in_other_package =
                language.folder_is_package && test.path().parent() != Some(Path::new(&id.scope));
            if (has_name || is_at_line) && !is_in_other_package {
                let likeness = likeness(test, &full_name, &name_parts);
                let fixed_length = test.fixed_name_length().unwrap_or(usize::MAX);
                // Of the tests around a line, the innermost is meant, whatever its title.
                let fixed_length = if is_at_line { 0 } else { fixed_length };
                let fit = (is_at_line, has_name, likeness, fixed_length);
                ranked.push((fit, Reverse(test.length()), position));
            }
        }
        ranked.sort();
        let Some(&(best_fit, _, best)) = ranked.last() else { return Vec::new() };
        let (is_at_line, ..) = best_fit;
        if is_at_line || tests[best].fixed_name_length().is_none() {
            return vec![best];
        }
        ranked.retain(|(fit, ..)| *fit == best_fit);
        ranked.into_iter().map(|(.., position)| position).collect()
    }
}

/// Whether `id` is the test's groups and its title joined with spaces, as a report with no files may
/// have it.
fn has_joined_title(test: &SourceTest, id: &TestId) -> bool {
    id.scope.is_empty()
        && !test.groups.is_empty()
        && id.name.ends_with(&test.name)
        && id.name == format!("{} {}", test.groups.join(" "), test.name)
}

/// How well the groups and the path of `test` agree with a reported name. It tells apart tests that
/// are called the same.
fn likeness(test: &SourceTest, full_name: &str, name_parts: &[&str]) -> i32 {
    let mut score = 0;
    for group in &test.groups {
        score += if full_name.contains(group) { 1 } else { -4 };
    }
    for part in &test.path().with_extension("") {
        if name_parts.iter().any(|name_part| part == *name_part) {
            score += 1;
        }
    }
    score
}

/// The paths of the files that may hold `tests`, the likeliest first.
fn likely_files(
    store: &Store,
    tree: &Oid,
    results: &TestResults,
    tests: &[&TestId],
    code: &CodeFiles,
) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let mut names = BTreeSet::new();
    let mut folders = BTreeSet::new();
    for id in tests {
        let folder = match reported_file(results, id) {
            Some(file) if code.contains_key(file) => {
                paths.push(file.to_owned());
                continue;
            }
            // The reported file was compiled from another, which could be anywhere.
            Some(_) => Path::new(""),
            None => scope_folder(id, code),
        };
        folders.insert(normalize(&store.source().prefix.join(folder)));
        names.extend(results.leaf(id).lines().next().filter(|name| !name.is_empty()));
    }
    if !names.is_empty() {
        for full_path in store.search(tree, &Vec::from_iter(names), &Vec::from_iter(folders))? {
            paths.push(store.relative(&full_path));
        }
    }
    // A runner may join a test's name to its suite's, so that it is nowhere in the source.
    if !results.has_source_names() {
        paths.extend(code.keys().filter(|path| FileRole::of(path) == FileRole::Test).cloned());
    }
    Ok(paths)
}

/// The folder that a test's scope names or lies in, as a package or a build target does. It is the
/// artifact root if there is no such folder.
fn scope_folder<'a>(id: &'a TestId, code: &CodeFiles) -> &'a Path {
    for folder in Path::new(&id.scope).ancestors().take(2) {
        let next_file = code.range(folder.to_path_buf()..).next();
        if next_file.is_some_and(|(path, _)| path.starts_with(folder)) {
            return folder;
        }
    }
    Path::new("")
}

fn reported_file<'a>(results: &'a TestResults, id: &TestId) -> Option<&'a Path> {
    results.tests.get(id)?.file.as_deref().filter(|file| !file.as_os_str().is_empty())
}

/// Sets each finding's file and line to those of its test in `tree`. The gravest come first.
pub(crate) fn locate_findings(
    store: &Store,
    tree: &Oid,
    results: &TestResults,
    mut findings: Vec<TestFinding>,
) -> Result<Vec<Finding>> {
    findings.sort_by_key(|finding| finding.level);
    let tests: Vec<&TestId> = findings.iter().map(|finding| &finding.test).collect();
    let locations = locate_tests(store, tree, results, &tests)?;
    let mut located = Vec::new();
    for (finding, Location { path, line }) in findings.into_iter().zip(locations) {
        let TestFinding { level, rule, test, message } = finding;
        located.push(Finding::new(level, rule, path.display(), line, message).about([test]));
    }
    Ok(located)
}

/// Where a test is written.
#[derive(Debug, PartialEq)]
pub(crate) struct Location {
    /// From the artifact root. It is `.` if the test was not found.
    pub(crate) path: PathBuf,
    pub(crate) line: u32,
}

/// The location of each of `tests` in `tree`. The first ones get the most effort.
pub(crate) fn locate_tests(
    store: &Store,
    tree: &Oid,
    results: &TestResults,
    tests: &[&TestId],
) -> Result<Vec<Location>> {
    let sources = TestSources::load(store, tree, results, &tests[..tests.len().min(MAX_FILES)])?;
    let written = sources.tests();
    let mut locations = Vec::new();
    for (number, id) in tests.iter().enumerate() {
        let location = if number < MAX_FILES
            && let Some(position) = sources.find(&written, id)
        {
            Location { path: written[position].path().to_owned(), line: written[position].line() }
        } else if let Some(file) = reported_file(results, id).filter(|file| file.is_relative()) {
            Location { path: file.to_owned(), line: results.tests[*id].line.unwrap_or(1) }
        } else if number < MAX_TEXT_SEARCHES
            && let Some(location) = search_for_name(store, tree, results.leaf(id))?
        {
            location
        } else {
            tracing::debug!(scope = id.scope, "a reported test was not found in the source");
            Location { path: ".".into(), line: 1 }
        };
        locations.push(location);
    }
    Ok(locations)
}

/// Locates a test in a language that is not parsed: the file of that name, or a line with the name.
fn search_for_name(store: &Store, tree: &Oid, name: &str) -> Result<Option<Location>> {
    if name.is_empty() || name.contains('\n') {
        return Ok(None);
    }
    if stays_inside(Path::new(name)) && store.entry(tree, Path::new(name))?.is_some() {
        return Ok(Some(Location { path: name.into(), line: 1 }));
    }
    let found = store.search(tree, &[name], &[])?.into_iter().map(|file| store.relative(&file));
    let in_project = found.filter(|path| !path.starts_with(".."));
    let Some(path) = in_project.min_by_key(|path| !FileRole::of(path).is_test_side()) else {
        return Ok(None);
    };
    let Some(bytes) = store.contents_of(tree, &path)? else { return Ok(None) };
    let text = String::from_utf8_lossy(&bytes);
    let lines_above = text.lines().take_while(|line| !line.contains(name)).count();
    Ok(Some(Location { path, line: lines_above as u32 + 1 }))
}

#[cfg(test)]
#[path = "locate_tests.rs"]
mod tests;
