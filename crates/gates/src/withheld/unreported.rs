//! Finds skips that no runner reports test by test, as in Mocha or a shell script, and whose
//! condition names something that is withheld.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_source::FileRole;
use regex::Regex;

use super::{Contexts, Withheld, accepts_skip};
use crate::command_files::CommandFiles;
use crate::executor::sandboxed::SandboxExecutor;
use crate::pattern::regex;
use crate::suite::{SKIP_WORD, SuiteResult};
use crate::tree::Tree;

/// No more than this many test files are read for their skips.
const MAX_FILES: usize = 400;

static EXIT_WITH_SUCCESS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)\bexit[ (]0\b"));

/// One flag for each file with such a skip.
pub(super) fn unreported_skips(
    executor: &SandboxExecutor,
    tree: &Tree,
    head: &SuiteResult,
) -> Result<Vec<Finding>> {
    let has_results = !head.results.tests.is_empty();
    let reads_skips = head.mentions_skips && !has_results;

    let mut scripts = CommandFiles::of(tree, &executor.launcher.settings.test)?.judges;
    // The runner has told of its own tests' skips.
    scripts.retain(|file| !has_results || FileRole::of(file) != FileRole::Test);
    let mut files = scripts.clone();
    if reads_skips {
        files.extend(test_files_with_skips(tree, &executor.store.source().prefix)?);
    }

    let mut contexts = Contexts::new(tree);
    let mut conditions = Vec::new();
    for file in files {
        let is_script = scripts.contains(&file);
        let code = contexts.of_lines(&file, |line| {
            (reads_skips && SKIP_WORD.is_match(line))
                || (is_script && EXIT_WITH_SUCCESS.is_match(line))
        })?;
        let path = executor.store.relative(&file).display().to_string();
        if !code.is_empty() && !accepts_skip(executor.launcher.settings, &path) {
            conditions.push((path, code));
        }
    }
    if conditions.is_empty() {
        return Ok(Vec::new());
    }

    let withheld = Withheld::new(executor, tree)?;
    let mut findings = Vec::new();
    for (path, code) in conditions {
        if let Some(cause) = withheld.cause("", &code)? {
            let message = format!("it probably skips some of its checks, because {}", cause.what);
            let finding = Finding::new(Level::Flag, Rule::Untested, path, 1, message);
            findings.push(Finding { correction: cause.setting, ..finding });
        }
    }
    Ok(findings)
}

fn test_files_with_skips(tree: &Tree, folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let files = tree.search(&["skip", "Skip", "SKIP", "pending"])?.into_iter();
    let tests =
        files.filter(|file| file.starts_with(folder) && FileRole::of(file) == FileRole::Test);
    Ok(tests.take(MAX_FILES).collect())
}
