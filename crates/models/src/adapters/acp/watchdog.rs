//! Holds an agent to its call's time and budget, and ends its process.
//!
//! An agent that has to stop is first sent `session/cancel`, so that it can end its requests and
//! say what it has used. Nothing that it says after that is an answer.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use countersign_core::{Code, Error, Result};
use countersign_sandbox::{ANSWER_GRACE, Ending, Process};
use futures::channel::oneshot;

use super::session::{SessionPlan, converse};
use super::turn::{SharedTurn, Turn};
use super::{failure, transport};
use crate::call::{CallRequest, Receipt};
use crate::errors::{adapter_failed, timed_out};

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long an agent has to end its turn once it is cancelled.
const CANCEL_GRACE: Duration = Duration::from_secs(3);
/// An agent may state its cost just before its answer, which is paid for and should not be lost.
const OVER_BUDGET_GRACE: Duration = Duration::from_secs(2);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);
static OPEN_TURNS: AtomicUsize = AtomicUsize::new(0);

/// Cancels every agent's turn, and waits a moment for them to end. This is for a process that is
/// about to exit: the calls never return, so that they record nothing.
pub fn cancel_calls() {
    IS_INTERRUPTED.store(true, Ordering::SeqCst);
    wait_until(CANCEL_GRACE, || OPEN_TURNS.load(Ordering::SeqCst) == 0);
}

/// How a turn has ended.
pub(super) struct TurnOutcome {
    pub(super) reply: Result<String>,
    /// Whether it was we who ended it.
    pub(super) was_stopped: bool,
}

/// Starts `process`, has it take the turn of `plan`, and logs its output in `receipt`.
pub(super) fn watch(
    process: Process,
    request: &CallRequest,
    plan: &SessionPlan,
    turn: &SharedTurn,
    receipt: &mut Receipt,
) -> Result<TurnOutcome> {
    let (mut running, input, output) = process.converse()?;
    let (transport, hang_up) = transport::connect(input, output, turn);
    let (cancel, cancelled) = oneshot::channel();
    OPEN_TURNS.fetch_add(1, Ordering::SeqCst);
    let (ending, failure) = thread::scope(|scope| {
        let session = scope.spawn(move || converse(transport, plan, turn, cancelled));
        let mut limits = CallLimits { request, started: Instant::now(), over_budget_since: None };
        while !session.is_finished() && limits.allow_more(&mut turn.lock(), receipt) {
            thread::sleep(POLL_INTERVAL);
        }
        let failure = turn.lock().failure.clone();
        // Nobody listens if the turn has ended.
        let _ = cancel.send(());
        wait_until(CANCEL_GRACE, || session.is_finished());
        hang_up.hang_up();
        (session.join(), failure)
    });
    OPEN_TURNS.fetch_sub(1, Ordering::SeqCst);
    while IS_INTERRUPTED.load(Ordering::SeqCst) {
        thread::park();
    }

    // Its input is closed now, which is an agent's sign to exit.
    running.ends_within(ANSWER_GRACE);
    let output = running.finish_unless(Some(&|| true));
    let mut turn = turn.lock();
    receipt.log("stdout", &turn.stdout.text());
    receipt.log("stderr", &output.stderr.text());
    match output.ending {
        Ending::Exited(_) => receipt.log("end", &output.ending.to_string()),
        _ => receipt.log("end", "was ended"),
    }
    let was_stopped = failure.is_some();
    let reply = match (failure, ending) {
        (Some(error), _) => Err(error),
        (None, Ok(Ok(reason))) => match failure::stopped_early(&turn, reason) {
            Some(error) => Err(error),
            None => Ok(std::mem::take(&mut turn.reply)),
        },
        (None, Ok(Err(error))) => Err(failure::request_failed(&turn, &error, &output)),
        (None, Err(_)) => Err(adapter_failed("the protocol's library has panicked")),
    };
    Ok(TurnOutcome { reply, was_stopped })
}

/// The limits of a call that is under way.
struct CallLimits<'a> {
    request: &'a CallRequest<'a>,
    started: Instant,
    over_budget_since: Option<Instant>,
}

impl CallLimits<'_> {
    /// Whether `turn` may go on. If not, it has been failed with the reason.
    fn allow_more(&mut self, turn: &mut Turn, receipt: &mut Receipt) -> bool {
        let request = self.request;
        if IS_INTERRUPTED.load(Ordering::SeqCst) {
            turn.fail(Error::new(Code::Aborted, "it was interrupted", "Run the command again."));
        }
        if self.started.elapsed() >= request.timeout() {
            turn.fail(timed_out(request.timeout()));
        }
        if let Some(limit) = request.idle.filter(|limit| turn.last_heard.elapsed() >= *limit) {
            turn.fail(timed_out(limit));
        }
        receipt.usage = turn.usage;
        if let Err(error) = request.ensure_within_budget(receipt)
            && self.over_budget_since.get_or_insert_with(Instant::now).elapsed() > OVER_BUDGET_GRACE
        {
            turn.fail(error);
        }
        turn.failure.is_none()
    }
}

fn wait_until(limit: Duration, is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() && started.elapsed() < limit {
        thread::sleep(POLL_INTERVAL);
    }
}
