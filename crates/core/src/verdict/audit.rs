//! The rules for what a supervisor says: a PASS answers everything and cites passing evidence, a
//! REVISE says what to change, and a BLOCKED names its blocker.

use crate::contract::Contract;
use crate::correction::Correction;
use crate::finding::Rule;
use crate::gate::{EvidenceRef, GateReport};
use crate::packet::{Audit, Decision};
use crate::text::{name, shorten};
use crate::{Code, Error, Result};

/// Words that carry no information. A field that is made of these alone counts as empty.
const FILLER_WORDS: &[&str] = &[
    "a", "again", "all", "and", "better", "code", "correct", "do", "fix", "harder", "improve",
    "it", "just", "make", "more", "n", "na", "none", "nothing", "null", "once", "please",
    "properly", "redo", "retry", "revise", "that", "the", "this", "try", "work",
];

/// The error with which a verdict is refused.
pub(super) fn refusal(why: impl Into<String>) -> Error {
    let hint = "`countersign status` shows the criteria and the current evidence.";
    Error::new(Code::VerdictRefused, why, hint)
}

/// Whether `text` says nothing, as with "N/A" or "Please try again".
fn is_filler(text: &str) -> bool {
    text.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .all(|word| word.is_empty() || FILLER_WORDS.contains(&word))
}

impl Audit {
    /// The blocker, unless it is a way of saying that there is none.
    pub fn named_blocker(&self) -> Option<&str> {
        self.blocker.as_deref().filter(|blocker| !is_filler(blocker))
    }

    /// The warning, unless it is a way of saying that there is none.
    pub fn named_warning(&self) -> Option<&str> {
        self.warning.as_deref().filter(|warning| !is_filler(warning))
    }

    /// Whether the flag `id` is answered, and is called justified each time.
    pub fn justifies(&self, id: &str) -> bool {
        let mut answers = self.flags.iter().filter(|answer| answer.id == id).peekable();
        answers.peek().is_some() && answers.all(|answer| answer.justified && !is_blank(&answer.why))
    }

    /// The failing acceptance tests that this audit withdraws, by calling their flags justified.
    pub fn withdrawn_tests(&self, report: &GateReport) -> Vec<String> {
        let mut tests = Vec::new();
        for (id, finding) in report.integrity.flags() {
            if finding.rule == Rule::AcceptanceTestFailed && self.justifies(&id) {
                tests.extend_from_slice(&finding.tests);
            }
        }
        tests
    }

    /// The failing acceptance tests that this audit does not withdraw, and the differences from a rival
    /// that it upholds. The worker has not seen them, so they go back with the findings.
    pub(crate) fn upheld_cases(&self, report: &GateReport) -> Vec<Correction> {
        let mut cases = Vec::new();
        for (id, finding) in report.integrity.flags() {
            let objection = self.flags.iter().find(|answer| answer.id == id && !answer.justified);
            let is_upheld = match finding.rule {
                Rule::AcceptanceTestFailed => !self.justifies(&id),
                Rule::RivalDiffers => objection.is_some(),
                _ => false,
            };
            if is_upheld {
                let why = objection.map_or(String::new(), |answer| {
                    format!(" The supervisor says: {}", answer.why)
                });
                cases.push(Correction {
                    gate: name(&finding.rule),
                    artifact: finding.path.clone(),
                    evidence: finding.message.clone(),
                    correction: format!("Make the code right for this case.{why}"),
                    ..Correction::default()
                });
            }
        }
        cases
    }

    /// Joins the audits of a diff's parts into one, in which the gravest verdict stands. It returns
    /// `None` if there are no parts.
    pub fn merge(parts: Vec<Self>) -> Option<Self> {
        // A part that passes must call every flag justified, even one about another part's code.
        let answers = |part: &Self, id: &str| part.flags.iter().any(|answer| answer.id == id);
        let mut flags = Vec::from_iter(parts.iter().flat_map(|part| part.flags.clone()));
        flags.retain(|flag| {
            let mut objecting = parts.iter().filter(|part| part.verdict != Decision::Pass);
            !flag.justified || objecting.all(|part| answers(part, &flag.id))
        });
        let mut parts = parts.into_iter();
        let mut merged = Self { flags, ..parts.next()? };
        for part in parts {
            merged.verdict = merged.verdict.max(part.verdict);
            merged.blocker = merged.named_blocker().or(part.named_blocker()).map(str::to_owned);
            merged.warning = merged.named_warning().or(part.named_warning()).map(str::to_owned);
            merged.criteria.extend(part.criteria);
            merged.findings.extend(part.findings);
            for reference in part.evidence_refs {
                if !merged.evidence_refs.contains(&reference) {
                    merged.evidence_refs.push(reference);
                }
            }
        }
        Some(merged)
    }
}

/// Refuses an audit that lacks what its decision needs.
pub fn check_audit(audit: &Audit, contract: &Contract, report: &GateReport) -> Result<()> {
    match audit.verdict {
        Decision::Pass => check_pass(audit, contract, report),
        Decision::Revise => check_revise(audit),
        Decision::Blocked if audit.named_blocker().is_some() => Ok(()),
        Decision::Blocked => Err(refusal("BLOCKED must name its blocker")),
    }
}

fn check_pass(audit: &Audit, contract: &Contract, report: &GateReport) -> Result<()> {
    check_criteria_are_met(audit, contract)?;
    check_flags_are_justified(audit, report)?;
    if !audit.findings.is_empty() || audit.named_blocker().is_some() {
        return Err(refusal("PASS cannot come with findings or a blocker"));
    }
    if audit.evidence_refs.is_empty() {
        return Err(refusal("PASS must cite evidence"));
    }
    for citation in &audit.evidence_refs {
        if !is_passing_evidence(citation, report) {
            let citation = shorten(citation, 120);
            return Err(refusal(format!(
                "{citation:?} is not current, passing evidence: it is stale or was made up"
            )));
        }
    }
    Ok(())
}

/// An audit in parts answers a criterion several times, and every answer must be yes.
fn check_criteria_are_met(audit: &Audit, contract: &Contract) -> Result<()> {
    if let Some(answer) = audit.criteria.iter().find(|answer| !answer.met) {
        let id = shorten(&answer.id, 40);
        return Err(refusal(format!("PASS, although the criterion {id} is not met")));
    }
    for criterion in &contract.criteria {
        let id = &criterion.id;
        if !audit.criteria.iter().any(|answer| answer.id == *id && !is_blank(&answer.why)) {
            return Err(refusal(format!("PASS must answer the criterion {id}, with a reason")));
        }
    }
    Ok(())
}

fn check_flags_are_justified(audit: &Audit, report: &GateReport) -> Result<()> {
    if let Some(answer) = audit.flags.iter().find(|answer| !answer.justified) {
        let id = shorten(&answer.id, 40);
        return Err(refusal(format!("PASS, although the flag {id} is not justified")));
    }
    for flag in &report.flags {
        let id = &flag.id;
        if !audit.flags.iter().any(|answer| answer.id == *id && !is_blank(&answer.why)) {
            return Err(refusal(format!("PASS must answer the flag {id}, with a reason")));
        }
    }
    Ok(())
}

/// Whether `citation` refers to an observation of `report` that passed.
fn is_passing_evidence(citation: &str, report: &GateReport) -> bool {
    let Ok(cited) = citation.parse::<EvidenceRef>() else { return false };
    let found = report.evidence().find(|(reference, _)| **reference == cited);
    found.is_some_and(|(_, observation)| observation.passed)
}

fn check_revise(audit: &Audit) -> Result<()> {
    if audit.findings.is_empty() {
        return Err(refusal("REVISE needs a finding with gate, artifact, evidence and correction"));
    }
    for finding in &audit.findings {
        check_finding(finding)?;
    }
    Ok(())
}

/// Refuses a finding that a worker could not act on.
fn check_finding(finding: &Correction) -> Result<()> {
    let Correction { gate, artifact, evidence, correction, .. } = finding;
    for (field, text) in [("gate", gate), ("artifact", artifact), ("evidence", evidence)] {
        if is_blank(text) {
            return Err(refusal(format!("a finding must name its {field}")));
        }
    }
    if is_filler(correction) {
        return Err(refusal(format!(
            "{:?} is no correction; {} must say what to change",
            shorten(correction, 80),
            name(&Decision::Revise)
        )));
    }
    Ok(())
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}
