//! What an adapter may use of this machine: its variables, and contained processes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::adapter::AdapterConfig;
use countersign_core::input::Limits;
use countersign_core::text::{excerpt, shorten};
use countersign_core::visual::ImageLimits;
use countersign_core::{Code, Error, IoContext, Result};
use countersign_sandbox::{Host, HostLog, Policy, Process, Sandbox};

use crate::call::CallRequest;
use crate::errors::adapter_failed;
use crate::network;
use crate::question::Packet;

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);
/// Keeps colours out of a reviewer's output. A worker runs tests, whose results these could change.
const PLAIN_OUTPUT: [(&str, &str); 2] = [("NO_COLOR", "1"), ("TERM", "dumb")];
const PIXELS_PER_TOKEN: u64 = 750;
const MIN_PICTURE_TOKENS: usize = 256;

/// The machine and the limits under which an adapter works.
#[derive(Clone, Copy)]
pub struct AdapterContext<'a> {
    pub host: &'a Host,
    pub sandbox: Sandbox,
    pub limits: &'a Limits,
    /// The `[sight]` table, by kind of adapter.
    pub(crate) image_limits: &'a BTreeMap<String, ImageLimits>,
    /// Where a call's proxy notes the hosts. There is none outside a call.
    pub(crate) host_log: Option<&'a HostLog>,
}

/// The words of an entry's `argv`.
pub(crate) fn argv(config: &AdapterConfig) -> Result<Vec<String>> {
    match &config.argv {
        Some(words) => words.split(),
        None => Err(Error::invalid("the adapter has no `argv`", "Add it.")),
    }
}

impl AdapterContext<'_> {
    /// Those of the variables `names` that are set, with their values.
    pub(crate) fn variables(&self, names: &[String]) -> Result<Vec<(String, OsString)>> {
        let mut variables = Vec::new();
        for name in names {
            if let Some(value) = self.host.export(name)? {
                variables.push((name.clone(), value.to_owned()));
            }
        }
        Ok(variables)
    }

    /// The API key in `variable`. If a variable is named, it must be set.
    pub(crate) fn api_key(&self, variable: Option<&str>) -> Result<Option<String>> {
        let Some(name) = variable else { return Ok(None) };
        let Some(key) = self.host.export(name)? else {
            let message = format!("{name} is not set");
            return Err(Error::new(Code::ModelUnavailable, message, "Export it."));
        };
        Ok(Some(key.to_string_lossy().trim().to_owned()))
    }

    /// Finds a program on `PATH`, and never in a project's folder.
    pub(crate) fn find_program(&self, name: &str) -> Result<PathBuf> {
        self.host.find(name, Path::new("/"))
    }

    /// The largest pictures that reach the entry's model as they are.
    pub(crate) fn image_limits(&self, config: &AdapterConfig) -> Result<ImageLimits> {
        let mut limits = match self.image_limits.get(config.kind.as_str()) {
            Some(limits) if limits.per_call > 0 && limits.short_edge > 0 && limits.pixels > 0 => {
                limits.clone()
            }
            _ => {
                let message = format!("[vendors.sight.{}] lets no picture through", config.kind);
                return Err(Error::invalid(message, "Correct it in your config.toml."));
            }
        };
        if let Some(edge) = config.image_edge {
            limits.long_edge = edge;
            limits.short_edge = edge;
            limits.pixels = u64::from(edge).pow(2);
        }
        Ok(limits)
    }

    /// About how many tokens the pictures of `packet` take.
    pub(crate) fn picture_tokens(&self, config: &AdapterConfig, packet: &Packet) -> Result<usize> {
        let mut tokens = 0;
        for picture in packet.pictures() {
            let pixels = u64::from(picture.region.width) * u64::from(picture.region.height);
            let pixels_sent = pixels.min(self.image_limits(config)?.pixels);
            tokens += ((pixels_sent / PIXELS_PER_TOKEN) as usize).max(MIN_PICTURE_TOKENS);
        }
        Ok(tokens)
    }

    /// What `program` needs of the hidden home folder, and what the entry's arguments and variables
    /// name there.
    fn needs_in_home(&self, config: &AdapterConfig, program: &Path) -> Vec<PathBuf> {
        let mut words = argv(config).unwrap_or_default();
        words.extend(config.args.iter().cloned());
        for value in config.env.iter().filter_map(|name| self.host.var(name)) {
            words.extend(std::env::split_paths(value).map(|path| path.display().to_string()));
        }
        let mut paths = self.host.home_paths_in_arguments(&words);
        paths.push(program.to_owned());
        self.host.grants_for(&paths)
    }

    /// A contained process for `request`. Besides `policy`, it gets what every adapter does: its
    /// [network](network::grant), the copy, and the paths and variables that the entry names.
    pub(crate) fn process(
        &self,
        request: &CallRequest,
        program: &Path,
        mut policy: Policy,
    ) -> Result<Process> {
        let config = &request.model.adapter;
        let dirs = request.dirs;
        network::grant(self, request, &mut policy)?;
        policy.read.extend([program.to_owned(), dirs.tree.clone()]);
        policy.read.extend_from_slice(&dirs.policy.read);
        policy.read.extend_from_slice(&config.read);
        policy.read.extend(self.needs_in_home(config, program));
        policy.write.extend_from_slice(&dirs.policy.write);
        policy.write.extend_from_slice(&config.write);
        policy.sockets = dirs.policy.sockets.clone();
        policy.project_mount = dirs.policy.project_mount.clone();
        policy.temporary = dirs.policy.temporary.clone();
        let process = self
            .host
            .contained(self.sandbox, policy, program, &dirs.workdir, &dirs.scratch)?
            .envs(self.variables(&config.env)?)
            .timeout(request.timeout())
            .keep(self.limits.log_bytes);
        if request.is_work() {
            return Ok(process);
        }
        // A relative folder on a search path, or files laid out as a bare repository, would let the
        // candidate run inside its reviewer.
        Ok(process.with_absolute_search_paths().env("GIT_DIR", "/dev/null").envs(PLAIN_OUTPUT))
    }

    /// Runs `name --version` in the sandbox with no network, to see that the program starts there.
    /// `installation` is a folder that the program needs to read.
    pub(crate) fn program_version(
        &self,
        config: &AdapterConfig,
        name: &str,
        installation: Option<PathBuf>,
        variables: &BTreeMap<String, String>,
    ) -> Result<String> {
        let program = self.find_program(name)?;
        let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
        let scratch = scratch.path();
        let mut read = Vec::from_iter(installation);
        read.push(program.clone());
        read.extend(self.needs_in_home(config, &program));
        read.extend_from_slice(&config.read);
        let policy = Policy { read, write: vec![scratch.to_owned()], ..Policy::default() };
        let mut process = self.host.contained(self.sandbox, policy, &program, scratch, scratch)?;
        if self.sandbox == Sandbox::None {
            process = process.env("HOME", scratch);
        }
        let output = process.envs(variables).args(["--version"]).timeout(VERSION_TIMEOUT).run()?;
        let printed = format!("{}\n{}", output.stdout.text(), output.stderr.text());
        if !output.succeeded() {
            return Err(adapter_failed(format!(
                "`{name} --version` {} in the sandbox: {}",
                output.ending,
                excerpt(&printed, 400)
            )));
        }
        let line = printed.lines().find(|line| line.contains(|c: char| c.is_ascii_digit()));
        Ok(shorten(line.unwrap_or("unknown").trim(), 80))
    }
}
