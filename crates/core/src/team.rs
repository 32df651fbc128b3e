//! The facts about a run's place in a team that its gates, its verdict and its packets depend on.
//!
//! They are stored in the run's first entry. How a team is planned and driven is not known here.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::command::CommandLine;
use crate::flag::FlagAcceptance;
use crate::identity::Identity;
use crate::registry::Model;
use crate::{Oid, RunId};

/// A run's place in a team.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TeamMembership {
    pub team: RunId,
    pub step: String,
    #[serde(rename = "duty")]
    pub role: TeamRole,
    /// The run must fix what fails on its base, and cannot leave that to another step.
    #[serde(rename = "must_mend")]
    pub must_fix_base_failures: bool,
    /// Commands that must exit 0 even if they fail on its base.
    pub must_pass: Vec<CommandLine>,
    /// The trees that earlier runs of this step were told to revise.
    pub rejected: Vec<Oid>,
    /// The models that made the work, if it is handed in finished.
    pub makers: Vec<ServedModel>,
    /// The finished work is the team's own, and no change that the user brought.
    pub is_built_here: bool,
    /// What the run's worker is told.
    pub work: Option<Handoff>,
    /// What the run's supervisor is told.
    pub audit: Handoff,
    /// What a person has accepted in the team's earlier runs, on the very tree that this one checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flag_acceptances: Vec<FlagAcceptance>,
}

/// What a run does for its team.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TeamRole {
    Builder,
    Reviewer,
    Breaker,
    /// The verifier's PASS is the team's.
    Verifier,
}

/// A model that has made some work, and so may not check it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ServedModel {
    #[serde(with = "crate::with_traits")]
    pub model: Model,
    /// The models that its receipts said were served.
    pub served: Vec<String>,
}

impl ServedModel {
    pub fn identity(&self) -> Identity {
        Identity::of(&self.model).also_called(&self.served)
    }
}

/// What each model in a team is told about its step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Handoff {
    pub goal: String,
    pub acceptance_criteria: Vec<String>,
    pub inputs: Vec<Input>,
    /// The patterns of the files that the recipient may change. It is empty for one that only reads.
    pub write_scope: Vec<String>,
    pub constraints: Vec<String>,
    pub output_contract: String,
    pub validation: Vec<String>,
    pub known_uncertainties: Vec<String>,
}

/// Something that a step is given to work from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub what: String,
    pub paths: Vec<PathBuf>,
    /// The file or the patch itself, for a recipient that cannot open files.
    pub content: Option<String>,
}
