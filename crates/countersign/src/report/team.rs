//! The report of a team: its steps and objections, and then its verifier's run.

use std::path::Path;

use countersign_core::Result;
use countersign_core::text::{in_words, name, shorten};
use countersign_run::records::Journal;
use countersign_session::Session;
use countersign_workflows::team::{self, Outcome, Status};

use super::{Block, Page, Tone, run, section};
use crate::view::View;

pub(crate) fn page(session: &Session, dir: &Path, outcome: &Outcome) -> Result<Page> {
    let mut blocks = vec![Block::Facts(team::summary(outcome))];
    let (mut steps, mut runs) = (Vec::new(), Vec::from_iter(&outcome.runs));
    // In the plan's order: which of two steps began first is chance.
    runs.sort_by_key(|ran| {
        outcome.steps.iter().take_while(|it| it.id != ran.planned_step()).count()
    });
    for ran in runs {
        let journal = Journal::open(&team::run_dir(session, dir, &ran.run), &session.keys)?;
        let evidence = run::evidence(&journal, &View::of(&journal, session))?;
        if Some(&ran.run) == outcome.verifier_run.as_ref() {
            blocks.extend(evidence);
        } else {
            let tone = if journal.state().pass().is_some() { Tone::Good } else { Tone::Bad };
            steps.push(Block::Fold(
                tone,
                format!("{} ({}): {}", ran.step, name(&ran.role), in_words(&ran.status)),
                evidence,
            ));
        }
    }
    let unverified = outcome
        .verifier_run
        .is_none()
        .then(|| "The verifier has not run, so nothing is proved of the whole.".to_owned());
    blocks.insert(1, section("Not proved", [Block::List(Vec::from_iter(unverified))]));
    blocks.insert(2, section("Steps", steps));
    let disputes = outcome.disagreements.iter().map(|it| {
        Block::Fold(
            Tone::Warning,
            shorten(&it.in_words(), 200),
            vec![Block::Facts(team::disagreement(it))],
        )
    });
    let judged = outcome.judgments.iter().map(|it| {
        Block::Fold(
            Tone::Plain,
            format!("{}: {} wins", it.step, it.winner),
            vec![Block::Facts(team::scores(it))],
        )
    });
    let rows = outcome.plan_gate.iter().map(|row| {
        let (tone, state) =
            if row.verified { (Tone::Good, "checked") } else { (Tone::Warning, "marked") };
        (tone, vec![state.into(), in_words(&row.topic), row.text.clone()])
    });
    blocks.extend([
        section("Disagreements", disputes),
        section("Alternatives", judged),
        section("Plan gate", [Block::Table(&["State", "Topic", "What"], rows.collect())]),
    ]);
    let tone = Tone::of(outcome.status == Status::Pass);
    Ok(Page {
        status: name(&outcome.status),
        tone,
        title: shorten(&outcome.goal, 300),
        subject: format!("team {}", outcome.team),
        blocks,
    })
}
