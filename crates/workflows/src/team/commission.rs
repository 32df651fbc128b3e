//! Carries out one order: takes up its run, tries again, or gives it to another model.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::budget::Budget;
use countersign_core::flag::FlagAcceptance;
use countersign_core::team::{Part, TeamRole};
use countersign_core::text::shorten;
use countersign_core::{BlobStore, Code, Error, ModelId, Result, RunId};
use countersign_ledger::LEDGER;
use countersign_run::Run;
use countersign_run::setup::{RunSpec, Work};
use countersign_session::new_id;
use countersign_workspace::remove_tree;

use super::Team;
use super::order::WorkItem;
use super::ran::{Ending, Patch, StepResult};
use super::record::{Event, Reassignment, TeamHistory};

const STEP_RETRIES: usize = 1;

impl Team<'_> {
    /// A builder's run comes back only if it has passed. A check comes back if it has passed, has
    /// failed its gates or has objected.
    pub(super) fn carry_out(&self, mut order: WorkItem) -> Result<StepResult> {
        if let Some(ran) = self.standing_objection(&order) {
            return Ok(ran);
        }
        self.slots.within(|| {
            let mut last = self.take_up(&order)?;
            loop {
                if let Some(ran) = &last {
                    match (ran.status, &ran.absent) {
                        (Ending::Passed, _) => return Ok(ran.clone()),
                        (Ending::Stalled, _) if ran.obstacle().code == Code::BudgetExceeded => {
                            return Err(self.used_up());
                        }
                        (Ending::Stalled, None) => return Err(ran.obstacle()),
                        (Ending::Stalled, Some(absent)) => {
                            order
                                .need
                                .barred
                                .insert(absent.clone(), shorten(&ran.obstacle().message, 300));
                        }
                        _ if self.may_try_again(&order, ran) => {
                            self.say("retry", ran.obstacle().message)
                        }
                        (Ending::GatesFailed | Ending::Objected, _) if order.finished.is_some() => {
                            return Ok(ran.clone());
                        }
                        _ => return Err(ran.obstacle()),
                    }
                }
                let stalled = last.as_ref().filter(|ran| ran.status == Ending::Stalled);
                // With nobody to take its place, a resume goes on with the stalled run.
                let commission = self
                    .commission(&order, stalled)
                    .map_err(|error| stalled.map_or(error, StepResult::obstacle))?;
                let (step, run) = (order.name.clone(), commission.id.clone());
                self.record(Event::Commissioned { order: order.digest(), step, run })?;
                last = Some(self.drive(self.stores.start(commission)?)?);
            }
        })
    }

    /// The verifier's REVISE of these very files, which no amendment of the plan takes back.
    fn standing_objection(&self, order: &WorkItem) -> Option<StepResult> {
        let book = self.book();
        // The verifier may only have upheld what the user has overruled since.
        let overrules =
            |event: &&Event| matches!(event, Event::Directed(it) if !it.overrule.is_empty());
        let mut since = book.events().rev().take_while(|event| !overrules(event));
        since.find_map(|event| match event {
            Event::Stopped(ran)
                if (ran.role, order.duty) == (TeamRole::Verifier, TeamRole::Verifier) =>
            {
                (ran.status == Ending::Objected && ran.tree == order.finished)
                    .then(|| (**ran).clone())
            }
            _ => None,
        })
    }

    /// Goes on with the latest run of `order` that got as far as its ledger.
    fn take_up(&self, order: &WorkItem) -> Result<Option<StepResult>> {
        let runs = TeamHistory(&self.book()).runs_for(&order.digest());
        for id in runs.iter().rev() {
            let dir = super::run_dir(self.session, &self.dir(), id);
            if !dir.join(LEDGER).exists() && !TeamHistory(&self.book()).runs().contains_key(id) {
                remove_tree(&dir)?;
                continue;
            }
            let mut run = Run::open(self.session, &dir)?;
            run.set_budget(self.budget_for(id))?;
            return self.drive(run).map(Some);
        }
        Ok(None)
    }

    fn failures(&self, order: &WorkItem) -> Vec<StepResult> {
        let book = self.book();
        let (ids, runs) = (TeamHistory(&book).runs_for(&order.digest()), TeamHistory(&book).runs());
        let ended =
            ids.iter().filter_map(|id| runs.get(id)).filter(|ran| ran.status != Ending::Stalled);
        ended.map(|ran| (*ran).clone()).collect()
    }

    /// A REVISE is never asked for again. What else stopped the team may have been mended since.
    fn may_try_again(&self, order: &WorkItem, ran: &StepResult) -> bool {
        let (failures, book) = (self.failures(order), self.book());
        let memory = TeamHistory(&book);
        if order.finished.is_none() {
            let tries = failures.iter().filter(|it| memory.is_of_this_round(&it.run)).count();
            return tries <= self.charter.plan.max_step_retries.unwrap_or(STEP_RETRIES);
        }
        let latest = memory.runs().into_values().rfind(|it| it.step == ran.step);
        ran.status != Ending::Objected
            && !memory.is_of_this_round(&ran.run)
            && latest.is_some_and(|it| it.run == ran.run)
    }

    /// What the rest of the team has left.
    pub(super) fn budget_for(&self, run: &RunId) -> Budget {
        let book = self.book();
        let raised = TeamHistory(&book).directions().map(|given| given.budget);
        let whole = raised.fold(self.charter.ground.task.budget, |old, new| new.or(old));
        whole.less(TeamHistory(&book).spent(Some(run)))
    }

    fn commission(&self, order: &WorkItem, stalled: Option<&StepResult>) -> Result<RunSpec> {
        // Work that only lacks its audit is not done again.
        let unaudited = stalled.filter(|ran| ran.absent.as_ref() == Some(&ran.supervisor));
        let finished = order.finished.clone().or(unaudited.and_then(|ran| ran.tree.clone()));
        let (work, worker, builders) = match finished {
            Some(tree) => (
                Work::Finished(tree),
                None,
                unaudited.map_or_else(|| order.builders(), |ran| ran.builders.clone()),
            ),
            None => {
                let worker = self.builders(order)?[0];
                (
                    Work::By(Box::new(worker.clone())),
                    Some(worker),
                    BTreeMap::from([(worker.id.clone(), Vec::new())]),
                )
            }
        };
        let makers = self.makers(&builders)?;
        let supervisor = self.supervisor(order, &makers)?;
        let taker = worker.unwrap_or(supervisor);
        let expected = order
            .need
            .first_choice
            .as_ref()
            .filter(|_| order.is_named || order.duty == TeamRole::Verifier);
        if let Some(from) =
            stalled.map_or(expected, |ran| ran.absent.as_ref()).filter(|id| **id != taker.id)
        {
            self.reassign(order, from, &taker.id)?;
        }
        let failures = self.failures(order);
        let before_recasting = self.failures(&WorkItem { recast: None, ..order.clone() });
        let rejected = failures.iter().chain(&before_recasting).flat_map(|ran| &ran.rejected);
        let part = Part {
            team: self.charter.team.clone(),
            step: order.name.clone(),
            duty: order.duty,
            must_mend: order.must_mend,
            must_pass: order.must_pass.clone(),
            rejected: Vec::from_iter(BTreeSet::from_iter(rejected.cloned())),
            makers: if worker.is_some() { Vec::new() } else { makers },
            is_built_here: self.charter.ground.finished.is_none(),
            work: worker.map(|it| self.handoff_to_build(order, it, failures.last())).transpose()?,
            audit: self.handoff(order, supervisor)?,
            flag_acceptances: self.flag_acceptances_for(order),
        };
        let (id, mut task) = (new_id()?, order.task.clone());
        task.budget = self.budget_for(&id);
        task.budget.allows_more(Default::default()).map_err(|_| self.used_up())?;
        Ok(RunSpec {
            id,
            task,
            start: order.start.clone(),
            work,
            supervisor: supervisor.clone(),
            part,
        })
    }

    /// What a person has accepted on the tree that `order` checks, so that they are not asked twice.
    fn flag_acceptances_for(&self, order: &WorkItem) -> Vec<FlagAcceptance> {
        let book = self.book();
        let mut acceptances = Vec::new();
        for acceptance in
            TeamHistory(&book).runs().into_values().flat_map(|ran| &ran.flag_acceptances)
        {
            if order.finished.as_ref() == Some(&acceptance.tree)
                && !acceptances.contains(acceptance)
            {
                acceptances.push(acceptance.clone());
            }
        }
        acceptances
    }

    pub(super) fn used_up(&self) -> Error {
        let hint =
            "Raise it with `countersign team resume` and --max-cost, --max-tokens or --max-time.";
        Error::new(Code::BudgetExceeded, "the team's budget is used up", hint)
    }

    pub(super) fn reassign(&self, order: &WorkItem, from: &ModelId, to: &ModelId) -> Result<()> {
        let known = || self.inventory.members.iter().find(|it| it.id == *from)?.unavailable.clone();
        let why = order
            .need
            .barred
            .get(from)
            .cloned()
            .or_else(known)
            .unwrap_or("it may not take this step".into());
        self.say("reassigned", format!("from {from} to {to}: {why}"));
        let (step, from, to) = (order.name.clone(), from.clone(), to.clone());
        self.record(Event::Reassigned(Reassignment { step, from, to, why }))
    }

    fn drive(&self, mut run: Run) -> Result<StepResult> {
        run.drive()?;
        let (journal, mut ran) = (run.journal(), StepResult::of(self.session, run.state())?);
        if ran.role == TeamRole::Builder {
            self.stores.adopt(journal)?;
        }
        if let Some(pass) = run
            .state()
            .pass()
            .filter(|_| matches!(ran.role, TeamRole::Builder | TeamRole::Verifier))
        {
            let diff = journal.get(&run.state().case()?.report.change.diff_sha256)?;
            let name =
                format!("{}-{}.patch", ran.step.replace(':', "-"), pass.subject().tree.short());
            ran.patch = Some(Patch {
                file: ["patches", &name].iter().collect(),
                sha256: self.book().put("a patch", &diff)?,
            });
        }
        if TeamHistory(&self.book()).runs().get(&ran.run) != Some(&&ran) {
            self.record(Event::Stopped(Box::new(ran.clone())))?;
        }
        Ok(ran)
    }
}
