//! Flags tests that no runner reports, because a withheld variable decides whether they are
//! defined or collected at all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::finding::Finding;
use countersign_files::normalize;
use countersign_runners::{TestResults, catalog};
use countersign_source::{FileRole, parse_source};

use super::deciding_code::DecidingCodeReader;
use super::source_lines::{ENVIRONMENT_READERS, enclosing_ifs, identifiers};
use super::variables::WithheldVariables;
use crate::executor::sandboxed::SandboxExecutor;
use crate::tree::Tree;

/// With more folders of tests than this, the whole tree is searched.
const MAX_FOLDERS: usize = 200;

/// Code that decides whether some tests exist.
struct ExistenceCondition {
    file: PathBuf,
    line: u32,
    /// What is missing, as the start of a sentence.
    effect: String,
    code: String,
}

/// Returns one flag for each file beside the reported tests in which a withheld variable decides
/// which tests exist.
pub(super) fn flag_undefined_tests(
    executor: &SandboxExecutor,
    tree: &Tree,
    results: &TestResults,
) -> Result<Vec<Finding>> {
    let mut reader = DecidingCodeReader::new(tree);
    let folders = folders_of_tests(tree, results);
    let mut conditions = collection_conditions(tree, &folders, &mut reader)?;
    for (file, text) in tree.texts(&tests_that_read_variables(tree, &folders)?)? {
        for mut condition in definition_conditions(&file, &text, results) {
            condition.code = reader.with_definitions(&file, condition.code)?;
            conditions.push(condition);
        }
    }
    if conditions.is_empty() {
        return Ok(Vec::new());
    }

    let variables = WithheldVariables::of(executor)?;
    let mut findings: Vec<Finding> = Vec::new();
    for ExistenceCondition { file, line, effect, code } in conditions {
        let path = executor.store.relative(&file).display().to_string();
        if findings.iter().any(|finding| finding.path == path) {
            continue;
        }
        if let Some(resource) = variables.find(&identifiers(&code).collect()) {
            let message = format!("{effect}, probably because {}", resource.description);
            findings.push(resource.into_flag(path, line, message));
        }
    }
    Ok(findings)
}

/// The folders of the files in which tests were reported.
fn folders_of_tests(tree: &Tree, results: &TestResults) -> BTreeSet<PathBuf> {
    let scopes: BTreeSet<&String> = results.tests.keys().map(|id| &id.scope).collect();
    let mut folders = BTreeSet::new();
    for scope in scopes {
        let file = normalize(&tree.store.source().prefix.join(scope));
        if tree.has(&file)
            && let Some(folder) = file.parent()
        {
            folders.insert(folder.to_owned());
        }
    }
    folders
}

/// The hooks in and above `folders` that tell a runner not to collect some files.
fn collection_conditions(
    tree: &Tree,
    folders: &BTreeSet<PathBuf>,
    reader: &mut DecidingCodeReader,
) -> Result<Vec<ExistenceCondition>> {
    let ancestors: BTreeSet<&Path> = folders.iter().flat_map(|folder| folder.ancestors()).collect();
    let mut conditions = Vec::new();
    for (runner, hook) in catalog::collection_hooks() {
        let files: Vec<PathBuf> = ancestors.iter().map(|folder| folder.join(hook.file)).collect();
        for (file, text) in tree.texts(&files)? {
            if text.contains(hook.variable) || text.contains(hook.function) {
                let code = reader.hook_code(&file, hook)?;
                let effect = format!("{} is told not to collect some tests", runner.id());
                conditions.push(ExistenceCondition { file, line: 1, effect, code });
            }
        }
    }
    Ok(conditions)
}

/// The test files directly in `folders` that read the environment.
fn tests_that_read_variables(tree: &Tree, folders: &BTreeSet<PathBuf>) -> Result<Vec<PathBuf>> {
    if folders.is_empty() {
        return Ok(Vec::new());
    }
    let is_whole_tree = folders.len() > MAX_FOLDERS || folders.contains(Path::new(""));
    let searched = if is_whole_tree { Vec::new() } else { Vec::from_iter(folders.iter().cloned()) };
    let mut files = tree.store.search(tree.oid, &ENVIRONMENT_READERS, &searched)?;
    files.retain(|file| {
        FileRole::of(file) == FileRole::Test
            && file.parent().is_some_and(|folder| folders.contains(folder))
    });
    Ok(files)
}

/// The `if` statements of a file under which a test is written that no runner has reported.
fn definition_conditions(
    file: &Path,
    text: &str,
    results: &TestResults,
) -> Vec<ExistenceCondition> {
    let Some(parsed) = parse_source(file, text.as_bytes()) else { return Vec::new() };
    let lines: Vec<&str> = text.lines().collect();
    let mut conditions = Vec::new();
    for test in parsed.tests() {
        let line = test.line();
        let code = enclosing_ifs(&lines[..lines.len().min(line as usize)]);
        if !code.is_empty() && !results.tests.keys().any(|id| id.name.contains(&test.name)) {
            let effect = format!("`{}` is never defined", test.name);
            conditions.push(ExistenceCondition { file: file.to_owned(), line, effect, code });
        }
    }
    conditions
}
