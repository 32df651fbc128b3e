//! A campaign in words.

use std::path::Path;

use countersign_batch::{CampaignSummary, Status, View};
use countersign_core::text::{duration, list, name, shorten};
use countersign_report::text::figure;
use jiff::Timestamp;

const JOBS: usize = 20;
const CAUSES: usize = 10;
const MEANS: usize = 30;
const ACTIONS: usize = 100;

pub(crate) fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned()
}

pub(crate) fn clock(at: Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
}

/// A reason stays on its own line, so that it cannot pass for another action.
fn one_line(text: &str, limit: usize) -> String {
    shorten(text, limit).replace('\n', " ")
}

/// Says how many of `all` the lines before have left out.
fn rest(all: usize, shown: usize) -> String {
    if all > shown {
        format!("\n  and {} more, in report.json", all - shown)
    } else {
        String::new()
    }
}

pub(crate) fn standing(view: &View) -> String {
    let shards = &view.shards;
    let mut text = format!(
        "{}: campaign {} ({})\n  {} of {} shards succeeded, {} failed, {} were skipped",
        name(&view.status),
        view.campaign,
        view.name,
        shards.succeeded,
        shards.total,
        shards.failed,
        shards.skipped
    );
    if shards.remaining > 0 {
        text += &format!(", {} remain", shards.remaining);
        text.extend(view.secs_left.map(|secs| format!(" (about {})", duration(secs))));
    }
    for job in view.jobs.iter().take(JOBS).filter(|_| view.jobs.len() > 1) {
        let it = &job.shards;
        text += &format!(
            "\n  {}: {}; {} of {} succeeded, {} failed, {} skipped",
            job.name,
            name(&job.stage),
            it.succeeded,
            it.total,
            it.failed,
            it.skipped
        );
    }
    if !view.running.is_empty() {
        let running = view.running.iter().map(|it| {
            let secs = Timestamp::now().duration_since(it.since).as_secs().max(0).unsigned_abs();
            let variant = it.variant.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
            format!("{}{variant} {} for {}", it.job, it.shard, duration(secs))
        });
        text += &format!("\n  running: {}", list(running, 8));
    }
    text.extend(view.paused.iter().map(|it| {
        format!("\n  paused by the {} at {}: {}", it.by, clock(it.since), one_line(&it.reason, 400))
    }));
    text.extend(view.not_proved.iter().map(|what| format!("\n  not proved: {what}")));
    text
}

pub(crate) fn next_step(view: &View) -> String {
    let dir = quoted(&view.run_dir);
    let (run, resume) = (
        format!("countersign batch run --dir {dir}"),
        format!("countersign supervise resume --campaign {dir} --reason TEXT"),
    );
    match view.status {
        Status::Running => format!("To follow it: countersign batch status {dir}"),
        Status::Paused if view.has_runner => format!("To go on: {resume}"),
        Status::Paused if view.paused.as_ref().is_some_and(|it| it.by != "runner") => {
            format!("To go on: {resume}\n     then: {run}")
        }
        Status::Paused if view.shards.failed > 0 => {
            format!("Mend the cause, then: {run} --retry-failed")
        }
        Status::Paused | Status::Interrupted => {
            format!("No runner is at work, and nothing is lost. To go on: {run}")
        }
        Status::Failed => format!("To run the failed shards again: {run} --retry-failed"),
        Status::Completed | Status::Cancelled | Status::Suspect => {
            format!("The results are in {dir}: results.jsonl and out/")
        }
    }
}

pub(crate) fn morning(report: &CampaignSummary) -> String {
    let view = &report.view;
    let mut text = standing(view);
    let span = report
        .started
        .zip(report.last_result)
        .map(|(from, to)| to.duration_since(from).as_secs().max(0).unsigned_abs());
    text += &format!(
        "\n  {} of compute in {}; ${:.2} reported",
        duration(view.compute_secs.round() as u64),
        duration(span.unwrap_or(0)),
        view.cost_usd
    );
    text.extend(
        (report.retried > 0)
            .then(|| format!("; {} failed attempts were run again", report.retried)),
    );
    text.extend((!report.failures.is_empty()).then_some("\nFailures, by cause:"));
    for cause in report.failures.iter().take(CAUSES) {
        text += &format!(
            "\n  {} × {}\n      such as {}, in {}",
            cause.count,
            cause.cause,
            cause.examples[0],
            cause.folder.display()
        );
        text.extend(cause.hint.map(|hint| format!("\n      {hint}")));
    }
    text += &rest(report.failures.len(), CAUSES);
    let spot = &report.spot_checks;
    if spot.matched > 0 || !spot.differed.is_empty() {
        text += &format!(
            "\nSpot checks: {} gave the same result, {} did not",
            spot.matched,
            spot.differed.len()
        );
        text.extend(
            spot.differed.iter().take(CAUSES).map(|line| format!("\n  {}", one_line(line, 300))),
        );
    }
    text.extend((!report.metrics.is_empty()).then_some("\nMeans of the metrics:"));
    for it in report.metrics.iter().take(MEANS) {
        let mean = it.mean.map_or("none".to_owned(), figure);
        let variant = it.variant.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        text += &format!(
            "\n  {}{variant}: {} {mean} over {} shards",
            it.job,
            one_line(&it.metric, 100),
            it.shards - it.not_finite
        );
        text.extend((it.not_finite > 0).then(|| format!(", and {} not finite", it.not_finite)));
    }
    text += &rest(report.metrics.len(), MEANS);
    text.extend((report.bad_metrics > 0).then(|| {
        format!("\n{} metrics files could not be read; results.jsonl says why.", report.bad_metrics)
    }));
    if report.actions.len() > 1 || report.status_checks > 0 {
        text += &format!("\nControl actions, besides {} status checks:", report.status_checks);
        for action in report.actions.iter().take(ACTIONS) {
            let request = &action.request;
            let words = [
                Some(&request.action),
                request.job.as_ref(),
                request.variant.as_ref(),
                request.shard.as_ref(),
            ];
            let words: Vec<&str> = words.into_iter().flatten().map(String::as_str).collect();
            let line = format!(
                "{} {}: {}: {}",
                clock(action.at),
                action.by,
                words.join(" "),
                request.reason
            );
            text += &format!("\n  {}", one_line(&line, 400));
            text.extend(
                action.refused.iter().map(|why| format!("\n      refused: {}", one_line(why, 300))),
            );
        }
        text += &rest(report.actions.len(), ACTIONS);
    }
    text.extend(
        (report.foreman_calls > 0).then_some("\nTo judge the foreman: countersign foreman status"),
    );
    format!("{text}\n{}", next_step(view))
}
