//! A command, with what its back end puts around it.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use countersign_core::Result;

use crate::{Policy, Sandbox, seatbelt};

pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<OsString>,
    pub(crate) dir: PathBuf,
    /// Runs between `fork` and `exec`, and so must not allocate.
    pub(crate) confine: Box<dyn Fn() -> io::Result<()> + Send + Sync>,
    pub(crate) escort: Option<Box<dyn BackendGuard>>,
}

/// What a back end keeps beside a process, for as long as that runs.
pub(crate) trait BackendGuard {
    /// Called once the launcher has been started. An error of the kind `Interrupted` says that the
    /// command has not run, and that another start may work.
    fn attend(&mut self) -> io::Result<()>;
    /// Asked once it has ended: whether the launcher got as far as the command.
    fn has_started(&mut self) -> bool;
}

impl Launch {
    pub(crate) fn plain(program: PathBuf, args: Vec<OsString>, dir: PathBuf) -> Self {
        Self { program, args, dir, confine: Box::new(|| Ok(())), escort: None }
    }

    /// The command as the last arguments of another program.
    pub(crate) fn behind(self, launcher: PathBuf, mut args: Vec<OsString>) -> Self {
        args.extend(["--".into(), self.program.into()].into_iter().chain(self.args));
        Self { program: launcher, args, ..self }
    }

    /// `values` are those of the command's environment.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub(crate) fn confined(
        self,
        sandbox: Sandbox,
        policy: &Policy,
        values: &[&OsString],
    ) -> Result<Self> {
        match sandbox {
            Sandbox::None => Ok(self),
            Sandbox::Seatbelt => {
                Ok(self.behind(seatbelt::PROGRAM.into(), seatbelt::arguments(policy)))
            }
            #[cfg(target_os = "linux")]
            Sandbox::Bubblewrap(program) => {
                crate::linux::bubblewrap::wrap(self, program, policy, values)
            }
            #[cfg(target_os = "linux")]
            Sandbox::Landlock { abi, namespaces } => {
                let compiled = crate::linux::Compiled::new(policy, abi, namespaces)?;
                Ok(Self { confine: Box::new(move || compiled.enter()), ..self })
            }
            #[cfg(not(target_os = "linux"))]
            _ => Err(countersign_core::Error::invalid(
                "that sandbox needs Linux",
                "Start a new run.",
            )),
        }
    }
}
