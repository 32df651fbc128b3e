//! `team`: several models on one goal.

use std::path::{Path, PathBuf};

use countersign_core::budget::Budget;
use countersign_core::text::name;
use countersign_core::{Code, Error, IoContext, Result};
use countersign_ledger::RecordKind;
use countersign_report::terminal::rows;
use countersign_workflows::team::{
    self, Directions, Inventory, ProposalRequest, Team, TeamRequest, TeamStatus, UnfinishedStatus,
    team_of,
};

use super::support::find::find_record;
use super::support::notify::{Notice, notify};
use super::support::signals::on_interrupt;
use crate::args::{ExtraModelArgs, TeamCommand, TeamPlanArgs, TeamResumeArgs, TeamRunArgs};
use crate::config::Config;
use crate::config::paths::{folder_name, has_extension};
use crate::output::CommandOutput;
use crate::results::team::{InventoryResult, TeamPlanResult, TeamResult, UnfinishedTeamResult};
use crate::terminal::print::channel;
use crate::user_files::write_new;
use crate::words::phrases::shell_command;

pub(super) fn execute(config: &Config, command: TeamCommand) -> Result<CommandOutput> {
    match command {
        TeamCommand::Plan(args) => plan(config, args),
        TeamCommand::Run(args) => run(config, args),
        TeamCommand::Resume(args) => resume_with_directions(config, args),
        TeamCommand::Status(which) => status(config, &find_team(config, which.team.as_deref())?),
        TeamCommand::Inventory(models) => inventory(config, &models),
    }
}

/// Finds a team by its own name or by that of one of its runs.
fn find_team(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    if name.is_none() {
        return config.session.index().find_latest(RecordKind::Team, &config.here);
    }
    let dir = find_record(config, name)?;
    team_of(&dir).ok_or_else(|| {
        let message = format!("{} is not a team's", dir.display());
        Error::new(Code::NoSuchRun, message, "With no name, this project's latest team is meant.")
    })
}

fn plan(config: &Config, args: TeamPlanArgs) -> Result<CommandOutput> {
    let TeamPlanArgs { goal, planner, out, test, local_only, models, no_sandbox } = args;
    ensure_creatable(&out)?;
    let own_registry = config.registry()?;
    let registry = config.registry_with(models.with.iter().chain(&planner))?;
    // The models that are authorised only on this command line must be named again.
    let mut next =
        ["countersign", "team", "run", &out.to_string_lossy()].map(String::from).to_vec();
    for model in &registry.models {
        if own_registry.get(&model.id).is_err() {
            next.extend(["--with".to_owned(), model.id.to_string()]);
        }
    }
    on_interrupt(config, || "No plan was written.".into());
    let here = config.here.clone();
    let request = ProposalRequest { goal, planner, test, local_only, registry, here, no_sandbox };
    let proposal = team::propose(&config.session, request)?;
    let text =
        if has_extension(&out, "json") { proposal.to_json()? } else { proposal.to_toml()? };
    write_new(&out, &text)?;
    let summary = format!(
        "\n{}\n\nRead and edit the plan, and then: {}",
        proposal.in_words(),
        shell_command(&next)
    );
    Ok(CommandOutput::new(&TeamPlanResult::new(&proposal, &out), summary))
}

/// Refuses a plan file that could not be written, before a planner is paid for it.
fn ensure_creatable(out: &Path) -> Result<()> {
    if out.symlink_metadata().is_ok() {
        let message = format!("{} is there already", out.display());
        return Err(Error::invalid(message, "Give --out another name."));
    }
    let folder = out.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    folder.read_dir().at("write to", folder)?;
    Ok(())
}

fn run(config: &Config, args: TeamRunArgs) -> Result<CommandOutput> {
    match form_team(config, args) {
        Ok(team) => work(config, &team),
        Err(error) => {
            notify(config, Notice::default(), Err(&error));
            Err(error)
        }
    }
}

fn form_team<'a>(config: &'a Config, args: TeamRunArgs) -> Result<Team<'a>> {
    let request = TeamRequest {
        registry: config.registry_with(&args.models.with)?,
        plan: args.plan,
        here: config.here.clone(),
        budget: args.limits.budget(),
        default_budget: config.budget,
        grants: config.grants.clone(),
        slots: args.slots,
        no_sandbox: args.no_sandbox,
        no_tests: args.no_tests,
    };
    Team::form(&config.session, request)
}

/// Resumes the team in `dir`, and changes nothing but its budget.
pub(super) fn resume(config: &Config, dir: &Path, budget: Budget) -> Result<CommandOutput> {
    let directions = Directions {
        allow_external: false,
        overrule: Vec::new(),
        note: None,
        budget,
        channel: channel(),
    };
    reopen_and_work(config, dir, None, directions)
}

fn resume_with_directions(config: &Config, args: TeamResumeArgs) -> Result<CommandOutput> {
    let dir = find_team(config, args.which.team.as_deref())?;
    let directions = Directions {
        allow_external: args.allow_external,
        overrule: args.overrule,
        note: args.note,
        budget: args.limits.budget(),
        channel: channel(),
    };
    reopen_and_work(config, &dir, args.plan.as_deref(), directions)
}

fn reopen_and_work(
    config: &Config,
    dir: &Path,
    amended_plan: Option<&Path>,
    directions: Directions,
) -> Result<CommandOutput> {
    let config = &config.for_team(dir)?;
    let mut team = Team::open(&config.session, dir)?;
    if let Some(file) = amended_plan {
        team.amend(file)?;
    }
    team.direct(directions)?;
    work(config, &team)
}

fn work(config: &Config, team: &Team) -> Result<CommandOutput> {
    let id = team.id().clone();
    on_interrupt(config, move || format!("Nothing is lost: countersign team resume {id}"));
    let outcome = match team.work() {
        Ok(outcome) => outcome,
        Err(error) => {
            notify(config, Notice::default(), Err(&error));
            return Err(error);
        }
    };
    let output = show(&outcome, &team.dir());
    let notice = Notice {
        has_ended: outcome.status != TeamStatus::Blocked,
        status: Some(name(&outcome.status)),
        id: team.id().to_string(),
        dir: team.dir(),
    };
    notify(config, notice, Ok(&output));
    Ok(output)
}

fn show(outcome: &team::TeamOutcome, dir: &Path) -> CommandOutput {
    let result = TeamResult::new(outcome, dir);
    let mut facts = team::summary(outcome);
    facts.add("report", result.report.display());
    match (outcome.status, &outcome.verifier_run) {
        (TeamStatus::Pass, Some(run)) if outcome.is_built_here() => {
            facts.add("next", format!("countersign apply {run}"));
        }
        (TeamStatus::Pass, _) => {}
        (TeamStatus::Blocked, _) => {
            facts.add("next", format!("countersign team resume {}", outcome.team))
        }
        (TeamStatus::Revise, _) => facts.add("next", "fix the change, and run the plan again"),
    }
    let summary = format!("\n{}  team {}{}", name(&outcome.status), outcome.team, rows(&facts));
    CommandOutput::new(&result, summary).succeeds_if(outcome.status == TeamStatus::Pass)
}

pub(super) fn status(config: &Config, dir: &Path) -> Result<CommandOutput> {
    if let Some(outcome) = team::last_outcome(&config.session, dir)? {
        return Ok(show(&outcome, dir));
    }
    let id = folder_name(dir);
    let status = team::unfinished_status(dir);
    let summary = match status {
        UnfinishedStatus::Proposed => format!("{id} is a planner's proposal."),
        UnfinishedStatus::Unfinished => format!(
            "UNFINISHED  team {id}\n  It is at work, or was interrupted. `countersign list` shows \
             its runs, and `countersign team resume` goes on."
        ),
    };
    let result = UnfinishedTeamResult { status, team: id, run_dir: dir };
    Ok(CommandOutput::new(&result, summary).failed())
}

fn inventory(config: &Config, extra: &ExtraModelArgs) -> Result<CommandOutput> {
    let models = Inventory::load(&config.session, &config.registry_with(&extra.with)?).members;
    let mut summary = String::new();
    for model in &models {
        summary += &format!("{}\n  {}\n", model.id, model.in_words());
    }
    if models.is_empty() {
        summary += "There is no model. `countersign setup` finds yours, or name some with --with.";
    }
    Ok(CommandOutput::new(&InventoryResult { models }, summary))
}
