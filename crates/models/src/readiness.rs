//! Whether a model can be reached, and where it sends. Nothing here leaves the machine.

use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::Duration;

use countersign_core::registry::{Adapter, Kind, Model};
use countersign_core::text::{excerpt, shorten};
use countersign_core::{IoContext, Result};
use countersign_sandbox::{Policy, Sandbox};
use serde::Serialize;
use ureq::http::Uri;

use crate::agent::{Account, installation};
use crate::caller::failed;
use crate::chat::{base_url, is_loopback};
use crate::{Caller, command};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    Login,
    Key,
    None,
}

pub struct Readiness {
    pub problem: Option<String>,
    /// Unset for a model that needs none. It is found, and not tried.
    pub credential: Option<Credential>,
    pub version: Option<String>,
}

impl Caller<'_> {
    /// The name of the program that the adapter starts.
    pub fn program(&self, adapter: &Adapter) -> Option<String> {
        let usual = match adapter.kind {
            Kind::Command | Kind::Cli => return command::argv(adapter).ok()?.into_iter().next(),
            Kind::LlamaCpp => &self.vendors.llama_cpp.program,
            kind => &self.vendors.client(kind)?.program,
        };
        Some(adapter.program.as_ref().unwrap_or(usual).clone())
    }

    fn account(&self, adapter: &Adapter) -> Option<Result<Account>> {
        self.vendors.client(adapter.kind).map(|client| Account::of(self, client, adapter))
    }

    /// Why the model cannot be called, as far as that shows without starting anything.
    pub fn obstacle(&self, model: &Model) -> Option<String> {
        let adapter = &model.adapter;
        if let Some(name) = self.key_variable(adapter).filter(|name| self.host.var(name).is_none())
        {
            return Some(format!("{name} is not set"));
        }
        if let Some(file) = adapter
            .model
            .as_ref()
            .filter(|file| adapter.kind == Kind::LlamaCpp && !Path::new(file).is_file())
        {
            return Some(format!("there is no file {file}"));
        }
        let Some(program) = self.program(adapter) else {
            return closed_port(adapter.base_url.as_deref()?);
        };
        let missing = self.host.find(&program, Path::new("/")).err();
        missing.or_else(|| self.account(adapter)?.err()).map(|error| error.message)
    }

    /// The same, and it starts a client to see that it runs in the sandbox, with no network.
    pub fn readiness(&self, model: &Model) -> Readiness {
        let (adapter, mut problem) = (&model.adapter, self.obstacle(model));
        let credential = match self.account(adapter) {
            Some(account) => account.ok().map(|account| account.credential),
            None => self.key_variable(adapter).map(|name| {
                if self.host.var(name).is_some() { Credential::Key } else { Credential::None }
            }),
        };
        let is_known = adapter.kind == Kind::LlamaCpp || Kind::CLIENTS.contains(&adapter.kind);
        // Another program might take the option for work to do.
        let program = self.program(adapter).filter(|_| is_known && problem.is_none());
        let version = program.and_then(|name| {
            self.version(adapter, &name).map_err(|error| problem = Some(error.message)).ok()
        });
        Readiness { problem, credential, version }
    }

    fn version(&self, adapter: &Adapter, name: &str) -> Result<String> {
        let (program, client) =
            (self.host.find(name, Path::new("/"))?, self.vendors.client(adapter.kind));
        let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
        let read = client
            .and_then(|client| installation(self.host, &program, client))
            .into_iter()
            .chain([program.clone()])
            .chain(self.needs_in_home(adapter, &program));
        let policy = Policy {
            read: read.chain(adapter.read.clone()).collect(),
            write: vec![scratch.path().to_owned()],
            ..Policy::default()
        };
        let mut process =
            self.host.contained(self.sandbox, policy, &program, scratch.path(), scratch.path())?;
        if self.sandbox == Sandbox::None {
            process = process.env("HOME", scratch.path());
        }
        let process = process.envs(client.iter().flat_map(|client| &client.env));
        let output = process.args(["--version"]).timeout(VERSION_TIMEOUT).run()?;
        let said = format!("{}\n{}", output.stdout.text(), output.stderr.text());
        if !output.succeeded() {
            return Err(failed(format!(
                "`{name} --version` {} in the sandbox: {}",
                output.ending,
                excerpt(&said, 400)
            )));
        }
        Ok(shorten(
            said.lines()
                .find(|line| line.contains(|c: char| c.is_ascii_digit()))
                .unwrap_or("unknown")
                .trim(),
            80,
        ))
    }

    /// Where a packet for this model goes, to be announced before it is sent.
    pub fn recipient(&self, model: &Model) -> String {
        let adapter = &model.adapter;
        let account = self.account(adapter).and_then(Result::ok);
        let requested = adapter
            .model
            .as_ref()
            .or(account.as_ref().and_then(|it| it.model.as_ref()))
            .map_or("its default model", String::as_str);
        match (adapter.kind, self.vendors.client(adapter.kind)) {
            (_, Some(client)) => {
                let service = account
                    .as_ref()
                    .and_then(|it| it.destination.as_ref())
                    .unwrap_or(&client.service);
                format!("{requested} at {service}, through {}", client.program)
            }
            (Kind::LlamaCpp, _) => format!("{requested}, on this machine"),
            (Kind::Command | Kind::Cli, _) => {
                let line = command::argv(adapter).unwrap_or_default().join(" ");
                format!("the program {}", countersign_core::text::shorten(&line, 400))
            }
            (Kind::Manual, _) => "a person".to_owned(),
            _ => format!("{requested} at {}", base_url(self, adapter)),
        }
    }
}

/// Only a server on this machine is tried, as nothing may leave it unannounced.
fn closed_port(url: &str) -> Option<String> {
    let uri = url.parse::<Uri>().ok().filter(is_loopback)?;
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    let mut addresses = (uri.host()?.trim_matches(['[', ']']), port).to_socket_addrs().ok()?;
    let open = addresses
        .any(|address| TcpStream::connect_timeout(&address, Duration::from_secs(2)).is_ok());
    (!open).then(|| format!("nothing is listening at {url}"))
}
