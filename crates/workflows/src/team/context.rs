//! What the steps of an open team share, across the threads that they run on.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use countersign_core::budget::{Budget, Spent};
use countersign_core::{Code, Error, Result, RunId};
use countersign_ledger::Record;
use countersign_run::setup::TeamStores;
use countersign_session::{Progress, Session};

use super::assign::Assigner;
use super::history::TeamHistory;
use super::inventory::Inventory;
use super::plan::Plan;
use super::record::{TeamEvent, TeamState};
use super::resolved_plan::ResolvedPlan;
use super::threads::Slots;

/// An open team's plan, models, git stores and record.
pub(super) struct TeamContext<'a> {
    pub(super) session: &'a Session,
    /// The plan as it was last amended.
    pub(super) resolved: ResolvedPlan,
    pub(super) inventory: Inventory,
    pub(super) stores: TeamStores<'a>,
    pub(super) slots: Slots,
    record: Mutex<Record<TeamState>>,
}

impl<'a> TeamContext<'a> {
    /// Opens the team that `record` holds. `inventory` is loaded here unless the caller has it.
    pub(super) fn open(
        session: &'a Session,
        record: Record<TeamState>,
        inventory: Option<Inventory>,
    ) -> Result<Self> {
        let Some(resolved) = TeamHistory(&record).plans().next_back().cloned() else {
            let message = format!("{} only holds a proposal", record.dir().display());
            let hint = "Start it with `countersign team run PLAN`.";
            return Err(Error::new(Code::NoSuchRun, message, hint));
        };
        let stores = TeamStores::open(session, resolved.shared.clone(), record.dir())?;
        stores.store().clear_locks(record.dir())?;
        let slots = Slots::new(resolved.slot_count());
        let inventory = inventory.unwrap_or_else(|| Inventory::load(session, &resolved.registry));
        Ok(Self { session, resolved, inventory, stores, slots, record: Mutex::new(record) })
    }

    pub(super) fn plan(&self) -> &Plan {
        &self.resolved.plan
    }

    pub(super) fn dir(&self) -> PathBuf {
        self.lock_record().dir().to_owned()
    }

    /// Locks the team's record. The lock is not reentrant and most methods here take it, so drop
    /// the guard before calling them.
    pub(super) fn lock_record(&self) -> MutexGuard<'_, Record<TeamState>> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds `event` to the team's ledger.
    pub(super) fn append(&self, event: TeamEvent) -> Result<()> {
        self.lock_record().add(event)?;
        Ok(())
    }

    /// Shows the user a line of progress.
    pub(super) fn announce(&self, label: &str, text: String) {
        (self.session.environment.progress)(Progress::Step(label, text));
    }

    pub(super) fn assigner(&self) -> Assigner<'_> {
        Assigner {
            resolved: &self.resolved,
            inventory: &self.inventory,
            allows_external: TeamHistory(&self.lock_record()).allows_external(),
        }
    }

    /// The team's budget, as last set by the user, less what all but `run` have spent.
    pub(super) fn budget_for(&self, run: &RunId) -> Budget {
        let record = self.lock_record();
        let history = TeamHistory(&record);
        let mut whole = self.resolved.shared.task.budget;
        for directions in history.directions() {
            whole = directions.budget.or(whole);
        }
        whole.less(history.spent(Some(run)))
    }

    /// The budget for something that has yet to start, or an error if nothing is left.
    pub(super) fn require_budget_for(&self, run: &RunId) -> Result<Budget> {
        let budget = self.budget_for(run);
        budget.allows_more(Spent::default()).map_err(|_| budget_used_up())?;
        Ok(budget)
    }
}

/// The error for a team that has spent its budget. A run's own error would name the wrong command.
pub(super) fn budget_used_up() -> Error {
    let hint =
        "Raise it with `countersign team resume` and --max-cost, --max-tokens or --max-time.";
    Error::new(Code::BudgetExceeded, "the team's budget is used up", hint)
}
