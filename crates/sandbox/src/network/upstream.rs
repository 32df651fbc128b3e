//! Makes the proxy's own connection: to the server, or through the proxy that the user has set.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use percent_encoding::percent_decode_str;
use socks::Socks5Stream;

use super::destination::Destination;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// How long the head of a request or a response may take, and how large it may be.
const HEAD_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_HEAD_BYTES: usize = 64 << 10;
pub(super) const MAX_HEADERS: usize = 200;

/// Connects to the first of `addresses` that answers.
pub(super) fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the name cannot be resolved");
    for address in addresses {
        match TcpStream::connect_timeout(address, CONNECT_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Reads the head of an HTTP message, and not a byte of what follows it.
pub(super) fn read_head(mut stream: &TcpStream) -> io::Result<Vec<u8>> {
    stream.set_read_timeout(Some(HEAD_TIMEOUT))?;
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") {
        if head.len() == MAX_HEAD_BYTES {
            return Err(io::Error::other("the headers are too long"));
        }
        let mut byte = [0];
        stream.read_exact(&mut byte)?;
        head.push(byte[0]);
    }
    stream.set_read_timeout(None)?;
    Ok(head)
}

/// The value of a `Proxy-Authorization` header.
pub(super) fn basic_login(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

/// A proxy that the user's variables name.
pub(super) struct UserProxy {
    pub(super) is_socks: bool,
    server: Destination,
    login: Option<(String, String)>,
}

impl UserProxy {
    /// The error does not repeat `address`, as that may hold a password.
    pub(super) fn parse(address: &str) -> Result<Self, String> {
        let malformed = || "the address in your proxy variables is malformed".to_owned();
        let url: Uri = address.parse().map_err(|_| malformed())?;
        let (is_socks, usual_port) = match url.scheme_str().unwrap_or("http") {
            "http" => (false, 80),
            "socks" | "socks5" | "socks5h" => (true, 1080),
            other => {
                return Err(format!(
                    "your proxy variables ask for {other}://, and only http:// and socks5:// can \
                     be followed; to let the model use that proxy itself, set `network = true`"
                ));
            }
        };
        let authority = url.authority().ok_or_else(malformed)?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = authority.as_str().rsplit_once('@').map(|(login, _)| {
            let (user, password) = login.split_once(':').unwrap_or((login, ""));
            (decode(user), decode(password))
        });
        let server = Destination::new(authority.host(), authority.port_u16().unwrap_or(usual_port));
        Ok(Self { is_socks, server, login })
    }

    /// Connects to the proxy itself.
    pub(super) fn connect(&self) -> io::Result<TcpStream> {
        let server = (self.server.host.as_str(), self.server.port);
        let stream = server.to_socket_addrs().and_then(|found| connect(&Vec::from_iter(found)));
        stream.map_err(|error| io::Error::other(format!("your proxy at {}: {error}", self.server)))
    }

    /// The header with the user's login, or nothing if the proxy takes none.
    pub(super) fn login_header(&self) -> String {
        match &self.login {
            Some((user, password)) => {
                format!("Proxy-Authorization: {}\r\n", basic_login(user, password))
            }
            None => String::new(),
        }
    }

    /// Has the proxy connect to `destination`.
    pub(super) fn tunnel(&self, destination: &Destination) -> io::Result<TcpStream> {
        if self.is_socks {
            let server = (self.server.host.as_str(), self.server.port);
            let target = (destination.host.as_str(), destination.port);
            let stream = match &self.login {
                Some((user, password)) => {
                    Socks5Stream::connect_with_password(server, target, user, password)
                }
                None => Socks5Stream::connect(server, target),
            };
            return stream.map(Socks5Stream::into_inner);
        }
        let mut stream = self.connect()?;
        let login = self.login_header();
        let request =
            format!("CONNECT {destination} HTTP/1.1\r\nHost: {destination}\r\n{login}\r\n");
        stream.write_all(request.as_bytes())?;
        let head = read_head(&stream)?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&head).map_err(io::Error::other)?;
        match response.code.unwrap_or_default() {
            200..300 => Ok(stream),
            code => Err(io::Error::other(format!("your proxy at {} answered {code}", self.server))),
        }
    }
}
