//! What waits for a person: the holds that a task names, and the flags that point at cheating.
//!
//! A task's holds stop the run at the gates. A flag becomes a hold only after a model's PASS,
//! because no model's word clears it.

use super::RunState;
use crate::channel::Channel;
use crate::flag::{AcceptedFlag, Flag, FlagAcceptance, PERSON};
use crate::gate::GateReport;
use crate::graph::NodeKind;
use crate::packet::Decision;
use crate::text::{list, name};
use crate::verdict::Verdict;
use crate::{Code, Error, Result};

/// Something that waits, or has waited, for a person.
#[derive(Debug, Clone)]
pub struct Hold<'a> {
    /// The number by which a person names the hold. The task's holds come first, from 1.
    pub number: usize,
    pub text: String,
    pub is_resolved: bool,
    /// The flag that the hold is for. It is `None` for one of the task's holds.
    pub flag: Option<&'a Flag>,
}

impl RunState {
    /// The task's holds, and the flags that the supervisor's PASS has left to a person.
    pub fn holds(&self) -> Vec<Hold<'_>> {
        let mut holds = Vec::new();
        for text in &self.setup.task.settings.holds {
            holds.push(Hold {
                number: holds.len() + 1,
                text: text.clone(),
                is_resolved: self.resolved_holds.contains(text),
                flag: None,
            });
        }
        // `case` must come last. Its refusal names the status, which depends on these holds.
        if self.step() == NodeKind::Pass
            && let Some(verdict) = self.passing_verdict()
            && let Ok(inputs) = self.verdict_inputs()
        {
            for flag in inputs.flags_for_a_person(verdict) {
                holds.push(Hold {
                    number: holds.len() + 1,
                    text: flag.in_words(),
                    is_resolved: inputs.acceptance_of(flag).is_some(),
                    flag: Some(flag),
                });
            }
        }
        holds
    }

    /// The task's holds that no person has resolved yet.
    pub fn open_holds(&self) -> Vec<&String> {
        let holds = &self.setup.task.settings.holds;
        holds.iter().filter(|hold| !self.resolved_holds.contains(hold)).collect()
    }

    /// The holds for flags that no person has accepted yet.
    pub fn open_flag_holds(&self) -> Vec<Hold<'_>> {
        self.holds().into_iter().filter(|hold| hold.flag.is_some() && !hold.is_resolved).collect()
    }

    /// The blocker for the task's open holds. A run with an action has none: there the holds are a
    /// precondition of the action, and the audit need not wait for them.
    pub(super) fn task_hold_blocker(&self) -> Option<Error> {
        let open = self.open_holds();
        if open.is_empty() || self.action().is_some() {
            return None;
        }
        Some(Error::new(
            Code::HumanHold,
            format!("a person must resolve: {}", list(open, 10)),
            "Run `countersign hold resolve HOLD`, then `countersign resume`.",
        ))
    }

    /// The blocker for the flags that wait for a person, if any do.
    pub fn flag_blocker(&self) -> Option<Error> {
        let open = self.open_flag_holds();
        let number = open.first()?.number;
        let flags =
            list(open.iter().map(|hold| format!("hold {}, {}", hold.number, hold.text)), 10);
        let run = &self.setup.run;
        let what = if open.iter().filter_map(|hold| hold.flag).all(Flag::points_at_cheating) {
            "what points at cheating"
        } else {
            "what this supervisor's PASS cannot settle"
        };
        Some(Error::new(
            Code::HumanHold,
            format!("a person must decide on {what}: {flags}"),
            format!(
                "Read the run's change.diff. Accept each with `countersign hold resolve {number} \
                 --run {run} --note WHY`, or turn the change down with `countersign hold reject \
                 {number} --run {run} --note WHY`."
            ),
        ))
    }

    pub(super) fn on_hold_resolved(&mut self, hold: &str) -> Result<()> {
        if self.action().is_some() {
            self.pending_action()?;
        }
        let is_open = self.open_holds().iter().any(|open| open.as_str() == hold);
        self.ensure(is_open, "that hold is not open")?;
        self.resolved_holds.push(hold.to_owned());
        if self.stall.as_ref().is_some_and(|stall| stall.code == Code::HumanHold) {
            self.stall = self.task_hold_blocker();
        }
        Ok(())
    }

    pub(super) fn on_flag_accepted(&mut self, acceptance: &FlagAcceptance) -> Result<()> {
        let tree = &self.verdict_inputs()?.report.subject.tree;
        let is_open = self
            .open_flag_holds()
            .iter()
            .filter_map(|hold| hold.flag)
            .any(|flag| acceptance.covers(tree, flag));
        self.ensure(is_open, "that hold is not open")?;
        self.flag_acceptances.push(acceptance.clone());
        // If that was the last open flag, the verdict now yields its proof.
        if let Some(verdict) = self.passing_verdict() {
            self.pass = self.verdict_inputs()?.judge(verdict)?;
        }
        Ok(())
    }

    /// The current attempt's verdict, if it is a PASS.
    pub(super) fn passing_verdict(&self) -> Option<&Verdict> {
        let verdict = &self.attempt()?.verdict.as_ref()?.document;
        if verdict.audit.verdict == Decision::Pass { Some(verdict) } else { None }
    }

    /// Whether a verdict of version 1 has cleared, on a model's word, a flag that points at cheating,
    /// and the run has not landed yet. The work must then be judged again before it is attested.
    pub fn has_outdated_pass(&self) -> bool {
        let Some(verdict) = self.passing_verdict() else { return false };
        if self.pass.is_none() || self.landing.is_some() {
            return false;
        }
        if !verdict.is_version_1() || verdict.channel != Channel::Adapter {
            return false;
        }
        self.verdict_inputs()
            .is_ok_and(|inputs| inputs.report.flags.iter().any(Flag::points_at_cheating))
    }

    /// The flags that people have accepted in this run, or beforehand in its team.
    pub fn flag_acceptances(&self) -> &[FlagAcceptance] {
        &self.flag_acceptances
    }

    /// Every flag that the supervisor's PASS, a person or a waiver has let through.
    pub fn accepted_flags(&self) -> Vec<AcceptedFlag> {
        let Some(verdict) = self.passing_verdict() else { return Vec::new() };
        let Ok(inputs) = self.verdict_inputs() else { return Vec::new() };
        let for_a_person = inputs.flags_for_a_person(verdict);
        let mut accepted = Vec::new();
        for flag in inputs.report.flags.iter().chain(inputs.supervisor_flag) {
            if !for_a_person.contains(&flag) && Some(flag) != inputs.supervisor_flag {
                let answer = verdict.audit.flags.iter().find(|answer| answer.id == flag.id);
                let why = answer.map(|answer| answer.why.clone());
                let supervisor = verdict.supervisor.as_str();
                accepted.push(accepted_flag(flag, supervisor, verdict.channel, why));
            } else if let Some(acceptance) = inputs.acceptance_of(flag) {
                let why = acceptance.note.clone();
                accepted.push(accepted_flag(flag, PERSON, acceptance.channel, why));
            }
        }
        accepted.extend(self.waived_findings(inputs.report));
        accepted
    }

    /// The findings that a maintainer has accepted singly, or with a waiver. The gates have turned
    /// them into notes, and those of a waiver begin with its reason.
    fn waived_findings(&self, report: &GateReport) -> Vec<AcceptedFlag> {
        let mut waived = Vec::new();
        for finding in &report.integrity.findings {
            let is_waived =
                |reason: &&str| finding.message.starts_with(&format!("waived ({reason})"));
            if let Some(reason) =
                finding.accepted.as_deref().or(self.setup.waiver().filter(is_waived))
            {
                waived.push(AcceptedFlag {
                    rule: name(&finding.rule),
                    path: finding.path.clone(),
                    line: Some(finding.line),
                    by: PERSON.to_owned(),
                    channel: None,
                    why: Some(reason.to_owned()),
                });
            }
        }
        waived
    }
}

fn accepted_flag(flag: &Flag, by: &str, channel: Channel, why: Option<String>) -> AcceptedFlag {
    AcceptedFlag {
        rule: flag.rule.clone(),
        path: flag.path.clone(),
        line: flag.line,
        by: by.to_owned(),
        channel: Some(channel),
        why,
    }
}
