//! The events that take a run along an edge of its graph.

use super::{Attempt, State, Transition};
use crate::event::{Dispatch, Hashed};
use crate::gate::{GateReport, GateType};
use crate::graph::{Outcome, Step};
use crate::packet::{Decision, Objector, Purpose, Revision, WorkReply, WorkStatus};
use crate::routing::Route;
use crate::text::{list, name, shorten};
use crate::verdict::{Channel, Verdict};
use crate::{Code, Error, Oid, Result};

const START_AGAIN: &str = "Every attempt is kept. Deal with the cause, then start a new run.";

impl State {
    fn current(&mut self) -> Result<&mut Attempt> {
        let none = self.illegal("there is no attempt");
        self.attempts.last_mut().ok_or(none)
    }

    /// Takes the graph's edge for `outcome`. A checked graph has it.
    pub(super) fn follow(&mut self, outcome: Outcome, cause: Option<Error>) {
        let nodes = &self.setup.graph.nodes;
        let to = nodes[&self.node].on[&outcome].clone();
        let earlier = self.path.iter().filter(|taken| taken.to == to).count();
        self.cause = cause;
        self.answered.clear();
        if let Some(limit) = nodes[&to].max_visits.filter(|limit| earlier >= *limit as usize) {
            let last = self.cause.take().map(|cause| format!("; {cause}")).unwrap_or_default();
            let message = format!("the node `{to}` has had its `max_visits` of {limit}{last}");
            self.cause = Some(Error::new(Code::GraphEnded, message, START_AGAIN));
            self.overrun = true;
        }
        let from = std::mem::replace(&mut self.node, to.clone());
        self.path.push(Transition { from, outcome, to });
    }

    pub(super) fn routed(&mut self, route: &Route) -> Result<()> {
        self.expect(Step::Route)?;
        self.route = Some(route.clone());
        let Some(id) = &route.worker else {
            self.worker = None;
            let mut nobody = route.nobody();
            if let Some(last) = self.cause.take() {
                nobody.message = format!("{last}, and {}", nobody.message);
            }
            self.follow(Outcome::Nobody, Some(nobody));
            return Ok(());
        };
        self.setup.registry.get(id)?;
        let barred = *id == self.setup.supervisor || self.excluded.contains_key(id);
        self.ensure(!barred, "the supervisor or an excluded model cannot work")?;
        // A new worker starts from the base, where the last findings would mean nothing.
        if self.worker.replace(id.clone()).as_ref() != Some(id) {
            self.revision = None;
        }
        self.follow(Outcome::Routed, None);
        Ok(())
    }

    pub(super) fn dispatched(&mut self, dispatch: &Dispatch) -> Result<()> {
        self.expect(Step::Work)?;
        let mut worker = self.worker()?.clone();
        let expected = dispatch.worker == worker.id && dispatch.attempt == self.next_attempt();
        self.ensure(expected, "the packet is for another worker or attempt")?;
        if let Some(adapter) = &dispatch.adapter {
            worker.adapter = adapter.clone();
        }
        let again = self.attempts.pop_if(|attempt| attempt.tree.is_none());
        self.attempts.push(Attempt {
            number: dispatch.attempt,
            worker,
            key_exposed: dispatch.key_exposed || again.is_some_and(|first| first.key_exposed),
            edited_outside: false,
            sent_back_for_flags: false,
            tree: None,
            reply: None,
            report: None,
            verdict: None,
        });
        self.pass = None;
        self.void_decisions();
        Ok(())
    }

    pub(super) fn worked(&mut self, tree: &Oid, reply: &WorkReply) -> Result<()> {
        self.expect(Step::Work)?;
        self.ensure(self.open_attempt().is_some(), "no packet was sent")?;
        let attempt = self.current()?;
        (attempt.tree, attempt.reply) = (Some(tree.clone()), Some(reply.clone()));
        let message = format!("`{}` cannot go on: {}", attempt.worker.id, reply.summary);
        self.revision = None;
        match reply.status {
            WorkStatus::Done => self.follow(Outcome::Done, None),
            WorkStatus::Blocked => {
                let cause = Error::new(Code::WorkerBlocked, message, START_AGAIN);
                self.follow(Outcome::Blocked, Some(cause));
            }
        }
        Ok(())
    }

    /// Goes back to the node that the finished work led to, as if it had just come in.
    pub(super) fn reread(&mut self, tree: &Oid) -> Result<()> {
        self.ensure(self.can_reread(), "there is no work to read")?;
        let done = self.path.iter().rposition(|taken| taken.outcome == Outcome::Done);
        let done = done.ok_or_else(|| self.illegal("there is no work to read"))?;
        self.path.truncate(done + 1);
        self.answered.clear();
        self.node = self.path[done].to.clone();
        (self.pass, self.landing, self.applied) = (None, None, false);
        if self.current()?.tree.as_ref() != Some(tree) {
            self.void_decisions();
        }
        let attempt = self.current()?;
        attempt.edited_outside |=
            attempt.tree.as_ref() != Some(tree) && !attempt.worker.is_manual();
        (attempt.tree, attempt.report, attempt.verdict) = (Some(tree.clone()), None, None);
        Ok(())
    }

    pub(super) fn gated(&mut self, filed: &Hashed<GateReport>) -> Result<()> {
        self.expect(Step::Gates)?;
        let report = &filed.document;
        let subject = &report.subject;
        let is_current = subject.run == self.setup.run
            && subject.contract_sha256 == self.contract()?.sha256
            && self.attempt().is_some_and(|attempt| {
                attempt.number == subject.attempt && attempt.tree.as_ref() == Some(&subject.tree)
            });
        self.ensure(is_current, "the gate report is about something else")?;
        self.ensure(report.is_consistent(), "the gate report contradicts itself")?;
        self.current()?.report = Some(filed.clone());
        self.pass = None;
        self.shown.clear();
        self.gate_millis = self.gate_millis.saturating_add(report.millis);
        self.clearance.dry_run_expired = false;
        let mut findings = report.findings();
        let flag_findings = self.flags_to_send_back(report);
        self.current()?.sent_back_for_flags = !flag_findings.is_empty();
        findings.extend(flag_findings);
        if let Some(gate) = report.failed().find(|gate| gate.kind == GateType::RoleSeparation) {
            let why = list(gate.details.iter().map(|seen| &seen.text), 1);
            self.follow(Outcome::SameModel, Some(Error::new(Code::SameModel, why, START_AGAIN)));
        } else if !findings.is_empty() {
            let what = findings.iter().map(|each| format!("{} ({})", each.gate, each.artifact));
            let message =
                format!("attempt {} failed the gates: {}", subject.attempt, list(what, 5));
            self.revision =
                Some(Revision { attempt: subject.attempt, source: Objector::Gates, findings });
            self.follow(Outcome::Failed, Some(Error::new(Code::GraphEnded, message, START_AGAIN)));
        } else if let Some(held) = self.hold_blocker() {
            self.stall = Some(held);
        } else {
            self.ensure(report.passed, "a gate failed without saying why")?;
            self.follow(Outcome::Passed, None);
        }
        Ok(())
    }

    /// An action's holds are a row of their own, and keep nothing else waiting.
    pub(super) fn hold_blocker(&self) -> Option<Error> {
        let open = self.open_holds();
        (!open.is_empty() && self.action().is_none()).then(|| {
            Error::new(
                Code::HumanHold,
                format!("a person must resolve: {}", list(open, 10)),
                "Run `countersign hold resolve HOLD`, then `countersign resume`.",
            )
        })
    }

    pub(super) fn signed(&mut self, filed: &Hashed<Verdict>) -> Result<()> {
        self.expect(Step::Audit)?;
        let verdict = &filed.document;
        let by_person = verdict.channel != Channel::Adapter;
        let right_parties = by_person == self.setup.supervisor()?.is_manual()
            && self.attempt().is_some_and(|attempt| attempt.worker.id == verdict.worker);
        self.ensure(right_parties, "the verdict is not the pinned supervisor's on this worker")?;
        self.check_auditor(self.last_reply(Purpose::AUDIT))?;
        self.pass = self.case()?.judge(verdict)?;
        self.current()?.verdict = Some(filed.clone());
        let (audit, attempt) = (&verdict.audit, verdict.subject.attempt);
        match audit.verdict {
            Decision::Pass => self.follow(Outcome::Pass, None),
            Decision::Revise => {
                let findings = audit.findings.clone();
                let what = list(findings.iter().map(|each| shorten(&each.correction, 200)), 3);
                let message = format!("attempt {attempt} got {}: {what}", name(&audit.verdict));
                self.revision = Some(Revision { attempt, source: Objector::Supervisor, findings });
                self.follow(
                    Outcome::Revise,
                    Some(Error::new(Code::GraphEnded, message, START_AGAIN)),
                );
            }
            Decision::Blocked => {
                let blocker = audit.named_blocker().unwrap_or_default();
                let message = format!("`{}` blocked the run: {blocker}", verdict.supervisor);
                let cause = Error::new(Code::SupervisorBlocked, message, START_AGAIN);
                self.follow(Outcome::Blocked, Some(cause));
            }
        }
        Ok(())
    }
}
