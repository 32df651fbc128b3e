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
use tracing::debug;

use crate::linux::descriptors::{receive, send};

const LOOPBACKS: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// The listeners inside a sandbox whose connections are relayed to the machine's own loopback.
/// Dropping this stops the forwarding.
pub(super) struct PortForwarder(Vec<Arc<TcpListener>>);

impl PortForwarder {
    /// Forwards `ports` into the network of the process `pid`. A port that nothing on the machine
    /// serves is left for the process to listen on.
    pub(super) fn start(pid: u64, ports: &[u16]) -> io::Result<Self> {
        let mut forwarder = Self(Vec::new());
        for &port in ports {
            if !is_served(port) {
                debug!(port, "not forwarded, as nothing on this machine serves it");
                continue;
            }
            let listener = Arc::new(listen_in_namespace(pid, port)?);
            forwarder.0.push(Arc::clone(&listener));
            thread::Builder::new().spawn(move || {
                for inner in listener.incoming().map_while(Result::ok) {
                    if let Err(error) = thread::Builder::new().spawn(move || relay(&inner, port)) {
debug!(port, %error, "a connection was dropped, as no thread could relay it");
}
                }
            })?;
        }
        Ok(forwarder)
    }
}

impl Drop for PortForwarder {
    fn drop(&mut self) {
        for listener in &self.0 {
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

/// Joins a connection from inside the sandbox to the machine's own `port`, until both ends close.
fn relay(inner: &TcpStream, port: u16) -> io::Result<()> {
    let outer = TcpStream::connect(&LOOPBACKS.map(|host| SocketAddr::new(host, port))[..])?;
    let copy_stream = |mut from: &TcpStream, mut to: &TcpStream| {
        // An error means that one side has gone, which the other learns from the shutdown.
        let _ = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
        let _ = to.shutdown(Shutdown::Write);
    };
    thread::scope(|threads| {
        thread::Builder::new().spawn_scoped(threads, || copy_stream(inner, &outer))?;
        copy_stream(&outer, inner);
        Ok(())
    })
}

/// Only a process with one thread can enter the namespaces of `pid`, so a child makes the socket.
fn listen_in_namespace(pid: u64, port: u16) -> io::Result<TcpListener> {
    let network = File::open(format!("/proc/{pid}/ns/net"))?;
    let (ours, theirs) = UnixStream::pair()?;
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
