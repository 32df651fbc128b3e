use super::*;
use crate::Digest;
use crate::event::Dispatch;
use crate::fixtures::{self, filed, oid};
use crate::gate::GateType;
use crate::packet::WorkStatus;
use crate::verdict::Channel;

fn check(setup: Setup, events: &[Event]) -> Result<State> {
    let mut state = State::start(setup)?;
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
    let (worker, prompt) = (worker.parse().unwrap(), Digest::of(""));
    Event::Dispatched(
        Dispatch { attempt, worker, adapter: None, prompt, key_exposed: false }.into(),
    )
}

pub(super) fn worked(tree: char) -> Event {
    let reply = WorkReply { status: WorkStatus::Done, summary: "all tests pass".into() };
    Event::Worked { tree: oid(tree), reply }
}

pub(super) fn landed() -> Event {
    Event::Landed(Landing { branch: "b".into(), commit: oid('d'), attestation: None })
}

fn opening() -> Vec<Event> {
    vec![Event::Planned(filed(fixtures::contract())), routed("w")]
}

fn attempt(attempt: u32, failing: Option<GateType>) -> Vec<Event> {
    let gated = Event::Gated(filed(fixtures::report(attempt, failing)));
    vec![dispatched(attempt, "w"), worked('c'), gated]
}

fn sound_run() -> Vec<Event> {
    let signed = Event::Signed(filed(fixtures::pass(&fixtures::report(1, None))));
    [opening(), attempt(1, None), vec![signed, landed()]].concat()
}

#[test]
fn pass_needs_every_event_in_its_place() {
    let events = sound_run();
    let passes = |events: &[Event]| {
        check(fixtures::setup(), events).is_ok_and(|state| state.status() == Status::Pass)
    };
    assert!(passes(&events));
    for at in 0..events.len() {
        let mut without = events.clone();
        without.remove(at);
        assert!(!passes(&without), "without event {at}");
        for other in 0..at {
            let mut swapped = events.clone();
            swapped.swap(at, other);
            assert!(!passes(&swapped), "with events {other} and {at} swapped");
        }
    }
}

#[test]
fn a_worker_is_excluded_when_its_retries_are_used_up() {
    let once = [opening(), attempt(1, Some(GateType::Command))].concat();
    let state = check(fixtures::setup(), &once).unwrap();
    assert_eq!((state.status(), state.step()), (Status::Revise, Step::Work));
    let twice = [once, attempt(2, Some(GateType::Command))].concat();
    let state = check(fixtures::setup(), &twice).unwrap();
    assert_eq!((state.step(), state.excluded().len()), (Step::Route, 1));
    assert!(state.after(&opening()[1]).is_err());
}

#[test]
fn a_contract_that_loosens_the_task_is_refused() {
    let loosenings: [fn(&mut Contract); 3] = [
        |contract| contract.terms.test = None,
        |contract| drop(contract.criteria.remove(0)),
        |contract| contract.objective = "Do nothing".into(),
    ];
    for loosen in loosenings {
        let mut contract = fixtures::contract();
        loosen(&mut contract);
        assert!(check(fixtures::setup(), &[Event::Planned(filed(contract))]).is_err());
    }
}

#[test]
fn reading_the_work_again_voids_the_gate_report() {
    let mut events = sound_run();
    events.insert(5, Event::Reread { tree: oid('e') });
    assert_eq!(check(fixtures::setup(), &events[..6]).unwrap().status(), Status::PendingGates);
    assert!(check(fixtures::setup(), &events).is_err());
}

#[test]
fn a_person_cannot_sign_for_a_model() {
    let mut verdict = fixtures::pass(&fixtures::report(1, None));
    verdict.channel = Channel::Terminal;
    let events = [opening(), attempt(1, None), vec![Event::Signed(filed(verdict))]].concat();
    assert!(check(fixtures::setup(), &events).is_err());
}

#[test]
fn max_visits_ends_a_loop() {
    let mut setup = fixtures::setup();
    setup.graph.nodes.get_mut("work").unwrap().max_visits = Some(1);
    let state = check(setup, &[opening(), attempt(1, Some(GateType::Command))].concat()).unwrap();
    assert_eq!(state.status(), Status::Blocked);
    assert!(state.blocker().unwrap().message.contains("`max_visits` of 1"));
}
