//! `loop`: the overseer, the preflight and the cycle.

use countersign_core::Result;
use countersign_core::finding::SkippedTests;
use countersign_core::task::TaskFile;
use countersign_core::text::{excerpt, name};
use countersign_run::setup::Request;
use countersign_session::trust::Use;
use countersign_workflows::cycle::{Evidence, ExitReason, Loop, Mode, Refusal, Skipped};
use serde_json::json;

use super::notify::{Notice, tell};
use crate::args::{self, Cast};
use crate::config::Config;
use crate::output::{Outcome, extend};
use crate::summary::row;

pub(super) fn open<'a>(config: &'a Config) -> Result<Loop<'a>> {
    Loop::open(&config.session, &config.here, &config.loops_dir, &config.registry()?)
}

fn request(config: &Config, cast: Cast) -> Result<Request> {
    let task = TaskFile { budget: cast.limits.budget(), ..TaskFile::default() };
    super::start::request_for(config, task, [cast.worker, cast.supervisor], cast.no_sandbox)
}

fn reasons(refusals: &[Refusal], skipped: &[Skipped]) -> String {
    let refusals = refusals
        .iter()
        .map(|it| row("why", &format!("{}\n{}", excerpt(&it.message, 2000), it.hint)));
    refusals
        .chain(
            skipped.iter().take(20).map(|it| row("skipped", &format!("{}: {}", it.id, it.reason))),
        )
        .collect()
}

pub(super) fn run(config: &Config, command: args::Loop) -> Result<Outcome> {
    let backlog = open(config)?;
    match command {
        args::Loop::Oversee { no_oracle, no_sandbox } => {
            if !no_oracle {
                backlog.require_trust(Use::COMMANDS)?;
            }
            let report =
                backlog.oversee((!no_oracle).then(|| config.grants.clone()), no_sandbox)?;
            let (file, is_eligible) =
                (&backlog.policy.overseer, report.workflow_mode == Mode::LoopEligible);
            let findings: String = report
                .findings
                .iter()
                .map(|it| {
                    row(&name(&it.severity), &format!("{}\n{}", it.message, it.recommendation))
                })
                .collect();
            let summary = format!(
                "{}{findings}{}",
                name(&report.workflow_mode),
                row("report", &file.display().to_string())
            );
            let mut result = json!({"exit_reason": (!is_eligible).then_some(ExitReason::OverseerBlocked), "report_file": file});
            extend(&mut result, json!(report));
            Ok(Outcome::new(is_eligible, &result, summary))
        }
        args::Loop::Preflight(cast) => {
            backlog.require_trust(Use::CYCLE)?;
            let request =
                Some(request(config, cast)?).filter(|request| !request.registry.models.is_empty());
            let unchecked = request
                .is_none()
                .then(|| row("note", "no models are registered or named, so none were looked at"));
            let found = backlog.preflight(request)?;
            let next = found.slice_id.as_ref().map(|id| row("next", id));
            let summary = [
                Some(found.exit_reason.as_ref().map_or("ready".into(), name)),
                Some(reasons(&found.refusals, &found.skipped)),
                next,
                unchecked,
            ];
            Ok(Outcome::new(
                found.refusals.is_empty(),
                &found,
                summary.into_iter().flatten().collect(),
            ))
        }
        args::Loop::Cycle(cast) => {
            super::signals::on_signals(config, String::new);
            let request = backlog.require_trust(Use::CYCLE).and_then(|()| request(config, cast));
            let evidence = request.and_then(|request| backlog.cycle(request));
            let outcome = evidence.clone().map(|evidence| {
                let mut result = json!(evidence);
                result["evidence_file"] = json!(backlog.policy.evidence);
                Outcome::new(
                    evidence.is_success(),
                    &result,
                    summary(&evidence)
                        + &row("evidence", &backlog.policy.evidence.display().to_string()),
                )
            });
            let evidence = evidence.ok();
            // A cycle that was refused, or had nothing to do, would tell the same every hour.
            if evidence.as_ref().is_none_or(|it| it.run_dir.is_some()) {
                let has_ended = evidence.as_ref().is_some_and(|it| it.is_success() && !it.held);
                let status = evidence.as_ref().map(|it| name(&it.exit_reason));
                let dir = evidence.and_then(|it| it.run_dir).unwrap_or_default();
                let id = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
                tell(config, Notice { has_ended, status, id, dir }, outcome.as_ref());
            }
            outcome
        }
        args::Loop::Retry { id } => backlog.retry(&id).map(|()| {
            Outcome::new(
                true,
                &json!({"exit_reason": null, "slice_id": id}),
                format!("{id} can be taken again."),
            )
        }),
    }
}

fn summary(evidence: &Evidence) -> String {
    let mut text = format!(
        "\n{}  {}",
        name(&evidence.exit_reason),
        evidence.slice_id.as_deref().unwrap_or_default()
    )
    .trim_end()
    .to_owned();
    text += &reasons(
        &evidence.refusals,
        if evidence.slice_id.is_none() { &evidence.skipped } else { &[] },
    );
    if let Some(skips) = SkippedTests::in_words(&evidence.skipped_tests) {
        text += &row("not run", &skips);
    }
    for review in &evidence.reviews {
        text += &row(
            "review",
            &format!(
                "{}: {}\n{}",
                review.model,
                name(&review.vote),
                excerpt(review.reason.as_deref().unwrap_or_default(), 600)
            ),
        );
    }
    if let Some((branch, commit)) = evidence.branch.as_ref().zip(evidence.head_sha.as_ref()) {
        let fates = [
            (evidence.pushed, ", pushed"),
            (evidence.merge_driven, ", merge driven"),
            (evidence.held, "; it waits there for a person"),
        ];
        let fates: String =
            fates.into_iter().filter_map(|(holds, words)| holds.then_some(words)).collect();
        text += &row(
            "commit",
            &format!(
                "{} on {branch}: {} line(s) in {} file(s){fates}",
                commit.short(),
                evidence.lines_changed,
                evidence.files_changed
            ),
        );
    }
    evidence.run_dir.iter().fold(text, |text, dir| text + &row("run", &dir.display().to_string()))
}
