//! No sequence of events, correct, stale or forged, reaches PASS without the gates and a verdict.
//!
//! A case is a list of moves. A move is two random numbers: `kind` picks the sort of event, and
//! `fault` picks what is wrong with it. Most values of `fault` leave the event correct.

use std::cell::Cell;

use super::test_events::{dispatched, landed, routed, worked};
use super::{RunState, RunStatus};
use crate::channel::Channel;
use crate::event::{Hashed, RunEvent};
use crate::fixtures::{self, hashed, oid};
use crate::gate::{GateReport, GateType, Subject};
use crate::graph::NodeKind;
use crate::packet::Decision;
use crate::verdict::Verdict;
use crate::{Digest, Error, Oid};

#[test]
fn pass_needs_passing_gates_and_a_matching_verdict() {
    let start = RunState::start(fixtures::setup()).unwrap();
    let passes = Cell::new(0);
    testkit::check(150, testkit::vec((0..28usize, 0..16u8), 0..30), |moves| {
        let mut state = start.clone();
        let mut oracle = Oracle::default();
        let mut tried = Vec::new();
        for (kind, fault) in moves {
            let event = event_for_move(&state, &tried, kind, fault);
            if let Ok(next) = state.clone().after(&event) {
                oracle.record(&event);
                state = next;
            }
            tried.insert(0, event);
            if state.pass().is_some() || state.status() == RunStatus::Pass || state.applied() {
                assert!(oracle.is_approved);
                assert_eq!(state.pass().map(|pass| &pass.subject().tree), oracle.tree.as_ref());
            }
        }
        if state.status() == RunStatus::Pass {
            passes.set(passes.get() + 1);
        }
    });
    assert!(passes.get() >= 10, "only {} cases came as far as PASS", passes.get());
}

fn pick<T: Clone>(choices: &[T], number: u8) -> T {
    choices[usize::from(number) % choices.len()].clone()
}

/// Most kinds give the event that is due, so that many cases get as far as PASS. The others give
/// one out of turn, an interruption, or one of those `tried` before.
fn event_for_move(state: &RunState, tried: &[RunEvent], kind: usize, fault: u8) -> RunEvent {
    let steps = [
        NodeKind::Plan,
        NodeKind::Route,
        NodeKind::Work,
        NodeKind::Gates,
        NodeKind::Audit,
        NodeKind::Pass,
    ];
    let cause = Error::invalid("it broke", "Fix it.");
    match kind {
        0..6 => event_for_step(state, steps[kind], fault),
        6 => RunEvent::Reread { tree: oid(pick(&['c', 'e'], fault)) },
        7 => pick(&[RunEvent::Resumed, RunEvent::Applied, RunEvent::Retried], fault),
        8 if fault == 0 => RunEvent::Aborted(cause),
        8 => RunEvent::Stalled(cause),
        9..11 if !tried.is_empty() => pick(tried, fault),
        _ => state.automatic_event().unwrap_or_else(|| event_for_step(state, state.step(), fault)),
    }
}

fn event_for_step(state: &RunState, step: NodeKind, fault: u8) -> RunEvent {
    match step {
        NodeKind::Plan => RunEvent::Planned(hashed(fixtures::contract())),
        NodeKind::Route => routed(pick(&["w", "w2", "s"], fault)),
        NodeKind::Work if state.open_attempt().is_some() => worked(pick(&['c', 'd'], fault)),
        NodeKind::Work => {
            let worker = state.worker().map_or("w", |worker| worker.id.as_str());
            dispatched(state.next_attempt(), worker)
        }
        NodeKind::Gates => RunEvent::Gated(hashed(report(state, fault))),
        NodeKind::Audit => RunEvent::Signed(hashed(verdict(state, fault))),
        _ => landed(),
    }
}

fn subject(state: &RunState, fault: u8) -> Subject {
    let attempt = state.attempt();
    let tree = attempt.and_then(|attempt| attempt.tree.clone()).unwrap_or(oid('c'));
    let number = attempt.map_or(1, |attempt| attempt.number);
    let mut subject = Subject { tree, ..fixtures::report(number, None).subject };
    match fault {
        1 => subject.tree = oid('f'),
        2 => subject.attempt -= 1,
        3 => subject.contract_sha256 = Digest::of("another"),
        _ => {}
    }
    subject
}

fn report(state: &RunState, fault: u8) -> GateReport {
    let failing = match fault {
        4 => Some(GateType::Command),
        5 => Some(GateType::HumanHolds),
        _ => None,
    };
    let mut report = fixtures::report_on(subject(state, fault), failing);
    match fault {
        6 => report.gates.retain(|gate| gate.kind != GateType::Command),
        7 => report.gates[0].details[0].passed = false,
        _ => {}
    }
    report
}

fn verdict(state: &RunState, fault: u8) -> Verdict {
    let report = match state.verdict_inputs() {
        Ok(inputs) => inputs.report.clone(),
        Err(_) => fixtures::report(1, None),
    };
    let worker = state.attempt().map_or("w", |attempt| attempt.worker.id.as_str());
    let mut verdict = Verdict {
        subject: subject(state, fault),
        worker: worker.parse().unwrap(),
        ..fixtures::pass(&report)
    };
    match fault {
        4 => verdict.gate_report_sha256 = Digest::of("another"),
        5 => verdict.supervisor = "w2".parse().unwrap(),
        6 => verdict.channel = Channel::Script,
        7 => verdict.audit.criteria[0].met = false,
        8 => verdict.audit.verdict = Decision::Blocked,
        9 => {
            verdict.audit.verdict = Decision::Revise;
            verdict.audit.findings.push(fixtures::finding("Round half up."));
        }
        _ => {}
    }
    verdict
}

/// What the accepted events have proved, worked out without [`RunState`].
#[derive(Default)]
struct Oracle {
    tree: Option<Oid>,
    /// The latest gate report, if it is about `tree` and every gate ran and passed.
    passing_report: Option<Hashed<GateReport>>,
    is_approved: bool,
}

impl Oracle {
    fn record(&mut self, event: &RunEvent) {
        match event {
            RunEvent::Dispatched(_) => *self = Self::default(),
            RunEvent::Worked { tree, .. } | RunEvent::Reread { tree } => {
                *self = Self { tree: Some(tree.clone()), ..Self::default() }
            }
            RunEvent::Gated(report) => {
                self.is_approved = false;
                self.passing_report = None;
                if self.is_passing(&report.document) {
                    self.passing_report = Some(Hashed::clone(report));
                }
            }
            RunEvent::Signed(verdict) => self.is_approved = self.approves(&verdict.document),
            _ => {}
        }
    }

    fn is_passing(&self, report: &GateReport) -> bool {
        let observations = report.gates.iter().flat_map(|gate| &gate.details);
        let passed = observations.filter(|observation| observation.passed).count();
        // The fixture has one observation for each universal gate, and one for its command.
        Some(&report.subject.tree) == self.tree.as_ref() && passed == GateType::UNIVERSAL.len() + 1
    }

    fn approves(&self, verdict: &Verdict) -> bool {
        let Some(report) = &self.passing_report else { return false };
        verdict.subject == report.document.subject
            && verdict.gate_report_sha256 == report.sha256
            && verdict.supervisor.as_str() == "s"
            && verdict.channel == Channel::Adapter
            && verdict.worker != verdict.supervisor
            && verdict.audit.verdict == Decision::Pass
            && verdict.audit.criteria.iter().all(|answer| answer.met)
    }
}
