//! One change with what the gates found: a run's attempt, or a check.

use countersign_core::finding::{Integrity, Level, SkippedTests, Tally};
use countersign_core::gate::GateReport;
use countersign_core::packet::{Decision, Finding};
use countersign_core::state::Attempt;
use countersign_core::text::{excerpt, in_words, list, name};
use countersign_core::{BlobStore, Result};
use countersign_run::check::Checked;
use countersign_run::records::Journal;

use super::diff::{Remark, annotated};
use super::{Block, Page, Tone, facts, section, table};

const LOG_BYTES: usize = 20_000;

pub(super) fn attempt(journal: &Journal, attempt: &Attempt) -> Result<Block> {
    let audit = attempt.verdict.as_ref().map(|it| &it.document.audit);
    let title =
        |ending: &str| format!("Attempt {} by {}: {ending}", attempt.number, attempt.worker.id);
    let said =
        facts([("The worker said", attempt.reply.as_ref().map(|it| excerpt(&it.summary, 2000)))]);
    let Some(report) = attempt.report.as_ref().map(|it| &it.document) else {
        return Ok(Block::Fold(Tone::Warning, title("no gate has run"), vec![said]));
    };
    let (tone, ending) = match audit.map(|it| it.verdict) {
        Some(Decision::Pass) if journal.state().pass().is_none() => {
            (Tone::Warning, "the supervisor approved it, which does not settle it".to_owned())
        }
        Some(verdict) => {
            (Tone::of(verdict == Decision::Pass), format!("the verdict is {}", name(&verdict)))
        }
        None if report.passed => {
            (Tone::Warning, "the gates passed, and there is no verdict".to_owned())
        }
        None => (
            Tone::Bad,
            format!("failed {}", list(report.failed().map(|gate| in_words(&gate.kind)), 4)),
        ),
    };
    let mut remarks: Vec<Remark> = report.integrity.iter().flat_map(remarks).collect();
    let objections = audit.iter().flat_map(|it| &it.findings);
    remarks.extend(objections.clone().map(objection));
    let objections = objections.map(|it| {
        (Tone::Bad, vec![it.artifact.clone(), it.evidence.clone(), it.correction.clone()])
    });
    let answers = audit.iter().flat_map(|it| &it.flags).filter_map(|answer| {
        let flag = report.flags.iter().find(|flag| flag.id == answer.id)?;
        let verdict = if answer.justified { "justified" } else { "not justified" };
        Some((
            Tone::of(answer.justified),
            vec![verdict.into(), format!("{} in {}", flag.rule, flag.path), answer.why.clone()],
        ))
    });
    let diff = journal.get(&report.change.diff_sha256)?;
    let mut blocks = vec![
        said,
        Block::Diff(annotated(&String::from_utf8_lossy(&diff), &report.change.files, &remarks)),
    ];
    blocks.push(Block::Table(&["Objection", "Evidence", "Correction"], objections.collect()));
    blocks.push(Block::Table(&["Flag", "Finding", "The supervisor's reason"], answers.collect()));
    blocks.extend(report.integrity.iter().flat_map(tests));
    blocks.extend(gates(journal, report)?);
    // The latest is what the verdict is about, so it is never shut away.
    Ok(match attempt.number as usize == journal.state().attempts().len() {
        true => Block::Section(title(&ending), blocks),
        false => Block::Fold(tone, title(&ending), blocks),
    })
}

fn gates(journal: &Journal, report: &GateReport) -> Result<Vec<Block>> {
    let seen =
        report.gates.iter().flat_map(|gate| gate.details.iter().map(move |seen| (gate.kind, seen)));
    let rows = seen.clone().map(|(kind, seen)| {
        let what =
            if seen.artifact == "." { String::new() } else { format!("{}: ", seen.artifact) };
        let text = if seen.exit_code.is_some() {
            seen.text.lines().next().unwrap_or_default()
        } else {
            &seen.text
        };
        (
            Tone::of(seen.passed),
            vec![
                if seen.passed { "passed" } else { "failed" }.into(),
                in_words(&kind),
                what + &excerpt(text, 1200),
            ],
        )
    });
    let (passed, failed): (Vec<_>, Vec<_>) = rows.partition(|row| row.0 == Tone::Good);
    let head = &["Result", "Gate", "What it saw"];
    let count = report.gates.iter().filter(|gate| gate.passed).count();
    let mut blocks = vec![
        Block::Table(head, failed),
        Block::Fold(
            Tone::Good,
            format!("{count} of {} gates passed", report.gates.len()),
            vec![Block::Table(head, passed)],
        ),
    ];
    for (_, seen) in seen.filter(|(_, seen)| seen.exit_code.is_some()) {
        let Some(log) = seen.blob.as_ref().map(|blob| journal.get(blob)).transpose()? else {
            continue;
        };
        let log = Block::Log(excerpt(&String::from_utf8_lossy(&log), LOG_BYTES));
        blocks.push(Block::Fold(
            Tone::Plain,
            format!("The output of {}", seen.artifact),
            vec![log],
        ));
    }
    Ok(blocks)
}

fn tone(level: Level) -> Tone {
    match level {
        Level::Fail => Tone::Bad,
        Level::Flag => Tone::Warning,
        Level::Note => Tone::Plain,
    }
}

fn remarks(integrity: &Integrity) -> impl Iterator<Item = Remark> {
    integrity.findings.iter().map(|it| Remark {
        tone: tone(it.level),
        path: it.path.clone(),
        line: Some(it.line),
        text: format!(
            "{}, {}: {}\n{}",
            name(&it.level),
            in_words(&it.rule),
            excerpt(&it.message, 1200),
            it.correction
        ),
    })
}

/// A supervisor names a file, and perhaps a line after a colon.
fn objection(finding: &Finding) -> Remark {
    let numbered = finding
        .artifact
        .rsplit_once(':')
        .and_then(|(path, line)| Some((path, Some(line.parse().ok()?))));
    let (path, line) = numbered.unwrap_or((&finding.artifact, None));
    Remark {
        tone: Tone::Bad,
        path: path.to_owned(),
        line,
        text: format!("The supervisor: {}\n{}", finding.evidence, finding.correction),
    }
}

/// The counts on both sides, and each test whose result has changed.
fn tests(integrity: &Integrity) -> Vec<Block> {
    let tally = |side: &Option<Tally>| side.as_ref().map(crate::summary::tally);
    let rows = integrity.changes.iter().map(|it| {
        let tone = match it.head.as_deref() {
            Some("passed") => Tone::Good,
            Some("failed") => Tone::Bad,
            _ => Tone::Warning,
        };
        let [base, head] = [(&it.base, "new"), (&it.head, "gone")]
            .map(|(side, none)| side.as_deref().unwrap_or(none).replace('_', " "));
        (tone, vec![head, base, it.test.clone()])
    });
    let projects =
        list(integrity.projects.iter().map(|it| format!("{} ({})", it.folder, it.test)), 25);
    let more = Some(integrity.more_changes)
        .filter(|more| *more > 0)
        .map(|more| format!("And {more} more tests have changed."));
    vec![
        facts([
            ("Tests on the base", tally(&integrity.base)),
            ("With the change", tally(&integrity.head)),
            ("Not run", SkippedTests::in_words(&integrity.skipped_tests)),
            ("Further projects", Some(projects).filter(|text| !text.is_empty())),
        ]),
        Block::Table(&["Now", "Before", "Test"], rows.collect()),
        Block::Text(more.unwrap_or_default()),
    ]
}

pub(crate) fn of_check(checked: &Checked, status: String) -> Page {
    let integrity = &checked.integrity;
    let rows = integrity.findings.iter().map(|it| {
        (
            tone(it.level),
            vec![
                name(&it.level),
                it.place(),
                name(&it.rule),
                format!("{}\n{}", it.message, it.correction),
            ],
        )
    });
    let unrun = (checked.test.is_none() && integrity.projects.is_empty())
        .then(|| "The change was only read, and no test was run.".to_owned());
    let blocks = vec![
        section(
            "Findings",
            table(&["Level", "Where", "Rule", "What"], rows, 50, "in the JSON result"),
        ),
        section(
            "Not proved",
            [Block::List(integrity.skipped.iter().map(ToString::to_string).chain(unrun).collect())],
        ),
        section("Tests", tests(integrity)),
    ];
    let tone = integrity.findings.iter().map(|it| it.level).min().map_or(Tone::Good, tone);
    Page {
        status,
        tone,
        title: format!("{} file(s) changed", checked.files.len()),
        subject: format!("check against {}", checked.base.short()),
        blocks,
    }
}
