//! Gives a process POSIX shared memory and semaphores, where it has no `/dev/shm` of its own.
//! Python's `multiprocessing` needs them.
//!
//! Landlock keeps `/dev/shm` closed, as the user's other programs have their memory there. The C
//! library opens, links and removes files there in a few fixed ways. The controller makes those
//! calls in a folder that belongs to this process alone, and leaves every other path to the kernel.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use libc::{O_DIRECTORY, O_NOFOLLOW, O_PATH, c_int};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::Trigger;
use super::caller::{Call, Reply};
use crate::policy::Policy;
use crate::temporary::ShortTemporary;

const FOLDER: &str = "/dev/shm";
/// Of these flags, `shm_open` and `sem_open` set only the first. Few other calls to `open` do.
const OPEN_MASK: c_int = O_NOFOLLOW | O_DIRECTORY | O_PATH;
/// With these flags, an older `sem_open` makes a new file.
const NEW_FILE: c_int = libc::O_RDWR | libc::O_CREAT | libc::O_EXCL;

pub(super) const TRIGGERS: &[Trigger] = &[
    Trigger::when(libc::SYS_openat, 2, OPEN_MASK, O_NOFOLLOW),
    Trigger::when(libc::SYS_openat, 2, NEW_FILE, NEW_FILE),
    Trigger::when(libc::SYS_linkat, 0, !0, libc::AT_FDCWD),
    Trigger::when(libc::SYS_unlinkat, 0, !0, libc::AT_FDCWD),
    #[cfg(target_arch = "x86_64")]
    Trigger::when(libc::SYS_open, 1, OPEN_MASK, O_NOFOLLOW),
    #[cfg(target_arch = "x86_64")]
    Trigger::always(libc::SYS_link),
    #[cfg(target_arch = "x86_64")]
    Trigger::always(libc::SYS_unlink),
];

/// What a call does, with the positions of its paths.
enum Operation {
    /// The flags follow the path.
    Open(usize),
    Link(usize, usize),
    Remove(usize),
}

/// One process's shared memory. Its folder is made when it is first used, and is removed with this.
#[derive(Default)]
pub(super) struct SharedMemory(Option<ShortTemporary>);

impl SharedMemory {
    /// Whoever grants the machine's own shared memory wants that.
    pub(super) fn is_needed(policy: &Policy) -> bool {
        !policy.grants().any(|path| path.starts_with(FOLDER))
    }

    pub(super) fn perform(&mut self, call: &Call) -> io::Result<Reply> {
        let operation = match call.number {
            libc::SYS_openat => Operation::Open(1),
            libc::SYS_linkat => Operation::Link(1, 3),
            libc::SYS_unlinkat => Operation::Remove(1),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => Operation::Open(0),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link => Operation::Link(0, 1),
            _ => Operation::Remove(0),
        };
        let (Operation::Open(first) | Operation::Link(first, _) | Operation::Remove(first)) =
            operation;
        let Some(file) = self.private_path(call, first) else { return Ok(Reply::LeaveToKernel) };
        match operation {
            Operation::Open(path) => {
                let flags = call.int(path + 1);
                let kept = OFlags::RWMODE | OFlags::CREATE | OFlags::EXCL | OFlags::TRUNC;
                let kept = OFlags::from_bits_retain(flags as u32) & kept;
                let file = rustix::fs::open(file, kept | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR)?;
                call.reply_with_file(file.as_fd(), flags)?;
                return Ok(Reply::Sent);
            }
            Operation::Link(_, second) => {
                std::fs::hard_link(file, self.private_path(call, second).ok_or(Errno::XDEV)?)?;
            }
            Operation::Remove(_) => std::fs::remove_file(file)?,
        }
        Ok(Reply::Done)
    }

    /// The file that stands for the path at `position`, if that is directly in `/dev/shm`.
    fn private_path(&mut self, call: &Call, position: usize) -> Option<PathBuf> {
        let path = call.path(position).ok()?;
        let name = path.file_name().filter(|_| path.parent() == Some(Path::new(FOLDER)))?;
        if self.0.is_none() {
            self.0 = ShortTemporary::create(&ShortTemporary::ensure_parent()?);
        }
        Some(self.0.as_ref()?.path().join(name))
    }
}
