//! The events by which libraries tell the user what is happening. Only the binary prints.

use std::path::PathBuf;
use std::thread::ThreadId;

use countersign_core::ModelId;
use countersign_core::command::CommandLine;
use countersign_core::event::RunEvent;
use countersign_core::identity::Call;
use countersign_core::purpose::Purpose;
use countersign_core::state::RunState;

/// What a workflow is doing, for the binary to show.
pub enum Progress<'a> {
    /// Files that git does not track, listed before anything is sent.
    Untracked(&'a [PathBuf]),
    /// The ignored files and folders that the copies get, although no list names them.
    IgnoredFiles(&'a [PathBuf]),
    /// A command is about to run, with the reason if that is more than its own gate.
    Command(&'a CommandLine, &'a str),
    /// What a check compares.
    Comparing(String),
    /// A packet is about to be sent to a model.
    Sending {
        model: &'a ModelId,
        purpose: Purpose,
        recipient: String,
    },
    /// What the model that this thread has called is doing, in its own words.
    Activity(ThreadId, &'a str),
    /// An event, and the state after it.
    Recorded(&'a RunEvent, &'a RunState),
    /// A call outside a run has come back, with what it was for.
    Answered(&'a str, &'a Call),
    /// What a workflow has decided: a label, and a line.
    Step(&'a str, String),
    /// How far long work has come. It is sent often, so the words are made only when wanted.
    Tally(&'a dyn Fn() -> String),
    /// What is about to leave for a review's peer: for a person who is watching, and for a log.
    Disclosure {
        notice: String,
        audit_line: String,
    },
    Warning(String),
}
