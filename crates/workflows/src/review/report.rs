//! A review's report, and the notice of what is sent to its peer.
//!
//! [`page`] is the one source of the review's `report.md`, of its text on the terminal and of what
//! `countersign report` writes.

use std::collections::BTreeMap;

use countersign_core::text::{list, name};
use countersign_report::text::one_line;
use countersign_report::{Block, Facts, Page, Tone};

use super::outcome::{
    Coverage, FindingRoute, ReviewFinding, ReviewOutcome, ReviewStatus, ReviewerNote,
};
use super::plan::{Peer, ReviewPlan};
use super::raw_finding::Severity;
use super::record::Disposition;

/// The sections of findings, in order.
const ROUTES: [(FindingRoute, &str); 4] = [
    (FindingRoute::Apply, "Safe to apply"),
    (FindingRoute::Confirm, "Fixes to confirm"),
    (FindingRoute::Decision, "Decisions for you"),
    (FindingRoute::Information, "For information"),
];

/// Describes what is about to leave for the peer: first as a notice for a person who is watching,
/// and then as one line for a log.
pub fn disclosure(plan: &ReviewPlan, peer: &Peer) -> (String, String) {
    let Peer { target, route, recipient, receipt_status, .. } = peer;
    let adapter = &peer.model.adapter;
    let via =
        if peer.intermediaries.is_empty() { "none".into() } else { peer.intermediaries.join(", ") };
    let mut model = adapter.model.clone().unwrap_or("its default".into());
    if let Some(fallback) = &peer.model_override {
        model += &format!(" (or {fallback}, if that is unavailable)");
    }
    let effort = adapter.effort.as_deref().unwrap_or("its default");
    let parts = plan.shares.iter().map(|share| {
        if share.bytes == plan.bytes {
            format!("{} all of it", share.lens)
        } else {
            format!("{} {} bytes", share.lens, share.bytes)
        }
    });
    let document = one_line(&plan.document_name());
    let bytes = plan.bytes;
    let notice = format!(
        "SENDING THE WHOLE DOCUMENT TO {target}: {document}, {bytes} bytes\n  \
         route     {route}: {recipient}; intermediaries: {via}\n  \
         requested model {model}, effort {effort}\n  \
         receipt   {receipt_status}\n  \
         jobs      {}",
        list(parts, 9)
    );
    let audit_line = format!(
        "cross-model pass: all {bytes} bytes of {document} to {target}, route {route} ({recipient}), \
         intermediaries {via}, model {model}, effort {effort}, {} jobs",
        plan.shares.len()
    );
    (notice, audit_line)
}

/// Whether a file is a review's `report.md`, which a later one may replace.
pub fn is_report(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    text.starts_with("# Review of ")
        && text.contains("\n- cross-model pass: ")
        && text.contains("\n## Coverage\n")
}

/// Builds the report of a review. `dispositions` holds what the user has decided so far, by finding.
pub fn page(
    plan: &ReviewPlan,
    outcome: &ReviewOutcome,
    dispositions: &BTreeMap<String, Disposition>,
) -> Page {
    let mut blocks = vec![Block::Facts(overview(plan, outcome))];
    for (route, title) in ROUTES {
        let findings = outcome.findings.iter().filter(|finding| finding.route == route);
        let details =
            findings.map(|finding| finding_details(finding, dispositions.get(&finding.id)));
        blocks.push(Block::section(title, details));
    }
    blocks.extend([
        Block::section("Remaining risks", [reviewer_notes(&outcome.residual_risks)]),
        Block::section("Open questions", [reviewer_notes(&outcome.deferred_questions)]),
        Block::section("Not proved", [Block::List(not_proved(outcome))]),
        Block::section("Declined earlier", [Block::List(outcome.suppressed.clone())]),
        Block::section("Coverage", [coverage(outcome)]),
    ]);
    let tone = match outcome.status {
        ReviewStatus::Incomplete => Tone::Bad,
        ReviewStatus::Complete if outcome.findings.len() > dispositions.len() => Tone::Warning,
        ReviewStatus::Complete => Tone::Good,
    };
    Page {
        status: name(&outcome.status),
        tone,
        title: format!("Review of {}", plan.document_name()),
        subject: format!("review {}", plan.review),
        blocks,
    }
}

fn overview(plan: &ReviewPlan, outcome: &ReviewOutcome) -> Facts {
    let intake = &plan.intake;
    let mut facts = Facts::default();
    facts.add("findings", finding_counts(outcome));
    facts.add("document", plan.document.display());
    facts
        .add("type", format!("{}, with the origin {}", name(&intake.document_type), intake.origin));
    facts.add("lead", &plan.lead.id);
    if let Some((label, text)) = outcome.cross_model.split_once(": ") {
        facts.add(label, text);
    }
    facts
}

fn finding_counts(outcome: &ReviewOutcome) -> String {
    let mut counts = Vec::new();
    for (route, title) in ROUTES {
        let count = outcome.findings.iter().filter(|finding| finding.route == route).count();
        if count > 0 {
            counts.push(format!("{count} {}", title.to_lowercase()));
        }
    }
    let mut text = if counts.is_empty() { "none".to_owned() } else { counts.join(", ") };
    let unusable: usize = outcome
        .coverage
        .iter()
        .map(|reviewer| reviewer.counts.malformed + reviewer.counts.not_in_document)
        .sum();
    if unusable > 0 {
        text += &format!("; {unusable} dropped as malformed or misquoted");
    }
    if outcome.status == ReviewStatus::Incomplete {
        let failed = outcome.coverage.iter().filter(|each| !each.peer && each.error.is_some());
        let lenses = list(failed.map(|reviewer| reviewer.lens), 9);
        text += &format!(", but the review is INCOMPLETE: no answer for {lenses}");
    }
    text
}

fn finding_details(finding: &ReviewFinding, disposition: Option<&Disposition>) -> Block {
    let mut facts = Facts::default();
    facts.add("why", &finding.why_it_matters);
    if finding.contradiction {
        facts.add("disputed", "The reviewers disagree.");
    }
    // Where the reviewers agree, the first one's words are the finding's own.
    let already_shown = if finding.contradiction { 0 } else { 1 };
    for source in finding.sources.iter().skip(already_shown) {
        facts.add(format!("{} says", source.reviewer), &source.text);
    }
    for (quotation, line) in finding.evidence.iter().zip(&finding.evidence_lines) {
        facts.add(format!("line {line}"), format!("\"{quotation}\""));
    }
    facts.add_optional("fix", finding.suggested_fix.as_ref());
    if let Some(edit) = &finding.edit {
        let exact = |text: &str| format!("\"{}\"", text.replace('\n', "\\n"));
        facts.add("replace", exact(&edit.old));
        facts.add("with", exact(&edit.new));
    }
    facts.add_optional("note", finding.note.as_ref());
    facts.add("by", attribution(finding));

    let ReviewFinding { id, severity, line, title, .. } = finding;
    let mut summary = format!("{id}. {}, line {line}: {title}", name(severity));
    let mut tone =
        if matches!(severity, Severity::P0 | Severity::P1) { Tone::Bad } else { Tone::Warning };
    if let Some(disposition) = disposition {
        summary += &format!(" ({})", name(disposition));
        tone = Tone::Plain;
    }
    Block::details(tone, summary, [Block::Facts(facts)])
}

/// Says who raised a finding, and how well it is supported.
fn attribution(finding: &ReviewFinding) -> String {
    let support = if finding.independent_agreement {
        ", on which two independent model families agree"
    } else if finding.peer_only {
        ", from the peer alone"
    } else if finding.promoted {
        ", raised by their agreement"
    } else {
        ""
    };
    format!(
        "{}; an {} at confidence {}{support}",
        finding.reviewers.join(", "),
        name(&finding.finding_type),
        u8::from(finding.confidence)
    )
}

fn reviewer_notes(notes: &[ReviewerNote]) -> Block {
    let mut facts = Facts::default();
    for note in notes {
        facts.add(&note.reviewer, &note.text);
    }
    Block::Facts(facts)
}

fn not_proved(outcome: &ReviewOutcome) -> Vec<String> {
    let mut items = Vec::new();
    for failed in outcome.coverage.iter().filter(|reviewer| reviewer.error.is_some()) {
        items.push(format!("{} gave no answer.", failed.reviewer));
    }
    if !outcome.coverage.iter().any(|reviewer| reviewer.peer && reviewer.independence_verified) {
        items.push("No model of another attested family has read it.".to_owned());
    }
    for title in &outcome.fixes_not_landed {
        items.push(format!("An earlier fix did not land: {title}"));
    }
    items.extend(outcome.notes.iter().cloned());
    items
}

fn coverage(outcome: &ReviewOutcome) -> Block {
    let mut facts = Facts::default();
    for each in &outcome.coverage {
        facts.add(&each.reviewer, format!("{}; by {}", reviewer_result(each), each.model));
    }
    Block::Facts(facts)
}

fn reviewer_result(coverage: &Coverage) -> String {
    let Coverage { state, counts, receipt, error, .. } = coverage;
    if let Some(error) = error {
        return format!("{} ({error})", name(state));
    }
    let mut text = format!("{}, {} kept", name(state), counts.kept);
    for (count, reason) in [
        (counts.malformed, "as malformed"),
        (counts.not_in_document, "for a quotation that is not in the document"),
        (counts.low_confidence, "for low confidence"),
        (counts.already_deferred, "as already deferred"),
    ] {
        if count > 0 {
            text += &format!(", {count} dropped {reason}");
        }
    }
    format!("{text}; {receipt}")
}
