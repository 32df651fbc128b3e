//! `team`: several models on one goal.

use std::path::{Path, PathBuf};

use countersign_core::budget::Budget;
use countersign_core::text::name;
use countersign_core::{Code, Error, IoContext, Result};
use countersign_ledger::RecordKind;
use countersign_report::terminal::rows;
use countersign_workflows::team::{
    self, Brief, Directions, Inventory, Request, Status, Team, team_of,
};
use serde_json::json;

use super::files::write_new;
use super::notify::{Notice, tell};
use super::signals::on_signals;
use super::steps::channel;
use super::work::{find_whole, intact};
use crate::args::{self, TeamPlan, TeamRun, With};
use crate::config::Config;
use crate::output::{Outcome, extend};

pub(super) fn team(config: &Config, action: args::Team) -> Result<Outcome> {
    match action {
        args::Team::Plan(args) => plan(config, args),
        args::Team::Run(args) => {
            let formed = request(config, args).and_then(|it| Team::form(&config.session, it));
            work(config, &formed.inspect_err(|error| notify(config, None, Err(error)))?)
        }
        args::Team::Resume(args) => {
            let directions = Directions {
                allow_external: args.allow_external,
                overrule: args.overrule,
                note: args.note,
                ..plainly(args.limits.budget())
            };
            let dir = find(config, args.which.team.as_deref())?;
            let config = &config.for_team(&dir)?;
            let mut team = Team::open(&config.session, &dir)?;
            args.plan.iter().try_for_each(|file| team.amend(file))?;
            team.direct(directions)?;
            work(config, &team)
        }
        args::Team::Status(which) => status(config, &find(config, which.team.as_deref())?),
        args::Team::Inventory(models) => inventory(config, &models),
    }
}

/// Directions that change nothing but the budget.
fn plainly(budget: Budget) -> Directions {
    Directions {
        allow_external: false,
        overrule: Vec::new(),
        note: None,
        budget,
        channel: channel(),
    }
}

/// One of its runs names a team too.
fn find(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    let Some(name) = name else {
        return config.session.index().find_latest(RecordKind::Team, &config.here);
    };
    let dir = find_whole(config, Some(name))?;
    team_of(&dir).ok_or_else(|| {
        let message = format!("{} is not a team's", dir.display());
        Error::new(Code::NoSuchRun, message, "With no name, this project's latest team is meant.")
    })
}

fn plan(config: &Config, args: TeamPlan) -> Result<Outcome> {
    let TeamPlan { goal, planner, out, test, local_only, mut models, no_sandbox } = args;
    if out.symlink_metadata().is_ok() {
        let message = format!("{} is there already", out.display());
        return Err(Error::invalid(message, "Give --out another name."));
    }
    let folder = out.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    folder.read_dir().at("write to", folder)?;
    let own = config.registry()?;
    models.with.extend(planner.clone());
    let (registry, here) = (config.registry_with(&models.with)?, config.here.clone());
    let mut next =
        vec!["countersign".to_owned(), "team".into(), "run".into(), out.display().to_string()];
    for model in registry.models.iter().filter(|it| own.get(&it.id).is_err()) {
        next.extend(["--with".to_owned(), model.id.to_string()]);
    }
    on_signals(config, || "No plan was written.".into());
    let brief = Brief { goal, planner, test, local_only, registry, here, no_sandbox };
    let proposal = team::propose(&config.session, brief)?;
    let text = proposal.text(out.extension().is_some_and(|it| it == "json"))?;
    write_new(&out, &text)?;
    let result = json!({
        "status": "PROPOSED", "file": out.to_string_lossy(), "run_dir": proposal.dir,
        "reason": proposal.plan.reason(), "plan": proposal.plan,
    });
    let next = shlex::try_join(next.iter().map(String::as_str)).unwrap_or_default();
    Ok(Outcome::new(
        true,
        &result,
        format!("\n{}\n\nRead and edit the plan, and then: {next}", proposal.in_words()),
    ))
}

fn request(config: &Config, args: TeamRun) -> Result<Request> {
    Ok(Request {
        registry: config.registry_with(&args.models.with)?,
        plan: args.plan,
        here: config.here.clone(),
        budgets: [args.limits.budget(), config.budget],
        grants: config.grants.clone(),
        slots: args.slots,
        no_sandbox: args.no_sandbox,
        no_tests: args.no_tests,
    })
}

pub(super) fn resume(config: &Config, dir: &Path, budget: Budget) -> Result<Outcome> {
    let config = &config.for_team(dir)?;
    let team = Team::open(&config.session, dir)?;
    team.direct(plainly(budget))?;
    work(config, &team)
}

fn work(config: &Config, team: &Team) -> Result<Outcome> {
    let (id, dir) = (team.id().clone(), team.dir());
    on_signals(config, move || format!("Nothing is lost: countersign team resume {id}"));
    let ended = team.work();
    let status = ended.as_ref().ok().map(|it| it.status);
    let outcome = ended.map(|ended| shown(&ended, &dir));
    notify(config, status.map(|status| (team, status)), outcome.as_ref());
    outcome
}

fn notify(config: &Config, ended: Option<(&Team, Status)>, outcome: Result<&Outcome, &Error>) {
    let has_ended = ended.is_some_and(|(_, status)| status != Status::Blocked);
    let (id, dir) = ended.map(|(team, _)| (team.id().to_string(), team.dir())).unwrap_or_default();
    let status = ended.map(|(_, status)| name(&status));
    tell(config, Notice { has_ended, status, id, dir }, outcome);
}

fn shown(ended: &team::Outcome, dir: &Path) -> Outcome {
    let (mut lines, report) = (team::summary(ended), team::report_file(dir));
    let next = match (ended.status, &ended.verifier_run) {
        (Status::Pass, Some(run)) if ended.is_built_here() => {
            Some(format!("countersign apply {run}"))
        }
        (Status::Blocked, _) => Some(format!("countersign team resume {}", ended.team)),
        (Status::Revise, _) => Some("mend the change, and run the plan again".to_owned()),
        (Status::Pass, _) => None,
    };
    lines.add("report", report.display());
    lines.add_optional("next", next);
    let summary = format!("\n{}  team {}{}", name(&ended.status), ended.team, rows(&lines));
    let mut result = json!(ended);
    extend(
        &mut result,
        json!({"run_dir": dir, "report": report, "accepted_flags": ended.accepted_flags}),
    );
    Outcome::new(ended.status == Status::Pass, &result, summary)
}

pub(super) fn status(config: &Config, dir: &Path) -> Result<Outcome> {
    if let Some(ended) = team::last_outcome(&config.session, dir)? {
        return Ok(shown(&ended, dir));
    }
    let (id, status) = (dir.file_name().unwrap_or_default().to_string_lossy(), team::unended(dir));
    let summary = match status {
        team::Unended::Proposed => format!("{id} is a planner's proposal."),
        team::Unended::Unfinished => format!(
            "UNFINISHED  team {id}\n  It is at work, or was interrupted. `countersign list` shows \
             its runs, and `countersign team resume` goes on."
        ),
    };
    Ok(Outcome::new(false, &json!({"status": status, "team": id, "run_dir": dir}), summary))
}

pub(super) fn validate(config: &Config, dir: &Path) -> Result<Outcome> {
    let (checked, ended) = team::validate(&config.session, dir)?;
    let status = ended.map_or_else(|| name(&team::unended(dir)), |it| name(&it.status));
    let id = dir.file_name().unwrap_or_default().to_string_lossy();
    Ok(intact(&format!("team {id}"), &status, dir, json!({"team": id}), &checked))
}

fn inventory(config: &Config, models: &With) -> Result<Outcome> {
    let members = Inventory::take(&config.session, &config.registry_with(&models.with)?).members;
    let mut lines: Vec<_> =
        members.iter().map(|it| format!("{}\n  {}", it.id, it.in_words())).collect();
    if lines.is_empty() {
        lines.push(
            "There is no model. `countersign setup` finds yours, or name some with --with.".into(),
        );
    }
    Ok(Outcome::new(true, &json!({"models": members}), lines.join("\n")))
}
