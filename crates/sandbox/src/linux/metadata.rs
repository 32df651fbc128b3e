//! Keeps changes of mode, owner and time inside the writable folders, which Landlock does not.
//! Left open, a worker could lock the user out of their files, or date the gates' build cache
//! into the future so that a stale build is tested.
//!
//! Seccomp hands each such call to a thread of ours. That thread finds the file, checks where it
//! is, and makes the change itself, so the caller cannot swap the file after the check.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;

use libc::{c_int, c_long};
use rustix::fs::{AtFlags, CWD, Gid, Mode, OFlags, Timespec, Timestamps, Uid};

use super::descriptors::{receive, send};
use super::seccomp::{FCHMODAT2, instruction};
use crate::Policy;

/// Where a call's arguments are: its folder or file descriptor, its path and its flags.
struct Call {
    number: c_long,
    fd: Option<usize>,
    path: Option<usize>,
    flags: Option<usize>,
    change: Change,
}

/// What is changed, with the position of the first argument that says to what.
#[derive(Clone, Copy)]
enum Change {
    Mode(usize),
    Owner(usize),
    Times(usize),
}

const fn call(number: c_long, [fd, path, flags]: [Option<usize>; 3], change: Change) -> Call {
    Call { number, fd, path, flags, change }
}

const CALLS: &[Call] = &[
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_chmod, [None, Some(0), None], Change::Mode(1)),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_chown, [None, Some(0), None], Change::Owner(1)),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_lchown, [None, Some(0), None], Change::Owner(1)),
    call(libc::SYS_fchmod, [Some(0), None, None], Change::Mode(1)),
    call(libc::SYS_fchown, [Some(0), None, None], Change::Owner(1)),
    call(libc::SYS_fchmodat, [Some(0), Some(1), None], Change::Mode(2)),
    call(FCHMODAT2, [Some(0), Some(1), Some(3)], Change::Mode(2)),
    call(libc::SYS_fchownat, [Some(0), Some(1), Some(4)], Change::Owner(2)),
    call(libc::SYS_utimensat, [Some(0), Some(1), Some(3)], Change::Times(2)),
];

/// False inside a sandbox that has taken the one listener that a process may have.
pub(super) static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
    // A filter binds only the thread that loads it.
    let probe = || rustix::thread::set_no_new_privs(true).is_ok() && listen(&filter()).is_ok();
    std::thread::spawn(probe).join().unwrap_or(false)
});

fn filter() -> Vec<seccompiler::sock_filter> {
    let give = |action| instruction(libc::BPF_RET | libc::BPF_K, 0, action);
    let mut program = vec![instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for call in CALLS {
        program.push(instruction(
            libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
            1,
            call.number as u32,
        ));
        program.push(give(libc::SECCOMP_RET_USER_NOTIF));
    }
    program.push(give(libc::SECCOMP_RET_ALLOW));
    program
}

fn listen(filter: &[seccompiler::sock_filter]) -> io::Result<OwnedFd> {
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
pub(super) struct Guard {
    filter: Vec<seccompiler::sock_filter>,
    socket: UnixStream,
}

impl Guard {
    /// Starts the thread, which ends with the last process under the filter.
    pub(super) fn new(policy: Policy) -> io::Result<Self> {
        let (socket, ours) = UnixStream::pair()?;
        std::thread::Builder::new().spawn(move || serve(&ours, &policy))?;
        Ok(Self { filter: filter(), socket })
    }

    /// It runs after a fork, and so must not allocate.
    pub(super) fn enter(&self) -> io::Result<()> {
        send(&self.socket, listen(&self.filter)?.as_fd())
    }
}

/// If this returns early, the listener closes and the guarded calls fail.
fn serve(socket: &UnixStream, policy: &Policy) -> io::Result<()> {
    let Some(listener) = receive(socket)? else { return Ok(()) };
    // Root does no more for the caller than the caller could have done.
    super::drop_capabilities()?;
    let fd = listener.as_raw_fd();
    loop {
        let mut polled = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        // SAFETY: zeroes are a valid request, and each call gets a pointer to a live local of
        // the type that it expects.
        unsafe {
            let mut request: libc::seccomp_notif = std::mem::zeroed();
            if libc::poll(&mut polled, 1, -1) > 0 && polled.revents & libc::POLLIN == 0 {
                return Ok(());
            }
            if polled.revents == 0
                || libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) != 0
            {
                continue;
            }
            let failure = perform(&request, policy).err();
            let error = failure.map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EFAULT));
            let mut response = libc::seccomp_notif_resp { id: request.id, val: 0, error, flags: 0 };
            libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
        }
    }
}

fn perform(request: &libc::seccomp_notif, policy: &Policy) -> io::Result<()> {
    let (caller, args) = (format!("/proc/{}", request.pid), request.data.args);
    let call = CALLS.iter().find(|call| call.number == c_long::from(request.data.nr));
    let call = call.ok_or_else(|| io::Error::from_raw_os_error(libc::ENOSYS))?;
    let memory = File::open(format!("{caller}/mem"))?;
    let file = find(call, &args, &caller, &memory)?;

    let by_descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    let place = std::fs::read_link(&by_descriptor)?;
    let in_memory = place.is_relative() || place.to_string_lossy().starts_with("/memfd:");
    if !in_memory && !policy.may_write(&place) {
        return Err(io::Error::from_raw_os_error(libc::EPERM));
    }
    let id = |at: usize| Some(args[at] as u32).filter(|id| *id != u32::MAX);
    Ok(match call.change {
        Change::Mode(_) if rustix::fs::fstat(&file)?.st_mode & libc::S_IFMT == libc::S_IFLNK => {
            Err(rustix::io::Errno::OPNOTSUPP)
        }
        Change::Mode(at) => rustix::fs::chmod(&by_descriptor, Mode::from_raw_mode(args[at] as u32)),
        Change::Owner(at) => {
            let (user, group) = (id(at).map(Uid::from_raw), id(at + 1).map(Gid::from_raw));
            rustix::fs::chownat(&file, "", user, group, AtFlags::EMPTY_PATH)
        }
        Change::Times(at) => {
            rustix::fs::utimensat(&file, "", &times(&memory, args[at])?, AtFlags::EMPTY_PATH)
        }
    }?)
}

/// Opens the file that a call is about, as its caller would have found it.
fn find(call: &Call, args: &[u64; 6], caller: &str, memory: &File) -> io::Result<OwnedFd> {
    let mut buffer = [0; libc::PATH_MAX as usize];
    if let Some(address) = call.path.map(|at| args[at]).filter(|address| *address != 0) {
        // It reads as far as there is memory, and the rest of the buffer stays zero.
        let _ = memory.read_at(&mut buffer, address)?;
    }
    let path = CStr::from_bytes_until_nul(&buffer).map_err(|_| rustix::io::Errno::NAMETOOLONG)?;
    let path = match path.to_bytes().strip_prefix(b"/proc/self/") {
        Some(rest) => CString::new([caller.as_bytes(), b"/", rest].concat())?,
        None => path.to_owned(),
    };
    let flags = call.flags.map_or(0, |at| args[at] as c_int);
    let names_a_path = call.path.is_some_and(|at| args[at] != 0)
        && !(path.is_empty() && flags & libc::AT_EMPTY_PATH != 0);
    #[cfg(target_arch = "x86_64")]
    let flags = if call.number == libc::SYS_lchown { libc::AT_SYMLINK_NOFOLLOW } else { flags };

    let how = OFlags::PATH | OFlags::CLOEXEC;
    let fd = call.fd.map(|at| args[at] as c_int).filter(|fd| *fd != libc::AT_FDCWD);
    let start = match fd.filter(|_| !path.to_bytes().starts_with(b"/")) {
        Some(fd) => rustix::fs::openat(CWD, format!("{caller}/fd/{fd}"), how, Mode::empty())
            .map_err(|_| rustix::io::Errno::BADF)?,
        None => rustix::fs::openat(CWD, format!("{caller}/cwd"), how, Mode::empty())?,
    };
    if !names_a_path {
        return Ok(start);
    }
    let follow =
        if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW };
    Ok(rustix::fs::openat(start, path, how | follow, Mode::empty())?)
}

/// The two `timespec`s at `address`, or the present for a null pointer.
fn times(memory: &File, address: u64) -> io::Result<Timestamps> {
    let mut words = [0, rustix::fs::UTIME_NOW, 0, rustix::fs::UTIME_NOW].map(i64::to_ne_bytes);
    if address != 0 {
        memory.read_exact_at(words.as_flattened_mut(), address)?;
    }
    let time = |at: usize| Timespec {
        tv_sec: i64::from_ne_bytes(words[at]),
        tv_nsec: i64::from_ne_bytes(words[at + 1]),
    };
    Ok(Timestamps { last_access: time(0), last_modification: time(2) })
}
