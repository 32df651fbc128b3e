//! A host and a port, in the one spelling by which they are compared.

use std::fmt;
use std::net::IpAddr;

use http::Uri;

/// Where a connection is to go.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Destination {
    /// A name or an address, in lower case and without brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Destination {
    pub(crate) fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim_matches(['[', ']']).trim_end_matches('.').to_lowercase(), port }
    }

    /// The destination of an HTTP or WebSocket address. Any other text has none.
    pub(crate) fn of_url(url: &str) -> Option<Self> {
        let url: Uri = url.trim().parse().ok()?;
        let usual_port = match url.scheme_str()? {
            "http" | "ws" => 80,
            "https" | "wss" => 443,
            _ => return None,
        };
        Some(Self::new(url.host()?, url.port_u16().unwrap_or(usual_port)))
    }

    /// The host, if it is given as an address.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        self.host.parse::<IpAddr>().ok().map(|address| address.to_canonical())
    }

    /// Whether the host is one of the usual ways to write this machine's loopback.
    pub(crate) fn is_loopback(&self) -> bool {
        let is_own = |address: IpAddr| address.is_loopback() || address.is_unspecified();
        self.host == "localhost" || self.address().is_some_and(is_own)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(out, "[{}]:{}", self.host, self.port)
        } else {
            write!(out, "{}:{}", self.host, self.port)
        }
    }
}

/// Splits `NAME`, `NAME:PORT` or `[ADDRESS]:PORT`. The colons of a bare IPv6 address are no port.
pub(crate) fn split_port(text: &str) -> (&str, Option<u16>) {
    if text.parse::<IpAddr>().is_err()
        && let Some((name, port)) = text.rsplit_once(':')
        && let Ok(port) = port.parse()
    {
        return (name.trim_matches(['[', ']']), Some(port));
    }
    (text.trim_matches(['[', ']']), None)
}
