//! Carries the protocol's lines over the agent's pipes, with a bound on what is held in memory.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::mpsc::{TrySendError, sync_channel};
use std::task::Poll;
use std::thread;

use agent_client_protocol::{Client, ConnectTo, Lines};
use futures::channel::mpsc::{self, Sender};
use futures::executor::block_on;
use futures::{SinkExt, StreamExt, future, sink};

use super::turn::SharedTurn;

/// How many of our messages may wait for an agent that does not read them.
const MAX_UNREAD_LINES: usize = 1000;

/// A way to end the incoming lines, even if some process keeps the pipe open.
pub(super) struct HangUp(Sender<String>);

impl HangUp {
    pub(super) fn hang_up(mut self) {
        self.0.close_channel();
    }
}

/// Starts a thread for each pipe. Dropping the transport closes the agent's input.
pub(super) fn connect(
    mut input: PipeWriter,
    output: PipeReader,
    turn: &SharedTurn,
) -> (impl ConnectTo<Client> + 'static, HangUp) {
    let (to_writer, lines_to_write) = sync_channel::<String>(MAX_UNREAD_LINES);
    thread::spawn(move || {
        for line in lines_to_write {
            // An agent that has ended shows in its output.
            if input.write_all(format!("{line}\n").as_bytes()).is_err() {
                break;
            }
        }
    });
    let outgoing = sink::unfold(to_writer, |to_writer, line: String| {
        future::ready(match to_writer.try_send(line) {
            Err(TrySendError::Full(_)) => Err(io::Error::other("it does not read its input")),
            Ok(()) | Err(TrySendError::Disconnected(_)) => Ok(to_writer),
        })
    });

    let (sender, lines_read) = mpsc::channel(0);
    let hang_up = HangUp(sender.clone());
    let turn = turn.clone();
    thread::spawn(move || read_lines(output, sender, &turn));
    // The library queues lines without a bound, so it has to deal with each before it gets the next.
    let incoming = lines_read.then(|line| async {
        yield_once().await;
        Ok(line)
    });
    (Lines::new(outgoing, incoming), hang_up)
}

/// Passes on each message that the agent prints, up to the first line that is none.
fn read_lines(output: PipeReader, mut sender: Sender<String>, turn: &SharedTurn) {
    let limit = turn.lock().rules.limits.reply_bytes as u64;
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        let read = output.by_ref().take(limit.saturating_add(1)).read_until(b'\n', &mut line);
        if read.is_err() || line.is_empty() {
            break;
        }
        if line.trim_ascii().is_empty() {
            continue;
        }
        let Some(message) = turn.lock().accept_line(line) else { break };
        if block_on(sender.send(message)).is_err() {
            break;
        }
    }
    sender.close_channel();
    // The agent is left to end in its own way, and not by a broken pipe.
    let _ = io::copy(&mut output, &mut io::sink());
}

/// Lets the other futures of this task run.
async fn yield_once() {
    let mut has_yielded = false;
    future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
