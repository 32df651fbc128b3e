//! Runs Slurm's own commands, such as `sbatch` and `squeue`, and reads what they print.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use countersign_core::text::excerpt;
use countersign_core::{Code, Error, Result};
use countersign_ledger::KeySource;
use countersign_session::jobs::own_program;
use countersign_session::{Environment, Session};

use super::array::SlurmArray;
use crate::hidden_commands::NODE_COMMAND;
use crate::manifest::Variables;
use crate::plan::{Job, Work};

/// The options of `sbatch` that a manifest may not set, as the runner would lose track of the
/// array.
const RESERVED_OPTIONS: [&str; 11] = [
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
pub(super) struct QueueRow {
    pub(super) id: String,
    pub(super) state: String,
    pub(super) reason: String,
}

/// Runs one of Slurm's commands, and returns its standard output.
pub(super) fn run_slurm(environment: &Environment, argv: &[&str], input: &str) -> Result<String> {
    let host = &environment.host;
    let root = Path::new("/");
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
        let is_reserved = |option: &&&str| {
            RESERVED_OPTIONS.iter().any(|reserved| {
                let is_short = reserved.len() == 2;
                option.split('=').next() == Some(reserved)
                    || (is_short && option.starts_with(reserved))
            })
        };
        if let Some(option) = options.iter().find(is_reserved) {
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
        run_slurm(&session.environment, &argv, "#!/bin/sh\n")
            .map_err(|error| error.within(format!("the job `{}`", job.name)))?;
    }
    Ok(())
}

/// Submits `array` with the options of `job`, and returns the id that Slurm gives it.
pub(super) fn submit(environment: &Environment, array: &SlurmArray, job: &Job) -> Result<String> {
    let program = own_program()?;
    let dir = array.dir.to_string_lossy();
    let command =
        shlex::try_join([&*program.to_string_lossy(), NODE_COMMAND, &dir]).unwrap_or_default();
    let reserved = [
        format!("--array=0-{}", array.tasks.len() - 1),
        format!("--job-name={}", array.name()),
        format!("--chdir={dir}"),
    ];
    // A later option wins, so the manifest's can override only these.
    let mut argv =
        vec!["sbatch", "--parsable", "--requeue", "--open-mode=append", "--output=%a.log"];
    argv.extend(job.slurm.options.iter().chain(&reserved).map(String::as_str));
    let printed =
        run_slurm(environment, &argv, &format!("#!/bin/sh\nexec {command} > /dev/null\n"))?;
    // The last line is `ID` or `ID;CLUSTER`.
    let last_line = printed.trim().lines().last().unwrap_or_default();
    Ok(last_line.split(';').next().unwrap_or_default().to_owned())
}

/// What `squeue` says of the tasks of `arrays`, by the array's name and the task's number.
pub(super) fn query_tasks(
    environment: &Environment,
    arrays: &[SlurmArray],
) -> Result<BTreeMap<(String, usize), QueueRow>> {
    let names: Vec<String> = arrays.iter().map(SlurmArray::name).collect();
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
    let printed = run_slurm(environment, &argv, "")?;
    let rows = printed.lines().filter_map(|line| {
        let [name, task, id, state, reason] = line.splitn(5, '|').collect::<Vec<_>>()[..] else {
            return None;
        };
        let row = QueueRow { id: id.into(), state: state.into(), reason: reason.into() };
        Some(((name.to_owned(), task.parse().ok()?), row))
    });
    Ok(rows.collect())
}
