//! Reads the worker's reply. The reply is no evidence: it only says whether the worker has
//! finished or is blocked.

use countersign_core::Result;
use countersign_core::adapter::Tools;
use countersign_core::packet::{WorkBody, WorkReply, WorkStatus};
use countersign_core::registry::Model;
use countersign_core::reply::unreadable;
use countersign_core::text::excerpt;
use countersign_models::Question;

/// What a worker has changed since it last handed in work.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WorkerEdits {
    Files,
    Nothing,
    /// Nothing, after an attempt that was sent back only for its flags.
    NothingAfterFlags,
}

/// Reads how the worker says that its attempt ended.
pub(super) fn parse_work_reply(
    text: &str,
    worker: &Model,
    edits: WorkerEdits,
) -> Result<WorkReply> {
    let is_agent = worker.adapter.has_tools(Tools::Own);
    let done = |summary| WorkReply { status: WorkStatus::Done, summary };
    match WorkBody::parse_reply(text) {
        // The worker stands by the work that was flagged, in whatever words. A person decides.
        reply if edits == WorkerEdits::NothingAfterFlags => {
            Ok(done(reply.map_or_else(|_| text.to_owned(), |reply| reply.summary)))
        }
        Ok(reply) if reply.status == WorkStatus::Blocked && reply.summary.trim().is_empty() => {
            Err(unreadable("`blocked` needs its reason in `summary`"))
        }
        // An agent that finished its turn and changed files has handed in work, in whatever words.
        // One that changed nothing may only have printed an error.
        Err(_) if is_agent && edits == WorkerEdits::Files && !text.contains("\"blocked\"") => {
            Ok(done(text.to_owned()))
        }
        Err(_) if is_agent && edits == WorkerEdits::Nothing => {
            Err(unreadable(format!("it changed no file, and said: {}", excerpt(text, 600))))
        }
        reply => reply,
    }
}
