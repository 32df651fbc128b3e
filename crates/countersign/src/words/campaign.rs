//! A campaign in words: where it stands, what to do next, and the summary of its results.

use countersign_batch::{CampaignStatus, CampaignSummary, CampaignView};
use countersign_core::text::{duration, list, name, shorten};
use countersign_report::text::figure;
use jiff::Timestamp;

use super::phrases::{local_time, shell_quoted};

const MAX_JOBS: usize = 20;
const MAX_CAUSES: usize = 10;
const MAX_MEANS: usize = 30;
const MAX_ACTIONS: usize = 100;

/// Keeps a reason on its own line, so that it cannot pass for another action.
fn single_line(text: &str, max_bytes: usize) -> String {
    shorten(text, max_bytes).replace('\n', " ")
}

/// A line that counts the items beyond those that were shown, if there are any.
fn left_out(total: usize, shown: usize) -> String {
    if total > shown {
        format!("\n  and {} more, in report.json", total - shown)
    } else {
        String::new()
    }
}

fn job_and_variant(job: &str, variant: Option<&str>) -> String {
    match variant {
        Some(variant) => format!("{job} {variant}"),
        None => job.to_owned(),
    }
}

fn secs_between(from: Timestamp, to: Timestamp) -> u64 {
    to.duration_since(from).as_secs().max(0).unsigned_abs()
}

/// Says how far a campaign is.
pub(crate) fn standing(view: &CampaignView) -> String {
    let shards = &view.shards;
    let mut text = format!("{}: campaign {} ({})", name(&view.status), view.campaign, view.name);
    text += &format!(
        "\n  {} of {} shards succeeded, {} failed, {} were skipped",
        shards.succeeded, shards.total, shards.failed, shards.skipped
    );
    if shards.remaining > 0 {
        text += &format!(", {} remain", shards.remaining);
        if let Some(secs) = view.secs_left {
            text += &format!(" (about {})", duration(secs));
        }
    }
    if view.jobs.len() > 1 {
        for job in view.jobs.iter().take(MAX_JOBS) {
            let shards = &job.shards;
            text += &format!("\n  {}: {}; ", job.name, name(&job.stage));
            text += &format!(
                "{} of {} succeeded, {} failed, {} skipped",
                shards.succeeded, shards.total, shards.failed, shards.skipped
            );
        }
    }
    if !view.running.is_empty() {
        let running = view.running.iter().map(|attempt| {
            let job = job_and_variant(&attempt.job, attempt.variant.as_deref());
            let time = duration(secs_between(attempt.since, Timestamp::now()));
            format!("{job} {} for {time}", attempt.shard)
        });
        text += &format!("\n  running: {}", list(running, 8));
    }
    if let Some(pause) = &view.paused {
        let reason = single_line(&pause.reason, 400);
        text += &format!("\n  paused by the {} at {}: {reason}", pause.by, local_time(pause.since));
    }
    for caveat in &view.not_proved {
        text += &format!("\n  not proved: {caveat}");
    }
    text
}

/// Names the command that takes a campaign further, or says where its results are.
pub(crate) fn next_step(view: &CampaignView) -> String {
    let dir = shell_quoted(&view.run_dir);
    let run = format!("countersign batch run --dir {dir}");
    let resume = format!("countersign supervise resume --campaign {dir} --reason TEXT");
    match view.status {
        CampaignStatus::Running => format!("To follow it: countersign batch status {dir}"),
        CampaignStatus::Paused if view.has_runner => format!("To go on: {resume}"),
        CampaignStatus::Paused
            if view.paused.as_ref().is_some_and(|pause| pause.by != "runner") =>
        {
            format!("To go on: {resume}\n     then: {run}")
        }
        CampaignStatus::Paused if view.shards.failed > 0 => {
            format!("Fix the cause, then: {run} --retry-failed")
        }
        CampaignStatus::Paused | CampaignStatus::Interrupted => {
            format!("No runner is at work, and nothing is lost. To go on: {run}")
        }
        CampaignStatus::Failed => format!("To run the failed shards again: {run} --retry-failed"),
        CampaignStatus::Completed | CampaignStatus::Cancelled | CampaignStatus::Suspect => {
            format!("The results are in {dir}: results.jsonl and out/")
        }
    }
}

/// The text of `batch report`, which also ends `batch run`.
pub(crate) fn results(summary: &CampaignSummary) -> String {
    let view = &summary.view;
    let mut text = standing(view);
    let wall_secs = match (summary.started, summary.last_result) {
        (Some(started), Some(last_result)) => secs_between(started, last_result),
        _ => 0,
    };
    text += &format!(
        "\n  {} of compute in {}; ${:.2} reported",
        duration(view.compute_secs.round() as u64),
        duration(wall_secs),
        view.cost_usd
    );
    if summary.retried > 0 {
        text += &format!("; {} failed attempts were run again", summary.retried);
    }
    text += &failures(summary);
    text += &spot_checks(summary);
    text += &metrics(summary);
    text += &control_actions(summary);
    if summary.foreman_calls > 0 {
        text += "\nTo judge the foreman: countersign foreman status";
    }
    format!("{text}\n{}", next_step(view))
}

fn failures(summary: &CampaignSummary) -> String {
    if summary.failures.is_empty() {
        return String::new();
    }
    let mut text = "\nFailures, by cause:".to_owned();
    for failure in summary.failures.iter().take(MAX_CAUSES) {
        text += &format!("\n  {} × {}", failure.count, failure.cause);
        text +=
            &format!("\n      such as {}, in {}", failure.examples[0], failure.folder.display());
        if let Some(hint) = failure.hint {
            text += &format!("\n      {hint}");
        }
    }
    text + &left_out(summary.failures.len(), MAX_CAUSES)
}

fn spot_checks(summary: &CampaignSummary) -> String {
    let matched = summary.spot_checks.matched;
    let differed = &summary.spot_checks.differed;
    if matched == 0 && differed.is_empty() {
        return String::new();
    }
    let mut text =
        format!("\nSpot checks: {matched} gave the same result, {} did not", differed.len());
    for difference in differed.iter().take(MAX_CAUSES) {
        text += &format!("\n  {}", single_line(difference, 300));
    }
    text
}

fn metrics(summary: &CampaignSummary) -> String {
    let mut text = String::new();
    if !summary.metrics.is_empty() {
        text += "\nMeans of the metrics:";
    }
    for metric in summary.metrics.iter().take(MAX_MEANS) {
        text += &format!(
            "\n  {}: {} {} over {} shards",
            job_and_variant(&metric.job, metric.variant.as_deref()),
            single_line(&metric.metric, 100),
            metric.mean.map_or("none".to_owned(), figure),
            metric.shards - metric.not_finite
        );
        if metric.not_finite > 0 {
            text += &format!(", and {} not finite", metric.not_finite);
        }
    }
    text += &left_out(summary.metrics.len(), MAX_MEANS);
    if summary.bad_metrics > 0 {
        let count = summary.bad_metrics;
        text += &format!("\n{count} metrics files could not be read; results.jsonl says why.");
    }
    text
}

fn control_actions(summary: &CampaignSummary) -> String {
    if summary.actions.len() <= 1 && summary.status_checks == 0 {
        return String::new();
    }
    let mut text = format!("\nControl actions, besides {} status checks:", summary.status_checks);
    for action in summary.actions.iter().take(MAX_ACTIONS) {
        let request = &action.request;
        let mut what = request.action.clone();
        for target in [&request.job, &request.variant, &request.shard].into_iter().flatten() {
            what += &format!(" {target}");
        }
        let line = format!("{} {}: {what}: {}", local_time(action.at), action.by, request.reason);
        text += &format!("\n  {}", single_line(&line, 400));
        if let Some(why) = &action.refused {
            text += &format!("\n      refused: {}", single_line(why, 300));
        }
    }
    text + &left_out(summary.actions.len(), MAX_ACTIONS)
}
