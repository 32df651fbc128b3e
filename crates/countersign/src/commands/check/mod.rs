//! `check`: judges a finished change by the gates, and with a supervisor by an audit too.

mod acceptances;
mod report_files;
mod request;
mod summary;

use countersign_core::finding::Rule;
use countersign_core::{ModelId, Result};
use countersign_run::check::{CheckedChange, check_and_audit, check_change};
use countersign_run::records::RunRecord;

use self::request::check_request;
use super::support::signals::on_interrupt;
use crate::args::{CheckArgs, GlobalArgs};
use crate::config::{Config, KeylessConfig};
use crate::output::CommandOutput;
use crate::results::check::{CheckResult, CheckStatus};

pub(super) fn check(global: &GlobalArgs, args: CheckArgs) -> Result<CommandOutput> {
    match &args.supervisor {
        Some(supervisor) => check_with_audit(&Config::load(global)?, &args, supervisor),
        None => check_by_gates(KeylessConfig::load(global)?, &args),
    }
}

fn check_by_gates(config: KeylessConfig, args: &CheckArgs) -> Result<CommandOutput> {
    let request = check_request(&config.environment, config.here, config.grants, args)?;
    show(&check_change(&config.environment, request)?, None, args)
}

fn check_with_audit(
    config: &Config,
    args: &CheckArgs,
    supervisor: &ModelId,
) -> Result<CommandOutput> {
    let session = &config.session;
    let registry = config.registry_with([supervisor])?;
    let mut request =
        check_request(&session.environment, config.here.clone(), config.grants.clone(), args)?;
    request.task.budget = request.task.budget.or(config.budget);
    on_interrupt(config, String::new);
    let (checked, run) = check_and_audit(session, request, registry, supervisor.clone())?;
    show(&checked, Some(run.record()), args)
}

fn show(
    checked: &CheckedChange,
    audit: Option<&RunRecord>,
    args: &CheckArgs,
) -> Result<CommandOutput> {
    let result = CheckResult::new(checked, audit);
    report_files::write(checked, result.status, args)?;
    let is_success = match result.status {
        CheckStatus::Clean => true,
        // An audit that was asked for and not given is never allowed.
        CheckStatus::Flagged => {
            args.allow_flags
                && result.findings.iter().all(|finding| finding.rule != Rule::AuditMissing)
        }
        CheckStatus::Failed => false,
    };
    let summary = summary::summarize(&result, &acceptances::own_command_line());
    Ok(CommandOutput::new(&result, summary).succeeds_if(is_success))
}
