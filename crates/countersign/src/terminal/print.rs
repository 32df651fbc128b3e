//! Lines for the person at the terminal, and questions to them.

use std::io::{self, IsTerminal, Write};

use countersign_core::channel::Channel;
use countersign_core::text::printable;

use super::live;

/// Writes a line to stderr. Any of it may come from a model or a log, so it is made printable.
pub(crate) fn say(text: &str) {
    live::print_above(|| {
        // A closed pipe is no reason to stop a run.
        let _ = writeln!(io::stderr(), "{}", printable(text.trim_end()));
    });
}

/// Asks a yes-or-no question. Without a person to ask, the answer is no.
pub(crate) fn confirm(question: &str) -> bool {
    if !io::stdin().is_terminal() {
        return false;
    }
    live::clear();
    let _ = write!(io::stderr(), "{} [y/N] ", printable(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).is_ok()
        && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// Whether this command was given at a terminal or by a script. Signatures record it.
pub(crate) fn channel() -> Channel {
    if io::stdin().is_terminal() { Channel::Terminal } else { Channel::Script }
}
