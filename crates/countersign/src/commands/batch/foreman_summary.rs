//! A foreman's standing, its exam and its incidents in words.

use countersign_batch::foreman::{Examined, Incident, LadderStep, Score, Standing};
use countersign_core::ModelId;
use countersign_core::text::{name, shorten};

use crate::words::phrases::local_time;

pub(super) fn describe_standing(model: &ModelId, standing: &Standing) -> String {
    let mut text = format!("{model} is on the step `{}`.", name(&standing.step));
    if let Some(why) = &standing.setback {
        text += &format!(" It went down because {why}.");
    }
    if let Some(exam) = &standing.exam {
        text += &describe_exam(exam);
    }
    match (standing.step, standing.lacks()) {
        (LadderStep::Unattended, _) => {}
        (LadderStep::Limited, None) => {
            text += "\nIt has earned the last step: countersign foreman setup"
        }
        (_, None) => text += "\nIt has earned the next step: countersign foreman promote",
        (LadderStep::Exam, _) if standing.exam.is_none() => {
            text += "\nNext: countersign foreman exam"
        }
        (_, Some(lack)) => text += &format!("\nFor the next step {lack}."),
    }
    text
}

fn describe_exam(exam: &Examined) -> String {
    let verdict = if exam.passed { "passed" } else { "failed" };
    format!(
        "\nIt {verdict} its exam.\n  starter set (model-labelled): {}\n  your history: {}",
        describe_score(exam.starter),
        describe_score(exam.history)
    )
}

fn describe_score(score: Score) -> String {
    let Score { cases, right, harmful, right_by_doing_nothing: idle } = score;
    if cases == 0 {
        return "no cases yet".to_owned();
    }
    format!(
        "{right} of {cases} right ({}%), {harmful} harmful; doing nothing gets {idle} ({}%)",
        right * 100 / cases,
        idle * 100 / cases
    )
}

/// Says what the foreman was told, and what it decided.
pub(super) fn describe_incident(number: u64, incident: &Incident) -> String {
    let campaign = incident.campaign.display();
    let mut text = format!("\n\nIncident {number}, {}, in {campaign}", local_time(incident.at));
    let briefing = &incident.report;
    if let Some(pause) = &briefing.paused {
        text += &format!("\n  paused by the {} for {} min", pause.by, pause.minutes);
    }
    for failure in &briefing.failures {
        let last_line = shorten(failure.output.lines().last().unwrap_or(&failure.ending), 120);
        text += &format!("\n  {} failed in {}: {last_line}", failure.count, failure.job);
    }
    for slow in &briefing.slow {
        text += &format!("\n  shard {} of {} had run for {} s", slow.shard, slow.job, slow.secs);
    }
    for prunable in &briefing.prunable {
        text += &format!("\n  {}: {}", prunable.variant, prunable.rule);
    }
    let verb = if incident.was_carried_out() { "did" } else { "proposed" };
    let reason = shorten(&incident.decision.reason, 300).replace('\n', " ");
    text + &format!("\n  it {verb} {}: {reason}", incident.decision)
}
