//! Where a run's or a check's processes run, and what they cannot see.

mod held_out;
pub(crate) mod path_dependencies;

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::{Backend, Base, Baseline, Setup, Submission};
use countersign_core::input::Limits;
use countersign_core::task::GateSettings;
use countersign_core::team::Part;
use countersign_core::{BlobStore, Code, Error, Oid, Result};
use countersign_gates::baseline::{self, CommandsOnBase};
use countersign_gates::{CommandLauncher, Revision, SandboxExecutor};
use countersign_sandbox::{Host, Sandbox, real_path};
use countersign_session::folders::{COPY, store_dir};
use countersign_session::{Environment, Session};
use countersign_workspace::{
    Checkout, CopyState, Git, Store, both, looks_like_secret, remove_tree,
};

pub(crate) const REVIEW: &str = "review";
/// A copy of the base that nothing has run in, and that becomes the first worker's.
pub(crate) const READY: &str = "ready";
/// With less free space than this, nothing that ran can be believed.
const NO_ROOM: u64 = 1 << 20;
/// With less than this, a command that speaks of a full disk is believed.
const LITTLE_ROOM: u64 = 1 << 30;

/// Whether a file that `.worktreeinclude` names is searched for credentials to keep out of logs.
fn may_hold_credentials(file: &Path) -> bool {
    let is_settings =
        |ending| ["cfg", "conf", "ini", "properties", "toml"].iter().any(|it| ending == *it);
    looks_like_secret(file)
        || file.to_string_lossy().contains("env")
        || file.extension().is_some_and(is_settings)
}

pub(crate) struct RunWorkspace {
    pub(crate) host: Host,
    pub(crate) store: Store,
    pub(crate) terms: GateSettings,
    pub(crate) base: Base,
    pub(crate) copies: PathBuf,
    backend: Backend,
    limits: Limits,
    /// Copies are seen at the project's own path.
    stages: bool,
    /// What the project needs of the hidden home folder.
    dependencies: Vec<PathBuf>,
}

impl RunWorkspace {
    pub(crate) fn new(
        environment: &Environment,
        store: Store,
        terms: GateSettings,
        base: Base,
        copies: PathBuf,
        backend: Backend,
    ) -> Self {
        let mut host = environment.host.clone();
        // With the user's checkout out of sight, nothing can test it in the candidate's place.
        for hidden in store.checkouts().iter().chain([&environment.work_dir]).chain(&terms.held_out)
        {
            host.hide(hidden.clone());
        }
        let root = &store.source().root;
        for file in base.included.iter().filter(|file| may_hold_credentials(file)) {
            // A file that has gone is in no copy either.
            let bytes = fs::read(root.join(file)).unwrap_or_default();
            host.secrets.add_file(&String::from_utf8_lossy(&bytes));
        }
        // If the base cannot be read nothing is opened, and the step that needs the base says why.
        let found = path_dependencies::find(&host, &store, &base).unwrap_or_default();
        for hidden in found.hidden {
            host.hide(hidden);
        }
        let dependencies = Vec::from_iter(found.read);
        // A staged copy would cover whatever of ours is in the project.
        let mut ours = environment
            .own_dirs
            .iter()
            .cloned()
            .chain(store.object_folders().pop())
            .chain(host.home());
        let stages = backend == Backend::Bubblewrap
            && !ours.any(|folder| real_path(&folder).starts_with(root));
        let limits = environment.limits;
        Self { host, store, terms, base, copies, backend, limits, stages, dependencies }
    }

    pub(crate) fn of_run(session: &Session, setup: &Setup, dir: &Path) -> Result<Self> {
        let environment = &session.environment;
        let store =
            Store::open(Git::find(&environment.host)?, store_dir(dir), setup.source.clone());
        let store =
            if !setup.kind().makes_a_branch() { store.without_user_branches() } else { store };
        let (terms, base) = (setup.task.terms.clone(), setup.base.clone());
        let mut workspace = Self::new(
            environment,
            store,
            terms,
            base,
            session.copies_of(&setup.run),
            setup.containment.backend,
        );
        workspace.host.hide(dir.to_owned());
        setup
            .registry
            .models
            .iter()
            .for_each(|model| workspace.host.secrets.extend(&session.models().secrets(model)));
        Ok(workspace)
    }

    /// A run keeps the back end that it began with.
    pub(crate) fn sandbox(&self) -> Result<Sandbox> {
        Sandbox::of(self.backend, &self.host)
    }

    pub(crate) fn copy(&self, name: &str) -> Checkout<'_> {
        let copy = Checkout::new(&self.store, self.copies.join(name));
        if self.stages { copy.at_project_path() } else { copy }
    }

    /// A read-only copy of `tree` for the supervisor, without the files that steer agents and
    /// without anything that its last call left. It is never staged: the supervisor's own program
    /// may be in the project.
    pub(crate) fn review_copy(
        &self,
        session: &Session,
        setup: &Setup,
        tree: &Oid,
    ) -> Result<Checkout<'_>> {
        let copy = self.copy(REVIEW).at_own_path();
        copy.clear_scratch()?;
        let unwanted = |path: &Path| setup.is_slice || session.vendors.steers_agents(path);
        let state = if self.backend == Backend::None {
            CopyState::PossiblyModified
        } else {
            CopyState::Intact
        };
        copy.reset_without(tree, unwanted, state).map(|()| copy)
    }

    /// Makes the copies of the base that the models will need. What fails is tried again then.
    pub(crate) fn prepare_for_models(&self, session: &Session, setup: &Setup) {
        // Two threads cannot unfold one tree.
        if self.store.has_placeholders() || setup.submission.is_some() {
            return;
        }
        let is_model = |id| setup.registry.get(id).is_ok_and(|model| !model.is_manual());
        let (tree, reviews) =
            (&setup.base.tree, setup.team.is_none() && is_model(&setup.supervisor));
        both(
            || reviews.then(|| self.review_copy(session, setup, tree).ok()),
            || setup.named_worker.iter().all(is_model).then(|| self.copy(READY).reset(tree).ok()),
        );
    }

    /// Removes the copies. Every attempt is in the store, so only caches go.
    pub(crate) fn discard(&self) -> Result<()> {
        let (others, work) = both(|| self.copy("gates").wipe(), || self.copy(COPY).wipe());
        work.and(others)?;
        remove_tree(&self.copies)?;
        self.store.forget_expanded()
    }

    /// Refuses if a full disk may have spoilt what has just run, and has printed `said`.
    pub(crate) fn ensure_room(&self, said: &str) -> Result<()> {
        let Ok(disk) = rustix::fs::statvfs(&self.copies) else { return Ok(()) };
        let complains =
            ["No space left on device", "ENOSPC"].iter().any(|sign| said.contains(sign));
        if disk.f_blocks == 0
            || disk.f_bavail.saturating_mul(disk.f_frsize)
                >= if complains { LITTLE_ROOM } else { NO_ROOM }
        {
            return Ok(());
        }
        let hint = "Free some space, as with `countersign gc`, then run `countersign resume`.";
        Err(Error::new(
            Code::Io,
            format!("the disk that holds {} is full", self.copies.display()),
            hint,
        ))
    }

    pub(crate) fn shared(&self) -> Vec<PathBuf> {
        let borrowed =
            self.base.borrowed.iter().map(|folder| self.store.source().root.join(folder));
        let objects = self.store.object_folders().into_iter();
        objects.chain(borrowed).chain(self.dependencies.iter().cloned()).collect()
    }

    pub(crate) fn launcher(&self) -> Result<CommandLauncher<'_>> {
        Ok(CommandLauncher {
            host: &self.host,
            sandbox: self.sandbox()?,
            settings: &self.terms,
            shared: self.shared(),
            borrowed: &self.base.borrowed,
            log_bytes: self.limits.log_bytes,
        })
    }

    /// The executor in which the gates run commands. `announce` is told of each before it starts.
    pub(crate) fn executor<'a>(
        &'a self,
        announce: &'a dyn Fn(&CommandLine, &str),
    ) -> Result<SandboxExecutor<'a>> {
        Ok(SandboxExecutor {
            launcher: self.launcher()?,
            store: &self.store,
            base: &self.base,
            reused_copy: self.copy("gates"),
            fresh_copy: self.copy("spare"),
            announce,
        })
    }

    /// Runs the commands on the base.
    ///
    /// A finished change, given as `submission`, may bring what its commands need, so that the base
    /// lacks it. So may the work of a team's step whose `part` has commands that it must pass.
    pub(crate) fn measure_base(
        &self,
        environment: &Environment,
        submission: Option<&Submission>,
        part: Option<&Part>,
        blobs: &dyn BlobStore,
    ) -> Result<Baseline> {
        let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
        let executor = &self.executor(&announce)?;
        let must_pass = part.map_or(&[][..], |part| &part.must_pass);
        let commands_on_base = if submission.is_some() || !must_pass.is_empty() {
            CommandsOnBase::MayBeMissing
        } else {
            CommandsOnBase::MustRun
        };
        let warn = |text| environment.warn(text);
        let error = match baseline::measure_base(executor, blobs, commands_on_base, &warn) {
            Ok(mut measured) => {
                self.ensure_room("")?;
                // A command that the step must pass is not excused by failing on the base.
                let must_pass: Vec<String> = must_pass.iter().map(ToString::to_string).collect();
                measured.failing_commands.retain(|command| !must_pass.contains(command));
                return Ok(measured);
            }
            Err(error) => error,
        };

        let Some(change) = submission else { return Err(error) };
        if error.code != Code::CommandCannotRun || change.tree == self.base.tree {
            return Err(error);
        }
        // A team's builders were set up on this base, so any other fault there is new.
        if part.is_some_and(|part| part.is_built_here) && !baseline::base_lacks_tests(executor)? {
            return Err(error);
        }
        let revision = Revision { tree: &change.tree, commit: &self.base.commit };
        if baseline::tests_can_run_on(executor, revision)? {
            Ok(Baseline::default())
        } else {
            Err(error)
        }
    }
}
