//! `action`: a person's authority for an outside action, and the action itself.

use countersign_core::Result;
use countersign_core::action::Authority;

use super::steps::{channel, take};
use crate::args::Action;
use crate::config::Config;
use crate::output::Outcome;

pub(super) fn action(config: &Config, args: Action) -> Result<Outcome> {
    match args {
        Action::Authorize(given) => take(config, given.which.name(), |run| {
            let authority = Authority {
                action: given.action,
                account: given.account,
                content_sha256: given.content,
                note: given.note,
                channel: channel(),
                repeats: Vec::new(),
            };
            run.authorise(authority, given.again)
        }),
        Action::Revoke(which) => take(config, which.name(), |run| run.revoke()),
        Action::Perform(which) => take(config, which.name(), |run| run.perform(channel())),
    }
}
