//! Has a thread of the controller's make the system calls that Landlock cannot judge.
//!
//! Seccomp hands each such call to that thread. The thread copies the arguments, checks them, and
//! makes the call itself, so the caller cannot swap anything after the check. A call is handed back
//! to the kernel only if it is safe with any arguments.
//!
//! Changes of [metadata] are always intercepted. Where there are no namespaces, the thread also
//! stands in for a loopback ([sockets]), for [terminals] and for [shared memory](shared_memory).

mod caller;
mod listeners;
mod metadata;
mod shared_memory;
mod sockets;
mod terminals;

use std::io;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock};

use libc::{c_int, c_long};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use seccompiler::sock_filter;

use self::caller::{Call, Reply};
use self::shared_memory::SharedMemory;
use self::sockets::Sockets;
use crate::linux::descriptors::{receive, send};
use crate::linux::kernel::drop_capabilities;
use crate::linux::seccomp::{Loopback, instruction};
use crate::policy::{Network, Policy};

/// How often to look whether the process has closed a socket that the controller still holds.
const SWEEP_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Whether calls can be intercepted here. They cannot inside a sandbox that has taken the one
/// listener that a process may have.
pub(super) static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
    // A filter binds only the thread that loads it.
    let try_to_listen =
        || rustix::thread::set_no_new_privs(true).is_ok() && listen(&filter(&[])).is_ok();
    std::thread::spawn(try_to_listen).join().unwrap_or(false)
});

/// A system call to intercept.
#[derive(Clone, Copy)]
struct Trigger {
    number: c_long,
    /// An argument's position, a mask, and what the masked argument must be.
    only_if: Option<(u32, u32, u32)>,
}

impl Trigger {
    const fn always(number: c_long) -> Self {
        Self { number, only_if: None }
    }

    const fn when(number: c_long, position: u32, mask: c_int, value: c_int) -> Self {
        Self { number, only_if: Some((position, mask as u32, value as u32)) }
    }
}

/// A filter that hands the calls that match one of `triggers` to a listener.
fn filter(triggers: &[Trigger]) -> Vec<sock_filter> {
    const NUMBER_OFFSET: u32 = 0;
    const ARGUMENTS_OFFSET: u32 = 16;
    let load = |offset| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, offset);
    let skip_unless =
        |skip, value| instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, skip, value);
    let returning = |action| instruction(libc::BPF_RET | libc::BPF_K, 0, action);
    let mut program = Vec::new();
    for Trigger { number, only_if } in triggers {
        program.push(load(NUMBER_OFFSET));
        match *only_if {
            None => program.push(skip_unless(1, *number as u32)),
            Some((position, mask, value)) => program.extend([
                skip_unless(4, *number as u32),
                load(ARGUMENTS_OFFSET + 8 * position),
                instruction(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, 0, mask),
                skip_unless(1, value),
            ]),
        }
        program.push(returning(libc::SECCOMP_RET_USER_NOTIF));
    }
    program.push(returning(libc::SECCOMP_RET_ALLOW));
    program
}

/// Loads `filter` for the calling thread, and returns its listener. It must not allocate.
fn listen(filter: &[sock_filter]) -> io::Result<OwnedFd> {
    let program =
        libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut().cast() };
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: both kinds of `sock_filter` have the kernel's layout, and the kernel only reads it.
    match unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the kernel has just given us this descriptor.
        fd => Ok(unsafe { OwnedFd::from_raw_fd(fd as c_int) }),
    }
}

/// The child's half: its filter, and the way to hand the filter's listener to our thread.
pub(super) struct Interceptor {
    filter: Vec<sock_filter>,
    socket: UnixStream,
}

impl Interceptor {
    /// Starts the thread, which ends with the last process under the filter.
    pub(super) fn start(policy: &Policy, loopback: Loopback) -> io::Result<Self> {
        let mut triggers = Vec::from_iter(metadata::triggers());
        if loopback == Loopback::Intercepted {
            triggers.push(terminals::TRIGGER);
            if policy.network != Network::Open {
                triggers.extend(sockets::TRIGGERS);
            }
            if SharedMemory::is_needed(policy) {
                triggers.extend(shared_memory::TRIGGERS);
            }
        }
        let (socket, ours) = UnixStream::pair()?;
        let policy = policy.clone();
        std::thread::Builder::new().spawn(move || serve(&ours, &policy))?;
        Ok(Self { filter: filter(&triggers), socket })
    }

    /// Puts the calling process under the filter. It runs after a fork, and so must not allocate.
    pub(super) fn enter(&self) -> io::Result<()> {
        send(&self.socket, listen(&self.filter)?.as_fd())
    }
}

/// Answers the intercepted calls. If this returns early, the listener closes and those calls fail.
fn serve(socket: &UnixStream, policy: &Policy) -> io::Result<()> {
    let Some(listener) = receive(socket)? else { return Ok(()) };
    let listener = Arc::new(listener);
    // Root does no more for the caller than the caller could have done.
    drop_capabilities()?;
    let mut sockets = Sockets::new(policy);
    let mut shared_memory = SharedMemory::default();
    loop {
        let mut polled = [PollFd::new(&listener, PollFlags::IN)];
        let timeout = if sockets.holds_any() { Some(&SWEEP_INTERVAL) } else { None };
        if poll(&mut polled, timeout).unwrap_or(0) == 0 {
            sockets.release_closed();
            continue;
        }
        if !polled[0].revents().contains(PollFlags::IN) {
            return Ok(());
        }
        let Some(call) = Call::receive(&listener) else { continue };
        let is_among =
            |triggers: &[Trigger]| triggers.iter().any(|each| each.number == call.number);
        let reply = if is_among(&sockets::TRIGGERS) {
            sockets.perform(&call)
        } else if is_among(shared_memory::TRIGGERS) {
            shared_memory.perform(&call)
        } else if is_among(&[terminals::TRIGGER]) {
            terminals::open_other_end(&call)
        } else {
            metadata::perform(&call, policy).map(|()| Reply::Done)
        };
        call.reply(reply);
    }
}
