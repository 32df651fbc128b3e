//! `halt`: sets, shows and lifts HALT-ALL.

use std::path::PathBuf;

use countersign_core::text::name;
use countersign_core::{Code, Error, Result};
use countersign_session::halt::{Halt, Marker};
use countersign_workflows::backlog::ExitReason;
use jiff::{SignedDuration, Timestamp};

use super::backlog_loop;
use crate::args::{HaltAction, HaltArgs};
use crate::config::Config;
use crate::config::paths::absolute_utf8;
use crate::output::CommandOutput;
use crate::results::backlog_loop::HaltResult;

pub(super) fn halt(config: &Config, args: HaltArgs) -> Result<CommandOutput> {
    let files = match &args.file {
        Some(file) => vec![absolute_utf8(file)?],
        None => marker_files(config),
    };
    let mut archived = Vec::new();
    match (args.action, &args.reason) {
        (None | Some(HaltAction::Set), Some(reason)) => {
            new_marker(config, &args, reason)?.write(&files[0])?;
        }
        (_, Some(_)) => {
            let message = "--reason goes only with `halt set`";
            return Err(Error::new(Code::Usage, message, "Leave it out."));
        }
        (Some(HaltAction::Lift), None) => {
            for file in &files {
                if let Some(archive) = Halt::lift(file)? {
                    archived.push(archive);
                }
            }
        }
        (_, None) => {}
    }
    let halts: Vec<Halt> = files.iter().filter_map(|file| Halt::at(file)).collect();
    let active = halts.iter().any(|halt| halt.active);
    let exit_reason = if active { Some(ExitReason::HaltAll) } else { None };
    let result = HaltResult { exit_reason, active, halts, archived };
    Ok(CommandOutput::new(&result, summarize(&result)))
}

/// The places of the marker: the user's own first, and then those that the loop's policy adds.
fn marker_files(config: &Config) -> Vec<PathBuf> {
    match backlog_loop::open(config) {
        Ok(backlog) => backlog.policy().halt_files.clone(),
        // Setting the marker must work even where the loop's policy is broken.
        Err(error) => {
            tracing::debug!(code = ?error.code, "no loop opens here, so its markers are unknown");
            config.session.halt_files.clone()
        }
    }
}

fn new_marker(config: &Config, args: &HaltArgs, reason: &str) -> Result<Marker> {
    let halted_at = Timestamp::now();
    let mut expires_at = None;
    if let Some(secs) = args.expires {
        let length = SignedDuration::from_secs(secs.try_into().unwrap_or(i64::MAX));
        let too_far = |_| Error::invalid("--expires is too far away", "Leave it out.");
        expires_at = Some(halted_at.checked_add(length).map_err(too_far)?);
    }
    let user = config.session.environment.host.var("USER");
    Ok(Marker {
        schema_version: 1,
        halted_at,
        reason: reason.to_owned(),
        halted_by: user.map(|user| user.to_string_lossy().into_owned()),
        scope: Some(args.scope.unwrap_or_default()),
        expires_at,
        exempt_agents: None,
    })
}

fn summarize(result: &HaltResult) -> String {
    let mut text = String::new();
    for file in &result.archived {
        text += &format!("Lifted, and archived as {}.\n", file.display());
    }
    for halt in &result.halts {
        let state = if halt.active { "is set" } else { "does not apply" };
        let mut extent = name(&halt.scope);
        if let Some(end) = halt.expires_at {
            extent += &format!(", until {}", end.strftime("%F %T UTC"));
        }
        text +=
            &format!("HALT-ALL {state} ({extent}) in {}: {}\n", halt.path.display(), halt.reason);
    }
    if !result.active {
        text += "Nothing is halted.";
    }
    text
}
