//! The data of a campaign's charts. The HTML renderer draws them.

/// How many of a variant's values are kept, to be drawn as dots.
const MAX_SAMPLES: usize = 40;

/// When each attempt and each control action took place, in seconds from the campaign's start.
pub struct Timeline {
    pub total_secs: f32,
    pub jobs: Vec<JobSpans>,
    pub actions: Vec<TimelineMark>,
}

/// The attempts of one job.
pub struct JobSpans {
    pub job: String,
    pub spans: Vec<Span>,
}

/// The time that one attempt took.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: f32,
    pub secs: f32,
    pub succeeded: bool,
}

impl Span {
    pub fn end(&self) -> f32 {
        self.start + self.secs
    }
}

/// A labelled moment on a timeline.
pub struct TimelineMark {
    pub at: f32,
    pub label: String,
}

/// One metric of one job, by variant.
pub struct Plot {
    pub title: String,
    pub variants: Vec<(String, Spread)>,
}

/// The finite values that one variant had for a metric. Its size does not grow with their number.
#[derive(Default)]
pub struct Spread {
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    /// The first few values.
    pub(crate) samples: Vec<f64>,
}

impl Spread {
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        // Dividing first keeps the largest values from overflowing.
        self.mean += value / self.count as f64 - self.mean / self.count as f64;
        if self.count == 1 || value < self.min {
            self.min = value;
        }
        if self.count == 1 || value > self.max {
            self.max = value;
        }
        if self.samples.len() < MAX_SAMPLES {
            self.samples.push(value);
        }
    }
}
