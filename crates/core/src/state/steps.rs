//! The events of a run's main path: planning, routing, work, the gates and the verdict.
//!
//! A handler checks that its event is due and is about the current work, records it, and takes
//! the graph's edge for its outcome.

use super::{Attempt, RunState, Transition};
use crate::channel::Channel;
use crate::contract::Contract;
use crate::correction::Correction;
use crate::event::{Dispatch, Hashed};
use crate::gate::{GateReport, GateType, Subject};
use crate::graph::{NodeKind, StepOutcome};
use crate::packet::{Decision, Revision, RevisionSource, WorkReply, WorkStatus};
use crate::purpose::Purpose;
use crate::routing::Route;
use crate::text::{list, name, shorten};
use crate::verdict::Verdict;
use crate::{Code, Error, Oid, Result};

/// The hint of every cause that can end a run for good.
const START_AGAIN: &str = "Every attempt is kept. Deal with the cause, then start a new run.";

impl RunState {
    /// Takes the current node's edge for `outcome`, which a checked graph is sure to have. `cause`
    /// is what the user will be told if the run ends there.
    pub(super) fn follow(&mut self, outcome: StepOutcome, cause: Option<Error>) {
        let nodes = &self.setup.graph.nodes;
        let to = nodes[&self.node].on[&outcome].clone();
        self.cause = cause;
        self.reusable_replies.clear();

        let earlier_visits = self.path.iter().filter(|edge| edge.to == to).count();
        if let Some(limit) = nodes[&to].max_visits
            && earlier_visits >= limit as usize
        {
            let mut message = format!("the node `{to}` has had its `max_visits` of {limit}");
            if let Some(cause) = &self.cause {
                message += &format!("; {cause}");
            }
            self.cause = Some(Error::new(Code::GraphEnded, message, START_AGAIN));
            self.is_cut_short = true;
        }

        let from = std::mem::replace(&mut self.node, to.clone());
        self.path.push(Transition { from, outcome, to });
    }

    fn attempt_mut(&mut self) -> Result<&mut Attempt> {
        match self.attempts.len().checked_sub(1) {
            Some(last) => Ok(&mut self.attempts[last]),
            None => Err(self.illegal_step("there is no attempt")),
        }
    }

    pub(super) fn on_planned(&mut self, contract: &Hashed<Contract>) -> Result<()> {
        self.expect(NodeKind::Plan)?;
        self.ensure(contract.document.satisfies(&self.setup), "the contract loosens the task")?;
        self.contract = Some(contract.clone());
        self.follow(StepOutcome::Planned, None);
        Ok(())
    }

    pub(super) fn on_routed(&mut self, route: &Route) -> Result<()> {
        self.expect(NodeKind::Route)?;
        self.route = Some(route.clone());
        let Some(worker) = &route.worker else {
            self.worker = None;
            let mut no_worker = route.nobody();
            if let Some(last_failure) = self.cause.take() {
                no_worker.message = format!("{last_failure}, and {}", no_worker.message);
            }
            self.follow(StepOutcome::Nobody, Some(no_worker));
            return Ok(());
        };

        self.setup.registry.get(worker)?;
        let is_barred = *worker == self.setup.supervisor || self.excluded.contains_key(worker);
        self.ensure(!is_barred, "the supervisor or an excluded model cannot work")?;
        self.ensure(self.setup.rival.as_ref() != Some(worker), "the rival cannot be the worker")?;
        if self.worker.as_ref() != Some(worker) {
            // A new worker starts from the base, where the last corrections would mean nothing.
            self.revision = None;
        }
        self.worker = Some(worker.clone());
        self.follow(StepOutcome::Routed, None);
        Ok(())
    }

    pub(super) fn on_dispatched(&mut self, dispatch: &Dispatch) -> Result<()> {
        self.expect(NodeKind::Work)?;
        self.ensure(!self.awaits_rival(), "the rival works first")?;
        let mut worker = self.worker()?.clone();
        let is_expected = dispatch.worker == worker.id && dispatch.attempt == self.next_attempt();
        self.ensure(is_expected, "the packet is for another worker or attempt")?;
        if let Some(adapter) = &dispatch.adapter {
            worker.adapter = adapter.clone();
        }

        // A packet that is sent again replaces the open attempt, but cannot undo an exposure.
        let replaced = self.attempts.pop_if(|attempt| attempt.is_open());
        let was_key_exposed = replaced.is_some_and(|attempt| attempt.key_exposed);
        self.attempts.push(Attempt {
            number: dispatch.attempt,
            worker,
            key_exposed: dispatch.key_exposed || was_key_exposed,
            edited_outside: false,
            sent_back_for: Vec::new(),
            tree: None,
            reply: None,
            report: None,
            verdict: None,
        });
        self.pass = None;
        self.forget_action_approvals();
        Ok(())
    }

    pub(super) fn on_worked(&mut self, tree: &Oid, reply: &WorkReply) -> Result<()> {
        self.expect(NodeKind::Work)?;
        self.ensure(self.open_attempt().is_some(), "no packet was sent")?;
        self.revision = None;
        let attempt = self.attempt_mut()?;
        attempt.tree = Some(tree.clone());
        attempt.reply = Some(reply.clone());
        match reply.status {
            WorkStatus::Done => self.follow(StepOutcome::Done, None),
            WorkStatus::Blocked => {
                let message = format!("`{}` cannot go on: {}", attempt.worker.id, reply.summary);
                let cause = Error::new(Code::WorkerBlocked, message, START_AGAIN);
                self.follow(StepOutcome::Blocked, Some(cause));
            }
        }
        Ok(())
    }

    /// Goes back to the node that the finished work led to, as if `tree` had just been handed in.
    pub(super) fn on_reread(&mut self, tree: &Oid) -> Result<()> {
        const NO_WORK: &str = "there is no work to read";
        self.ensure(self.can_reread(), NO_WORK)?;
        let Some(done) = self.path.iter().rposition(|edge| edge.outcome == StepOutcome::Done)
        else {
            return Err(self.illegal_step(NO_WORK));
        };
        self.path.truncate(done + 1);
        self.node = self.path[done].to.clone();
        self.reusable_replies.clear();
        self.pass = None;
        self.landing = None;
        self.applied = false;

        let attempt = self.attempt_mut()?;
        let has_changed = attempt.tree.as_ref() != Some(tree);
        if has_changed && !attempt.worker.is_manual() {
            attempt.edited_outside = true;
        }
        attempt.tree = Some(tree.clone());
        attempt.report = None;
        attempt.verdict = None;
        if has_changed {
            self.forget_action_approvals();
        }
        Ok(())
    }

    pub(super) fn on_gated(&mut self, hashed: &Hashed<GateReport>) -> Result<()> {
        self.expect(NodeKind::Gates)?;
        let report = &hashed.document;
        let is_current = self.is_current_work(&report.subject)?;
        self.ensure(is_current, "the gate report is about something else")?;
        self.ensure(report.is_consistent(), "the gate report contradicts itself")?;

        self.attempt_mut()?.report = Some(hashed.clone());
        self.pass = None;
        self.shown_pictures.clear();
        self.gate_millis = self.gate_millis.saturating_add(report.millis);
        self.action_progress.dry_run_expired = false;

        let mut findings = report.findings();
        let (kinds, flag_findings): (_, Vec<_>) =
            self.flags_to_send_back(report).into_iter().unzip();
        self.attempt_mut()?.sent_back_for = kinds;
        findings.extend(flag_findings);

        if let Some(gate) = report.failed().find(|gate| gate.kind == GateType::RoleSeparation) {
            let why = list(gate.details.iter().map(|observation| &observation.text), 1);
            self.follow(
                StepOutcome::SameModel,
                Some(Error::new(Code::SameModel, why, START_AGAIN)),
            );
        } else if !findings.is_empty() {
            self.fail_gates(report.subject.attempt, findings);
        } else if let Some(blocker) = self.task_hold_blocker() {
            self.stall = Some(blocker);
        } else {
            self.ensure(report.passed, "a gate failed without saying why")?;
            self.follow(StepOutcome::Passed, None);
        }
        Ok(())
    }

    /// Whether `subject` names this run, its contract, and the current attempt with its tree.
    fn is_current_work(&self, subject: &Subject) -> Result<bool> {
        Ok(subject.run == self.setup.run
            && subject.contract_sha256 == self.contract()?.sha256
            && self.attempt().is_some_and(|attempt| {
                attempt.number == subject.attempt && attempt.tree.as_ref() == Some(&subject.tree)
            }))
    }

    /// Keeps `findings` for the worker's next attempt, and takes the edge for failed gates.
    fn fail_gates(&mut self, attempt: u32, findings: Vec<Correction>) {
        let failures =
            findings.iter().map(|finding| format!("{} ({})", finding.gate, finding.artifact));
        let message = format!("attempt {attempt} failed the gates: {}", list(failures, 5));
        self.revision = Some(Revision { attempt, source: RevisionSource::Gates, findings });
        self.follow(StepOutcome::Failed, Some(Error::new(Code::GraphEnded, message, START_AGAIN)));
    }

    pub(super) fn on_signed(&mut self, hashed: &Hashed<Verdict>) -> Result<()> {
        self.expect(NodeKind::Audit)?;
        let verdict = &hashed.document;
        // A person signs only for a manual supervisor, and a model only for one that is not.
        let is_by_a_person = verdict.channel != Channel::Adapter;
        let has_right_parties = is_by_a_person == self.setup.supervisor()?.is_manual()
            && self.attempt().is_some_and(|attempt| attempt.worker.id == verdict.worker);
        let refusal = "the verdict is not the pinned supervisor's on this worker";
        self.ensure(has_right_parties, refusal)?;
        self.check_auditor(self.last_supervisor_reply(Purpose::AUDIT))?;

        self.pass = self.verdict_inputs()?.judge(verdict)?;
        self.attempt_mut()?.verdict = Some(hashed.clone());
        self.follow_verdict(verdict);
        Ok(())
    }

    /// The findings of a REVISE with the output of their reproductions, and the cases that it upholds.
    fn findings_for_worker(&self, verdict: &Verdict) -> Vec<Correction> {
        let mut findings = Vec::new();
        for finding in &verdict.audit.findings {
            let command = finding.reproduction_command();
            match verdict.reproductions.iter().find(|each| Some(&each.command) == command.as_ref())
            {
                Some(each) => findings.push(finding.with_output_of(&each.command, &each.trial)),
                None => findings.push(finding.clone()),
            }
        }
        if let Ok(inputs) = self.verdict_inputs() {
            findings.extend(verdict.audit.upheld_cases(inputs.report));
        }
        findings
    }

    fn follow_verdict(&mut self, verdict: &Verdict) {
        let audit = &verdict.audit;
        match audit.verdict {
            Decision::Pass => self.follow(StepOutcome::Pass, None),
            Decision::Revise => {
                let attempt = verdict.subject.attempt;
                let findings = self.findings_for_worker(verdict);
                let corrections =
                    list(findings.iter().map(|finding| shorten(&finding.correction, 200)), 3);
                let message =
                    format!("attempt {attempt} got {}: {corrections}", name(&audit.verdict));
                self.revision =
                    Some(Revision { attempt, source: RevisionSource::Supervisor, findings });
                let cause = Error::new(Code::GraphEnded, message, START_AGAIN);
                self.follow(StepOutcome::Revise, Some(cause));
            }
            Decision::Blocked => {
                let blocker = audit.named_blocker().unwrap_or_default();
                let message = format!("`{}` blocked the run: {blocker}", verdict.supervisor);
                let cause = Error::new(Code::SupervisorBlocked, message, START_AGAIN);
                self.follow(StepOutcome::Blocked, Some(cause));
            }
        }
    }
}
