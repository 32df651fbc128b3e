//! Works out which commands make sense for a run now.

use std::fmt;

use countersign_core::Code;
use countersign_core::graph::NodeKind;
use countersign_core::registry::Model;
use countersign_core::state::{RunState, RunStatus};
use countersign_core::text::name;
use countersign_run::records::EarlierAction;
use countersign_session::Session;
use schemars::JsonSchema;
use serde::Serialize;

/// A command that takes a run further. It is written as it is typed.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum NextCommand {
    Plan,
    Route,
    Packet,
    Verify,
    Audit,
    Sign,
    Resume,
    Apply,
    Validate,
    #[serde(rename = "hold resolve")]
    ResolveHold,
    #[serde(rename = "action authorize")]
    AuthorizeAction,
    #[serde(rename = "action perform")]
    PerformAction,
    #[serde(rename = "key rotate")]
    RotateKey,
}

impl fmt::Display for NextCommand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&name(self))
    }
}

/// The worker as the current attempt reaches it, which `--adapter-config` can change.
pub(super) fn current_worker(state: &RunState) -> Option<&Model> {
    let routed = state.worker().ok()?;
    let attempt =
        if state.step() == NodeKind::Work { state.open_attempt() } else { state.attempt() };
    Some(attempt.map_or(routed, |attempt| &attempt.worker))
}

/// Lists the commands, the most apt first. `performed_before` holds the other runs that have
/// started this run's action.
pub(super) fn next_commands(
    state: &RunState,
    session: &Session,
    performed_before: &[EarlierAction],
) -> Vec<NextCommand> {
    if state.has_leaked(session.keys.key().id()) {
        return vec![NextCommand::RotateKey];
    }
    let mut commands = commands_for_step(state);
    for blocker in state.blockers() {
        let command = match blocker.code {
            Code::NoAuthority => NextCommand::AuthorizeAction,
            Code::NoDryRun => NextCommand::Resume,
            Code::HumanHold => NextCommand::ResolveHold,
            _ => continue,
        };
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    if state.status() == RunStatus::Pass && state.awaits_action() {
        // An authority does not cover a repeat that it did not know of.
        if performed_before.iter().all(|earlier| earlier.is_known_to(state)) {
            commands.insert(0, NextCommand::PerformAction);
        } else {
            commands.insert(0, NextCommand::AuthorizeAction);
        }
    }
    commands
}

fn commands_for_step(state: &RunState) -> Vec<NextCommand> {
    use NextCommand::{
        Apply, Audit, Packet, Plan, ResolveHold, Resume, Route, Sign, Validate, Verify,
    };

    let is_blocked_by = |code| state.blocker().is_some_and(|blocker| blocker.code == code);
    let person_supervises = state.setup().supervisor().is_ok_and(Model::is_manual);
    let person_works = current_worker(state).is_some_and(Model::is_manual);
    let has_landed = state.landing().is_some();
    match state.step() {
        NodeKind::Plan => vec![Plan, Resume],
        NodeKind::Route => vec![Route, Resume],
        NodeKind::Work if person_works && state.open_attempt().is_some() => vec![Verify],
        NodeKind::Work if person_works => vec![Packet, Verify],
        NodeKind::Work => vec![Packet, Resume],
        NodeKind::Gates if is_blocked_by(Code::HumanHold) => vec![ResolveHold],
        NodeKind::Gates => vec![Verify, Resume],
        NodeKind::Audit if is_blocked_by(Code::ChangedAfterGates) => vec![Verify, Resume],
        NodeKind::Audit if person_supervises => vec![Sign, Verify],
        NodeKind::Audit => vec![Audit, Resume, Verify],
        NodeKind::Pass if state.pass().is_none() => Vec::new(),
        NodeKind::Pass
            if state.applied() || (has_landed && !state.setup().kind().makes_a_branch()) =>
        {
            vec![Validate]
        }
        NodeKind::Pass if has_landed => vec![Apply, Validate],
        NodeKind::Pass | NodeKind::Retry | NodeKind::Exclude => vec![Resume],
        NodeKind::Blocked => Vec::new(),
    }
}
