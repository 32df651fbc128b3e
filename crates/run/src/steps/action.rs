//! The steps of an outside action: a person authorises it, and it is performed at most once.
//!
//! An action's start is marked beside the key, and is in the ledger, before its process exists. So
//! a crash can leave its outcome unknown, but cannot make it happen twice.

use countersign_core::action::{Action, ActionOutcome, ActionResult, Authority, PreconditionState};
use countersign_core::channel::Channel;
use countersign_core::event::RunEvent;
use countersign_core::state::RunStatus;
use countersign_core::text::document;
use countersign_core::{BlobStore, Code, Error, Result};
use countersign_gates::{describe_ending, prepare_action};
use countersign_sandbox::{Ending, Output};
use jiff::Timestamp;

use crate::records::earlier_actions::{StartedAction, already_performed, earlier_actions};
use crate::records::validate::{StoreCheck, check_store};
use crate::run::Run;

/// An exit code up to this is the program's own. A higher one stands for a signal.
const MAX_OWN_EXIT_CODE: i32 = 128;
/// A shorter credential is not removed from the log, since it would match ordinary words.
const MIN_SECRET_BYTES: usize = 8;

impl Run<'_> {
    /// Records a person's authority for the action. It is refused if another run has already
    /// performed the same, unless the person wants it `again`.
    pub fn authorise(&mut self, mut authority: Authority, again: bool) -> Result<()> {
        self.step(Self::catch_up)?;
        let earlier = earlier_actions(self.session, &self.record)?;
        if !earlier.is_empty() && !again {
            return Err(already_performed(Code::AuthorityRefused, &earlier));
        }
        authority.repeats = earlier.into_iter().map(|action| action.run).collect();
        self.record_decision(RunEvent::Authorised(authority))
    }

    /// Withdraws the authority for the action.
    pub fn revoke(&mut self) -> Result<()> {
        self.append(RunEvent::Revoked)
    }

    /// Records what has happened since the last entry: new content, or a dry run gone stale.
    pub fn catch_up(&mut self) -> Result<()> {
        let state = self.state();
        if state.awaits_action() && state.can_reread() && !self.has_leaked_current_key() {
            self.reread_if_changed()?;
            self.expire_dry_run()?;
        }
        Ok(())
    }

    /// Records that a dry run which had passed has become too old, if it has.
    pub(super) fn expire_dry_run(&mut self) -> Result<()> {
        let had_passed = self
            .state()
            .preconditions()
            .is_some_and(|rows| rows.dry_run == PreconditionState::Satisfied);
        if had_passed && self.state().awaits_action() && self.needs_new_dry_run() {
            self.append(RunEvent::DryRunExpired)?;
        }
        Ok(())
    }

    /// Whether the content's dry run has failed or is too old.
    pub(crate) fn needs_new_dry_run(&self) -> bool {
        let state = self.state();
        let (Some(action), Some(rows), Some(_)) =
            (state.action(), state.preconditions(), state.dry_run())
        else {
            return false;
        };
        if rows.dry_run == PreconditionState::Unresolved {
            return true;
        }
        let mut entries = self.record.entries().iter();
        let Some(gated) = entries.rfind(|entry| matches!(entry.event, RunEvent::Gated(_))) else {
            return true;
        };
        Timestamp::now().duration_since(gated.at).as_secs_f64() > action.dry_run_valid_secs as f64
    }

    /// Starts the action's command, unless it has ever been started.
    pub fn perform(&mut self, channel: Channel) -> Result<()> {
        let session = self.session;
        let setup = self.setup.clone();
        let workspace = self.workspace.clone();
        let action = setup.task.settings.action.as_ref();
        let action =
            action.ok_or_else(|| self.state().illegal_step("this run has no outside action"))?;
        if !self.state().awaits_action() {
            return Err(started_before(self.state().action_outcome()));
        }
        self.step(|run| {
            run.catch_up()?;
            run.land_if_passed()
        })?;
        let state = self.state();
        let may_start = state.status() == RunStatus::Pass && !self.has_leaked_current_key();
        let (pass, dry_run) = match (state.pass(), state.dry_run()) {
            (Some(pass), Some(dry_run)) if may_start => (pass, dry_run),
            _ => {
                return Err(
                    state.illegal_step("the action needs all four rows, and was not started")
                );
            }
        };
        if let StoreCheck::Impossible(why) = check_store(session, &self.record)? {
            return Err(Error::new(Code::Git, why, "Put the repository back, then try again."));
        }

        let announce = |command: &_, purpose: &_| session.environment.announce(command, purpose);
        let executor = workspace.executor(&announce)?;
        let process = prepare_action(
            &executor,
            action,
            &pass.subject().tree,
            &dry_run.content_sha256,
            &setup.baseline,
        )?;
        let process = process.env("COUNTERSIGN_RUN", setup.run.as_str());
        // A key that cannot sign the next entry must not use up the one start.
        session.keys.can_sign()?;
        let is_first = self.claim_action()?;
        self.append(RunEvent::ActionStarted { channel })?;
        if !is_first {
            return Err(started_before(ActionOutcome::Unknown));
        }
        announce(&action.command, &format!("to {} on {}", action.name, action.account));
        let output = process.run()?;

        let performance = describe_performance(self, action, &output)?;
        self.append(RunEvent::ActionEnded(performance))?;
        workspace.remove_copies();
        Ok(())
    }

    /// Marks the action as started, and returns whether this is the run's first start. Refuses if
    /// another run has started the same since the authority was given.
    fn claim_action(&self) -> Result<bool> {
        let keys = &self.session.keys;
        let _lock = keys.lock_action_claims()?;
        let mut earlier = earlier_actions(self.session, &self.record)?;
        earlier.retain(|action| !action.is_known_to(self.state()));
        if !earlier.is_empty() {
            return Err(already_performed(Code::ActionStarted, &earlier));
        }
        let started = StartedAction::of(&self.record, Timestamp::now())
            .ok_or_else(|| self.state().illegal_step("no content has passed the gates"))?;
        keys.claim_action(self.setup.run.as_str(), document(&started).as_bytes())
    }
}

/// Says how the action's command ended, and stores its output without any credential.
fn describe_performance(run: &Run, action: &Action, output: &Output) -> Result<ActionResult> {
    let mut log = output.stdout.text();
    for name in &action.env {
        if let Some(secret) = run.workspace.host.var(name).and_then(|value| value.to_str())
            && secret.len() >= MIN_SECRET_BYTES
        {
            log = log.replace(secret, "[credential removed]");
        }
    }
    let log = run.session.keys.key().redact(&log);
    let outcome = match output.ending {
        Ending::Exited(0) => ActionOutcome::Succeeded,
        Ending::Exited(..=MAX_OWN_EXIT_CODE) => ActionOutcome::Failed,
        _ => ActionOutcome::Unknown,
    };
    let text = format!("`{}` {}", action.command, describe_ending(output.ending, &log));
    let log = run.record.put("the action's output", log.as_bytes())?;
    Ok(ActionResult { outcome, text, log })
}

/// The refusal to start an action for a second time.
fn started_before(outcome: ActionOutcome) -> Error {
    let (message, hint) = match outcome {
        ActionOutcome::Succeeded => ("the action has been performed", "There is nothing to do."),
        ActionOutcome::Failed => (
            "the action was started, and failed",
            "It may have done a part of its work. Look at the account before you start a new run.",
        ),
        _ => (
            "the action was started, and its outcome is unknown",
            "Look at the account. If nothing happened there, start a new run.",
        ),
    };
    Error::new(Code::ActionStarted, format!("{message}; it is never repeated"), hint)
}
