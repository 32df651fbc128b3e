//! Looks through a test's message and code for the first withheld resource that they name.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use countersign_core::Result;
use countersign_runners::catalog;
use regex::Regex;

use super::checkout_files::UncopiedFiles;
use super::hidden_files::find_hidden_file;
use super::namespaces::find_missing;
use super::resource::WithheldResource;
use super::services::find_service;
use super::source_lines::identifiers;
use super::variables::WithheldVariables;
use crate::executor::sandboxed::SandboxExecutor;
use crate::pattern::regex;
use crate::tree::Tree;

/// Code with one of these asks which platform it runs on.
const PLATFORM_CHECKS: [&str; 5] =
    ["sys.platform", "os.name", "platform.system", "process.platform", "runtime.GOOS"];

/// A word that may name a file: a quoted one, or a bare one with a dot or a slash.
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"["'`]([^"'`\s]+)["'`]|([~$]?[[:word:]-]*[./][[:word:]./-]*[[:word:]])"#)
});

/// Knows what the user has and the tests of one tree do not.
pub(super) struct WithheldFinder<'a> {
    executor: &'a SandboxExecutor<'a>,
    tree: &'a Tree<'a>,
    variables: WithheldVariables,
    /// Listed when first needed, as that takes a walk through the user's checkout.
    uncopied_files: OnceCell<UncopiedFiles>,
}

impl<'a> WithheldFinder<'a> {
    pub(super) fn new(executor: &'a SandboxExecutor<'a>, tree: &'a Tree<'a>) -> Result<Self> {
        let variables = WithheldVariables::of(executor)?;
        Ok(Self { executor, tree, variables, uncopied_files: OnceCell::new() })
    }

    /// The first withheld resource that a test refers to. `reason` is what its runner said, and
    /// `code` is the source that led to that.
    pub(super) fn find(&self, reason: &str, code: &str) -> Result<Option<WithheldResource>> {
        let text = format!("{reason}\n{code}");
        let words: BTreeSet<&str> = identifiers(&text).collect();
        if let Some(variable) = self.variables.find(&words) {
            return Ok(Some(variable));
        }
        if let Some(file) = self.find_file(&text, &words)? {
            return Ok(Some(file));
        }
        Ok(self.find_service(reason, code))
    }

    pub(super) fn find_variable(&self, words: &BTreeSet<&str>) -> Option<WithheldResource> {
        self.variables.find(words)
    }

    pub(super) fn find_service(&self, reason: &str, code: &str) -> Option<WithheldResource> {
        let text = format!("{reason}\n{code}");
        let sandbox = self.executor.launcher.sandbox;
        find_service(self.executor, reason, &text, &identifiers(&text).collect())
            .or_else(|| find_missing(sandbox, &text))
    }

    /// A withheld file that a line of `reason` calls missing.
    pub(super) fn find_missing_file(&self, reason: &str) -> Result<Option<WithheldResource>> {
        let lines: Vec<&str> = reason.lines().filter(|line| says_file_is_missing(line)).collect();
        if lines.is_empty() {
            return Ok(None);
        }
        self.find_file(&lines.join("\n"), &BTreeSet::new())
    }

    fn find_file(&self, text: &str, words: &BTreeSet<&str>) -> Result<Option<WithheldResource>> {
        let names = file_names(text);
        let uncopied_files =
            self.uncopied_files.get_or_init(|| UncopiedFiles::list(self.executor, self.tree));
        if let Some(file) = uncopied_files.find(&names, words) {
            return Ok(Some(file));
        }
        find_hidden_file(self.executor, &names, words)
    }

    /// Like [`Self::find`], for a skipped test. If the test is skipped always, or on some platform,
    /// its reason is only prose and is not searched.
    pub(super) fn find_for_skip(
        &self,
        reason: &str,
        code: &str,
    ) -> Result<Option<WithheldResource>> {
        let is_only_prose = catalog::is_unconditional_skip(code)
            || PLATFORM_CHECKS.iter().any(|check| code.contains(check));
        if !reason.is_empty() && is_only_prose {
            tracing::debug!("a skip is unconditional or for a platform, so its reason is ignored");
            return self.find("", &code.replace(reason, ""));
        }
        self.find(reason, code)
    }
}

fn says_file_is_missing(line: &str) -> bool {
    let line = line.to_lowercase();
    ["no such file", "enoent", "permission denied", "eacces"].iter().any(|sign| line.contains(sign))
}

fn file_names(text: &str) -> BTreeSet<&str> {
    let names = FILE_NAME.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
    names.map(|name| name.as_str()).collect()
}
