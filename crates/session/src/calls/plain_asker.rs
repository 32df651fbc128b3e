//! The [`Asker`] for a question outside a run.

use countersign_core::{Error, Result};
use countersign_models::Packet;
use jiff::Timestamp;

use crate::calls::call_loop::{Asker, Rejection};
use crate::calls::call_result::CallResult;
use crate::session::Session;

/// An asker that judges a reply by its text alone, and records only the calls.
pub struct PlainAsker<'a, P, R> {
    /// The session whose halts are obeyed. A helper process has none; its starter ends it.
    pub session: Option<&'a Session>,
    /// Reads a reply. Its error says why the reply will not do.
    pub parse: P,
    /// Records each call as it comes back.
    pub record: R,
}

impl<T, P, R> Asker for PlainAsker<'_, P, R>
where
    P: Fn(&str) -> Result<T>,
    R: FnMut(CallResult) -> Result<()>,
{
    type Reply = T;

    fn before_call(&mut self, _: &Packet) -> Result<()> {
        self.session.map_or(Ok(()), Session::check_halt)
    }

    fn record_call(&mut self, call: CallResult) -> Result<()> {
        (self.record)(call)
    }

    fn accept(&mut self, text: &str) -> Result<T, Rejection> {
        (self.parse)(text).map_err(Rejection::Unfit)
    }

    fn record_refusal(&mut self, _: &Error) -> Result<()> {
        Ok(())
    }

    fn record_wait(&mut self, _: Timestamp, _: &Error) -> Result<()> {
        Ok(())
    }
}
