//! Holds Ctrl-C and the like back until a command has reached a point where it can stop.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use countersign_core::{Code, Error, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGXFSZ};
use signal_hook::flag::register_usize;
use signal_hook::low_level::{emulate_default_handler, raise};

use crate::terminal::print::say;

/// Makes a debug build stop itself at the checkpoint of this number, for tests.
const STOP_AT_VARIABLE: &str = "COUNTERSIGN_TEST_STOP_AT";

/// Signals that are noted when they arrive, and acted on at the next checkpoint.
pub(crate) struct DeferredSignals {
    /// The signal that has arrived, or 0.
    signal: Arc<AtomicUsize>,
    checkpoints_passed: Cell<usize>,
    stop_at: Option<usize>,
}

impl DeferredSignals {
    pub(crate) fn register() -> Result<Self> {
        let signal = Arc::new(AtomicUsize::new(0));
        for number in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ] {
            register_usize(number, Arc::clone(&signal), number as usize).map_err(|error| {
                Error::new(Code::Io, format!("cannot catch signals: {error}"), "Try again.")
            })?;
        }
        let mut stop_at = None;
        if cfg!(debug_assertions)
            && let Ok(number) = std::env::var(STOP_AT_VARIABLE)
        {
            stop_at = number.parse().ok();
        }
        Ok(Self { signal, checkpoints_passed: Cell::new(0), stop_at })
    }

    /// Returns an error once a signal has arrived.
    pub(crate) fn checkpoint(&self) -> Result<()> {
        self.checkpoints_passed.set(self.checkpoints_passed.get() + 1);
        if self.stop_at == Some(self.checkpoints_passed.get()) {
            let _ = raise(SIGSTOP);
        }
        if self.signal.load(Ordering::SeqCst) == 0 {
            return Ok(());
        }
        Err(Error::new(Code::Aborted, "it was interrupted", "Run the command again."))
    }

    /// If a signal is why the command has stopped with `error`, lets that signal end the process.
    pub(crate) fn exit_if_interrupted(&self, error: &Error) {
        let signal = self.signal.load(Ordering::SeqCst) as i32;
        if signal != 0 && error.code == Code::Aborted {
            say(&format!("\nInterrupted. {}", error.hint));
            let _ = emulate_default_handler(signal);
        }
    }
}
