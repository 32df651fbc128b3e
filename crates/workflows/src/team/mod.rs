//! Several models on one goal. Every builder, reviewer and verifier is a supervised run, and only
//! the verifier's PASS makes a branch. `docs/team.md` has the rules.

mod assign;
mod charter;
mod collapse;
mod commission;
mod digests;
mod dispute;
mod fit;
mod folder;
mod handoff;
mod inventory;
mod judge;
mod order;
mod outcome;
mod plan;
mod propose;
mod ran;
mod record;
mod report;
mod schedule;
mod shape;
mod threads;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use charter::{ResolvedPlan, resolve_plan};
use countersign_core::budget::Budget;
use countersign_core::registry::Registry;
use countersign_core::task::Grants;
use countersign_core::text::{list, name};
use countersign_core::{BlobStore, Code, Error, Result, RunId};
use countersign_ledger::{Record, RecordKind};
use countersign_report::markdown::{self, Layout};
use countersign_run::setup::TeamStores;
use countersign_session::records::create_record;
use countersign_session::{Progress, Session, new_id};
use countersign_workspace::remove_tree;
use record::{Event, TeamHistory, TeamState, entries};
use schedule::Work;
use threads::Slots;

pub use folder::{Unended, last_outcome, run_dir, team_of, unended, validate, verifier_dir};
pub use inventory::{Inventory, Member};
pub use outcome::{Outcome, Status};
pub use plan::{Plan, Reason};
pub use propose::{Brief, Proposal, propose};
pub use record::Directions;
pub use report::{RunEvidence, page, report_file, summary};

pub struct Request {
    pub plan: PathBuf,
    pub registry: Registry,
    pub here: PathBuf,
    /// From the command line, and for a plan that sets none.
    pub budgets: [Budget; 2],
    pub grants: Grants,
    pub slots: Option<usize>,
    pub no_sandbox: bool,
    pub no_tests: bool,
}

/// While this lives, no other command can drive the team.
pub struct Team<'a> {
    session: &'a Session,
    charter: ResolvedPlan,
    inventory: Inventory,
    stores: TeamStores<'a>,
    book: Mutex<Record<TeamState>>,
    slots: Slots,
}

impl<'a> Team<'a> {
    /// Passes the plan gate. On an error, nothing is left behind and no model was called.
    pub fn form(session: &'a Session, request: Request) -> Result<Self> {
        session.check_halt()?;
        let id = new_id()?;
        let dir = session.index().dir(RecordKind::Team, &id);
        let inventory = Inventory::take(session, &request.registry);
        let formed =
            resolve_plan(session, request, &inventory, id.clone(), &dir).and_then(|charter| {
                create_record(
                    session,
                    RecordKind::Team,
                    &id,
                    &Event::TeamStarted(Box::new(charter)),
                )
            });
        // The error that matters is the one in hand.
        let book = formed.inspect_err(|_| drop(remove_tree(&dir)))?;
        let team = Self::of(session, book, Some(inventory))?;
        let (plan, marked) =
            (&team.charter.plan, team.charter.plan_gate.iter().filter(|it| !it.verified));
        let reason = match plan.reason() {
            Reason::None => "there is no reason for more than one worker".to_owned(),
            reason => format!("its reason is `{}`", name(&reason)),
        };
        team.say("team", format!("{id}, verified by {}; {reason}", team.charter.verifier));
        let marked = marked.map(|row| format!("\n{}: {}", name(&row.topic), row.text));
        team.say(
            "plan gate",
            format!("passed, with these not verified:{}", marked.collect::<String>()),
        );
        Ok(team)
    }

    pub fn open(session: &'a Session, dir: &Path) -> Result<Self> {
        Self::of(session, Record::open_locked(dir, &session.keys)?, None)
    }

    fn of(
        session: &'a Session,
        book: Record<TeamState>,
        inventory: Option<Inventory>,
    ) -> Result<Self> {
        let Some(Event::TeamStarted(charter)) = book.events().next() else {
            let message = format!("{} only holds a proposal", book.dir().display());
            return Err(Error::new(
                Code::NoSuchRun,
                message,
                "Start it with `countersign team run PLAN`.",
            ));
        };
        let charter =
            (**entries!(book, Event::Amended(it) => it).next_back().unwrap_or(charter)).clone();
        let stores = TeamStores::open(session, charter.ground.clone(), book.dir())?;
        stores.store().clear_locks(book.dir())?;
        let slots = charter.slots();
        let inventory = inventory.unwrap_or_else(|| Inventory::take(session, &charter.registry));
        Ok(Self { session, charter, inventory, stores, book: Mutex::new(book), slots })
    }

    pub fn id(&self) -> &RunId {
        &self.charter.team
    }

    pub fn dir(&self) -> PathBuf {
        self.book().dir().to_owned()
    }

    fn book(&self) -> MutexGuard<'_, Record<TeamState>> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, event: Event) -> Result<()> {
        self.book().add(event)?;
        Ok(())
    }

    fn say(&self, label: &str, text: String) {
        (self.session.environment.progress)(Progress::Step(label, text));
    }

    fn passed(&self) -> Option<Outcome> {
        TeamHistory(&self.book()).outcome().filter(|it| it.status == Status::Pass).cloned()
    }

    pub fn direct(&self, mut given: Directions) -> Result<()> {
        given.budget.check()?;
        let known: Vec<_> = entries!(self.book(), Event::Settled(it) => it.id.clone()).collect();
        if let Some(id) = given.overrule.iter().find(|id| !known.contains(id)) {
            let hint = if known.is_empty() {
                "It has none.".into()
            } else {
                format!("It has: {}.", list(&known, 20))
            };
            return Err(Error::invalid(format!("this team has no objection `{id}`"), hint));
        }
        if given.note.is_some() && self.charter.plan.has_local_part() {
            self.session
                .environment
                .warn("Some of this work is local-only, so only local models get the note.".into());
        }
        given.note = given.note.map(|note| self.session.environment.host.secrets.redact(&note));
        let is_empty = !given.allow_external
            && given.overrule.is_empty()
            && given.note.is_none()
            && given.budget.is_unset();
        if is_empty || self.passed().is_some() {
            Ok(())
        } else {
            self.record(Event::Directed(given))
        }
    }

    /// Goes as far as it can. Whatever has been done before is not done again.
    pub fn work(&self) -> Result<Outcome> {
        if let Some(outcome) = self.passed() {
            return Ok(outcome);
        }
        let (started, mut work) = (Instant::now(), Work::default());
        let error = self.schedule(&mut work).err();
        self.recall_disputes(&mut work);
        let outcome = self.outcome(work, error, started.elapsed().as_millis() as u64);
        let find =
            |codes: &[Code]| outcome.blockers.iter().find(|it| codes.contains(&it.code)).cloned();
        if let Some(error) = find(&[Code::Tampered, Code::InvalidKey, Code::RunBusy]) {
            return Err(error);
        }
        let report = markdown::render(&page(&outcome, RunEvidence::default()), Layout::Document);
        let report = self.book().put("the report", report.as_bytes())?;
        self.record(Event::Concluded { outcome: Box::new(outcome.clone()), report })?;
        let bad_input = find(&[Code::CommandCannotRun, Code::InvalidInput, Code::NoSandbox]);
        bad_input.filter(|_| outcome.runs.is_empty()).map_or(Ok(outcome), Err)
    }
}
