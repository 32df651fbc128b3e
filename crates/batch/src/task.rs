//! A shard that is a supervised run. Its result is what that run's own ledger says.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::graph::NodeKind;
use countersign_core::state::RunStatus;
use countersign_core::task::TaskFile;
use countersign_core::text::{document, shorten};
use countersign_core::{Code, Error, ModelId, Result};
use countersign_files::write_atomically;
use countersign_run::records::RunRecord;
use countersign_run::setup::resolve_task_here;
use countersign_session::Session;
use countersign_session::input::{read_input, resolve};
use countersign_session::trust::Use;
use countersign_workspace::{Git, refuse_unfinished_operation};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::campaign::Campaign;
use crate::event::{Attempt, ShardEnd, ShardOutcome, SupervisedRun};
use crate::manifest::JobFile;
use crate::plan::{TaskSpec, Work};
use crate::template::{Template, placeholder_names, variable};

/// The placeholder that carries an attempt's round. No parameter's name can start with `_`.
pub(crate) const ROUND: &str = "_round";
const MARKER: &str = "run.json";

/// Names the run of an attempt, so that a shard that was cut short goes on with it.
#[derive(PartialEq, Serialize, Deserialize)]
struct RunMarker {
    round: String,
    attempt: String,
    run_dir: PathBuf,
    /// The run has stopped for a person's word on a flag, so a later attempt goes on with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_held: bool,
}

impl RunMarker {
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(MARKER)).ok()?).ok()
    }

    fn write(&self, folder: &Path) -> Result<()> {
        write_atomically(&folder.join(MARKER), document(self).as_bytes())
    }

    /// The folder of the run that this attempt has begun, if it has begun one.
    fn run_of(folder: &Path, round: &str, attempt: &str) -> Option<PathBuf> {
        let marker = Self::read(folder)?;
        if marker.round != round || marker.attempt != attempt {
            return None;
        }
        Some(marker.run_dir)
    }
}

/// Reads and checks the task file of `job`. `options` are the global options that its shards get,
/// and `names` are the job's placeholders.
pub(crate) fn freeze(
    session: &Session,
    manifest_folder: &Path,
    options: &[String],
    path: &Path,
    job: &JobFile,
    names: &[&str],
) -> Result<TaskSpec> {
    let environment = &session.environment;
    let path = resolve(path, manifest_folder, &environment.host);
    let file = environment.read_task(&path)?;
    // Each shard would be refused for these. Other faults may be in its placeholders, and must
    // wait.
    match resolve_task_here(environment, file, manifest_folder, &Default::default(), Use::RUN) {
        Ok((_, source)) => refuse_unfinished_operation(&Git::find(&environment.host)?, &source)?,
        Err(error) if error.code == Code::Untrusted => return Err(error),
        Err(error) => {
            tracing::debug!(code = ?error.code, "the task is checked once it is filled in")
        }
    }
    let (mut task, folder): (Value, _) = read_input(&path, &environment.limits)?;
    if let Some(action) = task.get("action")
        && Template::parse(&action.to_string(), names).names().next().is_some()
    {
        let message = format!("{}: an `action` has a placeholder", path.display());
        return Err(Error::invalid(message, "Remove it."));
    }
    split_commands(&mut task, &path, names)?;
    Ok(TaskSpec {
        task,
        folder,
        worker: job.worker.clone(),
        supervisor: job.supervisor.clone(),
        options: options.to_vec(),
    })
}

/// Rewrites each of the task's commands as an array, so that a value stays within one argument. A
/// placeholder in a shell's script is refused, as its value would be read as shell text.
fn split_commands(task: &mut Value, path: &Path, names: &[&str]) -> Result<()> {
    for (key, value) in task.as_object_mut().into_iter().flatten() {
        let commands: Vec<&mut Value> = match (key.as_str(), value) {
            ("commands", Value::Array(all)) => all.iter_mut().collect(),
            ("test" | "setup", one) => vec![one],
            _ => continue,
        };
        for written in commands {
            let Ok(command) = serde_json::from_value::<CommandLine>(written.clone()) else {
                continue;
            };
            let plain = command.argv().iter().map(|word| Template::parse(word, names));
            if !Template::command(command.argv(), names)?.into_iter().eq(plain) {
                return Err(Error::invalid(
                    format!("{}: `{key}` has a placeholder in shell text", path.display()),
                    "Give the command as an array, or pass the value to the shell as an argument.",
                ));
            }
            *written = json!(command.argv());
        }
    }
    Ok(())
}

/// Fills in the placeholders in every string of a JSON value.
fn fill(value: &mut Value, names: &[&str], values: &[(&str, &str)]) {
    match value {
        Value::String(text) => *text = Template::parse(text, names).fill(values),
        Value::Array(items) => {
            for item in items {
                fill(item, names, values);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                fill(field, names, values);
            }
        }
        _ => {}
    }
}

/// The shard that this process is, as its environment says.
pub struct TaskShard {
    pub task: TaskFile,
    pub worker: Option<ModelId>,
    pub supervisor: Option<ModelId>,
    pub no_sandbox: bool,
    folder: PathBuf,
    round: String,
    attempt: String,
}

impl TaskShard {
    pub fn load(session: &Session, dir: &Path) -> Result<Self> {
        let campaign = Campaign::open(session, dir)?;
        let plan = campaign.state().plan();
        let value = |name: &str| {
            session
                .environment
                .host
                .var(&variable(name))
                .and_then(|value| value.to_str())
                .unwrap_or_default()
        };
        let job = plan.jobs.iter().find(|job| job.name == value("job"));
        let Some((job, Work::Task(spec))) = job.map(|job| (job, &job.work)) else {
            return Err(Error::invalid("this is no supervised shard", "Use `batch run`."));
        };
        let names = placeholder_names(&job.parameters);
        let values: Vec<_> = names.iter().map(|name| (*name, value(name))).collect();
        let mut task = spec.task.clone();
        fill(&mut task, &names, &values);
        let task = serde_json::from_value(task)
            .map_err(|error| Error::invalid(error.to_string(), "Correct the task."))?;
        let shard = Self {
            task: session.environment.resolve_task(task, &spec.folder)?,
            worker: spec.worker.clone(),
            supervisor: spec.supervisor.clone(),
            no_sandbox: !plan.contained,
            folder: value("out").into(),
            round: value(ROUND).into(),
            attempt: value("attempt").into(),
        };
        shard.adopt_held_run(session)?;
        Ok(shard)
    }

    /// The run that this attempt has begun before.
    pub fn begun(&self) -> Option<PathBuf> {
        RunMarker::run_of(&self.folder, &self.round, &self.attempt)
    }

    /// Gives this attempt the run that an earlier attempt left waiting for a person, unless they
    /// have rejected it. A new run would only ask them again.
    fn adopt_held_run(&self, session: &Session) -> Result<()> {
        let Some(marker) = RunMarker::read(&self.folder).filter(|marker| marker.is_held) else {
            return Ok(());
        };
        match RunRecord::open(&marker.run_dir, &session.keys) {
            Ok(record) if record.state().step() != NodeKind::Blocked => self.begin(&marker.run_dir),
            _ => Ok(()),
        }
    }

    /// Notes that this attempt's run is in `run_dir`.
    pub fn begin(&self, run_dir: &Path) -> Result<()> {
        let marker = RunMarker {
            round: self.round.clone(),
            attempt: self.attempt.clone(),
            run_dir: run_dir.into(),
            is_held: false,
        };
        marker.write(&self.folder)
    }
}

/// Corrects `outcome` from the ledger of the shard's run. A supervised shard succeeds only if that
/// ledger verifies and holds a PASS, whatever its process's exit code.
pub(crate) fn judge(
    session: &Session,
    folder: &Path,
    attempt: &Attempt,
    outcome: &mut ShardOutcome,
) {
    let dir =
        RunMarker::run_of(folder, &attempt.round.to_string(), &(attempt.retry + 1).to_string());
    outcome.run = None;
    match dir.map(|dir| RunRecord::open(&dir, &session.keys)) {
        Some(Ok(record)) => {
            copy_run_result(&record, outcome);
            if record.state().flag_blocker().is_some()
                && let Some(marker) = RunMarker::read(folder)
            {
                let held = RunMarker { is_held: true, ..marker };
                if let Err(error) = held.write(folder) {
                    tracing::debug!(%error, "a held run was not marked, so a retry starts anew");
                }
            }
        }
        Some(Err(error)) => tracing::debug!(code = ?error.code, "a shard's run does not open"),
        None => tracing::debug!(folder = %folder.display(), "a supervised shard began no run"),
    }
    let has_passed = outcome.run.as_ref().is_some_and(|run| run.status == RunStatus::Pass);
    if matches!(outcome.end, ShardEnd::Exit(_)) && !has_passed {
        outcome.end = ShardEnd::NoPass;
    }
}

fn copy_run_result(record: &RunRecord, outcome: &mut ShardOutcome) {
    let state = record.state();
    if let Some(blocker) = state.blockers().first() {
        outcome.output = shorten(&blocker.message, 1500);
        if blocker.code == Code::HumanHold {
            outcome.output += &format!("\n{}", blocker.hint);
        }
    }
    let spent = state.spent();
    outcome.run = Some(Box::new(SupervisedRun {
        run: state.setup().run.clone(),
        run_dir: record.dir().to_owned(),
        status: state.status(),
        branch: state.landing().map(|landing| landing.branch.clone()),
        cost_usd: spent.cost_usd,
        tokens: spent.tokens,
    }));
}
