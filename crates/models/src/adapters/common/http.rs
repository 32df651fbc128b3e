//! HTTP for adapters: a client that keeps to the announced recipient, and what an address shows.
//!
//! Requests are plain `ureq`, and not a library for chat APIs: the protocols differ in few fields, and
//! receipts and faults need the raw response.

use std::net::{IpAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use countersign_sandbox::Host;
use serde_json::Value;
use tracing::debug;
use ureq::http::{Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use crate::adapter::Location;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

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
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    let Ok(mut addresses) = (host, port).to_socket_addrs() else { return false };
    !addresses.any(|address| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).is_ok())
}

/// The proxy that the user's variables set for `url`, if any.
fn proxy_for(host: &Host, url: &str) -> Option<Proxy> {
    let uri = url.parse::<Uri>().ok()?;
    let setting = |name: &str| host.var(name).or(host.var(&name.to_uppercase()))?.to_str();
    let name = uri.host().unwrap_or_default();
    let is_exempt = setting("no_proxy").unwrap_or_default().split(',').any(|entry| {
        let domain = entry.trim().trim_start_matches('.');
        domain == "*" || domain == name || name.ends_with(&format!(".{domain}"))
    });
    if is_exempt || is_loopback(url) {
        return None;
    }
    let address = setting(&format!("{}_proxy", uri.scheme_str()?)).or(setting("all_proxy"))?;
    Proxy::new(address).inspect_err(|_| debug!("ignored a proxy's address that is malformed")).ok()
}

/// A client that follows no redirect, since that would change the recipient.
pub(crate) fn http_client(host: &Host, url: &str, timeout: Duration) -> Agent {
    Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(proxy_for(host, url))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_global(Some(timeout))
        .build()
        .into()
}

/// Asks a local server a quick question. Anything but JSON with the status 200 gives `None`.
pub(crate) fn get_json(host: &Host, url: &str, key: &str) -> Option<Value> {
    let request = http_client(host, url, LOOKUP_TIMEOUT).get(url);
    read_json(request.header("Authorization", format!("Bearer {key}")).call())
}

/// Asks a local server a quick question that has a `body`. Anything but JSON with the status 200
/// gives `None`.
pub(crate) fn post_json(host: &Host, url: &str, key: &str, body: &Value) -> Option<Value> {
    let request = http_client(host, url, LOOKUP_TIMEOUT).post(url);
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
