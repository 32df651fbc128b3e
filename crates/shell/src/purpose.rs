//! What a command is run for, which decides whether it may ignore a failure.

use countersign_core::command::CommandLine;
use countersign_core::task::GateSettings;

/// What a command's exit code is used for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The command judges a change. So `tests || true` must fail when the tests do.
    Check,
    /// The command does work, such as a setup or a shard, and may choose to ignore a failure.
    Work,
}

impl Purpose {
    /// The purpose of a command that runs under `settings`. One that they do not name is a check.
    pub fn of(command: &CommandLine, settings: &GateSettings) -> Self {
        let does_work = settings.setup.as_ref() == Some(command)
            || settings.action.as_ref().is_some_and(|action| action.command == *command);
        let is_check = settings.checks().any(|check| check == command);
        if does_work && !is_check { Self::Work } else { Self::Check }
    }
}
