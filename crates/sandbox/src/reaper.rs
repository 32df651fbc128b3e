//! A small process between us and each child. When the child ends, when we ask, or when we die,
//! it ends everything that the child started, even what left the process group.
//!
//! The reaper inherits every orphan and holds a pipe from the controller, so nothing survives a
//! `setsid` or the controller's SIGKILL, and nothing depends on a signal handler. That is why the
//! `process-wrap` crate is not used.
//!
//! The reaper runs between `fork` and `exec` in a copy of a threaded program, so it must not
//! allocate, lock, log or panic.

use std::io;
use std::os::fd::RawFd;

use libc::{c_int, pid_t};

#[cfg(target_os = "linux")]
use crate::linux::vfork::PreparedCommand;

/// How long a child has between SIGTERM and SIGKILL.
const GRACE_MILLIS: c_int = 2000;
/// How often to look at a child whose end cannot be waited for, or that has been told to stop.
const TICK_MILLIS: c_int = 20;

fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Forks. The caller becomes the reaper, so this returns only in the new child. `lifeline` is the
/// read end of a pipe whose other end the controller holds: its closing is the order to stop.
pub(crate) fn fork_reaper(lifeline: RawFd) -> io::Result<()> {
    become_reaper()?;
    // SAFETY: system calls with plain arguments, in a process that has one thread.
    unsafe {
        let child = check(libc::fork())?;
        if child != 0 {
            libc::_exit(supervise(child, lifeline));
        }
    }
    become_child()
}

/// Becomes the reaper of `command`, like [`fork_reaper`] but cheaper. Returns only why the command
/// could not be started.
#[cfg(target_os = "linux")]
pub(crate) fn reap(command: &mut PreparedCommand, lifeline: RawFd) -> io::Result<()> {
    become_reaper()?;
    // SAFETY: this process was forked, and so has one thread.
    unsafe { libc::_exit(supervise(command.spawn()?, lifeline)) }
}

fn become_reaper() -> io::Result<()> {
    // SAFETY: system calls with plain arguments.
    unsafe {
        // Each has a session of its own, so neither has a terminal to open or be signalled by.
        check(libc::setsid())?;
        #[cfg(target_os = "linux")]
        check(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))?;
    }
    Ok(())
}

/// Sets up the reaper's child, which must not outlive it.
pub(crate) fn become_child() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    // SAFETY: a system call with plain arguments.
    check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL, 0, 0, 0) })?;
    start_new_session()
}

/// Moves the process to a new session, and keeps from it whatever our own caller left open.
pub(crate) fn start_new_session() -> io::Result<()> {
    // SAFETY: system calls with plain arguments.
    unsafe {
        #[cfg(target_os = "linux")]
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC);
        check(libc::setsid()).map(drop)
    }
}

/// Waits for `child`, stops it if the lifeline closes, and ends what it leaves behind. Returns its
/// exit code, or 128 plus its signal.
fn supervise(child: pid_t, lifeline: RawFd) -> c_int {
    // SAFETY: system calls on our own descriptors and children, with pointers to live locals.
    unsafe {
        // A signal meant for the controller, as from `pkill`, must leave us to clean up.
        for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGHUP] {
            libc::signal(signal, libc::SIG_IGN);
        }
        libc::dup2(lifeline, 0);
        close_from(1);
        let mut polled =
            [0, exit_fd(child)].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        // The milliseconds until SIGKILL, once the child has been told to stop.
        let mut grace = None;
        let mut status = 0;
        loop {
            match libc::waitpid(-1, &mut status, libc::WNOHANG) {
                ended if ended == child => break,
                0 => {}
                1.. => continue,
                _ => return 125,
            }
            let idle = grace.is_none() && polled[1].fd >= 0;
            libc::poll(polled.as_mut_ptr(), 2, if idle { 500 } else { TICK_MILLIS });
            match grace {
                None if polled[0].revents != 0 => {
                    libc::kill(-child, libc::SIGTERM);
                    polled[0].fd = -1;
                    grace = Some(GRACE_MILLIS);
                }
                Some(..=0) => drop(libc::kill(child, libc::SIGKILL)),
                Some(left) => grace = Some(left - TICK_MILLIS),
                None => {}
            }
        }
        libc::kill(-child, libc::SIGKILL);
        kill_orphans();
        if libc::WIFEXITED(status) {
            libc::WEXITSTATUS(status)
        } else {
            128 + libc::WTERMSIG(status)
        }
    }
}

/// Closes every descriptor from `first` on.
fn close_from(first: RawFd) {
    // SAFETY: this process uses none of these descriptors again.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 {
            return;
        }
        for fd in first..4096 {
            libc::close(fd);
        }
    }
}

/// A descriptor that becomes readable when `child` ends, or -1.
#[cfg(target_os = "linux")]
fn exit_fd(child: pid_t) -> RawFd {
    // SAFETY: a system call with plain arguments.
    unsafe { libc::syscall(libc::SYS_pidfd_open, child, 0) as RawFd }
}

/// The kernel's list of the calling thread's children.
#[cfg(target_os = "linux")]
const CHILDREN: &std::ffi::CStr = c"/proc/thread-self/children";

/// Whether this kernel has the list without which [`kill_orphans`] finds nothing.
#[cfg(target_os = "linux")]
pub(crate) fn can_list_children() -> bool {
    CHILDREN.to_str().is_ok_and(|path| std::path::Path::new(path).exists())
}

/// As a subreaper we inherit each descendant whose parent dies, so killing our children until
/// there are none ends them all.
#[cfg(target_os = "linux")]
pub(crate) fn kill_orphans() {
    let mut list = [0u8; 4096];
    // SAFETY: `read` fills at most `list`, and the ids in it are those of our own children.
    unsafe {
        while libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) >= 0 {
            let file = libc::open(CHILDREN.as_ptr(), libc::O_RDONLY);
            let length = libc::read(file, list.as_mut_ptr().cast(), list.len());
            libc::close(file);
            let Ok(length) = usize::try_from(length) else { return };
            let mut pid: pid_t = 0;
            let mut killed = false;
            // Each id ends with a space, so one that the buffer cut short is not used.
            for byte in list.iter().take(length) {
                if byte.is_ascii_digit() {
                    pid = pid.saturating_mul(10).saturating_add(pid_t::from(byte - b'0'));
                } else if pid > 1 {
                    libc::kill(-pid, libc::SIGKILL);
                    killed |= libc::kill(std::mem::take(&mut pid), libc::SIGKILL) == 0;
                }
            }
            if killed {
                libc::waitpid(-1, std::ptr::null_mut(), 0);
            } else if length > 0 {
                return;
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn exit_fd(_: pid_t) -> RawFd {
    -1
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn kill_orphans() {}
