//! `halt`: sets, shows and lifts HALT-ALL.

use countersign_core::text::name;
use countersign_core::{Code, Error, Result};
use countersign_session::halt::{Halt, Marker};
use countersign_workflows::cycle::ExitReason;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::args::{self, HaltAction};
use crate::config::{Config, usable};
use crate::output::Outcome;

pub(super) fn halt(config: &Config, args: args::Halt) -> Result<Outcome> {
    let files = match &args.file {
        Some(file) => vec![usable(file)?],
        // Setting it must work even where the loop's policy is broken.
        None => super::cycle::open(config)
            .map_or(config.session.halt_files.clone(), |found| found.policy.halt_files),
    };
    let (mut lines, mut archived) = (Vec::new(), Vec::new());
    match (args.action, args.reason) {
        (None | Some(HaltAction::Set), Some(reason)) => {
            let halted_at = Timestamp::now();
            let end = |secs: u64| {
                halted_at
                    .checked_add(SignedDuration::from_secs(secs.try_into().unwrap_or(i64::MAX)))
            };
            let expires_at = args
                .expires
                .map(end)
                .transpose()
                .map_err(|_| Error::invalid("--expires is too far away", "Leave it out."))?;
            let halted_by = config
                .session
                .environment
                .host
                .var("USER")
                .map(|user| user.to_string_lossy().into_owned());
            Marker {
                schema_version: 1,
                halted_at,
                reason,
                halted_by,
                scope: Some(args.scope.unwrap_or_default()),
                expires_at,
                exempt_agents: None,
            }
            .write(&files[0])?;
        }
        (_, Some(_)) => {
            return Err(Error::new(
                Code::Usage,
                "--reason goes only with `halt set`",
                "Leave it out.",
            ));
        }
        (Some(HaltAction::Lift), None) => {
            archived = files
                .iter()
                .filter_map(|file| Halt::lift(file).transpose())
                .collect::<Result<_>>()?;
            lines.extend(
                archived.iter().map(|file| format!("Lifted, and archived as {}.", file.display())),
            );
        }
        _ => {}
    }
    let halts: Vec<Halt> = files.iter().filter_map(|file| Halt::at(file)).collect();
    for halt in &halts {
        let until = halt
            .expires_at
            .map(|end| format!(", until {}", end.strftime("%F %T UTC")))
            .unwrap_or_default();
        let state = if halt.active { "is set" } else { "does not apply" };
        lines.push(format!(
            "HALT-ALL {state} ({}{until}) in {}: {}",
            name(&halt.scope),
            halt.path.display(),
            halt.reason
        ));
    }
    let active = halts.iter().any(|halt| halt.active);
    lines.extend((!active).then(|| "Nothing is halted.".to_owned()));
    let result = json!({"exit_reason": active.then_some(ExitReason::HaltAll), "active": active, "halts": halts, "archived": archived});
    Ok(Outcome::new(true, &result, lines.join("\n")))
}
