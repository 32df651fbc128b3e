//! Calls the user's `notify` command, for any kind of work.

use std::path::PathBuf;
use std::time::Duration;

use countersign_core::Error;
use countersign_core::text::{document, excerpt};
use countersign_session::Progress;
use serde_json::json;

use crate::config::Config;
use crate::output::Outcome;

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(60);

/// The id and the folder are empty for work that has not begun.
pub(super) struct Notice {
    pub(super) has_ended: bool,
    /// `None` after an error.
    pub(super) status: Option<String>,
    pub(super) id: String,
    pub(super) dir: PathBuf,
}

/// The command gets the result on stdin. Nothing that it does changes the result.
pub(super) fn tell(config: &Config, notice: Notice, outcome: Result<&Outcome, &Error>) {
    let Some((command, dir)) = &config.notify else { return };
    let (environment, argv) = (&config.session.environment, command.argv());
    let variables = [
        ("COUNTERSIGN_EVENT", if notice.has_ended { "ended" } else { "needs_person" }.to_owned()),
        ("COUNTERSIGN_STATUS", notice.status.unwrap_or("ERROR".to_owned())),
        ("COUNTERSIGN_RUN", notice.id),
        ("COUNTERSIGN_RUN_DIR", notice.dir.display().to_string()),
    ];
    let result = outcome
        .map_or_else(|error| document(&json!({"error": error})), |outcome| outcome.json.clone());
    let ran = environment.host.find(&argv[0], dir).and_then(|program| {
        environment
            .host
            .users_own(&program, dir)
            .args(&argv[1..])
            .envs(variables)
            .input(result)
            .merge_streams()
            .timeout(NOTIFY_TIMEOUT)
            .run()
    });
    let problem = match ran {
        Ok(output) if output.succeeded() => return,
        Ok(output) => format!("{}: {}", output.ending, excerpt(&output.stdout.text(), 400)),
        Err(error) => format!("failed: {error}"),
    };
    (environment.progress)(Progress::Warning(format!("The `notify` command {problem}")));
}
