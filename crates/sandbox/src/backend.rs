//! The ways of enforcing a policy, and which of them work here.

use std::path::Path;

use countersign_core::contract::{Backend, Containment};
use countersign_core::text::name;
use countersign_core::{Code, Error, Result};

use crate::{Host, seatbelt};

/// The environment variable that names the one back end to use.
const CHOICE: &str = "COUNTERSIGN_SANDBOX";
/// The best first.
const BACKENDS: &[Backend] = if cfg!(target_os = "macos") {
    &[Backend::Seatbelt]
} else {
    &[Backend::Bubblewrap, Backend::Landlock]
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sandbox {
    /// This program, with seccomp.
    Bubblewrap(&'static Path),
    /// Landlock at this ABI version, with seccomp. With `namespaces`, each process has its own
    /// shared memory and terminals, and its own loopback if it has no network.
    Landlock {
        abi: u32,
        namespaces: bool,
    },
    Seatbelt,
    /// Nothing is enforced but the deadline, the output cap and the environment.
    None,
}

fn unavailable(why: String) -> Error {
    Error::new(
        Code::NoSandbox,
        format!("no sandbox is available: {why}"),
        "Install bubblewrap, or use Linux 5.19 or later with Landlock enabled. Or work by hand \
         (`manual`) with --no-sandbox, which lets models and tests do whatever you can, and which \
         the verdict records.",
    )
}

impl Sandbox {
    /// The best back end that works here.
    pub fn detect(host: &Host) -> Result<Self> {
        Self::survey(host).map(|(sandbox, _)| sandbox)
    }

    /// The same, with the reason why each better one does not.
    pub fn survey(host: &Host) -> Result<(Self, Vec<String>)> {
        let chosen = host.var(CHOICE).map(|choice| choice.to_string_lossy());
        let mut passed_over = Vec::new();
        for backend in
            BACKENDS.iter().filter(|it| chosen.as_ref().is_none_or(|choice| *choice == name(it)))
        {
            match Self::open(*backend, host) {
                Ok(sandbox) => return Ok((sandbox, passed_over)),
                Err(why) => passed_over.push(format!("{}: {why}", name(backend))),
            }
        }
        if passed_over.is_empty() {
            let known: Vec<String> = BACKENDS.iter().map(name).collect();
            let message = format!("{CHOICE} is `{}`", chosen.unwrap_or_default());
            return Err(Error::invalid(
                message,
                format!("Unset it, or set it to {}.", known.join(" or ")),
            ));
        }
        Err(unavailable(passed_over.join("; ")))
    }

    /// This back end and no other.
    pub fn of(backend: Backend, host: &Host) -> Result<Self> {
        Self::open(backend, host).map_err(|why| {
            let message =
                format!("this run uses {}, which does not work now: {why}", name(&backend));
            Error::new(
                Code::NoSandbox,
                message,
                "Mend that and run `countersign resume`, or start a new run.",
            )
        })
    }

    fn open(backend: Backend, host: &Host) -> Result<Self, String> {
        match backend {
            Backend::None => Ok(Self::None),
            #[cfg(target_os = "linux")]
            Backend::Bubblewrap => crate::linux::bubblewrap::detect(host),
            #[cfg(target_os = "linux")]
            Backend::Landlock => crate::linux::detect(),
            Backend::Seatbelt if cfg!(target_os = "macos") => seatbelt::detect(host),
            _ => Err("it is not for this system".to_owned()),
        }
    }

    /// Whether it can show a copy at another path.
    pub fn can_mount_at_project_path(self) -> bool {
        matches!(self, Self::Bubblewrap(_))
    }

    /// The back end's name, and what it leaves open on this machine.
    pub fn containment(self) -> Containment {
        let (backend, gaps) = match self {
            #[cfg(target_os = "linux")]
            Self::Bubblewrap(_) => (Backend::Bubblewrap, crate::linux::bubblewrap::gaps()),
            #[cfg(target_os = "linux")]
            Self::Landlock { abi, .. } => (Backend::Landlock, crate::linux::gaps(abi)),
            Self::Seatbelt => (Backend::Seatbelt, seatbelt::GAPS.map(String::from).into()),
            _ => (Backend::None, Vec::new()),
        };
        Containment { backend, gaps }
    }

    /// Whether a process that has no network can still listen and connect on a loopback.
    pub fn has_loopback(self) -> bool {
        !matches!(self, Self::Seatbelt | Self::Landlock { namespaces: false, .. })
    }

    /// Runs a shell that does nothing. The error says why that failed.
    pub(crate) fn trial(self, host: &Host) -> Result<(), String> {
        let process = host.trusted(Path::new("/bin/sh"), Path::new("/"), &[]).args(["-c", ":"]);
        match process.confined(self, Default::default()).merge_streams().run() {
            Ok(output) if output.succeeded() => Ok(()),
            Ok(output) => {
                Err(format!("a trial {}: {}", output.ending, output.stdout.text().trim()))
            }
            Err(error) => Err(error.message),
        }
    }
}
