//! Holds Ctrl-C and the like back until a command has reached a point where it can stop.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use countersign_core::{Code, Error, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGXFSZ};
use signal_hook::flag::register_usize;
use signal_hook::low_level::{emulate_default_handler, raise};

use crate::output::say;

/// Makes a debug build stop itself at the checkpoint of this number, for tests.
const STOP_AT: &str = "COUNTERSIGN_TEST_STOP_AT";

pub(super) struct Interruption {
    /// The signal that has arrived, or 0.
    signal: Arc<AtomicUsize>,
    checkpoints: Cell<usize>,
    stop_at: Option<usize>,
}

impl Interruption {
    pub(super) fn hold_back() -> Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        for number in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ] {
            register_usize(number, Arc::clone(&signal), number as usize).map_err(|error| {
                Error::new(Code::Io, format!("cannot catch signals: {error}"), "Try again.")
            })?;
        }
        let stop_at = if cfg!(debug_assertions) { std::env::var(STOP_AT).ok() } else { None };
        let stop_at = stop_at.and_then(|number| number.parse().ok());
        Ok(Self { signal, checkpoints: Cell::new(0), stop_at })
    }

    /// An error once a signal has arrived.
    pub(super) fn checkpoint(&self) -> Result<()> {
        self.checkpoints.set(self.checkpoints.get() + 1);
        if self.stop_at == Some(self.checkpoints.get()) {
            let _ = raise(SIGSTOP);
        }
        if self.signal.load(Ordering::SeqCst) == 0 {
            return Ok(());
        }
        Err(Error::new(Code::Aborted, "it was interrupted", "Run the command again."))
    }

    /// If a signal is why the command has stopped with `error`, lets it end the process.
    pub(super) fn end_if_interrupted(&self, error: &Error) {
        let signal = self.signal.load(Ordering::SeqCst) as i32;
        if signal != 0 && error.code == Code::Aborted {
            say(&format!("\nInterrupted. {}", error.hint));
            let _ = emulate_default_handler(signal);
        }
    }
}
