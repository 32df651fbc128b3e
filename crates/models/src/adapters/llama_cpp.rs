//! The `llama-cpp` adapter, which starts `llama-server` on a GGUF file for the length of one call.

use std::collections::BTreeMap;
use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use countersign_core::text::excerpt;
use countersign_core::{Digest, IoContext, Result};
use countersign_sandbox::{Logins, Network, Policy, Running};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::common::chat::connection::{Connection, Endpoint};
use super::common::chat::{converse, prompt_text};
use super::common::http::get_json;
use super::openai::protocol::ChatCompletions;
use super::openai::server_context::llama_cpp_context;
use crate::adapter::{Adapter, AdapterDefinition, ConfigKeys, Credentials, Location, Route};
use crate::adapter_context::AdapterContext;
use crate::call::{CallRequest, Receipt};
use crate::context_window::ContextWindow;
use crate::errors::{adapter_failed, timed_out};
use crate::question::Packet;
use crate::reply_schema::Dialect;
use crate::vendor_tables::fill_args;

const KIND: &str = "llama-cpp";

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: KIND,
    data: include_str!("llama_cpp.toml"),
    logins: Logins::NONE,
    agent_files: &[],
    load: |tables| Ok(Arc::new(tables.take::<LlamaCpp>(KIND)?)),
};

/// The adapter, which is its `[llama-cpp]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LlamaCpp {
    program: String,
    args: Vec<String>,
    mmproj_args: Vec<String>,
    /// The variable from which the server takes the key that it demands.
    key_variable: String,
    env: BTreeMap<String, String>,
    context_tokens: usize,
    /// The graphics devices that the server may use.
    devices: Vec<PathBuf>,
    /// Fields for every request.
    request: Map<String, Value>,
}

/// A running server. Dropping it stops the server.
struct Server {
    /// The server's address, without a path.
    root_url: String,
    /// A key that is made up for this server, so that no other local process can use it.
    key: String,
    _process: Running,
}

impl Adapter for LlamaCpp {
    fn keys(&self) -> ConfigKeys {
        ConfigKeys {
            required: &["model"],
            optional: &[
                "mmproj",
                "program",
                "args",
                "env",
                "read",
                "request",
                "max_steps",
                "idle_secs",
                "image_edge",
            ],
        }
    }

    fn traits(&self, config: &AdapterConfig) -> AdapterTraits {
        AdapterTraits {
            tools: Tools::Editor,
            model_source: ModelSource::File,
            names_served_model: true,
            pictures: if config.mmproj.is_some() {
                Pictures::Carried
            } else {
                Pictures::NoProjector
            },
        }
    }

    fn route(&self, _: &AdapterContext, config: &AdapterConfig) -> Route {
        let recipient = format!("{}, on this machine", model_file(config));
        Route { recipient, location: Location::ThisMachine, sole_vendor: None }
    }

    fn key_variable(&self, _: &AdapterConfig) -> Option<&str> {
        None
    }

    fn own_credentials(&self, _: &AdapterContext, _: &AdapterConfig) -> Option<Credentials> {
        None
    }

    fn program(&self, config: &AdapterConfig) -> Option<String> {
        Some(self.program_name(config).to_owned())
    }

    fn obstacle(&self, context: &AdapterContext, config: &AdapterConfig) -> Option<String> {
        let file = model_file(config);
        if !Path::new(file).is_file() {
            return Some(format!("there is no file {file}"));
        }
        context.find_program(self.program_name(config)).err().map(|error| error.message)
    }

    fn context_window(&self, _: &AdapterContext, config: &AdapterConfig) -> Option<ContextWindow> {
        Some(ContextWindow::assumed(self.context_size(config)))
    }

    fn prompt_text(&self, packet: &Packet) -> Result<String> {
        prompt_text(packet, Dialect::Grammar)
    }

    fn call(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let server = self.start_server(context, request, receipt)?;
        let props_url = format!("{}/props", server.root_url);
        let props = get_json(context.host, &props_url, &server.key).unwrap_or_default();
        let served_model = hash_loaded_file(&props, receipt)?;
        // The entry's `args` can give one request less than was asked for.
        let reported_tokens = llama_cpp_context(&props).unwrap_or(usize::MAX);
        let tokens = self.context_size(&request.model.adapter).min(reported_tokens);
        let endpoint = Endpoint {
            protocol: &ChatCompletions,
            base_url: &format!("{}/v1", server.root_url),
            key: Some(server.key.clone()),
            dialect: Dialect::Grammar,
            window: ContextWindow::assumed(tokens),
            default_fields: &self.request,
            is_started_by_call: true,
        };
        let reply = converse(request, &mut Connection::new(context, request, endpoint)?, receipt);
        // The name in a reply is only a label; the file is the model.
        receipt.served_models = vec![served_model];
        receipt.usage.cost_usd = Some(0.0);
        reply
    }

    fn version(&self, context: &AdapterContext, config: &AdapterConfig) -> Result<Option<String>> {
        context.program_version(config, self.program_name(config), None, &BTreeMap::new()).map(Some)
    }
}

impl LlamaCpp {
    fn program_name<'a>(&'a self, config: &'a AdapterConfig) -> &'a str {
        config.program.as_ref().unwrap_or(&self.program)
    }

    fn context_size(&self, config: &AdapterConfig) -> usize {
        config.context_tokens.unwrap_or(self.context_tokens)
    }

    /// Starts a contained server on a free port, and waits until it has loaded the model.
    fn start_server(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<Server> {
        let config = &request.model.adapter;
        let program = context.find_program(self.program_name(config))?;
        let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr());
        let address =
            address.map_err(|error| adapter_failed(format!("no local port is free: {error}")))?;
        let mut key = [0; 16];
        getrandom::fill(&mut key).map_err(|error| adapter_failed(error.to_string()))?;
        let key = hex::encode(key);

        let mut args = fill_args(
            &[&self.args[..], &config.args].concat(),
            &[
                ("model", model_file(config)),
                ("port", &address.port().to_string()),
                ("context_tokens", &self.context_size(config).to_string()),
            ],
        );
        let mut read = parts_of(Path::new(model_file(config)));
        if let Some(projector) = &config.mmproj {
            args.extend(fill_args(&self.mmproj_args, &[("mmproj", &projector.to_string_lossy())]));
            read.push(projector.clone());
        }
        let policy = Policy {
            read,
            write: self.devices.clone(),
            network: Network::Open,
            ..Policy::default()
        };
        let mut process = context
            .process(request, &program, policy)?
            .envs(self.env.iter().filter(|(name, _)| !config.env.contains(name)))
            .args(args)
            .env(&self.key_variable, &key)
            .merge_streams()
            .spawn()?;

        let root_url = format!("http://{address}");
        let started = Instant::now();
        while get_json(context.host, &format!("{root_url}/health"), &key).is_none() {
            if process.ends_within(Duration::from_millis(100)) {
                let output = process.finish();
                receipt.log_output(&output);
                let printed = excerpt(&output.stdout.text(), 1200);
                let ending = output.ending;
                return Err(adapter_failed(format!(
                    "llama-server {ending} before it was ready: {printed}"
                )));
            }
            if started.elapsed() > request.timeout() {
                return Err(timed_out(request.timeout()));
            }
        }
        Ok(Server { root_url, key, _process: process })
    }
}

fn model_file(config: &AdapterConfig) -> &str {
    config.model.as_deref().unwrap_or_default()
}

/// The SHA-256 of the file that the server says, in its `props`, that it has loaded.
fn hash_loaded_file(props: &Value, receipt: &mut Receipt) -> Result<String> {
    let Some(file) = props["model_path"].as_str().map(Path::new) else {
        return Err(adapter_failed("llama-server does not say which file it loaded"));
    };
    let digest = File::open(file).and_then(Digest::of_stream).at("read", file)?;
    let name = format!("sha256:{digest}");
    receipt.log("model file", &format!("{} {name}", file.display()));
    Ok(name)
}

/// A model's file, and the others if it is the first of several: `NAME-00001-of-00003.gguf`.
fn parts_of(file: &Path) -> Vec<PathBuf> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut parts = vec![file.to_owned()];
    if let Some((model, end)) = name.split_once("-00001-of-")
        && let Ok(count) = end.trim_end_matches(".gguf").parse::<u16>()
    {
        for number in 2..=count {
            parts.push(file.with_file_name(format!("{model}-{number:05}-of-{end}")));
        }
    }
    parts
}
