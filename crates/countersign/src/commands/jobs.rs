//! `jobs`: commands that outlive their caller. None of this needs the key.

use std::path::Path;
use std::time::Duration;

use countersign_core::Result;
use countersign_core::text::{name, shorten};
use countersign_sandbox::Host;
use countersign_session::jobs::{JobState, JobStatus, Jobs, Order};
use serde_json::json;

use crate::args::{self, Global};
use crate::config::{Keyless, usable};
use crate::output::Outcome;

pub(super) fn jobs(global: &Global, action: args::Jobs) -> Result<Outcome> {
    let config = Keyless::load(global)?;
    let jobs = Jobs(&config.environment);
    let find = |names: &[String]| names.iter().map(|it| jobs.find(it)).collect::<Result<Vec<_>>>();
    match action {
        args::Jobs::Start { label, hard_secs, idle_secs, argv } => {
            let (workdir, idle_secs) =
                (usable(&config.here)?, Some(idle_secs).filter(|it| *it > 0));
            let job =
                jobs.start(None, Order { argv, workdir, label, hard_secs, idle_secs }, &[])?;
            Ok(shown(&[job], |state| state == JobState::Running))
        }
        args::Jobs::Status { ids } => {
            let found: Result<Vec<_>> = find(&ids)?.iter().map(|id| jobs.status(id)).collect();
            Ok(shown(&found?, |_| true))
        }
        args::Jobs::Wait { ids, max_secs } => {
            let found = jobs.wait(&find(&ids)?, Duration::from_secs(max_secs))?;
            Ok(shown(&found, |state| state == JobState::Done))
        }
        args::Jobs::Reap { ids } => {
            Ok(shown(&jobs.reap(&find(&ids)?)?, |state| state != JobState::Running))
        }
        args::Jobs::Result { id } => {
            let job = jobs.status(&jobs.find(&id)?)?;
            let text = jobs.result(&job)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let mut result = json!(job);
            result["result"] = json!(text);
            Ok(Outcome::new(text.is_some(), &result, text.unwrap_or_else(|| line(&job))))
        }
        args::Jobs::List => {
            let all: Vec<_> = jobs.all().collect();
            let lines = all.iter().map(line).reduce(|all, one| all + &one);
            Ok(Outcome::new(
                true,
                &json!({"jobs": all}),
                lines.unwrap_or("There are no jobs.".into()),
            ))
        }
    }
}

/// The result lists them all, and has the fields of a single one at its top too.
fn shown(jobs: &[JobStatus], is_good: impl Fn(JobState) -> bool) -> Outcome {
    let mut result = if let [only] = jobs { json!(only) } else { json!({}) };
    result["jobs"] = json!(jobs);
    let success = jobs.iter().all(|job| is_good(job.end.state));
    Outcome::new(success, &result, jobs.iter().map(line).collect())
}

fn line(job: &JobStatus) -> String {
    let what = job.label.clone().unwrap_or_else(|| job.argv.join(" "));
    let detail = job.end.detail.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
    format!("{}  {:<7}  {}{detail}\n", job.id, name(&job.end.state), shorten(&what, 80))
}

/// Its starter has taken the key out of the environment, unless the job is a command of ours.
pub(super) fn watch(dir: &Path) -> Result<Outcome> {
    countersign_session::jobs::watch(&Host::new(std::env::vars_os(), Vec::new(), |_| false), dir)?;
    Ok(Outcome::new(true, &json!({}), String::new()))
}
