//! Joins two connections.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::thread;

/// Copies what each of the two sends to the other, until both have closed.
pub(crate) fn relay(inner: &TcpStream, outer: &TcpStream) -> io::Result<()> {
    thread::scope(|threads| {
        thread::Builder::new().spawn_scoped(threads, || copy(inner, outer))?;
        copy(outer, inner);
        Ok(())
    })
}

fn copy(mut from: &TcpStream, mut to: &TcpStream) {
    // An error means that one side has gone, which the other learns from the shutdown.
    let copied = to.set_nodelay(true).and_then(|()| io::copy(&mut from, &mut to));
    let _ = to.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both });
}
