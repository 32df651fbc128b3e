//! How a job's slots are started, on this machine or on a cluster's node.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::task::Grants;
use countersign_core::{IoContext, KEY_VARIABLE, Result};
use countersign_sandbox::{Network, Policy, Process, Sandbox};
use countersign_session::calls::ModelSandbox;
use countersign_session::jobs::own_program;
use serde::{Deserialize, Serialize};

use super::{Duty, SLOT_COMMAND, inputs};
use crate::Campaign;
use crate::manifest::Variables;
use crate::plan::Work;
use crate::sealed::Sealed;
use crate::template::{Piece, Template};

/// The starts of the names of the GPUs' entries in `/dev`.
const GPU_DEVICES: [&str; 5] = ["nvidia", "dri", "kfd", "dxg", "accel"];
/// And of the variables that say which processors a shard has been given.
const ALLOTMENT: [&str; 9] = [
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

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SlotSpec {
    duty: Duty,
    workdir: PathBuf,
    variables: Variables,
    /// A supervised shard is a controller: it holds the key, and contains its own processes.
    is_controller: bool,
    pub(crate) is_contained: bool,
    grants: Grants,
    frozen: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl SlotSpec {
    pub(crate) fn of(campaign: &Campaign, index: usize, sealed: &Sealed) -> Result<Self> {
        let (plan, environment) = (campaign.state().plan(), &campaign.session.environment);
        let (job, outputs) = (&plan.jobs[index], campaign.dir.join("out"));
        let argv = match &job.work {
            Work::Command(words) => words.clone(),
            Work::Task(spec) => {
                let program = own_program()?.to_string_lossy().into_owned();
                let words =
                    [program, crate::TASK_COMMAND.into(), campaign.dir.to_string_lossy().into()];
                let mut words = [&words[..], &spec.options].concat();
                if environment.trust.trusts_everything {
                    words.push("--trust".to_owned());
                }
                words.iter().map(Template::text).collect()
            }
        };
        let is_controller = matches!(job.work, Work::Task(_));
        let mut grants = job.grants.clone();
        grants.read.extend(
            [outputs.clone()]
                .into_iter()
                .chain(plan.snapshot.as_ref().map(|_| campaign.dir.join("code/tree"))),
        );
        if plan.contained && !is_controller {
            grants.read.extend(inputs::readable(campaign, job, &argv, sealed)?);
        }
        let frozen = [&plan.manifest].into_iter().chain(&plan.history).chain(sealed.tops());
        Ok(Self {
            duty: Duty {
                job: job.name.clone(),
                argv: Template::strict(&argv)?,
                out: outputs.join(&job.name),
                timeout_secs: job.timeout_secs,
                log_bytes: environment.limits.log_bytes,
            },
            workdir: if is_controller { plan.project() } else { &plan.workdir }.to_owned(),
            variables: job.variables.clone(),
            is_controller,
            is_contained: plan.contained && !is_controller,
            grants,
            frozen: frozen.take(MAX_FROZEN).cloned().collect(),
            hidden: [&environment.own_dirs[..], std::slice::from_ref(&campaign.dir)].concat(),
        })
    }

    /// The process of the slot with this number, whose own `variables` come last.
    pub(crate) fn process(
        &self,
        model_sandbox: &ModelSandbox,
        number: usize,
        variables: Option<&Variables>,
    ) -> Result<Process> {
        let (host, program, mut duty) = (&model_sandbox.host, own_program()?, self.duty.clone());
        fs::create_dir_all(&duty.out).at("create", &duty.out)?;
        let own = || self.variables.iter().chain(variables.into_iter().flatten());
        // This spares each shard a search. If it is not there yet, the shard says so.
        if let [Piece::Text(name)] = &mut duty.argv[0].0[..]
            && !own().any(|(name, _)| name == "PATH")
            && let Ok(found) = host.find(name, &self.workdir)
        {
            *name = found.to_string_lossy().into_owned();
        }
        let process = if self.is_contained {
            self.contained(
                model_sandbox,
                &program,
                &model_sandbox.empty(&format!("slot-{number}"))?.scratch,
            )?
        } else {
            let key = host.var(KEY_VARIABLE).filter(|_| self.is_controller);
            host.users_own(&program, &self.workdir).envs(key.map(|key| (KEY_VARIABLE, key)))
        };
        let duty = serde_json::to_string(&duty).expect("our own types serialise");
        Ok(process.envs(own()).args([SLOT_COMMAND, &duty, &number.to_string()]).keep(2000))
    }

    fn contained(
        &self,
        model_sandbox: &ModelSandbox,
        program: &Path,
        scratch: &Path,
    ) -> Result<Process> {
        let (host, grants) = (&model_sandbox.host, &self.grants);
        let is_gpu = |path: &PathBuf| {
            path.file_name().is_some_and(|name| {
                GPU_DEVICES.iter().any(|it| name.to_string_lossy().starts_with(it))
            })
        };
        let devices =
            fs::read_dir("/dev").into_iter().flatten().flatten().map(|entry| entry.path());
        // The other back ends give it one of its own.
        let memory = matches!(model_sandbox.sandbox, Sandbox::Landlock { namespaces: false, .. })
            .then(|| "/dev/shm".into());
        for cache in grants.write.iter().filter(|path| !path.exists()) {
            fs::create_dir_all(cache).at("create", cache)?;
        }
        let own = [self.workdir.clone(), self.duty.out.clone()];
        let policy = Policy {
            write: own
                .into_iter()
                .chain(grants.write.clone())
                .chain(devices.filter(is_gpu))
                .chain(memory)
                .collect(),
            read: grants.read.iter().cloned().chain([program.to_owned()]).collect(),
            frozen: self.frozen.clone(),
            sockets: grants.sockets.clone(),
            hidden: self.hidden.clone(),
            network: Network::granted(grants),
            ..Policy::default()
        };
        let mut process =
            host.contained(model_sandbox.sandbox, policy, program, &self.workdir, scratch)?;
        // A library finds a cache that is granted only if this still names the user's.
        let caches = host.path("XDG_CACHE_HOME").or(host.home().map(|home| home.join(".cache")));
        let is_granted = |caches: &PathBuf| {
            grants.write.iter().chain(&grants.read).any(|it| it.starts_with(caches))
        };
        process = process.envs(caches.filter(is_granted).map(|caches| ("XDG_CACHE_HOME", caches)));
        for name in grants.env.iter().map(String::as_str).chain(host.names_from(&ALLOTMENT)) {
            process = process.envs(host.export(name)?.map(|value| (name, value)));
        }
        Ok(process)
    }
}
