//! Several models on one goal. Every builder, reviewer and verifier is a supervised run, and only
//! the verifier's PASS makes a branch. `docs/team.md` has the rules.

mod cast;
mod commission;
mod conduct;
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
mod shape;
mod threads;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use countersign_core::budget::Budget;
use countersign_core::registry::{Kind, Registry};
use countersign_core::task::{Grants, TaskFile};
use countersign_core::team::Maker;
use countersign_core::text::{list, name};
use countersign_core::{Code, Error, Result, RunId};
use countersign_ledger::private_dir;
use countersign_run::{
    Context, GroundRequest, Logbook, Progress, Range, Records, Yard, new_id, read_input, resolve,
};
use countersign_workspace::remove_tree;

use conduct::Work;
pub use folder::{
    Unended, is_team, last_outcome, latest, team_of, teams_dir, unended, validate, verifier_dir,
};
pub use inventory::Inventory;
pub use outcome::{Outcome, Status};
use plan::{Plan, Reason};
pub use propose::{Brief, propose};
pub use record::Directions;
use record::{Charter, Event, Memory, entries};
pub use report::{report_file, summary};
use threads::Slots;

const SLOTS: usize = 4;

pub struct Request {
    pub plan: PathBuf,
    pub registry: Registry,
    pub here: PathBuf,
    /// From the command line, and for a plan that sets none.
    pub budgets: [Budget; 2],
    pub grants: Grants,
    pub slots: Option<usize>,
    pub no_sandbox: bool,
}

/// While this lives, no other command can drive the team.
pub struct Team<'a> {
    context: &'a Context,
    charter: Charter,
    inventory: Inventory,
    yard: Yard<'a>,
    book: Mutex<Logbook<Event>>,
    slots: Slots,
}

impl<'a> Team<'a> {
    /// Passes the plan gate. On an error, nothing is left behind and no model was called.
    pub fn form(context: &'a Context, request: Request) -> Result<Self> {
        context.check_halt()?;
        let id = new_id()?;
        let dir = teams_dir(context).join(id.as_str());
        let inventory = Inventory::take(context, &request.registry);
        let formed = draw_up(context, request, &inventory, id.clone(), &dir).and_then(|charter| {
            Logbook::create(
                context,
                &teams_dir(context),
                &id,
                &Event::TeamStarted(Box::new(charter)),
            )
        });
        // The error that matters is the one in hand.
        let book = formed.inspect_err(|_| drop(remove_tree(&dir)))?;
        let team = Self::of(context, book, Some(inventory))?;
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

    pub fn open(context: &'a Context, dir: &Path) -> Result<Self> {
        Self::of(context, Logbook::take(context, dir)?, None)
    }

    fn of(
        context: &'a Context,
        book: Logbook<Event>,
        inventory: Option<Inventory>,
    ) -> Result<Self> {
        let Some(Event::TeamStarted(charter)) = book.events().first() else {
            let message = format!("{} only holds a proposal", book.dir().display());
            return Err(Error::new(
                Code::NoSuchRun,
                message,
                "Start it with `countersign team run PLAN`.",
            ));
        };
        let charter = (**charter).clone();
        let yard = Yard::open(context, charter.ground.clone(), book.dir())?;
        yard.store().clear_locks(book.dir())?;
        // Each call to such a model loads it into memory anew.
        let has_gguf = charter.registry.models.iter().any(|it| it.adapter.kind == Kind::LlamaCpp);
        let slots = Slots::new(charter.plan.slots.unwrap_or(if has_gguf { 1 } else { SLOTS }));
        let inventory = inventory.unwrap_or_else(|| Inventory::take(context, &charter.registry));
        Ok(Self { context, charter, inventory, yard, book: Mutex::new(book), slots })
    }

    pub fn id(&self) -> &RunId {
        &self.charter.team
    }

    pub fn dir(&self) -> PathBuf {
        self.book().dir().to_owned()
    }

    fn book(&self) -> MutexGuard<'_, Logbook<Event>> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn record(&self, event: Event) -> Result<()> {
        self.book().record(event)
    }

    fn say(&self, label: &str, text: String) {
        (self.context.machine.progress)(Progress::Step(label, text));
    }

    fn passed(&self) -> Option<Outcome> {
        Memory(&self.book()).outcome().filter(|it| it.status == Status::Pass).cloned()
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
        given.note = given.note.map(|note| self.context.machine.host.secrets.redact(&note));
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
        let error = self.conduct(&mut work).err();
        let outcome = self.outcome(work, error, started.elapsed().as_millis() as u64);
        let is_the_users = |error: &&Error| match error.code {
            Code::Tampered | Code::InvalidKey | Code::RunBusy => true,
            Code::CommandCannotRun | Code::InvalidInput | Code::NoSandbox => {
                outcome.runs.is_empty()
            }
            _ => false,
        };
        if let Some(error) = outcome.blockers.iter().find(is_the_users) {
            return Err(error.clone());
        }
        let report = self.book().put("the report", report::markdown(&outcome).as_bytes())?;
        self.record(Event::Concluded { outcome: Box::new(outcome.clone()), report })
            .map(|()| outcome)
    }
}

fn draw_up(
    context: &Context,
    request: Request,
    inventory: &Inventory,
    team: RunId,
    dir: &Path,
) -> Result<Charter> {
    let Request {
        plan: file,
        registry,
        here,
        budgets: [given, default],
        grants,
        slots,
        no_sandbox,
    } = request;
    let machine = &context.machine;
    let (mut plan, folder): (Plan, _) = read_input(&file, &machine.limits)?;
    let within = |error: Error| error.within(file.display());
    plan.texts_mut().for_each(|text| *text = machine.host.secrets.redact(text));
    plan.artifact_root = plan.artifact_root.map(|root| resolve(&root, &folder, &machine.host));
    (plan.slots, plan.budget) = (slots.or(plan.slots), given.or(plan.budget).or(default));
    let plan = plan.settled().map_err(within)?;
    let request = GroundRequest {
        task: TaskFile { sandbox: grants, ..plan.task() },
        here,
        range: plan.change.clone().map(|it| Range {
            base: it.base,
            head: it.head,
            exact: false,
            quick: false,
        }),
        // It may hold what only a local model is to see.
        left_out: Vec::from_iter(file.canonicalize()),
        no_sandbox,
    };
    private_dir(dir)?;
    let ground = context.lay_ground(request, &registry, dir)?;
    if ground.finished.as_ref().is_some_and(|change| change.tree == ground.base.tree) {
        return Err(within(Error::invalid(
            "there is no change to verify",
            "Name an earlier `base` under [change], or add a builder.",
        )));
    }
    let author = |id| Ok(Maker { model: registry.get(id)?.clone(), served: Vec::new() });
    let authors =
        plan.change.iter().flat_map(|it| &it.authors).map(author).collect::<Result<Vec<_>>>();
    let verifier = authors
        .and_then(|all| inventory.pin(&plan, &all, ground.task.terms.images.is_some()))
        .map_err(within)?;
    let plan_gate =
        fit::examine(&plan, &Yard::open(context, ground.clone(), dir)?).map_err(within)?;
    Ok(Charter { team, plan, registry, verifier, ground, plan_gate })
}
