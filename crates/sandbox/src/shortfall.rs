//! What tests lack on a machine that does not allow a full sandbox, and how to give it to them.

use std::fmt;
use std::path::Path;

use crate::backend::Sandbox;

/// Files in `/proc` that switch user namespaces off, each with the value that does so, and the
/// command that undoes it.
const NAMESPACE_SWITCHES: [(&str, &str, &str); 3] = [
    (
        "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
    ),
    (
        "/proc/sys/kernel/unprivileged_userns_clone",
        "0",
        "sudo sysctl -w kernel.unprivileged_userns_clone=1",
    ),
    ("/proc/sys/user/max_user_namespaces", "0", "sudo sysctl -w user.max_user_namespaces=15000"),
];
/// The files by which Docker and Podman mark their containers.
const CONTAINER_MARKS: [&str; 2] = ["/.dockerenv", "/run/.containerenv"];
const IN_A_CONTAINER: &str = "start the container with `--security-opt seccomp=unconfined \
    --security-opt apparmor=unconfined --security-opt systempaths=unconfined`";

/// Something that tests have in a full sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// Any use of sockets.
    Loopback,
    Udp,
    /// Ports that are free although this machine uses them.
    OwnPorts,
    /// The folder itself. Named shared memory and semaphores work without it.
    SharedMemoryFolder,
    /// Any terminal, or else one that is opened by its path.
    Terminals,
    /// `/tmp` as such. `$TMPDIR` can always be written.
    Tmp,
}

impl Missing {
    /// The words that can follow "tests have no".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Loopback => "loopback",
            Self::Udp => "UDP",
            Self::OwnPorts => "ports of their own",
            Self::SharedMemoryFolder => "/dev/shm of their own",
            Self::Terminals => "/dev/pts of their own",
            Self::Tmp => "writable /tmp",
        }
    }
}

/// How a back end falls short of bubblewrap for tests.
#[derive(Debug, Clone, PartialEq)]
pub struct Shortfall {
    pub missing: Vec<Missing>,
    /// Sentences that say how to get a full sandbox on this machine.
    pub remedy: String,
}

impl fmt::Display for Shortfall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.missing.iter().map(|missing| missing.describe()).collect();
        let missing = names.join(", no ");
        write!(out, "User namespaces are denied here, so tests have no {missing}. {}", self.remedy)
    }
}

impl Sandbox {
    /// What tests lack because this machine denies user namespaces, or `None` if it does not.
    pub fn shortfall(self) -> Option<Shortfall> {
        if !matches!(self, Self::Landlock { namespaces: false, .. }) {
            return None;
        }
        let mut missing = if self.has_loopback() {
            vec![Missing::Udp, Missing::OwnPorts]
        } else {
            vec![Missing::Loopback]
        };
        missing.extend([Missing::SharedMemoryFolder, Missing::Terminals, Missing::Tmp]);
        let is_container = CONTAINER_MARKS.iter().any(|mark| Path::new(mark).exists());
        let remedy = remedy(is_container, |file| std::fs::read_to_string(file).ok());
        Some(Shortfall { missing, remedy })
    }
}

fn remedy(is_container: bool, read: impl Fn(&str) -> Option<String>) -> String {
    let mut steps = Vec::new();
    if is_container {
        steps.push(IN_A_CONTAINER.to_owned());
    }
    for (file, value, command) in NAMESPACE_SWITCHES {
        if read(file).is_some_and(|text| text.trim() == value) {
            steps
                .push(format!("run `{command}`{}", if is_container { " on its host" } else { "" }));
        }
    }
    if steps.is_empty() {
        steps.push(format!("lift the filter that denies `unshare`; with Docker, {IN_A_CONTAINER}"));
    }
    format!(
        "For a full sandbox, install bubblewrap and allow user namespaces: {}.",
        steps.join(", and ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_fits_what_denies_namespaces() {
        let ubuntu =
            |file: &str| Some(if file.contains("max_user") { "63000\n" } else { "1\n" }.to_owned());
        let on_ubuntu = remedy(false, ubuntu);
        assert!(
            on_ubuntu
                .ends_with("run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`.")
        );
        assert!(!on_ubuntu.contains("container"));

        let in_its_container = remedy(true, ubuntu);
        assert!(
            in_its_container.contains("seccomp=unconfined")
                && in_its_container.ends_with("on its host.")
        );
        let switched_off = remedy(false, |file| file.contains("max_user").then(|| "0".to_owned()));
        assert!(switched_off.contains("user.max_user_namespaces=15000"));
    }
}
