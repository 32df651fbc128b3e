//! Flags that point at cheating: the worker is sent back once, and then a person decides.

use super::State;
use crate::flag::{AcceptedFlag, FlagAcceptance, PERSON};
use crate::gate::{Flag, GateReport, GateType};
use crate::graph::{Outcome, Step};
use crate::packet::{Decision, Finding};
use crate::text::{list, name};
use crate::verdict::{Channel, Verdict};
use crate::{Code, Error, Result};

/// Something that waits, or has waited, for a person.
#[derive(Debug, Clone)]
pub struct Hold<'a> {
    /// Counted from 1: first the task's holds, then the flags.
    pub number: usize,
    pub text: String,
    pub is_resolved: bool,
    /// `None` for one of the task's holds.
    pub flag: Option<&'a Flag>,
}

impl State {
    /// The current attempt's verdict, if it is a PASS.
    pub(super) fn passing_verdict(&self) -> Option<&Verdict> {
        let verdict = &self.attempt()?.verdict.as_ref()?.document;
        if verdict.audit.verdict == Decision::Pass { Some(verdict) } else { None }
    }

    /// The task's holds, and the flags that the supervisor's PASS has left to a person.
    pub fn holds(&self) -> Vec<Hold<'_>> {
        let mut holds = Vec::new();
        for text in &self.setup.task.terms.holds {
            let is_resolved = self.resolved_holds.contains(text);
            holds.push(Hold {
                number: holds.len() + 1,
                text: text.clone(),
                is_resolved,
                flag: None,
            });
        }
        // The case comes last: its refusal names the status, which depends on these holds.
        if self.step() == Step::Pass
            && let Some(verdict) = self.passing_verdict()
            && let Ok(case) = self.case()
        {
            for flag in case.flags_for_a_person(verdict) {
                holds.push(Hold {
                    number: holds.len() + 1,
                    text: flag.in_words(),
                    is_resolved: case.acceptance_of(flag).is_some(),
                    flag: Some(flag),
                });
            }
        }
        holds
    }

    /// The holds for flags that no person has accepted yet.
    pub fn open_flag_holds(&self) -> Vec<Hold<'_>> {
        self.holds().into_iter().filter(|hold| hold.flag.is_some() && !hold.is_resolved).collect()
    }

    /// Why the run waits for a person's word on its flags, if it does.
    pub fn flag_blocker(&self) -> Option<Error> {
        let open = self.open_flag_holds();
        let number = open.first()?.number;
        let flags =
            list(open.iter().map(|hold| format!("hold {}, {}", hold.number, hold.text)), 10);
        let run = &self.setup.run;
        Some(Error::new(
            Code::HumanHold,
            format!("a person must decide on what points at cheating: {flags}"),
            format!(
                "Read the run's change.diff. Accept each with `countersign hold resolve {number} \
                 --run {run} --note WHY`, or turn the change down with `countersign hold reject \
                 {number} --run {run} --note WHY`."
            ),
        ))
    }

    /// Whether a verdict of version 1 has cleared, on a model's word, a flag that points at cheating,
    /// and the run has not landed yet. The work must then be judged again before it is attested.
    pub fn has_outdated_pass(&self) -> bool {
        let (Some(verdict), Some(_), None) = (self.passing_verdict(), &self.pass, &self.landing)
        else {
            return false;
        };
        verdict.is_version_1()
            && verdict.channel == Channel::Adapter
            && self.case().is_ok_and(|case| case.report.flags.iter().any(Flag::points_at_cheating))
    }

    pub(super) fn flag_accepted(&mut self, acceptance: &FlagAcceptance) -> Result<()> {
        let tree = &self.case()?.report.subject.tree;
        let mut open = self.open_flag_holds().into_iter().filter_map(|hold| hold.flag);
        let is_open = open.any(|flag| acceptance.covers(tree, flag));
        self.ensure(is_open, "that hold is not open")?;
        self.flag_acceptances.push(acceptance.clone());
        if let Some(verdict) = self.passing_verdict() {
            self.pass = self.case()?.judge(verdict)?;
        }
        Ok(())
    }

    /// What people have accepted in this run, or beforehand in its team.
    pub fn flag_acceptances(&self) -> &[FlagAcceptance] {
        &self.flag_acceptances
    }

    /// Every flag that the supervisor's PASS, a person or a waiver has let through.
    pub fn accepted_flags(&self) -> Vec<AcceptedFlag> {
        let (Some(verdict), Ok(case)) = (self.passing_verdict(), self.case()) else {
            return Vec::new();
        };
        let for_a_person = case.flags_for_a_person(verdict);
        let mut accepted = Vec::new();
        for flag in &case.report.flags {
            let (by, channel, why) = if for_a_person.contains(&flag) {
                let Some(acceptance) = case.acceptance_of(flag) else { continue };
                (PERSON.to_owned(), acceptance.channel, acceptance.note.clone())
            } else {
                let answer = verdict.audit.flags.iter().find(|answer| answer.id == flag.id);
                (verdict.supervisor.to_string(), verdict.channel, answer.map(|it| it.why.clone()))
            };
            accepted.push(AcceptedFlag {
                rule: flag.rule.clone(),
                path: flag.path.clone(),
                line: flag.line,
                by,
                channel: Some(channel),
                why,
            });
        }
        accepted.extend(self.waived_findings(case.report));
        accepted
    }

    /// A waiver has turned these into notes, each of which begins with its reason.
    fn waived_findings(&self, report: &GateReport) -> Vec<AcceptedFlag> {
        let waiver = self.setup.submission.as_ref().and_then(|change| change.waiver.as_ref());
        let Some(reason) = waiver else {
            return Vec::new();
        };
        let mark = format!("waived ({reason})");
        let waived =
            report.integrity.findings.iter().filter(|found| found.message.starts_with(&mark));
        waived
            .map(|found| AcceptedFlag {
                rule: name(&found.rule),
                path: found.path.clone(),
                line: Some(found.line),
                by: PERSON.to_owned(),
                channel: None,
                why: Some(reason.clone()),
            })
            .collect()
    }

    /// The flags of `report` that go back to the worker, as findings. There are none if the
    /// worker has had such findings before, or cannot have another attempt.
    pub(super) fn flags_to_send_back(&self, report: &GateReport) -> Vec<Finding> {
        let mut findings = Vec::new();
        for flag in &report.flags {
            let Some(rule) = flag.cheating_rule() else { continue };
            findings.push(Finding {
                gate: name(&GateType::TestIntegrity),
                artifact: flag.place(),
                evidence: format!("{}: {}", flag.rule, flag.message),
                correction: format!("{} If it stays, a person has to decide.", rule.correction()),
                ..Finding::default()
            });
        }
        if findings.is_empty() || !report.sends_flags_back() || !self.can_send_flags_back() {
            return Vec::new();
        }
        findings
    }

    fn can_send_flags_back(&self) -> bool {
        let Some(current) = self.attempt() else { return false };
        let mut own = self.attempts.iter().filter(|it| it.worker.id == current.worker.id);
        let was_sent_back = own.any(|attempt| attempt.sent_back_for_flags);
        let has_no_model =
            current.worker.is_manual() && self.setup.supervisor().is_ok_and(|it| it.is_manual());
        !was_sent_back && !has_no_model && self.failure_leads_to_another_attempt()
    }

    /// Whether the graph, after failed gates, lets the same worker try again and come to the audit.
    /// If not, sending the work back would end the run with nobody having decided.
    fn failure_leads_to_another_attempt(&self) -> bool {
        let mut future = self.clone();
        future.follow(Outcome::Failed, None);
        while let Some(event) = future.automatic() {
            let Ok(next) = future.after(&event) else { return false };
            future = next;
        }
        if future.step() == Step::Route && future.worker.is_some() {
            future.follow(Outcome::Routed, None);
        }
        if future.step() != Step::Work {
            return false;
        }
        future.follow(Outcome::Done, None);
        for _ in &self.setup.graph.nodes {
            if future.step() == Step::Gates {
                future.follow(Outcome::Passed, None);
            }
        }
        future.step() == Step::Audit
    }

    /// Whether the attempt before the open one passed its gates, and came back only for its flags.
    pub fn is_revising_flags_only(&self) -> bool {
        let Some([earlier, open]) = self.attempts.last_chunk() else { return false };
        earlier.sent_back_for_flags
            && earlier.worker.id == open.worker.id
            && earlier.report.as_ref().is_some_and(|filed| filed.document.findings().is_empty())
    }
}
