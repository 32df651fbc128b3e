//! The page of a campaign.

use std::path::Path;

use countersign_batch::{CampaignStatus, CampaignSummary};
use countersign_core::Result;
use countersign_core::text::{duration, in_words, list, name};
use countersign_report::{Block, Facts, Page, Table, Tone};
use countersign_session::Session;

use super::campaign_charts::{ChartData, MAX_ACTIONS};
use crate::words::campaign::next_step;
use crate::words::phrases::local_time;

const MAX_JOBS: usize = 200;
const MAX_SPOT_CHECKS: usize = 50;
const MAX_UNPLOTTED_METRICS: usize = 20;
/// The most common causes of failure start open.
const OPEN_FAILURES: usize = 3;

pub(crate) fn page(session: &Session, dir: &Path) -> Result<Page> {
    let mut charts = ChartData::default();
    let summary = CampaignSummary::write(session, dir, |result| charts.add(result))?;
    let view = &summary.view;
    let timeline = charts.take_timeline(&summary);
    let mut metrics: Vec<Block> = charts.into_plots().into_iter().map(Block::Plot).collect();
    metrics.push(unplotted_metrics(&summary));
    let blocks = vec![
        overview(&summary),
        Block::section("Not proved", [not_proved(&summary)]),
        Block::section("Timeline", timeline.map(Block::Timeline)),
        Block::section("Jobs", jobs(&summary)),
        Block::section("Failures by cause", failures(&summary)),
        Block::section("Metrics by variant", metrics),
        Block::section("Control actions", control_actions(&summary)),
    ];
    let tone = match view.status {
        CampaignStatus::Completed => Tone::Good,
        CampaignStatus::Failed => Tone::Bad,
        _ => Tone::Warning,
    };
    Ok(Page {
        status: name(&view.status),
        tone,
        title: view.name.clone(),
        subject: format!("campaign {}", view.campaign),
        blocks,
    })
}

fn overview(summary: &CampaignSummary) -> Block {
    let view = &summary.view;
    let shards = &view.shards;
    let mut facts = Facts::default();
    let counts = format!(
        "{} of {} succeeded, {} failed, {} were skipped, {} remain",
        shards.succeeded, shards.total, shards.failed, shards.skipped, shards.remaining
    );
    facts.add("Shards", counts);
    if let Some(pause) = &view.paused {
        facts.add("Paused", format!("by the {}: {}", pause.by, pause.reason));
    }
    facts.add_optional("Started", summary.started.map(local_time));
    facts.add("Compute", duration(view.compute_secs.round() as u64));
    facts.add("Cost", format!("${:.2} reported", view.cost_usd));
    let matched = summary.spot_checks.matched;
    let differed = summary.spot_checks.differed.len();
    if matched > 0 || differed > 0 {
        facts.add("Spot checks", format!("{matched} gave the same result, {differed} did not"));
    }
    if let Some(foreman) = &view.foreman {
        facts.add("Foreman", format!("{foreman}, called {} times", summary.foreman_calls));
    }
    facts.add("Next", next_step(view));
    Block::Facts(facts)
}

fn not_proved(summary: &CampaignSummary) -> Block {
    let mut items = summary.view.not_proved.clone();
    items.extend(summary.spot_checks.differed.iter().take(MAX_SPOT_CHECKS).cloned());
    Block::List(items)
}

fn jobs(summary: &CampaignSummary) -> Vec<Block> {
    let mut table = Table::new(&["Job", "Stage", "Succeeded", "Failed", "Skipped", "Remaining"]);
    for job in &summary.view.jobs {
        let shards = &job.shards;
        let mut cells = vec![job.name.clone(), in_words(&job.stage)];
        for count in [shards.succeeded, shards.failed, shards.skipped, shards.remaining] {
            cells.push(count.to_string());
        }
        table.add(if shards.failed > 0 { Tone::Bad } else { Tone::Plain }, cells);
    }
    table.truncated(MAX_JOBS, "in report.json")
}

fn failures(summary: &CampaignSummary) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (rank, failure) in summary.failures.iter().enumerate() {
        let mut facts = Facts::default();
        facts.add("Such as", list(&failure.examples, 5));
        facts.add("Folder", failure.folder.display());
        facts.add_optional("Perhaps", failure.hint);
        blocks.push(Block::details(
            if rank < OPEN_FAILURES { Tone::Bad } else { Tone::Warning },
            format!("{} × {}", failure.count, failure.cause),
            [Block::Facts(facts), Block::Log(failure.output.clone())],
        ));
    }
    blocks
}

/// Lists the values that no plot shows, because they are not finite.
fn unplotted_metrics(summary: &CampaignSummary) -> Block {
    let mut items = Vec::new();
    let unplotted = summary.metrics.iter().filter(|metric| metric.not_finite > 0);
    for metric in unplotted.take(MAX_UNPLOTTED_METRICS) {
        items.push(format!(
            "{} was not finite in {} shards of {} {}",
            metric.metric,
            metric.not_finite,
            metric.job,
            metric.variant.as_deref().unwrap_or_default()
        ));
    }
    Block::List(items)
}

fn control_actions(summary: &CampaignSummary) -> Vec<Block> {
    let mut table = Table::new(&["Action", "When", "By", "Reason"]);
    for action in &summary.actions {
        let request = &action.request;
        let target = [&request.job, &request.variant, &request.shard].into_iter().flatten();
        let what = format!("{} {}", request.action, list(target, 3));
        let mut reason = request.reason.clone();
        if let Some(why) = &action.refused {
            reason += &format!("\nRefused: {why}");
        }
        let tone = if action.accepted { Tone::Plain } else { Tone::Bad };
        table.add(tone, [what, local_time(action.at), action.by.clone(), reason]);
    }
    table.truncated(MAX_ACTIONS, "in report.json")
}
