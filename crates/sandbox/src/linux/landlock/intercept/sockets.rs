//! Lets a process talk to its own servers and to what is granted, where it has no network of its
//! own, and to nothing else on the machine.
//!
//! The controller makes each of the process's sockets, ties it to the loopback device so that no
//! other machine can reach it, and holds a copy until the socket is connected or listens. It makes
//! each connection itself, on that copy.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, thread};

use libc::c_int;
use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::net::{SocketAddrAny, SocketAddrUnix, SocketType};

use super::caller::{Call, Reply, path_of};
use super::{Trigger, listeners};
use crate::policy::Policy;

pub(super) const TRIGGERS: [Trigger; 6] = [
    Trigger::when(libc::SYS_socket, 0, !0, libc::AF_INET),
    Trigger::when(libc::SYS_socket, 0, !0, libc::AF_INET6),
    Trigger::when(libc::SYS_socket, 0, !0, libc::AF_UNIX),
    Trigger::always(libc::SYS_bind),
    Trigger::always(libc::SYS_listen),
    Trigger::always(libc::SYS_connect),
];

/// How many sockets may be neither connected nor listening, and how many may be waiting to connect.
const MAX_PENDING: usize = 256;
const MAX_ADDRESS_BYTES: usize = size_of::<libc::sockaddr_storage>();

/// The sockets of one process and all that it starts, by their inodes.
pub(super) struct Sockets<'a> {
    policy: &'a Policy,
    pending: BTreeMap<u64, PendingSocket>,
    listening: BTreeSet<u64>,
    /// Each thread that waits for a connection holds a clone of this, which counts them.
    connecting: Arc<()>,
}

/// A socket that is neither connected nor listening.
struct PendingSocket {
    copy: OwnedFd,
    /// The process's own descriptor for it, in `/proc`.
    link: PathBuf,
}

/// An address that has passed the checks.
struct Target {
    address: SocketAddrAny,
    /// The socket file to which `address` leads for as long as this is open.
    _file: Option<OwnedFd>,
}

impl<'a> Sockets<'a> {
    pub(super) fn new(policy: &'a Policy) -> Self {
        Self {
            policy,
            pending: BTreeMap::new(),
            listening: BTreeSet::new(),
            connecting: Arc::new(()),
        }
    }

    pub(super) fn holds_any(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Closes our copies of the sockets that the process has closed, which frees their ports.
    pub(super) fn release_closed(&mut self) {
        self.pending
            .retain(|inode, socket| inode_of(&socket.link).is_ok_and(|found| found == *inode));
    }

    pub(super) fn perform(&mut self, call: &Call) -> io::Result<Reply> {
        match call.number {
            libc::SYS_socket => self.create(call),
            libc::SYS_connect => self.connect(call),
            libc::SYS_listen => {
                let inode = inode_of(&call.descriptor(call.int(0)))?;
                self.pending.remove(&inode);
                self.listening.insert(inode);
                Ok(Reply::LeaveToKernel)
            }
            // Tests often find a free port by binding a socket and closing it, and then bind again.
            _ => {
                self.release_closed();
                Ok(Reply::LeaveToKernel)
            }
        }
    }

    fn create(&mut self, call: &Call) -> io::Result<Reply> {
        self.release_closed();
        if self.pending.len() >= MAX_PENDING {
            return Err(Errno::MFILE.into());
        }
        let (family, kind) = (call.int(0), call.int(1));
        // SAFETY: a system call with plain arguments, whose descriptor is ours alone.
        let copy = unsafe {
            match libc::socket(family, kind | libc::SOCK_CLOEXEC, call.int(2)) {
                ..0 => return Err(io::Error::last_os_error()),
                fd => OwnedFd::from_raw_fd(fd),
            }
        };
        if family != libc::AF_UNIX {
            tie_to_loopback(&copy)?;
            // The loopback is shared, so the last run's closed connections would keep a port taken.
            rustix::net::sockopt::set_socket_reuseaddr(&copy, true)?;
        }
        let inode = rustix::fs::fstat(&copy)?.st_ino;
        // The calling thread may end before its process closes the socket.
        let process = call.field("status", "Tgid")?;
        let fd = call.reply_with_file(copy.as_fd(), kind)?;
        let link = format!("/proc/{process}/fd/{fd}").into();
        self.pending.insert(inode, PendingSocket { copy, link });
        Ok(Reply::Sent)
    }

    fn connect(&mut self, call: &Call) -> io::Result<Reply> {
        let inode = inode_of(&call.descriptor(call.int(0)))?;
        let socket = &self.pending.get(&inode).ok_or(Errno::ISCONN)?.copy;
        let mut address = vec![0; (call.args[2] as u32 as usize).min(MAX_ADDRESS_BYTES)];
        call.read(1, &mut address)?;
        let target = self.check(call, socket, &address)?;

        if rustix::fs::fcntl_getfl(socket)?.contains(OFlags::NONBLOCK) {
            let result = connect_without_waiting(socket, &target);
            if matches!(result, Ok(()) | Err(Errno::INPROGRESS)) {
                self.pending.remove(&inode);
            }
            return Ok(result.map(|()| Reply::Done)?);
        }
        if Arc::strong_count(&self.connecting) > MAX_PENDING {
            return Err(Errno::AGAIN.into());
        }
        // A server whose queue is full keeps the call waiting, and must be able to make calls itself.
        let socket = self.pending.remove(&inode).ok_or(Errno::ISCONN)?.copy;
        let (call, counted) = (call.clone(), Arc::clone(&self.connecting));
        thread::Builder::new().spawn(move || {
            let result = rustix::net::connect(&socket, &target.address);
            drop((socket, target, counted));
            call.reply(result.map(|()| Reply::Done).map_err(Into::into));
        })?;
        Ok(Reply::Sent)
    }

    /// Where the caller's `address` leads, if `socket` may be connected there.
    fn check(&self, call: &Call, socket: &OwnedFd, address: &[u8]) -> io::Result<Target> {
        let (family, rest) = address.split_first_chunk().ok_or(Errno::INVAL)?;
        let ip: Option<IpAddr> = match c_int::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNIX if rest.starts_with(&[0]) => return self.check_abstract(socket, rest),
            libc::AF_UNIX => return self.check_path(call, rest),
            // The port comes first in both. IPv6 then has four bytes that name the flow.
            libc::AF_INET => {
                rest.get(2..).and_then(<[u8]>::first_chunk::<4>).map(|ip| (*ip).into())
            }
            libc::AF_INET6 => {
                rest.get(6..).and_then(<[u8]>::first_chunk::<16>).map(|ip| (*ip).into())
            }
            _ => return Err(Errno::AFNOSUPPORT.into()),
        };
        let ip = ip.ok_or(Errno::INVAL)?;
        let port = u16::from_be_bytes([rest[0], rest[1]]);
        if !ip.to_canonical().is_loopback() && !ip.to_canonical().is_unspecified() {
            return Err(Errno::NETUNREACH.into());
        }
        if !self.policy.network.ports().contains(&port) {
            self.ensure_own(&listeners::on_tcp_port(port)?)?;
        }
        Ok(Target { address: SocketAddr::new(ip, port).into(), _file: None })
    }

    fn check_abstract(&self, socket: &OwnedFd, name: &[u8]) -> io::Result<Target> {
        // A datagram socket of that name would be another socket than the one that listens.
        if rustix::net::sockopt::socket_type(socket)? == SocketType::DGRAM {
            return Err(Errno::CONNREFUSED.into());
        }
        self.ensure_own(&listeners::at_abstract_name(name)?)?;
        Ok(Target { address: SocketAddrUnix::new_abstract_name(&name[1..])?.into(), _file: None })
    }

    fn check_path(&self, call: &Call, path: &[u8]) -> io::Result<Target> {
        let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
        let file = call.locate(None, Some(Path::new(OsStr::from_bytes(path))), OFlags::empty())?;
        let location = fs::read_link(path_of(&file))?;
        let is_granted = self.policy.sockets.iter().any(|grant| location.starts_with(grant));
        if !is_granted && !self.policy.may_write(&location) {
            return Err(Errno::ACCESS.into());
        }
        Ok(Target { address: SocketAddrUnix::new(path_of(&file))?.into(), _file: Some(file) })
    }

    /// Refuses unless there are `listeners`, and all of them are the process's own.
    fn ensure_own(&self, listeners: &[u64]) -> io::Result<()> {
        if listeners.is_empty() || listeners.iter().any(|inode| !self.listening.contains(inode)) {
            return Err(Errno::CONNREFUSED.into());
        }
        Ok(())
    }
}

/// The inode of the socket for which `link`, a descriptor in `/proc`, stands.
fn inode_of(link: &Path) -> io::Result<u64> {
    let metadata = fs::metadata(link).map_err(|_| Errno::BADF)?;
    if metadata.file_type().is_socket() { Ok(metadata.ino()) } else { Err(Errno::NOTSOCK.into()) }
}

/// Undoing this takes a capability, which the process does not have.
fn tie_to_loopback(socket: &OwnedFd) -> io::Result<()> {
    let device = c"lo";
    let length = device.count_bytes() as libc::socklen_t;
    // SAFETY: the kernel reads `length` bytes of a constant.
    let result = unsafe {
        libc::setsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_BINDTODEVICE,
            device.as_ptr().cast(),
            length,
        )
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Connects a socket that does not block. On the loopback the outcome is usually known at once, so
/// it is asked for: the caller could not learn of a refusal by calling `connect` again.
fn connect_without_waiting(socket: &OwnedFd, target: &Target) -> Result<(), Errno> {
    match rustix::net::connect(socket, &target.address) {
        Err(Errno::INPROGRESS) => match rustix::net::connect(socket, &target.address) {
            Ok(()) | Err(Errno::ALREADY) => Err(Errno::INPROGRESS),
            Err(error) => Err(error),
        },
        result => result,
    }
}
