//! How a job's slots are started, on this machine or on a cluster's node.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::task::Grants;
use countersign_core::{IoContext, KEY_VARIABLE, Result};
use countersign_sandbox::{Network, Policy, Process, Sandbox};
use countersign_session::calls::ModelSandbox;
use countersign_session::jobs::own_program;
use serde::{Deserialize, Serialize};

use super::{JobCommand, inputs};
use crate::campaign::Campaign;
use crate::hidden_commands::{SLOT_COMMAND, TASK_COMMAND};
use crate::manifest::Variables;
use crate::plan::{TaskSpec, Work};
use crate::sealed::Sealed;
use crate::template::{Piece, Template};

/// The starts of the names of the GPUs' entries in `/dev`.
const GPU_DEVICES: [&str; 5] = ["nvidia", "dri", "kfd", "dxg", "accel"];
/// The starts of the names of the variables that say which processors a shard has been given.
const PROCESSOR_VARIABLES: [&str; 9] = [
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_HOME",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "OMP_NUM_THREADS",
    "SLURM_JOB",
    "SLURM_ARRAY",
    "SLURM_CPUS",
];
/// More mounts than this would slow each slot's start. The runner still notices a change.
const MAX_FROZEN: usize = 200;

/// All that is needed to start a slot for one job. On Slurm it is stored in the array's folder.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SlotSpec {
    #[serde(rename = "duty")]
    command: JobCommand,
    workdir: PathBuf,
    variables: Variables,
    /// A supervised shard is a controller: it holds the key, and contains its own processes.
    is_controller: bool,
    pub(crate) is_contained: bool,
    grants: Grants,
    /// The paths that are read-only even inside a writable folder.
    frozen: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl SlotSpec {
    /// The slot for the job with this index in the campaign's plan.
    pub(crate) fn for_job(campaign: &Campaign, index: usize, sealed: &Sealed) -> Result<Self> {
        let plan = campaign.state().plan();
        let environment = &campaign.session.environment;
        let job = &plan.jobs[index];
        let outputs = campaign.dir.join("out");
        let argv = match &job.work {
            Work::Command(words) => words.clone(),
            Work::Task(task) => task_argv(campaign, task)?,
        };
        let is_controller = matches!(job.work, Work::Task(_));
        let is_contained = plan.contained && !is_controller;

        let mut grants = job.grants.clone();
        grants.read.push(outputs.clone());
        if plan.snapshot.is_some() {
            grants.read.push(campaign.dir.join("code/tree"));
        }
        if is_contained {
            grants.read.extend(inputs::readable(campaign, job, &argv, sealed)?);
        }
        let frozen =
            [&plan.manifest].into_iter().chain(&plan.history).chain(sealed.covering_paths());
        let workdir = if is_controller { plan.project() } else { &plan.workdir };
        Ok(Self {
            command: JobCommand {
                job: job.name.clone(),
                argv: Template::strict(&argv)?,
                out: outputs.join(&job.name),
                timeout_secs: job.timeout_secs,
                log_bytes: environment.limits.log_bytes,
            },
            workdir: workdir.to_owned(),
            variables: job.variables.clone(),
            is_controller,
            is_contained,
            grants,
            frozen: frozen.take(MAX_FROZEN).cloned().collect(),
            hidden: [&environment.own_dirs[..], std::slice::from_ref(&campaign.dir)].concat(),
        })
    }

    /// The process of the slot with this number. `slot_variables` override the job's.
    pub(crate) fn process(
        &self,
        model_sandbox: &ModelSandbox,
        number: usize,
        slot_variables: Option<&Variables>,
    ) -> Result<Process> {
        let host = &model_sandbox.host;
        let program = own_program()?;
        let mut command = self.command.clone();
        fs::create_dir_all(&command.out).at("create", &command.out)?;
        let variables = || self.variables.iter().chain(slot_variables.into_iter().flatten());
        // This spares each shard a search. If the program is not there yet, the shard says so.
        if let [Piece::Text(name)] = &mut command.argv[0].0[..]
            && !variables().any(|(name, _)| name == "PATH")
            && let Ok(found) = host.find(name, &self.workdir)
        {
            *name = found.to_string_lossy().into_owned();
        }
        let process = if self.is_contained {
            let dirs = model_sandbox.empty(&format!("slot-{number}"))?;
            self.contained_process(model_sandbox, &program, &dirs.scratch)?
        } else {
            let key = if self.is_controller { host.var(KEY_VARIABLE) } else { None };
            host.users_own(&program, &self.workdir).envs(key.map(|key| (KEY_VARIABLE, key)))
        };
        let command = serde_json::to_string(&command).expect("our own types serialise");
        Ok(process.envs(variables()).args([SLOT_COMMAND, &command, &number.to_string()]).keep(2000))
    }

    fn contained_process(
        &self,
        model_sandbox: &ModelSandbox,
        program: &Path,
        scratch: &Path,
    ) -> Result<Process> {
        let host = &model_sandbox.host;
        let grants = &self.grants;
        for cache in grants.write.iter().filter(|path| !path.exists()) {
            fs::create_dir_all(cache).at("create", cache)?;
        }
        let policy = self.policy(model_sandbox.sandbox, program);
        let mut process =
            host.contained(model_sandbox.sandbox, policy, program, &self.workdir, scratch)?;
        process = process.envs(host.project_variables(|folder| folder)?);
        // A library finds a cache that is granted only if this still names the user's.
        if let Some(caches) =
            host.path("XDG_CACHE_HOME").or(host.home().map(|home| home.join(".cache")))
            && grants.write.iter().chain(&grants.read).any(|path| path.starts_with(&caches))
        {
            process = process.envs([("XDG_CACHE_HOME", caches)]);
        }
        for name in
            grants.env.iter().map(String::as_str).chain(host.names_from(&PROCESSOR_VARIABLES))
        {
            process = process.envs(host.export(name)?.map(|value| (name, value)));
        }
        Ok(process)
    }

    fn policy(&self, sandbox: Sandbox, program: &Path) -> Policy {
        let mut write = vec![self.workdir.clone(), self.command.out.clone()];
        write.extend(self.grants.write.clone());
        write.extend(gpu_devices());
        // The other back ends give the slot shared memory of its own.
        if matches!(sandbox, Sandbox::Landlock { namespaces: false, .. }) {
            write.push("/dev/shm".into());
        }
        Policy {
            write,
            read: self.grants.read.iter().cloned().chain([program.to_owned()]).collect(),
            frozen: self.frozen.clone(),
            sockets: self.grants.sockets.clone(),
            hidden: self.hidden.clone(),
            network: Network::granted(&self.grants),
            ..Policy::default()
        }
    }
}

/// The command of a supervised shard: this program, told to run the campaign's task.
fn task_argv(campaign: &Campaign, task: &TaskSpec) -> Result<Vec<Template>> {
    let mut words = vec![
        own_program()?.to_string_lossy().into_owned(),
        TASK_COMMAND.to_owned(),
        campaign.dir.to_string_lossy().into_owned(),
    ];
    words.extend(task.options.clone());
    if campaign.session.environment.trust.trusts_everything {
        words.push("--trust".to_owned());
    }
    Ok(words.iter().map(Template::text).collect())
}

fn gpu_devices() -> Vec<PathBuf> {
    let mut devices = Vec::new();
    for entry in fs::read_dir("/dev").into_iter().flatten().flatten() {
        let name = entry.file_name();
        if GPU_DEVICES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            devices.push(entry.path());
        }
    }
    devices
}
