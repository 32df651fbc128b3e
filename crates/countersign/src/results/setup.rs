//! The results of the commands that set up and inspect the user's installation.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::Backend;
use countersign_core::exam::ExamStatus;
use countersign_core::registry::Model;
use countersign_core::routing::Route;
use countersign_core::{Error, ModelId};
use countersign_ledger::KeySource;
use countersign_models::adapter::Credential;
use countersign_run::check::CheckoutComparison;
use countersign_session::trust::Setting;
use schemars::JsonSchema;
use serde::Serialize;

/// What `setup` did to the registry.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum SetupStatus {
    NothingFound,
    Unchanged,
    Written,
    NotWritten,
}

/// The models that were found, and the files that were written.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SetupResult {
    pub(crate) status: SetupStatus,
    pub(crate) registry: PathBuf,
    /// The models that the registry did not have.
    pub(crate) models: Vec<Model>,
    /// The project's `countersign.toml`, if it was written.
    pub(crate) policy: Option<PathBuf>,
}

/// Whether a run could start.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum DoctorStatus {
    Ready,
    Blocked,
}

/// What a run would find.
#[derive(Serialize, JsonSchema)]
pub(crate) struct DoctorResult {
    pub(crate) status: DoctorStatus,
    /// Always null, as no run is started.
    pub(crate) run_dir: (),
    pub(crate) next: &'static [&'static str],
    pub(crate) blockers: Vec<Error>,
    pub(crate) sandbox: Option<SandboxView>,
    pub(crate) key: CurrentKey,
    pub(crate) models: Vec<ModelReadiness>,
    pub(crate) task: Option<TaskPreview>,
    /// With `--compare`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) comparison: Option<CheckoutComparison>,
}

/// The sandbox that a run would use.
#[derive(Serialize, JsonSchema)]
pub(crate) struct SandboxView {
    pub(crate) backend: Backend,
    pub(crate) gaps: Vec<String>,
    /// Each thing that a gate must not be able to do, with whether it was stopped.
    pub(crate) enforced: BTreeMap<String, bool>,
    /// The better back ends that cannot be used here, each with the reason.
    pub(crate) passed_over: Vec<String>,
    /// What tests lack on this machine, and how to get a full sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) remedy: Option<String>,
}

/// The supervision key's public name, and where the key comes from.
#[derive(Serialize, JsonSchema)]
pub(crate) struct CurrentKey {
    pub(crate) id: String,
    pub(crate) source: KeySource,
}

/// Whether a model could be called.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ModelReadiness {
    pub(crate) id: ModelId,
    pub(crate) family: Option<String>,
    pub(crate) available: bool,
    pub(crate) problem: Option<String>,
    /// Whether it is available and lacks no login or key.
    pub(crate) ready: bool,
    /// How well it audits.
    pub(crate) exam: ExamStatus,
    pub(crate) recipient: String,
    pub(crate) version: Option<String>,
    #[schemars(with = "Option<String>")]
    pub(crate) credential: Option<Credential>,
    /// How to get a credential, if none was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) advice: Option<String>,
}

/// How a task would be run.
#[derive(Serialize, JsonSchema)]
pub(crate) struct TaskPreview {
    pub(crate) artifact_root: PathBuf,
    pub(crate) test: Option<CommandLine>,
    pub(crate) supervisor: ModelId,
    pub(crate) route: Route,
}

/// Whether a project's settings are trusted.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum TrustStatus {
    Trusted,
    Untrusted,
    NothingToTrust,
    Revoked,
}

/// A project's settings that reach outside the sandbox.
#[derive(Serialize, JsonSchema)]
pub(crate) struct TrustResult {
    pub(crate) status: TrustStatus,
    pub(crate) project: PathBuf,
    /// Absent when trust is revoked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) settings: Option<Vec<Setting>>,
}

/// The public facts of the supervision key, and of those before it.
#[derive(Serialize, JsonSchema)]
pub(crate) struct KeyShowResult<'a> {
    pub(crate) id: &'a str,
    pub(crate) source: KeySource,
    pub(crate) dir: &'a Path,
    pub(crate) fingerprint: String,
    pub(crate) retired: Vec<RetiredKey>,
}

/// A key that has been replaced.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RetiredKey {
    pub(crate) id: String,
    pub(crate) fingerprint: String,
}

/// The public key that checks attestations.
#[derive(Serialize, JsonSchema)]
pub(crate) struct PublicKeyResult {
    pub(crate) id: String,
    pub(crate) fingerprint: String,
    pub(crate) pem: String,
}

/// The key that was retired, and its successor.
#[derive(Serialize, JsonSchema)]
pub(crate) struct KeyRotateResult {
    pub(crate) retired: String,
    /// Null if the key comes from the environment, where the user must set the new one.
    pub(crate) id: Option<String>,
    pub(crate) source: KeySource,
}

/// What was done to an agent's settings.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum HookStatus {
    Installed,
    Removed,
    Unchanged,
}

/// The settings file that a hook was put into or taken out of.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HookResult<'a> {
    pub(crate) status: HookStatus,
    pub(crate) settings: &'a Path,
    /// The command that the agent will call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) command: Option<&'a str>,
    /// The copy of what the file held before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) backup: Option<PathBuf>,
}

/// The settings file that our MCP server was put into.
#[derive(Serialize, JsonSchema)]
pub(crate) struct McpInstallResult<'a> {
    pub(crate) status: HookStatus,
    pub(crate) settings: &'a Path,
    /// The names of the variables that the agent will pass to the server.
    pub(crate) variables: Vec<String>,
    /// The copy of what the file held before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) backup: Option<PathBuf>,
}
