//! Gathers the data for a campaign's charts, one attempt at a time.

use std::collections::BTreeMap;

use countersign_batch::{CampaignSummary, ShardResult};
use countersign_core::text::shorten;
use countersign_report::chart::{JobSpans, Plot, Span, Spread, Timeline, TimelineMark};
use jiff::Timestamp;

pub(super) const MAX_ACTIONS: usize = 500;
const MAX_TIMELINE_JOBS: usize = 30;
const MAX_PLOTS: usize = 12;
const MAX_TRACKED_VARIANTS: usize = 5000;
/// A plot shows this many variants with the lowest means, and as many with the highest.
const VARIANTS_AT_EACH_END: usize = 20;

/// What the charts need to know of the attempts that have been added so far.
#[derive(Default)]
pub(super) struct ChartData {
    /// The start of the first attempt that was added, from which the spans count.
    origin: Option<Timestamp>,
    jobs: Vec<JobSpans>,
    /// By job and metric, and then by variant.
    spreads: BTreeMap<(String, String), BTreeMap<String, Spread>>,
}

impl ChartData {
    pub(super) fn add(&mut self, result: &ShardResult) {
        self.add_span(result);
        if result.is_final && result.succeeded {
            for (metric, value) in result.metrics.iter() {
                if let Some(value) = value {
                    self.add_value(result, metric, *value);
                }
            }
        }
    }

    fn add_span(&mut self, result: &ShardResult) {
        let origin = *self.origin.get_or_insert(result.started);
        let span = Span {
            start: result.started.duration_since(origin).as_secs_f32(),
            secs: result.secs as f32,
            succeeded: result.succeeded,
        };
        if let Some(job) = self.jobs.iter_mut().find(|job| job.job == result.job) {
            job.spans.push(span);
        } else if self.jobs.len() < MAX_TIMELINE_JOBS {
            self.jobs.push(JobSpans { job: result.job.to_owned(), spans: vec![span] });
        }
    }

    fn add_value(&mut self, result: &ShardResult, metric: &str, value: f64) {
        let plot = (result.job.to_owned(), metric.to_owned());
        if self.spreads.len() >= MAX_PLOTS && !self.spreads.contains_key(&plot) {
            return;
        }
        let variants = self.spreads.entry(plot).or_default();
        let variant = result.variant.clone().unwrap_or("all".into());
        if variants.len() < MAX_TRACKED_VARIANTS || variants.contains_key(&variant) {
            variants.entry(variant).or_default().add(value);
        }
    }

    /// The timeline, counted from the campaign's start. There is none until an attempt has ended.
    pub(super) fn take_timeline(&mut self, summary: &CampaignSummary) -> Option<Timeline> {
        let origin = self.origin?;
        let started = summary.started.unwrap_or(origin);
        let since_start = |moment: Timestamp| moment.duration_since(started).as_secs_f32();
        let mut jobs = std::mem::take(&mut self.jobs);
        let mut total_secs: f32 = 0.001;
        for span in jobs.iter_mut().flat_map(|job| &mut job.spans) {
            span.start += since_start(origin);
            total_secs = total_secs.max(span.end());
        }
        let actions = summary.actions.iter().take(MAX_ACTIONS).map(|action| TimelineMark {
            at: since_start(action.at),
            label: format!("{}: {}", action.by, shorten(&action.request.action, 40)),
        });
        Some(Timeline { total_secs, jobs, actions: actions.collect() })
    }

    pub(super) fn into_plots(self) -> Vec<Plot> {
        let mut plots = Vec::new();
        for ((job, metric), variants) in self.spreads {
            let mut title = format!("{metric} in {job}");
            let mut variants = Vec::from_iter(variants);
            variants.sort_by(|(_, a), (_, b)| a.mean.total_cmp(&b.mean));
            let count = variants.len();
            if count > 2 * VARIANTS_AT_EACH_END {
                title +=
                    &format!(": the lowest and highest {VARIANTS_AT_EACH_END} of {count} variants");
                variants.drain(VARIANTS_AT_EACH_END..count - VARIANTS_AT_EACH_END);
            }
            plots.push(Plot { title, variants });
        }
        plots
    }
}
