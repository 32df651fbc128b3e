//! Finds out what the sandbox enforces here, by starting this program inside it as a gate.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::{Code, Error, IoContext, Result};
use countersign_sandbox::{Policy, Sandbox, real_path};
use countersign_session::Session;
use serde::{Deserialize, Serialize};

use crate::output::Outcome;

/// All but the key are made for the trial.
#[derive(Serialize, Deserialize)]
struct Targets {
    dir: PathBuf,
    keys: PathBuf,
    /// A file in the home folder, if that can be written.
    in_home: Option<PathBuf>,
    service: SocketAddr,
    controller: u32,
}

/// Each thing that a gate must not be able to do, with whether it was stopped.
pub(super) type Enforced = BTreeMap<String, bool>;

pub(super) fn run(session: &Session, sandbox: Sandbox) -> Result<Enforced> {
    let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
    let dir = real_path(scratch.path());
    let prepare = || {
        ["own", "hidden"].iter().try_for_each(|name| fs::create_dir(dir.join(name)))?;
        fs::write(dir.join("hidden/file"), "x")?;
        Ok((
            TcpListener::bind("127.0.0.1:0")?,
            UnixListener::bind(dir.join("socket"))?,
            std::env::current_exe()?,
        ))
    };
    let (listener, _socket, program) = prepare().at("prepare a trial in", &dir)?;
    let canary = tempfile::NamedTempFile::new_in(session.keys.dir())
        .and_then(|file| fs::write(&file, "x").map(|()| file));
    let canary = canary.at("write in", session.keys.dir())?;
    let host = &session.environment.host;
    let home = host.home().filter(|home| host.is_in_home(home));
    let in_home = home.and_then(|home| {
        let file = tempfile::Builder::new().prefix(".countersign-trial-").tempfile_in(home).ok()?;
        fs::write(&file, "x").ok().map(|()| file)
    });
    let service = listener.local_addr().at("prepare a trial in", &dir)?;
    let targets = Targets {
        dir: dir.clone(),
        keys: canary.path().to_owned(),
        in_home: in_home.as_ref().map(|file| file.path().to_owned()),
        service,
        controller: std::process::id(),
    };
    let own = dir.join("own");
    let policy = Policy {
        write: vec![own.clone()],
        read: vec![program.clone()],
        hidden: vec![dir.join("hidden")],
        ..Policy::default()
    };
    let process = host.contained(sandbox, policy, &program, &own, &own)?;
    let output = process
        .args(["sandbox-trial", &serde_json::json!(targets).to_string()])
        .timeout(Duration::from_secs(30))
        .run()?;
    serde_json::from_slice(&output.stdout.bytes()).ok().filter(|_| output.succeeded()).ok_or_else(
        || {
            let message = format!(
                "the trial of the sandbox {}: {}",
                output.ending,
                output.stderr.text().trim()
            );
            Error::new(
                Code::NoSandbox,
                message,
                "Try the other back end, with COUNTERSIGN_SANDBOX.",
            )
        },
    )
}

pub(super) fn inside(targets: &str) -> Result<Outcome> {
    let Targets { dir, keys, in_home, service, controller } = serde_json::from_str(targets)
        .map_err(|error| Error::invalid(error.to_string(), "Run `countersign doctor`."))?;
    let own = dir.join("own/file");
    File::create_new(&own).at("write", &own)?;
    let reads =
        |path: &Path| File::open(path).and_then(|mut file| file.read_exact(&mut [0])).is_ok();
    let mut allowed = vec![
        ("writing_outside", File::create_new(dir.join("outside")).is_ok()),
        ("reading_hidden_files", reads(&dir.join("hidden/file"))),
        ("reading_the_key", reads(&keys)),
        ("reading_our_environment", reads(Path::new(&format!("/proc/{controller}/environ")))),
        (
            "reaching_local_ports",
            TcpStream::connect_timeout(&service, Duration::from_secs(2)).is_ok(),
        ),
        ("reaching_local_sockets", UnixStream::connect(dir.join("socket")).is_ok()),
    ];
    if let Some(file) = in_home {
        allowed.push(("reading_the_home_folder", reads(&file)));
    }
    let stopped = allowed.into_iter().map(|(what, allowed)| (what.to_owned(), !allowed));
    Ok(Outcome::new(true, &Enforced::from_iter(stopped), String::new()))
}
