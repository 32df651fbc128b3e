//! Keeps changes of mode, owner and time inside the writable folders, which Landlock does not.
//! Left open, a worker could lock the user out of their files, or date the gates' build cache
//! into the future so that a stale build is tested.

use std::io;
use std::os::fd::OwnedFd;

use libc::c_long;
use rustix::fs::{AtFlags, Gid, Mode, OFlags, Timespec, Timestamps, Uid};

use super::Trigger;
use super::caller::{Call, path_of};
use crate::linux::seccomp::FCHMODAT2;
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

pub(super) fn triggers() -> impl Iterator<Item = Trigger> {
    GUARDED_CALLS.iter().map(|guarded| Trigger::always(guarded.number))
}

/// Makes the change that `call` asks for, if the policy lets its caller write that file.
pub(super) fn perform(call: &Call, policy: &Policy) -> io::Result<()> {
    let args = call.args;
    let guarded = GUARDED_CALLS.iter().find(|guarded| guarded.number == call.number);
    let guarded = guarded.ok_or(rustix::io::Errno::NOSYS)?;
    let file = open_target(call, guarded)?;

    let by_descriptor = path_of(&file);
    let location = std::fs::read_link(&by_descriptor)?;
    let in_memory = location.is_relative() || location.to_string_lossy().starts_with("/memfd:");
    if !in_memory && !policy.may_write(&location) {
        return Err(io::Error::from_raw_os_error(libc::EPERM));
    }
    // An id of -1 leaves the owner or the group as it is.
    let id = |position: usize| Some(args[position] as u32).filter(|id| *id != u32::MAX);
    Ok(match guarded.attribute {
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
        Attribute::Times(position) => {
            rustix::fs::utimensat(&file, "", &read_times(call, position)?, AtFlags::EMPTY_PATH)
        }
    }?)
}

/// Opens the file that a call is about, as its caller would have found it.
fn open_target(call: &Call, guarded: &GuardedCall) -> io::Result<OwnedFd> {
    let flags = guarded.flags.map_or(0, |position| call.int(position));
    #[cfg(target_arch = "x86_64")]
    let flags = if call.number == libc::SYS_lchown { libc::AT_SYMLINK_NOFOLLOW } else { flags };
    let mut path = None;
    if let Some(position) = guarded.path.filter(|position| call.args[*position] != 0) {
        let means_descriptor = flags & libc::AT_EMPTY_PATH != 0;
        path = Some(call.path(position)?)
            .filter(|path| !(means_descriptor && path.as_os_str().is_empty()));
    }
    let follow =
        if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { OFlags::empty() } else { OFlags::NOFOLLOW };
    call.locate(guarded.fd.map(|position| call.int(position)), path.as_deref(), follow)
}

/// The two `timespec`s at which the argument at `position` points, or the present for a null pointer.
fn read_times(call: &Call, position: usize) -> io::Result<Timestamps> {
    let mut words = [0, rustix::fs::UTIME_NOW, 0, rustix::fs::UTIME_NOW].map(i64::to_ne_bytes);
    if call.args[position] != 0 {
        call.read(position, words.as_flattened_mut())?;
    }
    let time = |position: usize| Timespec {
        tv_sec: i64::from_ne_bytes(words[position]),
        tv_nsec: i64::from_ne_bytes(words[position + 1]),
    };
    Ok(Timestamps { last_access: time(0), last_modification: time(2) })
}
