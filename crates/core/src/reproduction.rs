//! A command with which a reviewer shows a fault: it fails while the fault is there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::command::CommandLine;

/// How many of one reviewer's reproductions are run.
pub const MAX_REPRODUCTIONS: usize = 5;

/// How one command ended, in a copy of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CommandTrial {
    /// Whether the command exited 0. It is `None` if the command could not run or did not exit.
    pub passed: Option<bool>,
    pub timed_out: bool,
    pub output: String,
}

impl CommandTrial {
    /// Whether the command has failed or hung, and so must pass on any later work.
    pub fn shows_a_fault(&self) -> bool {
        self.passed == Some(false) || self.timed_out
    }
}

/// A reproduction, with how it ended on the work that it is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reproduction {
    pub command: CommandLine,
    pub trial: CommandTrial,
}
