//! What a team adds to a run and to its packets.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::command::CommandLine;
use crate::contract::Criterion;
use crate::flag::FlagAcceptance;
use crate::identity::Identity;
use crate::registry::Model;
use crate::{Oid, RunId};

/// A run's place in a team.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub team: RunId,
    pub step: String,
    pub duty: TeamRole,
    /// It must mend what fails on its base, and cannot leave that to another step.
    pub must_mend: bool,
    /// Commands that must exit 0 even if they fail on its base.
    pub must_pass: Vec<CommandLine>,
    /// The trees that earlier runs of this step were told to revise.
    pub rejected: Vec<Oid>,
    /// For work that is handed in finished: who made it.
    pub makers: Vec<Maker>,
    /// That work is the team's own, and no change that the user brought.
    pub is_built_here: bool,
    /// For its worker, and for its supervisor.
    pub work: Option<Handoff>,
    pub audit: Handoff,
    /// What a person has accepted in the team's earlier runs, on the very tree that this one checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flag_acceptances: Vec<FlagAcceptance>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TeamRole {
    Builder,
    Reviewer,
    Breaker,
    /// Its PASS is the team's.
    Verifier,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Maker {
    pub model: Model,
    /// What its receipts said was served.
    pub served: Vec<String>,
}

impl Maker {
    pub fn identity(&self) -> Identity {
        Identity::of(&self.model).also_called(&self.served)
    }
}

/// What every recipient is told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Handoff {
    pub goal: String,
    pub acceptance_criteria: Vec<String>,
    pub inputs: Vec<Input>,
    /// Empty for a recipient that may only read.
    pub write_scope: Vec<String>,
    pub constraints: Vec<String>,
    pub output_contract: String,
    pub validation: Vec<String>,
    pub known_uncertainties: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub what: String,
    pub paths: Vec<PathBuf>,
    /// The file or the patch itself, for a recipient that cannot open files.
    pub content: Option<String>,
}

/// What a reviewer's objection is about, which decides how it is settled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ObjectionKind {
    Fact,
    Requirement,
    #[serde(alias = "trade-off")]
    TradeOff,
    Risk,
    Scope,
}

/// Alternatives that have passed their gates. Nothing says who made which.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JudgeBody {
    pub rubric: Vec<Criterion>,
    pub alternatives: Vec<Entrant>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entrant {
    pub label: String,
    pub diff: String,
}

/// The highest score on one criterion of a rubric.
pub const TOP_SCORE: u8 = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProposeBody {
    /// What each model can do and how it has done, with no name.
    pub inventory: Vec<String>,
    pub test: Option<String>,
    pub files: Vec<String>,
    pub files_not_listed: usize,
}
