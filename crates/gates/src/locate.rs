//! Finds where reported tests are written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::task::stays_inside;
use countersign_core::{Oid, Result};
use countersign_files::normalize;
use countersign_runners::{TestId, TestResults};
use countersign_source::{File, Language, Role, Test};
use countersign_workspace::{Entry, Store};

/// No more files than this are parsed for one question.
const MAX_FILES: usize = 400;
/// No more tests than this are searched for by name alone.
const MAX_MENTIONS: usize = 20;

/// The files of one tree that may hold some of its tests.
pub(crate) struct Sources<'a> {
    results: &'a TestResults,
    /// Each with its path from the top, and its entry.
    pub(crate) files: Vec<(File, PathBuf, Entry)>,
}

impl<'a> Sources<'a> {
    pub(crate) fn of<'t>(
        store: &Store,
        tree: &Oid,
        results: &'a TestResults,
        tests: impl IntoIterator<Item = &'t TestId>,
    ) -> Result<Self> {
        let tests: Vec<&TestId> = tests.into_iter().collect();
        if tests.is_empty() {
            return Ok(Self { results, files: Vec::new() });
        }
        let listed = store.listing(tree)?.select(|_, is_link| !is_link).into_iter();
        let code = listed.filter(|(path, _)| Language::of(path).is_some());
        let mut code: BTreeMap<PathBuf, (PathBuf, Entry)> =
            code.map(|(path, entry)| (store.relative(&path), (path, entry))).collect();

        let (mut wanted, mut words, mut folders) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for id in tests {
            match reported_file(results, id).filter(|file| code.contains_key(*file)) {
                Some(file) => wanted.push(file.to_owned()),
                // A Go package, a Cargo target, a class, or a file that was compiled from another.
                None => {
                    words.extend(results.leaf(id).lines().next().filter(|name| !name.is_empty()));
                    let is_folder = |folder: &&Path| {
                        code.range(folder.to_path_buf()..)
                            .next()
                            .is_some_and(|(path, _)| path.starts_with(folder))
                    };
                    let package = Path::new(&id.scope)
                        .ancestors()
                        .take(2)
                        .find(is_folder)
                        .filter(|_| reported_file(results, id).is_none());
                    let package = package.unwrap_or(Path::new(""));
                    folders.insert(normalize(&store.source().prefix.join(package)));
                }
            }
        }
        if !words.is_empty() {
            let found = store.search(tree, &Vec::from_iter(words), &Vec::from_iter(folders))?;
            wanted.extend(found.iter().map(|path| store.relative(path)));
        }
        // A runner may join a test's name to its suite's, so that it is nowhere in the source.
        if !results.has_source_names() {
            wanted.extend(code.keys().filter(|path| Role::of(path) == Role::Test).cloned());
        }
        let wanted: Vec<_> =
            wanted.iter().filter_map(|path| code.remove(path)).take(MAX_FILES).collect();
        let read = store.read(wanted.clone())?.into_iter().zip(wanted);
        let files = read.filter_map(|((path, bytes), (_, entry))| {
            Some((File::parse(&store.relative(&path), &bytes)?, path, entry))
        });
        Ok(Self { results, files: files.collect() })
    }

    pub(crate) fn tests(&self) -> Vec<Test<'_>> {
        self.files.iter().flat_map(|(file, ..)| file.tests()).collect()
    }

    /// The place in `tests` of the one that is reported as `id`.
    pub(crate) fn find(&self, tests: &[Test], id: &TestId) -> Option<usize> {
        let results = self.results;
        let file = reported_file(results, id)
            .filter(|file| self.files.iter().any(|(known, ..)| known.path == *file));
        let line = results.tests.get(id).and_then(|result| result.line).filter(|_| file.is_some());
        let whole = id.to_string();
        let parts: Vec<&str> = whole.split([':', '/', '.']).collect();
        let score = |test: &Test| {
            let is_here = line.is_some_and(|line| test.spans(line));
            let is_named = test.is_called(results.leaf(id))
                || (id.scope.is_empty()
                    && !test.groups.is_empty()
                    && id.name == format!("{} {}", test.groups.join(" "), test.name));
            let is_script = Language::of(test.path()) == Some(Language::JavaScript);
            let is_in_package = Language::of(test.path()) != Some(Language::Go)
                || test.path().parent() == Some(Path::new(&id.scope));
            let fits = file.is_none_or(|file| test.path() == file)
                && is_in_package
                && (is_named || (is_here && is_script));
            let groups = test.groups.iter().map(|group| if whole.contains(group) { 1 } else { -4 });
            let path = test.path().with_extension("");
            let folders =
                path.iter().filter(|part| parts.iter().any(|known| part == known)).count();
            fits.then(|| {
                (
                    is_here,
                    is_named,
                    groups.sum::<i32>() + folders as i32,
                    std::cmp::Reverse(test.length()),
                )
            })
        };
        tests
            .iter()
            .enumerate()
            .filter_map(|(at, test)| Some((score(test)?, at)))
            .max()
            .map(|(_, at)| at)
    }
}

fn reported_file<'r>(results: &'r TestResults, id: &TestId) -> Option<&'r Path> {
    results.tests.get(id)?.file.as_deref().filter(|file| !file.as_os_str().is_empty())
}

/// A finding about a test, before its place is known.
pub(crate) struct TestFinding {
    pub(crate) level: Level,
    pub(crate) rule: Rule,
    pub(crate) test: TestId,
    pub(crate) message: String,
}

/// Gives each remark the file and line that its test has in `tree`.
pub(crate) fn place(
    store: &Store,
    tree: &Oid,
    results: &TestResults,
    mut remarks: Vec<TestFinding>,
) -> Result<Vec<Finding>> {
    remarks.sort_by_key(|remark| remark.level);
    let sought = remarks.iter().take(MAX_FILES).map(|remark| &remark.test);
    let sources = Sources::of(store, tree, results, sought)?;
    let tests = sources.tests();
    let mut findings = Vec::new();
    for (number, TestFinding { level, rule, test, message }) in remarks.into_iter().enumerate() {
        let written = (number < MAX_FILES).then(|| sources.find(&tests, &test)).flatten();
        let reported = reported_file(results, &test).filter(|file| file.is_relative());
        let line = results.tests.get(&test).and_then(|result| result.line).unwrap_or(1);
        let (path, line) = match (written, reported) {
            (Some(at), _) => (tests[at].path().to_owned(), tests[at].line()),
            (_, Some(file)) => (file.to_owned(), line),
            _ if number < MAX_MENTIONS => {
                mention(store, tree, results.leaf(&test))?.unwrap_or((".".into(), 1))
            }
            _ => (".".into(), 1),
        };
        findings.push(Finding::new(level, rule, path.display(), line, message).about([test]));
    }
    Ok(findings)
}

/// For a test in a language that is not parsed: the file of its name, or a line that has its name.
fn mention(store: &Store, tree: &Oid, name: &str) -> Result<Option<(PathBuf, u32)>> {
    if name.is_empty() || name.contains('\n') {
        return Ok(None);
    }
    if stays_inside(Path::new(name)) && store.entry(tree, Path::new(name))?.is_some() {
        return Ok(Some((name.into(), 1)));
    }
    let files = store.search(tree, &[name], &[])?.into_iter().map(|file| store.relative(&file));
    let Some(file) = files
        .filter(|file| !file.starts_with(".."))
        .min_by_key(|file| !Role::of(file).is_test_side())
    else {
        return Ok(None);
    };
    let read = store.read(Vec::from_iter(store.entry(tree, &file)?.map(|entry| (file, entry))))?;
    Ok(read.into_iter().next().map(|(file, bytes)| {
        let above =
            String::from_utf8_lossy(&bytes).lines().take_while(|line| !line.contains(name)).count();
        (file, above as u32 + 1)
    }))
}
