//! Finds the runs that have already performed an outside action with this account and content.

use std::path::{Path, PathBuf};

use countersign_core::action::ActionOutcome;
use countersign_core::event::RunEvent;
use countersign_core::state::RunState;
use countersign_core::text::{in_words, list};
use countersign_core::{Code, Digest, Error, Oid, Result, RunId};
use countersign_ledger::ActionClaim;
use countersign_session::Session;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::records::run_record::RunRecord;
use crate::records::validate::recorded_manifest;

/// What is kept beside the key when an action starts, so that it outlasts the run's folder.
#[derive(Serialize, Deserialize)]
pub(crate) struct StartedAction {
    run_dir: PathBuf,
    at: Timestamp,
    account: String,
    tree: Oid,
    /// The digest of the changed files' paths and contents. `None` if the change only removes.
    changed_files: Option<Digest>,
}

impl StartedAction {
    /// Describes the run's action, if it has one whose content has passed the gates.
    pub(crate) fn of(record: &RunRecord, at: Timestamp) -> Option<Self> {
        let state = record.state();
        state.dry_run()?;
        let report = state.verdict_inputs().ok()?.report;
        Some(Self {
            run_dir: record.dir().to_owned(),
            at,
            account: state.action()?.account.clone(),
            tree: report.subject.tree.clone(),
            changed_files: recorded_manifest(report)
                .filter(|digest| **digest != Digest::of(""))
                .cloned(),
        })
    }

    /// Whether both do the same on one account. The content's hash is not compared, since any
    /// unrelated commit between two runs changes it.
    fn is_same_as(&self, other: &Self) -> bool {
        let has_same_files =
            self.changed_files.is_some() && self.changed_files == other.changed_files;
        self.account.trim().eq_ignore_ascii_case(other.account.trim())
            && (self.tree == other.tree || has_same_files)
    }
}

/// Another run's start of the same action.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct EarlierAction {
    pub run: RunId,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub outcome: ActionOutcome,
}

impl EarlierAction {
    /// Whether the run's authority was given in the knowledge of this one.
    pub fn is_known_to(&self, state: &RunState) -> bool {
        state.authority().is_some_and(|authority| authority.repeats.contains(&self.run))
    }
}

impl std::fmt::Display for EarlierAction {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let at = self.at.strftime("%Y-%m-%dT%H:%M:%SZ");
        write!(out, "run {} at {at} (outcome: {})", self.run, in_words(&self.outcome))
    }
}

/// The refusal to repeat `earlier` unasked.
pub(crate) fn already_performed(code: Code, earlier: &[EarlierAction]) -> Error {
    Error::new(
        code,
        format!("this content was already performed on this account, by {}", list(earlier, 10)),
        "Look at the account. To do it once more, run `countersign action authorize` with --again.",
    )
}

/// The other runs on this machine that have started the action which `record` waits to perform.
pub fn earlier_actions(session: &Session, record: &RunRecord) -> Result<Vec<EarlierAction>> {
    let state = record.state();
    let own = match StartedAction::of(record, Timestamp::now()) {
        Some(own) if state.awaits_action() => own,
        _ => return Ok(Vec::new()),
    };
    let mut earlier = Vec::new();
    for claim in session.keys.action_claims()? {
        if claim.ledger == state.setup().run.as_str() {
            continue;
        }
        if let Some(started) = started_action(session, &claim)?
            && started.is_same_as(&own)
        {
            let outcome = outcome_in(session, &started.run_dir);
            earlier.push(EarlierAction { run: claim.ledger.parse()?, at: started.at, outcome });
        }
    }
    Ok(earlier)
}

/// What the claimed action was, if that can still be found out.
fn started_action(session: &Session, claim: &ActionClaim) -> Result<Option<StartedAction>> {
    if let Some(description) = &claim.description {
        return serde_json::from_slice(description).map(Some).map_err(|error| {
            Error::invalid(
                format!("the record of the action of run {} is damaged: {error}", claim.ledger),
                format!("Remove its description.json, under {}.", session.keys.dir().display()),
            )
        });
    }
    // The claim has no description, so only the run's own ledger can tell.
    let Ok(record) = RunRecord::open(&session.runs_dir.join(&claim.ledger), &session.keys) else {
        tracing::debug!(run = claim.ledger, "an earlier action is unknown: its run does not open");
        return Ok(None);
    };
    let entries = record.entries();
    let start = entries.iter().find(|entry| matches!(entry.event, RunEvent::ActionStarted { .. }));
    Ok(start.or(entries.last()).and_then(|entry| StartedAction::of(&record, entry.at)))
}

/// The outcome of the action that the run has claimed. Without a recorded end, it is unknown.
fn outcome_in(session: &Session, run_dir: &Path) -> ActionOutcome {
    let record = RunRecord::open(run_dir, &session.keys);
    let end = record.as_ref().ok().and_then(|record| record.state().action_result());
    end.map_or(ActionOutcome::Unknown, |end| end.outcome)
}
