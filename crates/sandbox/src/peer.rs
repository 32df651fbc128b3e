//! Who is at the other end of a Unix socket, as the kernel says.

use std::io;
use std::os::unix::net::UnixStream;

/// The user id of the process at the other end of `socket`.
#[cfg(target_os = "linux")]
pub fn peer_uid(socket: &UnixStream) -> io::Result<u32> {
    use std::os::fd::AsRawFd;
    // Not through rustix, whose type cannot hold the pid 0 of a peer in another namespace.
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let into = (&raw mut peer).cast();
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the socket is open, and the kernel writes at most `size` bytes of `peer`.
    let result = unsafe {
        libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, into, &mut size)
    };
    if result == 0 { Ok(peer.uid) } else { Err(io::Error::last_os_error()) }
}

/// The user id of the process at the other end of `socket`.
#[cfg(not(target_os = "linux"))]
pub fn peer_uid(socket: &UnixStream) -> io::Result<u32> {
    let mut uid = 0;
    let mut gid = 0;
    // SAFETY: the socket is open, and both pointers are to live locals.
    match unsafe { libc::getpeereid(std::os::fd::AsRawFd::as_raw_fd(socket), &mut uid, &mut gid) } {
        0 => Ok(uid),
        _ => Err(io::Error::last_os_error()),
    }
}
