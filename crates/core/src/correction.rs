//! One thing that a gate or a reviewer tells the worker to fix.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::command::{CommandLine, Words};
use crate::reproduction::CommandTrial;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Correction {
    pub gate: String,
    pub artifact: String,
    pub evidence: String,
    pub correction: String,
    /// Only a team's reviewers give one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ObjectionKind>,
    /// A command that fails if the finding is right.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reproduction: Option<Words>,
}

impl Correction {
    /// The reproduction to run, if the finding has one that is a command line. No command can decide
    /// a question of scope.
    pub fn reproduction_command(&self) -> Option<CommandLine> {
        if self.kind == Some(ObjectionKind::Scope) {
            return None;
        }
        CommandLine::try_from(self.reproduction.clone()?).ok()
    }

    /// The finding with the output of its reproduction, for the worker that is to fix it.
    pub fn with_output_of(&self, command: &CommandLine, trial: &CommandTrial) -> Self {
        let evidence = format!("{}\n`{command}` must exit 0, but {}", self.evidence, trial.output);
        Self { evidence, ..self.clone() }
    }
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
