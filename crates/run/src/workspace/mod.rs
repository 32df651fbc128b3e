//! The copies of the project in which a run's or a check's processes run, and what those processes
//! cannot see.
//!
//! The worker, the supervisor and the gates each have a copy of their own, in one folder outside the
//! run's record. Every attempt is in the git store, so the copies can go when the run ends.
//!
//! The models' copies are checked out while the base's tests run. The worker's waits under another
//! name, [`READY`], so that nothing takes it for work. The supervisor's is read-only, and so is
//! switched from tree to tree without a look at every file.

mod path_dependencies;

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::{Backend, Base, Baseline, Setup, Submission};
use countersign_core::input::Limits;
use countersign_core::run_kind::RunKind;
use countersign_core::task::GateSettings;
use countersign_core::team::TeamMembership;
use countersign_core::{BlobStore, Code, Error, Oid, Result};
use countersign_gates::baseline::{self, CommandsOnBase, WithheldNeeds};
use countersign_gates::{BuildCache, CommandLauncher, IgnoredFiles, Revision, SandboxExecutor};
use countersign_models::CallDirs;
use countersign_sandbox::{Host, Policy, Sandbox, real_path};
use countersign_session::folders::{COPY, HOMES, store_dir};
use countersign_session::{Environment, Progress, Session};
use countersign_workspace::{
    Checkout, CopyState, Git, Store, both, looks_like_secret, remove_tree,
};

/// The name of the supervisor's copy.
pub(crate) const REVIEW: &str = "review";
/// The name of a copy of the base that nothing has run in, and that becomes the first worker's.
pub(crate) const READY: &str = "ready";
/// The name of the copy that the gates use again from one command to the next.
pub(crate) const GATES: &str = "gates";
/// The name of the gates' other copy, for a command that must start afresh.
pub(crate) const SPARE: &str = "spare";
/// The name of the folder with the base's build output, from which the gates' copies start.
pub(crate) const BUILT: &str = "built";
/// The name of the folder with the user's ignored files, as they were when the run began.
const IGNORED: &str = "ignored";
/// The folder, beside all the runs' copies, with the cached results and build output of bases.
pub(crate) const BASES: &str = "bases";

/// With less free space than this, nothing that ran can be believed.
const MIN_FREE_BYTES: u64 = 1 << 20;
/// With less free space than this, a command that speaks of a full disk is believed.
const LOW_FREE_BYTES: u64 = 1 << 30;

/// The copies, the git store and the sandbox of one run or check.
pub(crate) struct RunWorkspace {
    /// The machine as the run's processes may see it.
    pub(crate) host: Host,
    pub(crate) store: Store,
    pub(crate) settings: GateSettings,
    pub(crate) base: Base,
    /// The user's ignored files that the tests need, besides those that the base has `included`.
    pub(crate) ignored_files: IgnoredFiles,
    /// The folder in which the results and the build output of bases are cached.
    pub(crate) bases: PathBuf,
    /// The folder that holds the copies.
    pub(crate) copies: PathBuf,
    backend: Backend,
    limits: Limits,
    /// Whether a process sees its copy mounted at the project's own path.
    mounts_at_project_path: bool,
    /// What the project needs of the hidden home folder.
    dependencies: Vec<PathBuf>,
    /// Those of the dependencies that a copy must have beside it.
    neighbours: Vec<PathBuf>,
}

impl RunWorkspace {
    pub(crate) fn new(
        environment: &Environment,
        store: Store,
        settings: GateSettings,
        base: Base,
        copies: PathBuf,
        backend: Backend,
    ) -> Self {
        let mut host = environment.host.clone();
        // With the user's checkout out of sight, nothing can test it in the candidate's place.
        for checkout in store.checkouts().iter() {
            host.hide(checkout.clone());
        }
        host.hide(environment.work_dir.clone());
        for path in &settings.held_out {
            host.hide(path.clone());
        }
        let root = &store.source().root;
        for file in base.included.iter().filter(|file| may_hold_credentials(file)) {
            // A file that has gone is in no copy either.
            let bytes = fs::read(root.join(file)).unwrap_or_default();
            host.secrets.add_file(&String::from_utf8_lossy(&bytes));
        }
        // If the base cannot be read nothing is opened, and the step that needs the base says why.
        let dependencies = path_dependencies::find(&host, &store, &base).unwrap_or_default();
        for path in dependencies.hidden {
            host.hide(path);
        }
        // A copy at the project's path would cover whatever of ours is in the project.
        let mut own_folders = environment.own_dirs.to_vec();
        own_folders.extend(store.object_folders().pop());
        own_folders.extend(host.home());
        let mounts_at_project_path = backend == Backend::Bubblewrap
            && !own_folders.iter().any(|folder| real_path(folder).starts_with(root));
        Self {
            host,
            ignored_files: IgnoredFiles::load(&store),
            bases: environment.work_dir.join(BASES),
            store,
            settings,
            base,
            copies,
            backend,
            limits: environment.limits,
            mounts_at_project_path,
            dependencies: Vec::from_iter(dependencies.read),
            neighbours: Vec::from_iter(dependencies.neighbours),
        }
    }

    /// The workspace of the run whose folder is `dir`. That folder is hidden too, and the models'
    /// credentials are kept out of every log.
    pub(crate) fn of_run(session: &Session, setup: &Setup, dir: &Path) -> Result<Self> {
        let environment = &session.environment;
        let git = Git::find(&environment.host)?;
        let mut store = Store::open(git, store_dir(dir), setup.source.clone());
        if !setup.kind().makes_a_branch() {
            store = store.without_user_branches();
        }
        let mut workspace = Self::new(
            environment,
            store,
            setup.task.settings.clone(),
            setup.base.clone(),
            session.copies_of(&setup.run),
            setup.containment.backend,
        );
        workspace.host.hide(dir.to_owned());
        for model in &setup.registry.models {
            workspace.host.secrets.extend(&session.models().secrets(model));
        }
        Ok(workspace)
    }

    /// Chooses the ignored files that the tests need, and tells the user of them.
    pub(crate) fn choose_ignored_files(&mut self, environment: &Environment) -> Result<()> {
        let withheld = [&environment.own_dirs[..], &self.settings.held_out].concat();
        let withheld: Vec<PathBuf> = withheld.iter().map(|path| real_path(path)).collect();
        let chosen = IgnoredFiles::choose(&self.host, &self.store, &self.base, &withheld)?;
        let paths: Vec<PathBuf> = chosen.paths().map(|path| self.store.relative(path)).collect();
        if !paths.is_empty() {
            (environment.progress)(Progress::IgnoredFiles(&paths));
        }
        self.ignored_files = chosen;
        Ok(())
    }

    /// Keeps the chosen ignored files as they are now, for all the steps of a run.
    pub(crate) fn keep_ignored_files(&mut self) -> Result<()> {
        self.ignored_files.keep(&self.store, self.copies.join(IGNORED))
    }

    /// The sandbox of the back end that the run began with.
    pub(crate) fn sandbox(&self) -> Result<Sandbox> {
        Sandbox::of(self.backend, &self.host)
    }

    /// The copy with this name, which may not exist yet.
    pub(crate) fn copy(&self, name: &str) -> Checkout<'_> {
        let copy = Checkout::new(&self.store, self.copies.join(name)).among(&self.neighbours);
        if self.mounts_at_project_path { copy.at_project_path() } else { copy }
    }

    /// A read-only copy of `tree` for the supervisor, without the files that steer agents and
    /// without anything that its last call left. It is never mounted at the project's path, since
    /// the supervisor's own program may be in the project.
    pub(crate) fn review_copy(
        &self,
        session: &Session,
        setup: &Setup,
        tree: &Oid,
    ) -> Result<Checkout<'_>> {
        let copy = self.copy(REVIEW).at_own_path();
        copy.clear_scratch()?;
        // The reviewers of a loop's cycle see no files at all.
        let is_loop_cycle = setup.kind() == RunKind::LoopCycle;
        let is_unwanted = |path: &Path| is_loop_cycle || session.vendors.instructs_agents(path);
        // Without a sandbox, nothing has kept the last call from writing here.
        let state = if self.backend == Backend::None {
            CopyState::PossiblyModified
        } else {
            CopyState::Intact
        };
        copy.reset_without(tree, is_unwanted, state)?;
        Ok(copy)
    }

    /// Makes the copies of the base that the models will need. This only saves time: what fails
    /// here is tried again by the step that needs it.
    pub(crate) fn prepare_model_copies(&self, session: &Session, setup: &Setup) {
        // Two threads cannot put one tree's submodules and LFS files in place.
        if self.store.has_placeholders() || setup.submission.is_some() {
            return;
        }
        let is_model = |id| setup.registry.get(id).is_ok_and(|model| !model.is_manual());
        let is_team_step = matches!(setup.kind(), RunKind::TeamStep(_));
        let needs_review_copy = !is_team_step && is_model(&setup.supervisor);
        let needs_worker_copy = setup.named_worker.iter().all(is_model);
        let tree = &setup.base.tree;
        both(
            || {
                if needs_review_copy && let Err(error) = self.review_copy(session, setup, tree) {
                    tracing::debug!(code = ?error.code, "the supervisor's copy is made later");
                }
            },
            || {
                if needs_worker_copy && let Err(error) = self.copy(READY).reset(tree) {
                    tracing::debug!(code = ?error.code, "the worker's copy is made later");
                }
            },
        );
    }

    /// Removes the copies. If some stay, nothing is lost, and `gc` removes them.
    pub(crate) fn remove_copies(&self) {
        let remove = || -> Result<()> {
            let (gates, worker) = both(|| self.copy(GATES).wipe(), || self.copy(COPY).wipe());
            worker?;
            gates?;
            remove_tree(&self.copies)?;
            self.store.forget_expanded()
        };
        if let Err(error) = remove() {
            tracing::debug!(code = ?error.code, "some of the run's copies are left");
        }
    }

    /// Refuses if a full disk may have corrupted the result of what has just printed `output`.
    pub(crate) fn ensure_disk_space(&self, output: &str) -> Result<()> {
        let Ok(disk) = rustix::fs::statvfs(&self.copies) else { return Ok(()) };
        let reports_full_disk =
            ["No space left on device", "ENOSPC"].iter().any(|message| output.contains(message));
        let needed_bytes = if reports_full_disk { LOW_FREE_BYTES } else { MIN_FREE_BYTES };
        let has_no_size = disk.f_blocks == 0;
        if has_no_size || disk.f_bavail.saturating_mul(disk.f_frsize) >= needed_bytes {
            return Ok(());
        }
        Err(Error::new(
            Code::Io,
            format!("the disk that holds {} is full", self.copies.display()),
            "Free some space, as with `countersign gc`, then run `countersign resume`.",
        ))
    }

    /// The folders for a model call in `copy`. `files` is left empty.
    pub(crate) fn call_dirs(&self, copy: &Checkout) -> CallDirs {
        CallDirs {
            tree: copy.tree().to_owned(),
            workdir: copy.workdir(),
            project: Some(self.store.source().clone()),
            scratch: copy.scratch().to_owned(),
            policy: Policy { read: self.shared_folders(), ..Policy::default() },
            variables: Vec::new(),
            homes: self.copies.join(HOMES),
            files: Vec::new(),
        }
    }

    /// The files of `tree` under the artifact root, relative to it.
    pub(crate) fn project_files(&self, tree: &Oid) -> Result<Vec<PathBuf>> {
        let prefix = &self.store.source().prefix;
        let files = self.store.files(tree)?;
        Ok(files.iter().filter_map(|file| Some(file.strip_prefix(prefix).ok()?.into())).collect())
    }

    /// What a process may read besides its copy: git's objects, and the project's dependencies.
    fn shared_folders(&self) -> Vec<PathBuf> {
        let borrowed =
            self.base.borrowed.iter().map(|folder| self.store.source().root.join(folder));
        let objects = self.store.object_folders().into_iter();
        objects.chain(borrowed).chain(self.dependencies.iter().cloned()).collect()
    }

    /// The launcher that starts the project's commands in the sandbox.
    pub(crate) fn launcher(&self) -> Result<CommandLauncher<'_>> {
        Ok(CommandLauncher {
            host: &self.host,
            sandbox: self.sandbox()?,
            settings: &self.settings,
            shared: self.shared_folders(),
            borrowed: &self.base.borrowed,
            build_cache: BuildCache { own: self.copies.join(BUILT), bases: self.bases.clone() },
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
            ignored_files: &self.ignored_files,
            reused_copy: self.copy(GATES),
            fresh_copy: self.copy(SPARE),
            announce,
        })
    }

    /// Runs the commands on the base.
    ///
    /// A finished change, given as `submission`, may bring what its commands need, so that the base
    /// lacks it. So may the work of a team's step that has commands that it must pass.
    pub(crate) fn measure_base(
        &self,
        environment: &Environment,
        submission: Option<&Submission>,
        team_step: Option<&TeamMembership>,
        withheld_needs: WithheldNeeds,
        blobs: &dyn BlobStore,
    ) -> Result<Baseline> {
        let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
        let executor = &self.executor(&announce)?;
        let must_pass = team_step.map_or(&[][..], |step| &step.must_pass);
        let commands_on_base = if submission.is_some() || !must_pass.is_empty() {
            CommandsOnBase::MayBeMissing
        } else {
            CommandsOnBase::MustRun
        };
        let warn = |text| environment.warn(text);
        let error = match baseline::measure_base(
            executor,
            blobs,
            commands_on_base,
            withheld_needs,
            &warn,
        ) {
            Ok(mut measured) => {
                self.ensure_disk_space("")?;
                // A command that the step must pass is not excused by failing on the base.
                let must_pass: Vec<String> = must_pass.iter().map(ToString::to_string).collect();
                measured.failing_commands.retain(|command| !must_pass.contains(command));
                return Ok(measured);
            }
            Err(error) => error,
        };

        // Commands that cannot run on the base are no error if they can run on the change.
        let Some(change) = submission else { return Err(error) };
        if error.code != Code::CommandCannotRun || change.tree == self.base.tree {
            return Err(error);
        }
        // A team's builders were set up on this base, so any other fault there is new.
        if team_step.is_some_and(|step| step.is_built_here)
            && !baseline::base_lacks_tests(executor)?
        {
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

/// Whether a file that `.worktreeinclude` names is searched for credentials to keep out of logs.
fn may_hold_credentials(file: &Path) -> bool {
    let settings_extensions = ["cfg", "conf", "ini", "properties", "toml"];
    looks_like_secret(file)
        || file.to_string_lossy().contains("env")
        || file
            .extension()
            .is_some_and(|found| settings_extensions.iter().any(|known| found == *known))
}
