//! Completes a caller's policy with what holds for every contained process, and builds that
//! process's environment from nothing.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, IoContext, Result};
use countersign_files::private_dir;
use tracing::debug;

use crate::backend::Sandbox;
use crate::home::{jvm, private};
use crate::host::Host;
use crate::links::real_paths;
use crate::lists::LISTS;
use crate::policy::{Network, Policy, TemporaryFolder};
use crate::process::Process;
use crate::seatbelt;
use crate::temporary::{MOUNTED_TEMPORARY, ShortTemporary};

impl Host {
    /// A process under `policy`, with this host's hidden paths and the home folder hidden. Its own
    /// home, its temporary files and its caches are three folders in `scratch`, which it may write.
    pub fn contained(
        &self,
        sandbox: Sandbox,
        mut policy: Policy,
        program: &Path,
        dir: &Path,
        scratch: &Path,
    ) -> Result<Process> {
        let mut process = self.trusted(program, dir, &[]);
        process = self.with_inherited_variables(process, &policy)?;
        if sandbox == Sandbox::Seatbelt && policy.single_process {
            process = seatbelt::developer_tools::bypass_shims(self, process, program);
        }
        settle_proxy(&mut policy, sandbox, &process)?;
        let cache = scratch.join("cache");
        process = process
            .env("XDG_CACHE_HOME", &cache)
            // On macOS, Go and Apple's developer tools would not look at that variable.
            .env("GOCACHE", cache.join("go-build"))
            .env("xcrun_db", cache.join("xcrun_db"))
            .env("npm_config_cache", cache.join("npm"))
            .env("npm_config_update_notifier", "false")
            .env("pnpm_config_store_dir", cache.join("pnpm"));
        fs::create_dir_all(&cache).at("create", &cache)?;
        policy.write.push(cache);
        policy.hidden.extend(self.hidden.iter().cloned());
        policy.secret.extend(self.secret.iter().cloned());
        process = with_temporary_folder(process, sandbox, &mut policy, scratch)?;
        if sandbox != Sandbox::None {
            process = process.envs(self.hide_home(&mut policy, scratch)?);
            process = process.envs(self.prepare_java_tools(&policy, scratch)?);
        }
        let policy = policy.resolved()?;
        // A folder that does not exist cannot be hidden, and the process could make its own.
        for folder in &policy.secret {
            if !folder.exists() && policy.write.iter().any(|grant| folder.starts_with(grant)) {
                private_dir(folder)?;
            }
        }
        Ok(process.redacting(self.secrets.clone()).confined(sandbox, policy))
    }

    /// Hands on the variables that `host.toml` lists. Proxies and registries go only with the network.
    fn with_inherited_variables(&self, mut process: Process, policy: &Policy) -> Result<Process> {
        let mut names: Vec<&String> = LISTS.inherit.iter().collect();
        names.extend(LISTS.toolchains.iter().map(|toolchain| &toolchain.variable));
        if policy.reaches_internet() {
            names.extend(&LISTS.proxies);
        }
        for name in names {
            if let Some(value) = self.export(name)? {
                process = process.env(name, value);
            }
        }
        if !policy.reaches_internet() {
            return Ok(process.env("CARGO_NET_OFFLINE", "true"));
        }
        for name in &LISTS.registries {
            let Some(value) = self.export(name)? else { continue };
            if value.as_encoded_bytes().contains(&b'@') {
                debug!(name, "a registry's address is not handed on, as it has a login in it");
            } else {
                process = process.env(name, value);
            }
        }
        Ok(process)
    }

    /// Prepares the private home in `scratch` for Maven and Gradle, if the user has Java. Returns
    /// the variables that they need.
    fn prepare_java_tools(
        &self,
        policy: &Policy,
        scratch: &Path,
    ) -> Result<Vec<(String, OsString)>> {
        let home = scratch.join(private::PRIVATE_HOME);
        let has_java = self.var("JAVA_HOME").is_some() || self.find("java", scratch).is_ok();
        if !has_java || !policy.write.contains(&home) {
            return Ok(Vec::new());
        }
        let variables = jvm::prepare(self.user_home(), policy, &home, &scratch.join("cache"))?;
        for (name, _) in &variables {
            self.export(name)?;
        }
        Ok(variables)
    }

    /// Hides the home folders in `policy`, opens their toolchains, and makes a private home in
    /// `scratch`. Returns the variables that the process needs for that.
    pub(crate) fn hide_home(
        &self,
        policy: &mut Policy,
        scratch: &Path,
    ) -> Result<Vec<(String, PathBuf)>> {
        let hidden: Vec<PathBuf> = policy.hidden.iter().chain(&policy.secret).cloned().collect();
        let toolchains = self.toolchains();
        let readable = toolchains.readable(&real_paths(&hidden));
        let home = match self.home() {
            // Whoever grants the whole home folder for writing wants that one.
            Some(home) if policy.write.contains(&home) => home,
            _ => private::make(self.user_home(), policy, &readable, self.git_config(), scratch)?,
        };
        let granted = real_paths(&policy.read);
        for part in readable {
            let is_granted = |file: &&PathBuf| granted.iter().any(|grant| file.starts_with(grant));
            policy
                .hidden
                .extend(part.private_files.iter().filter(|file| !is_granted(file)).cloned());
            policy.read.push(part.path.clone());
        }

        let writable = real_paths(&policy.write);
        for folder in &self.user_home().folders.paths {
            if writable.iter().any(|grant| folder.starts_with(grant)) {
                debug!(folder = %folder.display(), "a home folder is not hidden, as it is granted for writing");
            } else {
                policy.hidden.push(folder.clone());
            }
        }
        policy.write.push(home.clone());
        let mut variables = toolchains.variables.clone();
        variables.push(("HOME".to_owned(), home));
        Ok(variables)
    }
}

/// Grants the ports that the proxy's rules name. A process that could go round the proxy gets an
/// open network in its place, or is refused if it was to be kept to some hosts.
fn settle_proxy(policy: &mut Policy, sandbox: Sandbox, process: &Process) -> Result<()> {
    let Some(mut rules) = policy.proxy.take() else { return Ok(()) };
    if !sandbox.has_loopback() || sandbox == Sandbox::None {
        if rules.is_allowlist() {
            return Err(Error::new(
                Code::NoSandbox,
                "the sandbox cannot keep a model to some `hosts` here",
                "`countersign doctor` says how to get a full sandbox. Or remove the list of hosts.",
            ));
        }
        debug!("the network is open, as this back end could not keep a process to the proxy");
        policy.network = Network::Open;
        return Ok(());
    }
    if !rules.is_allowlist() {
        // The user's package mirror may be on this machine, or on an unusual port.
        let registries =
            LISTS.registries.iter().filter_map(|name| process.variable(name)?.to_str());
        rules
            .addresses
            .extend(registries.flat_map(|urls| urls.split([' ', ',', '|'])).map(String::from));
    }
    policy.network = policy.network.clone().with_ports(rules.loopback_ports());
    policy.proxy = Some(rules);
    Ok(())
}

/// Gives `process` the `TMPDIR` that `policy` asks for, and lets it write there.
fn with_temporary_folder(
    process: Process,
    sandbox: Sandbox,
    policy: &mut Policy,
    scratch: &Path,
) -> Result<Process> {
    let wants_short = policy.temporary == TemporaryFolder::Short;
    let can_mount = sandbox.can_mount_at_project_path();
    // Bubblewrap's processes have a `/tmp` of their own, and so never see the others' folders.
    if !can_mount && let Some(parent) = ShortTemporary::ensure_parent() {
        policy.hidden.push(parent.clone());
        if wants_short && let Some(folder) = ShortTemporary::create(&parent) {
            policy.write.push(folder.path().to_owned());
            return Ok(process.env("TMPDIR", folder.path()).owning(folder));
        }
    }
    let folder = scratch.join("tmp");
    fs::create_dir_all(&folder).at("create", &folder)?;
    policy.write.push(folder.clone());
    let is_taken = |path: &PathBuf| path.starts_with(MOUNTED_TEMPORARY);
    if wants_short && can_mount && !policy.grants().chain(&policy.hidden).any(is_taken) {
        policy.temporary = TemporaryFolder::Mounted(folder);
        return Ok(process.env("TMPDIR", MOUNTED_TEMPORARY));
    }
    Ok(process.env("TMPDIR", folder))
}
