//! `batch` and `supervise`.

use std::fs::{self, File, OpenOptions};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use countersign_batch::foreman::ForemanAssignment;
use countersign_batch::{
    Caller, Campaign, CampaignSummary, Channel, Launch, Request, RunnerOptions, Status, TaskShard,
};
use countersign_core::text::{name, tail};
use countersign_core::{Code, Error, IoContext, KEY_VARIABLE, Result, verdict};
use countersign_ledger::RecordKind;
use countersign_run::Run;
use countersign_run::setup::{preview_run, start_run};
use countersign_session::jobs::own_program;
use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use super::notify::{Notice, tell};
use super::start::request_for;
use super::steps::{Goal, channel, report};
use super::work::intact;
use crate::args::{Batch, BatchRun, Supervise};
use crate::campaign::{self, next_step};
use crate::config::{Config, child_options, file_options};
use crate::output::{Outcome, extend};

const RUNNER_LOG: &str = "runner.log";

pub(super) fn caller() -> Caller {
    Caller::here(if channel() == verdict::Channel::Terminal {
        Channel::Terminal
    } else {
        Channel::Script
    })
}

pub(super) fn batch(config: &Config, args: Batch) -> Result<Outcome> {
    match args {
        Batch::Run(args) => run(config, args),
        Batch::Status(which) => status(config, which.name()),
        Batch::Report(which) => morning(config, &find(config, which.name())?).map(|it| it.1),
        Batch::List { all } => Ok(list(config, all)),
    }
}

fn find(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    Campaign::find(&config.session, name, &config.here)
}

pub(super) fn launch(config: &Config, manifest: &Path, args: &BatchRun) -> Result<Launch> {
    Ok(Launch {
        manifest: manifest.to_owned(),
        dir: args.dir.clone(),
        grants: config.grants.clone(),
        executor: args.executor,
        try_first: args.try_first,
        snapshot: args.snapshot,
        no_sandbox: args.no_sandbox,
        options: file_options(config.global)?,
    })
}

pub(super) fn run(config: &Config, args: BatchRun) -> Result<Outcome> {
    let (session, foremen) = (&config.session, config.foremen());
    let choose = |id: Option<_>| foremen.choose(&config.registry_with(id)?, id);
    let named = args.foreman.as_ref().map(|id| choose(id.as_ref())).transpose()?;
    let dir = match &args.manifest {
        Some(folder) if RecordKind::of(folder) == RecordKind::Campaign => {
            find(config, Some(folder))?
        }
        Some(manifest) => Campaign::prepare(
            session,
            &launch(config, manifest, &args)?,
            args.fresh,
            args.retry_failed,
        )?,
        None => find(config, args.dir.as_deref())?,
    };
    let before = Campaign::open(session, &dir)?.view();
    let had = before.foreman.as_ref().filter(|_| {
        named.is_none() && !args.no_foreman && (args.retry_failed || !before.status.is_final())
    });
    let model = named.or(had.map(|id| choose(Some(id))).transpose()?);
    if args.detach {
        let foreman =
            model.map_or("--no-foreman".to_owned(), |model| format!("--foreman={}", model.id));
        return detach(config, &dir, &args, foreman);
    }
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP]
        .into_iter()
        .filter(|it| *it != SIGHUP || channel() == verdict::Channel::Terminal)
    {
        // The second one ends it at once.
        let handled = flag::register_conditional_default(signal, Arc::clone(&interrupted))
            .and_then(|_| flag::register(signal, Arc::clone(&interrupted)));
        handled.at("handle", Path::new("signals"))?;
    }
    let shift = RunnerOptions {
        slots: args.slots.map(|slots| slots as usize),
        retry_failed: args.retry_failed,
        is_detached: args.detached,
        foreman: model.map(|model| ForemanAssignment {
            foremen: &foremen,
            model,
            vendors: config.vendors.clone(),
        }),
        by: caller(),
        interrupted: &interrupted,
    };
    let ended = countersign_batch::run(session, &dir, shift).and_then(|()| morning(config, &dir));
    let status = ended.as_ref().ok().map(|(status, _)| *status);
    let (has_ended, id) = (status.is_some_and(Status::is_final), before.campaign.to_string());
    let notice = Notice { has_ended, status: status.as_ref().map(name), id, dir };
    let outcome = ended.map(|(_, outcome)| outcome);
    if !interrupted.load(Ordering::Relaxed) && (args.retry_failed || !before.status.is_final()) {
        tell(config, notice, outcome.as_ref());
    }
    outcome
}

/// Returns once the new runner is on record, or has ended.
fn detach(config: &Config, dir: &Path, args: &BatchRun, foreman: String) -> Result<Outcome> {
    let (session, path, global) = (&config.session, dir.join(RUNNER_LOG), config.global);
    let (host, before) = (&session.environment.host, Campaign::open(session, dir)?);
    let log = OpenOptions::new().create(true).append(true).open(&path).at("write", &path)?;
    let held = File::open(&path).at("read", &path)?;
    if before.view().has_runner || held.try_lock().is_err() {
        let message = format!("the campaign in {} has a runner", dir.display());
        return Err(Error::new(
            Code::RunBusy,
            message,
            "`countersign batch status` shows how far it is.",
        ));
    }
    let start = log.metadata().at("read", &path)?.len() as usize;
    let options = [
        Some(foreman),
        args.slots.map(|slots| format!("--slots={slots}")),
        args.retry_failed.then(|| "--retry-failed".to_owned()),
        global.max_wait.map(|secs| format!("--max-wait={secs}")),
        global.notify.as_ref().map(|command| format!("--notify={command}")),
    ];
    host.users_own(&own_program()?, &config.here)
        .envs(host.var(KEY_VARIABLE).map(|key| (KEY_VARIABLE, key)))
        .args(["batch", "run", "--detached", "--dir"])
        .args([dir])
        .args(options.into_iter().flatten().chain(child_options(global)?))
        .detach(held, Some(log))?;
    loop {
        let has_ended = File::open(&path).is_ok_and(|file| file.try_lock_shared().is_ok());
        let campaign = Campaign::open(session, dir)?;
        let view = campaign.view();
        if campaign.launches() > before.launches() || (has_ended && view.status.is_final()) {
            let summary = format!(
                "{}\nIts runner's lines go to {}.\n{}",
                campaign::standing(&view),
                path.display(),
                next_step(&view)
            );
            return Ok(Outcome::new(
                matches!(view.status, Status::Running | Status::Completed),
                &view,
                summary,
            ));
        } else if has_ended {
            let said = fs::read(&path).at("read", &path)?;
            let said = tail(&String::from_utf8_lossy(said.get(start..).unwrap_or_default()), 1000);
            return Err(Error::invalid(
                format!("the runner did not start:\n{said}"),
                "Mend that, then run this again.",
            ));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn morning(config: &Config, dir: &Path) -> Result<(Status, Outcome)> {
    let report = CampaignSummary::write(&config.session, dir, |_| {})?;
    let status = report.view.status;
    Ok((status, Outcome::new(status == Status::Completed, &report, campaign::morning(&report))))
}

pub(super) fn status(config: &Config, name: Option<&Path>) -> Result<Outcome> {
    let view = Campaign::open(&config.session, &find(config, name)?)?.view();
    let summary = format!("{}\n{}", campaign::standing(&view), next_step(&view));
    Ok(Outcome::new(matches!(view.status, Status::Running | Status::Completed), &view, summary))
}

fn list(config: &Config, all: bool) -> Outcome {
    let (mut campaigns, mut lines) = (Vec::new(), String::new());
    for dir in Campaign::all(&config.session, (!all).then_some(&config.here)) {
        match Campaign::open(&config.session, &dir).map(|campaign| campaign.view()) {
            Ok(view) => {
                let (done, total) = (view.shards.total - view.shards.remaining, view.shards.total);
                lines += &format!(
                    "{}  {:<11}  {done} of {total}  {}\n",
                    view.campaign,
                    name(&view.status),
                    view.name
                );
                campaigns.push(json!(view));
            }
            Err(error) => {
                lines += &format!("{}  INVALID: see `countersign validate`\n", dir.display());
                campaigns.push(json!({"run_dir": dir, "status": "INVALID", "error": error}));
            }
        }
    }
    let lines = if lines.is_empty() { "There are no campaigns here.".to_owned() } else { lines };
    Outcome::new(true, &json!({"campaigns": campaigns}), lines)
}

pub(super) fn validate(config: &Config, dir: &Path) -> Result<Outcome> {
    let (campaign, checked) = Campaign::validate(&config.session, dir)?;
    let view = campaign.view();
    let what = format!("campaign {}", view.campaign);
    Ok(intact(&what, &name(&view.status), dir, json!({"campaign": view.campaign}), &checked))
}

pub(super) fn supervise(config: &Config, args: Supervise) -> Result<Outcome> {
    let Supervise { action, campaign, reason, job, shard, variant } = args;
    let request = Request {
        action: action.unwrap_or_default(),
        reason: reason.unwrap_or_default(),
        job,
        shard,
        variant,
    };
    let mut campaign = Campaign::open(&config.session, &find(config, campaign.as_deref())?)?;
    let ruling = campaign.supervise(&request, caller(), &config.foremen())?;
    let (view, entry) = (campaign.view(), ruling.entry);
    let refused = ruling
        .refused
        .map(|why| Error::new(Code::ControlRefused, why, "See `countersign help supervise`."));
    let summary = match &refused {
        Some(error) => format!("Refused, as entry {entry} records: {error}"),
        None => format!(
            "Accepted, as entry {entry}.\n{}\n{}",
            campaign::standing(&view),
            next_step(&view)
        ),
    };
    let mut result = json!({"accepted": refused.is_none(), "entry": entry, "refused": refused});
    extend(&mut result, json!(view));
    Ok(Outcome::new(refused.is_none(), &result, summary))
}

pub(super) fn task_shard(config: &Config, dir: &Path) -> Result<Outcome> {
    let (session, shard) = (&config.session, TaskShard::load(&config.session, dir)?);
    let mut run = match shard.begun() {
        Some(dir) => Run::open(session, &dir)?,
        None => {
            let named = [shard.worker.clone(), shard.supervisor.clone()];
            let run = start_run(
                session,
                preview_run(
                    session,
                    request_for(config, shard.task.clone(), named, shard.no_sandbox)?,
                )?,
            )?;
            shard.begin(run.journal().dir()).map(|()| run)?
        }
    };
    super::signals::take_leave_on_signals(config, &run);
    let driven = run.drive();
    report(config, run.journal(), driven, Goal::Pass).map(Outcome::without_json)
}
