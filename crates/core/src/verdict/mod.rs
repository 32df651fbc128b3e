//! What makes a verdict acceptable, and the only source of [`Pass`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::caveat::Caveat;
use crate::contract::Contract;
use crate::flag::FlagAcceptance;
use crate::gate::{EvidenceRef, Flag, GateReport, GateType, Subject};
use crate::packet::{Audit, AuditReply, Decision, Finding};
use crate::text::{name, shorten};
use crate::visual::{Picture, Viewed, Viewing};
use crate::{Code, Digest, Error, ModelId, Result};

/// The version of a new verdict. A stored one is judged by the rules of its own.
pub const VERDICT_VERSION: u32 = 2;

/// Words that say nothing: a field made of these alone names nothing.
const FILLER: &str = "a again all and better code correct do fix harder improve it just make more \
    n na none nothing null once please properly redo retry revise that the this try work";

/// An audit, bound to what was audited. The ledger entry that holds it is its signature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub v: u32,
    #[serde(flatten)]
    pub subject: Subject,
    pub gate_report_sha256: Digest,
    pub supervisor: ModelId,
    pub worker: ModelId,
    pub channel: Channel,
    #[serde(flatten)]
    pub audit: Audit,
    /// The size of each part in which the diff was audited.
    pub diff_parts: Vec<usize>,
    pub files_audited: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub viewed: Vec<Viewing>,
    pub not_proved: Vec<Caveat>,
}

impl Verdict {
    /// In version 1, a model's answer cleared any flag, and a slice landed before its second review.
    pub(crate) fn is_version_1(&self) -> bool {
        self.v == 1
    }
}

/// How a decision reached the controller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    /// The reply of a model that the controller called.
    Adapter,
    /// A command typed at a terminal.
    Terminal,
    /// A command run without one: a script, or an agent, could have given it.
    Script,
}

/// Proof that every gate passed on one tree, that the pinned supervisor approved it, and that a
/// person accepted each flag that points at cheating.
/// It cannot be built or deserialised outside this module.
#[derive(Debug, Clone)]
pub struct Pass(Subject);

impl Pass {
    pub fn subject(&self) -> &Subject {
        &self.0
    }
}

/// What a verdict is judged against. The digest is of the report as it was stored.
#[derive(Clone, Copy)]
pub struct VerdictInputs<'a> {
    pub contract: &'a Contract,
    pub report: &'a GateReport,
    pub report_sha256: &'a Digest,
    /// What the supervisor's receipts say that it was sent, since that report.
    pub shown: &'a [Picture],
    /// The flags that people have accepted, on this tree or another.
    pub acceptances: &'a [FlagAcceptance],
}

fn require(holds: bool, why: impl FnOnce() -> String) -> Result<()> {
    let hint = "`countersign status` shows the criteria and the current evidence.";
    if holds { Ok(()) } else { Err(Error::new(Code::VerdictRefused, why(), hint)) }
}

fn is_empty_talk(text: &str) -> bool {
    let text = text.to_lowercase();
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.all(|word| FILLER.split_whitespace().any(|filler| filler == word))
}

impl Audit {
    /// The blocker, unless it is a way of saying that there is none.
    pub fn named_blocker(&self) -> Option<&str> {
        self.blocker.as_deref().filter(|blocker| !is_empty_talk(blocker))
    }

    pub fn named_warning(&self) -> Option<&str> {
        self.warning.as_deref().filter(|warning| !is_empty_talk(warning))
    }

    /// One audit out of those of a diff's parts. The gravest verdict stands.
    pub fn merge(parts: Vec<Self>) -> Option<Self> {
        parts.into_iter().reduce(|mut all, part| {
            all.verdict = all.verdict.max(part.verdict);
            all.blocker = all.named_blocker().or(part.named_blocker()).map(str::to_owned);
            all.warning = all.named_warning().or(part.named_warning()).map(str::to_owned);
            all.criteria.extend(part.criteria);
            all.flags.extend(part.flags);
            all.findings.extend(part.findings);
            for reference in part.evidence_refs {
                if !all.evidence_refs.contains(&reference) {
                    all.evidence_refs.push(reference);
                }
            }
            all
        })
    }
}

impl<'a> VerdictInputs<'a> {
    /// The flags that `verdict` cannot clear, as it is only a model's word.
    pub(crate) fn flags_for_a_person(&self, verdict: &Verdict) -> Vec<&'a Flag> {
        if verdict.is_version_1() || verdict.channel != Channel::Adapter {
            return Vec::new();
        }
        self.report.flags.iter().filter(|flag| flag.points_at_cheating()).collect()
    }

    pub(crate) fn acceptance_of(&self, flag: &Flag) -> Option<&'a FlagAcceptance> {
        self.acceptances.iter().find(|it| it.covers(&self.report.subject.tree, flag))
    }

    /// Checks one reply, so that its author can be told what is wrong with it.
    pub fn admit(&self, reply: AuditReply) -> Result<Audit> {
        let subject = &self.report.subject;
        for (what, claimed, actual) in [
            ("run", reply.run, subject.run.to_string()),
            ("attempt", reply.attempt.map(|n| n.to_string()), subject.attempt.to_string()),
            ("tree", reply.tree, subject.tree.to_string()),
            (
                "supervisor",
                reply.supervisor.map(|id| id.to_string()),
                self.contract.supervisor.to_string(),
            ),
        ] {
            let claimed = claimed.unwrap_or_else(|| actual.clone());
            require(claimed == actual, || {
                format!(
                    "the verdict is from another {what}: {}, not {actual}",
                    shorten(&claimed, 80)
                )
            })?;
        }
        self.check_audit(&reply.audit).map(|()| reply.audit)
    }

    /// The receipts for the report's images. `attested` are those that a person has looked at.
    pub fn viewings(&self, channel: Channel, attested: &[Digest]) -> Vec<Viewing> {
        let viewings = self.report.images.iter().filter_map(|image| {
            let is_file = |picture: &Picture| picture.sha256 == image.sha256;
            let how = match channel {
                Channel::Adapter if !image.is_shown_by(self.shown) => return None,
                Channel::Adapter if image.frames == 1 && self.shown.iter().any(is_file) => {
                    Viewed::File
                }
                Channel::Adapter => Viewed::Tiles,
                _ if attested.contains(&image.sha256) => Viewed::Person,
                _ => return None,
            };
            Some(Viewing { path: image.path.clone(), sha256: image.sha256.clone(), how })
        });
        viewings.collect()
    }

    /// Refuses unless every image has its receipt.
    pub fn check_viewed(&self, viewed: &[Viewing]) -> Result<()> {
        let mut images = self.report.images.iter();
        match images.find(|image| !viewed.iter().any(|seen| seen.sha256 == image.sha256)) {
            None => Ok(()),
            Some(image) => Err(Error::new(
                Code::VerdictRefused,
                format!("nothing shows that the supervisor has viewed {} as it is now", image.path),
                "Open each image that `countersign status` lists, and name it with --viewed FILE.",
            )),
        }
    }

    /// Whether the gates that the contract's profile adds have run, and left what they must.
    fn has_profile_gates(&self) -> bool {
        let (terms, report) = (&self.contract.terms, self.report);
        let ran = |kind| report.gates.iter().any(|gate| gate.kind == kind);
        let has_claims = report.research.as_ref().is_some_and(|found| !found.claims.is_empty());
        (terms.images.is_none() || (ran(GateType::Images) && !report.images.is_empty()))
            && (terms.claims.is_none()
                || (ran(GateType::Sources) && ran(GateType::Claims) && has_claims))
            && (terms.action.is_none()
                || (ran(GateType::ActionContent) && report.dry_run.is_some()))
    }

    /// Accepts or refuses a verdict. An accepted PASS yields the proof, unless a flag still waits
    /// for a person.
    pub(crate) fn judge(&self, verdict: &Verdict) -> Result<Option<Pass>> {
        let report = self.report;
        let oldest = if report.sends_flags_back() { 2 } else { 1 };
        require((oldest..=VERDICT_VERSION).contains(&verdict.v), || {
            format!("a verdict of version {} does not go with this gate report", verdict.v)
        })?;
        require(verdict.subject == report.subject, || {
            "the verdict is from another run, attempt, tree or contract".to_owned()
        })?;
        require(verdict.gate_report_sha256 == *self.report_sha256, || {
            "the verdict is about another gate report".to_owned()
        })?;
        require(verdict.supervisor == self.contract.supervisor, || {
            format!("`{}` is not the pinned supervisor", verdict.supervisor)
        })?;
        require(verdict.supervisor != verdict.worker, || "nobody approves their own work".into())?;
        self.check_audit(&verdict.audit)?;
        if verdict.audit.verdict != Decision::Pass {
            return Ok(None);
        }
        let count = |kind| report.gates.iter().filter(|gate| gate.kind == kind).count();
        require(report.is_consistent() && report.passed, || "a gate failed".to_owned())?;
        require(
            GateType::UNIVERSAL.into_iter().all(|kind| count(kind) > 0)
                && count(GateType::Command) >= self.contract.terms.checks().count()
                && self.has_profile_gates(),
            || "a gate did not run".to_owned(),
        )?;
        require(
            verdict.diff_parts.iter().sum::<usize>() == report.change.diff_bytes
                && verdict.files_audited == report.change.files,
            || "the audit did not cover the whole diff".to_owned(),
        )?;
        let attested: Vec<Digest> = verdict.viewed.iter().map(|seen| seen.sha256.clone()).collect();
        self.check_viewed(&self.viewings(verdict.channel, &attested))?;
        if self.flags_for_a_person(verdict).iter().any(|flag| self.acceptance_of(flag).is_none()) {
            return Ok(None);
        }
        Ok(Some(Pass(report.subject.clone())))
    }

    fn check_audit(&self, audit: &Audit) -> Result<()> {
        match audit.verdict {
            Decision::Pass => self.check_pass(audit),
            Decision::Revise => {
                require(!audit.findings.is_empty(), || {
                    "REVISE needs a finding with gate, artifact, evidence and correction".into()
                })?;
                audit.findings.iter().try_for_each(check_finding)
            }
            Decision::Blocked => {
                require(audit.named_blocker().is_some(), || "BLOCKED must name its blocker".into())
            }
        }
    }

    fn check_pass(&self, audit: &Audit) -> Result<()> {
        let criteria: Vec<_> = audit.criteria.iter().map(|a| (&a.id, a.met, &a.why)).collect();
        check_answers("criterion", "met", self.contract.criteria.iter().map(|c| &c.id), &criteria)?;
        let flags: Vec<_> = audit.flags.iter().map(|a| (&a.id, a.justified, &a.why)).collect();
        check_answers("flag", "justified", self.report.flags.iter().map(|f| &f.id), &flags)?;
        require(audit.findings.is_empty() && audit.named_blocker().is_none(), || {
            "PASS cannot come with findings or a blocker".to_owned()
        })?;
        require(!audit.evidence_refs.is_empty(), || "PASS must cite evidence".to_owned())?;
        for cited in &audit.evidence_refs {
            let reference = cited.parse::<EvidenceRef>().ok();
            let seen = self.report.evidence().find(|(known, _)| Some(*known) == reference.as_ref());
            require(seen.is_some_and(|(_, seen)| seen.passed), || {
                let cited = shorten(cited, 120);
                format!("{cited:?} is not current, passing evidence: it is stale or was made up")
            })?;
        }
        Ok(())
    }
}

fn check_answers<'a>(
    noun: &str,
    good: &str,
    mut asked: impl Iterator<Item = &'a String>,
    answers: &[(&String, bool, &String)],
) -> Result<()> {
    answers.iter().try_for_each(|(id, yes, _)| {
        require(*yes, || format!("PASS, although the {noun} {} is not {good}", shorten(id, 40)))
    })?;
    asked.try_for_each(|id| {
        let answered = answers.iter().any(|(to, _, why)| *to == id && !why.trim().is_empty());
        require(answered, || format!("PASS must answer the {noun} {id}, with a reason"))
    })
}

fn check_finding(finding: &Finding) -> Result<()> {
    let Finding { gate, artifact, evidence, correction, .. } = finding;
    for (field, text) in [("gate", gate), ("artifact", artifact), ("evidence", evidence)] {
        require(!text.trim().is_empty(), || format!("a finding must name its {field}"))?;
    }
    require(!is_empty_talk(correction), || {
        let verdict = name(&Decision::Revise);
        format!("{:?} is no correction; {verdict} must say what to change", shorten(correction, 80))
    })
}

#[cfg(test)]
mod tests;
