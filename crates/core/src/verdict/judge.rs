//! Ties a verdict to the evidence. This module is the only source of [`Pass`].

use super::audit::{check_audit, refusal};
use super::{VERDICT_VERSION, Verdict};
use crate::channel::Channel;
use crate::contract::Contract;
use crate::flag::{Flag, FlagAcceptance};
use crate::gate::{GateReport, GateType, Subject};
use crate::packet::{Audit, AuditReply, Decision};
use crate::text::shorten;
use crate::visual::{Image, Picture, Viewed, Viewing};
use crate::{Code, Digest, Error, Result};

/// Proof that every gate passed on one tree, that the pinned supervisor approved it, and that a
/// person accepted each flag that points at cheating, and the word of a supervisor that failed its exam.
///
/// It cannot be deserialised, and only `VerdictInputs::judge` builds one.
#[derive(Debug, Clone)]
pub struct Pass(Subject);

impl Pass {
    /// The run, attempt, tree and contract that have passed.
    pub fn subject(&self) -> &Subject {
        &self.0
    }
}

/// What a verdict is judged against.
#[derive(Clone, Copy)]
pub struct VerdictInputs<'a> {
    pub contract: &'a Contract,
    pub report: &'a GateReport,
    /// The digest of the report as it was stored.
    pub report_sha256: &'a Digest,
    /// The pictures that the supervisor's receipts say it was sent, since that report.
    pub shown: &'a [Picture],
    /// The flags that people have accepted, on this tree or another.
    pub acceptances: &'a [FlagAcceptance],
    /// The flag that a supervisor has if it has failed its exam, and so cannot finish a run alone.
    pub supervisor_flag: Option<&'a Flag>,
}

impl<'a> VerdictInputs<'a> {
    /// Accepts or refuses a verdict. An accepted PASS yields the proof, unless a flag still waits
    /// for a person.
    pub(crate) fn judge(&self, verdict: &Verdict) -> Result<Option<Pass>> {
        self.check_version(verdict)?;
        self.check_subject_and_signer(verdict)?;
        check_audit(&verdict.audit, self.contract, self.report)?;
        if verdict.audit.verdict != Decision::Pass {
            return Ok(None);
        }
        self.check_gates()?;
        self.check_all_was_audited(verdict)?;
        for flag in self.flags_for_a_person(verdict) {
            if self.acceptance_of(flag).is_none() {
                return Ok(None);
            }
        }
        Ok(Some(Pass(self.report.subject.clone())))
    }

    /// The rules of version 1 are more lenient, so they are allowed only on a report of that time.
    fn check_version(&self, verdict: &Verdict) -> Result<()> {
        let version = verdict.v;
        let oldest = if self.report.sends_flags_back() { 2 } else { 1 };
        if !(oldest..=VERDICT_VERSION).contains(&version) {
            return Err(refusal(format!(
                "a verdict of version {version} does not go with this gate report"
            )));
        }
        Ok(())
    }

    fn check_subject_and_signer(&self, verdict: &Verdict) -> Result<()> {
        if verdict.subject != self.report.subject {
            return Err(refusal("the verdict is from another run, attempt, tree or contract"));
        }
        if verdict.gate_report_sha256 != *self.report_sha256 {
            return Err(refusal("the verdict is about another gate report"));
        }
        if verdict.supervisor != self.contract.supervisor {
            return Err(refusal(format!("`{}` is not the pinned supervisor", verdict.supervisor)));
        }
        if verdict.supervisor == verdict.worker {
            return Err(refusal("nobody approves their own work"));
        }
        Ok(())
    }

    /// Refuses unless every gate that the contract calls for has run and passed.
    fn check_gates(&self) -> Result<()> {
        let report = self.report;
        if !report.is_consistent() || !report.passed {
            return Err(refusal("a gate failed"));
        }
        let commands = report.gates.iter().filter(|gate| gate.kind == GateType::Command).count();
        let have_all_run = GateType::UNIVERSAL.into_iter().all(|kind| report.has_gate(kind))
            && commands >= self.contract.settings.checks().count()
            && self.has_profile_gates();
        if !have_all_run {
            return Err(refusal("a gate did not run"));
        }
        Ok(())
    }

    /// Whether the gates for images, claims and an action have run where the contract asks for
    /// them, and have left something for the supervisor to judge.
    fn has_profile_gates(&self) -> bool {
        let settings = &self.contract.settings;
        let report = self.report;
        let has_images = report.has_gate(GateType::Images) && !report.images.is_empty();
        let has_claims = report.has_gate(GateType::Sources)
            && report.has_gate(GateType::Claims)
            && report.research.as_ref().is_some_and(|research| !research.claims.is_empty());
        let has_dry_run = report.has_gate(GateType::ActionContent) && report.dry_run.is_some();
        (settings.images.is_none() || has_images)
            && (settings.claims.is_none() || has_claims)
            && (settings.action.is_none() || has_dry_run)
    }

    /// Refuses unless the supervisor was given the whole diff and every image.
    fn check_all_was_audited(&self, verdict: &Verdict) -> Result<()> {
        let change = &self.report.change;
        let audited_bytes: usize = verdict.diff_parts.iter().sum();
        if audited_bytes != change.diff_bytes || verdict.files_audited != change.files {
            return Err(refusal("the audit did not cover the whole diff"));
        }
        let attested: Vec<Digest> =
            verdict.viewed.iter().map(|viewing| viewing.sha256.clone()).collect();
        self.check_viewed(&self.viewings(verdict.channel, &attested))
    }

    /// The flags that `verdict` cannot clear, as it is only a model's word, or that of a supervisor
    /// which has failed its exam.
    pub(crate) fn flags_for_a_person(&self, verdict: &Verdict) -> Vec<&'a Flag> {
        if verdict.is_version_1() || verdict.channel != Channel::Adapter {
            return Vec::from_iter(self.supervisor_flag);
        }
        let about_cheating = self.report.flags.iter().filter(|flag| flag.points_at_cheating());
        about_cheating.chain(self.supervisor_flag).collect()
    }

    /// A person's acceptance of `flag` on the report's tree, if there is one.
    pub(crate) fn acceptance_of(&self, flag: &Flag) -> Option<&'a FlagAcceptance> {
        let tree = &self.report.subject.tree;
        self.acceptances.iter().find(|acceptance| acceptance.covers(tree, flag))
    }

    /// Checks one reply before it is signed, so that its author can be told what is wrong with it.
    /// A reply need not say what it is about, but what it does say must be right.
    pub fn admit(&self, reply: AuditReply) -> Result<Audit> {
        let subject = &self.report.subject;
        let attempt = reply.attempt.map(|number| number.to_string());
        let supervisor = reply.supervisor.map(|id| id.to_string());
        for (what, claimed, actual) in [
            ("run", reply.run, subject.run.to_string()),
            ("attempt", attempt, subject.attempt.to_string()),
            ("tree", reply.tree, subject.tree.to_string()),
            ("supervisor", supervisor, self.contract.supervisor.to_string()),
        ] {
            if let Some(claimed) = claimed
                && claimed != actual
            {
                let claimed = shorten(&claimed, 80);
                return Err(refusal(format!(
                    "the verdict is from another {what}: {claimed}, not {actual}"
                )));
            }
        }
        check_audit(&reply.audit, self.contract, self.report)?;
        Ok(reply.audit)
    }

    /// A receipt for each of the report's images that the supervisor has seen. `attested` names the
    /// images that a person says they have looked at; a model's word on that counts for nothing.
    pub fn viewings(&self, channel: Channel, attested: &[Digest]) -> Vec<Viewing> {
        let mut viewings = Vec::new();
        for image in &self.report.images {
            let how = match channel {
                Channel::Adapter => self.how_it_was_sent(image),
                _ if attested.contains(&image.sha256) => Some(Viewed::Person),
                _ => None,
            };
            if let Some(how) = how {
                let path = image.path.clone();
                viewings.push(Viewing { path, sha256: image.sha256.clone(), how });
            }
        }
        viewings
    }

    /// How the model was sent `image`. It is `None` if even one pixel was left out.
    fn how_it_was_sent(&self, image: &Image) -> Option<Viewed> {
        if !image.is_shown_by(self.shown) {
            return None;
        }
        let was_file_sent = self.shown.iter().any(|picture| picture.sha256 == image.sha256);
        if image.frames == 1 && was_file_sent { Some(Viewed::File) } else { Some(Viewed::Tiles) }
    }

    /// Refuses unless every image has its receipt.
    pub fn check_viewed(&self, viewings: &[Viewing]) -> Result<()> {
        for image in &self.report.images {
            if !viewings.iter().any(|viewing| viewing.sha256 == image.sha256) {
                let path = &image.path;
                return Err(Error::new(
                    Code::VerdictRefused,
                    format!("nothing shows that the supervisor has viewed {path} as it is now"),
                    "Open each image that `countersign status` lists, and name it with --viewed \
                     FILE.",
                ));
            }
        }
        Ok(())
    }
}
