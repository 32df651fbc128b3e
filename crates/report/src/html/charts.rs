//! Draws charts as inline SVG. Their size does not depend on the number of shards, and their
//! positions are percentages, so that they fit any screen.

use countersign_core::text::duration;
use maud::{Markup, html};

use crate::chart::{Plot, Span, Timeline};
use crate::text::{figure, printable_lines};

/// Up to this many attempts each get a bar. More are counted in [`COLUMNS`] columns.
const MAX_BARS: usize = 400;
const COLUMNS: usize = 100;

fn percent(share: impl Into<f64>) -> String {
    format!("{:.2}%", share.into().clamp(0.0, 1.0) * 100.0)
}

pub(super) fn timeline(timeline: &Timeline) -> Markup {
    let total_secs = timeline.total_secs;
    let has_bars = timeline.jobs.iter().map(|job| job.spans.len()).sum::<usize>() <= MAX_BARS;
    html! {
        figure.chart {
            @for job in &timeline.jobs {
                span { (printable_lines(&job.job)) }
                @if has_bars { (bars(&job.spans, total_secs)) }
                @else { (columns(&job.spans, total_secs)) }
            }
            span { "actions" }
            svg width="100%" height="16" {
                @for action in &timeline.actions {
                    circle.doubt cx=(percent(action.at / total_secs)) cy="8" r="5" {
                        title { (printable_lines(&action.label)) }
                    }
                }
            }
            div.axis { span { "start" } span { (duration(total_secs.ceil() as u64)) } }
            figcaption {
                @if has_bars { "Each bar is one attempt" }
                @else { "Each column counts the attempts that ended then" }
                "; failures are red."
            }
        }
    }
}

/// Draws a bar for each attempt, in the first lane that is free at its start.
fn bars(spans: &[Span], total_secs: f32) -> Markup {
    let mut spans = spans.to_vec();
    spans.sort_by(|a, b| a.start.total_cmp(&b.start));
    let mut lane_ends: Vec<f32> = Vec::new();
    let mut placed = Vec::new();
    for span in spans {
        if let Some(lane) = lane_ends.iter().position(|end| *end <= span.start + 0.002) {
            lane_ends[lane] = span.end();
            placed.push((span, lane));
        } else {
            placed.push((span, lane_ends.len()));
            lane_ends.push(span.end());
        }
    }
    let lane_height = (160 / lane_ends.len().max(1)).clamp(2, 14);
    html! {
        svg width="100%" height=(lane_ends.len() * lane_height) {
            @for (span, lane) in placed {
                rect.bar.(if span.succeeded { "good" } else { "bad" })
                    x=(percent(span.start / total_secs))
                    y=(lane * lane_height)
                    width=(percent((span.secs / total_secs).max(0.003)))
                    height=(lane_height - 1) {}
            }
        }
    }
}

/// The attempts that ended in one stretch of time.
#[derive(Clone, Copy, Default)]
struct Column {
    succeeded: u32,
    failed: u32,
}

impl Column {
    fn total(self) -> u32 {
        self.succeeded + self.failed
    }
}

/// Draws how many attempts ended in each stretch of time. A column has a least height, so that one
/// failure among thousands still shows.
fn columns(spans: &[Span], total_secs: f32) -> Markup {
    let mut columns = [Column::default(); COLUMNS];
    for span in spans {
        let index = (span.end() / total_secs * COLUMNS as f32) as usize;
        let column = &mut columns[index.min(COLUMNS - 1)];
        if span.succeeded {
            column.succeeded += 1;
        } else {
            column.failed += 1;
        }
    }
    let tallest = f64::from(columns.into_iter().map(Column::total).max().unwrap_or(1));
    html! {
        svg width="100%" height="72" {
            @for (index, column) in columns.into_iter().enumerate() {
                @for (count, class) in [(column.total(), "good"), (column.failed, "bad")] {
                    @if count > 0 {
                        @let height = (f64::from(count) / tallest).max(0.04);
                        rect.(class) x=(percent(index as f64 / COLUMNS as f64))
                            y=(percent(1.0 - height)) width="0.85%" height=(percent(height)) {
                            title { (column.succeeded) " succeeded, " (column.failed) " failed" }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn plot(plot: &Plot) -> Markup {
    let spreads = || plot.variants.iter().map(|(_, spread)| spread);
    let low = spreads().map(|spread| spread.min).reduce(f64::min).unwrap_or_default();
    let high = spreads().map(|spread| spread.max).reduce(f64::max).unwrap_or_default();
    let is_logarithmic = low > 0.0 && high / low > 1000.0;
    // Halving keeps the difference between the largest values finite.
    let scale = |value: f64| if is_logarithmic { value.ln() } else { value / 2.0 };
    let position = |value: f64| {
        if high > low {
            percent((scale(value) - scale(low)) / (scale(high) - scale(low)))
        } else {
            percent(0.5)
        }
    };
    html! {
        h3 { (printable_lines(&plot.title)) }
        figure.chart {
            @for (variant, spread) in &plot.variants {
                span { (printable_lines(variant)) " " b { (figure(spread.mean)) } }
                svg width="100%" height="18" {
                    line x1=(position(spread.min)) x2=(position(spread.max)) y1="9" y2="9" {}
                    @for sample in &spread.samples {
                        circle.dot cx=(position(*sample)) cy="9" r="3" {}
                    }
                    circle.mean cx=(position(spread.mean)) cy="9" r="5" {
                        title { "the mean of " (spread.count) }
                    }
                }
            }
            div.axis { span { (figure(low)) } span { (figure(high)) } }
            figcaption {
                "The mean, the range and single shards"
                @if is_logarithmic { ", on a logarithmic scale" } "."
            }
        }
    }
}
