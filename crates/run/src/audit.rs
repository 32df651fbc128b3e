//! The supervisor's audit, by a model or by a person.

use countersign_core::event::Event;
use countersign_core::finding::Integrity;
use countersign_core::graph::Step;
use countersign_core::input::over_limit;
use countersign_core::packet::{Audit, AuditBody, AuditReply, Body, EvidenceDetail};
use countersign_core::reply::extract;
use countersign_core::verdict::{Channel, Verdict};
use countersign_core::{Code, Error, FORMAT, Result, caveat};

use crate::Run;

impl Run<'_> {
    /// Has the pinned model audit the whole diff, each part from a fresh context.
    pub fn audit(&mut self) -> Result<()> {
        self.step(|run| {
            run.state().expect(Step::Audit)?;
            let setup = run.setup.clone();
            let supervisor = setup.supervisor()?;
            if supervisor.is_manual() {
                return Err(run
                    .state()
                    .illegal("a person supervises this run, and uses `countersign sign`"));
            }
            run.ensure_unchanged()?;
            let case = run.state().case()?;
            let (contract, report) = (case.contract.clone(), case.report.clone());
            let diff = String::from_utf8_lossy(&run.journal.blobs.get(&report.change.diff_sha256)?)
                .into_owned();
            let parts = split(&diff, run.context.models().diff_part_bytes(supervisor));
            if parts.len() > run.context.machine.limits.audit_parts {
                let what = format!("the diff, in {} parts,", parts.len());
                return Err(over_limit(
                    &what,
                    "audit_parts",
                    run.context.machine.limits.audit_parts,
                ));
            }
            let details: Vec<EvidenceDetail> = (report.gates.iter())
                .flat_map(|gate| {
                    gate.evidence.iter().zip(&gate.details).map(|pair| (gate.kind, pair))
                })
                .map(|(gate, (reference, seen))| EvidenceDetail {
                    reference: reference.clone(),
                    gate,
                    artifact: seen.artifact.clone(),
                    text: seen.text.clone(),
                })
                .collect();

            let mut audits = Vec::new();
            for (number, part) in (1..).zip(&parts) {
                let packet = run.packet(Body::Audit(Box::new(AuditBody {
                    attempt: report.subject.attempt,
                    tree: report.subject.tree.clone(),
                    contract: contract.clone(),
                    criteria: contract.criteria.clone(),
                    files: report.change.files.clone(),
                    diff: [part.heading, part.text].concat(),
                    part: number,
                    parts: parts.len(),
                    flags: report.flags.clone(),
                    notes: report.integrity.iter().flat_map(Integrity::notes).collect(),
                    evidence: details.iter().map(|detail| detail.reference.clone()).collect(),
                    evidence_details: details.clone(),
                })));
                let place = run.review_place(&report.subject.tree)?;
                audits.push(run.ask(supervisor, packet, &place, None, |run, text| {
                    run.state().check_auditor()?;
                    run.state().case()?.admit(extract(text, "verdict")?)
                })?);
            }
            let audit = Audit::merge(audits)
                .ok_or_else(|| run.state().illegal("there is no diff to audit"))?;
            run.countersign(
                audit,
                Channel::Adapter,
                parts.iter().map(|part| part.text.len()).collect(),
            )
        })
    }

    /// Takes the verdict of a person who is the pinned supervisor. A refusal is recorded too.
    pub fn sign(&mut self, reply: AuditReply, channel: Channel) -> Result<()> {
        self.step(|run| {
            run.state().expect(Step::Audit)?;
            let supervisor = run.setup.supervisor()?;
            let case = run.state().case()?;
            let whole = vec![case.report.change.diff_bytes];
            let admitted = if supervisor.is_manual() {
                case.admit(reply)
            } else {
                let message = format!(
                    "the pinned supervisor is the model `{}`, and only it can sign",
                    supervisor.id
                );
                Err(Error::new(Code::VerdictRefused, message, "`countersign audit` asks it."))
            };
            match admitted {
                Ok(audit) => run.countersign(audit, channel, whole),
                Err(refusal) => run.record(Event::Refused(refusal.clone())).and(Err(refusal)),
            }
        })
    }

    fn countersign(
        &mut self,
        audit: Audit,
        channel: Channel,
        diff_parts: Vec<usize>,
    ) -> Result<()> {
        self.ensure_unchanged()?;
        let (state, case) = (self.state(), self.state().case()?);
        let verdict = Verdict {
            v: FORMAT,
            subject: case.report.subject.clone(),
            gate_report_sha256: case.report_sha256.clone(),
            supervisor: state.setup().supervisor.clone(),
            worker: state.worker()?.id.clone(),
            channel,
            audit,
            diff_parts,
            files_audited: case.report.change.files.clone(),
            not_proved: caveat::of(state),
        };
        let verdict = self.journal.file("the verdict", verdict)?;
        self.record(Event::Signed(verdict))?;
        if self.state().pass().is_some() { self.land() } else { Ok(()) }
    }
}

struct Part<'a> {
    /// The `diff --git` line again, for a part that starts in the middle of a file.
    heading: &'a str,
    text: &'a str,
}

/// Splits a diff into parts of at most `limit` bytes: between files where it can, else between
/// hunks, else between lines. Together they are the whole diff.
fn split(diff: &str, limit: usize) -> Vec<Part<'_>> {
    const FILE: &str = "diff --git ";
    let mut parts = Vec::new();
    let (mut rest, mut heading) = (diff, "");
    while !rest.is_empty() {
        let most = rest.floor_char_boundary(limit).max(rest.ceil_char_boundary(1));
        let seams = ["\ndiff --git ", "\n@@ ", "\n"];
        let seam =
            seams.iter().find_map(|seam| rest[..most].rfind(seam).filter(|at| *at >= most / 4));
        let end = if most == rest.len() { most } else { seam.map_or(most, |at| at + 1) };
        let (text, after) = rest.split_at(end);
        parts.push(Part { heading: if text.starts_with(FILE) { "" } else { heading }, text });
        heading =
            text.split_inclusive('\n').rfind(|line| line.starts_with(FILE)).unwrap_or(heading);
        rest = after;
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_bounded_and_lose_nothing() {
        let file = |name| {
            format!("diff --git a/{name} b/{name}\n@@ -1 +1 @@\n-旧的一行\n+{}\n", "新".repeat(30))
        };
        let diff = file("a") + &file("b");
        for limit in 1..diff.len() + 2 {
            let parts = split(&diff, limit);
            assert_eq!(parts.iter().map(|part| part.text).collect::<String>(), diff);
            assert!(parts.iter().all(|part| part.text.len() <= limit.max(3)));
        }
        assert_eq!(split(&diff, diff.len() - 1)[1].text, file("b"));
        assert_eq!(split(&diff, 60)[1].heading, "diff --git a/a b/a\n");
    }
}
