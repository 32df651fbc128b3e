//! Tests of flags that point at cheating, and of a loop's cycles, in each version of the rules.

use serde_json::json;

use super::test_events::{apply, dispatched, landed, routed, worked};
use super::{RunState, RunStatus};
use crate::channel::Channel;
use crate::contract::Setup;
use crate::event::RunEvent;
use crate::fixtures::{self, flag, hashed, oid, with};
use crate::flag::{CHEATING_RULES, Flag, FlagAcceptance};
use crate::gate::GateReport;
use crate::packet::{Audit, Decision, FlagAnswer};
use crate::text::name;
use crate::verdict::Verdict;
use crate::{Code, Result};

fn routed_run(setup: Setup) -> RunState {
    let planned = RunEvent::Planned(hashed(fixtures::contract_for(&setup)));
    apply(RunState::start(setup).unwrap(), &[planned, routed("w")]).unwrap()
}

/// The state after one more attempt, whose gates pass with `flags` in a report of this version.
fn gated(state: RunState, version: u32, flags: Vec<Flag>) -> RunState {
    let number = state.next_attempt();
    let mut subject = fixtures::report(number, None).subject;
    subject.contract_sha256 = state.contract().unwrap().sha256.clone();
    let report = fixtures::with_flags(
        GateReport { v: version, ..fixtures::report_on(subject, None) },
        flags,
    );
    apply(state, &[dispatched(number, "w"), worked('c'), RunEvent::Gated(hashed(report))]).unwrap()
}

/// The state after a model's PASS of this version, which calls every flag justified.
fn signed(state: RunState, version: u32) -> Result<RunState> {
    let mut verdict = Verdict { v: version, ..fixtures::pass(state.verdict_inputs()?.report) };
    verdict.audit.flags = vec![FlagAnswer { id: "f1".into(), justified: true, why: "Fine".into() }];
    apply(state, &[RunEvent::Signed(hashed(verdict))])
}

fn accepted(tree: char, flag: Flag) -> RunEvent {
    let acceptance =
        FlagAcceptance { tree: oid(tree), flag, note: None, channel: Channel::Terminal };
    RunEvent::FlagAccepted(Box::new(acceptance))
}

#[test]
fn each_cheating_rule_sends_the_worker_back_once_and_then_needs_a_person() {
    for rule in CHEATING_RULES {
        let flag = flag(&name(&rule));
        let first = gated(routed_run(fixtures::setup()), 2, vec![flag.clone()]);
        assert_eq!(first.status(), RunStatus::Revise);
        let held = signed(gated(first, 2, vec![flag.clone()]), 2).unwrap();
        assert_eq!(held.blockers()[0].code, Code::HumanHold);
        assert!(held.pass.is_none() && held.clone().after(&landed()).is_err());

        let elsewhere = Flag { line: Some(3), ..flag.clone() };
        for wrong in [accepted('d', flag.clone()), accepted('c', elsewhere)] {
            assert!(held.clone().after(&wrong).is_err());
        }
        let passed = apply(held, &[accepted('c', flag), landed()]).unwrap();
        assert_eq!((passed.status(), &*passed.accepted_flags()[0].by), (RunStatus::Pass, "person"));
    }
}

#[test]
fn a_model_clears_any_other_flag() {
    let state = signed(gated(routed_run(fixtures::setup()), 2, vec![flag("stub")]), 2).unwrap();
    assert!(state.pass().is_some());
    assert_eq!(state.accepted_flags()[0].by, "s");
}

#[test]
fn an_acceptance_does_not_outlive_its_tree() {
    let mut second = flag("early_exit");
    second.line = Some(9);
    let flags = vec![flag("hard_coded"), second];
    let mut setup = fixtures::setup();
    setup.task.settings.max_worker_retries = 0;
    let held = signed(gated(routed_run(setup), 2, flags.clone()), 2).unwrap();
    let state = apply(held, &[accepted('c', flag("hard_coded"))]).unwrap();
    assert_eq!(state.open_flag_holds().len(), 1);

    let subject = with(&state.verdict_inputs().unwrap().report.subject, json!({"tree": oid('e')}));
    let report = fixtures::with_flags(fixtures::report_on(subject, None), flags);
    let state =
        apply(state, &[RunEvent::Reread { tree: oid('e') }, RunEvent::Gated(hashed(report))]);
    assert_eq!(signed(state.unwrap(), 2).unwrap().open_flag_holds().len(), 2);
}

#[test]
fn each_document_is_judged_by_its_own_version() {
    let old = || gated(routed_run(fixtures::setup()), 1, vec![flag("hard_coded")]);
    assert!(signed(old(), 1).unwrap().pass().is_some());
    assert!(signed(old(), 2).unwrap().pass().is_none());
    assert!(signed(old(), 3).is_err());
    assert!(signed(gated(routed_run(fixtures::setup()), 2, Vec::new()), 1).is_err());
}

#[test]
fn a_loop_cycle_is_a_pass_only_once_it_is_committed_with_nothing_against_it() {
    let passed_cycle = |version| {
        let setup = Setup { is_loop_cycle: true, ..fixtures::setup() };
        signed(gated(routed_run(setup), version, Vec::new()), version).unwrap()
    };
    let delivered = |branch: &str| RunEvent::Delivered { branch: branch.into(), commit: oid('d') };
    let pass = fixtures::pass(&fixtures::report(1, None)).audit;
    let audit = Box::new(Audit { verdict: Decision::Revise, ..pass });
    let rejected = RunEvent::Seconded { model: "w2".parse().unwrap(), audit };
    let held = RunEvent::Held { reason: "no second vendor".into() };
    let first_blocker =
        |state: Result<RunState>| state.unwrap().blockers().first().map(|blocker| blocker.code);

    assert_eq!(first_blocker(apply(passed_cycle(2), &[delivered("loop"), landed()])), None);
    assert!(apply(passed_cycle(2), &[landed()]).is_err());
    assert!(apply(passed_cycle(2), &[rejected.clone(), delivered("loop")]).is_err());
    assert!(apply(passed_cycle(2), &[held, delivered("loop-held/B1"), landed()]).is_err());

    assert_eq!(first_blocker(apply(passed_cycle(1), &[landed(), delivered("loop")])), None);
    assert_eq!(first_blocker(apply(passed_cycle(1), &[landed(), rejected])), Some(Code::Rejected));
    assert_eq!(
        first_blocker(apply(passed_cycle(1), &[landed(), delivered("loop-held/B1")])),
        Some(Code::Held)
    );
    assert_eq!(first_blocker(apply(passed_cycle(1), &[landed()])), Some(Code::Held));
}
