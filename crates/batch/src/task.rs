//! A shard that is a supervised run. Its result is what that run's own ledger says.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::graph::Step;
use countersign_core::state::Status;
use countersign_core::task::TaskFile;
use countersign_core::text::document;
use countersign_core::{Code, Error, ModelId, Result};
use countersign_files::write_atomically;
use countersign_run::records::Journal;
use countersign_run::setup::resolve_task_here;
use countersign_session::Session;
use countersign_session::input::{read_input, resolve};
use countersign_session::trust::Use;
use countersign_workspace::{Git, refuse_unfinished_operation};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Campaign;
use crate::event::{Attempt, End, Outcome, Supervised};
use crate::freeze::Draft;
use crate::plan::{TaskSpec, Work};
use crate::template::{BUILT_IN, Template, variable};

/// The binary's hidden command that runs a [`TaskShard`].
pub const TASK_COMMAND: &str = "batch-task";
/// The value that carries an attempt's round.
pub(crate) const ROUND: &str = "_round";
const MARKER: &str = "run.json";

/// Names the run of an attempt, so that a shard that was cut short goes on with it.
#[derive(PartialEq, Serialize, Deserialize)]
struct Marker {
    round: String,
    attempt: String,
    run_dir: PathBuf,
    /// The run has stopped for a person's word on a flag, so a later attempt goes on with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_held: bool,
}

impl Marker {
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(MARKER)).ok()?).ok()
    }

    fn write(&self, folder: &Path) -> Result<()> {
        write_atomically(&folder.join(MARKER), document(self).as_bytes())
    }

    fn run_of(folder: &Path, round: &str, attempt: &str) -> Option<PathBuf> {
        let marker = Self::read(folder)?;
        (marker.round == round && marker.attempt == attempt).then_some(marker.run_dir)
    }
}

pub(crate) fn freeze(
    draft: &Draft,
    path: &Path,
    [worker, supervisor]: [Option<ModelId>; 2],
    names: &[&str],
) -> Result<TaskSpec> {
    let environment = &draft.session.environment;
    let path = resolve(path, draft.folder(), &environment.host);
    let file = environment.read_task(&path)?;
    // Each shard would be refused for these. Other faults may be in its placeholders, and must wait.
    let settled =
        resolve_task_here(environment, file, draft.folder(), &Default::default(), Use::RUN);
    match settled {
        Ok((_, source)) => refuse_unfinished_operation(&Git::find(&environment.host)?, &source)?,
        Err(error) if error.code == Code::Untrusted => return Err(error),
        Err(_) => {}
    }
    let (mut task, folder): (Value, _) = read_input(&path, &environment.limits)?;
    let refuse =
        |what: &str, hint| Err(Error::invalid(format!("{}: {what}", path.display()), hint));
    if task
        .get("action")
        .is_some_and(|it| Template::parse(&it.to_string(), names).names().next().is_some())
    {
        return refuse("an `action` has a placeholder", "Remove it.");
    }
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
                return refuse(
                    &format!("`{key}` has a placeholder in shell text"),
                    "Give the command as an array, or pass the value to the shell as an argument.",
                );
            }
            *written = json!(command.argv());
        }
    }
    Ok(TaskSpec { task, folder, worker, supervisor, options: draft.launch.options.clone() })
}

fn fill(value: &mut Value, names: &[&str], values: &[(&str, &str)]) {
    match value {
        Value::String(text) => *text = Template::parse(text, names).fill(values),
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, names, values)),
        Value::Object(keys) => keys.values_mut().for_each(|item| fill(item, names, values)),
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
                .and_then(|it| it.to_str())
                .unwrap_or_default()
        };
        let job = plan.jobs.iter().find(|job| job.name == value("job"));
        let Some((job, Work::Task(spec))) = job.map(|job| (job, &job.work)) else {
            return Err(Error::invalid("this is no supervised shard", "Use `batch run`."));
        };
        let names: Vec<&str> =
            BUILT_IN.into_iter().chain(job.parameters.iter().map(|it| it.0.as_str())).collect();
        let mut task = spec.task.clone();
        fill(&mut task, &names, &Vec::from_iter(names.iter().map(|name| (*name, value(name)))));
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
        shard.take_up_held_run(session)?;
        Ok(shard)
    }

    /// The run that this attempt has begun before.
    pub fn begun(&self) -> Option<PathBuf> {
        Marker::run_of(&self.folder, &self.round, &self.attempt)
    }

    /// Makes the run that an earlier attempt left to a person this attempt's, unless they have
    /// rejected it. A new run would only ask them again.
    fn take_up_held_run(&self, session: &Session) -> Result<()> {
        let Some(marker) = Marker::read(&self.folder).filter(|marker| marker.is_held) else {
            return Ok(());
        };
        match Journal::open(&marker.run_dir, &session.keys) {
            Ok(journal) if journal.state().step() != Step::Blocked => self.begin(&marker.run_dir),
            _ => Ok(()),
        }
    }

    pub fn begin(&self, run_dir: &Path) -> Result<()> {
        let marker = Marker {
            round: self.round.clone(),
            attempt: self.attempt.clone(),
            run_dir: run_dir.into(),
            is_held: false,
        };
        marker.write(&self.folder)
    }
}

/// A supervised shard succeeds only if its run's ledger verifies and holds a PASS.
pub(crate) fn judge(session: &Session, folder: &Path, attempt: &Attempt, outcome: &mut Outcome) {
    let dir = Marker::run_of(folder, &attempt.round.to_string(), &(attempt.retry + 1).to_string());
    let journal = dir.and_then(|dir| Journal::open(&dir, &session.keys).ok());
    outcome.run = journal.as_ref().map(|journal| {
        let (state, spent) = (journal.state(), journal.state().spent());
        if let Some(blocker) = state.blockers().first() {
            outcome.output = countersign_core::text::shorten(&blocker.message, 1500);
            if blocker.code == Code::HumanHold {
                outcome.output += &format!("\n{}", blocker.hint);
            }
        }
        Box::new(Supervised {
            run: state.setup().run.clone(),
            run_dir: journal.dir().to_owned(),
            status: state.status(),
            branch: state.landing().map(|landing| landing.branch.clone()),
            cost_usd: spent.cost_usd,
            tokens: spent.tokens,
        })
    });
    if journal.is_some_and(|journal| journal.state().flag_blocker().is_some())
        && let Some(marker) = Marker::read(folder)
    {
        // Without the mark, the next attempt starts a new run.
        let _ = Marker { is_held: true, ..marker }.write(folder);
    }
    let has_passed = outcome.run.as_ref().is_some_and(|run| run.status == Status::Pass);
    if matches!(outcome.end, End::Exit(_)) && !has_passed {
        outcome.end = End::NoPass;
    }
}
