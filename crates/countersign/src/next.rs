//! Which commands make sense for a run now.

use countersign_core::Code;
use countersign_core::graph::Step;
use countersign_core::registry::Model;
use countersign_core::state::{State, Status};
use countersign_session::Session;

/// The worker as the attempt in hand reaches it, which `--adapter-config` can change.
pub(crate) fn current_worker(state: &State) -> Option<&Model> {
    let in_hand = if state.step() == Step::Work { state.open_attempt() } else { state.attempt() };
    state.worker().ok().map(|routed| in_hand.map_or(routed, |attempt| &attempt.worker))
}

pub(crate) fn next(state: &State, session: &Session) -> Vec<&'static str> {
    let blocked_by = |code| state.blocker().is_some_and(|blocker| blocker.code == code);
    let by_person = state.setup().supervisor().is_ok_and(Model::is_manual);
    let by_hand = current_worker(state).is_some_and(Model::is_manual);
    let mut next = match state.step() {
        _ if state.has_leaked(session.keys.key().id()) => return vec!["key rotate"],
        Step::Gates if blocked_by(Code::HumanHold) => vec!["hold resolve"],
        Step::Audit if blocked_by(Code::ChangedAfterGates) => vec!["verify", "resume"],
        Step::Plan => vec!["plan", "resume"],
        Step::Route => vec!["route", "resume"],
        Step::Work if by_hand && state.open_attempt().is_some() => vec!["verify"],
        Step::Work if by_hand => vec!["packet", "verify"],
        Step::Work => vec!["packet", "resume"],
        Step::Gates => vec!["verify", "resume"],
        Step::Audit if by_person => vec!["sign", "verify"],
        Step::Audit => vec!["audit", "resume", "verify"],
        Step::Pass if state.pass().is_none() => Vec::new(),
        Step::Pass
            if state.applied() || (state.landing().is_some() && state.setup().lands_apart()) =>
        {
            vec!["validate"]
        }
        Step::Pass if state.landing().is_some() => vec!["apply", "validate"],
        Step::Pass | Step::Retry | Step::Exclude => vec!["resume"],
        Step::Blocked => Vec::new(),
    };
    let for_rows = state.blockers().into_iter().filter_map(|blocker| match blocker.code {
        Code::NoAuthority => Some("action authorize"),
        Code::NoDryRun => Some("resume"),
        Code::HumanHold => Some("hold resolve"),
        _ => None,
    });
    for command in for_rows {
        if !next.contains(&command) {
            next.push(command);
        }
    }
    if state.status() == Status::Pass && state.awaits_action() {
        next.insert(0, "action perform");
    }
    next
}
