//! Makes a command's output from a run's record, after the command's step.

use countersign_core::state::RunStatus;
use countersign_core::{Code, Result};
use countersign_run::records::RunRecord;

use super::summary::summarize;
use crate::config::Config;
use crate::output::CommandOutput;
use crate::results::run::RunResult;

/// The errors that leave a run valid and unchanged. They are part of a result, with exit code 1.
const REFUSALS: [Code; 5] = [
    Code::IllegalStep,
    Code::VerdictRefused,
    Code::Conflict,
    Code::AuthorityRefused,
    Code::ActionStarted,
];

/// What counts as a command's success.
#[derive(Clone, Copy)]
pub(crate) enum SuccessIs {
    Pass,
    ReadyForNextStep,
    /// No hold is left open, though a team or a loop may have yet to go on.
    NoOpenHold,
}

/// Shows a run after a step, which ended as `step` says.
pub(crate) fn show_run(
    config: &Config,
    record: &RunRecord,
    step: Result<()>,
    success: SuccessIs,
) -> Result<CommandOutput> {
    let mut result = RunResult::new(record, &config.session);
    match step {
        Ok(()) => {}
        Err(error) if REFUSALS.contains(&error.code) => result.refused = Some(error),
        Err(error) => return Err(error),
    }
    let is_success = match success {
        SuccessIs::Pass => result.is_on_track() && result.status == RunStatus::Pass,
        SuccessIs::ReadyForNextStep => result.is_on_track(),
        SuccessIs::NoOpenHold => {
            result.refused.is_none() && result.holds.iter().all(|hold| hold.resolved)
        }
    };
    Ok(CommandOutput::new(&result, summarize(&result)).succeeds_if(is_success))
}
