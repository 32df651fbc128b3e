//! The report of a campaign.

use std::collections::BTreeMap;
use std::path::Path;

use countersign_batch::{CampaignSummary, Status};
use countersign_core::Result;
use countersign_core::text::{duration, in_words, list, name, shorten};
use countersign_session::Session;
use jiff::Timestamp;

use super::charts::{Plot, Span, Spread, Timeline};
use super::{Block, Page, Tone, facts, section, table};
use crate::campaign::{clock, next_step};

const JOBS: usize = 30;
const PLOTS: usize = 12;
/// Of the variants that are kept track of, a plot shows those at both ends.
const VARIANTS: (usize, usize) = (5000, 20);
const ACTIONS: usize = 500;

pub(crate) fn page(session: &Session, dir: &Path) -> Result<Page> {
    let (mut spans, mut origin) = (Vec::<(String, Vec<Span>)>::new(), None);
    let mut spreads = BTreeMap::<(String, String), BTreeMap<String, Spread>>::new();
    let report = CampaignSummary::write(session, dir, |result| {
        let start =
            result.started.duration_since(*origin.get_or_insert(result.started)).as_secs_f32();
        let span = Span { start, secs: result.secs as f32, succeeded: result.succeeded };
        match spans.iter().position(|job| job.0 == result.job) {
            Some(at) => spans[at].1.push(span),
            None if spans.len() < JOBS => spans.push((result.job.to_owned(), vec![span])),
            None => {}
        }
        let counted = result.metrics.iter().filter(|_| result.is_final && result.succeeded);
        for (metric, value) in counted.filter_map(|(metric, value)| Some((metric, (*value)?))) {
            let key = (result.job.to_owned(), metric.clone());
            if spreads.len() < PLOTS || spreads.contains_key(&key) {
                let (variants, variant) = (
                    spreads.entry(key).or_default(),
                    result.variant.clone().unwrap_or("all".into()),
                );
                if variants.len() < VARIANTS.0 || variants.contains_key(&variant) {
                    variants.entry(variant).or_default().add(value);
                }
            }
        }
    })?;
    let plots = spreads.into_iter().map(|((job, metric), variants)| {
        let (mut rows, mut title) = (Vec::from_iter(variants), format!("{metric} in {job}"));
        rows.sort_by(|a, b| a.1.mean.total_cmp(&b.1.mean));
        if rows.len() > 2 * VARIANTS.1 {
            title += &format!(": the lowest and highest {} of {} variants", VARIANTS.1, rows.len());
            rows.drain(VARIANTS.1..rows.len() - VARIANTS.1);
        }
        Block::Plot(Plot { title, rows })
    });
    let unplotted =
        report.metrics.iter().filter(|it| it.not_finite > 0).take(VARIANTS.1).map(|it| {
            format!(
                "{} was not finite in {} shards of {} {}",
                it.metric,
                it.not_finite,
                it.job,
                it.variant.as_deref().unwrap_or_default()
            )
        });
    let mut blocks = outline(&report);
    blocks.insert(
        2,
        section("Timeline", origin.map(|origin| Block::Timeline(timeline(&report, origin, spans)))),
    );
    blocks
        .insert(5, section("Metrics by variant", plots.chain([Block::List(unplotted.collect())])));
    let view = &report.view;
    let tone = match view.status {
        Status::Completed => Tone::Good,
        Status::Failed => Tone::Bad,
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

/// The spans count from `origin`, and are moved to count from the campaign's start.
fn timeline(
    report: &CampaignSummary,
    origin: Timestamp,
    mut jobs: Vec<(String, Vec<Span>)>,
) -> Timeline {
    let started = report.started.unwrap_or(origin);
    let since = |at: Timestamp| at.duration_since(started).as_secs_f32();
    jobs.iter_mut().flat_map(|job| &mut job.1).for_each(|span| span.start += since(origin));
    let secs =
        jobs.iter().flat_map(|job| &job.1).map(|it| it.start + it.secs).fold(0.001, f32::max);
    let actions = report
        .actions
        .iter()
        .take(ACTIONS)
        .map(|it| (since(it.at), format!("{}: {}", it.by, shorten(&it.request.action, 40))));
    Timeline { secs, jobs, actions: actions.collect() }
}

fn outline(report: &CampaignSummary) -> Vec<Block> {
    let (view, shards, spot) = (&report.view, &report.view.shards, &report.spot_checks);
    let top = facts([
        (
            "Shards",
            Some(format!(
                "{} of {} succeeded, {} failed, {} were skipped, {} remain",
                shards.succeeded, shards.total, shards.failed, shards.skipped, shards.remaining
            )),
        ),
        ("Paused", view.paused.as_ref().map(|it| format!("by the {}: {}", it.by, it.reason))),
        ("Started", report.started.map(clock)),
        ("Compute", Some(duration(view.compute_secs.round() as u64))),
        ("Cost", Some(format!("${:.2} reported", view.cost_usd))),
        (
            "Spot checks",
            (spot.matched > 0 || !spot.differed.is_empty()).then(|| {
                format!("{} gave the same result, {} did not", spot.matched, spot.differed.len())
            }),
        ),
        (
            "Foreman",
            view.foreman.as_ref().map(|id| format!("{id}, called {} times", report.foreman_calls)),
        ),
        ("Next", Some(next_step(view))),
    ]);
    let jobs = view.jobs.iter().map(|job| {
        let counts =
            [job.shards.succeeded, job.shards.failed, job.shards.skipped, job.shards.remaining]
                .map(|it| it.to_string());
        (
            if job.shards.failed > 0 { Tone::Bad } else { Tone::Plain },
            [job.name.clone(), in_words(&job.stage)].into_iter().chain(counts).collect(),
        )
    });
    let failures = report.failures.iter().enumerate().map(|(place, it)| {
        let about = facts([
            ("Such as", Some(list(&it.examples, 5))),
            ("Folder", Some(it.folder.display().to_string())),
            ("Perhaps", it.hint.map(String::from)),
        ]);
        Block::Fold(
            if place < 3 { Tone::Bad } else { Tone::Warning },
            format!("{} × {}", it.count, it.cause),
            vec![about, Block::Log(it.output.clone())],
        )
    });
    let actions = report.actions.iter().map(|it| {
        let request = &it.request;
        let what = list([&request.job, &request.variant, &request.shard].into_iter().flatten(), 3);
        let refusal =
            it.refused.as_ref().map(|why| format!("\nRefused: {why}")).unwrap_or_default();
        (
            if it.accepted { Tone::Plain } else { Tone::Bad },
            vec![
                format!("{} {what}", request.action),
                clock(it.at),
                it.by.clone(),
                request.reason.clone() + &refusal,
            ],
        )
    });
    let unproved = view.not_proved.iter().chain(spot.differed.iter().take(50)).cloned();
    vec![
        top,
        section("Not proved", [Block::List(unproved.collect())]),
        section(
            "Jobs",
            table(
                &["Job", "Stage", "Succeeded", "Failed", "Skipped", "Remaining"],
                jobs,
                200,
                "in report.json",
            ),
        ),
        section("Failures by cause", failures),
        section(
            "Control actions",
            table(&["Action", "When", "By", "Reason"], actions, ACTIONS, "in report.json"),
        ),
    ]
}
