//! The hidden command that a campaign's supervised shard runs.

use std::path::Path;

use countersign_batch::TaskShard;
use countersign_core::Result;
use countersign_run::Run;
use countersign_run::setup::{preview_run, start_run};

use crate::commands::run::request::{RunOptions, request_for_task};
use crate::commands::run::show::{SuccessIs, show_run};
use crate::commands::support::signals::offer_resume_on_interrupt;
use crate::config::Config;
use crate::output::CommandOutput;

/// Starts the run of the shard in `dir`, or goes on with the one that it has begun.
pub(crate) fn run(config: &Config, dir: &Path) -> Result<CommandOutput> {
    let session = &config.session;
    let shard = TaskShard::load(session, dir)?;
    let mut run = match shard.begun() {
        Some(run_dir) => Run::open(session, &run_dir)?,
        None => {
            let options = RunOptions {
                rival: None,
                worker: shard.worker.clone(),
                supervisor: shard.supervisor.clone(),
                no_sandbox: shard.no_sandbox,
            };
            let request = request_for_task(config, shard.task.clone(), options)?;
            let run = start_run(session, preview_run(session, request)?)?;
            shard.begin(run.record().dir())?;
            run
        }
    };
    offer_resume_on_interrupt(config, &run);
    let driven = run.drive();
    Ok(show_run(config, run.record(), driven, SuccessIs::Pass)?.without_json())
}
