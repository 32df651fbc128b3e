//! Keeps the credentials in a client's home folder fresh for as long as the client runs.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use countersign_core::Result;
use countersign_sandbox::{Host, Secrets};

use super::home_file::HomeFile;
use super::key_helper::KeyHelper;
use super::login::loan::Loan;
use super::login::renewal::SharedLogin;

const INTERVAL: Duration = Duration::from_millis(100);

/// The credentials of one call that can change while it lasts.
#[derive(Default)]
pub(super) struct LiveCredentials {
    pub(super) shared_login: Option<SharedLogin>,
    pub(super) loan: Option<Loan>,
    pub(super) helper_outputs: Vec<HelperOutput>,
}

/// The file from which a client reads what a key helper has printed.
pub(super) struct HelperOutput {
    pub(super) helper: KeyHelper,
    pub(super) host: Host,
    pub(super) file: HomeFile,
    /// What the helper had printed when the client started.
    pub(super) first: String,
    pub(super) last_run: Instant,
}

impl HelperOutput {
    /// Runs the helper again. Returns whether it gives another key than at first.
    fn renew(&mut self) -> Result<bool> {
        self.last_run = Instant::now();
        let printed = self.helper.run(&self.host)?;
        self.file.replace(printed.as_bytes())?;
        Ok(printed != self.first)
    }
}

impl LiveCredentials {
    fn is_empty(&self) -> bool {
        self.shared_login.is_none() && self.loan.is_none() && self.helper_outputs.is_empty()
    }

    fn keep_fresh(&mut self) -> Result<()> {
        if let Some(login) = &mut self.shared_login {
            login.keep_fresh()?;
        }
        if let Some(loan) = &mut self.loan {
            loan.keep_fresh()?;
        }
        for output in &mut self.helper_outputs {
            if output.last_run.elapsed() >= output.helper.interval {
                output.renew()?;
            }
        }
        Ok(())
    }

    /// Gets other credentials after the service has refused these. Returns whether there are any.
    pub(super) fn renew_refused(&mut self) -> Result<bool> {
        let mut has_changed = false;
        if let Some(login) = &mut self.shared_login {
            has_changed |= login.renew_refused()?;
        }
        if let Some(loan) = &mut self.loan {
            loan.keep_fresh()?;
            has_changed |= loan.has_changed();
        }
        for output in &mut self.helper_outputs {
            has_changed |= output.renew()?;
        }
        Ok(has_changed)
    }

    /// Every credential that the client has had.
    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = KeyHelper::printed_so_far();
        if let Some(login) = &self.shared_login {
            secrets.extend(login.secrets());
        }
        if let Some(loan) = &self.loan {
            secrets.extend(loan.secrets());
        }
        secrets
    }
}

/// A thread that keeps credentials fresh until this is stopped or dropped.
pub(super) struct Upkeep {
    credentials: Arc<Mutex<LiveCredentials>>,
    /// The thread ends when the sender is dropped.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Upkeep {
    pub(super) fn start(credentials: LiveCredentials) -> Self {
        let is_needed = !credentials.is_empty();
        let credentials = Arc::new(Mutex::new(credentials));
        if !is_needed {
            return Self { credentials, thread: None };
        }
        let watched = Arc::clone(&credentials);
        let (sender, receiver) = mpsc::channel();
        let thread = thread::spawn(move || {
            while receiver.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) =
                    watched.lock().unwrap_or_else(PoisonError::into_inner).keep_fresh()
                {
                    tracing::debug!(code = ?error.code, "the client keeps the credential that it has");
                }
            }
        });
        Self { credentials, thread: Some((sender, thread)) }
    }

    pub(super) fn credentials(&self) -> MutexGuard<'_, LiveCredentials> {
        self.credentials.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the thread. It waits for a renewal that is under way, which must not be cut short.
    pub(super) fn stop(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            if thread.join().is_err() {
                tracing::debug!("the thread that keeps credentials fresh has panicked");
            }
        }
    }
}

impl Drop for Upkeep {
    fn drop(&mut self) {
        self.stop();
    }
}
