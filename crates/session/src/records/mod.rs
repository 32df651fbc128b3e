//! What workflows need to keep a [`Record`] in the session's runs folder.

use countersign_core::identity::Call;
use countersign_core::{Code, Digest, Result, RunId};
use countersign_ledger::{Fold, Record, RecordKind};

use crate::calls::CallResult;
use crate::progress::Progress;
use crate::session::Session;

/// Starts the record of a review or a team, unless work is halted, and opens it with its lock.
pub fn create_record<S: Fold>(
    session: &Session,
    kind: RecordKind,
    id: &RunId,
    first: &S::Event,
) -> Result<Record<S>> {
    session.check_halt()?;
    let dir = session.index().dir(kind, id);
    Record::<S>::create(&dir, id, &session.keys, first)?;
    Record::open_locked(&dir, &session.keys)
}

/// Records a call that was made outside a run, as the event that `to_event` makes of it, and
/// tells the user that `what` has been answered. A call in which the key turned up is recorded
/// too, and is then an error.
pub fn record_call<S: Fold>(
    record: &mut Record<S>,
    session: &Session,
    what: &str,
    result: CallResult,
    to_event: fn(Box<Call>) -> S::Event,
) -> Result<Call> {
    let question = Digest::of_document(&result.packet);
    let (call, reply) = result.receipt(session, record, &question)?;
    record.add(to_event(Box::new(call.clone())))?;
    (session.environment.progress)(Progress::Answered(what, &call));
    match reply {
        Err(error) if error.code == Code::KeyLeaked => Err(error.within("the key was found in")),
        _ => Ok(call),
    }
}
