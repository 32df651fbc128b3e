//! What follows PASS: the branch, and bringing the change into the user's checkout.

use countersign_core::event::{Event, Landing};
use countersign_core::graph::Step;
use countersign_core::text::{list, printable, shorten};
use countersign_core::{Oid, Result};
use countersign_workspace::{
    Applied, ApplyCallbacks, Changes, Git, Store, apply, deliver, land, undo_interrupted_apply,
};

use crate::run::Run;

impl Run<'_> {
    /// Lands a PASS that has no branch yet, and attests to it.
    pub(crate) fn land_if_passed(&mut self) -> Result<()> {
        self.expire_dry_run()?;
        if self.state().has_outdated_pass() && self.state().can_reread() {
            return self.read_again(true);
        }
        if self.state().step() == Step::Pass && self.state().blocker().is_some() {
            self.record(Event::Resumed)?;
        }
        let (state, setup) = (self.state(), &self.setup);
        let Some(pass) = state.pass().filter(|_| state.landing().is_none()) else { return Ok(()) };
        let objective = printable(&setup.task.objective);
        let subject = shorten(objective.lines().next().unwrap_or_default(), 72);
        let body = if subject == objective { String::new() } else { format!("{objective}\n\n") };
        let message = format!(
            "{subject}\n\n{body}Countersign-Run: {}\nCountersign-Worker: {}\nCountersign-Supervisor: {}",
            setup.run,
            match setup.makers() {
                [] => state.worker()?.id.to_string(),
                makers => list(makers.iter().map(|maker| &maker.model.id), 20),
            },
            setup.supervisor,
        );
        let earlier = self.journal.entries().iter().filter_map(|entry| match &entry.event {
            Event::Landed(landing) => Some(&landing.commit),
            _ => None,
        });
        let landing =
            land(&self.workspace.store, pass, &setup.base, &message, &earlier.collect::<Vec<_>>())?;
        // A team's step is no PASS of the whole, so nothing may attest to it as one.
        let attestation = if setup.kind().judges_whole_work() {
            Some(self.attest(pass, &landing.commit)?)
        } else {
            None
        };
        self.record(Event::Landed(Landing { attestation, ..landing }))
    }

    /// The current attempt's change to the base.
    pub fn change(&self) -> Result<Option<Changes>> {
        let tree = self.state().attempt().and_then(|attempt| attempt.tree.as_ref());
        tree.map(|tree| {
            self.workspace.store.changes(
                &self.setup.base.tree,
                tree,
                self.session.environment.limits.diff_bytes,
            )
        })
        .transpose()
    }

    /// Commits the signed tree to a branch of the user's, on top of the commit that the run began
    /// from. The branch must still be at `tip`. Unless the slice is held, that makes it a PASS.
    pub fn deliver(&mut self, branch: &str, tip: Option<&Oid>, message: &str) -> Result<Oid> {
        let pass = self
            .state()
            .supervisors_pass()
            .ok_or_else(|| self.state().illegal("only a PASS can be committed"))?;
        let store = Store::open(
            Git::find(&self.workspace.host)?,
            self.journal.store_dir(),
            self.setup.source.clone(),
        );
        let commit = deliver(&store, pass, &self.setup.base, branch, tip, message)?;
        self.record(Event::Delivered { branch: branch.to_owned(), commit: commit.clone() })?;
        self.step(Self::land_if_passed)?;
        Ok(commit)
    }

    /// Leaves the decision on a loop's slice to a person, so that it never becomes a PASS.
    pub fn hold_slice(&mut self, reason: String) -> Result<()> {
        self.record(Event::Held { reason })
    }

    /// Applies the signed tree's change, whatever has become of the branch since.
    /// An error from `checkpoint`, which is called between steps, stops it with nothing applied.
    pub fn apply(&mut self, checkpoint: &dyn Fn() -> Result<()>) -> Result<Applied> {
        let (environment, state) = (&self.session.environment, self.state());
        let callbacks = ApplyCallbacks { checkpoint, warn: &|text| environment.warn(text) };
        // Before any refusal, so that any run's `apply` puts the working tree right.
        let git = Git::find(&self.workspace.host)?;
        let store = Store::open(git, self.journal.store_dir(), self.setup.source.clone());
        undo_interrupted_apply(&store, &callbacks)?;
        if !self.setup.kind().makes_a_branch() {
            return Err(state.illegal(
                "this run was a check, a loop's cycle or a team's step, and has nothing to apply",
            ));
        }
        let pass = state.pass().filter(|_| state.landing().is_some());
        let pass = pass.ok_or_else(|| state.illegal("only a PASS can be applied"))?;
        self.journal.check_trees(self.session)?;
        let applied = apply(&store, &self.setup.base.tree, &pass.subject().tree, &callbacks)?;
        if matches!(applied, Applied::Done { .. })
            && !state.applied()
            && let Err(error) = self.record(Event::Applied)
        {
            // An error would say that nothing was applied.
            environment
                .warn(format!("The change is applied. Apply again to put that on record: {error}"));
        }
        Ok(applied)
    }
}
