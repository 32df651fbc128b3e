//! The process in which a foreman's model is called. It has no key, and may be another user's. It
//! reaches its runner only through a socket, for which the kernel names the user at the other end.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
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

use super::Decision;
use super::isolation::{Probe, Targets};
use super::question::ForemanBody;
use crate::slot::line;

/// The binary's hidden command that calls [`serve_helper`].
pub const HELPER_COMMAND: &str = "foreman-helper";
const START_WAIT: Duration = Duration::from_secs(300);
const MAX_LINE: u64 = 64 << 20;

/// The first line to a helper. Each later one is a campaign's id and a question.
#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub(super) model: Model,
    pub(super) vendors: toml::Table,
    /// Those that the model's adapter names.
    pub(super) variables: Vec<(String, String)>,
    pub(super) retry_policy: RetryPolicy,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) no_sandbox: bool,
    pub(super) targets: Option<Targets>,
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

/// Every call that it took to get an answer, or to give up.
pub(super) fn ask(
    caller: &Caller,
    model_sandbox: &ModelSandbox,
    model: &Model,
    id: &RunId,
    question: &ForemanBody,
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
    let Assignment { model, vendors, variables, retry_policy, hidden, no_sandbox, targets } =
        receive(&mut reader).at("read", socket)?;
    let probes = targets.map(|targets| targets.probe()).unwrap_or_default();
    variables.iter().for_each(|(name, value)| environment.host.set_var(name, value));
    let (model_sandbox, vendors) =
        (ModelSandbox::new(&environment, &hidden, no_sandbox)?, Vendors::with(&vendors)?);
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
        .write_all(&line(&Ready { prompt: Digest::of(ForemanBody::PROMPT), probes }))
        .at("write", socket)?;
    let (sender, questions) = mpsc::channel::<(RunId, ForemanBody)>();
    std::thread::spawn(move || {
        while receive(&mut reader).is_ok_and(|question| sender.send(question).is_ok()) {}
        // A runner cannot signal another user, so this is what ends a call that is under way.
        std::process::exit(0);
    });
    for (id, question) in questions {
        stream
            .write_all(&line(&ask(&caller, &model_sandbox, &model, &id, &question, &retry_policy)?))
            .at("write", socket)?;
    }
    Ok(())
}

/// The runner's end.
pub(super) struct Helper {
    /// As the kernel gives it.
    pub(super) uid: u32,
    pub(super) probes: Vec<Probe>,
    pub(super) answers: Receiver<Vec<CallResult>>,
    stream: UnixStream,
    _process: Running,
}

impl Helper {
    /// With a `user`, which is a name and a uid, it is started through sudo.
    pub(super) fn start(
        environment: &Environment,
        assignment: &Assignment,
        user: Option<(&str, u32)>,
    ) -> Result<Self> {
        let (host, root, program) = (&environment.host, Path::new("/"), own_program()?);
        // The owner's own TMPDIR may be closed to others.
        let folder = tempfile::Builder::new()
            .prefix("countersign-")
            .tempdir_in("/tmp")
            .at("create a folder in", Path::new("/tmp"))?;
        let socket = folder.path().join("foreman");
        let listen = || {
            let listener = UnixListener::bind(&socket)?;
            fs::set_permissions(&socket, Permissions::from_mode(0o666))?;
            fs::set_permissions(
                folder.path(),
                Permissions::from_mode(if user.is_some() { 0o711 } else { 0o700 }),
            )?;
            listener.set_nonblocking(true).map(|()| listener)
        };
        let listener = listen().at("listen at", &socket)?;
        let process = match user {
            Some((name, _)) => host
                .trusted(&host.find("sudo", root)?, root, &[])
                .args(["-n", "-H", "-u", name, "--"])
                .args([&program]),
            None => host.users_own(&program, root),
        };
        let mut process = process.args([HELPER_COMMAND]).args([&socket]).keep(2000).spawn()?;
        let (uid, started) = (user.map_or(uzers::get_current_uid(), |user| user.1), Instant::now());
        let mut greet = || {
            let mut stream = loop {
                match listener.accept().and_then(|(stream, _)| Ok((peer_uid(&stream)?, stream))) {
                    Ok((peer, stream)) if peer == uid => break stream,
                    Ok((peer, _)) => environment.warn(format!(
                        "The user {peer} called the foreman's socket, and was turned away."
                    )),
                    Err(_) => {}
                }
                if process.ends_within(Duration::from_millis(5)) || started.elapsed() > START_WAIT {
                    return Err(io::ErrorKind::NotConnected.into());
                }
            };
            stream.set_nonblocking(false)?;
            stream.set_read_timeout(Some(START_WAIT))?;
            stream.write_all(&line(assignment))?;
            let mut reader = BufReader::new(stream.try_clone()?);
            let ready: Ready = receive(&mut reader)?;
            stream.set_read_timeout(None).map(|()| (stream, reader, ready))
        };
        let code = if user.is_some() { Code::NotIsolated } else { Code::ModelUnavailable };
        let hint = if user.is_some() {
            "`countersign foreman setup` prints the steps."
        } else {
            "Mend that, or run it with --no-foreman."
        };
        let Ok((stream, mut reader, Ready { prompt, probes })) = greet() else {
            process.ends_within(Duration::from_secs(1));
            let said = tail(&process.finish_unless(Some(&|| true)).stderr.text(), 600);
            return Err(Error::new(
                code,
                format!("the foreman could not be started: {said}"),
                hint,
            ));
        };
        if prompt != Digest::of(ForemanBody::PROMPT) {
            return Err(Error::new(
                code,
                "the foreman's process is of another release",
                "Start again.",
            ));
        }
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(
            move || while receive(&mut reader).is_ok_and(|it| sender.send(it).is_ok()) {},
        );
        Ok(Self { uid, probes, answers, stream, _process: process })
    }

    /// If it has gone, `answers` says so.
    pub(super) fn send(&mut self, id: &RunId, question: &ForemanBody) {
        let _ = self.stream.write_all(&line(&(id, question)));
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        let _ = self.stream.shutdown(std::net::Shutdown::Both);
    }
}
