//! Runs the project's own commands in a copy, contained.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use countersign_core::command::CommandLine;
use countersign_core::task::GateSettings;
use countersign_core::{IoContext, Result};
use countersign_runners::{Instrumentation, catalog};
use countersign_sandbox::{Host, Network, Output, Policy, Process, Sandbox};
use countersign_shell::{Purpose, strict_argv};
use countersign_workspace::Checkout;

/// How the commands of one run are started.
pub struct Shell<'a> {
    pub host: &'a Host,
    pub sandbox: Sandbox,
    pub terms: &'a GateSettings,
    /// What every copy refers to outside itself: git objects and borrowed dependencies.
    pub shared: Vec<PathBuf>,
    pub borrowed: &'a [PathBuf],
    pub log_bytes: usize,
}

impl Shell<'_> {
    /// What it takes to run the tests in `copy`, for the gates and for a worker alike. None of it
    /// is both shared and writable.
    pub fn needs(&self, copy: &Checkout) -> Result<(Policy, Vec<(String, OsString)>)> {
        let grants = &self.terms.sandbox;
        let mut policy = Policy {
            write: vec![copy.tree().to_owned()],
            read: [&self.shared[..], &grants.read].concat(),
            sockets: grants.sockets.clone(),
            stage: copy.stage(self.borrowed),
            ..Policy::default()
        };
        let mut variables = Vec::new();
        for name in &grants.env {
            variables.extend(self.host.export(name)?.map(|value| (name.clone(), value.to_owned())));
        }
        // A setup command installs the project's own code too.
        let Some(setup) = self.terms.setup.as_ref().map(ToString::to_string) else {
            let imports =
                copy.python_path(self.borrowed).map(|path| ("PYTHONPATH".to_owned(), path));
            // `uv run` would install the project anew, into an environment that is only borrowed.
            let as_installed =
                (!self.borrowed.is_empty()).then(|| ("UV_NO_SYNC".to_owned(), "1".into()));
            return Ok((
                policy,
                imports.into_iter().chain(as_installed).chain(variables).collect(),
            ));
        };
        for downloads in catalog::download_folders(&setup) {
            let folder = copy.scratch().join(downloads.variable.to_lowercase());
            std::fs::create_dir_all(&folder).at("create", &folder)?;
            if let Some(settings) = (downloads.user_settings)(self.host)
                && let Some(name) = settings.file_name()
                && settings.exists()
            {
                // It may be there already.
                let _ = std::os::unix::fs::symlink(&settings, folder.join(name));
            }
            variables.insert(0, (downloads.variable.to_owned(), folder.clone().into()));
            policy.write.push(folder);
        }
        Ok((policy, variables))
    }

    /// Runs a test or another check. It has no network unless that is granted.
    pub fn check(&self, copy: &Checkout, command: &CommandLine) -> Result<Output> {
        self.process(copy, command, self.network(), None)?.run()
    }

    /// The same, with its test runners reporting to `probe`.
    pub(crate) fn probed(
        &self,
        copy: &Checkout,
        command: &CommandLine,
        probe: &Instrumentation,
    ) -> Result<Output> {
        self.process(copy, command, self.network(), Some(probe))?.run()
    }

    /// Runs the setup command, which fetches dependencies and so has the network.
    pub fn set_up(&self, copy: &Checkout, command: &CommandLine) -> Result<Output> {
        self.process(copy, command, Network::Open, None)?.run()
    }

    /// The same, for dependencies that were just edited. In CI, pnpm and Yarn leave a lock file stale.
    pub fn update(&self, copy: &Checkout, command: &CommandLine) -> Result<Output> {
        self.process(copy, command, Network::Open, None)?.env("CI", "false").run()
    }

    pub(crate) fn network(&self) -> Network {
        Network::granted(&self.terms.sandbox)
    }

    pub(crate) fn process(
        &self,
        copy: &Checkout,
        command: &CommandLine,
        network: Network,
        probe: Option<&Instrumentation>,
    ) -> Result<Process> {
        let argv = strict_argv(command, Purpose::of(command, self.terms))?;
        let dir = copy.workdir();
        let (mut policy, variables) = self.needs(copy)?;
        policy.network = network;
        policy.write.extend(self.terms.sandbox.write.iter().cloned());
        policy.read.extend(probe.map(|probe| probe.readable_folder().to_owned()));
        policy.write.extend(probe.map(|probe| probe.writable_folder().to_owned()));
        let program = self.host.find(&argv[0], &dir)?;
        let mut process =
            self.host.contained(self.sandbox, policy, &program, &dir, copy.scratch())?;
        // Test runners that would otherwise watch for changes or ask questions look at `CI`.
        process = process.env("CI", "true").envs(variables);
        if let Some(probe) = probe {
            let variables =
                probe.variables(self.host, |name| process.variable(name).map(Into::into));
            process = process.envs(variables);
        }
        let timeout = Duration::from_secs(self.terms.command_timeout_secs);
        Ok(process.args(&argv[1..]).merge_streams().keep(self.log_bytes).timeout(timeout))
    }
}
