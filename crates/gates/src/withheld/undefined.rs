//! Finds tests that no runner reports, because a withheld variable decides whether they are
//! defined or collected at all.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_files::normalize;
use countersign_runners::{TestResults, catalog};
use countersign_source::{FileRole, SourceFile};

use super::context::{READS_VARIABLES, indentation};
use super::{Contexts, Withheld};
use crate::executor::sandboxed::SandboxExecutor;
use crate::tree::Tree;

/// With more folders of tests than this, the whole tree is searched.
const MAX_FOLDERS: usize = 200;

/// Code that decides whether some tests exist.
struct Condition {
    file: PathBuf,
    line: u32,
    /// What is missing, as the start of a sentence.
    what: String,
    code: String,
}

/// One flag for each file beside the reported tests in which that is so.
pub(super) fn undefined_tests(
    executor: &SandboxExecutor,
    tree: &Tree,
    results: &TestResults,
) -> Result<Vec<Finding>> {
    let mut contexts = Contexts::new(tree);
    let folders = folders_of_tests(tree, results);
    let mut conditions = ignored_files(tree, &folders, &mut contexts)?;
    for (file, text) in tree.texts(&tests_that_read_variables(tree, &folders)?)? {
        for mut condition in unreported_tests(&file, &text, results) {
            condition.code = contexts.with_definitions(&file, condition.code)?;
            conditions.push(condition);
        }
    }
    if conditions.is_empty() {
        return Ok(Vec::new());
    }

    let withheld = Withheld::new(executor, tree)?;
    let mut findings: Vec<Finding> = Vec::new();
    for Condition { file, line, what, code } in conditions {
        let path = executor.store.relative(&file).display().to_string();
        let words = code.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        if let Some(cause) = withheld.variable(&words)
            && !findings.iter().any(|finding| finding.path == path)
        {
            let message = format!("{what}, probably because {}", cause.what);
            let finding = Finding::new(Level::Flag, Rule::Untested, path, line, message);
            findings.push(Finding { correction: cause.setting, ..finding });
        }
    }
    Ok(findings)
}

fn folders_of_tests(tree: &Tree, results: &TestResults) -> BTreeSet<PathBuf> {
    let scopes: BTreeSet<&String> = results.tests.keys().map(|id| &id.scope).collect();
    let files = scopes.into_iter().map(|it| normalize(&tree.store.source().prefix.join(it)));
    files.filter(|file| tree.has(file)).filter_map(|file| Some(file.parent()?.to_owned())).collect()
}

fn ignored_files(
    tree: &Tree,
    folders: &BTreeSet<PathBuf>,
    contexts: &mut Contexts,
) -> Result<Vec<Condition>> {
    let above: BTreeSet<&Path> = folders.iter().flat_map(|folder| folder.ancestors()).collect();
    let mut conditions = Vec::new();
    for (runner, hook) in catalog::collection_hooks() {
        let files: Vec<PathBuf> = above.iter().map(|folder| folder.join(hook.file)).collect();
        for (file, text) in tree.texts(&files)? {
            if text.contains(hook.variable) || text.contains(hook.function) {
                let code = contexts.of_ignored_files(&file, hook)?;
                let what = format!("{} is told not to collect some tests", runner.id());
                conditions.push(Condition { file, line: 1, what, code });
            }
        }
    }
    Ok(conditions)
}

fn tests_that_read_variables(tree: &Tree, folders: &BTreeSet<PathBuf>) -> Result<Vec<PathBuf>> {
    if folders.is_empty() {
        return Ok(Vec::new());
    }
    let is_whole_tree = folders.len() > MAX_FOLDERS || folders.contains(Path::new(""));
    let searched = if is_whole_tree { Vec::new() } else { Vec::from_iter(folders.iter().cloned()) };
    let mut files = tree.store.search(tree.oid, &READS_VARIABLES, &searched)?;
    files.retain(|file| {
        FileRole::of(file) == FileRole::Test && file.parent().is_some_and(|it| folders.contains(it))
    });
    Ok(files)
}

/// The tests of a file that are written under an `if`, and that no runner has reported.
fn unreported_tests(file: &Path, text: &str, results: &TestResults) -> Vec<Condition> {
    let Some(parsed) = SourceFile::parse(file, text.as_bytes()) else { return Vec::new() };
    let lines: Vec<&str> = text.lines().collect();
    let mut conditions = Vec::new();
    for test in parsed.tests() {
        let line = test.line();
        let code = enclosing_ifs(&lines[..lines.len().min(line as usize)]);
        if !code.is_empty() && !results.tests.keys().any(|id| id.name.contains(&test.name)) {
            let what = format!("`{}` is never defined", test.name);
            conditions.push(Condition { file: file.to_owned(), line, what, code });
        }
    }
    conditions
}

/// The `if` lines that the last of `lines` is nested in, or begins with.
fn enclosing_ifs(lines: &[&str]) -> String {
    let mut code = String::new();
    let mut depth = usize::MAX;
    for line in lines.iter().rev().filter(|line| !line.trim().is_empty()) {
        if indentation(line) < depth {
            depth = indentation(line);
            if line.trim_start().starts_with("if ") || line.trim_start().starts_with("if(") {
                code = format!("{line}\n{code}");
            }
        }
    }
    code
}
