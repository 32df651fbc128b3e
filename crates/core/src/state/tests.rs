//! Tests of the order of a run's events, and of the documents that they carry.

use super::test_events::{apply, dispatched, landed, routed, worked};
use super::{RunState, RunStatus};
use crate::Result;
use crate::channel::Channel;
use crate::contract::{Contract, Setup};
use crate::event::RunEvent;
use crate::fixtures::{self, hashed, oid};
use crate::gate::GateType;
use crate::graph::NodeKind;

fn replay(setup: Setup, events: &[RunEvent]) -> Result<RunState> {
    apply(RunState::start(setup)?, events)
}

fn planned_and_routed() -> Vec<RunEvent> {
    vec![RunEvent::Planned(hashed(fixtures::contract())), routed("w")]
}

/// The events of one attempt, up to a gate report in which `failing` fails.
fn attempt(attempt: u32, failing: Option<GateType>) -> Vec<RunEvent> {
    let gated = RunEvent::Gated(hashed(fixtures::report(attempt, failing)));
    vec![dispatched(attempt, "w"), worked('c'), gated]
}

fn passing_run() -> Vec<RunEvent> {
    let signed = RunEvent::Signed(hashed(fixtures::pass(&fixtures::report(1, None))));
    [planned_and_routed(), attempt(1, None), vec![signed, landed()]].concat()
}

#[test]
fn pass_needs_every_event_in_its_place() {
    let events = passing_run();
    let passes = |events: &[RunEvent]| {
        replay(fixtures::setup(), events).is_ok_and(|state| state.status() == RunStatus::Pass)
    };
    assert!(passes(&events));
    for index in 0..events.len() {
        let mut without = events.clone();
        without.remove(index);
        assert!(!passes(&without), "without event {index}");
        for other in 0..index {
            let mut swapped = events.clone();
            swapped.swap(index, other);
            assert!(!passes(&swapped), "with events {other} and {index} swapped");
        }
    }
}

#[test]
fn a_worker_is_excluded_when_its_retries_are_used_up() {
    let once = [planned_and_routed(), attempt(1, Some(GateType::Command))].concat();
    let state = replay(fixtures::setup(), &once).unwrap();
    assert_eq!((state.status(), state.step()), (RunStatus::Revise, NodeKind::Work));
    let twice = [once, attempt(2, Some(GateType::Command))].concat();
    let state = replay(fixtures::setup(), &twice).unwrap();
    assert_eq!((state.step(), state.excluded().len()), (NodeKind::Route, 1));
    assert!(state.after(&planned_and_routed()[1]).is_err());
}

#[test]
fn a_contract_that_loosens_the_task_is_refused() {
    let loosenings: [fn(&mut Contract); 3] = [
        |contract| contract.settings.test = None,
        |contract| drop(contract.criteria.remove(0)),
        |contract| contract.objective = "Do nothing".into(),
    ];
    for loosen in loosenings {
        let mut contract = fixtures::contract();
        loosen(&mut contract);
        assert!(replay(fixtures::setup(), &[RunEvent::Planned(hashed(contract))]).is_err());
    }
}

#[test]
fn reading_the_work_again_voids_the_gate_report() {
    let mut events = passing_run();
    events.insert(5, RunEvent::Reread { tree: oid('e') });
    assert_eq!(replay(fixtures::setup(), &events[..6]).unwrap().status(), RunStatus::PendingGates);
    assert!(replay(fixtures::setup(), &events).is_err());
}

#[test]
fn a_person_cannot_sign_for_a_model() {
    let mut verdict = fixtures::pass(&fixtures::report(1, None));
    verdict.channel = Channel::Terminal;
    let events =
        [planned_and_routed(), attempt(1, None), vec![RunEvent::Signed(hashed(verdict))]].concat();
    assert!(replay(fixtures::setup(), &events).is_err());
}

#[test]
fn max_visits_ends_a_loop() {
    let mut setup = fixtures::setup();
    setup.graph.nodes.get_mut("work").unwrap().max_visits = Some(1);
    let state =
        replay(setup, &[planned_and_routed(), attempt(1, Some(GateType::Command))].concat())
            .unwrap();
    assert_eq!(state.status(), RunStatus::Blocked);
    assert!(state.blocker().unwrap().message.contains("`max_visits` of 1"));
}
