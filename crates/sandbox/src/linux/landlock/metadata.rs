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

use crate::linux::descriptors::{receive, send};
use crate::linux::kernel::drop_capabilities;
use crate::linux::seccomp::{FCHMODAT2, instruction};
use crate::policy::Policy;

/// A system call that changes a file's metadata, with the positions of its arguments: its folder or
/// file descriptor, its path and its flags.
struct GuardedCall {
    number: c_long,
    fd: Option<usize>,
    path: Option<usize>,
    flags: Option<usize>,
    attribute: Attribute,
}

/// What is changed, with the position of the first argument that says to what.
#[derive(Clone, Copy)]
enum Attribute {
    Mode(usize),
    Owner(usize),
    Times(usize),
}

const fn call(
    number: c_long,
    [fd, path, flags]: [Option<usize>; 3],
    attribute: Attribute,
) -> GuardedCall {
    GuardedCall { number, fd, path, flags, attribute }
}

const GUARDED_CALLS: &[GuardedCall] = &[
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_chmod, [None, Some(0), None], Attribute::Mode(1)),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_chown, [None, Some(0), None], Attribute::Owner(1)),
    #[cfg(target_arch = "x86_64")]
    call(libc::SYS_lchown, [None, Some(0), None], Attribute::Owner(1)),
    call(libc::SYS_fchmod, [Some(0), None, None], Attribute::Mode(1)),
    call(libc::SYS_fchown, [Some(0), None, None], Attribute::Owner(1)),
    call(libc::SYS_fchmodat, [Some(0), Some(1), None], Attribute::Mode(2)),
    call(FCHMODAT2, [Some(0), Some(1), Some(3)], Attribute::Mode(2)),
    call(libc::SYS_fchownat, [Some(0), Some(1), Some(4)], Attribute::Owner(2)),
    call(libc::SYS_utimensat, [Some(0), Some(1), Some(3)], Attribute::Times(2)),
];

/// Whether the guard can work here. It cannot inside a sandbox that has taken the one listener that
/// a process may have.
pub(super) static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
    // A filter binds only the thread that loads it.
    let try_to_listen =
        || rustix::thread::set_no_new_privs(true).is_ok() && listen(&filter()).is_ok();
    std::thread::spawn(try_to_listen).join().unwrap_or(false)
});

/// A filter that hands each of the guarded calls to a listener.
fn filter() -> Vec<seccompiler::sock_filter> {
    let returning = |action| instruction(libc::BPF_RET | libc::BPF_K, 0, action);
    let mut program = vec![instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for call in GUARDED_CALLS {
        program.push(instruction(
            libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
            1,
            call.number as u32,
        ));
        program.push(returning(libc::SECCOMP_RET_USER_NOTIF));
    }
    program.push(returning(libc::SECCOMP_RET_ALLOW));
    program
}

/// Loads `filter` for the calling thread, and returns its listener. It must not allocate.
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
pub(super) struct MetadataGuard {
    filter: Vec<seccompiler::sock_filter>,
    socket: UnixStream,
}

impl MetadataGuard {
    /// Starts the thread, which ends with the last process under the filter.
    pub(super) fn start(policy: Policy) -> io::Result<Self> {
        let (socket, ours) = UnixStream::pair()?;
        std::thread::Builder::new().spawn(move || serve(&ours, &policy))?;
        Ok(Self { filter: filter(), socket })
    }

    /// Puts the calling process under the filter. It runs after a fork, and so must not allocate.
    pub(super) fn enter(&self) -> io::Result<()> {
        send(&self.socket, listen(&self.filter)?.as_fd())
    }
}

/// Answers the guarded calls. If this returns early, the listener closes and the guarded calls fail.
fn serve(socket: &UnixStream, policy: &Policy) -> io::Result<()> {
    let Some(listener) = receive(socket)? else { return Ok(()) };
    // Root does no more for the caller than the caller could have done.
    drop_capabilities()?;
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

/// Makes the change that `request` asks for, if the policy lets its caller write that file.
fn perform(request: &libc::seccomp_notif, policy: &Policy) -> io::Result<()> {
    let caller = format!("/proc/{}", request.pid);
    let args = request.data.args;
    let call = GUARDED_CALLS.iter().find(|call| call.number == c_long::from(request.data.nr));
    let call = call.ok_or_else(|| io::Error::from_raw_os_error(libc::ENOSYS))?;
    let memory = File::open(format!("{caller}/mem"))?;
    let file = open_target(call, &args, &caller, &memory)?;

    let by_descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    let location = std::fs::read_link(&by_descriptor)?;
    let in_memory = location.is_relative() || location.to_string_lossy().starts_with("/memfd:");
    if !in_memory && !policy.may_write(&location) {
        return Err(io::Error::from_raw_os_error(libc::EPERM));
    }
    // An id of -1 leaves the owner or the group as it is.
    let id = |position: usize| Some(args[position] as u32).filter(|id| *id != u32::MAX);
    Ok(match call.attribute {
        Attribute::Mode(_) if rustix::fs::fstat(&file)?.st_mode & libc::S_IFMT == libc::S_IFLNK => {
            Err(rustix::io::Errno::OPNOTSUPP)
        }
        Attribute::Mode(position) => {
            rustix::fs::chmod(&by_descriptor, Mode::from_raw_mode(args[position] as u32))
        }
        Attribute::Owner(position) => {
            let user = id(position).map(Uid::from_raw);
            let group = id(position + 1).map(Gid::from_raw);
            rustix::fs::chownat(&file, "", user, group, AtFlags::EMPTY_PATH)
        }
        Attribute::Times(position) => rustix::fs::utimensat(
            &file,
            "",
            &read_times(&memory, args[position])?,
            AtFlags::EMPTY_PATH,
        ),
    }?)
}

/// Opens the file that a call is about, as its caller would have found it.
fn open_target(
    call: &GuardedCall,
    args: &[u64; 6],
    caller: &str,
    memory: &File,
) -> io::Result<OwnedFd> {
    let mut buffer = [0; libc::PATH_MAX as usize];
    if let Some(address) = call.path.map(|position| args[position]).filter(|address| *address != 0)
    {
        // It reads as far as there is memory, and the rest of the buffer stays zero.
        let _ = memory.read_at(&mut buffer, address)?;
    }
    let path = CStr::from_bytes_until_nul(&buffer).map_err(|_| rustix::io::Errno::NAMETOOLONG)?;
    let path = match path.to_bytes().strip_prefix(b"/proc/self/") {
        Some(rest) => CString::new([caller.as_bytes(), b"/", rest].concat())?,
        None => path.to_owned(),
    };
    let flags = call.flags.map_or(0, |position| args[position] as c_int);
    let names_a_path = call.path.is_some_and(|position| args[position] != 0)
        && !(path.is_empty() && flags & libc::AT_EMPTY_PATH != 0);
    #[cfg(target_arch = "x86_64")]
    let flags = if call.number == libc::SYS_lchown { libc::AT_SYMLINK_NOFOLLOW } else { flags };

    let open_flags = OFlags::PATH | OFlags::CLOEXEC;
    let fd = call.fd.map(|position| args[position] as c_int).filter(|fd| *fd != libc::AT_FDCWD);
    let start = match fd {
        Some(fd) if !path.to_bytes().starts_with(b"/") => {
            rustix::fs::openat(CWD, format!("{caller}/fd/{fd}"), open_flags, Mode::empty())
                .map_err(|_| rustix::io::Errno::BADF)?
        }
        _ => rustix::fs::openat(CWD, format!("{caller}/cwd"), open_flags, Mode::empty())?,
    };
    if !names_a_path {
        return Ok(start);
    }
    let follow =
        if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW };
    Ok(rustix::fs::openat(start, path, open_flags | follow, Mode::empty())?)
}

/// The two `timespec`s at `address`, or the present for a null pointer.
fn read_times(memory: &File, address: u64) -> io::Result<Timestamps> {
    let mut words = [0, rustix::fs::UTIME_NOW, 0, rustix::fs::UTIME_NOW].map(i64::to_ne_bytes);
    if address != 0 {
        memory.read_exact_at(words.as_flattened_mut(), address)?;
    }
    let time = |position: usize| Timespec {
        tv_sec: i64::from_ne_bytes(words[position]),
        tv_nsec: i64::from_ne_bytes(words[position + 1]),
    };
    Ok(Timestamps { last_access: time(0), last_modification: time(2) })
}
