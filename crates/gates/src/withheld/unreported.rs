//! Flags skips that no runner reports test by test, as in a shell script, if their condition names
//! a withheld resource.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_core::finding::Finding;
use countersign_core::task::GateSettings;
use countersign_source::FileRole;
use regex::Regex;

use super::deciding_code::DecidingCodeReader;
use super::finder::WithheldFinder;
use super::skips::is_skip_accepted;
use crate::command_files::scan_commands;
use crate::executor::sandboxed::SandboxExecutor;
use crate::pattern::regex;
use crate::suite::{SKIP_WORD, SuiteResult};
use crate::tree::Tree;

/// No more than this many test files are read for their skips.
const MAX_FILES: usize = 400;

static EXIT_WITH_SUCCESS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)\bexit[ (]0\b"));

/// The code of one file that may skip checks without a report.
struct SkippingCode {
    /// From the artifact root.
    path: String,
    code: String,
}

/// Returns one flag for each file that probably skips checks for want of a withheld resource.
pub(super) fn flag_unreported_skips(
    executor: &SandboxExecutor,
    tree: &Tree,
    head: &SuiteResult,
) -> Result<Vec<Finding>> {
    let skips = find_skipping_code(tree, executor.launcher.settings, head)?;
    if skips.is_empty() {
        return Ok(Vec::new());
    }
    let finder = WithheldFinder::new(executor, tree)?;
    let mut findings = Vec::new();
    for SkippingCode { path, code } in skips {
        if let Some(resource) = finder.find("", &code)? {
            let message =
                format!("it probably skips some of its checks, because {}", resource.description);
            findings.push(resource.into_flag(path, 1, message));
        }
    }
    Ok(findings)
}

/// Finds where the test command's scripts exit early with success. If the output speaks of skips
/// and no runner has reported, it finds the skips in those scripts and in the test files too.
fn find_skipping_code(
    tree: &Tree,
    settings: &GateSettings,
    head: &SuiteResult,
) -> Result<Vec<SkippingCode>> {
    let has_results = !head.results.tests.is_empty();
    let has_unreported_skips = head.mentions_skips && !has_results;

    let mut scripts = scan_commands(tree, &settings.test)?.harness;
    if has_results {
        // The runner has told of its own tests' skips.
        scripts.retain(|file| FileRole::of(file) != FileRole::Test);
    }
    let mut files = scripts.clone();
    if has_unreported_skips {
        files.extend(test_files_with_skips(tree)?);
    }

    let mut reader = DecidingCodeReader::new(tree);
    let mut skips = Vec::new();
    for file in files {
        let is_script = scripts.contains(&file);
        let code = reader.code_around_lines(&file, |line| {
            (has_unreported_skips && SKIP_WORD.is_match(line))
                || (is_script && EXIT_WITH_SUCCESS.is_match(line))
        })?;
        let path = tree.store.relative(&file).display().to_string();
        if !code.is_empty() && !is_skip_accepted(settings, &path) {
            skips.push(SkippingCode { path, code });
        }
    }
    Ok(skips)
}

/// The test files in the artifact root that have a word for a skip.
fn test_files_with_skips(tree: &Tree) -> Result<BTreeSet<PathBuf>> {
    let artifact_root = &tree.store.source().prefix;
    let mut files = tree.search(&["skip", "Skip", "SKIP", "pending"])?;
    files.retain(|file| file.starts_with(artifact_root) && FileRole::of(file) == FileRole::Test);
    Ok(files.into_iter().take(MAX_FILES).collect())
}
