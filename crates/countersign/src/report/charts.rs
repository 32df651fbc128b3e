//! A campaign's charts. Their size does not depend on the number of shards, and their positions are
//! percentages, so that they fit any screen.

use countersign_core::text::duration;
use maud::{Markup, html};

use crate::campaign::figure;

/// Up to this many attempts each get a bar. More are counted in so many columns.
const BARS: usize = 400;
const COLUMNS: usize = 100;
const DOTS: usize = 40;

/// Seconds count from the campaign's start.
pub(crate) struct Timeline {
    pub(crate) secs: f32,
    pub(crate) jobs: Vec<(String, Vec<Span>)>,
    /// Each with its words.
    pub(crate) actions: Vec<(f32, String)>,
}

#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: f32,
    pub(crate) secs: f32,
    pub(crate) succeeded: bool,
}

pub(crate) struct Plot {
    pub(crate) title: String,
    pub(crate) rows: Vec<(String, Spread)>,
}

/// One variant's finite values of a metric.
#[derive(Default)]
pub(crate) struct Spread {
    pub(crate) count: u64,
    pub(crate) mean: f64,
    pub(crate) range: (f64, f64),
    /// The first few.
    dots: Vec<f64>,
}

impl Spread {
    pub(crate) fn add(&mut self, value: f64) {
        self.count += 1;
        self.mean += value / self.count as f64 - self.mean / self.count as f64;
        self.range = if self.count == 1 {
            (value, value)
        } else {
            (self.range.0.min(value), self.range.1.max(value))
        };
        self.dots.extend((self.dots.len() < DOTS).then_some(value));
    }
}

fn percent(share: impl Into<f64>) -> String {
    format!("{:.2}%", share.into().clamp(0.0, 1.0) * 100.0)
}

fn class(succeeded: bool) -> &'static str {
    if succeeded { "good" } else { "bad" }
}

impl Timeline {
    /// Each bar goes in the first lane that is free at its start.
    fn bars(&self, spans: &[Span]) -> Markup {
        let (mut spans, mut ends) = (spans.to_vec(), Vec::<f32>::new());
        spans.sort_by(|a, b| a.start.total_cmp(&b.start));
        let lanes: Vec<usize> = Vec::from_iter(spans.iter().map(|span| {
            let lane = ends.iter().position(|end| *end <= span.start + 0.002).unwrap_or(ends.len());
            ends.resize(ends.len().max(lane + 1), 0.0);
            ends[lane] = span.start + span.secs;
            lane
        }));
        let step = (160 / ends.len().max(1)).clamp(2, 14);
        html! {
            svg width="100%" height=(ends.len() * step) {
                @for (span, lane) in spans.iter().zip(lanes) {
                    rect.bar.(class(span.succeeded)) x=(percent(span.start / self.secs)) y=(lane * step)
                        width=(percent((span.secs / self.secs).max(0.003))) height=(step - 1) {}
                }
            }
        }
    }

    /// How many ended in each stretch of time. One failure among thousands still shows.
    fn columns(&self, spans: &[Span]) -> Markup {
        let mut counts = [[0u32; 2]; COLUMNS];
        for span in spans {
            let column = ((span.start + span.secs) / self.secs * COLUMNS as f32) as usize;
            counts[column.min(COLUMNS - 1)][usize::from(span.succeeded)] += 1;
        }
        let most = f64::from(counts.iter().map(|it| it[0] + it[1]).max().unwrap_or(1));
        html! {
            svg width="100%" height="72" {
                @for (column, [failed, succeeded]) in counts.into_iter().enumerate() {
                    @for (count, is_good) in [(failed + succeeded, true), (failed, false)].into_iter().filter(|it| it.0 > 0) {
                        @let height = (f64::from(count) / most).max(0.04);
                        rect.(class(is_good)) x=(percent(column as f64 / COLUMNS as f64)) y=(percent(1.0 - height))
                            width="0.85%" height=(percent(height)) {
                            title { (succeeded) " succeeded, " (failed) " failed" }
                        }
                    }
                }
            }
        }
    }

    pub(super) fn html(&self) -> Markup {
        let is_small = self.jobs.iter().map(|job| job.1.len()).sum::<usize>() <= BARS;
        html! {
            figure.chart {
                @for (name, spans) in &self.jobs {
                    span { (name) }
                    @if is_small { (self.bars(spans)) } @else { (self.columns(spans)) }
                }
                span { "actions" }
                svg width="100%" height="16" {
                    @for (at, words) in &self.actions {
                        circle.doubt cx=(percent(at / self.secs)) cy="8" r="5" { title { (words) } }
                    }
                }
                div.axis { span { "start" } span { (duration(self.secs.ceil() as u64)) } }
                figcaption {
                    @if is_small { "Each bar is one attempt" } @else { "Each column counts the attempts that ended then" }
                    "; failures are red."
                }
            }
        }
    }
}

impl Plot {
    pub(super) fn html(&self) -> Markup {
        let ranges = self.rows.iter().map(|(_, spread)| spread.range);
        let (low, high) = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let is_logarithmic = low > 0.0 && high / low > 1000.0;
        let scale = |value: f64| if is_logarithmic { value.ln() } else { value / 2.0 };
        let at = |value: f64| {
            percent(if high > low {
                (scale(value) - scale(low)) / (scale(high) - scale(low))
            } else {
                0.5
            })
        };
        html! {
            h3 { (super::html::text(&self.title)) }
            figure.chart {
                @for (name, spread) in &self.rows {
                    span { (super::html::text(name)) " " b { (figure(spread.mean)) } }
                    svg width="100%" height="18" {
                        line x1=(at(spread.range.0)) x2=(at(spread.range.1)) y1="9" y2="9" {}
                        @for dot in &spread.dots { circle.dot cx=(at(*dot)) cy="9" r="3" {} }
                        circle.mean cx=(at(spread.mean)) cy="9" r="5" { title { "the mean of " (spread.count) } }
                    }
                }
                div.axis { span { (figure(low)) } span { (figure(high)) } }
                figcaption { "The mean, the range and single shards" @if is_logarithmic { ", on a logarithmic scale" } "." }
            }
        }
    }
}
