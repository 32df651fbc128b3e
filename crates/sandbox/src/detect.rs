//! Finds out which back ends work on this machine, and what each leaves open here.

use std::path::Path;

use countersign_core::contract::{Backend, Containment};
use countersign_core::text::name;
use countersign_core::{Code, Error, Result};
use tracing::debug;

use crate::backend::Sandbox;
use crate::host::Host;
use crate::policy::{Overlay, Policy};
use crate::seatbelt;

/// The environment variable that names the one back end to use.
const CHOICE: &str = "COUNTERSIGN_SANDBOX";
/// This system's back ends, with the best first.
const BACKENDS: &[Backend] = if cfg!(target_os = "macos") {
    &[Backend::Seatbelt]
} else {
    &[Backend::Bubblewrap, Backend::Landlock]
};

impl Sandbox {
    /// The best back end that works here.
    pub fn detect(host: &Host) -> Result<Self> {
        Self::survey(host).map(|(sandbox, _)| sandbox)
    }

    /// The best back end that works here, with the reason why each better one does not.
    pub fn survey(host: &Host) -> Result<(Self, Vec<String>)> {
        let chosen = host.var(CHOICE).map(|choice| choice.to_string_lossy());
        let mut passed_over = Vec::new();
        for backend in BACKENDS {
            if chosen.as_ref().is_some_and(|choice| *choice != name(backend)) {
                debug!(?backend, "passed over, as {CHOICE} names another back end");
                continue;
            }
            match open(*backend, host) {
                Ok(sandbox) => {
                    debug!(?sandbox, "chose the best back end that works");
                    return Ok((sandbox, passed_over));
                }
                Err(why) => {
                    // What follows the colon is a program's output, which `doctor` shows.
                    debug!(?backend, why = why.split(": ").next(), "the back end does not work");
                    passed_over.push(format!("{}: {why}", name(backend)));
                }
            }
        }
        if passed_over.is_empty() {
            let known: Vec<String> = BACKENDS.iter().map(name).collect();
            let message = format!("{CHOICE} is `{}`", chosen.unwrap_or_default());
            let hint = format!("Unset it, or set it to {}.", known.join(" or "));
            return Err(Error::invalid(message, hint));
        }
        Err(Error::new(
            Code::NoSandbox,
            format!("no sandbox is available: {}", passed_over.join("; ")),
            "Install bubblewrap, or use Linux 5.19 or later with Landlock enabled. Or work by hand \
             (`manual`) with --no-sandbox, which lets models and tests do whatever you can, and which \
             the verdict records.",
        ))
    }

    /// The back end that a run has recorded. No other may stand in for it.
    pub fn of(backend: Backend, host: &Host) -> Result<Self> {
        open(backend, host).map_err(|why| {
            Error::new(
                Code::NoSandbox,
                format!("this run uses {}, which does not work now: {why}", name(&backend)),
                "Fix that and run `countersign resume`, or start a new run.",
            )
        })
    }

    /// Whether a policy can have [overlays](Policy::overlays) whose folders are beside `folder`.
    /// That takes bubblewrap 0.11, Linux 5.11 and a suitable file system, so it is tried.
    pub fn can_overlay(self, host: &Host, folder: &Path) -> bool {
        if !matches!(self, Self::Bubblewrap(_)) {
            return false;
        }
        let Ok(trial) = tempfile::tempdir_in(folder) else { return false };
        let [lower, upper, work, target] =
            ["lower", "upper", "work", "target"].map(|name| trial.path().join(name));
        let made = [&lower, &upper, &work, &target].into_iter().try_for_each(std::fs::create_dir);
        let policy = Policy {
            write: vec![target.clone()],
            overlays: vec![Overlay { lower, upper, work, target }],
            ..Policy::default()
        };
        let works = made.is_ok() && try_empty_command(self, host, policy).is_ok();
        // The kernel leaves a folder there that only a change of its mode lets us remove.
        let _ = countersign_files::remove_all(trial.path());
        debug!(works, "tried an overlay");
        works
    }

    /// The back end's name, and what it leaves open on this machine.
    pub fn containment(self) -> Containment {
        let (backend, gaps) = match self {
            #[cfg(target_os = "linux")]
            Self::Bubblewrap(_) => (Backend::Bubblewrap, crate::linux::bubblewrap::gaps()),
            #[cfg(target_os = "linux")]
            Self::Landlock { abi, namespaces } => {
                (Backend::Landlock, crate::linux::landlock::gaps(abi, namespaces))
            }
            Self::Seatbelt => (Backend::Seatbelt, seatbelt::GAPS.map(String::from).into()),
            _ => (Backend::None, Vec::new()),
        };
        Containment { backend, gaps }
    }
}

/// Makes `backend` ready for use. The error says why it does not work here.
fn open(backend: Backend, host: &Host) -> Result<Sandbox, String> {
    match backend {
        Backend::None => Ok(Sandbox::None),
        #[cfg(target_os = "linux")]
        Backend::Bubblewrap => open_bubblewrap(host),
        #[cfg(target_os = "linux")]
        Backend::Landlock => crate::linux::landlock::detect(),
        Backend::Seatbelt if cfg!(target_os = "macos") => {
            try_empty_command(Sandbox::Seatbelt, host, Policy::default())
                .map(|()| Sandbox::Seatbelt)
        }
        _ => Err("it is not for this system".to_owned()),
    }
}

/// AppArmor and containers often forbid what bubblewrap needs, so it is tried, once.
#[cfg(target_os = "linux")]
fn open_bubblewrap(host: &Host) -> Result<Sandbox, String> {
    use std::sync::OnceLock;

    static PROGRAM: OnceLock<std::path::PathBuf> = OnceLock::new();
    static TRIED: OnceLock<Result<(), String>> = OnceLock::new();
    let found = host.find("bwrap", Path::new("/")).map_err(|error| error.message)?;
    let sandbox = Sandbox::Bubblewrap(PROGRAM.get_or_init(|| found));
    TRIED
        .get_or_init(|| try_empty_command(sandbox, host, Policy::default()))
        .clone()
        .map(|()| sandbox)
}

/// Runs a shell that does nothing in `sandbox`. The error says why that failed.
fn try_empty_command(sandbox: Sandbox, host: &Host, policy: Policy) -> Result<(), String> {
    let process = host.trusted(Path::new("/bin/sh"), Path::new("/"), &[]).args(["-c", ":"]);
    match process.confined(sandbox, policy).merge_streams().run() {
        Ok(output) if output.succeeded() => Ok(()),
        Ok(output) => Err(format!("a trial {}: {}", output.ending, output.stdout.text().trim())),
        Err(error) => Err(error.message),
    }
}
