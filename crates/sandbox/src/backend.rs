//! The back ends that can enforce a policy, and what each of them can do.

use std::path::Path;

/// A back end that works on this machine, with what is needed to use it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sandbox {
    /// The `bwrap` program at this path, with seccomp.
    Bubblewrap(&'static Path),
    /// Landlock at this ABI version, with seccomp. With `namespaces`, each process has its own
    /// shared memory and terminals, and its own loopback unless its network is open.
    Landlock { abi: u32, namespaces: bool },
    /// The `sandbox-exec` program of macOS.
    Seatbelt,
    /// Nothing is enforced but the deadline, the output cap and the environment.
    None,
}

impl Sandbox {
    /// Whether the back end can show a copy at the path of the project that it is a copy of.
    pub fn can_mount_at_project_path(self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    /// Whether a process can listen and connect on a loopback while it is kept from the machine's
    /// other services.
    pub fn has_loopback(self) -> bool {
        match self {
            #[cfg(target_os = "linux")]
            Self::Landlock { namespaces: false, .. } => crate::linux::landlock::can_intercept(),
            _ => true,
        }
    }
}
