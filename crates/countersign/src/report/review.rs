//! The report of a document's review.

use countersign_core::review::Severity;
use countersign_core::text::{in_words, list, name};
use countersign_workflows::review::{Finding, ROUTES, Review, Route, Status, coverage};

use super::{Block, Page, Tone, facts, section};

pub(crate) fn page(review: &Review) -> Page {
    let (plan, outcome) = (&review.plan, &review.outcome);
    let routed = |route: Route| outcome.findings.iter().filter(move |it| it.route == route);
    let counts = ROUTES
        .iter()
        .map(|(route, title)| (routed(*route).count(), title.to_lowercase()))
        .filter(|it| it.0 > 0);
    let counts = Some(list(counts.map(|(count, title)| format!("{count} {title}")), 4))
        .filter(|it| !it.is_empty());
    let mut blocks = vec![facts([
        ("Findings", counts.or(Some("none".into()))),
        (
            "Document",
            Some(format!(
                "{}, read as {}",
                plan.document.display(),
                in_words(&plan.intake.document_type)
            )),
        ),
        ("Lead", Some(plan.lead.id.to_string())),
        ("Peer", outcome.cross_model.split_once(": ").map(|it| it.1.to_owned())),
    ])];
    blocks.extend(
        ROUTES.map(|(route, title)| section(title, routed(route).map(|it| finding(review, it)))),
    );
    let asides = [
        ("Remaining risks", &outcome.residual_risks),
        ("Open questions", &outcome.deferred_questions),
    ];
    blocks.extend(asides.map(|(title, all)| {
        section(
            title,
            [Block::Facts(all.iter().map(|it| (it.reviewer.clone(), it.text.clone())).collect())],
        )
    }));
    let rows = outcome.coverage.iter().map(|it| {
        (
            Tone::of(it.error.is_none()),
            vec![it.reviewer.clone(), it.model.to_string(), coverage(it)],
        )
    });
    let failed = outcome
        .coverage
        .iter()
        .filter(|it| it.error.is_some())
        .map(|it| format!("{} gave no answer.", it.reviewer));
    let is_attested = outcome.coverage.iter().any(|it| it.peer && it.independence_verified);
    let unproved =
        (!is_attested).then(|| "No model of another attested family has read it.".to_owned());
    let unlanded = outcome
        .fixes_not_landed
        .iter()
        .map(|title| format!("An earlier fix did not land: {title}"));
    blocks.push(section(
        "Not proved",
        [Block::List(
            failed.chain(unproved).chain(unlanded).chain(outcome.notes.clone()).collect(),
        )],
    ));
    blocks.push(section("Declined earlier", [Block::List(outcome.suppressed.clone())]));
    blocks.push(section(
        "Coverage",
        [Block::Table(&["Reviewer", "Model", "Result"], rows.collect())],
    ));
    let tone = match outcome.status {
        Status::Incomplete => Tone::Bad,
        Status::Complete if outcome.findings.len() > review.fates.len() => Tone::Warning,
        Status::Complete => Tone::Good,
    };
    Page {
        status: name(&outcome.status),
        tone,
        title: format!("Review of {}", plan.document_name()),
        subject: format!("review {}", plan.review),
        blocks,
    }
}

fn finding(review: &Review, finding: &Finding) -> Block {
    let fate = review.fates.get(&finding.id);
    let quoted = finding
        .evidence
        .iter()
        .zip(&finding.evidence_lines)
        .map(|(text, line)| ("Quotation", Some(format!("line {line}: “{text}”"))));
    let others = finding
        .sources
        .iter()
        .filter(|_| finding.contradiction)
        .map(|it| ("Disputed", Some(format!("{}: {}", it.reviewer, it.text))));
    let standing = match (finding.independent_agreement, finding.peer_only) {
        (true, _) => "; two independent families agree",
        (_, true) => "; the peer alone",
        _ => "",
    };
    let rest = [
        ("Fix", finding.suggested_fix.clone()),
        ("Replace", finding.edit.as_ref().map(|it| it.old.clone())),
        ("With", finding.edit.as_ref().map(|it| it.new.clone())),
        ("Note", finding.note.clone()),
        (
            "By",
            Some(format!(
                "{}, at confidence {}{standing}",
                finding.reviewers.join(", "),
                u8::from(finding.confidence)
            )),
        ),
    ];
    let tone = match finding.severity {
        _ if fate.is_some() => Tone::Plain,
        Severity::P0 | Severity::P1 => Tone::Bad,
        _ => Tone::Warning,
    };
    let fate = fate.map(|it| format!(" ({})", name(it))).unwrap_or_default();
    let title = format!(
        "{}. {}, line {}: {}{fate}",
        finding.id,
        name(&finding.severity),
        finding.line,
        finding.title
    );
    Block::Fold(
        tone,
        title,
        vec![facts(
            [("Why", Some(finding.why_it_matters.clone()))]
                .into_iter()
                .chain(quoted)
                .chain(others)
                .chain(rest),
        )],
    )
}
