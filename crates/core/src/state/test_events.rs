//! Events for the state's tests, and a way to apply them as the controller does.

use super::State;
use crate::event::{Dispatch, Event, Landing};
use crate::fixtures::oid;
use crate::packet::{WorkReply, WorkStatus};
use crate::routing::Route;
use crate::{Digest, Result};

/// The state after `events`, each followed by the automatic events that it leads to.
pub(super) fn apply(mut state: State, events: &[Event]) -> Result<State> {
    for event in events {
        state = state.after(event)?;
        while let Some(next) = state.automatic() {
            state = state.after(&next)?;
        }
    }
    Ok(state)
}

pub(super) fn routed(worker: &str) -> Event {
    Event::Routed(Route { worker: Some(worker.parse().unwrap()), candidates: Vec::new() })
}

pub(super) fn dispatched(attempt: u32, worker: &str) -> Event {
    Event::Dispatched(Box::new(Dispatch {
        attempt,
        worker: worker.parse().unwrap(),
        adapter: None,
        prompt: Digest::of(""),
        key_exposed: false,
    }))
}

/// Finished work, in the tree whose id repeats the digit `tree`.
pub(super) fn worked(tree: char) -> Event {
    let reply = WorkReply { status: WorkStatus::Done, summary: "all tests pass".into() };
    Event::Worked { tree: oid(tree), reply }
}

pub(super) fn landed() -> Event {
    Event::Landed(Landing { branch: "b".into(), commit: oid('d'), attestation: None })
}
