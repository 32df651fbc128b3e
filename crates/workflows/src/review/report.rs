//! A review in words, for a terminal or as Markdown.

use countersign_core::text::{list, name};

use super::outcome::{Aside, Coverage, Finding, Outcome, Route, Status};
use super::{Peer, Plan};
use crate::style::Style;

pub const ROUTES: [(Route, &str); 4] = [
    (Route::Apply, "Safe to apply"),
    (Route::Confirm, "Fixes to confirm"),
    (Route::Decision, "Decisions for you"),
    (Route::Information, "For information"),
];

/// What is about to leave for the peer: for a person who is watching, and for a log.
pub fn disclosure(plan: &Plan, peer: &Peer) -> (String, String) {
    let (Peer { target, route, recipient, receipt_status, .. }, adapter) =
        (peer, &peer.model.adapter);
    let via =
        if peer.intermediaries.is_empty() { "none".into() } else { peer.intermediaries.join(", ") };
    let mut model = adapter.model.clone().unwrap_or("its default".into());
    model
        .extend(peer.model_override.iter().map(|it| format!(" (or {it}, if that is unavailable)")));
    let effort = adapter.effort.as_deref().unwrap_or("its default");
    let parts = plan.shares.iter().map(|share| match share.bytes {
        bytes if bytes == plan.bytes => format!("{} all of it", share.lens),
        bytes => format!("{} {bytes} bytes", share.lens),
    });
    let (document, bytes, jobs) =
        (Style::Terminal.text(&plan.document_name()), plan.bytes, plan.shares.len());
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
         intermediaries {via}, model {model}, effort {effort}, {jobs} jobs"
    );
    (notice, audit_line)
}

/// Whether a file is a report of ours.
pub fn is_report(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    text.starts_with("# Review of ")
        && text.contains("\n- cross-model pass: ")
        && text.contains("\n## Coverage\n")
}

pub fn report(plan: &Plan, outcome: &Outcome, style: Style) -> String {
    let mut text = style.heading(1, &format!("Review of {}", style.text(&plan.document_name())));
    let count = |route| outcome.findings.iter().filter(|it| it.route == route).count();
    let counts = ROUTES.iter().filter(|(route, _)| count(*route) > 0);
    let counts = counts.map(|(route, title)| format!("{} {}", count(*route), title.to_lowercase()));
    let mut found = Some(list(counts, 4)).filter(|it| !it.is_empty()).unwrap_or("none".into());
    let unusable =
        outcome.coverage.iter().map(|it| it.counts.malformed + it.counts.not_in_document);
    let unusable: usize = unusable.sum();
    found.extend((unusable > 0).then(|| format!("; {unusable} dropped as malformed or misquoted")));
    let failed = outcome.coverage.iter().filter(|it| !it.peer && it.error.is_some());
    if outcome.status == Status::Incomplete {
        found += &format!(
            ", but the review is INCOMPLETE: no answer for {}",
            list(failed.map(|it| it.lens), 9)
        );
    }
    text += &style.item("findings", &found);
    text += &style.item(
        "type",
        &format!("{}, with the origin {}", name(&plan.intake.document_type), plan.intake.origin),
    );
    text += &style.item("lead", plan.lead.id.as_str());
    let (label, pass) = outcome.cross_model.split_once(": ").unwrap_or_default();
    text += &style.item(label, pass);
    text.extend(outcome.notes.iter().map(|note| style.item("note", note)));
    text.extend(
        outcome.fixes_not_landed.iter().map(|it| style.item("an earlier fix did not land", it)),
    );
    for (route, title) in ROUTES {
        let findings = outcome.findings.iter().filter(|finding| finding.route == route);
        text += &style.section(title, findings.map(|it| finding(it, style)));
    }
    let aside = |aside: &Aside| style.item(&aside.reviewer, &aside.text);
    text += &style.section("Remaining risks", outcome.residual_risks.iter().map(aside));
    text += &style.section("Open questions", outcome.deferred_questions.iter().map(aside));
    let suppressed = outcome.suppressed.iter().map(|title| style.item("suppressed", title));
    text += &style.section("Declined earlier", suppressed);
    text += &style.section(
        "Coverage",
        outcome.coverage.iter().map(|it| style.item(&it.reviewer, &coverage(it))),
    );
    match style {
        Style::Terminal => text,
        Style::Markdown => text.trim_start().replace("\n\n\n", "\n\n"),
    }
}

fn finding(finding: &Finding, style: Style) -> String {
    let Finding { id, line, .. } = finding;
    let title =
        format!("{id}. {}, line {line}: {}", name(&finding.severity), style.text(&finding.title));
    let mut text = style.heading(3, &title);
    if finding.contradiction {
        text += &style.item("why", "The reviewers disagree.");
    } else {
        text += &style.item("why", &finding.why_it_matters);
    }
    let others = finding.sources.iter().skip(usize::from(!finding.contradiction));
    text.extend(
        others.map(|source| style.item(&format!("{} says", source.reviewer), &source.text)),
    );
    for (quotation, line) in finding.evidence.iter().zip(&finding.evidence_lines) {
        text += &style.item(&format!("line {line}"), &format!("\"{quotation}\""));
    }
    text.extend(finding.suggested_fix.iter().map(|fix| style.item("fix", fix)));
    if let Some(edit) = &finding.edit {
        let exact = |text: &str| format!("\"{}\"", text.replace('\n', "\\n"));
        text +=
            &(style.item("replace", &exact(&edit.old)) + &style.item("with", &exact(&edit.new)));
    }
    text.extend(finding.note.iter().map(|note| style.item("note", note)));
    let standing = match (finding.independent_agreement, finding.peer_only, finding.promoted) {
        (true, ..) => ", on which two independent model families agree",
        (_, true, _) => ", from the peer alone",
        (.., true) => ", raised by their agreement",
        _ => "",
    };
    let (kind, confidence) = (name(&finding.finding_type), u8::from(finding.confidence));
    text + &style.item(
        "by",
        &format!(
            "{}; an {kind} at confidence {confidence}{standing}",
            finding.reviewers.join(", ")
        ),
    )
}

pub fn coverage(Coverage { state, counts, receipt, error, .. }: &Coverage) -> String {
    let dropped = [
        (counts.malformed, "as malformed"),
        (counts.not_in_document, "for a quotation that is not in the document"),
        (counts.low_confidence, "for low confidence"),
        (counts.already_deferred, "as already deferred"),
    ];
    let dropped = dropped.iter().filter(|(count, _)| *count > 0);
    let dropped: String = dropped.map(|(count, why)| format!(", {count} dropped {why}")).collect();
    match error {
        Some(error) => format!("{} ({error})", name(state)),
        None => format!("{}, {} kept{dropped}; {receipt}", name(state), counts.kept),
    }
}
