//! `apply`: brings a passed run's change into the user's working tree.

use std::path::PathBuf;

use countersign_core::text::list;
use countersign_core::{Code, Error, Result};
use countersign_report::terminal::row;
use countersign_run::Run;
use countersign_workspace::Applied;

use super::show::{SuccessIs, show_run};
use crate::args::ApplyArgs;
use crate::commands::support::find::{deciding_run, find_record};
use crate::commands::support::interruption::DeferredSignals;
use crate::config::Config;
use crate::output::CommandOutput;
use crate::results::run::{ApplyResult, RunResult};

pub(crate) fn apply(config: &Config, args: &ApplyArgs) -> Result<CommandOutput> {
    let dir = deciding_run(config, find_record(config, args.which.name())?)?;
    let mut run = Run::open(&config.session, &dir)?;
    let signals = DeferredSignals::register()?;
    let error = match run.apply(args.keep_tests, &|| signals.checkpoint()) {
        Ok(Applied::Done { files, exact }) => {
            let run = RunResult::new(run.record(), &config.session);
            let result = ApplyResult { run, files: names(&files), exact };
            return Ok(CommandOutput::new(&result, summarize(&result)));
        }
        Ok(Applied::Conflict(files)) => conflict(&files),
        Err(error) => error,
    };
    signals.exit_if_interrupted(&error);
    show_run(config, run.record(), Err(error), SuccessIs::Pass)
}

fn names(files: &[PathBuf]) -> Vec<String> {
    files.iter().map(|file| file.display().to_string()).collect()
}

fn conflict(files: &[PathBuf]) -> Error {
    let files = list(names(files), 20);
    Error::new(
        Code::Conflict,
        format!("your own changes to {files} conflict with the run's; nothing was written"),
        "Undo or stash those changes and apply again, or cherry-pick the branch and resolve them.",
    )
}

fn summarize(result: &ApplyResult) -> String {
    let mut text = if result.files.is_empty() {
        "The change is in your working tree already.".to_owned()
    } else {
        format!("Applied, not staged or committed: {}", list(&result.files, 20))
    };
    if !result.exact {
        text += "\nYour tree has edits that the run did not have, and the two have not been tested \
                 together.";
    }
    for flag in &result.run.accepted_flags {
        text += &row("accepted", &flag.to_string());
    }
    text
}
