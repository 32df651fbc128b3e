//! Refuses work on code that nothing would test.

use countersign_core::contract::ProjectLocation;
use countersign_core::task::GateSettings;
use countersign_core::{Code, Error, Result};
use countersign_gates::runs_tests;
use countersign_runners::Project;
use countersign_session::Environment;

/// Refuses unless some command would test the work, or the user has accepted that none does.
pub fn require_tests(
    environment: &Environment,
    settings: &GateSettings,
    source: &ProjectLocation,
) -> Result<()> {
    let root = &source.artifact_root();
    let has_tests = settings.test.is_some()
        || settings.commands.iter().any(runs_tests)
        || settings.has_other_gates()
        || Project { root, tree: None }.has_tests_anywhere(&environment.host);
    if has_tests {
        return Ok(());
    }
    if settings.no_tests {
        environment
            .warn("No test command was given or found, so the work will not be tested.".into());
        return Ok(());
    }
    Err(Error::new(
        Code::CommandCannotRun,
        format!("no test command was given or found for {}", root.display()),
        "Name one with --test, or `test` in countersign.toml. To have the work judged by its \
         audit alone, pass --no-tests, or set `no_tests = true` in the task.",
    ))
}
