//! What a command that calls models does on Ctrl-C.

use countersign_models::cancel_calls;
use countersign_run::Run;
use countersign_session::folders::return_logins;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::config::Config;
use crate::terminal::live;
use crate::terminal::print::say;

/// On an interrupt, tells the user how to resume `run`.
pub(crate) fn offer_resume_on_interrupt(config: &Config, run: &Run) {
    let id = run.state().setup().run.clone();
    on_interrupt(config, move || format!("Nothing is lost: countersign resume --run {id}"));
}

/// On an interrupt, calls `clean_up` and prints the sentence that it returns. The signal then ends
/// this process, and so all of its children.
pub(crate) fn on_interrupt(config: &Config, clean_up: impl Fn() -> String + Send + 'static) {
    let work_dir = config.session.environment.work_dir.clone();
    let mut signals = match Signals::new([SIGINT, SIGTERM]) {
        Ok(signals) => signals,
        Err(error) => {
            tracing::debug!(%error, "signals cannot be caught, so an interrupt will be silent");
            return;
        }
    };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            cancel_calls();
            let last_words = clean_up();
            if let Err(error) = return_logins(&work_dir, true) {
                tracing::debug!(code = ?error.code, "the next command will return the logins");
            }
            live::clear();
            say(&format!("\nInterrupted. {last_words}"));
            let _ = emulate_default_handler(signal);
        }
    });
}
