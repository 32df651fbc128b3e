//! The last step: a PASS gets its commit and its branch. Later, `apply` can bring the signed change
//! into the user's working tree.

use countersign_core::event::{Landing, RunEvent};
use countersign_core::graph::NodeKind;
use countersign_core::state::RunState;
use countersign_core::text::{list, printable, shorten};
use countersign_core::{Oid, Result};
use countersign_workspace::{
    Applied, ApplyCallbacks, Changes, Git, Store, apply, deliver, land, undo_interrupted_apply,
};

use crate::records::validate::check_store;
use crate::run::Run;
use crate::steps::acceptance_tests::with_upheld_tests;
use crate::steps::attestation::write_attestation;

impl Run<'_> {
    /// Commits and attests a PASS that has no branch yet. It does nothing for any other run.
    pub(crate) fn land_if_passed(&mut self) -> Result<()> {
        self.expire_dry_run()?;
        if self.state().has_outdated_pass() && self.state().can_reread() {
            return self.reread();
        }
        if self.state().step() == NodeKind::Pass && self.state().blocker().is_some() {
            self.append(RunEvent::Resumed)?;
        }
        let state = self.state();
        let Some(pass) = state.pass() else { return Ok(()) };
        if state.landing().is_some() {
            return Ok(());
        }
        let message = commit_message(state)?;
        let mut earlier_commits = Vec::new();
        for entry in self.record.entries() {
            if let RunEvent::Landed(landing) = &entry.event {
                earlier_commits.push(&landing.commit);
            }
        }
        let store = &self.workspace.store;
        let landing = land(store, pass, &self.setup.base, &message, &earlier_commits)?;
        // A team's step is no PASS of the whole, so nothing may attest to it as one.
        let attestation = if self.setup.kind().judges_whole_work() {
            Some(write_attestation(self, pass, &landing.commit)?)
        } else {
            None
        };
        self.append(RunEvent::Landed(Landing { attestation, ..landing }))
    }

    /// The current attempt's change to the base, once it has been handed in.
    pub fn change(&self) -> Result<Option<Changes>> {
        let Some(tree) = self.state().attempt().and_then(|attempt| attempt.tree.as_ref()) else {
            return Ok(None);
        };
        let max_bytes = self.session.environment.limits.diff_bytes;
        self.workspace.store.changes(&self.setup.base.tree, tree, max_bytes).map(Some)
    }

    /// Commits the signed tree to a branch of the user's, on top of the commit that the run began
    /// from. The branch must still be at `tip`. That makes a loop's cycle a PASS, unless it
    /// is held.
    pub fn deliver(&mut self, branch: &str, tip: Option<&Oid>, message: &str) -> Result<Oid> {
        let pass = self
            .state()
            .supervisors_pass()
            .ok_or_else(|| self.state().illegal_step("only a PASS can be committed"))?;
        let store = open_store_with_user_branches(self)?;
        let commit = deliver(&store, pass, &self.setup.base, branch, tip, message)?;
        self.append(RunEvent::Delivered { branch: branch.to_owned(), commit: commit.clone() })?;
        self.step(Self::land_if_passed)?;
        Ok(commit)
    }

    /// Leaves the decision on a loop's cycle to a person, so that it never becomes a PASS.
    pub fn hold_cycle(&mut self, reason: String) -> Result<()> {
        self.append(RunEvent::Held { reason })
    }

    /// Applies the signed tree's change, whatever has become of the branch since.
    /// An error from `checkpoint`, which is called between steps, stops it with nothing applied.
    /// With `keep_tests`, the acceptance tests that pass on that tree are added.
    pub fn apply(
        &mut self,
        keep_tests: bool,
        checkpoint: &dyn Fn() -> Result<()>,
    ) -> Result<Applied> {
        let environment = &self.session.environment;
        let state = self.state();
        let callbacks = ApplyCallbacks { checkpoint, warn: &|text| environment.warn(text) };
        // This comes before any refusal, so that any run's `apply` puts the working tree right.
        let store = open_store_with_user_branches(self)?;
        undo_interrupted_apply(&store, &callbacks)?;
        if !self.setup.kind().makes_a_branch() {
            return Err(state.illegal_step(
                "this run was a check, a loop's cycle or a team's step, and has nothing to apply",
            ));
        }
        let (Some(pass), Some(_)) = (state.pass(), state.landing()) else {
            return Err(state.illegal_step("only a PASS can be applied"));
        };
        check_store(self.session, &self.record)?;
        let signed = &pass.subject().tree;
        let tree = if keep_tests { with_upheld_tests(self, signed)? } else { signed.clone() };
        let applied = apply(&store, &self.setup.base.tree, &tree, &callbacks)?;
        if matches!(applied, Applied::Done { .. })
            && !state.applied()
            && let Err(error) = self.append(RunEvent::Applied)
        {
            // An error would say that nothing was applied.
            environment
                .warn(format!("The change is applied. Apply again to put that on record: {error}"));
        }
        Ok(applied)
    }
}

/// Opens the run's store so that it reaches the user's branches, whatever the kind of run.
fn open_store_with_user_branches(run: &Run) -> Result<Store> {
    let git = Git::find(&run.workspace.host)?;
    Ok(Store::open(git, run.record.store_dir(), run.setup.source.clone()))
}

/// The objective as a commit message, with trailers that name the run and its models.
fn commit_message(state: &RunState) -> Result<String> {
    let setup = state.setup();
    let objective = printable(&setup.task.objective);
    let subject = shorten(objective.lines().next().unwrap_or_default(), 72);
    let body = if subject == objective { String::new() } else { format!("{objective}\n\n") };
    let workers = match setup.makers() {
        [] => state.worker()?.id.to_string(),
        makers => list(makers.iter().map(|maker| &maker.model.id), 20),
    };
    Ok(format!(
        "{subject}\n\n{body}Countersign-Run: {}\nCountersign-Worker: {workers}\n\
         Countersign-Supervisor: {}",
        setup.run, setup.supervisor,
    ))
}
