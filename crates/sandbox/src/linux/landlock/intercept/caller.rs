//! One intercepted call: what can be learnt of the process that made it, and how it is answered.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libc::{c_int, c_long};
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;

/// A system call whose caller waits for our reply.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) number: c_long,
    pub(super) args: [u64; 6],
    /// The calling thread's folder in `/proc`.
    pub(super) caller: PathBuf,
    id: u64,
    listener: Arc<OwnedFd>,
}

/// How a call that has not failed is answered.
pub(super) enum Reply {
    /// We have made the call, and it returns 0.
    Done,
    /// The kernel is to make the call, under the process's other restrictions.
    LeaveToKernel,
    /// It has been answered already, or will be by another thread.
    Sent,
}

impl Call {
    /// The next call, or `None` if its caller has been killed meanwhile.
    pub(super) fn receive(listener: &Arc<OwnedFd>) -> Option<Self> {
        // SAFETY: zeroes are a valid request, and the kernel writes no more than one.
        let request = unsafe {
            let mut request: libc::seccomp_notif = std::mem::zeroed();
            if libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) != 0
            {
                return None;
            }
            request
        };
        Some(Self {
            number: request.data.nr.into(),
            args: request.data.args,
            caller: format!("/proc/{}", request.pid).into(),
            id: request.id,
            listener: Arc::clone(listener),
        })
    }

    pub(super) fn reply(&self, reply: io::Result<Reply>) {
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error: 0, flags: 0 };
        match reply {
            Ok(Reply::Done) => {}
            Ok(Reply::LeaveToKernel) => {
                response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32
            }
            Ok(Reply::Sent) => return,
            Err(error) => response.error = -error.raw_os_error().unwrap_or(libc::EFAULT),
        }
        // SAFETY: the kernel only reads the response. It fails if the caller is gone.
        unsafe {
            libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response)
        };
    }

    /// Answers the call with a copy of `file`, and returns the number that it has in the caller.
    /// Of the caller's `flags`, only `O_CLOEXEC` counts.
    pub(super) fn reply_with_file(&self, file: BorrowedFd, flags: c_int) -> io::Result<c_int> {
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (flags & libc::O_CLOEXEC) as u32,
        };
        // SAFETY: the kernel only reads the request, whose descriptor is live.
        match unsafe {
            libc::ioctl(self.listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request)
        } {
            ..0 => Err(io::Error::last_os_error()),
            number => Ok(number),
        }
    }

    /// The argument at `position`, as an `int`.
    pub(super) fn int(&self, position: usize) -> c_int {
        self.args[position] as c_int
    }

    /// Fills `buffer` from the caller's memory, where the argument at `position` points.
    pub(super) fn read(&self, position: usize, buffer: &mut [u8]) -> io::Result<()> {
        let memory = File::open(self.caller.join("mem"))?;
        memory.read_exact_at(buffer, self.args[position]).map_err(|_| Errno::FAULT.into())
    }

    /// The path at which the argument at `position` points. It is empty for a null pointer.
    pub(super) fn path(&self, position: usize) -> io::Result<PathBuf> {
        let mut buffer = [0; libc::PATH_MAX as usize];
        if self.args[position] != 0 {
            // It reads as far as there is memory, and the rest of the buffer stays zero.
            let _ =
                File::open(self.caller.join("mem"))?.read_at(&mut buffer, self.args[position])?;
        }
        let length = memchr::memchr(0, &buffer).ok_or(Errno::NAMETOOLONG)?;
        Ok(OsStr::from_bytes(&buffer[..length]).into())
    }

    /// The link in `/proc` that stands for the caller's descriptor `fd`.
    pub(super) fn descriptor(&self, fd: c_int) -> PathBuf {
        self.caller.join(format!("fd/{fd}"))
    }

    /// Finds `path` as the caller would from its descriptor `folder`, or else from its working
    /// folder. With no path, it finds that descriptor's own file.
    pub(super) fn locate(
        &self,
        folder: Option<c_int>,
        path: Option<&Path>,
        flags: OFlags,
    ) -> io::Result<OwnedFd> {
        let path = path.map(|path| match path.strip_prefix("/proc/self") {
            Ok(rest) => self.caller.join(rest),
            Err(_) => path.to_owned(),
        });
        let only_locate = OFlags::PATH | OFlags::CLOEXEC;
        let is_absolute = path.as_ref().is_some_and(|path| path.is_absolute());
        let start = match folder {
            Some(fd) if fd != libc::AT_FDCWD && !is_absolute => {
                rustix::fs::openat(CWD, self.descriptor(fd), only_locate, Mode::empty())
                    .map_err(|_| Errno::BADF)?
            }
            _ => rustix::fs::openat(CWD, self.caller.join("cwd"), only_locate, Mode::empty())?,
        };
        match path {
            Some(path) => Ok(rustix::fs::openat(start, path, only_locate | flags, Mode::empty())?),
            None => Ok(start),
        }
    }

    /// The value of the line `NAME:` in one of the caller's files in `/proc`.
    pub(super) fn field(&self, file: &str, name: &str) -> io::Result<u32> {
        let text = fs::read(self.caller.join(file))?;
        let text = String::from_utf8_lossy(&text);
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        Ok(value.and_then(|value| value.trim().parse().ok()).ok_or(Errno::INVAL)?)
    }
}

/// A path that leads to our own open `file`, whatever becomes of its name.
pub(super) fn path_of(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
