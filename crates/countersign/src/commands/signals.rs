//! What a command that calls models does on Ctrl-C.

use countersign_run::Run;
use countersign_session::folders::return_logins;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::config::Config;
use crate::output::say;

pub(super) fn take_leave_on_signals(config: &Config, run: &Run) {
    let id = run.state().setup().run.clone();
    on_signals(config, move || format!("Nothing is lost: countersign resume --run {id}"));
}

/// `tidy` gives the last words. The signal still ends this process, and so all of its children.
pub(super) fn on_signals(config: &Config, tidy: impl Fn() -> String + Send + 'static) {
    let work_dir = config.session.environment.work_dir.clone();
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let words = tidy();
            // If this fails, the next command tries again.
            let _ = return_logins(&work_dir, true);
            crate::live::clear();
            say(&format!("\nInterrupted. {words}"));
            let _ = emulate_default_handler(signal);
        }
    });
}
