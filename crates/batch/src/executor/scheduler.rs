//! Slurm's own commands.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use countersign_core::text::excerpt;
use countersign_core::{Code, Error, Result};
use countersign_ledger::KeySource;
use countersign_session::jobs::own_program;
use countersign_session::{Environment, Session};

use super::NODE_COMMAND;
use super::array::Array;
use crate::manifest::Variables;
use crate::plan::{Job, Work};

/// Options that would part an array from its runner.
const OURS: [&str; 11] = [
    "--array",
    "-a",
    "--job-name",
    "-J",
    "--wrap",
    "--wait",
    "-W",
    "--chdir",
    "-D",
    "--clusters",
    "-M",
];

/// One line of `squeue`.
pub(super) struct Row {
    pub(super) id: String,
    pub(super) state: String,
    pub(super) reason: String,
}

pub(super) fn call(environment: &Environment, argv: &[&str], input: &str) -> Result<String> {
    let (host, root) = (&environment.host, Path::new("/"));
    // Such a variable could filter a task that is alive out of the answer.
    let filters = ["SQUEUE_", "SCANCEL_", "SBATCH_CLUSTERS", "SBATCH_WAIT"];
    let process = host
        .users_own(&host.find(argv[0], root)?, root)
        .without(&filters)
        .args(&argv[1..])
        .input(input);
    let output = process.timeout(Duration::from_secs(120)).run()?;
    if output.succeeded() {
        return Ok(output.stdout.text());
    }
    let message =
        format!("`{}` {}: {}", argv[0], output.ending, excerpt(&output.stderr.text(), 600));
    Err(Error::new(Code::Scheduler, message, "Check the cluster, and `options` under [slurm]."))
}

/// Refuses what cannot run on a cluster, and what this cluster would not take.
pub(crate) fn check_slurm(session: &Session, jobs: &[Job], slots: &[Variables]) -> Result<()> {
    if !slots.is_empty() {
        return Err(Error::invalid(
            "on Slurm, `slots` is a number",
            "Ask for GPUs with `options` under [slurm].",
        ));
    }
    for job in jobs {
        let options: Vec<&str> = job.slurm.options.iter().map(String::as_str).collect();
        let is_ours = |option: &&&str| {
            OURS.iter().any(|it| {
                option.split('=').next() == Some(it) || (it.len() == 2 && option.starts_with(it))
            })
        };
        if let Some(option) = options.iter().find(is_ours) {
            return Err(Error::invalid(
                format!("`{option}` is an option that Countersign sets"),
                "Remove it.",
            ));
        } else if matches!(job.work, Work::Task(_))
            && session.keys.source() == KeySource::Environment
        {
            let hint = "Use a key file on a disk that the nodes share.";
            return Err(Error::invalid(
                "a supervised shard needs the key, which is never handed to Slurm",
                hint,
            ));
        }
        let argv = [&["sbatch", "--test-only"], &options[..]].concat();
        call(&session.environment, &argv, "#!/bin/sh\n")
            .map_err(|error| error.within(format!("the job `{}`", job.name)))?;
    }
    Ok(())
}

pub(super) fn submit(environment: &Environment, array: &Array, job: &Job) -> Result<String> {
    let (program, dir) = (own_program()?, array.dir.to_string_lossy());
    let command =
        shlex::try_join([&*program.to_string_lossy(), NODE_COMMAND, &dir]).unwrap_or_default();
    let ours = [
        format!("--array=0-{}", array.tasks.len() - 1),
        format!("--job-name={}", array.name()),
        format!("--chdir={dir}"),
    ];
    let usual = ["sbatch", "--parsable", "--requeue", "--open-mode=append", "--output=%a.log"];
    let argv: Vec<&str> = usual
        .into_iter()
        .chain(job.slurm.options.iter().chain(&ours).map(String::as_str))
        .collect();
    let said = call(environment, &argv, &format!("#!/bin/sh\nexec {command} > /dev/null\n"))?;
    Ok(said
        .trim()
        .lines()
        .last()
        .and_then(|line| line.split(';').next())
        .unwrap_or_default()
        .to_owned())
}

/// By the array's name and the task's number.
pub(super) fn ask(
    environment: &Environment,
    arrays: &[Array],
) -> Result<BTreeMap<(String, usize), Row>> {
    let names: Vec<String> = arrays.iter().map(Array::name).collect();
    let names = format!("--name={}", names.join(","));
    let argv = [
        "squeue",
        "--noheader",
        "--all",
        "--array",
        "--states=all",
        &names,
        "--format=%j|%K|%F|%T|%r",
    ];
    let said = call(environment, &argv, "")?;
    let rows = said.lines().filter_map(|line| {
        let [name, task, id, state, reason] = line.splitn(5, '|').collect::<Vec<_>>()[..] else {
            return None;
        };
        let row = Row { id: id.into(), state: state.into(), reason: reason.into() };
        Some(((name.to_owned(), task.parse().ok()?), row))
    });
    Ok(rows.collect())
}
