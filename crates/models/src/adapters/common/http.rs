//! HTTP for adapters: a client that keeps to the announced recipient, and what an address shows.
//!
//! Requests are plain `ureq`, and not a library for chat APIs: the protocols differ in few fields, and
//! receipts and faults need the raw response.

use std::io::ErrorKind;
use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use countersign_core::adapter::AdapterConfig;
use countersign_core::{Code, Error, Result};
use countersign_sandbox::Host;
use serde_json::Value;
use tracing::debug;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::{Agent, Body, Proxy};

use super::fault::Fault;
use super::transport::{IdleLimit, connector};
use crate::adapter::Location;
use crate::adapter_context::AdapterContext;
use crate::errors::adapter_failed;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const LOCAL_CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// For reaching a server, with a proxy's and TLS's handshakes.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(60);

const CERTIFICATE_HINT: &str = if cfg!(target_os = "macos") {
    "If a company's proxy or gateway issues it, trust that CA in your keychain. Then run \
     `countersign resume`."
} else {
    "If a company's proxy or gateway issues it, add that CA to the system's store, or set \
     SSL_CERT_FILE to a PEM file that has it. Then run `countersign resume`."
};

/// Whether `url` is an address of this machine.
pub(crate) fn is_loopback(url: &str) -> bool {
    let Ok(uri) = url.parse::<Uri>() else { return false };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Where a service runs. `custom_url` is its address, unless that is the vendor's own.
pub(crate) fn service_location(custom_url: Option<&str>) -> Location {
    match custom_url {
        None => Location::Vendor,
        Some(url) if is_loopback(url) => Location::Unknown,
        Some(_) => Location::OtherMachine,
    }
}

/// Whether `url` is on this machine and nothing listens there. No other server is tried, as nothing
/// may leave the machine unannounced.
pub(crate) fn is_closed_local_port(url: &str) -> bool {
    if !is_loopback(url) {
        return false;
    }
    let Ok(uri) = url.parse::<Uri>() else { return false };
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    let Ok(mut addresses) = (host, port_of(&uri)).to_socket_addrs() else { return false };
    !addresses.any(|address| TcpStream::connect_timeout(&address, LOCAL_CONNECT_TIMEOUT).is_ok())
}

fn port_of(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 })
}

/// The proxy that the user's variables set for `url`, if any.
pub(crate) fn proxy_for(host: &Host, url: &str) -> Result<Option<Proxy>> {
    // A request to an address that cannot be read fails by itself.
    let Ok(uri) = url.parse::<Uri>() else { return Ok(None) };
    let scheme = uri.scheme_str().unwrap_or("http");
    let Some(address) = host.proxy_for(scheme, uri.host().unwrap_or_default(), port_of(&uri))
    else {
        return Ok(None);
    };
    // The proxy looks the name up, since a machine behind one often cannot.
    let address = match address.split_once("://") {
        Some(("socks" | "socks5", rest)) => format!("socks5h://{rest}"),
        _ => address.to_owned(),
    };
    match Proxy::new(&address) {
        Ok(proxy) if has_host_and_valid_port(proxy.uri()) => Ok(Some(proxy)),
        // The address is not shown, as it may hold a password.
        _ => Err(Error::invalid(
            format!(
                "the proxy's address in {}_PROXY or ALL_PROXY is malformed",
                scheme.to_uppercase()
            ),
            "Write it like http://HOST:PORT or socks5://HOST:PORT, with a password percent-encoded.",
        )),
    }
}

/// `Uri` takes a port that is no number for none at all.
fn has_host_and_valid_port(uri: &Uri) -> bool {
    let Some(authority) = uri.authority() else { return false };
    let has_no_port = authority.as_str().ends_with(authority.host());
    !authority.host().is_empty() && (has_no_port || authority.port().is_some()) && uri.path() == "/"
}

/// A client for one request. It follows no redirect, since that would change the recipient.
pub(crate) struct HttpClient {
    pub(crate) agent: Agent,
    pub(crate) idle_limit: IdleLimit,
}

impl HttpClient {
    pub(crate) fn new(host: &Host, url: &str, timeout: Duration) -> Result<Self> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy_for(host, url)?)
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_global(Some(timeout))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .build();
        let idle_limit = IdleLimit::default();
        let agent =
            Agent::with_parts(config, connector(idle_limit.clone()), DefaultResolver::default());
        Ok(Self { agent, idle_limit })
    }

    /// The error for a request to `url` that has got no response.
    pub(crate) fn unreachable(&self, url: &str, error: &ureq::Error) -> Error {
        let mut place = url.to_owned();
        if let Some(proxy) = self.agent.config().proxy() {
            place += &format!(" through the proxy {}:{}", proxy.host(), proxy.port());
        }
        // `ureq` passes the errors of TLS on as those of I/O.
        let cause = error.to_string();
        if cause.contains("certificate") {
            let problem = if cause.contains("UnknownIssuer") {
                "is from an unknown CA"
            } else {
                "cannot be verified"
            };
            let message = format!("the certificate of {place} {problem} ({cause})");
            return Error::new(Code::AdapterFailed, message, CERTIFICATE_HINT);
        }
        let message = format!("cannot reach {place}: {cause}");
        let may_pass = match error {
            ureq::Error::Io(error) => {
                !matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidData)
            }
            ureq::Error::ConnectProxyFailed(why) => !why.contains("responded 4"),
            ureq::Error::HostNotFound | ureq::Error::ConnectionFailed | ureq::Error::Timeout(_) => {
                true
            }
            _ => false,
        };
        if may_pass { Fault::outage().into_error(message) } else { adapter_failed(message) }
    }
}

/// The key for a quick question to the entry's server. If it is missing, the call itself says so.
pub(crate) fn lookup_key(context: &AdapterContext, config: &AdapterConfig) -> String {
    let key = context.api_key(config.api_key_env.as_deref()).ok().flatten();
    key.unwrap_or_else(|| "none".to_owned())
}

/// Asks a local server a quick question. Anything but JSON with the status 200 gives `None`.
pub(crate) fn get_json(host: &Host, url: &str, key: &str) -> Option<Value> {
    let request = HttpClient::new(host, url, LOOKUP_TIMEOUT).ok()?.agent.get(url);
    read_json(request.header("Authorization", format!("Bearer {key}")).call())
}

/// Asks a local server a quick question that has a `body`. Anything but JSON with the status 200
/// gives `None`.
pub(crate) fn post_json(host: &Host, url: &str, key: &str, body: &Value) -> Option<Value> {
    let request = HttpClient::new(host, url, LOOKUP_TIMEOUT).ok()?.agent.post(url);
    let request = request.header("Authorization", format!("Bearer {key}"));
    read_json(request.content_type("application/json").send(body.to_string()))
}

fn read_json(response: Result<Response<Body>, ureq::Error>) -> Option<Value> {
    let Ok(mut response) = response else {
        debug!("a local server did not answer a look-up");
        return None;
    };
    if response.status() != 200 {
        debug!(status = response.status().as_u16(), "a local server refused a look-up");
        return None;
    }
    serde_json::from_slice(&response.body_mut().read_to_vec().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(address: &str, no_proxy: &str) -> Result<Option<u16>> {
        let variables = [("ALL_PROXY", address), ("NO_PROXY", no_proxy)];
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        let host = Host::new(variables, Vec::new(), &[], |_| false);
        Ok(proxy_for(&host, "https://api.corp.test/v1")?.map(|proxy| proxy.port()))
    }

    #[test]
    fn a_proxy_is_used_unless_the_address_is_exempt() {
        for address in ["proxy:81", "http://me:p%40ss@proxy:81/", "socks5://[fd00::1]:81"] {
            assert_eq!(proxy(address, "api.corp.test:80"), Ok(Some(81)), "{address}");
        }
        assert_eq!(proxy("http://me:pass@proxy", ""), Ok(Some(80)));
        for no_proxy in ["api.corp.test:443", "*.corp.test"] {
            assert_eq!(proxy("proxy:81", no_proxy), Ok(None), "{no_proxy}");
        }
    }

    #[test]
    fn a_malformed_proxy_is_an_error_that_shows_no_password() {
        for address in [
            "http://me:secret@proxy:port",
            "http://proxy:99999",
            "http://:3128",
            "ftp://proxy:21",
            "http://me:secret word@proxy",
            "http://me:1/secret@proxy:3128",
            "http//proxy:3128",
        ] {
            let error = proxy(address, "").unwrap_err();
            assert!(error.message.contains("malformed") && !error.message.contains("secret"));
        }
    }
}
