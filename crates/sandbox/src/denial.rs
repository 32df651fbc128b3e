//! Recognises a failure that the sandbox may have caused, and names the setting for it.

const REFUSED: [&str; 6] = [
    "permission denied",
    "operation not permitted",
    "eacces",
    "eperm",
    "read-only file system",
    "erofs",
];
const NO_NETWORK: [&str; 8] = [
    "connection refused",
    "econnrefused",
    "name resolution",
    "could not resolve",
    "couldn't resolve",
    "eai_again",
    "network is unreachable",
    "offline mode",
];
const SOCKETS: [&str; 6] = ["socket", "connect ", "listen ", "dial tcp", "bind", "urlopen"];

pub fn could_be_denial(output: &str) -> bool {
    explain_denial(output).is_some()
}

/// A hint for a failed command's output, if that looks like a denial.
pub fn explain_denial(output: &str) -> Option<&'static str> {
    let output = output.to_lowercase();
    let has = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    // A refusal that names no file is about a socket, if the output speaks of one.
    let mut refusals = output.lines().filter(|line| REFUSED.iter().any(|sign| line.contains(sign)));
    let of_a_socket =
        |line: &str| !line.contains('/') || SOCKETS.iter().any(|sign| line.contains(sign));
    if has(&NO_NETWORK) || (has(&SOCKETS) && refusals.next().is_some_and(of_a_socket)) {
        Some(
            "Gates cannot reach the network or this machine's services. If the command needs to, grant \
             `ports`, `sockets` or \
             `network = true` under [sandbox].",
        )
    } else if has(&REFUSED) {
        Some(
            "Gates can write only their checkout and $TMPDIR, and cannot read your own checkout \
             or credentials. If the command needs more, grant `write` or `read` under [sandbox].",
        )
    } else {
        None
    }
}
