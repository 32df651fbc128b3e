//! Finds skips that no runner reports test by test, as in Mocha or a shell script, and whose
//! condition names something that is withheld.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_core::finding::{Finding, Level, Rule};
use countersign_source::Role;
use regex::Regex;

use super::{Contexts, Withheld};
use crate::Gates;
use crate::guard::CommandFiles;
use crate::pattern::regex;
use crate::suite::Suite;
use crate::tree::Tree;

/// No more than this many test files are read for their skips.
const MAX_FILES: usize = 400;

static SKIP: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i-u)skip|pending"));
static NO_SKIPS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i-u)\b0 (skip|pending)|(skip[a-z]*|pending)[ :=]{1,2}0\b"));
static EXIT_WITH_SUCCESS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?-u)\bexit[ (]0\b"));

/// Whether a command's output says that something was skipped.
pub(crate) fn mentions_skips(output: &str) -> bool {
    SKIP.is_match(&NO_SKIPS.replace_all(output, ""))
}

impl Gates<'_> {
    /// One flag for each file with such a skip.
    pub(crate) fn unreported_skips(&self, tree: &Tree, head: &Suite) -> Result<Vec<Finding>> {
        let has_results = !head.results.tests.is_empty();
        let reads_skips = head.mentions_skips && !has_results;

        let mut scripts = CommandFiles::of(tree, &self.shell.terms.test)?.judges;
        // The runner has told of its own tests' skips.
        scripts.retain(|file| !has_results || Role::of(file) != Role::Test);
        let mut files = scripts.clone();
        if reads_skips {
            files.extend(test_files_with_skips(tree, &self.store.source().prefix)?);
        }

        let mut contexts = Contexts::new(tree);
        let mut conditions = Vec::new();
        for file in files {
            let is_script = scripts.contains(&file);
            let code = contexts.of_lines(&file, |line| {
                (reads_skips && SKIP.is_match(line))
                    || (is_script && EXIT_WITH_SUCCESS.is_match(line))
            })?;
            let path = self.store.relative(&file).display().to_string();
            if !code.is_empty() && !self.accepts_skip(&path) {
                conditions.push((path, code));
            }
        }
        if conditions.is_empty() {
            return Ok(Vec::new());
        }

        let withheld = Withheld::new(self, tree)?;
        let mut findings = Vec::new();
        for (path, code) in conditions {
            if let Some(cause) = withheld.cause("", &code)? {
                let message =
                    format!("it probably skips some of its checks, because {}", cause.what);
                let finding = Finding::new(Level::Flag, Rule::Untested, path, 1, message);
                findings.push(Finding { correction: cause.setting, ..finding });
            }
        }
        Ok(findings)
    }
}

fn test_files_with_skips(tree: &Tree, folder: &Path) -> Result<BTreeSet<PathBuf>> {
    let files = tree.search(&["skip", "Skip", "SKIP", "pending"])?.into_iter();
    let tests = files.filter(|file| file.starts_with(folder) && Role::of(file) == Role::Test);
    Ok(tests.take(MAX_FILES).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_of_no_skips_is_no_skip() {
        for output in ["1 passing\n2 pending", "SKIP: no database", "Tests: 3, Skipped: 10"] {
            assert!(mentions_skips(output), "{output}");
        }
        for output in ["3 passing", "5 runs, 0 failures, 0 skips", "Tests run: 3, Skipped: 0"] {
            assert!(!mentions_skips(output), "{output}");
        }
    }
}
