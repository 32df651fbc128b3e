//! `status`: shows where work of any kind stands.

use std::path::Path;

use countersign_core::Result;
use countersign_ledger::RecordKind;
use countersign_run::Run;
use countersign_run::records::RunRecord;

use crate::args::RunSelector;
use crate::commands::run::summary::summarize;
use crate::commands::support::find::{find_record, refuse_loop};
use crate::commands::{batch, review, team};
use crate::config::Config;
use crate::output::CommandOutput;
use crate::results::run::RunResult;

pub(crate) fn status(config: &Config, which: &RunSelector) -> Result<CommandOutput> {
    let dir = find_record(config, which.name())?;
    match RecordKind::of(&dir) {
        RecordKind::Run => run_status(config, &dir),
        RecordKind::Review => review::status(config, &dir),
        RecordKind::Team => team::status(config, &dir),
        RecordKind::Loop => Err(refuse_loop(&dir)),
        RecordKind::Campaign => batch::campaign::status(config, Some(&dir)),
    }
}

fn run_status(config: &Config, dir: &Path) -> Result<CommandOutput> {
    let session = &config.session;
    let mut record = RunRecord::inspect(dir, &session.keys)?;
    if record.state().awaits_action() {
        match Run::open(session, dir).and_then(|mut run| run.catch_up()) {
            Ok(_) => record = RunRecord::open(dir, &session.keys)?,
            // The run may be busy, or its project out of reach.
            Err(error) => tracing::debug!(code = ?error.code, "the run is shown as last recorded"),
        }
    }
    let result = RunResult::new(&record, session).with_history(&record);
    Ok(CommandOutput::new(&result, summarize(&result)).succeeds_if(result.is_on_track()))
}
