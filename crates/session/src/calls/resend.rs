//! Waits out a fault in the middle of a conversation, so that only the failed request is repeated.

use countersign_core::budget::Budget;
use countersign_core::{Code, Result};
use countersign_models::{FailedRequest, Packet};
use tracing::debug;

use crate::calls::call_loop::{AskError, Asker};
use crate::calls::retry_policy::{RetryState, sleep_until};

/// Decides, during one call, whether each failed request is sent again.
pub(super) struct Resender<'a, 'policy, A> {
    pub(super) asker: &'a mut A,
    pub(super) waits: &'a mut RetryState<'policy>,
    pub(super) packet: &'a Packet,
    pub(super) budget: Budget,
    /// Why a request was not sent again. That ends the asking, and not only the call.
    pub(super) ending: Option<AskError>,
}

impl<A: Asker> Resender<'_, '_, A> {
    /// Returns once the request may be sent again.
    pub(super) fn wait_to_resend(&mut self, failed: &FailedRequest) -> Result<()> {
        self.wait(failed).map_err(|ending| {
            self.ending = Some(ending.clone());
            ending.into_error()
        })
    }

    fn wait(&mut self, failed: &FailedRequest) -> Result<(), AskError> {
        let fault = &failed.fault;
        self.budget.allows_more(failed.spent).map_err(AskError::Stopped)?;
        if !failed.is_repeat {
            self.waits.note_recovery();
        }
        match self.waits.next_try(fault, self.budget.time_left(failed.spent)) {
            Ok(until) => {
                debug!(code = ?fault.code, %until, "waiting to send a request again");
                self.asker.record_wait(until, fault).map_err(AskError::Stopped)?;
                sleep_until(until);
            }
            // A lost connection gets one more try, even where nothing may be waited for.
            Err(_) if fault.code == Code::Outage && !failed.is_repeat => {}
            Err(why) => return Err(AskError::NoReply(why.explain(fault.clone()))),
        }
        self.asker.before_call(self.packet).map_err(AskError::Stopped)
    }
}
