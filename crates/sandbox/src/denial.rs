//! Recognises a failure that the sandbox may have caused, and names the setting for it.

use std::path::Path;

use crate::home::private::PRIVATE_HOME;

/// What programs say, in lower case, when they are refused a file or a socket.
const REFUSED: [&str; 6] = [
    "permission denied",
    "operation not permitted",
    "eacces",
    "eperm",
    "read-only file system",
    "erofs",
];
/// What programs say when they cannot reach the network.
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
/// Words that show that a message is about a socket.
const SOCKETS: [&str; 6] = ["socket", "connect ", "listen ", "dial tcp", "bind", "urlopen"];
/// What programs say of a file that does not exist.
const MISSING: [&str; 5] = ["no such file", "enoent", "not found", "cannot open", "does not exist"];

/// Under bubblewrap, and in a private home, what is hidden seems not to exist. This finds a line
/// that says so of a path that the user's home folder has.
fn misses_a_file_of_the_home(line: &str) -> bool {
    let Some(home) = std::env::home_dir() else { return false };
    if !MISSING.iter().any(|sign| line.to_lowercase().contains(sign)) {
        return false;
    }
    let private_home = format!("/{PRIVATE_HOME}/");
    line.split([' ', '\'', '"', '`', ':']).any(|word| {
        let in_private_home = word.rsplit_once(&private_home).map(|(_, rest)| home.join(rest));
        let path = Path::new(word);
        (path.starts_with(&home) && path.exists())
            || in_private_home.is_some_and(|file| file.exists())
    })
}

/// Whether a failed command's output looks like a denial by the sandbox.
pub fn could_be_denial(output: &str) -> bool {
    explain_denial(output).is_some()
}

/// A hint for a failed command's output, if that looks like a denial.
pub fn explain_denial(output: &str) -> Option<&'static str> {
    let misses_a_hidden_file = output.lines().any(misses_a_file_of_the_home);
    let output = output.to_lowercase();
    let mentions = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    // A refusal that names no file is about a socket, if the output speaks of one.
    let mut refusals = output.lines().filter(|line| REFUSED.iter().any(|sign| line.contains(sign)));
    let is_about_socket =
        |line: &str| !line.contains('/') || SOCKETS.iter().any(|sign| line.contains(sign));
    if mentions(&NO_NETWORK) || (mentions(&SOCKETS) && refusals.next().is_some_and(is_about_socket))
    {
        Some(
            "Gates cannot reach the network or this machine's services. If the command needs to, grant \
             `ports`, `sockets` or \
             `network = true` under [sandbox].",
        )
    } else if mentions(&REFUSED) {
        Some(
            "Gates can write only their checkout, $TMPDIR and a private $HOME, and cannot read \
             your own checkout, home folder or credentials. If the command needs more, grant \
             `write` or `read` under [sandbox].",
        )
    } else if misses_a_hidden_file {
        Some(
            "Your home folder is hidden, but for toolchains and what your own command names. If \
             the command needs more of it, grant `read` under [sandbox].",
        )
    } else {
        None
    }
}
