//! Calls the user's `notify` command when unattended work of any kind stops.

use std::path::PathBuf;
use std::time::Duration;

use countersign_core::Error;
use countersign_core::text::excerpt;

use crate::config::Config;
use crate::output::{CommandOutput, json_of};

const TIMEOUT: Duration = Duration::from_secs(60);

/// What the `notify` command is told. The default is for work that failed before it began.
#[derive(Default)]
pub(crate) struct Notice {
    /// Whether the work is over. If not, it needs a person.
    pub(crate) has_ended: bool,
    /// The work's status, or `None` after an error.
    pub(crate) status: Option<String>,
    pub(crate) id: String,
    pub(crate) dir: PathBuf,
}

/// Runs the command with the JSON result on its stdin. Nothing that it does changes that result.
pub(crate) fn notify(config: &Config, notice: Notice, output: Result<&CommandOutput, &Error>) {
    let Some(notify) = &config.notify else { return };
    let environment = &config.session.environment;
    let argv = notify.command.argv();
    let event = if notice.has_ended { "ended" } else { "needs_person" };
    let variables = [
        ("COUNTERSIGN_EVENT", event.to_owned()),
        ("COUNTERSIGN_STATUS", notice.status.unwrap_or("ERROR".to_owned())),
        ("COUNTERSIGN_RUN", notice.id),
        ("COUNTERSIGN_RUN_DIR", notice.dir.display().to_string()),
    ];
    let ran = environment.host.find(&argv[0], &notify.dir).and_then(|program| {
        let process = environment.host.users_own(&program, &notify.dir).args(&argv[1..]);
        process.envs(variables).input(json_of(output)).merge_streams().timeout(TIMEOUT).run()
    });
    let problem = match ran {
        Ok(ended) if ended.succeeded() => return,
        Ok(ended) => format!("{}: {}", ended.ending, excerpt(&ended.stdout.text(), 400)),
        Err(error) => format!("failed: {error}"),
    };
    environment.warn(format!("The `notify` command {problem}"));
}
