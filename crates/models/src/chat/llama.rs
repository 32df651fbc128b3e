//! Starts `llama-server` on a GGUF file for the length of one call.

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use countersign_core::text::excerpt;
use countersign_core::{Digest, IoContext, Result};
use countersign_sandbox::{Policy, Running};

use super::server_context::llama_cpp_context;
use super::{context_tokens, get_json};
use crate::caller::{Caller, failed, timed_out};
use crate::job::{CallRequest, Receipt};
use crate::vendors::fill;

/// Dropping it stops the server.
pub(super) struct Server {
    pub(super) url: String,
    /// Made up for this server, so that no other local process can use it.
    pub(super) key: String,
    /// The SHA-256 of the file that the server says it loaded.
    pub(super) served: String,
    /// The context that the server says one request has.
    pub(super) context_tokens: Option<usize>,
    _process: Running,
}

impl Server {
    pub(super) fn start(caller: &Caller, job: &CallRequest, notes: &mut Receipt) -> Result<Self> {
        let (adapter, vendor) = (&job.model.adapter, &caller.vendors.llama_cpp);
        let file = adapter.model.as_deref().unwrap_or_default();
        let program = caller
            .host
            .find(adapter.program.as_ref().unwrap_or(&vendor.program), Path::new("/"))?;
        let port = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr());
        let port = port.map_err(|error| failed(format!("no local port is free: {error}")))?.port();
        let mut key = [0; 16];
        getrandom::fill(&mut key).map_err(|error| failed(error.to_string()))?;
        let key = hex::encode(key);

        let (port, context) = (port.to_string(), context_tokens(caller, adapter).to_string());
        let values = [("model", file), ("port", &port), ("context_tokens", &context)];
        let mut args = fill(vendor.args.iter().chain(&adapter.args), &values);
        if let Some(file) = &adapter.mmproj {
            args.extend(fill(&vendor.mmproj_args, &[("mmproj", &file.to_string_lossy())]));
        }
        let policy = Policy {
            read: adapter.mmproj.iter().cloned().chain(parts_of(Path::new(file))).collect(),
            write: vendor.devices.clone(),
            ..Policy::default()
        };
        let defaults = vendor.env.iter().filter(|(name, _)| !adapter.env.contains(name));
        let process = caller.process(job, &program, policy)?.envs(defaults);
        let mut process =
            process.args(args).env(&vendor.key_variable, &key).merge_streams().spawn()?;

        let (root, started) = (format!("http://127.0.0.1:{port}"), Instant::now());
        while get_json(caller.host, &format!("{root}/health"), &key).is_none() {
            if process.ends_within(Duration::from_millis(100)) {
                let output = process.finish();
                notes.log_output(&output);
                let said = excerpt(&output.stdout.text(), 1200);
                return Err(failed(format!(
                    "llama-server {} before it was ready: {said}",
                    output.ending
                )));
            }
            if started.elapsed() > job.timeout() {
                return Err(timed_out(job.timeout()));
            }
        }
        let props = get_json(caller.host, &format!("{root}/props"), &key).unwrap_or_default();
        let loaded = props["model_path"].as_str().map(PathBuf::from);
        let loaded = loaded
            .ok_or_else(|| failed("llama-server does not say which file it loaded".into()))?;
        let served = format!(
            "sha256:{}",
            File::open(&loaded).and_then(Digest::of_stream).at("read", &loaded)?
        );
        notes.log("model file", &format!("{} {served}", loaded.display()));
        let context_tokens = llama_cpp_context(&props);
        Ok(Self { url: format!("{root}/v1"), key, served, context_tokens, _process: process })
    }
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
