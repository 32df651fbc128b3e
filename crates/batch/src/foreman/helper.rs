//! The helper: the process in which a foreman's model is called during a campaign.
//!
//! The model is called there on every step of the ladder, so the unattended step differs from the
//! others only in the user that starts the helper. The helper has no key. It reaches its runner
//! only through a socket, for which the kernel names the user at the other end. Each message is a
//! line of JSON.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use countersign_core::registry::Model;
use countersign_core::text::tail;
use countersign_core::{Code, Digest, Error, IoContext, Result, RunId};
use countersign_models::{CallRequest, Caller, Question, Vendors};
use countersign_sandbox::{Running, peer_uid};
use countersign_session::Environment;
use countersign_session::calls::{CallResult, ModelSandbox, PlainAsker, RetryPolicy, ask_model};
use countersign_session::jobs::own_program;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::isolation::{ForemanUser, ProbeTargets};
use super::probe::Probe;
use super::question::ForemanQuestion;
use crate::slot::json_line;

/// The binary's hidden command that calls [`serve_helper`].
pub const HELPER_COMMAND: &str = "foreman-helper";
const START_WAIT: Duration = Duration::from_secs(300);
const MAX_LINE: u64 = 64 << 20;

/// The first line to a helper. Each later one is a campaign's id and a question.
#[derive(Serialize, Deserialize)]
pub(super) struct HelperConfig {
    pub(super) model: Model,
    pub(super) vendors: toml::Table,
    /// The environment variables that the model's adapter names, with their values.
    pub(super) variables: Vec<(String, String)>,
    pub(super) retry_policy: RetryPolicy,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) no_sandbox: bool,
    pub(super) targets: Option<ProbeTargets>,
}

/// The first line from a helper. Each later one has the calls for a packet.
#[derive(Serialize, Deserialize)]
struct Ready {
    prompt: Digest,
    probes: Vec<Probe>,
}

fn receive<T: DeserializeOwned>(reader: &mut BufReader<UnixStream>) -> io::Result<T> {
    let mut bytes = Vec::new();
    reader.take(MAX_LINE).read_until(b'\n', &mut bytes)?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// Asks `question`, and returns every call that it took to get an answer or to give up.
pub(super) fn ask(
    caller: &Caller,
    model_sandbox: &ModelSandbox,
    model: &Model,
    id: &RunId,
    question: &ForemanQuestion,
    retry_policy: &RetryPolicy,
) -> Result<Vec<CallResult>> {
    let dirs = model_sandbox.empty("foreman")?;
    let packet = question.packet(id);
    let mut calls = Vec::new();
    let asker = PlainAsker {
        session: None,
        parse: |text: &str| Decision::parse(text, &question.report),
        record: |call| {
            calls.push(call);
            Ok(())
        },
    };
    if ask_model(caller, CallRequest::new(model, &packet, &dirs), retry_policy, asker).is_err() {
        tracing::debug!("the foreman gave no decision, and its last call says why");
    }
    Ok(calls)
}

/// Serves the runner at `socket` until that leaves.
pub fn serve_helper(mut environment: Environment, socket: &Path) -> Result<()> {
    let mut stream = UnixStream::connect(socket).at("connect to", socket)?;
    let mut reader = BufReader::new(stream.try_clone().at("read", socket)?);
    let HelperConfig { model, vendors, variables, retry_policy, hidden, no_sandbox, targets } =
        receive(&mut reader).at("read", socket)?;
    let probes = targets.map(|targets| targets.probe()).unwrap_or_default();
    for (name, value) in &variables {
        environment.host.set_var(name, value);
    }
    let model_sandbox = ModelSandbox::new(&environment, &hidden, no_sandbox)?;
    let vendors = Vendors::with(&vendors)?;
    let caller = Caller {
        host: &model_sandbox.host,
        sandbox: model_sandbox.sandbox,
        vendors: &vendors,
        limits: &environment.limits,
    };
    if let Some(obstacle) = caller.obstacle(&model) {
        return Err(Error::new(
            Code::ModelUnavailable,
            obstacle,
            "Make the model available to this user.",
        ));
    }
    stream
        .write_all(&json_line(&Ready { prompt: Digest::of(ForemanQuestion::PROMPT), probes }))
        .at("write", socket)?;
    let (sender, questions) = mpsc::channel::<(RunId, ForemanQuestion)>();
    std::thread::spawn(move || {
        forward_messages(&mut reader, &sender);
        // A runner cannot signal another user, so this is what ends a call that is under way.
        std::process::exit(0);
    });
    for (id, question) in questions {
        let calls = ask(&caller, &model_sandbox, &model, &id, &question, &retry_policy)?;
        stream.write_all(&json_line(&calls)).at("write", socket)?;
    }
    Ok(())
}

/// The runner's end of a helper. Dropping it closes the socket, which ends the helper.
pub(super) struct Helper {
    /// The helper's user, as the kernel gives it.
    pub(super) uid: u32,
    pub(super) probes: Vec<Probe>,
    pub(super) answers: Receiver<Vec<CallResult>>,
    stream: UnixStream,
    _process: Running,
}

impl Helper {
    /// Starts a helper and waits until it is ready. With a `user`, it is started through sudo.
    pub(super) fn start(
        environment: &Environment,
        config: &HelperConfig,
        user: Option<&ForemanUser>,
    ) -> Result<Self> {
        let host = &environment.host;
        let root = Path::new("/");
        let program = own_program()?;
        // The owner's own TMPDIR may be closed to others.
        let folder = tempfile::Builder::new()
            .prefix("countersign-")
            .tempdir_in("/tmp")
            .at("create a folder in", Path::new("/tmp"))?;
        let socket = folder.path().join("foreman");
        let folder_mode = if user.is_some() { 0o711 } else { 0o700 };
        let listener = listen(&socket, folder.path(), folder_mode).at("listen at", &socket)?;
        let process = match user {
            Some(user) => host
                .trusted(&host.find("sudo", root)?, root, &[])
                .args(["-n", "-H", "-u", user.name.as_str(), "--"])
                .args([&program]),
            None => host.users_own(&program, root),
        };
        let mut process = process.args([HELPER_COMMAND]).args([&socket]).keep(2000).spawn()?;
        let uid = user.map_or(uzers::get_current_uid(), |user| user.uid);

        let (code, hint) = match user {
            Some(_) => (Code::NotIsolated, "`countersign foreman setup` prints the steps."),
            None => (Code::ModelUnavailable, "Fix that, or run it with --no-foreman."),
        };
        let greeted = accept_from(uid, &listener, &mut process, environment)
            .and_then(|stream| handshake(stream, config));
        let Ok((stream, mut reader, Ready { prompt, probes })) = greeted else {
            process.ends_within(Duration::from_secs(1));
            let stderr = tail(&process.finish_unless(Some(&|| true)).stderr.text(), 600);
            return Err(Error::new(
                code,
                format!("the foreman could not be started: {stderr}"),
                hint,
            ));
        };
        if prompt != Digest::of(ForemanQuestion::PROMPT) {
            return Err(Error::new(
                code,
                "the foreman's process is of another release",
                "Start again.",
            ));
        }
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || forward_messages(&mut reader, &sender));
        Ok(Self { uid, probes, answers, stream, _process: process })
    }

    /// Sends a question. If the helper has gone, `answers` shows that.
    pub(super) fn send(&mut self, id: &RunId, question: &ForemanQuestion) {
        if let Err(error) = self.stream.write_all(&json_line(&(id, question))) {
            tracing::debug!(%error, "a question did not reach the foreman's helper");
        }
    }
}

/// Makes a socket that any user can write, in a folder whose mode decides who reaches it.
fn listen(socket: &Path, folder: &Path, folder_mode: u32) -> io::Result<UnixListener> {
    let listener = UnixListener::bind(socket)?;
    fs::set_permissions(socket, Permissions::from_mode(0o666))?;
    fs::set_permissions(folder, Permissions::from_mode(folder_mode))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Waits for the user `uid` to connect, for as long as `process` lives. Other users are turned
/// away.
fn accept_from(
    uid: u32,
    listener: &UnixListener,
    process: &mut Running,
    environment: &Environment,
) -> io::Result<UnixStream> {
    let started = Instant::now();
    loop {
        if let Ok((stream, _)) = listener.accept()
            && let Ok(peer) = peer_uid(&stream)
        {
            if peer == uid {
                return Ok(stream);
            }
            environment
                .warn(format!("The user {peer} called the foreman's socket, and was turned away."));
        }
        if process.ends_within(Duration::from_millis(5)) || started.elapsed() > START_WAIT {
            return Err(io::ErrorKind::NotConnected.into());
        }
    }
}

/// Sends a helper its configuration, and reads its first line.
fn handshake(
    mut stream: UnixStream,
    config: &HelperConfig,
) -> io::Result<(UnixStream, BufReader<UnixStream>, Ready)> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(START_WAIT))?;
    stream.write_all(&json_line(config))?;
    let mut reader = BufReader::new(stream.try_clone()?);
    let ready = receive(&mut reader)?;
    stream.set_read_timeout(None)?;
    Ok((stream, reader, ready))
}

/// Passes on each message from `reader`, until either end has gone.
fn forward_messages<T: DeserializeOwned>(reader: &mut BufReader<UnixStream>, sender: &Sender<T>) {
    while let Ok(message) = receive(reader) {
        if sender.send(message).is_err() {
            break;
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(std::net::Shutdown::Both);
    }
}
