//! Services that the user can reach and the tests cannot: this machine's ports, and the network.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::TcpListener;

use countersign_sandbox::Sandbox;

use super::{Cause, Withheld};

/// Words in lower case that name a service, with its usual port.
#[rustfmt::skip]
const USUAL_PORTS: [(&str, u16); 14] = [
    ("postgres", 5432), ("psycopg", 5432), ("mysql", 3306), ("mariadb", 3306), ("redis", 6379),
    ("valkey", 6379), ("mongo", 27017), ("memcache", 11211), ("rabbitmq", 5672), ("amqp", 5672),
    ("elasticsearch", 9200), ("kafka", 9092), ("minio", 9000), ("ollama", 11434),
];
/// What a reason says, in lower case, when a test has found no network.
const NO_NETWORK: [&str; 6] =
    ["network", "internet", "offline", "name resolution", "could not resolve", "eai_again"];
/// Code with one of these, in lower case, opens a connection. Elsewhere a number is no port.
const CONNECTS: [&str; 9] =
    ["localhost", "127.0.0.1", "::1", "connect", "socket", "dial", "port", "reach", "listen"];
const DOCKER_SOCKET: &str = "/var/run/docker.sock";

impl Withheld<'_> {
    /// A withheld service that `text` refers to. `words` are the words of that text.
    pub(super) fn service(
        &self,
        reason: &str,
        text: &str,
        words: &BTreeSet<&str>,
    ) -> Option<Cause> {
        let launcher = &self.executor.launcher;
        let grants = &launcher.settings.sandbox;
        if launcher.sandbox == Sandbox::None {
            return None;
        }
        let mut text = text.to_lowercase();
        if text.contains("docker")
            && let Ok(Some(cause)) = self.hidden_file(DOCKER_SOCKET)
        {
            return Some(cause);
        }
        if grants.network {
            return None;
        }
        // The address may be in a variable that the tests do get.
        for name in grants.env.iter().filter(|name| words.contains(name.as_str())) {
            text += &format!(" port {}", launcher.host.var(name).unwrap_or_default().display());
        }
        let mut ports: Vec<u16> = Vec::new();
        if CONNECTS.iter().any(|word| text.contains(word)) {
            let numbers = text.split(|c: char| !c.is_ascii_digit());
            ports.extend(numbers.filter(|it| it.len() > 3).filter_map(|it| it.parse::<u16>().ok()));
        }
        ports.extend(USUAL_PORTS.iter().filter(|(word, _)| text.contains(word)).map(|it| it.1));
        if let Some(port) =
            ports.into_iter().find(|it| !grants.ports.contains(it) && is_in_use(*it))
        {
            return Some(Cause {
                what: format!(
                    "a service listens on your port {port}, which the tests cannot reach"
                ),
                setting: format!("Set `ports = [{port}]` under [sandbox]."),
            });
        }
        // A reason that names an option asks for that option, and has not tried the network.
        let reason = reason.to_lowercase();
        let mut reason_words = reason.split(|c: char| !c.is_alphanumeric() && c != '_');
        let lacks_network = reason_words.any(|word| NO_NETWORK.contains(&word))
            || NO_NETWORK.iter().any(|sign| sign.contains(' ') && reason.contains(sign));
        if lacks_network && !reason.contains("--") {
            return Some(Cause {
                what: "the tests have no network".into(),
                setting: "Set `network = true` under [sandbox].".into(),
            });
        }
        None
    }
}

/// Whether something on this machine listens on `port`. No connection is made to it.
fn is_in_use(port: u16) -> bool {
    ["127.0.0.1", "::1"].into_iter().any(|address| {
        port != 0
            && TcpListener::bind((address, port)).is_err_and(|it| it.kind() == ErrorKind::AddrInUse)
    })
}
