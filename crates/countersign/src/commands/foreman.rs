//! `foreman`: the ladder, and the owner's word.

use countersign_batch::foreman::{
    Decision, Examined, Incident, Score, Standing, Step, set_up_steps,
};
use countersign_core::text::{name, shorten};
use countersign_core::{Code, ModelId, Result};
use serde_json::{Value, json};

use super::batch::{caller, launch};
use crate::args::{BatchRun, Foreman, ForemanAction};
use crate::config::Config;
use crate::output::Outcome;

/// How many of the incidents that wait are shown in words.
const SHOWN: usize = 30;

pub(super) fn foreman(config: &Config, args: Foreman) -> Result<Outcome> {
    let foremen = config.foremen();
    let model = || foremen.choose(&config.registry_with(&args.model)?, args.model.as_ref());
    match args.action.unwrap_or(ForemanAction::Status) {
        ForemanAction::Status => {
            let model = model()?;
            let (mut result, mut summary) = shown(&model.id, &foremen.standing(&model)?);
            let waiting: Vec<_> =
                foremen.incidents()?.into_iter().filter(|it| it.1.model == model.id).collect();
            summary.extend(
                waiting.iter().rev().take(SHOWN).rev().map(|(number, it)| incident(*number, it)),
            );
            if !waiting.is_empty() {
                summary += "\nJudge them with `countersign foreman approve N` or `countersign foreman reject N`.";
            }
            let numbered = waiting.iter().map(|(number, it)| {
                json!({"incident": number, "step": it.step, "campaign": it.campaign, "at": it.at,
                    "report": it.report, "decision": it.decision, "carried_out": it.was_carried_out()})
            });
            result["incidents"] = numbered.collect();
            Ok(Outcome::new(true, &result, summary))
        }
        ForemanAction::Exam { no_sandbox } => {
            let model = model()?;
            super::signals::on_signals(config, || "Its standing is as it was.".into());
            let exam = foremen.examine(&model, no_sandbox)?;
            let (result, summary) = shown(&model.id, &foremen.standing(&model)?);
            Ok(Outcome::new(exam.passed, &result, summary))
        }
        ForemanAction::Promote { user } => {
            let model = model()?;
            match foremen.promote(&model, user, caller()) {
                Err(error) if error.code == Code::NotEarned => {
                    let (mut result, _) = shown(&model.id, &foremen.standing(&model)?);
                    result["refused"] = json!(error);
                    Ok(Outcome::new(false, &result, format!("Refused: {error}")))
                }
                promoted => Ok(outcome(&model.id, &promoted?, String::new())),
            }
        }
        ForemanAction::Demote => {
            let model = model()?;
            Ok(outcome(&model.id, &foremen.demote(&model, caller())?, String::new()))
        }
        ForemanAction::Approve { incidents } => {
            let judged =
                incidents.iter().map(|number| foremen.judge(*number, true, None, None, caller()));
            let (incident, standing) =
                judged.collect::<Result<Vec<_>>>()?.pop().expect("clap requires one");
            Ok(outcome(&incident.model, &standing, String::new()))
        }
        ForemanAction::Reject { incident, instead, job, shard, variant, reason } => {
            let instead = instead.map(|action| Decision {
                action,
                reason: String::new(),
                job,
                shard,
                variant,
            });
            let (incident, standing) = foremen.judge(incident, false, instead, reason, caller())?;
            let is_undone = incident.was_carried_out()
                && ["cancel", "prune", "pause"].contains(&incident.decision.action.as_str());
            let undone = format!(
                "Its {} is undone, if it still stood. If the runner has left: countersign batch run --dir {}\n",
                incident.decision.action,
                crate::campaign::quoted(&incident.campaign)
            );
            Ok(outcome(&incident.model, &standing, if is_undone { undone } else { String::new() }))
        }
        ForemanAction::Forget { decision } => {
            foremen.forget(decision, caller())?;
            Ok(Outcome::new(
                true,
                &json!({"forgotten": decision}),
                "It is out of later exams. Next: countersign foreman exam".into(),
            ))
        }
        ForemanAction::Setup { manifest, user } => {
            let launch =
                manifest.map(|path| launch(config, &path, &BatchRun::default())).transpose()?;
            let steps =
                set_up_steps(&config.session, &model()?, &user, launch.as_ref(), &config.here)?;
            let summary =
                format!("{steps}# Then, as yourself: countersign foreman promote --user {user}");
            Ok(Outcome::new(true, &json!({"user": user, "script": steps}), summary))
        }
    }
}

fn outcome(model: &ModelId, standing: &Standing, first: String) -> Outcome {
    let (result, summary) = shown(model, standing);
    Outcome::new(true, &result, first + &summary)
}

fn shown(model: &ModelId, standing: &Standing) -> (Value, String) {
    let Standing {
        step,
        exam,
        user,
        judged,
        right,
        right_actions,
        harmful,
        unjudged_actions,
        setback,
        ..
    } = standing;
    let lacks = standing.lacks();
    let result = json!({
        "model": model, "step": step, "user": user, "exam": exam, "judged": judged, "right": right,
        "right_actions": right_actions, "harmful": harmful, "unjudged_actions": unjudged_actions,
        "setback": setback, "may_be_promoted": lacks.is_none(), "lacks": lacks,
    });
    let mut summary = format!("{model} is on the step `{}`.", name(step));
    summary.extend(setback.iter().map(|why| format!(" It went down because {why}.")));
    summary.extend(exam.iter().map(examined));
    summary += &match (lacks, step) {
        (_, Step::Unattended) => String::new(),
        (None, Step::Limited) => {
            "\nIt has earned the last step: countersign foreman setup".to_owned()
        }
        (None, _) => "\nIt has earned the next step: countersign foreman promote".to_owned(),
        (Some(_), Step::Exam) if exam.is_none() => "\nNext: countersign foreman exam".to_owned(),
        (Some(lack), _) => format!("\nFor the next step {lack}."),
    };
    (result, summary)
}

fn examined(exam: &Examined) -> String {
    let line =
        |what: &str, Score { cases, right, harmful, right_by_doing_nothing: idle }: Score| {
            match cases {
                0 => format!("\n  {what}: no cases yet"),
                _ => format!(
                    "\n  {what}: {right} of {cases} right ({}%), {harmful} harmful; doing nothing gets {idle} ({}%)",
                    right * 100 / cases,
                    idle * 100 / cases
                ),
            }
        };
    let verdict = if exam.passed { "passed" } else { "failed" };
    format!(
        "\nIt {verdict} its exam.{}{}",
        line("starter set (model-labelled)", exam.starter),
        line("your history", exam.history)
    )
}

fn incident(number: u64, incident: &Incident) -> String {
    let report = &incident.report;
    let failures = report.failures.iter().map(|it| {
        format!(
            "{} failed in {}: {}",
            it.count,
            it.job,
            shorten(it.output.lines().last().unwrap_or(&it.ending), 120)
        )
    });
    let seen =
        (report.paused.iter().map(|it| format!("paused by the {} for {} min", it.by, it.minutes)))
            .chain(failures)
            .chain(
                report.slow.iter().map(|it| {
                    format!("shard {} of {} had run for {} s", it.shard, it.job, it.secs)
                }),
            )
            .chain(report.prunable.iter().map(|it| format!("{}: {}", it.variant, it.rule)));
    format!(
        "\n\nIncident {number}, {}, in {}{}\n  it {} {}: {}",
        crate::campaign::clock(incident.at),
        incident.campaign.display(),
        seen.map(|line| format!("\n  {line}")).collect::<String>(),
        if incident.was_carried_out() { "did" } else { "proposed" },
        incident.decision,
        shorten(&incident.decision.reason, 300).replace('\n', " ")
    )
}
