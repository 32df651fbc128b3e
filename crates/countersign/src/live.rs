//! The lines at the foot of a terminal that show what is under way. Without a terminal there are
//! none.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use countersign_core::text::{duration, printable, shorten};
use indicatif::{MultiProgress, ProgressBar, ProgressState, ProgressStyle};

const TICK: Duration = Duration::from_millis(200);

/// One thread's work: a line for its step, and one for what its model did last.
struct Lane {
    step: ProgressBar,
    activity: Option<ProgressBar>,
}

struct Live {
    screen: MultiProgress,
    lanes: HashMap<ThreadId, Lane>,
    started: Instant,
    /// What is known to have been spent.
    cost_usd: Option<f64>,
}

static LIVE: LazyLock<Mutex<Live>> = LazyLock::new(|| {
    let (screen, lanes) = Default::default();
    Mutex::new(Live { screen, lanes, started: Instant::now(), cost_usd: None })
});

fn live() -> MutexGuard<'static, Live> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn one_line(text: &str) -> String {
    printable(&shorten(&text.split_whitespace().collect::<Vec<_>>().join(" "), 400))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template parses")
}

/// Shows that this thread is now doing `what`.
pub(crate) fn begin(what: &str) {
    end();
    let mut live = live();
    if live.screen.is_hidden() {
        return;
    }
    let (started, cost) = (live.started, live.cost_usd.map(|dollars| format!(", ${dollars:.2}")));
    let times = move |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        let [step, all] = [state.elapsed(), started.elapsed()].map(|it| duration(it.as_secs()));
        let _ = write!(out, "{step} of {all}{}", cost.as_deref().unwrap_or_default());
    };
    let step = live.screen.add(ProgressBar::new_spinner());
    step.set_style(style("{spinner:>10.cyan}  {wide_msg} {times:.dim}").with_key("times", times));
    step.set_message(one_line(what));
    step.enable_steady_tick(TICK);
    live.lanes.insert(thread::current().id(), Lane { step, activity: None });
}

/// Changes the words of this thread's line. Gives whether there is a terminal to show them.
pub(crate) fn update(what: &dyn Fn() -> String) -> bool {
    if live().screen.is_hidden() {
        return false;
    }
    // No lock is held here, as `what` may write to the debug log.
    let text = what();
    let step = live().lanes.get(&thread::current().id()).map(|lane| lane.step.clone());
    match step {
        Some(step) => step.set_message(one_line(&text)),
        None => begin(&text),
    }
    true
}

/// What the model that `caller` waits for has just done.
pub(crate) fn activity(caller: ThreadId, text: &str) {
    let Live { screen, lanes, .. } = &mut *live();
    if let Some(Lane { step, activity }) = lanes.get_mut(&caller) {
        let line = ProgressBar::new_spinner().with_style(style("            {wide_msg:.dim}"));
        activity.get_or_insert_with(|| screen.insert_after(step, line)).set_message(one_line(text));
    }
}

pub(crate) fn spend(cost_usd: Option<f64>) {
    let mut live = live();
    live.cost_usd = cost_usd.map(|more| more + live.cost_usd.unwrap_or(0.0)).or(live.cost_usd);
}

fn remove(screen: &MultiProgress, lane: Lane) {
    for line in lane.activity.into_iter().chain([lane.step]) {
        line.finish_and_clear();
        screen.remove(&line);
    }
}

/// This thread's step is over.
pub(crate) fn end() {
    let Live { screen, lanes, .. } = &mut *live();
    lanes.remove(&thread::current().id()).into_iter().for_each(|lane| remove(screen, lane));
}

/// Before the last words, or a question.
pub(crate) fn clear() {
    let Live { screen, lanes, .. } = &mut *live();
    lanes.drain().for_each(|(_, lane)| remove(screen, lane));
}

/// Has `print` write above the lines.
pub(crate) fn above(print: impl FnOnce()) {
    let live = live();
    if live.lanes.is_empty() { print() } else { live.screen.suspend(print) }
}
