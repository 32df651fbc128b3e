//! Works out whether a test is skipped, or fails, for want of something that the user has and
//! the sandbox keeps from the tests: a variable, a file or a service.

mod context;
mod files;
mod services;
mod undefined;
mod unreported;
mod untested;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::finding::Finding;
use countersign_core::task::GateSettings;
use countersign_core::{KEY_VARIABLE, Result};
use countersign_runners::{TestId, catalog};
use countersign_sandbox::looks_like_credential;

use self::context::Contexts;
pub(crate) use self::untested::{count_skipped, explain_failed_commands};
use crate::executor::sandboxed::SandboxExecutor;
use crate::suite::SuiteResult;
use crate::test_names::names_test;
use crate::tree::Tree;

/// Every shell sets these for itself.
const SHELL_VARIABLES: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];
const PLATFORMS: [&str; 5] =
    ["sys.platform", "os.name", "platform.system", "process.platform", "runtime.GOOS"];

/// Flags the tests that judged neither the base nor the change. `failing` are those that fail on
/// both sides without the user having accepted that.
pub(crate) fn flag_untested(
    executor: &SandboxExecutor,
    tree: &Tree,
    base: &SuiteResult,
    head: &SuiteResult,
    failing: &[TestId],
) -> Result<Vec<Finding>> {
    let mut findings = untested::untested_tests(executor, tree, base, head, failing)?;
    findings.extend(undefined::undefined_tests(executor, tree, &head.results)?);
    findings.extend(unreported::unreported_skips(executor, tree, head)?);
    Ok(findings)
}

/// Whether `known_failures` names this test or file. The `*` of `--allow-known-failures` accepts
/// only failures, and no skip.
fn accepts_skip(settings: &GateSettings, name: &str) -> bool {
    settings.known_failures.iter().any(|pattern| pattern != "*" && names_test(pattern, name))
}

/// Something that the tests did not get.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cause {
    /// What it is, as a clause: "the variable X is not passed to the tests".
    pub(crate) what: String,
    /// The one setting that would give it to them, as a sentence.
    pub(crate) setting: String,
}

/// What the user has and the tests of one tree do not.
pub(crate) struct Withheld<'a> {
    executor: &'a SandboxExecutor<'a>,
    tree: &'a Tree<'a>,
    variables: BTreeSet<String>,
    /// The files and folders of the user's checkout that are not in the copy, from its top.
    missing_files: OnceCell<Vec<PathBuf>>,
}

impl<'a> Withheld<'a> {
    pub(crate) fn new(executor: &'a SandboxExecutor<'a>, tree: &'a Tree<'a>) -> Result<Self> {
        let launcher = &executor.launcher;
        let any_command: CommandLine = ":".parse()?;
        let process = launcher.process(&executor.reused_copy, &any_command)?;
        let mut variables = BTreeSet::new();
        for name in launcher.host.names_from(&[""]) {
            let is_ours = name == KEY_VARIABLE || SHELL_VARIABLES.contains(&name);
            if !is_ours && launcher.host.var(name).is_some() && process.variable(name).is_none() {
                variables.insert(name.to_owned());
            }
        }
        Ok(Self { executor, tree, variables, missing_files: OnceCell::new() })
    }

    /// The first withheld thing that a test refers to. `reason` is what its runner said, and
    /// `code` is the source that led to that.
    pub(crate) fn cause(&self, reason: &str, code: &str) -> Result<Option<Cause>> {
        let text = format!("{reason}\n{code}");
        let words: BTreeSet<&str> =
            text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        if let Some(cause) = self.variable(&words) {
            return Ok(Some(cause));
        }
        if let Some(cause) = self.file(&text, &words)? {
            return Ok(Some(cause));
        }
        Ok(self.service(reason, &text, &words))
    }

    /// The same for a skipped test. If it is skipped always, or on some platform, its reason is
    /// only prose.
    pub(crate) fn cause_of_skip(&self, reason: &str, code: &str) -> Result<Option<Cause>> {
        let is_always = catalog::is_unconditional_skip(code);
        if !reason.is_empty() && (is_always || PLATFORMS.iter().any(|word| code.contains(word))) {
            return self.cause("", &code.replace(reason, ""));
        }
        self.cause(reason, code)
    }

    fn variable(&self, words: &BTreeSet<&str>) -> Option<Cause> {
        let names: Vec<&String> =
            self.variables.iter().filter(|name| words.contains(name.as_str())).collect();
        if names.is_empty() {
            let is_set_by_us =
                words.contains("CI") && self.executor.launcher.host.var("CI").is_none();
            return is_set_by_us.then(|| Cause {
                what: "Countersign sets the variable CI, which you have not set".into(),
                setting: "Start the `test` command with `env -u CI`.".into(),
            });
        }
        let place = if names.iter().any(|name| looks_like_credential(name)) {
            "in a task file or your config.toml"
        } else {
            "in countersign.toml or your config.toml"
        };
        Some(Cause {
            what: format!(
                "you have set {}, which the tests do not get",
                countersign_core::text::list(&names, 5)
            ),
            setting: format!("Set `env = {names:?}` under [sandbox], {place}."),
        })
    }
}
