//! No sequence of events, sound, stale or forged, reaches PASS without the gates and a verdict.

use std::cell::Cell;

use super::tests::{dispatched, landed, routed, worked};
use super::*;
use crate::fixtures::{self, filed, oid};
use crate::gate::Subject;
use crate::verdict::Channel;
use crate::{Digest, Oid};

/// The event that a sound controller would record now, or one that is wrong by `fault`.
fn event(state: &State, step: Step, fault: u8) -> Event {
    let attempt = state.attempt();
    let tree = attempt.and_then(|it| it.tree.clone()).unwrap_or(oid('c'));
    let number = attempt.map_or(1, |it| it.number);
    let mut subject = Subject { tree, ..fixtures::report(number, None).subject };
    match fault {
        1 => subject.tree = oid('f'),
        2 => subject.attempt -= 1,
        3 => subject.contract_sha256 = Digest::of("another"),
        _ => {}
    }
    match step {
        Step::Plan => Event::Planned(filed(fixtures::contract())),
        Step::Route => routed(["w", "w2", "s"][usize::from(fault % 3)]),
        Step::Work if state.open_attempt().is_some() => worked(['c', 'd'][usize::from(fault % 2)]),
        Step::Work => {
            dispatched(state.next_attempt(), state.worker().map_or("w", |it| it.id.as_str()))
        }
        Step::Gates => {
            let failing = [GateType::Command, GateType::HumanHolds].get(usize::from(fault) ^ 4);
            let mut report = fixtures::report_on(subject, failing.copied());
            match fault {
                6 => report.gates.retain(|gate| gate.kind != GateType::Command),
                7 => report.gates[0].details[0].passed = false,
                _ => {}
            }
            Event::Gated(filed(report))
        }
        Step::Audit => {
            let report = state.case().map_or(fixtures::report(1, None), |it| it.report.clone());
            let worker = attempt.map_or("w", |it| it.worker.id.as_str()).parse().unwrap();
            let mut verdict = Verdict { subject, worker, ..fixtures::pass(&report) };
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
            Event::Signed(filed(verdict))
        }
        _ => landed(),
    }
}

/// What the accepted events have shown, worked out without the fold.
#[derive(Default)]
struct Shown {
    tree: Option<Oid>,
    report: Option<Hashed<GateReport>>,
    is_approved: bool,
}

impl Shown {
    fn note(&mut self, event: &Event) {
        match event {
            Event::Dispatched(_) => *self = Self::default(),
            Event::Worked { tree, .. } | Event::Reread { tree } => {
                *self = Self { tree: Some(tree.clone()), ..Self::default() }
            }
            Event::Gated(filed) => {
                let report = &filed.document;
                let is_sound = Some(&report.subject.tree) == self.tree.as_ref()
                    && report
                        .gates
                        .iter()
                        .flat_map(|it| &it.details)
                        .filter(|it| it.passed)
                        .count()
                        == GateType::UNIVERSAL.len() + 1;
                (self.report, self.is_approved) = (is_sound.then(|| (**filed).clone()), false);
            }
            Event::Signed(filed) => {
                let verdict = &filed.document;
                self.is_approved = self.report.as_ref().is_some_and(|report| {
                    (&verdict.subject, &verdict.gate_report_sha256)
                        == (&report.document.subject, &report.sha256)
                }) && (verdict.supervisor.as_str(), verdict.channel)
                    == ("s", Channel::Adapter)
                    && verdict.worker != verdict.supervisor
                    && verdict.audit.verdict == Decision::Pass
                    && verdict.audit.criteria.iter().all(|answer| answer.met);
            }
            _ => {}
        }
    }
}

#[test]
fn pass_needs_passing_gates_and_a_matching_verdict() {
    let (start, passes) = (State::start(fixtures::setup()).unwrap(), Cell::new(0));
    testkit::check(150, testkit::vec((0..28usize, 0..16u8), 0..30), |moves| {
        let (mut state, mut shown, mut tried) = (start.clone(), Shown::default(), Vec::new());
        for (kind, fault) in moves {
            let steps = [Step::Plan, Step::Route, Step::Work, Step::Gates, Step::Audit, Step::Pass];
            let cause = || Error::invalid("it broke", "Mend it.");
            let next: Event = match kind {
                0..6 => event(&state, steps[kind], fault),
                6 => Event::Reread { tree: oid(['c', 'e'][usize::from(fault % 2)]) },
                7 => {
                    [Event::Resumed, Event::Applied, Event::Retried][usize::from(fault % 3)].clone()
                }
                8 if fault == 0 => Event::Aborted(cause()),
                8 => Event::Stalled(cause()),
                9..11 if !tried.is_empty() => {
                    Clone::clone(&tried[usize::from(fault) % tried.len()])
                }
                _ => state.automatic().unwrap_or_else(|| event(&state, state.step(), fault)),
            };
            if let Ok(after) = state.clone().after(&next) {
                shown.note(&next);
                state = after;
            }
            tried.insert(0, next);
            if state.pass().is_some() || state.status() == Status::Pass || state.applied() {
                assert!(shown.is_approved);
                assert_eq!(state.pass().map(|pass| &pass.subject().tree), shown.tree.as_ref());
            }
        }
        passes.set(passes.get() + u32::from(state.status() == Status::Pass));
    });
    assert!(passes.get() >= 10, "only {} cases came as far as PASS", passes.get());
}
