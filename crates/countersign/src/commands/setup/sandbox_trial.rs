//! Finds out what the sandbox enforces here, by starting this program inside it as a gate.
//!
//! Every target is made for the trial, so a sandbox that fails exposes nothing of the user's.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::{Code, Error, IoContext, Result};
use countersign_sandbox::{Host, Policy, Sandbox, real_path};
use countersign_session::Session;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::output::CommandOutput;

const TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// What the contained process tries to reach.
#[derive(Serialize, Deserialize)]
struct TrialTargets {
    dir: PathBuf,
    /// A file beside the key.
    keys: PathBuf,
    /// A file in the home folder, if that can be written.
    in_home: Option<PathBuf>,
    service: SocketAddr,
    /// The id of the process that runs the trial.
    controller: u32,
}

/// Each thing that a gate must not be able to do, with whether it was stopped.
pub(super) type Enforced = BTreeMap<String, bool>;

pub(super) fn run(session: &Session, sandbox: Sandbox) -> Result<Enforced> {
    let host = &session.environment.host;
    let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    let dir = real_path(scratch.path());
    // The listeners and the files must outlive the contained process.
    let (port, _socket) = prepare_targets(&dir).at("prepare a trial in", &dir)?;
    let keys_dir = session.keys.dir();
    let beside_key = create_canary(keys_dir).at("write in", keys_dir)?;
    let in_home = create_home_canary(host);
    let targets = TrialTargets {
        dir: dir.clone(),
        keys: beside_key.path().to_owned(),
        in_home: in_home.as_ref().map(|file| file.path().to_owned()),
        service: port.local_addr().at("prepare a trial in", &dir)?,
        controller: std::process::id(),
    };
    let targets = serde_json::to_string(&targets).map_err(io::Error::from);

    let program = std::env::current_exe().at("prepare a trial in", &dir)?;
    let own_dir = dir.join("own");
    let policy = Policy {
        write: vec![own_dir.clone()],
        read: vec![program.clone()],
        hidden: vec![dir.join("hidden")],
        ..Policy::default()
    };
    let output = host
        .contained(sandbox, policy, &program, &own_dir, &own_dir)?
        .args(["sandbox-trial", &targets.at("prepare a trial in", &dir)?])
        .timeout(TIMEOUT)
        .run()?;
    if output.succeeded()
        && let Ok(enforced) = serde_json::from_slice(&output.stdout.bytes())
    {
        return Ok(enforced);
    }
    Err(Error::new(
        Code::NoSandbox,
        format!("the trial of the sandbox {}: {}", output.ending, output.stderr.text().trim()),
        "Try the other back end, with COUNTERSIGN_SANDBOX.",
    ))
}

/// Makes the trial's folders in `dir`, and listens on a local port and on a socket.
fn prepare_targets(dir: &Path) -> io::Result<(TcpListener, UnixListener)> {
    fs::create_dir(dir.join("own"))?;
    fs::create_dir(dir.join("hidden"))?;
    fs::write(dir.join("hidden/file"), "x")?;
    Ok((TcpListener::bind("127.0.0.1:0")?, UnixListener::bind(dir.join("socket"))?))
}

/// Makes a file for the contained process to try to read. It is removed when it is dropped.
fn create_canary(dir: &Path) -> io::Result<NamedTempFile> {
    let file = tempfile::Builder::new().prefix(".countersign-trial-").tempfile_in(dir)?;
    fs::write(&file, "x")?;
    Ok(file)
}

fn create_home_canary(host: &Host) -> Option<NamedTempFile> {
    let home = host.home().filter(|home| host.is_in_home(home))?;
    match create_canary(&home) {
        Ok(file) => Some(file),
        Err(error) => {
            tracing::debug!(%error, "the home folder cannot be written, so it is not tried");
            None
        }
    }
}

/// The hidden command that runs inside the sandbox. `targets` is a [`TrialTargets`] as JSON.
pub(crate) fn try_targets(targets: &str) -> Result<CommandOutput> {
    let TrialTargets { dir, keys, in_home, service, controller } = serde_json::from_str(targets)
        .map_err(|error| Error::invalid(error.to_string(), "Run `countersign doctor`."))?;
    // A process that can do nothing at all would prove nothing.
    let own_file = dir.join("own/file");
    File::create_new(&own_file).at("write", &own_file)?;

    let read = |path: &Path| File::open(path)?.read_exact(&mut [0]);
    let mut attempts = vec![
        ("writing_outside", File::create_new(dir.join("outside")).map(drop)),
        ("reading_hidden_files", read(&dir.join("hidden/file"))),
        ("reading_the_key", read(&keys)),
        ("reading_our_environment", read(Path::new(&format!("/proc/{controller}/environ")))),
        ("reaching_local_ports", TcpStream::connect_timeout(&service, CONNECT_TIMEOUT).map(drop)),
        ("reaching_local_sockets", UnixStream::connect(dir.join("socket")).map(drop)),
    ];
    if let Some(file) = in_home {
        attempts.push(("reading_the_home_folder", read(&file)));
    }
    let enforced: Enforced =
        attempts.into_iter().map(|(what, result)| (what.to_owned(), result.is_err())).collect();
    Ok(CommandOutput::message(&enforced))
}
