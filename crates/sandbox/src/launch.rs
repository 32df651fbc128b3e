//! A command, with what its back end puts around it.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

/// Everything that is needed to start a command once.
pub(crate) struct Launch {
    pub(crate) program: PathBuf,
    pub(crate) args: Vec<OsString>,
    pub(crate) dir: PathBuf,
    /// The step that confines the child. It runs between `fork` and `exec`, and so must not
    /// allocate, lock or log.
    pub(crate) before_exec: Box<dyn Fn() -> io::Result<()> + Send + Sync>,
    pub(crate) guard: Option<Box<dyn BackendGuard>>,
}

/// What a back end keeps beside a process, for as long as that runs.
pub(crate) trait BackendGuard {
    /// Finishes the set-up once the launcher has been started. An error of the kind `Interrupted`
    /// says that the command has not run, and that another start may work.
    fn after_spawn(&mut self) -> io::Result<()>;
    /// Whether the launcher got as far as the command. Ask only once the launcher has ended.
    fn has_started(&mut self) -> bool;
}

impl Launch {
    /// A command that nothing confines.
    pub(crate) fn plain(program: PathBuf, args: Vec<OsString>, dir: PathBuf) -> Self {
        Self { program, args, dir, before_exec: Box::new(|| Ok(())), guard: None }
    }

    /// Makes the command the last arguments of `launcher`, after that program's own `args`.
    pub(crate) fn behind(self, launcher: PathBuf, mut args: Vec<OsString>) -> Self {
        args.push("--".into());
        args.push(self.program.into());
        args.extend(self.args);
        Self { program: launcher, args, ..self }
    }
}
