//! Finds what tests lack on a machine that denies user namespaces, such as UDP or `/tmp`.

use countersign_sandbox::{Missing, Sandbox};

use super::resource::WithheldResource;
use super::source_lines::identifiers;

/// What a test's message or code has, in lower case, when it needs the thing. An entry that is a
/// single word must stand as a whole word.
fn signs(missing: Missing) -> &'static [&'static str] {
    match missing {
        Missing::Loopback => &[
            "localhost",
            "127.0.0.1",
            "::1",
            "socket",
            "af_unix",
            "listen",
            "httptest",
            "tcplistener",
            "httpserver",
            "createserver",
            "serversocket",
        ],
        Missing::Udp => &[
            "udp",
            "udp4",
            "udp6",
            "sock_dgram",
            "dgram",
            "udpsocket",
            "listenudp",
            "datagramsocket",
            "wildcard ip",
        ],
        Missing::OwnPorts => &["address already in use", "eaddrinuse"],
        Missing::SharedMemoryFolder => &["/dev/shm"],
        Missing::Terminals => &["/dev/pts", "pty", "openpty", "forkpty"],
        Missing::Tmp => &["\"/tmp", "'/tmp", "`/tmp", "> /tmp", ">/tmp"],
    }
}

/// The first thing that `text`, a test's message and code, refers to and `sandbox` cannot give.
pub(super) fn find_missing(sandbox: Sandbox, text: &str) -> Option<WithheldResource> {
    let shortfall = sandbox.shortfall()?;
    let text = text.to_lowercase();
    let occurs = |sign: &&str| {
        if sign.chars().all(|c| c.is_alphanumeric() || c == '_') {
            identifiers(&text).any(|word| word == *sign)
        } else {
            text.contains(sign)
        }
    };
    let missing = shortfall.missing.iter().find(|missing| signs(**missing).iter().any(occurs))?;
    Some(WithheldResource {
        description: format!(
            "user namespaces are denied here, so tests have no {}",
            missing.describe()
        ),
        remedy: shortfall.remedy,
    })
}
