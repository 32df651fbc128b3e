//! `batch run --detach`: starts a campaign's runner in the background.
//!
//! The new runner holds a lock on its log for as long as it lives, so no process id is trusted.

use std::fs::{self, OpenOptions};
use std::path::Path;
use std::time::Duration;

use countersign_batch::{Campaign, CampaignStatus};
use countersign_core::registry::Model;
use countersign_core::text::tail;
use countersign_core::{Code, Error, IoContext, KEY_VARIABLE, Result};
use countersign_files::FileLock;
use countersign_session::jobs::own_program;

use crate::args::{BatchRunArgs, GlobalArgs};
use crate::config::Config;
use crate::config::child_options::child_options;
use crate::output::CommandOutput;
use crate::words::campaign::{next_step, standing};

const RUNNER_LOG: &str = "runner.log";
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Starts the runner, and returns once it is on record or has ended.
pub(super) fn detach(
    config: &Config,
    dir: &Path,
    args: &BatchRunArgs,
    foreman: Option<&Model>,
) -> Result<CommandOutput> {
    let session = &config.session;
    let before = Campaign::open(session, dir)?;
    let log_path = dir.join(RUNNER_LOG);
    let log =
        OpenOptions::new().create(true).append(true).open(&log_path).at("write", &log_path)?;
    let lock = if before.view().has_runner { None } else { FileLock::try_acquire(&log_path)? };
    let Some(lock) = lock else {
        let message = format!("the campaign in {} has a runner", dir.display());
        let hint = "`countersign batch status` shows how far it is.";
        return Err(Error::new(Code::RunBusy, message, hint));
    };
    let log_start = log.metadata().at("read", &log_path)?.len() as usize;
    let host = &session.environment.host;
    host.users_own(&own_program()?, &config.here)
        .envs(host.var(KEY_VARIABLE).map(|key| (KEY_VARIABLE, key)))
        .args(["batch", "run", "--detached", "--dir"])
        .args([dir])
        .args(runner_options(config.global, args, foreman)?)
        .detach(lock.into_file(), Some(log))?;
    loop {
        let has_ended = !FileLock::is_held(&log_path)?;
        let campaign = Campaign::open(session, dir)?;
        let view = campaign.view();
        if campaign.launches() > before.launches() || (has_ended && view.status.is_final()) {
            let where_lines_go = format!("Its runner's lines go to {}.", log_path.display());
            let summary = format!("{}\n{where_lines_go}\n{}", standing(&view), next_step(&view));
            let is_success =
                matches!(view.status, CampaignStatus::Running | CampaignStatus::Completed);
            return Ok(CommandOutput::new(&view, summary).succeeds_if(is_success));
        }
        if has_ended {
            let log = fs::read(&log_path).at("read", &log_path)?;
            let new_lines = String::from_utf8_lossy(log.get(log_start..).unwrap_or_default());
            let message = format!("the runner did not start:\n{}", tail(&new_lines, 1000));
            return Err(Error::invalid(message, "Fix that, then run this again."));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn runner_options(
    global: &GlobalArgs,
    args: &BatchRunArgs,
    foreman: Option<&Model>,
) -> Result<Vec<String>> {
    let mut options = vec![match foreman {
        Some(model) => format!("--foreman={}", model.id),
        None => "--no-foreman".to_owned(),
    }];
    if let Some(slots) = args.slots {
        options.push(format!("--slots={slots}"));
    }
    if args.retry_failed {
        options.push("--retry-failed".to_owned());
    }
    if let Some(secs) = global.max_wait {
        options.push(format!("--max-wait={secs}"));
    }
    if let Some(command) = &global.notify {
        options.push(format!("--notify={command}"));
    }
    options.extend(child_options(global)?);
    Ok(options)
}
