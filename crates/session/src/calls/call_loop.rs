//! The one loop in which a model is asked until it gives a usable reply.
//!
//! It waits out a fault that should pass, and asks once more after a reply that will not do. Before
//! every try it checks the budget and lets the [`Asker`] stop it.

use std::cell::RefCell;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use countersign_core::budget::{Budget, Spent};
use countersign_core::{Code, Error, Result};
use countersign_files::FileLock;
use countersign_models::{CallRequest, Caller, FailedRequest, Packet};
use jiff::Timestamp;
use tracing::debug;

use crate::calls::call_result::CallResult;
use crate::calls::resend::Resender;
use crate::calls::retry_policy::{RetryPolicy, RetryState, sleep_until};

/// How often a call that waits for a model file tries to take it.
const TURN_POLL: Duration = Duration::from_millis(100);

/// Whoever asks a model: it judges the replies and keeps the record. An error from any of its
/// methods but [`Asker::accept`] stops the asking.
pub trait Asker {
    type Reply;

    /// Refuses if nothing may be sent now. This is called before each try.
    fn before_call(&mut self, packet: &Packet) -> Result<()>;

    /// Records a call that has come back, whether or not it has a reply.
    fn record_call(&mut self, call: CallResult) -> Result<()>;

    /// Reads and judges the reply to the call that was recorded last.
    fn accept(&mut self, text: &str) -> Result<Self::Reply, Rejection>;

    /// Records that the last reply must never be used.
    fn record_refusal(&mut self, why: &Error) -> Result<()>;

    /// Records that the next try waits for `cause` to pass.
    fn record_wait(&mut self, until: Timestamp, cause: &Error) -> Result<()>;
}

/// Why a reply was not accepted.
#[derive(Debug)]
pub enum Rejection {
    /// The reply cannot be read or breaks a rule. The model is told why, and asked once more.
    Unfit(Error),
    /// The reply cannot count, for a reason that asking again now would not change.
    Void(Error),
    /// A fault of our own kept the reply from being judged. It stands, and can be judged later.
    NotJudged(Error),
}

/// Why asking a model ended without a reply.
#[derive(Debug, Clone, PartialEq)]
pub enum AskError {
    /// The model's last reply would not do.
    UnfitReply(Error),
    /// The model could not be called, or its reply could not count.
    NoReply(Error),
    /// The cause is not the model's: a halt, the budget, or a record that could not be written.
    Stopped(Error),
}

impl AskError {
    pub fn into_error(self) -> Error {
        match self {
            Self::UnfitReply(error) | Self::NoReply(error) | Self::Stopped(error) => error,
        }
    }

    /// The error, which `explain` rewords if the cause is the model's.
    pub fn explain(self, explain: impl FnOnce(Error) -> Error) -> Error {
        match self {
            Self::UnfitReply(error) | Self::NoReply(error) => explain(error),
            Self::Stopped(error) => error,
        }
    }
}

/// Why one try gave no usable reply, where another try might.
enum FailedTry {
    Unfit(Error),
    Fault(Error),
}

/// Asks the model of `request` until `asker` accepts a reply, or nothing is left to try.
pub fn ask_model<A: Asker>(
    caller: &Caller,
    request: CallRequest,
    retry_policy: &RetryPolicy,
    mut asker: A,
) -> Result<A::Reply, AskError> {
    let mut packet = request.packet.clone();
    let mut spent = request.spent;
    let mut waits = RetryState::new(retry_policy);
    let mut waited = Duration::ZERO;
    let mut has_asked_again = false;
    loop {
        request.budget.allows_more(spent).map_err(AskError::Stopped)?;
        let mut turn = None;
        if let Some(path) = caller.model_file(request.model) {
            let queued = Instant::now();
            turn = wait_for_turn(path, request.budget, spent).map_err(AskError::Stopped)?;
            waited += queued.elapsed();
        }
        // This comes after the wait, so that a halt that was set meanwhile is obeyed.
        asker.before_call(&packet).map_err(AskError::Stopped)?;
        let resender = RefCell::new(Resender {
            asker: &mut asker,
            waits: &mut waits,
            packet: &packet,
            budget: request.budget,
            ending: None,
        });
        let wait = |failed: &FailedRequest| resender.borrow_mut().wait_to_resend(failed);
        let this_try =
            CallRequest { packet: &packet, spent, wait_to_resend: Some(&wait), ..request };
        let call = CallResult::make(caller, &this_try, waited);
        let ending = resender.into_inner().ending;
        drop(turn);
        waited = Duration::ZERO;
        spent = [spent, call.spent()].into_iter().sum();
        let reply = call.reply().clone();
        asker.record_call(call).map_err(AskError::Stopped)?;
        if let Some(ending) = ending {
            return Err(ending);
        }

        let failed_try = match reply {
            Ok(text) => match asker.accept(&text) {
                Ok(reply) => return Ok(reply),
                Err(rejection) => refuse(&mut asker, rejection)?,
            },
            // The adapter has found the reply cut off.
            Err(error) if error.code == Code::UnreadableReply => FailedTry::Unfit(error),
            Err(fault) => FailedTry::Fault(fault),
        };
        request.budget.allows_more(spent).map_err(AskError::Stopped)?;
        match failed_try {
            FailedTry::Unfit(error) if has_asked_again => return Err(AskError::UnfitReply(error)),
            FailedTry::Unfit(error) => packet.rejected = Some(error.message),
            FailedTry::Fault(fault) => {
                let why_no_wait = match waits.next_try(&fault, request.budget.time_left(spent)) {
                    Ok(until) => {
                        debug!(code = ?fault.code, %until, "waiting for a fault to pass");
                        asker.record_wait(until, &fault).map_err(AskError::Stopped)?;
                        waited = sleep_until(until);
                        continue;
                    }
                    Err(why) => why,
                };
                let may_pass_at_once = fault.code == Code::AdapterFailed
                    || (fault.code == Code::Outage && !waits.has_waited());
                if has_asked_again || !may_pass_at_once {
                    debug!(code = ?fault.code, "giving up on the model");
                    return Err(AskError::NoReply(why_no_wait.explain(fault)));
                }
            }
        }
        debug!(model = %request.model.id, "asking once more");
        has_asked_again = true;
    }
}

/// Records a rejection, and ends the asking unless another reply could do better.
fn refuse(asker: &mut impl Asker, rejection: Rejection) -> Result<FailedTry, AskError> {
    match rejection {
        Rejection::Unfit(error) => {
            asker.record_refusal(&error).map_err(AskError::Stopped)?;
            Ok(FailedTry::Unfit(error))
        }
        Rejection::Void(error) => {
            asker.record_refusal(&error).map_err(AskError::Stopped)?;
            Err(AskError::NoReply(error))
        }
        Rejection::NotJudged(error) => Err(AskError::Stopped(error)),
    }
}

/// One call's turn at a model file. Dropping it ends the turn.
#[derive(Debug)]
struct ModelTurn(FileLock);

impl Drop for ModelTurn {
    fn drop(&mut self) {
        if let Err(error) = self.0.remove_file() {
            debug!(%error, "the lock file stays, for the next call to use");
        }
    }
}

/// Each call to a model file loads it into memory anew, so those calls take turns. Returns `None` if
/// there is no lock to be had. The wait counts against the time in `budget`.
fn wait_for_turn(path: &Path, budget: Budget, spent: Spent) -> Result<Option<ModelTurn>> {
    // The adapter says what is wrong with a file that cannot be opened.
    let Ok(file) = path.metadata() else { return Ok(None) };
    // The lock is among this host's temporary files, as other hosts have memory of their own.
    let name = format!("countersign-model-{}-{}.lock", file.dev(), file.ino());
    let lock_file = std::env::temp_dir().join(name);
    let started = Instant::now();
    loop {
        match FileLock::try_acquire(&lock_file) {
            Ok(Some(lock)) => return Ok(Some(ModelTurn(lock))),
            Ok(None) => std::thread::sleep(TURN_POLL),
            Err(error) => {
                debug!(path = %path.display(), %error, "calling out of turn");
                return Ok(None);
            }
        }
        let millis = spent.millis.saturating_add(started.elapsed().as_millis() as u64);
        budget.allows_more(Spent { millis, ..spent })?;
    }
}

#[cfg(test)]
#[path = "call_loop_tests.rs"]
mod tests;
