//! Events for the state's tests, and a way to apply them as the controller does.

use super::RunState;
use crate::event::{Dispatch, Landing, RunEvent};
use crate::fixtures::oid;
use crate::packet::{WorkReply, WorkStatus};
use crate::routing::Route;
use crate::{Digest, Result};

/// The state after `events`, each followed by the automatic events that it leads to.
pub(super) fn apply(mut state: RunState, events: &[RunEvent]) -> Result<RunState> {
    for event in events {
        state = state.after(event)?;
        while let Some(next) = state.automatic_event() {
            state = state.after(&next)?;
        }
    }
    Ok(state)
}

pub(super) fn routed(worker: &str) -> RunEvent {
    RunEvent::Routed(Route { worker: Some(worker.parse().unwrap()), candidates: Vec::new() })
}

pub(super) fn dispatched(attempt: u32, worker: &str) -> RunEvent {
    RunEvent::Dispatched(Box::new(Dispatch {
        attempt,
        worker: worker.parse().unwrap(),
        adapter: None,
        prompt: Digest::of(""),
        key_exposed: false,
    }))
}

/// Finished work, in the tree whose id repeats the digit `tree`.
pub(super) fn worked(tree: char) -> RunEvent {
    let reply = WorkReply { status: WorkStatus::Done, summary: "all tests pass".into() };
    RunEvent::Worked { tree: oid(tree), reply }
}

pub(super) fn landed() -> RunEvent {
    RunEvent::Landed(Landing { branch: "b".into(), commit: oid('d'), attestation: None })
}
