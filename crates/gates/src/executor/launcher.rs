//! Starts the project's own commands in a copy, inside the sandbox.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use countersign_core::command::CommandLine;
use countersign_core::task::{GateSettings, Grants};
use countersign_core::{IoContext, Result};
use countersign_runners::{
    BundlerSettings, Instrumentation, RunRequest, catalog, fetched_sources_variable,
    watches_unless_in_ci,
};
use countersign_sandbox::{Host, Network, Policy, Process, Sandbox, TemporaryFolder};
use countersign_shell::{Purpose, strict_argv};
use countersign_workspace::{Checkout, outside_environment};

use super::TestRun;
use super::output::CommandOutput;
use crate::build_cache::BuildCache;

/// Knows how the commands of one task are started: their sandbox, variables and time limit.
#[derive(Clone)]
pub struct CommandLauncher<'a> {
    pub host: &'a Host,
    pub sandbox: Sandbox,
    pub settings: &'a GateSettings,
    /// The folders outside a copy that it refers to: git objects and borrowed dependencies.
    pub shared: Vec<PathBuf>,
    /// The dependency folders that the copies borrow from the user's checkout.
    pub borrowed: &'a [PathBuf],
    /// The base's build output, some of which a copy sees through overlays.
    pub build_cache: BuildCache,
    /// How much of a command's output is kept.
    pub log_bytes: usize,
}

/// What a process must be given to run the project's tests in one copy. No folder in it is both
/// writable and shared with another copy.
pub struct TestAccess {
    pub policy: Policy,
    /// If a name comes twice, the later value counts.
    pub variables: Vec<(String, OsString)>,
}

impl CommandLauncher<'_> {
    /// What it takes to run the tests in `copy`, for the gates and for a worker alike.
    pub fn test_access(&self, copy: &Checkout) -> Result<TestAccess> {
        let grants = &self.settings.sandbox;
        let policy = Policy {
            write: vec![copy.tree().to_owned()],
            read: [&self.shared[..], &grants.read].concat(),
            sockets: grants.sockets.clone(),
            network: Network::granted(grants),
            project_mount: copy.project_mount(self.borrowed),
            temporary: TemporaryFolder::Short,
            ..Policy::default()
        };
        let mut variables = self.host.project_variables(|folder| copy.relocate(folder))?;
        if watches_unless_in_ci(&copy.artifact_root()) {
            variables.push(("CI".to_owned(), "true".into()));
        }
        if policy.project_mount.is_none() {
            // Mise trusts a project by its path, and the copy's code is about to run in any case.
            variables.push(("MISE_TRUSTED_CONFIG_PATHS".to_owned(), copy.tree().into()));
        }
        let bundler = BundlerSettings::read(self.host, &copy.artifact_root(), &copy.seen_workdir());
        variables.extend(bundler.variables.into_iter().map(|(name, value)| (name, value.into())));
        let mut access = TestAccess { policy, variables };
        access.policy.read.extend(bundler.gem_folder);
        access.variables.extend(fetched_sources_variable(copy, self.borrowed));
        match &self.settings.setup {
            Some(setup) => self.add_download_folders(copy, setup, &mut access)?,
            None => self.add_borrowed_environment(copy, &mut access),
        }
        for name in &grants.env {
            if let Some(value) = self.host.export(name)? {
                access.variables.push((name.clone(), value.to_owned()));
            }
        }
        Ok(access)
    }

    /// With no setup command to install the project, Python must be pointed at the copy's code.
    fn add_borrowed_environment(&self, copy: &Checkout, access: &mut TestAccess) {
        let mut environments = self.borrowed.to_vec();
        if let Some(outside) = outside_environment(self.host, copy.store()) {
            // Poetry and Pipenv find theirs by the project's path, which a copy may not have.
            if outside.join("pyvenv.cfg").exists() && copy.project_mount(&[]).is_none() {
                access.variables.push(("VIRTUAL_ENV".to_owned(), outside.clone().into()));
            }
            environments.push(outside);
        }
        let own_path = access.variables.iter().find(|(name, _)| name == "PYTHONPATH");
        if let Some(path) = copy.python_path(&environments, own_path.map(|(_, path)| &**path)) {
            access.variables.push(("PYTHONPATH".to_owned(), path));
        }
        // `uv run` would install the project anew, into an environment that is only borrowed.
        if !environments.is_empty() {
            access.variables.push(("UV_NO_SYNC".to_owned(), "1".into()));
        }
    }

    /// Some tools download into one folder for all projects. The user's is read-only, so each copy
    /// gets its own, with a link to the user's settings.
    fn add_download_folders(
        &self,
        copy: &Checkout,
        setup: &CommandLine,
        access: &mut TestAccess,
    ) -> Result<()> {
        for downloads in catalog::download_folders(&setup.to_string()) {
            let folder = copy.scratch().join(downloads.variable.to_lowercase());
            std::fs::create_dir_all(&folder).at("create", &folder)?;
            if let Some(settings) = (downloads.user_settings)(self.host)
                && let Some(name) = settings.file_name()
                && settings.exists()
            {
                // An earlier command may have made the link already.
                let _ = std::os::unix::fs::symlink(&settings, folder.join(name));
            }
            access.variables.push((downloads.variable.to_owned(), folder.clone().into()));
            access.policy.write.push(folder);
        }
        Ok(())
    }

    /// Runs a command that reports no tests.
    pub(crate) fn run_command(
        &self,
        copy: &Checkout,
        command: &CommandLine,
    ) -> Result<CommandOutput> {
        Ok(self.process(copy, command)?.run()?.into())
    }

    /// Runs the setup command, which fetches dependencies and so has the network. With `CI`, a
    /// package manager asks no questions and keeps to the lock file.
    pub fn run_setup(&self, copy: &Checkout, command: &CommandLine) -> Result<CommandOutput> {
        let process = self.build_process(copy, command, Network::Open, None)?;
        Ok(process.env("CI", "true").run()?.into())
    }

    /// Runs the setup command after the dependencies were edited, so that it updates the lock file.
    /// pnpm and Yarn would refuse to do that if `CI` were true.
    pub fn update_dependencies(
        &self,
        copy: &Checkout,
        command: &CommandLine,
    ) -> Result<CommandOutput> {
        let process = self.build_process(copy, command, Network::Open, None)?;
        Ok(process.env("CI", "false").run()?.into())
    }

    /// Runs the test command with our plug-ins in its test runners, and reads their reports.
    pub(crate) fn run_tests(
        &self,
        copy: &Checkout,
        command: &CommandLine,
        request: &RunRequest,
    ) -> Result<TestRun> {
        if request.calls.is_none() {
            return self.run_with_plugins(copy, command, request);
        }
        let Grants { env, read, .. } = self.settings.sandbox.clone();
        let sandbox = Grants { env, read, ..Grants::default() };
        let settings = &GateSettings { sandbox, ..self.settings.clone() };
        CommandLauncher { settings, ..self.clone() }.run_with_plugins(copy, command, request)
    }

    fn run_with_plugins(
        &self,
        copy: &Checkout,
        command: &CommandLine,
        request: &RunRequest,
    ) -> Result<TestRun> {
        let instrumentation = Instrumentation::install(copy, self.host, request)?;
        let network = Network::granted(&self.settings.sandbox);
        let mut process = self.build_process(copy, command, network, Some(&instrumentation))?;
        if let Some(limit) = request.time_limit {
            process =
                process.timeout(limit.min(Duration::from_secs(self.settings.command_timeout_secs)));
        }
        let output = CommandOutput::from(process.run()?);
        let mut results = instrumentation.results(copy, &output.text(), output.succeeded())?;
        self.read_line_counts(copy, &instrumentation)?;
        results.lines = instrumentation.lines(copy, &request.lines, &results)?;
        for test in results.tests.values_mut() {
            test.message = self.host.secrets.redact(&test.message);
            for word in &mut test.command {
                *word = self.host.secrets.redact(word);
            }
        }
        let mut calls = instrumentation.calls();
        // An altered secret would no longer be recognised, so no input is made from one.
        for recorded in calls.calls.values_mut() {
            recorded.retain(|call| {
                let arguments = serde_json::json!(call.arguments).to_string();
                self.host.secrets.found_in(arguments.as_bytes()).next().is_none()
            });
        }
        for result in calls.results.values_mut().chain(calls.unsteady.values_mut()) {
            result.call = self.host.secrets.redact(&result.call);
            result.text = self.host.secrets.redact(&result.text);
        }
        Ok(TestRun { output, results, calls })
    }

    /// The process for `command`, not yet started. It has no network, unless the user has granted that.
    pub fn process(&self, copy: &Checkout, command: &CommandLine) -> Result<Process> {
        self.build_process(copy, command, Network::granted(&self.settings.sandbox), None)
    }

    fn build_process(
        &self,
        copy: &Checkout,
        command: &CommandLine,
        network: Network,
        instrumentation: Option<&Instrumentation>,
    ) -> Result<Process> {
        let argv = strict_argv(command, Purpose::of(command, self.settings))?;
        let dir = copy.workdir();
        let TestAccess { mut policy, variables } = self.test_access(copy)?;
        policy.network = network;
        policy.overlays = self.build_cache.overlays(copy);
        policy.write.extend(self.settings.sandbox.write.iter().cloned());
        if let Some(instrumentation) = instrumentation {
            policy.read.push(instrumentation.readable_folder().to_owned());
            policy.write.push(instrumentation.writable_folder().to_owned());
        } else {
            policy.read.extend(Instrumentation::earlier_folder(copy));
        }
        let program = self.host.find(&argv[0], &dir)?;
        let program = instrumentation.and_then(|own| own.stand_in(&argv[0])).unwrap_or(program);
        let mut process =
            self.host.contained(self.sandbox, policy, &program, &dir, copy.scratch())?;
        process = process.envs(variables);
        if let Some(instrumentation) = instrumentation {
            let variables =
                instrumentation.variables(|name| process.variable(name).map(Into::into));
            process = process.envs(variables);
        }
        let timeout = Duration::from_secs(self.settings.command_timeout_secs);
        Ok(process.args(&argv[1..]).merge_streams().keep(self.log_bytes).timeout(timeout))
    }
}
