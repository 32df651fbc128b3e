//! The lines at the foot of a terminal that show what is under way. Without a terminal there are
//! none.
//!
//! Nothing may write to the debug log while it holds this module's lock, because the log prints
//! through [`print_above`].

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use countersign_core::text::{duration, shorten};
use countersign_report::text::one_line;
use indicatif::{MultiProgress, ProgressBar, ProgressState, ProgressStyle};

const TICK: Duration = Duration::from_millis(200);
const MAX_LINE_BYTES: usize = 400;

/// The lines of one thread: one for its step, and one for what its model did last.
struct ThreadLines {
    step: ProgressBar,
    activity: Option<ProgressBar>,
}

/// The lines of all threads, and the totals that they show.
struct LiveView {
    screen: MultiProgress,
    threads: HashMap<ThreadId, ThreadLines>,
    started: Instant,
    /// What is known to have been spent.
    cost_usd: Option<f64>,
}

static VIEW: LazyLock<Mutex<LiveView>> = LazyLock::new(|| {
    Mutex::new(LiveView {
        screen: MultiProgress::new(),
        threads: HashMap::new(),
        started: Instant::now(),
        cost_usd: None,
    })
});

fn lock() -> MutexGuard<'static, LiveView> {
    VIEW.lock().unwrap_or_else(PoisonError::into_inner)
}

fn message(text: &str) -> String {
    shorten(&one_line(text), MAX_LINE_BYTES)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template parses")
}

/// Whether there is a terminal to show the lines on.
pub(super) fn is_visible() -> bool {
    !lock().screen.is_hidden()
}

/// Shows that this thread has begun a new step.
pub(super) fn begin_step(text: &str) {
    end_step();
    let mut view = lock();
    if view.screen.is_hidden() {
        return;
    }
    let started = view.started;
    let cost = view.cost_usd.map(|dollars| format!(", ${dollars:.2}")).unwrap_or_default();
    let times = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let step_time = duration(state.elapsed().as_secs());
        let total_time = duration(started.elapsed().as_secs());
        let _ = write!(out, "{step_time} of {total_time}{cost}");
    };
    let step = view.screen.add(ProgressBar::new_spinner());
    step.set_style(style("{spinner:>10.cyan}  {wide_msg} {times:.dim}").with_key("times", times));
    step.set_message(message(text));
    step.enable_steady_tick(TICK);
    view.threads.insert(thread::current().id(), ThreadLines { step, activity: None });
}

/// Changes the text of this thread's step, or begins one.
pub(super) fn update_step(text: &str) {
    if let Some(lines) = lock().threads.get(&thread::current().id()) {
        lines.step.set_message(message(text));
        return;
    }
    begin_step(text);
}

/// Removes this thread's lines.
pub(super) fn end_step() {
    let view = &mut *lock();
    if let Some(lines) = view.threads.remove(&thread::current().id()) {
        lines.remove_from(&view.screen);
    }
}

/// Shows what the model that the thread `caller` waits for has just done.
pub(super) fn show_activity(caller: ThreadId, text: &str) {
    let view = &mut *lock();
    let Some(lines) = view.threads.get_mut(&caller) else { return };
    let activity = lines.activity.get_or_insert_with(|| {
        let line = ProgressBar::new_spinner().with_style(style("            {wide_msg:.dim}"));
        view.screen.insert_after(&lines.step, line)
    });
    activity.set_message(message(text));
}

/// Adds the cost of a call to the total, if it is known.
pub(super) fn add_cost(cost_usd: Option<f64>) {
    if let Some(cost_usd) = cost_usd {
        *lock().cost_usd.get_or_insert(0.0) += cost_usd;
    }
}

/// Removes the lines of every thread, before a summary or a question.
pub(crate) fn clear() {
    let view = &mut *lock();
    for (_, lines) in view.threads.drain() {
        lines.remove_from(&view.screen);
    }
}

/// Calls `print` with the lines out of the way, so that what it writes stays above them.
pub(super) fn print_above(print: impl FnOnce()) {
    let view = lock();
    if view.threads.is_empty() { print() } else { view.screen.suspend(print) }
}

impl ThreadLines {
    fn remove_from(self, screen: &MultiProgress) {
        for line in self.activity.into_iter().chain([self.step]) {
            line.finish_and_clear();
            screen.remove(&line);
        }
    }
}
