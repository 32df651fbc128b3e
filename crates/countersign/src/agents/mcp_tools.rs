//! The tools of the MCP server. Each starts this binary as a detached job, with a command line that
//! the calling agent can fill in and cannot extend.

use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::text::list;
use countersign_core::{Code, Error, IoContext, Result, RunId};
use countersign_session::Environment;
use countersign_session::jobs::{JobState, Jobs, Order, own_program};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::worktrees::same_folder_in_worktree;
use crate::args::{GlobalArgs, McpArgs};
use crate::config::KeylessConfig;
use crate::config::child_options::child_options;
use crate::config::paths::absolute_utf8;

/// How long a call waits for its job. Clients give up after about a minute.
const MAX_WAIT: Duration = Duration::from_secs(40);
const MAX_JOB_SECS: u64 = 24 * 3600;
/// The start of the label of each job that a tool starts.
const JOB_LABEL: &str = "mcp";

/// What a tool answers if its job has not ended within [`MAX_WAIT`].
#[derive(Serialize)]
struct RunningJob<'a> {
    job: &'a RunId,
    state: JobState,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CheckToolInput {
    /// The revision to compare with. By default, the main branch.
    base: Option<String>,
    /// Only read the change, and run no test.
    #[serde(default, rename = "static")]
    only_static: bool,
    /// The git worktree that you are in, if you have moved to one since the session began.
    worktree: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RunToolInput {
    /// What is to be done.
    objective: String,
    /// The git worktree that you are in, if you have moved to one since the session began.
    worktree: Option<PathBuf>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReviewToolInput {
    /// The path of a plan or of requirements in this project.
    document: PathBuf,
    /// Show who would be sent it, and send nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StatusToolInput {
    /// A job that another tool has given. This waits a while for it to end.
    job: Option<String>,
    /// The id of a run, a review, a team or a campaign. With neither, the latest run.
    run: Option<String>,
}

pub(super) fn describe_tools() -> Vec<Tool> {
    let tool = |name, description| Tool::new(name, description, JsonObject::new());
    let check = "Judge the working tree's change by the gates: CLEAN, FLAGGED or FAILED, with a \
                 correction for each finding.";
    let run = "Have the user's models do a task in a copy, tested and audited. Only the status PASS \
               means done; `branch` then has the change.";
    let review =
        "Have a document reviewed by the user's models, of two families. It changes nothing.";
    let status = "Wait for a job, or show where a run stands.";
    // A client asks its user before it calls a tool that may write or send, or that does not say.
    // `check` runs the tests in a copy, and writes only our own records.
    let only_reads = || ToolAnnotations::new().read_only(true).destructive(false).open_world(false);
    let calls_models =
        || ToolAnnotations::new().read_only(false).destructive(false).open_world(true);
    vec![
        tool("check", check).with_input_schema::<CheckToolInput>().annotate(only_reads()),
        tool("run", run).with_input_schema::<RunToolInput>().annotate(calls_models()),
        tool("review", review).with_input_schema::<ReviewToolInput>().annotate(calls_models()),
        tool("status", status).with_input_schema::<StatusToolInput>().annotate(only_reads()),
    ]
}

/// The arguments of a job. An option and its value are one word, and the operand follows `--`, so
/// that nothing which an agent sends can be read as another option.
#[derive(Default)]
struct JobArguments {
    options: Vec<String>,
    operand: Option<String>,
    /// The folder to start in, if it is not the server's own.
    workdir: Option<PathBuf>,
}

impl JobArguments {
    fn add_option(&mut self, name: &str, value: Option<impl std::fmt::Display>) {
        if let Some(value) = value {
            self.options.push(format!("--{name}={value}"));
        }
    }
}

/// What the user chose when they started the server, which no call can change.
pub(super) struct McpTools {
    environment: Environment,
    here: PathBuf,
    args: McpArgs,
    /// The global options that each job gets.
    global_options: Vec<String>,
}

fn parse_input<T: DeserializeOwned>(input: JsonObject) -> Result<T> {
    serde_json::from_value(input.into())
        .map_err(|error| Error::invalid(error.to_string(), "See the tool's schema."))
}

impl McpTools {
    pub(super) fn new(global: &GlobalArgs, args: McpArgs) -> Result<Self> {
        let config = KeylessConfig::load(global)?;
        Ok(Self {
            environment: config.environment,
            here: absolute_utf8(&config.here)?,
            args,
            global_options: child_options(global)?,
        })
    }

    /// Calls a tool. The result is what the command of the same name prints.
    pub(super) fn call(&self, tool: &str, input: JsonObject) -> Result<Value> {
        let McpArgs { worker, supervisor, test } = &self.args;
        let mut arguments = JobArguments::default();
        match tool {
            "check" => {
                let input: CheckToolInput = parse_input(input)?;
                arguments.workdir = self.folder_in(input.worktree)?;
                arguments.add_option("base", input.base);
                if input.only_static {
                    arguments.options.push("--static".into());
                }
                arguments.add_option("test", test.as_ref());
            }
            "run" => {
                let input: RunToolInput = parse_input(input)?;
                arguments.workdir = self.folder_in(input.worktree)?;
                arguments.add_option("worker", worker.as_ref());
                arguments.add_option("supervisor", supervisor.as_ref());
                arguments.add_option("test", test.as_ref());
                arguments.operand = Some(input.objective);
            }
            "review" => {
                let input: ReviewToolInput = parse_input(input)?;
                arguments.add_option("lead", supervisor.as_ref());
                if input.dry_run {
                    arguments.options.push("--dry-run".into());
                }
                arguments.operand = Some(self.resolve_within_project(&input.document)?);
            }
            "status" => {
                let input: StatusToolInput = parse_input(input)?;
                if let Some(job) = input.job {
                    return self.wait_for_job(&Jobs(&self.environment).find(&job)?);
                }
                arguments.operand = input.run;
            }
            _ => {
                let message = format!("there is no tool `{tool}`");
                return Err(Error::new(Code::Usage, message, "List the tools."));
            }
        }
        self.wait_for_job(&self.start_job(tool, arguments)?)
    }

    /// The project's folder in `worktree`, which must belong to the server's own repository.
    fn folder_in(&self, worktree: Option<PathBuf>) -> Result<Option<PathBuf>> {
        let Some(worktree) = worktree else { return Ok(None) };
        let folder =
            same_folder_in_worktree(&self.environment, &self.here, &self.here.join(&worktree));
        if folder.is_none() {
            let message =
                format!("{} is no worktree of {}", worktree.display(), self.here.display());
            return Err(Error::invalid(message, "Name one that `git worktree list` shows."));
        }
        Ok(folder)
    }

    /// Refuses a document outside the project, or a hidden one. An agent must not have a file sent
    /// to a model that it could not send itself.
    fn resolve_within_project(&self, document: &Path) -> Result<String> {
        let path = self.here.join(document).canonicalize().at("read", document)?;
        if !path.starts_with(&self.here) || self.environment.host.hides(&path) {
            let message = format!("{} is not in {}", path.display(), self.here.display());
            return Err(Error::invalid(message, "Name a document of this project."));
        }
        Ok(path.display().to_string())
    }

    fn start_job(&self, command: &str, arguments: JobArguments) -> Result<RunId> {
        let program = own_program()?.display().to_string();
        let mut argv = vec![program, command.to_owned(), "--exit-zero".into()];
        argv.extend(self.global_options.iter().cloned());
        argv.extend(arguments.options);
        if let Some(operand) = arguments.operand {
            argv.extend(["--".to_owned(), operand]);
        }
        let order = Order {
            argv,
            workdir: arguments.workdir.unwrap_or_else(|| self.here.clone()),
            label: Some(format!("{JOB_LABEL} {command}")),
            hard_secs: MAX_JOB_SECS,
            idle_secs: None,
        };
        Ok(Jobs(&self.environment).start_own(order)?.id)
    }

    fn wait_for_job(&self, id: &RunId) -> Result<Value> {
        let jobs = Jobs(&self.environment);
        if !jobs.status(id)?.label.is_some_and(|label| label.starts_with(JOB_LABEL)) {
            let message = format!("the job {id} is not this server's");
            return Err(Error::new(Code::NoSuchJob, message, "Name one that a tool gave."));
        }
        let job = jobs.wait(std::slice::from_ref(id), MAX_WAIT)?.remove(0);
        if let Some(printed) = jobs.result(&job)?
            && let Ok(result) = serde_json::from_slice(&printed)
        {
            return Ok(result);
        }
        if job.end.state == JobState::Running {
            let running = RunningJob { job: id, state: JobState::Running };
            return Ok(serde_json::to_value(running).expect("an id and a state are valid JSON"));
        }
        let causes = list(job.end.detail.into_iter().chain(jobs.last_words(id)), 2);
        let message = format!("the job {id} gave no result: {causes}");
        Err(Error::new(Code::Aborted, message, "Call the tool again."))
    }
}
