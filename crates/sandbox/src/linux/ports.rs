//! Brings the machine's granted services onto the loopback that a process has to itself.

use std::fs::File;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, WaitOptions};
use tracing::debug;

use super::descriptors::{receive, send};
use crate::launch::BackendGuard;
use crate::network::relay::relay;

const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// The listeners inside a sandbox whose connections are relayed to the machine's own loopback.
/// Dropping this stops the forwarding.
pub(super) struct PortForwarder {
    ports: Vec<u16>,
    /// Where the listeners arrive, in the order of `ports`.
    socket: UnixStream,
    listeners: Vec<Arc<TcpListener>>,
}

/// Makes a [`PortForwarder`]'s listeners. It is for a child that is in the sandbox's network.
pub(super) struct PortOpener {
    ports: Vec<u16>,
    socket: UnixStream,
}

impl PortOpener {
    /// It runs after a fork, and so must not allocate.
    pub(super) fn open(&self) -> io::Result<()> {
        for port in &self.ports {
            send(&self.socket, listen(*port)?.as_fd())?;
        }
        Ok(())
    }
}

impl PortForwarder {
    /// Prepares to forward `ports`. A port that nothing on the machine serves is left for the
    /// process to listen on.
    pub(super) fn new(ports: &[u16]) -> io::Result<(Self, PortOpener)> {
        let (ports, unserved): (Vec<u16>, Vec<u16>) =
            ports.iter().partition(|port| is_served(**port));
        if !unserved.is_empty() {
            debug!(?unserved, "ports are not forwarded, as nothing on this machine serves them");
        }
        let (ours, theirs) = UnixStream::pair()?;
        // Another thread's child may hold the other end for a while, so its closing is not waited for.
        ours.set_nonblocking(true)?;
        let opener = PortOpener { ports: ports.clone(), socket: theirs };
        Ok((Self { ports, socket: ours, listeners: Vec::new() }, opener))
    }

    /// Forwards `ports` into the network of the process `pid`.
    pub(super) fn into_process(pid: u64, ports: &[u16]) -> io::Result<Self> {
        let (mut forwarder, opener) = Self::new(ports)?;
        open_in_namespace(pid, &opener)?;
        forwarder.start()?;
        Ok(forwarder)
    }

    /// Takes the listeners, which the opener must have made by now, and starts to relay.
    fn start(&mut self) -> io::Result<()> {
        for &port in &self.ports {
            let Ok(Some(listener)) = receive(&self.socket) else {
                return Err(io::Error::other(format!("port {port} cannot be forwarded")));
            };
            let listener = Arc::new(TcpListener::from(listener));
            self.listeners.push(Arc::clone(&listener));
            thread::Builder::new().spawn(move || forward_all(&listener, port))?;
        }
        Ok(())
    }
}

/// For a back end whose child opens the ports itself, before it starts the command.
impl BackendGuard for PortForwarder {
    fn after_spawn(&mut self) -> io::Result<()> {
        self.start()
    }

    fn has_started(&mut self) -> bool {
        true
    }
}

impl Drop for PortForwarder {
    fn drop(&mut self) {
        for listener in &self.listeners {
            // This ends the thread that waits in `accept`.
            let _ = rustix::net::shutdown(listener, rustix::net::Shutdown::Both);
        }
    }
}

/// Whether a program on this machine listens on `port`, or may do so as far as we can tell.
fn is_served(port: u16) -> bool {
    let mut refusals = LOOPBACKS.iter().filter_map(|host| TcpListener::bind((*host, port)).err());
    refusals.any(|error| {
        matches!(error.kind(), io::ErrorKind::AddrInUse | io::ErrorKind::PermissionDenied)
    })
}

/// Joins each connection from inside the sandbox to the machine's own `port`.
fn forward_all(listener: &TcpListener, port: u16) {
    let service = LOOPBACKS.map(|host| SocketAddr::new(host, port));
    for inner in listener.incoming().map_while(Result::ok) {
        let forward = move || relay(&inner, &TcpStream::connect(&service[..])?);
        if let Err(error) = thread::Builder::new().spawn(forward) {
            debug!(port, %error, "a connection was dropped, as no thread could relay it");
        }
    }
}

/// Only a process with one thread can enter the namespaces of `pid`, so a child opens the ports.
fn open_in_namespace(pid: u64, opener: &PortOpener) -> io::Result<()> {
    let network = File::open(format!("/proc/{pid}/ns/net"))?;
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
                    let _ = opener.open();
                }
                libc::_exit(0)
            }
            child => Pid::from_raw(child.max(0)).ok_or_else(io::Error::last_os_error)?,
        }
    };
    rustix::process::waitpid(Some(child), WaitOptions::empty())?;
    Ok(())
}

/// Listens on every address, as the loopback may not be up yet and there is no other. It runs
/// after a fork, and so must not allocate.
fn listen(port: u16) -> io::Result<OwnedFd> {
    let bind = |family, host: IpAddr| {
        let socket = rustix::net::socket(family, SocketType::STREAM, None)?;
        rustix::net::bind(&socket, &SocketAddr::new(host, port))?;
        rustix::net::listen(&socket, 128).map(|()| socket)
    };
    Ok(bind(AddressFamily::INET6, Ipv6Addr::UNSPECIFIED.into())
        .or_else(|_| bind(AddressFamily::INET, Ipv4Addr::UNSPECIFIED.into()))?)
}
