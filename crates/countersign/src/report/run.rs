//! The report of a supervised run, and of a check.

use countersign_core::Result;
use countersign_core::finding::{Integrity, Level, Tally};
use countersign_core::gate::GateReport;
use countersign_core::graph::Outcome;
use countersign_core::packet::{Decision, Finding};
use countersign_core::state::{Attempt, State, Status};
use countersign_core::text::{excerpt, list, name, shorten};
use countersign_run::{Checked, Context, Journal, Records};

use super::diff::{Remark, annotated};
use super::{Block, Page, Tone, facts, section, table, words};
use crate::summary::cost;
use crate::view::View;

const LOG_BYTES: usize = 20_000;
/// The images of a report, in all.
const IMAGE_BYTES: usize = 24 << 20;

pub(crate) fn page(context: &Context, journal: &Journal) -> Result<Page> {
    let (state, view) = (journal.state(), View::of(journal, context));
    let (title, rest) = view.objective.split_once('\n').unwrap_or((view.objective, ""));
    let mut blocks = vec![Block::Text(rest.to_owned()), verdict(&view, state)];
    blocks.extend(evidence(journal, &view)?);
    let tone = match view.status {
        Status::Pass if view.is_fine() && view.blockers.is_empty() => Tone::Good,
        Status::Blocked | Status::Revise => Tone::Bad,
        _ => Tone::Doubt,
    };
    Ok(Page {
        status: name(&view.status),
        tone,
        title: shorten(title, 300),
        subject: format!("run {}", view.run),
        blocks,
    })
}

fn verdict(view: &View, state: &State) -> Block {
    let blockers = view
        .blockers
        .iter()
        .map(|it| ("Why", Some(format!("{}\n{}", excerpt(&it.message, 2000), it.hint))));
    let rest = [
        ("Worker", state.attempt().map(|it| it.worker.id.to_string())),
        ("Supervisor", Some(view.assignments.supervisor.to_string())),
        (
            "Branch",
            view.landing.as_ref().map(|it| format!("{}, at {}", it.branch, it.commit.short())),
        ),
        (
            "Action",
            view.action
                .as_ref()
                .map(|it| format!("{} on {}: {}", it.name, it.account, words(&it.outcome))),
        ),
        (
            "Open holds",
            Some(list(view.holds.iter().filter(|it| !it.resolved).map(|it| it.text), 9)),
        ),
        (
            "Spent",
            Some(format!("{}; {:.1} s", cost(&view.usage), view.spent.millis as f64 / 1000.0)),
        ),
        (
            "Next",
            view.next.first().map(|command| format!("countersign {command} --run {}", view.run)),
        ),
    ];
    facts(blockers.chain(rest))
}

/// All that follows the verdict.
pub(super) fn evidence(journal: &Journal, view: &View) -> Result<Vec<Block>> {
    let state = journal.state();
    let steps = state.path().iter().map(|step| {
        let is_setback = matches!(
            step.outcome,
            Outcome::Failed | Outcome::Revise | Outcome::Blocked | Outcome::Exhausted
        );
        (if is_setback { Tone::Bad } else { Tone::Plain }, step.from.clone(), words(&step.outcome))
    });
    let end = if view.status == Status::Pass { Tone::Good } else { Tone::Doubt };
    let path = Block::Path(steps.chain([(end, state.node().to_owned(), String::new())]).collect());
    let mut attempts =
        state.attempts().iter().map(|it| attempt(journal, it)).collect::<Result<Vec<_>>>()?;
    let latest = attempts.pop();
    let audit = state.attempt().and_then(|it| Some(&it.verdict.as_ref()?.document.audit));
    let criteria = view.criteria.iter().map(|criterion| {
        let answer =
            audit.and_then(|it| it.criteria.iter().find(|answer| answer.id == criterion.id));
        let (tone, met) = answer.map_or((Tone::Doubt, "not judged"), |it| {
            (Tone::of(it.met), if it.met { "met" } else { "not met" })
        });
        (
            tone,
            vec![
                met.into(),
                criterion.text.clone(),
                answer.map(|it| it.why.clone()).unwrap_or_default(),
            ],
        )
    });
    let mut room = IMAGE_BYTES;
    let images = view.images.iter().map(|shown| {
        let (image, bytes) = (shown.image, journal.get(&shown.image.sha256)?);
        let viewed =
            shown.viewed.map_or("not viewed".to_owned(), |how| format!("viewed: {}", words(&how)));
        let caption = format!("{}, {} × {}; {viewed}", image.path, image.width, image.height);
        Ok(match room.checked_sub(bytes.len()).inspect(|left| room = *left) {
            Some(_) => Block::Image { caption, media_type: image.media_type.clone(), bytes },
            None => Block::Text(format!(
                "{caption}. It is too large to show here: {}",
                shown.file.display()
            )),
        })
    });
    let claims = view.research.iter().flat_map(|it| &it.claims).map(|it| {
        (
            Tone::Plain,
            vec![
                it.claim.text.clone(),
                it.quotation.text.clone(),
                format!("{}:{}", it.quotation.path, it.quotation.line),
            ],
        )
    });
    let unproved = match audit {
        None => vec![
            "No supervisor has signed a verdict on the latest attempt, so nothing is proved."
                .to_owned(),
        ],
        Some(_) if view.not_proved.is_empty() => vec!["The verdict records no caveat.".to_owned()],
        Some(_) => view.not_proved.iter().map(|it| it.message.clone()).collect(),
    };
    Ok(vec![
        section("Path", [path]),
        section(
            "Criteria",
            [Block::Table(
                &["Verdict", "Criterion", "The supervisor's reason"],
                criteria.collect(),
            )],
        ),
        section("Not proved", [Block::List(unproved)]),
        section("Earlier attempts", attempts),
        latest.unwrap_or(Block::List(Vec::new())),
        section("Images", images.collect::<Result<Vec<_>>>()?),
        section(
            "Claims",
            table(&["Claim", "Quotation", "Source"], claims, 500, "in gate-report.json"),
        ),
    ])
}

fn attempt(journal: &Journal, attempt: &Attempt) -> Result<Block> {
    let audit = attempt.verdict.as_ref().map(|it| &it.document.audit);
    let title =
        |ending: &str| format!("Attempt {} by {}: {ending}", attempt.number, attempt.worker.id);
    let said =
        facts([("The worker said", attempt.reply.as_ref().map(|it| excerpt(&it.summary, 2000)))]);
    let Some(report) = attempt.report.as_ref().map(|it| &it.document) else {
        return Ok(Block::Fold(Tone::Doubt, title("no gate has run"), vec![said]));
    };
    let (tone, ending) = match audit.map(|it| it.verdict) {
        Some(verdict) => {
            (Tone::of(verdict == Decision::Pass), format!("the verdict is {}", name(&verdict)))
        }
        None if report.passed => {
            (Tone::Doubt, "the gates passed, and there is no verdict".to_owned())
        }
        None => (
            Tone::Bad,
            format!("failed {}", list(report.failed().map(|gate| words(&gate.kind)), 4)),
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
                words(&kind),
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
        Level::Flag => Tone::Doubt,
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
            words(&it.rule),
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
            _ => Tone::Doubt,
        };
        let [base, head] = [(&it.base, "new"), (&it.head, "gone")]
            .map(|(side, none)| side.as_deref().unwrap_or(none).replace('_', " "));
        (tone, vec![head, base, it.test.clone()])
    });
    let more = Some(integrity.more_changes)
        .filter(|more| *more > 0)
        .map(|more| format!("And {more} more tests have changed."));
    vec![
        facts([
            ("Tests on the base", tally(&integrity.base)),
            ("With the change", tally(&integrity.head)),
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
    let unrun =
        checked.test.is_none().then(|| "The change was only read, and no test was run.".to_owned());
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
