//! What a person decides about an outside action, and the one time that it is performed.

use countersign_core::action::{ActionOutcome, Authority, Performance, Row};
use countersign_core::event::Event;
use countersign_core::state::Status;
use countersign_core::text::document;
use countersign_core::verdict::Channel;
use countersign_core::{BlobStore, Code, Error, Result};
use countersign_gates::{describe_ending, prepare_action};
use countersign_sandbox::Ending;
use jiff::Timestamp;

use crate::records::repeats::{StartedAction, already_performed, earlier_actions};
use crate::records::validate::Trees;
use crate::run::Run;

/// Below this, an exit code is the program's own. From here on it stands for a signal.
const KILLED: i32 = 128;
/// A shorter value would match ordinary words.
const SHORTEST_SECRET: usize = 8;

impl Run<'_> {
    /// Refuses what another run has already performed, unless the person wants it `again`.
    pub fn authorise(&mut self, mut authority: Authority, again: bool) -> Result<()> {
        self.step(Self::catch_up)?;
        let earlier = earlier_actions(self.session, &self.journal)?;
        if !earlier.is_empty() && !again {
            return Err(already_performed(Code::AuthorityRefused, &earlier));
        }
        authority.repeats = earlier.into_iter().map(|action| action.run).collect();
        self.decide(Event::Authorised(authority))
    }

    pub fn revoke(&mut self) -> Result<()> {
        self.record(Event::Revoked)
    }

    /// Records a person's decision. For an action it is about the content as it stands, and it
    /// may be the last thing that PASS waits for.
    pub(crate) fn decide(&mut self, decision: Event) -> Result<()> {
        self.step(|run| {
            run.catch_up()?;
            run.record(decision)?;
            // Only its team knows whether a run is still wanted, so only the team lands it.
            if run.setup.team.is_some() { Ok(()) } else { run.land_if_passed() }
        })
    }

    /// Records what has happened since the last entry: new content, or a dry run gone stale.
    pub fn catch_up(&mut self) -> Result<()> {
        let state = self.state();
        let has_leaked = state.has_leaked(self.session.keys.key().id());
        if state.awaits_action() && state.can_reread() && !has_leaked {
            self.read_again(false)?;
            self.expire_dry_run()?;
        }
        Ok(())
    }

    pub(crate) fn expire_dry_run(&mut self) -> Result<()> {
        let stands = self.state().rows().is_some_and(|rows| rows.dry_run == Row::Satisfied);
        if stands && self.state().awaits_action() && self.lacks_dry_run() {
            self.record(Event::DryRunExpired)?;
        }
        Ok(())
    }

    /// Whether the content's dry run has failed or is too old.
    pub(crate) fn lacks_dry_run(&self) -> bool {
        let state = self.state();
        let (Some(action), Some(rows), Some(_)) = (state.action(), state.rows(), state.dry_run())
        else {
            return false;
        };
        let gated =
            self.journal.entries().iter().rfind(|entry| matches!(entry.event, Event::Gated(_)));
        let age = gated.map(|entry| jiff::Timestamp::now().duration_since(entry.at).as_secs_f64());
        rows.dry_run == Row::Unresolved
            || age.is_none_or(|age| age > action.dry_run_valid_secs as f64)
    }

    /// Starts the action's command, unless it has ever been started.
    pub fn perform(&mut self, channel: Channel) -> Result<()> {
        let (session, setup, workspace) =
            (self.session, self.setup.clone(), self.workspace.clone());
        let action = setup.task.terms.action.as_ref();
        let action =
            action.ok_or_else(|| self.state().illegal("this run has no outside action"))?;
        if !self.state().awaits_action() {
            return Err(started_before(self.state().action_outcome()));
        }
        self.step(|run| run.catch_up().and_then(|()| run.land_if_passed()))?;
        let state = self.state();
        let is_clear = state.status() == Status::Pass && !state.has_leaked(session.keys.key().id());
        let cleared = state.pass().zip(state.dry_run()).filter(|_| is_clear);
        let (pass, dry_run) = cleared
            .ok_or_else(|| state.illegal("the action needs all four rows, and was not started"))?;
        if let Trees::Unchecked(why) = self.journal.check_trees(session)? {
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
        self.record(Event::ActionStarted { channel })?;
        if !is_first {
            return Err(started_before(ActionOutcome::Unknown));
        }
        announce(&action.command, &format!("to {} on {}", action.name, action.account));
        let output = process.run()?;

        let secrets = action.env.iter().filter_map(|name| workspace.host.var(name)?.to_str());
        let log = (secrets.filter(|secret| secret.len() >= SHORTEST_SECRET))
            .fold(output.stdout.text(), |log, secret| log.replace(secret, "[credential removed]"));
        let log = session.keys.key().redact(&log);
        let outcome = match output.ending {
            Ending::Exited(0) => ActionOutcome::Succeeded,
            Ending::Exited(..=KILLED) => ActionOutcome::Failed,
            _ => ActionOutcome::Unknown,
        };
        let text = format!("`{}` {}", action.command, describe_ending(output.ending, &log));
        let log = self.journal.put("the action's output", log.as_bytes())?;
        self.record(Event::ActionEnded(Performance { outcome, text, log }))?;
        // Only the checkout of the signed tree goes.
        let _ = workspace.discard();
        Ok(())
    }

    /// Marks the action as started, and gives whether this is the run's first start. Refuses if
    /// another run has started the same since the authority was given.
    fn claim_action(&self) -> Result<bool> {
        let keys = &self.session.keys;
        let _lock = keys.lock_action_claims()?;
        let mut earlier = earlier_actions(self.session, &self.journal)?;
        earlier.retain(|action| !action.is_known_to(self.state()));
        if !earlier.is_empty() {
            return Err(already_performed(Code::ActionStarted, &earlier));
        }
        let started = StartedAction::of(&self.journal, Timestamp::now())
            .ok_or_else(|| self.state().illegal("no content has passed the gates"))?;
        keys.claim_action(self.setup.run.as_str(), document(&started).as_bytes())
    }
}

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
