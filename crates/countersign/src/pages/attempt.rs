//! The part of a run's page that shows one attempt: its diff, its tests, its gates and its audit.

use countersign_core::correction::Correction;
use countersign_core::gate::GateReport;
use countersign_core::packet::{Audit, Decision};
use countersign_core::state::{Attempt, RunState};
use countersign_core::text::{excerpt, in_words, list, name};
use countersign_core::{BlobStore, Result};
use countersign_report::diff::{Comment, annotate};
use countersign_report::{Block, Facts, Table, Tone};
use countersign_run::records::RunRecord;
use countersign_workspace::Diff;

use super::test_results;

const MAX_LOG_BYTES: usize = 20_000;

pub(super) fn block(record: &RunRecord, attempt: &Attempt) -> Result<Block> {
    let title = format!("Attempt {} by {}", attempt.number, attempt.worker.id);
    let mut facts = Facts::default();
    let summary = attempt.reply.as_ref().map(|reply| excerpt(&reply.summary, 2000));
    facts.add_optional("The worker said", summary);
    let mut blocks = vec![Block::Facts(facts)];
    let Some(report) = &attempt.report else {
        return Ok(Block::details(Tone::Warning, format!("{title}: no gate has run"), blocks));
    };
    let report = &report.document;
    let audit = attempt.verdict.as_ref().map(|verdict| &verdict.document.audit);

    let diff = record.get(&report.change.diff_sha256)?;
    let diff = String::from_utf8_lossy(&diff);
    blocks.push(Block::Diff(annotate(&Diff::parse(&diff), &comments(report, audit))));
    if let Some(audit) = audit {
        blocks.push(objections(audit));
        blocks.push(flag_answers(report, audit));
    }
    blocks.extend(test_results::blocks(&report.integrity));
    blocks.extend(gates(report));
    blocks.extend(command_logs(record, report)?);

    let (tone, ending) = ending(record.state(), report, audit);
    let title = format!("{title}: {ending}");
    // The latest attempt is what the verdict is about, so it is never collapsed.
    if attempt.number as usize == record.state().attempts().len() {
        Ok(Block::section(title, blocks))
    } else {
        Ok(Block::details(tone, title, blocks))
    }
}

/// Says how an attempt whose gates have run came to an end.
fn ending(state: &RunState, report: &GateReport, audit: Option<&Audit>) -> (Tone, String) {
    match audit.map(|audit| audit.verdict) {
        Some(Decision::Pass) if state.pass().is_none() => {
            (Tone::Warning, "the supervisor approved it, which does not settle it".to_owned())
        }
        Some(verdict) => {
            (Tone::good_if(verdict == Decision::Pass), format!("the verdict is {}", name(&verdict)))
        }
        None if report.passed => {
            (Tone::Warning, "the gates passed, and there is no verdict".to_owned())
        }
        None => {
            let failed = list(report.failed().map(|gate| in_words(&gate.kind)), 4);
            (Tone::Bad, format!("failed {failed}"))
        }
    }
}

/// The gates' findings and the supervisor's objections, as comments on the diff.
fn comments(report: &GateReport, audit: Option<&Audit>) -> Vec<Comment> {
    let mut comments = Vec::new();
    for finding in &report.integrity.findings {
        let text = format!(
            "{}, {}: {}\n{}",
            name(&finding.level),
            in_words(&finding.rule),
            excerpt(&finding.message, 1200),
            finding.correction
        );
        let path = finding.path.clone();
        comments.push(Comment { tone: finding.level.into(), path, line: Some(finding.line), text });
    }
    if let Some(audit) = audit {
        comments.extend(audit.findings.iter().map(objection_comment));
    }
    comments
}

/// A supervisor names a file, and perhaps a line after a colon.
fn objection_comment(objection: &Correction) -> Comment {
    let mut comment = Comment {
        tone: Tone::Bad,
        path: objection.artifact.clone(),
        line: None,
        text: format!("The supervisor: {}\n{}", objection.evidence, objection.correction),
    };
    if let Some((path, line)) = objection.artifact.rsplit_once(':')
        && let Ok(line) = line.parse()
    {
        comment.path = path.to_owned();
        comment.line = Some(line);
    }
    comment
}

fn objections(audit: &Audit) -> Block {
    let mut table = Table::new(&["Objection", "Evidence", "Correction"]);
    for objection in &audit.findings {
        let cells = [&objection.artifact, &objection.evidence, &objection.correction];
        table.add(Tone::Bad, cells.map(String::clone));
    }
    Block::Table(table)
}

fn flag_answers(report: &GateReport, audit: &Audit) -> Block {
    let mut table = Table::new(&["Flag", "Finding", "The supervisor's reason"]);
    for answer in &audit.flags {
        let Some(flag) = report.flags.iter().find(|flag| flag.id == answer.id) else { continue };
        let verdict = if answer.justified { "justified" } else { "not justified" };
        let finding = format!("{} in {}", flag.rule, flag.path);
        table.add(Tone::good_if(answer.justified), [verdict.into(), finding, answer.why.clone()]);
    }
    Block::Table(table)
}

/// Shows what the failed gates saw, and collapses what the others saw.
fn gates(report: &GateReport) -> [Block; 2] {
    const COLUMNS: &[&str] = &["Result", "Gate", "What it saw"];
    let mut passed = Table::new(COLUMNS);
    let mut failed = Table::new(COLUMNS);
    for gate in &report.gates {
        for observation in &gate.details {
            let mut text = observation.text.as_str();
            // A command's whole output is shown separately.
            if observation.exit_code.is_some() {
                text = text.lines().next().unwrap_or_default();
            }
            let mut seen = excerpt(text, 1200);
            if observation.artifact != "." {
                seen = format!("{}: {seen}", observation.artifact);
            }
            if observation.passed {
                passed.add(Tone::Good, ["passed".into(), in_words(&gate.kind), seen]);
            } else {
                failed.add(Tone::Bad, ["failed".into(), in_words(&gate.kind), seen]);
            }
        }
    }
    let count = report.gates.iter().filter(|gate| gate.passed).count();
    let summary = format!("{count} of {} gates passed", report.gates.len());
    [Block::Table(failed), Block::details(Tone::Good, summary, [Block::Table(passed)])]
}

fn command_logs(record: &RunRecord, report: &GateReport) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    for observation in report.gates.iter().flat_map(|gate| &gate.details) {
        if observation.exit_code.is_some()
            && let Some(blob) = &observation.blob
        {
            let log = excerpt(&String::from_utf8_lossy(&record.get(blob)?), MAX_LOG_BYTES);
            let summary = format!("The output of {}", observation.artifact);
            blocks.push(Block::details(Tone::Plain, summary, [Block::Log(log)]));
        }
    }
    Ok(blocks)
}
