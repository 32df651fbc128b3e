//! Where a run's or a check's processes run, and what they cannot see.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::{Backend, Base, Baseline, Setup, Submission};
use countersign_core::input::Limits;
use countersign_core::task::Terms;
use countersign_core::{Code, Result};
use countersign_gates::{Gates, Records, Shell};
use countersign_sandbox::{Host, Sandbox};
use countersign_workspace::{Checkout, Git, Store};

use crate::journal::store_dir;
use crate::{Context, Machine};

pub(crate) fn sandbox(is_declined: bool) -> Result<Sandbox> {
    if is_declined { Ok(Sandbox::None) } else { Sandbox::detect() }
}

pub(crate) struct Site {
    pub(crate) host: Host,
    pub(crate) store: Store,
    pub(crate) terms: Terms,
    pub(crate) base: Base,
    pub(crate) copies: PathBuf,
    backend: Backend,
    limits: Limits,
}

impl Site {
    pub(crate) fn new(
        machine: &Machine,
        store: Store,
        terms: Terms,
        base: Base,
        copies: PathBuf,
        backend: Backend,
    ) -> Self {
        let mut host = machine.host.clone();
        // With the user's checkout out of sight, nothing can test it in the candidate's place.
        for hidden in [&machine.work_dir, &store.source().root].into_iter().chain(&terms.held_out) {
            host.hide(hidden.clone());
        }
        Self { host, store, terms, base, copies, backend, limits: machine.limits }
    }

    pub(crate) fn of_run(context: &Context, setup: &Setup, dir: &Path) -> Result<Self> {
        let machine = &context.machine;
        let store = Store::open(Git::find(&machine.host)?, store_dir(dir), setup.source.clone());
        let store = if setup.submission.is_some() { store.apart() } else { store };
        let (terms, base) = (setup.task.terms.clone(), setup.base.clone());
        let mut site = Self::new(
            machine,
            store,
            terms,
            base,
            context.copies_of(&setup.run),
            setup.containment.backend,
        );
        site.host.hide(dir.to_owned());
        Ok(site)
    }

    /// A run that began contained never goes on uncontained.
    pub(crate) fn sandbox(&self) -> Result<Sandbox> {
        sandbox(self.backend == Backend::None)
    }

    pub(crate) fn copy(&self, name: &str) -> Checkout<'_> {
        self.store.checkout(self.copies.join(name))
    }

    pub(crate) fn shared(&self) -> Vec<PathBuf> {
        let borrowed =
            self.base.borrowed.iter().map(|folder| self.store.source().root.join(folder));
        self.store.object_folders().into_iter().chain(borrowed).collect()
    }

    pub(crate) fn shell(&self) -> Result<Shell<'_>> {
        Ok(Shell {
            host: &self.host,
            sandbox: self.sandbox()?,
            terms: &self.terms,
            shared: self.shared(),
            borrowed: &self.base.borrowed,
            log_bytes: self.limits.log_bytes,
        })
    }

    pub(crate) fn gates<'a>(
        &'a self,
        announce: &'a dyn Fn(&CommandLine, &str),
    ) -> Result<Gates<'a>> {
        let (shell, copy, spare) = (self.shell()?, self.copy("gates"), self.copy("spare"));
        Ok(Gates {
            shell,
            store: &self.store,
            base: &self.base,
            limits: &self.limits,
            copy,
            spare,
            announce,
        })
    }

    /// A finished change may bring what its commands need, which the base then lacks.
    pub(crate) fn try_base(
        &self,
        machine: &Machine,
        submission: Option<&Submission>,
        records: &dyn Records,
    ) -> Result<Baseline> {
        let announce = |command: &_, purpose: &_| machine.announce(command, purpose);
        let gates = self.gates(&announce)?;
        match (
            gates.try_base(&|text| machine.warn(text), records, submission.is_some()),
            submission,
        ) {
            (Err(error), Some(change))
                if error.code == Code::CommandCannotRun && change.tree != self.base.tree =>
            {
                let can_run = gates.can_run_on(&change.tree, &self.base.commit)?;
                if can_run { Ok(Baseline::default()) } else { Err(error) }
            }
            (tried, _) => tried,
        }
    }
}
