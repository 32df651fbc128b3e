//! A setting that takes trust, and the uses of a project that need one.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// What a command does with a project. It is refused only for the settings that it would use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Use {
    /// Runs the gates' commands: `[sandbox]` and `held_out`.
    Gates,
    /// Runs the policy's `setup`.
    Setup,
    /// Starts a run with the policy's `[action]`.
    Action,
    /// Reads and writes the loop's files, and runs its oracle.
    Loop,
    /// Pushes and merges a cycle's commit.
    Publishing,
    /// Reads what the policy's commands name in the home folder. No command is refused for this:
    /// without trust, those paths stay hidden.
    NamedPaths,
}

impl Use {
    /// What a run uses.
    pub const RUN: &[Self] = &[Self::Gates, Self::Setup, Self::Action];
    /// What a cycle of the loop uses.
    pub const CYCLE: &[Self] = &[Self::Gates, Self::Setup, Self::Publishing];
    /// What the gates use, when they run the project's commands.
    pub const COMMANDS: &[Self] = &[Self::Gates, Self::Setup];
}

/// One setting of a policy that reaches outside the sandbox.
#[derive(Serialize, JsonSchema)]
pub struct Setting {
    pub(super) key: String,
    /// Paths in it are real ones, so that changing a link in the project changes the setting.
    pub(super) value: Value,
    #[serde(skip)]
    pub(super) used_for: Use,
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} = {}", self.key, self.value)
    }
}
