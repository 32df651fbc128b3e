//! What a command can do with a team: start it, open it, amend it, direct it and let it work.

use std::path::{Path, PathBuf};
use std::time::Instant;

use countersign_core::text::{list, name};
use countersign_core::{BlobStore, Code, Error, Result, RunId};
use countersign_ledger::{Record, RecordKind};
use countersign_report::markdown::{self, Layout};
use countersign_session::records::create_record;
use countersign_session::{Session, new_id};
use countersign_workspace::remove_tree;

use super::amend::amend_plan;
use super::conclude::conclude;
use super::context::TeamContext;
use super::history::TeamHistory;
use super::inventory::Inventory;
use super::objections::restore_disputes;
use super::outcome::{TeamOutcome, TeamStatus};
use super::plan::Reason;
use super::progress::TeamProgress;
use super::record::{Directions, TeamEvent};
use super::report::{RunEvidence, page};
use super::resolved_plan::{TeamRequest, resolve_plan};
use super::schedule::run_steps;

/// After one of these errors the record cannot be trusted or is in use, so no outcome is stored.
const UNRECORDED_ERRORS: &[Code] = &[Code::Tampered, Code::InvalidKey, Code::RunBusy];

/// If no run has got anywhere, one of these errors is reported as invalid input, not as BLOCKED.
const INPUT_ERRORS: &[Code] = &[Code::CommandCannotRun, Code::InvalidInput, Code::NoSandbox];

/// An open team. It holds the lock of its record, so no other command can drive the team.
pub struct Team<'a> {
    context: TeamContext<'a>,
}

impl<'a> Team<'a> {
    /// Creates a team from a plan that passes the plan gate. On an error, nothing is left behind
    /// and no model was called.
    pub fn form(session: &'a Session, request: TeamRequest) -> Result<Self> {
        session.check_halt()?;
        let id = new_id()?;
        let dir = session.index().dir(RecordKind::Team, &id);
        let inventory = Inventory::load(session, &request.registry);
        let resolved = resolve_plan(session, request, &inventory, id.clone(), &dir);
        let created = resolved.and_then(|resolved| {
            let first = TeamEvent::TeamStarted(Box::new(resolved));
            create_record(session, RecordKind::Team, &id, &first)
        });
        if created.is_err()
            && let Err(error) = remove_tree(&dir)
        {
            tracing::debug!(?dir, code = ?error.code, "could not remove a refused team's folder");
        }
        let team = Self { context: TeamContext::open(session, created?, Some(inventory))? };
        team.announce_plan();
        Ok(team)
    }

    /// Opens the team in `dir`, to resume it.
    pub fn open(session: &'a Session, dir: &Path) -> Result<Self> {
        let record = Record::open_locked(dir, &session.keys)?;
        Ok(Self { context: TeamContext::open(session, record, None)? })
    }

    pub fn id(&self) -> &RunId {
        &self.context.resolved.team
    }

    pub fn dir(&self) -> PathBuf {
        self.context.dir()
    }

    /// Replaces the team's plan with the one in `file`. A step that is the same stays done.
    pub fn amend(&mut self, file: &Path) -> Result<()> {
        if self.passed_outcome().is_some() {
            let hint = "Start another with `countersign team run`.";
            return Err(Error::invalid("this team has passed, and its plan is final", hint));
        }
        amend_plan(&mut self.context, file)
    }

    /// Records what the user has given on resuming, unless that is nothing or the team has passed.
    pub fn direct(&self, mut directions: Directions) -> Result<()> {
        directions.budget.check()?;
        self.require_known_objections(&directions.overrule)?;
        let environment = &self.context.session.environment;
        if directions.note.is_some() && self.context.plan().has_local_part() {
            environment
                .warn("Some of this work is local-only, so only local models get the note.".into());
        }
        directions.note = directions.note.map(|note| environment.host.secrets.redact(&note));
        if directions.is_empty() || self.passed_outcome().is_some() {
            return Ok(());
        }
        self.context.append(TeamEvent::Directed(directions))
    }

    /// Takes the team as far as it can go. Whatever has been done before is not done again.
    pub fn work(&self) -> Result<TeamOutcome> {
        if let Some(outcome) = self.passed_outcome() {
            return Ok(outcome);
        }
        let team = &self.context;
        let started = Instant::now();
        let mut progress = TeamProgress::default();
        let stopped_by = run_steps(team, &mut progress).err();
        restore_disputes(team, &mut progress);
        let elapsed = started.elapsed();
        let outcome = conclude(
            &team.resolved,
            &TeamHistory(&team.lock_record()),
            &progress,
            stopped_by,
            elapsed,
        );
        if let Some(error) = find_blocker(&outcome, UNRECORDED_ERRORS) {
            return Err(error);
        }

        let report = markdown::render(&page(&outcome, RunEvidence::default()), Layout::Document);
        let report = team.lock_record().put("the report", report.as_bytes())?;
        team.append(TeamEvent::Concluded { outcome: Box::new(outcome.clone()), report })?;
        if outcome.runs.is_empty()
            && let Some(error) = find_blocker(&outcome, INPUT_ERRORS)
        {
            return Err(error);
        }
        Ok(outcome)
    }

    /// Tells the user who verifies the team, and what the plan gate could not verify.
    fn announce_plan(&self) {
        let resolved = &self.context.resolved;
        let reason = match resolved.plan.reason() {
            Reason::None => "there is no reason for more than one worker".to_owned(),
            reason => format!("its reason is `{}`", name(&reason)),
        };
        let text = format!("{}, verified by {}; {reason}", resolved.team, resolved.verifier);
        self.context.announce("team", text);

        let mut text = "passed, with these not verified:".to_owned();
        for row in resolved.plan_gate.iter().filter(|row| !row.verified) {
            text += &format!("\n{}: {}", name(&row.topic), row.text);
        }
        self.context.announce("plan gate", text);
    }

    fn passed_outcome(&self) -> Option<TeamOutcome> {
        let record = self.context.lock_record();
        TeamHistory(&record).outcome().filter(|outcome| outcome.status == TeamStatus::Pass).cloned()
    }

    fn require_known_objections(&self, ids: &[String]) -> Result<()> {
        let record = self.context.lock_record();
        let known: Vec<_> = TeamHistory(&record).disputes().map(|dispute| &dispute.id).collect();
        let Some(unknown) = ids.iter().find(|id| !known.contains(id)) else {
            return Ok(());
        };
        let hint = if known.is_empty() {
            "It has none.".to_owned()
        } else {
            format!("It has: {}.", list(&known, 20))
        };
        Err(Error::invalid(format!("this team has no objection `{unknown}`"), hint))
    }
}

fn find_blocker(outcome: &TeamOutcome, codes: &[Code]) -> Option<Error> {
    outcome.blockers.iter().find(|blocker| codes.contains(&blocker.code)).cloned()
}
