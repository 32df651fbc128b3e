//! `resume`: goes on with work of any kind.

use countersign_core::{Error, Result};
use countersign_ledger::RecordKind;
use countersign_workflows::team::team_of;

use super::support::find::{find_record, refuse_loop};
use super::{batch, run, team};
use crate::args::{BatchRunArgs, ResumeArgs};
use crate::config::Config;
use crate::output::CommandOutput;

pub(super) fn resume(config: &Config, args: &ResumeArgs) -> Result<CommandOutput> {
    let dir = find_record(config, args.which.name())?;
    // A team's run goes on only as part of its team.
    let dir = team_of(&dir).unwrap_or(dir);
    match RecordKind::of(&dir) {
        RecordKind::Run => run::start::resume(config, &dir, args.limits.budget()),
        RecordKind::Team => team::resume(config, &dir, args.limits.budget()),
        RecordKind::Loop => Err(refuse_loop(&dir)),
        RecordKind::Campaign => {
            batch::campaign::run(config, BatchRunArgs { dir: Some(dir), ..BatchRunArgs::default() })
        }
        RecordKind::Review => {
            let message = format!("{} is a review, which cannot be resumed", dir.display());
            Err(Error::invalid(message, "Run `countersign review` on the document again."))
        }
    }
}
