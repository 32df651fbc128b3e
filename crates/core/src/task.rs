//! What the user asks for: the keys of a task file and of `countersign.toml`.
//!
//! Both are read as a [`TaskFile`]. [`TaskFile::resolve`] lays one over the other, and returns a
//! checked [`Task`].

use std::mem::take;
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::action::{Action, DEFAULT_HOLD};
use crate::budget::Budget;
use crate::command::CommandLine;
use crate::cycle::LoopFile;
pub use crate::grants::Grants;
use crate::grants::union;
use crate::research::CLAIMS_FILE;
use crate::scope::Scope;
use crate::visual::ImageSpec;
use crate::{Error, Result, text};

/// The name of a repository's policy file.
pub const POLICY_FILE: &str = "countersign.toml";

/// The words that mark unfinished work, unless the task names others.
const DEFAULT_MARKERS: [&str; 6] = ["TODO", "FIXME", "XXX", "todo!", "unimplemented!", "<<<<<<<"];
const DEFAULT_COMMAND_TIMEOUT_SECS: u64 = 1800;
const DEFAULT_WORKER_RETRIES: u32 = 2;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    #[default]
    Code,
    Visual,
    Research,
    ExternalAction,
}

/// A task as it is written, with every key optional.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TaskFile {
    pub objective: Option<String>,
    pub artifact_root: Option<PathBuf>,
    pub profile: Option<Profile>,
    pub criteria: Option<Vec<String>>,
    pub plan: Option<String>,
    pub plan_authors: Vec<String>,
    pub capabilities: Option<Vec<String>>,
    pub allow: Option<Vec<String>>,
    pub protect: Vec<String>,
    pub setup: Option<CommandLine>,
    pub test: Option<CommandLine>,
    pub commands: Option<Vec<CommandLine>>,
    pub clean_run: Option<bool>,
    pub command_timeout_secs: Option<u64>,
    pub required_files: Option<Vec<PathBuf>>,
    pub markers: Option<Vec<String>>,
    pub known_failures: Option<Vec<String>>,
    pub allow_test_changes: Option<Vec<String>>,
    pub allow_untested: Option<Vec<String>>,
    pub no_tests: Option<bool>,
    pub flag_lines_not_run: Option<bool>,
    pub no_acceptance_tests: Option<bool>,
    pub proof_timeout_secs: Option<u64>,
    pub held_out: Vec<PathBuf>,
    pub holds: Vec<String>,
    pub max_worker_retries: Option<u32>,
    pub budget: Budget,
    pub images: Option<Vec<ImageSpec>>,
    pub sources: Option<Vec<String>>,
    pub claims: Option<PathBuf>,
    pub action: Option<Action>,
    pub sandbox: Grants,
    #[serde(rename = "loop")]
    pub cycle: Option<LoopFile>,
}

/// A task with its defaults filled in and its values checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub objective: String,
    pub profile: Profile,
    pub criteria: Vec<String>,
    pub plan: Option<String>,
    pub plan_authors: Vec<String>,
    pub capabilities: Vec<String>,
    #[serde(default, skip_serializing_if = "Budget::is_unset")]
    pub budget: Budget,
    #[serde(flatten)]
    pub settings: GateSettings,
}

/// The part of a task that the gates enforce. It passes into the contract as it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateSettings {
    pub allow: Vec<String>,
    pub protect: Vec<String>,
    pub setup: Option<CommandLine>,
    pub test: Option<CommandLine>,
    pub commands: Vec<CommandLine>,
    /// Whether the commands must also pass in a fresh checkout. If it is not set, they must only
    /// when an earlier candidate has run in the gates' checkout.
    pub clean_run: Option<bool>,
    pub command_timeout_secs: u64,
    pub required_files: Vec<PathBuf>,
    pub markers: Vec<String>,
    pub known_failures: Vec<String>,
    pub allow_test_changes: Vec<String>,
    /// Patterns of the paths that need no test command to cover them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow_untested: Vec<String>,
    /// The user accepts work that no test command covers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_tests: bool,
    /// Changed lines that no test ran are a flag in `check` too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flag_lines_not_run: bool,
    /// The supervisor is not asked to write acceptance tests.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_acceptance_tests: bool,
    /// The time that the checks which build the proof may take together, on one candidate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof_timeout_secs: Option<u64>,
    /// Absolute paths of tests that only the gates see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_out: Vec<PathBuf>,
    pub holds: Vec<String>,
    pub max_worker_retries: u32,
    /// The images that the work must leave. If it is set, even to no images, images are judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<Vec<ImageSpec>>,
    /// Patterns for the files that a claim may quote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// The claims file. If it is set, claims are judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claims: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    pub sandbox: Grants,
}

impl GateSettings {
    /// The commands that must exit 0, the test command first.
    pub fn checks(&self) -> impl Iterator<Item = &CommandLine> {
        self.test.iter().chain(&self.commands)
    }

    /// Whether the work is judged as images, as claims or as an outside action.
    pub fn has_other_gates(&self) -> bool {
        self.images.is_some() || self.claims.is_some() || self.action.is_some()
    }
}

impl TaskFile {
    /// Fills the gaps from `defaults`, and checks the result. Protected paths, held-out tests, holds
    /// and grants add up instead, so that a task cannot drop those of the repository.
    pub fn resolve(mut self, mut defaults: Self) -> Result<Task> {
        let profile = self.profile.or(defaults.profile).unwrap_or_default();
        if defaults.profile.is_some_and(|default_profile| default_profile != profile) {
            // These defaults were meant for another kind of work.
            defaults.images = None;
            defaults.sources = None;
            defaults.claims = None;
            defaults.action = None;
        }

        let mut plan_authors = take(&mut self.plan_authors);
        if self.plan.is_none() {
            plan_authors = union(plan_authors, take(&mut defaults.plan_authors));
        }
        let objective = self.objective.take().or(defaults.objective.take()).unwrap_or_default();
        let capabilities = self.capabilities.take().or(defaults.capabilities.take());
        let task = Task {
            objective: objective.trim().to_owned(),
            profile,
            criteria: self.criteria.take().or(defaults.criteria.take()).unwrap_or_default(),
            plan: self.plan.take().or(defaults.plan.take()),
            plan_authors,
            capabilities: capabilities.unwrap_or_else(|| vec![text::name(&profile)]),
            budget: self.budget.or(defaults.budget),
            settings: self.into_gate_settings(defaults, profile),
        };
        task.check()?;
        Ok(task)
    }

    fn into_gate_settings(self, defaults: Self, profile: Profile) -> GateSettings {
        let mut images = self.images.or(defaults.images);
        if images.is_none() && profile == Profile::Visual {
            images = Some(Vec::new());
        }
        let sources = self.sources.or(defaults.sources).unwrap_or_default();
        let mut claims = self.claims.or(defaults.claims);
        if claims.is_none() && (profile == Profile::Research || !sources.is_empty()) {
            claims = Some(CLAIMS_FILE.into());
        }
        let action = self.action.or(defaults.action);
        // Starting from an empty list also drops the repeats within the defaults.
        let mut holds = union(Vec::new(), [defaults.holds, self.holds].concat());
        if action.is_some() && holds.is_empty() {
            holds.push(DEFAULT_HOLD.to_owned());
        }
        let timeout_secs = self.command_timeout_secs.or(defaults.command_timeout_secs);
        let markers = self.markers.or(defaults.markers);
        let allow_test_changes = self.allow_test_changes.or(defaults.allow_test_changes);
        let flag_lines_not_run = self.flag_lines_not_run.or(defaults.flag_lines_not_run);
        let no_acceptance_tests = self.no_acceptance_tests.or(defaults.no_acceptance_tests);
        let retries = self.max_worker_retries.or(defaults.max_worker_retries);
        GateSettings {
            allow: self.allow.or(defaults.allow).unwrap_or_default(),
            protect: union(defaults.protect, self.protect),
            setup: self.setup.or(defaults.setup),
            test: self.test.or(defaults.test),
            commands: self.commands.or(defaults.commands).unwrap_or_default(),
            clean_run: self.clean_run.or(defaults.clean_run),
            command_timeout_secs: timeout_secs.unwrap_or(DEFAULT_COMMAND_TIMEOUT_SECS),
            required_files: self.required_files.or(defaults.required_files).unwrap_or_default(),
            markers: markers.unwrap_or_else(|| DEFAULT_MARKERS.map(String::from).into()),
            known_failures: self.known_failures.or(defaults.known_failures).unwrap_or_default(),
            allow_test_changes: allow_test_changes.unwrap_or_default(),
            allow_untested: self.allow_untested.or(defaults.allow_untested).unwrap_or_default(),
            no_tests: self.no_tests.or(defaults.no_tests).unwrap_or_default(),
            flag_lines_not_run: flag_lines_not_run.unwrap_or_default(),
            no_acceptance_tests: no_acceptance_tests.unwrap_or_default(),
            proof_timeout_secs: self.proof_timeout_secs.or(defaults.proof_timeout_secs),
            held_out: union(defaults.held_out, self.held_out),
            holds,
            max_worker_retries: retries.unwrap_or(DEFAULT_WORKER_RETRIES),
            images,
            sources,
            claims,
            action,
            sandbox: defaults.sandbox.and(self.sandbox),
        }
    }
}

impl Task {
    /// Refuses values that parse but make no sense.
    fn check(&self) -> Result<()> {
        let settings = &self.settings;
        if self.objective.is_empty() {
            let hint = "Say what to do, as in `countersign run \"Fix the rounding\"`, or give the \
                        task file an `objective`.";
            return Err(Error::invalid("the task has no objective", hint));
        }
        self.check_profile()?;
        self.budget.check()?;
        for (key, items) in [
            ("criteria", &self.criteria),
            ("holds", &settings.holds),
            ("markers", &settings.markers),
        ] {
            if items.iter().any(|item| item.trim().is_empty()) {
                return Err(Error::invalid(format!("`{key}` has an empty item"), "Remove it."));
            }
        }
        if settings.command_timeout_secs == 0 {
            return Err(Error::invalid("`command_timeout_secs` is 0", "Give it at least 1."));
        }
        if settings.proof_timeout_secs == Some(0) {
            return Err(Error::invalid("`proof_timeout_secs` is 0", "Give it at least 1."));
        }
        let images = settings.images.iter().flatten().map(|image| &image.path);
        for path in settings.required_files.iter().chain(images).chain(&settings.claims) {
            if !stays_inside(path) {
                let path = path.display();
                let message = format!("the required file `{path}` is outside the project");
                return Err(Error::invalid(message, "Write it relative to the artifact root."));
            }
        }
        // The patterns are compiled here only to find those that are not valid.
        Scope::new(&settings.allow_untested, &[])
            .map_err(|error| error.within("`allow_untested`"))?;
        Scope::new(&settings.allow, &settings.protect)?;
        Ok(())
    }

    /// Checks the settings for images, claims and an outside action.
    fn check_profile(&self) -> Result<()> {
        let settings = &self.settings;
        for image in settings.images.iter().flatten() {
            image.check()?;
        }
        if settings.claims.is_some() && settings.sources.is_empty() {
            let hint = "Name the files that may be quoted, as in `sources = [\"sources/**\"]`.";
            return Err(Error::invalid("the task has no `sources` to check claims against", hint));
        }
        Scope::new(&settings.sources, &[]).map_err(|error| error.within("`sources`"))?;
        match &settings.action {
            Some(action) => action.check(),
            None if self.profile == Profile::ExternalAction => Err(Error::invalid(
                "the task has no `action`",
                "Add an [action] table with `name`, `account`, `dry_run` and `command`.",
            )),
            None => Ok(()),
        }
    }
}

/// Whether `path` is relative, names something, and never goes up.
pub fn stays_inside(path: &Path) -> bool {
    path.file_name().is_some()
        && path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(task: Value, defaults: Value) -> Result<Task> {
        let read = |value| serde_json::from_value::<TaskFile>(value).unwrap();
        read(task).resolve(read(defaults))
    }

    #[test]
    fn a_task_replaces_defaults_but_keeps_their_protections() {
        let task = check(
            json!({"objective": "x", "test": "mine", "protect": ["b"], "holds": []}),
            json!({"test": "theirs", "allow": ["src"], "protect": ["a"], "holds": ["legal"]}),
        );
        let settings = task.unwrap().settings;
        assert_eq!(settings.test.unwrap().argv(), ["mine"]);
        assert_eq!(settings.allow, ["src"]);
        assert_eq!(settings.protect, ["a", "b"]);
        assert_eq!(settings.holds, ["legal"]);
    }

    #[test]
    fn bad_values_are_named() {
        for (task, expected) in [
            (json!({"objective": " "}), "no objective"),
            (json!({"objective": "x", "required_files": ["../a"]}), "`../a` is outside"),
            (json!({"objective": "x", "criteria": [""]}), "`criteria` has an empty"),
            (json!({"objective": "x", "profile": "research"}), "no `sources`"),
            (json!({"objective": "x", "profile": "external-action"}), "no `action`"),
        ] {
            let error = check(task, json!({})).unwrap_err();
            assert!(error.message.contains(expected), "{error}");
        }
    }
}
