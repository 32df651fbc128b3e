//! What `ureq` lacks for long calls: TCP keep-alive, and a limit on silence that starts late.
//!
//! A router drops a connection on which a model thinks for minutes, unless it sees keep-alive probes.
//! And a server may rightly be silent until it begins its response, but not for long after that.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rustix::net::sockopt;
use ureq::Error;
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout,
    RustlsConnector, SocksConnector, Transport,
};

/// The silence after which a keep-alive probe is sent, and the time between probes.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// How long one of a host's addresses is tried.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(10);

/// The longest that a read may wait. There is no limit until one is set.
pub(crate) type IdleLimit = Arc<OnceLock<Duration>>;

/// Connects as `ureq` does by default, with our two additions.
pub(super) fn connector(idle_limit: IdleLimit) -> impl Connector {
    ().chain(SocksConnector::default())
        .chain(ConnectProxyConnector::default())
        .chain(KeepAliveConnector)
        .chain(IdleConnector(idle_limit))
        .chain(RustlsConnector::default())
}

#[derive(Debug)]
struct KeepAliveConnector;

#[derive(Debug)]
struct KeepAliveTransport {
    stream: TcpStream,
    buffers: LazyBuffers,
}

impl<In: Transport> Connector<In> for KeepAliveConnector {
    type Out = Either<In, KeepAliveTransport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        tunnel: Option<In>,
    ) -> Result<Option<Self::Out>, Error> {
        if let Some(tunnel) = tunnel {
            return Ok(Some(Either::A(tunnel)));
        }
        let timeout = time_left(details.timeout).unwrap_or(ADDRESS_TIMEOUT).min(ADDRESS_TIMEOUT);
        let stream = open(&details.addrs, timeout)?;
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Either::B(KeepAliveTransport { stream, buffers })))
    }
}

/// Connects to the first of `addresses` that answers.
fn open(addresses: &[SocketAddr], timeout: Duration) -> io::Result<TcpStream> {
    let mut connected = Err(ErrorKind::AddrNotAvailable.into());
    for address in addresses {
        connected = connected.or_else(|_| TcpStream::connect_timeout(address, timeout));
    }
    let stream = connected?;
    stream.set_nodelay(true)?;
    let kept_alive = sockopt::set_socket_keepalive(&stream, true)
        .and_then(|()| sockopt::set_tcp_keepidle(&stream, KEEP_ALIVE))
        .and_then(|()| sockopt::set_tcp_keepintvl(&stream, KEEP_ALIVE));
    if let Err(error) = kept_alive {
        tracing::debug!(%error, "the connection has no keep-alive");
    }
    Ok(stream)
}

fn time_left(timeout: NextTimeout) -> Option<Duration> {
    timeout.not_zero().map(|left| *left)
}

/// The error for a read or a write that has failed under `timeout`.
fn io_failure(error: io::Error, timeout: NextTimeout) -> Error {
    if error.kind() == ErrorKind::WouldBlock {
        Error::Timeout(timeout.reason)
    } else {
        error.into()
    }
}

fn ensure_time_is_left(timeout: NextTimeout) -> Result<(), Error> {
    if timeout.after.is_zero() { Err(Error::Timeout(timeout.reason)) } else { Ok(()) }
}

impl Transport for KeepAliveTransport {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let timeout = timeout.for_write();
        ensure_time_is_left(timeout)?;
        self.stream.set_write_timeout(time_left(timeout))?;
        let output = &self.buffers.output()[..amount];
        self.stream.write_all(output).map_err(|error| io_failure(error, timeout))
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let timeout = timeout.for_read();
        ensure_time_is_left(timeout)?;
        // macOS refuses this once the peer has closed, when what it sent can still be read.
        if let Err(error) = self.stream.set_read_timeout(time_left(timeout))
            && error.kind() != ErrorKind::InvalidInput
        {
            return Err(error.into());
        }
        loop {
            match self.stream.read(self.buffers.input_append_buf()) {
                Ok(amount) => {
                    self.buffers.input_appended(amount);
                    return Ok(amount > 0);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(io_failure(error, timeout)),
            }
        }
    }

    /// Each request has a connection of its own, so none is ever used again.
    fn is_open(&mut self) -> bool {
        false
    }
}

#[derive(Debug)]
struct IdleConnector(IdleLimit);

#[derive(Debug)]
struct IdleTransport<T> {
    inner: T,
    limit: IdleLimit,
}

impl<In: Transport> Connector<In> for IdleConnector {
    type Out = IdleTransport<In>;

    fn connect(
        &self,
        _: &ConnectionDetails,
        inner: Option<In>,
    ) -> Result<Option<Self::Out>, Error> {
        Ok(inner.map(|inner| IdleTransport { inner, limit: Arc::clone(&self.0) }))
    }
}

impl<T: Transport> Transport for IdleTransport<T> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.inner.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let per_read = self.limit.get().map(|limit| (*limit).into());
        self.inner.await_input(NextTimeout { per_read, ..timeout })
    }

    fn is_open(&mut self) -> bool {
        self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_connection_goes_to_the_address_that_answers_and_is_kept_alive() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let stream = open(&[closed, address], ADDRESS_TIMEOUT).unwrap();
        assert_eq!(stream.peer_addr().unwrap(), address);
        assert!(sockopt::socket_keepalive(&stream).unwrap());
        assert_eq!(sockopt::tcp_keepidle(&stream).unwrap(), KEEP_ALIVE);
    }
}
