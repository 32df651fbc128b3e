//! The report of a supervised run, and of a check.

use countersign_core::graph::Outcome;
use countersign_core::state::{State, Status};
use countersign_core::text::{excerpt, in_words, list, name, shorten};
use countersign_core::{BlobStore, Result};
use countersign_run::records::Journal;
use countersign_session::Session;

use super::change::attempt;
use super::{Block, Page, Tone, facts, section, table};
use crate::summary::{cost, status_in_words};
use crate::view::View;

/// The images of a report, in all.
const IMAGE_BYTES: usize = 24 << 20;

pub(crate) fn page(session: &Session, journal: &Journal) -> Result<Page> {
    let (state, view) = (journal.state(), View::of(journal, session));
    let (title, rest) = view.objective.split_once('\n').unwrap_or((view.objective, ""));
    let mut blocks = vec![Block::Text(rest.to_owned()), verdict(&view, state)];
    blocks.extend(evidence(journal, &view)?);
    let tone = match view.status {
        Status::Pass if view.is_fine() && view.blockers.is_empty() => Tone::Good,
        Status::Blocked | Status::Revise => Tone::Bad,
        _ => Tone::Warning,
    };
    Ok(Page {
        status: name(&view.status),
        tone,
        title: shorten(title, 300),
        subject: match &state.setup().team {
            Some(part) => format!("run {}, the step {} of team {}", view.run, part.step, part.team),
            None => format!("run {}", view.run),
        },
        blocks,
    })
}

fn verdict(view: &View, state: &State) -> Block {
    let blockers = view
        .blockers
        .iter()
        .map(|it| ("Why", Some(format!("{}\n{}", excerpt(&it.message, 2000), it.hint))));
    let rest = [
        ("Status", Some(status_in_words(view.status, &view.blockers))),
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
                .map(|it| format!("{} on {}: {}", it.name, it.account, in_words(&it.outcome))),
        ),
        ("Performed before", view.action.as_ref().map(|it| list(&it.performed_before, 10))),
        (
            "Open holds",
            Some(list(view.holds.iter().filter(|it| !it.resolved).map(|it| &it.text), 9)),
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
        (
            if is_setback { Tone::Bad } else { Tone::Plain },
            step.from.clone(),
            in_words(&step.outcome),
        )
    });
    let end = if view.status == Status::Pass { Tone::Good } else { Tone::Warning };
    let path = Block::Path(steps.chain([(end, state.node().to_owned(), String::new())]).collect());
    let mut attempts =
        state.attempts().iter().map(|it| attempt(journal, it)).collect::<Result<Vec<_>>>()?;
    let latest = attempts.pop();
    let audit = state.attempt().and_then(|it| Some(&it.verdict.as_ref()?.document.audit));
    let criteria = view.criteria.iter().map(|criterion| {
        let answer =
            audit.and_then(|it| it.criteria.iter().find(|answer| answer.id == criterion.id));
        let (tone, met) = answer.map_or((Tone::Warning, "not judged"), |it| {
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
        let viewed = shown
            .viewed
            .map_or("not viewed".to_owned(), |how| format!("viewed: {}", in_words(&how)));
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
    let accepted = view.accepted_flags.iter().map(|flag| {
        let why = flag.why.clone().unwrap_or_default();
        (Tone::Warning, vec![flag.rule.clone(), flag.place(), flag.acceptor(), why])
    });
    Ok(vec![
        section(
            "Accepted flags",
            [Block::Table(&["Rule", "Where", "By", "Why"], accepted.collect())],
        ),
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
