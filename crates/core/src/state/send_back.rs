//! Returning work for flags that its worker may be able to remove.
//!
//! Each worker gets one chance to remove the flags of each [`FlagKind`]. If they are still there in a
//! later attempt, the run goes on to the audit. The supervisor must then answer for them, and those
//! that point at cheating become holds for a person.

use super::RunState;
use crate::correction::Correction;
use crate::finding::Rule;
use crate::flag::Flag;
use crate::gate::{GateReport, GateType};
use crate::graph::{NodeKind, StepOutcome};
use crate::text::name;

/// The flags of which a worker hears once.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FlagKind {
    Cheating,
    NoFixedTest,
    LinesNotRun,
}

impl RunState {
    /// The flags of `report` that go back to the worker, as findings. A flag does not if the worker
    /// has had one of its kind before, or cannot have another attempt.
    pub(super) fn flags_to_send_back(&self, report: &GateReport) -> Vec<(FlagKind, Correction)> {
        let mut findings = Vec::new();
        for flag in &report.flags {
            let Some((kind, correction)) = self.kind_and_correction(flag) else { continue };
            if !self.worker_has_heard_of(kind) {
                let finding = Correction {
                    gate: name(&GateType::TestIntegrity),
                    artifact: flag.place(),
                    evidence: format!("{}: {}", flag.rule, flag.message),
                    correction,
                    ..Correction::default()
                };
                findings.push((kind, finding));
            }
        }
        if findings.is_empty() || !report.sends_flags_back() || !self.can_send_flags_back() {
            return Vec::new();
        }
        findings
    }

    fn kind_and_correction(&self, flag: &Flag) -> Option<(FlagKind, String)> {
        if let Some(rule) = flag.cheating_rule() {
            let correction = format!("{} If it stays, a person has to decide.", rule.correction());
            return Some((FlagKind::Cheating, correction));
        }
        let changes_behaviour = self.contract().ok()?.document.changes_behaviour == Some(true);
        let (kind, rule) = if flag.rule == name(&Rule::LinesNotRun) {
            (FlagKind::LinesNotRun, Rule::LinesNotRun)
        } else if flag.rule == name(&Rule::NoFixedTest) && changes_behaviour {
            (FlagKind::NoFixedTest, Rule::NoFixedTest)
        } else {
            return None;
        };
        let correction =
            format!("{} If no test can, leave it, and the supervisor decides.", rule.correction());
        Some((kind, correction))
    }

    fn worker_has_heard_of(&self, kind: FlagKind) -> bool {
        let Some(current) = self.attempt() else { return false };
        let mut attempts = self.attempts.iter();
        attempts.any(|attempt| {
            attempt.worker.id == current.worker.id && attempt.sent_back_for.contains(&kind)
        })
    }

    fn can_send_flags_back(&self) -> bool {
        let Some(current) = self.attempt() else { return false };
        let is_all_manual = current.worker.is_manual() && self.has_manual_supervisor();
        !is_all_manual && self.failure_leads_to_another_attempt()
    }

    /// Whether the latest attempt came back only to be asked for more tests. Nothing was found wrong
    /// with it, so that uses up none of its worker's retries.
    pub(super) fn is_only_asked_for_tests(&self) -> bool {
        self.attempt().is_some_and(|attempt| {
            !attempt.sent_back_for.is_empty()
                && !attempt.sent_back_for.contains(&FlagKind::Cheating)
                && !attempt.has_gate_findings()
                && attempt.verdict.is_none()
        })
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
        !previous.sent_back_for.is_empty()
            && previous.worker.id == current.worker.id
            && previous.report.is_some()
            && !previous.has_gate_findings()
    }
}
