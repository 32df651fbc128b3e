//! Lets a process use the terminals that it makes, where it has no `/dev/pts` of its own.
//!
//! Landlock keeps all of `/dev/pts` closed, as the user's terminals are there. `openpty` asks for
//! the other end of a new terminal with an `ioctl`, and the controller opens that one for it.

use std::io;
use std::os::fd::AsFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::Trigger;
use super::caller::{Call, Reply};

pub(super) const TRIGGER: Trigger = Trigger::when(libc::SYS_ioctl, 1, !0, libc::TIOCGPTPEER as _);

pub(super) fn open_other_end(call: &Call) -> io::Result<Reply> {
    let info = format!("fdinfo/{}", call.int(0));
    let index = call.field(&info, "tty-index")?;
    let flags = OFlags::from_bits_retain(call.int(2) as u32) & (OFlags::ACCMODE | OFlags::NONBLOCK);
    let flags = flags | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = rustix::fs::open(format!("/dev/pts/{index}"), flags, Mode::empty())?;
    // Had the caller closed its end meanwhile, the number could have gone to a terminal of the user's.
    if call.field(&info, "tty-index")? != index {
        return Err(Errno::BADF.into());
    }
    call.reply_with_file(terminal.as_fd(), call.int(2))?;
    Ok(Reply::Sent)
}
