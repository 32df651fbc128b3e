//! Returning work whose flags point at cheating.
//!
//! Each worker gets one chance to remove such flags. If they are still there in a later attempt,
//! the run goes on to the audit, and they become holds for a person.

use super::RunState;
use crate::correction::Correction;
use crate::gate::{GateReport, GateType};
use crate::graph::{NodeKind, StepOutcome};
use crate::text::name;

impl RunState {
    /// The flags of `report` that go back to the worker, as findings. There are none if the
    /// worker has had such findings before, or cannot have another attempt.
    pub(super) fn flags_to_send_back(&self, report: &GateReport) -> Vec<Correction> {
        let mut findings = Vec::new();
        for flag in &report.flags {
            let Some(rule) = flag.cheating_rule() else { continue };
            findings.push(Correction {
                gate: name(&GateType::TestIntegrity),
                artifact: flag.place(),
                evidence: format!("{}: {}", flag.rule, flag.message),
                correction: format!("{} If it stays, a person has to decide.", rule.correction()),
                ..Correction::default()
            });
        }
        if findings.is_empty() || !report.sends_flags_back() || !self.can_send_flags_back() {
            return Vec::new();
        }
        findings
    }

    fn can_send_flags_back(&self) -> bool {
        let Some(current) = self.attempt() else { return false };
        let was_sent_back = self
            .attempts
            .iter()
            .any(|attempt| attempt.worker.id == current.worker.id && attempt.sent_back_for_flags);
        let is_all_manual = current.worker.is_manual() && self.has_manual_supervisor();
        !was_sent_back && !is_all_manual && self.failure_leads_to_another_attempt()
    }

    /// Whether the graph, after failed gates, lets the same worker try again and come to the audit.
    /// If not, sending the work back would end the run with nobody having decided.
    ///
    /// A graph can have any shape, so this plays that future on a copy of the state.
    fn failure_leads_to_another_attempt(&self) -> bool {
        let mut future = self.clone();
        future.follow(StepOutcome::Failed, None);
        while let Some(event) = future.automatic_event() {
            let Ok(next) = future.after(&event) else { return false };
            future = next;
        }
        if future.step() == NodeKind::Route && future.worker.is_some() {
            future.follow(StepOutcome::Routed, None);
        }
        if future.step() != NodeKind::Work {
            return false;
        }
        future.follow(StepOutcome::Done, None);
        // A graph may have several `gates` nodes in a row, but no more than it has nodes.
        for _ in 0..self.setup.graph.nodes.len() {
            if future.step() == NodeKind::Gates {
                future.follow(StepOutcome::Passed, None);
            }
        }
        future.step() == NodeKind::Audit
    }

    /// Whether the attempt before the open one passed its gates, and came back only for its flags.
    pub fn is_revising_flags_only(&self) -> bool {
        let [.., previous, current] = self.attempts.as_slice() else { return false };
        previous.sent_back_for_flags
            && previous.worker.id == current.worker.id
            && previous.report.is_some()
            && !previous.has_gate_findings()
    }
}
