//! Brings the machine's granted services onto the loopback that a process has to itself.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, WaitOptions};

use crate::linux::descriptors::{receive, send};

const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Dropping it stops the forwarding.
pub(super) struct Forwarder(Vec<Arc<TcpListener>>);

impl Forwarder {
    /// A port that nothing here serves is left for the process to listen on.
    pub(super) fn start(pid: u64, ports: &[u16]) -> io::Result<Self> {
        let is_served = |port: &u16| {
            let mut refusals =
                LOOPBACKS.iter().filter_map(|host| TcpListener::bind((*host, *port)).err());
            refusals.any(|error| {
                matches!(error.kind(), io::ErrorKind::AddrInUse | io::ErrorKind::PermissionDenied)
            })
        };
        let mut forwarder = Self(Vec::new());
        for port in ports.iter().copied().filter(is_served) {
            let listener = Arc::new(listen_within(pid, port)?);
            forwarder.0.push(Arc::clone(&listener));
            thread::Builder::new().spawn(move || {
                for inner in listener.incoming().map_while(Result::ok) {
                    let _ = thread::Builder::new().spawn(move || relay(&inner, port));
                }
            })?;
        }
        Ok(forwarder)
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        for listener in &self.0 {
            // This ends the thread that waits in `accept`.
            let _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
        }
    }
}

fn relay(inner: &TcpStream, port: u16) -> io::Result<()> {
    let outer = TcpStream::connect(&LOOPBACKS.map(|host| SocketAddr::new(host, port))[..])?;
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|threads| {
        thread::Builder::new().spawn_scoped(threads, || pass(inner, &outer))?;
        pass(&outer, inner);
        Ok(())
    })
}

/// Only a process with one thread can enter the namespaces of `pid`, so a child makes the socket.
fn listen_within(pid: u64, port: u16) -> io::Result<TcpListener> {
    let (network, (ours, theirs)) =
        (File::open(format!("/proc/{pid}/ns/net"))?, UnixStream::pair()?);
    // SAFETY: the child makes only system calls, and leaves without returning.
    let child = unsafe {
        match libc::fork() {
            0 => {
                // Root has no user namespace to enter, and needs none.
                libc::setns(
                    libc::ioctl(network.as_raw_fd(), libc::NS_GET_USERNS),
                    libc::CLONE_NEWUSER,
                );
                if libc::setns(network.as_raw_fd(), libc::CLONE_NEWNET) == 0 {
                    let _ = listen(port).and_then(|socket| send(&theirs, socket.as_fd()));
                }
                libc::_exit(0)
            }
            child => Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)?,
        }
    };
    drop(theirs);
    rustix::process::waitpid(Some(child), WaitOptions::empty())?;
    let socket = receive(&ours)?
        .ok_or_else(|| io::Error::other(format!("port {port} cannot be forwarded")))?;
    Ok(socket.into())
}

/// On every address, as the loopback may not be up yet and there is no other.
fn listen(port: u16) -> io::Result<OwnedFd> {
    let bind = |family, host: IpAddr| {
        let socket = rustix::net::socket(family, SocketType::STREAM, None)?;
        rustix::net::bind(&socket, &SocketAddr::new(host, port))?;
        rustix::net::listen(&socket, 128).map(|()| socket)
    };
    Ok(bind(AddressFamily::INET6, Ipv6Addr::UNSPECIFIED.into())
        .or_else(|_| bind(AddressFamily::INET, Ipv4Addr::UNSPECIFIED.into()))?)
}
