//! Runs the project's own commands in a copy, contained.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_core::task::Terms;
use countersign_sandbox::{Host, Network, Output, Policy, Process, Sandbox};
use countersign_workspace::Checkout;

use crate::probe::Probe;

/// How the commands of one run are started.
pub struct Shell<'a> {
    pub host: &'a Host,
    pub sandbox: Sandbox,
    pub terms: &'a Terms,
    /// What every copy refers to outside itself: git objects and borrowed dependencies.
    pub shared: Vec<PathBuf>,
    pub borrowed: &'a [PathBuf],
    pub log_bytes: usize,
}

impl Shell<'_> {
    /// The variables with which tests in `copy` import its code. A setup command installs that
    /// code itself.
    pub fn imports(&self, copy: &Checkout) -> Vec<(&'static str, OsString)> {
        let path = copy.python_path(self.borrowed).filter(|_| self.terms.setup.is_none());
        Vec::from_iter(path.map(|path| ("PYTHONPATH", path)))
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
        probe: &Probe,
    ) -> Result<Output> {
        self.process(copy, command, self.network(), Some(probe))?.run()
    }

    /// Runs the setup command, which fetches dependencies and so has the network.
    pub fn set_up(&self, copy: &Checkout, command: &CommandLine) -> Result<Output> {
        self.process(copy, command, Network::Open, None)?.run()
    }

    pub(crate) fn network(&self) -> Network {
        let grants = &self.terms.sandbox;
        match &grants.ports[..] {
            _ if grants.network => Network::Open,
            [] => Network::Off,
            ports => Network::Ports(ports.to_vec()),
        }
    }

    pub(crate) fn process(
        &self,
        copy: &Checkout,
        command: &CommandLine,
        network: Network,
        probe: Option<&Probe>,
    ) -> Result<Process> {
        let grants = &self.terms.sandbox;
        let (argv, dir) = (command.argv(), copy.workdir());
        let mut policy = Policy {
            write: [&[copy.tree().to_owned()], &grants.write[..]].concat(),
            read: [&self.shared[..], &grants.read].concat(),
            sockets: grants.sockets.clone(),
            network,
            ..Policy::default()
        };
        policy.read.extend(probe.map(|probe| probe.dir.clone()));
        policy.write.extend(probe.map(|probe| probe.out.clone()));
        let program = self.host.find(&argv[0], &dir)?;
        let mut process =
            self.host.contained(self.sandbox, policy, &program, &dir, copy.scratch())?;
        // Test runners that would otherwise watch for changes or ask questions look at `CI`.
        process = process.env("CI", "true").envs(self.imports(copy));
        for name in &grants.env {
            process = process.envs(self.host.export(name)?.map(|value| (name, value)));
        }
        if let Some(probe) = probe {
            let variables =
                probe.variables(self.host, |name| process.variable(name).map(Into::into));
            process = process.envs(variables);
        }
        let timeout = Duration::from_secs(self.terms.command_timeout_secs);
        Ok(process.args(&argv[1..]).merge_streams().keep(self.log_bytes).timeout(timeout))
    }
}
