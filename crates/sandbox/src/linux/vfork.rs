//! Starts a command that nothing confines as the reaper's child, without a second copy of the
//! controller's memory. A run starts git over a hundred times, and for a short command, making and
//! dropping that copy is a large part of the cost.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{c_char, c_int, c_void, pid_t};

/// The child's stack, in units of 16 bytes. It only makes a few system calls.
const STACK_UNITS: usize = 8192;

/// A command in the form that `exec` takes, made before the fork, after which nothing may allocate.
pub(crate) struct PreparedCommand {
    program: CString,
    args: CStringList,
    env: CStringList,
    /// Only its spare capacity is used. The elements give it the alignment that a stack needs.
    stack: Vec<u128>,
    /// Runs in the child just before `exec`.
    before_exec: fn() -> io::Result<()>,
    /// Why the child did not get as far as the command, which it leaves here for its parent.
    error: Option<io::Error>,
}

/// Strings, and the array of pointers to them that ends with a null.
struct CStringList {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

// SAFETY: the pointers lead into the list's own strings, which never change.
unsafe impl Send for CStringList {}
// SAFETY: as for `Send`.
unsafe impl Sync for CStringList {}

impl CStringList {
    fn new(texts: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let strings = texts.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let mut pointers: Vec<_> = strings.iter().map(|string| string.as_ptr()).collect();
        pointers.push(std::ptr::null());
        Ok(Self { _strings: strings, pointers })
    }
}

impl PreparedCommand {
    /// `program` must be absolute: a search would use our own `PATH`, and not the one in `env`.
    pub(crate) fn new(
        program: &Path,
        args: &[OsString],
        env: &BTreeMap<OsString, OsString>,
        before_exec: fn() -> io::Result<()>,
    ) -> io::Result<Self> {
        let words = [program.as_os_str()].into_iter().chain(args.iter().map(OsStr::new));
        let variables =
            env.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat());
        Ok(Self {
            program: CString::new(program.as_os_str().as_bytes())?,
            args: CStringList::new(words.map(|word| word.as_bytes().to_vec()))?,
            env: CStringList::new(variables)?,
            // For a script with no `#!` line, `execvpe` copies the arguments onto the stack.
            stack: Vec::with_capacity(STACK_UNITS + args.len()),
            before_exec,
            error: None,
        })
    }

    /// Starts the command, and returns once it has taken the child's place or has failed to.
    ///
    /// # Safety
    ///
    /// The calling process must have one thread, as it shares its memory with the child till then.
    pub(crate) unsafe fn spawn(&mut self) -> io::Result<pid_t> {
        let top_of_stack = self.stack.spare_capacity_mut().as_mut_ptr_range().end;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        // SAFETY: the child has a stack of its own, and we are suspended for as long as it uses `self`.
        let child = unsafe {
            libc::clone(run_child, top_of_stack.cast(), flags, std::ptr::from_mut(self).cast())
        };
        if child < 0 {
            return Err(io::Error::last_os_error());
        }
        let Some(error) = self.error.take() else { return Ok(child) };
        // SAFETY: a system call on our own child, which has exited.
        unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
        Err(error)
    }
}

/// Becomes the command, or notes the error and returns the child's exit code.
extern "C" fn run_child(command: *mut c_void) -> c_int {
    // SAFETY: `spawn` passes a pointer to itself, and does not go on until we have left.
    let command = unsafe { &mut *command.cast::<PreparedCommand>() };
    if let Err(error) = (command.before_exec)() {
        command.error = Some(error);
        return 127;
    }
    let PreparedCommand { program, args, env, .. } = &*command;
    // SAFETY: the strings and both arrays end with a null.
    unsafe { libc::execvpe(program.as_ptr(), args.pointers.as_ptr(), env.pointers.as_ptr()) };
    command.error = Some(io::Error::last_os_error());
    127
}
