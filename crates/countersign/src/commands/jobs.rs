//! `jobs`: commands that outlive their caller. None of this needs the key.

use std::path::Path;
use std::time::Duration;

use countersign_core::text::{name, shorten};
use countersign_core::{Result, RunId};
use countersign_models::logins;
use countersign_sandbox::Host;
use countersign_session::jobs::{JobState, JobStatus, Jobs, Order};

use crate::args::JobsCommand;
use crate::config::KeylessConfig;
use crate::config::paths::absolute_utf8;
use crate::output::CommandOutput;
use crate::results::jobs::{JobOutputResult, JobsResult};

pub(super) fn execute(config: &KeylessConfig, command: JobsCommand) -> Result<CommandOutput> {
    let jobs = Jobs(&config.environment);
    match command {
        JobsCommand::Start { label, hard_secs, idle_secs, argv } => {
            let workdir = absolute_utf8(&config.here)?;
            let idle_secs = if idle_secs == 0 { None } else { Some(idle_secs) };
            let job =
                jobs.start(None, Order { argv, workdir, label, hard_secs, idle_secs }, &[])?;
            Ok(show(&[job], |state| state == JobState::Running))
        }
        JobsCommand::Status { ids } => {
            let mut statuses = Vec::new();
            for id in find_all(&jobs, &ids)? {
                statuses.push(jobs.status(&id)?);
            }
            Ok(show(&statuses, |_| true))
        }
        JobsCommand::Wait { ids, max_secs } => {
            let statuses = jobs.wait(&find_all(&jobs, &ids)?, Duration::from_secs(max_secs))?;
            Ok(show(&statuses, |state| state == JobState::Done))
        }
        JobsCommand::Reap { ids } => {
            let statuses = jobs.reap(&find_all(&jobs, &ids)?)?;
            Ok(show(&statuses, |state| state != JobState::Running))
        }
        JobsCommand::Result { id } => {
            let job = jobs.status(&jobs.find(&id)?)?;
            let text = jobs.result(&job)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let result = JobOutputResult { job: &job, result: text.as_deref() };
            let summary = text.clone().unwrap_or_else(|| describe(&job));
            Ok(CommandOutput::new(&result, summary).succeeds_if(text.is_some()))
        }
        JobsCommand::List => {
            let all: Vec<JobStatus> = jobs.all().collect();
            let mut summary: String = all.iter().map(describe).collect();
            if all.is_empty() {
                summary += "There are no jobs.";
            }
            Ok(CommandOutput::new(&JobsResult { only: None, jobs: &all }, summary))
        }
    }
}

fn find_all(jobs: &Jobs, names: &[String]) -> Result<Vec<RunId>> {
    names.iter().map(|name| jobs.find(name)).collect()
}

/// The command succeeds if the state of every job `is_wanted`.
fn show(jobs: &[JobStatus], is_wanted: impl Fn(JobState) -> bool) -> CommandOutput {
    let only = if let [only] = jobs { Some(only) } else { None };
    let summary: String = jobs.iter().map(describe).collect();
    CommandOutput::new(&JobsResult { only, jobs }, summary)
        .succeeds_if(jobs.iter().all(|job| is_wanted(job.end.state)))
}

fn describe(job: &JobStatus) -> String {
    let what = job.label.clone().unwrap_or_else(|| job.argv.join(" "));
    let detail = job.end.detail.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
    format!("{}  {:<7}  {}{detail}\n", job.id, name(&job.end.state), shorten(&what, 80))
}

/// The hidden command that watches one job. Its starter has already taken the key out of the
/// environment, unless the job is a command of ours.
pub(super) fn watch(dir: &Path) -> Result<CommandOutput> {
    let host = Host::new(std::env::vars_os(), Vec::new(), &logins(), |_| false);
    countersign_session::jobs::watch(&host, dir)?;
    Ok(CommandOutput::message(&serde_json::Map::new()))
}
