//! Finds services that the user can reach and the tests cannot: Docker, this machine's ports, and
//! the network.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::TcpListener;

use countersign_sandbox::Sandbox;

use super::hidden_files::describe_if_hidden;
use super::resource::WithheldResource;
use super::source_lines::identifiers;
use crate::executor::sandboxed::SandboxExecutor;

/// Words in lower case that name a service, with its usual port.
#[rustfmt::skip]
const USUAL_PORTS: [(&str, u16); 14] = [
    ("postgres", 5432), ("psycopg", 5432), ("mysql", 3306), ("mariadb", 3306), ("redis", 6379),
    ("valkey", 6379), ("mongo", 27017), ("memcache", 11211), ("rabbitmq", 5672), ("amqp", 5672),
    ("elasticsearch", 9200), ("kafka", 9092), ("minio", 9000), ("ollama", 11434),
];
/// What a reason says, in lower case, when a test has found no network.
const NO_NETWORK_SIGNS: [&str; 8] = [
    "network",
    "internet",
    "offline",
    "name resolution",
    "could not resolve",
    "eai_again",
    "enetunreach",
    "unknownhostexception",
];
/// Code with one of these, in lower case, opens a connection. Elsewhere a number is no port.
const CONNECTION_WORDS: [&str; 9] =
    ["localhost", "127.0.0.1", "::1", "connect", "socket", "dial", "port", "reach", "listen"];
const DOCKER_SOCKET: &str = "/var/run/docker.sock";

/// A withheld service that a test refers to. `reason` is what its runner said, `text` is that
/// together with the test's code, and `words` are the words of `text`.
pub(super) fn find_service(
    executor: &SandboxExecutor,
    reason: &str,
    text: &str,
    words: &BTreeSet<&str>,
) -> Option<WithheldResource> {
    let launcher = &executor.launcher;
    let grants = &launcher.settings.sandbox;
    if launcher.sandbox == Sandbox::None {
        return None;
    }
    let mut text = text.to_lowercase();
    if text.contains("docker") {
        match describe_if_hidden(executor, DOCKER_SOCKET) {
            Ok(Some(socket)) => return Some(socket),
            Ok(None) => {}
            Err(error) => tracing::debug!(code = ?error.code, "Docker's socket was not checked"),
        }
    }
    if grants.network {
        return None;
    }
    // The address may be in a variable that the tests do get.
    for name in grants.env.iter().filter(|name| words.contains(name.as_str())) {
        text += &format!(" port {}", launcher.host.var(name).unwrap_or_default().display());
    }
    for port in mentioned_ports(&text) {
        if !grants.ports.contains(&port) && is_in_use(port) {
            tracing::debug!("a test refers to a port that is in use and is not granted");
            return Some(WithheldResource {
                description: format!(
                    "a service listens on your port {port}, which the tests cannot reach"
                ),
                remedy: format!("Set `ports = [{port}]` under [sandbox]."),
            });
        }
    }
    if reports_no_network(reason) {
        tracing::debug!("a test's message says that it found no network");
        return Some(WithheldResource {
            description: "the tests have no network".into(),
            remedy: "Set `network = true` under [sandbox].".into(),
        });
    }
    None
}

/// The ports that `text`, which is in lower case, gives by number or by the name of a service.
fn mentioned_ports(text: &str) -> Vec<u16> {
    let mut ports = Vec::new();
    if CONNECTION_WORDS.iter().any(|word| text.contains(word)) {
        for number in text.split(|c: char| !c.is_ascii_digit()) {
            if number.len() > 3
                && let Ok(port) = number.parse()
            {
                ports.push(port);
            }
        }
    }
    for (service, port) in USUAL_PORTS {
        if text.contains(service) {
            ports.push(port);
        }
    }
    ports
}

fn reports_no_network(reason: &str) -> bool {
    // A reason that names an option asks for that option, and has not tried the network.
    if reason.contains("--") {
        return false;
    }
    let reason = reason.to_lowercase();
    identifiers(&reason).any(|word| NO_NETWORK_SIGNS.contains(&word))
        || NO_NETWORK_SIGNS.iter().any(|sign| sign.contains(' ') && reason.contains(sign))
}

/// Whether something on this machine listens on `port`. No connection is made to it.
fn is_in_use(port: u16) -> bool {
    let is_taken = |address: &str| {
        TcpListener::bind((address, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
    };
    port != 0 && (is_taken("127.0.0.1") || is_taken("::1"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_a_port_only_beside_a_connection() {
        assert_eq!(mentioned_ports("connect('localhost', 8080, 30) to redis"), [8080, 6379]);
        assert!(mentioned_ports("assert total == 8080").is_empty());
    }

    #[test]
    fn a_reason_that_asks_for_an_option_has_not_tried_the_network() {
        assert!(reports_no_network("No Internet access"));
        assert!(reports_no_network("Temporary failure in name resolution"));
        assert!(!reports_no_network("needs --network"));
        assert!(!reports_no_network("networkx is not installed"));
    }
}
