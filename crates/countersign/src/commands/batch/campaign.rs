//! `batch`: runs a campaign, and shows where it stands.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use countersign_batch::foreman::ForemanAssignment;
use countersign_batch::{
    Caller, Campaign, CampaignStatus, CampaignSummary, Channel, Launch, Resumption, RunnerOptions,
};
use countersign_core::registry::Model;
use countersign_core::text::name;
use countersign_core::{IoContext, ModelId, Result, channel};
use countersign_ledger::RecordKind;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use super::detach::detach;
use crate::args::{BatchCommand, BatchRunArgs};
use crate::commands::support::notify::{Notice, notify};
use crate::config::Config;
use crate::config::child_options::file_options;
use crate::output::CommandOutput;
use crate::results::batch::{CampaignListResult, ListedCampaign};
use crate::results::records::InvalidRecord;
use crate::terminal::print::channel;
use crate::words::campaign::{next_step, results, standing};

pub(crate) fn execute(config: &Config, command: BatchCommand) -> Result<CommandOutput> {
    match command {
        BatchCommand::Run(args) => run(config, args),
        BatchCommand::Status(which) => status(config, which.name()),
        BatchCommand::Report(which) => {
            let dir = find_campaign(config, which.name())?;
            Ok(show_results(&CampaignSummary::write(&config.session, &dir, |_| {})?))
        }
        BatchCommand::List { all: true } => Ok(list(config, None)),
        BatchCommand::List { all: false } => Ok(list(config, Some(&config.here))),
    }
}

/// The user who gave this command, as a campaign's ledger records them.
pub(super) fn caller() -> Caller {
    let is_terminal = channel() == channel::Channel::Terminal;
    Caller::here(if is_terminal { Channel::Terminal } else { Channel::Script })
}

pub(super) fn find_campaign(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    Campaign::find(&config.session, name, &config.here)
}

/// The foreman of that id, or the user's local model.
pub(super) fn choose_foreman(config: &Config, id: Option<&ModelId>) -> Result<Model> {
    config.foremen().choose(&config.registry_with(id)?, id)
}

pub(super) fn launch(config: &Config, manifest: &Path, args: &BatchRunArgs) -> Result<Launch> {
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

pub(crate) fn run(config: &Config, args: BatchRunArgs) -> Result<CommandOutput> {
    // A foreman that cannot be had is refused before a campaign is made.
    let mut foreman = None;
    if let Some(id) = &args.foreman {
        foreman = Some(choose_foreman(config, id.as_ref())?);
    }
    let dir = find_or_prepare(config, &args)?;
    let before = Campaign::open(&config.session, &dir)?.view();
    let has_work = args.retry_failed || !before.status.is_final();
    if foreman.is_none() && !args.no_foreman && has_work && before.foreman.is_some() {
        foreman = Some(choose_foreman(config, before.foreman.as_ref())?);
    }
    if args.detach {
        return detach(config, &dir, &args, foreman.as_ref());
    }

    let interrupted = catch_interrupts()?;
    let summary = run_shards(config, &dir, &args, foreman, &interrupted);
    let status = summary.as_ref().ok().map(|summary| summary.view.status);
    let output = summary.map(|summary| show_results(&summary));
    if has_work && !interrupted.load(Ordering::Relaxed) {
        let notice = Notice {
            has_ended: status.is_some_and(CampaignStatus::is_final),
            status: status.as_ref().map(name),
            id: before.campaign.to_string(),
            dir,
        };
        notify(config, notice, output.as_ref());
    }
    output
}

fn find_or_prepare(config: &Config, args: &BatchRunArgs) -> Result<PathBuf> {
    match &args.manifest {
        Some(dir) if RecordKind::of(dir) == RecordKind::Campaign => {
            find_campaign(config, Some(dir))
        }
        Some(manifest) => {
            let launch = launch(config, manifest, args)?;
            let resumption = if args.fresh {
                Resumption::Never
            } else if args.retry_failed {
                Resumption::EvenFinished
            } else {
                Resumption::Unfinished
            };
            Campaign::prepare(&config.session, &launch, resumption)
        }
        None => find_campaign(config, args.dir.as_deref()),
    }
}

/// Returns a flag that the first interrupt sets, so that the runner can stop in good order. A
/// second one ends the process at once.
fn catch_interrupts() -> Result<Arc<AtomicBool>> {
    let mut signals = vec![SIGINT, SIGTERM];
    // Without a terminal, a handler would undo `nohup`.
    if channel() == channel::Channel::Terminal {
        signals.push(SIGHUP);
    }
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in signals {
        flag::register_conditional_default(signal, Arc::clone(&interrupted))
            .and_then(|_| flag::register(signal, Arc::clone(&interrupted)))
            .at("handle", Path::new("signals"))?;
    }
    Ok(interrupted)
}

fn run_shards(
    config: &Config,
    dir: &Path,
    args: &BatchRunArgs,
    foreman: Option<Model>,
    interrupted: &AtomicBool,
) -> Result<CampaignSummary> {
    let foremen = config.foremen();
    let options = RunnerOptions {
        slots: args.slots.map(|slots| slots as usize),
        retry_failed: args.retry_failed,
        is_detached: args.detached,
        foreman: foreman.map(|model| ForemanAssignment {
            foremen: &foremen,
            model,
            vendors: config.vendors.clone(),
        }),
        by: caller(),
        interrupted,
    };
    countersign_batch::run(&config.session, dir, options)?;
    CampaignSummary::write(&config.session, dir, |_| {})
}

fn show_results(summary: &CampaignSummary) -> CommandOutput {
    CommandOutput::new(summary, results(summary))
        .succeeds_if(summary.view.status == CampaignStatus::Completed)
}

pub(crate) fn status(config: &Config, name: Option<&Path>) -> Result<CommandOutput> {
    let view = Campaign::open(&config.session, &find_campaign(config, name)?)?.view();
    let summary = format!("{}\n{}", standing(&view), next_step(&view));
    let is_success = matches!(view.status, CampaignStatus::Running | CampaignStatus::Completed);
    Ok(CommandOutput::new(&view, summary).succeeds_if(is_success))
}

/// Lists the campaigns of one project, or of all.
fn list(config: &Config, project: Option<&Path>) -> CommandOutput {
    let mut campaigns = Vec::new();
    let mut summary = String::new();
    for dir in Campaign::all(&config.session, project) {
        match Campaign::open(&config.session, &dir) {
            Ok(campaign) => {
                let view = campaign.view();
                let total = view.shards.total;
                let done = total - view.shards.remaining;
                let status = name(&view.status);
                summary +=
                    &format!("{}  {status:<11}  {done} of {total}  {}\n", view.campaign, view.name);
                campaigns.push(ListedCampaign::Valid(Box::new(view)));
            }
            Err(error) => {
                summary += &format!("{}  INVALID: see `countersign validate`\n", dir.display());
                campaigns.push(ListedCampaign::Invalid(InvalidRecord::new(dir, error)));
            }
        }
    }
    if campaigns.is_empty() {
        summary += "There are no campaigns here.";
    }
    CommandOutput::new(&CampaignListResult { campaigns }, summary)
}
