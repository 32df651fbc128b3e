//! Which proxy the user's own variables choose for an address.

use std::net::IpAddr;

use ipnet::IpNet;

use super::destination::{Destination, split_port};
use crate::host::Host;
use crate::variables::Variables;

impl Host {
    /// The address of the proxy that the user has set for a connection, if there is one. `scheme`
    /// is `http` or `https`. This machine's loopback never goes through a proxy.
    pub fn proxy_for(&self, scheme: &str, host: &str, port: u16) -> Option<&str> {
        self.variables.proxy_for(scheme, &Destination::new(host, port))
    }
}

impl Variables {
    /// Like [`Host::proxy_for`], for these variables.
    pub(super) fn proxy_for(&self, scheme: &str, destination: &Destination) -> Option<&str> {
        let setting = |name: &str| self.get(name).or(self.get(&name.to_uppercase()))?.to_str();
        let exceptions = setting("no_proxy").unwrap_or_default().to_lowercase();
        let mut entries = exceptions.split([',', ' ']);
        let is_exempt = entries.any(|entry| exempts(entry, &destination.host, destination.port));
        if is_exempt || destination.is_loopback() {
            return None;
        }
        setting(&format!("{scheme}_proxy")).or(setting("all_proxy")).map(str::trim)
    }
}

/// Whether one entry of `NO_PROXY` covers `host` and `port`.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if let Ok(range) = entry.parse::<IpNet>() {
        return host.parse::<IpAddr>().is_ok_and(|address| range.contains(&address));
    }
    let (name, only_port) = split_port(entry);
    if name.is_empty() || only_port.is_some_and(|only_port| only_port != port) {
        return false;
    }
    let domain = name.trim_start_matches("*.").trim_matches('.');
    name == "*" || host == domain || host.ends_with(&format!(".{domain}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proxied(no_proxy: &str, host: &str, port: u16) -> bool {
        let variables = [("HTTPS_PROXY", "http://proxy:3128"), ("NO_PROXY", no_proxy)];
        let variables = variables.map(|(name, value)| (name.into(), value.into()));
        Host::new(variables, Vec::new(), &[], |_| false).proxy_for("https", host, port).is_some()
    }

    #[test]
    fn each_usual_form_of_an_exception_is_understood() {
        for entry in ["*", "corp.test", ".corp.test", "*.corp.test", "a, API.corp.test:443"] {
            assert!(!is_proxied(entry, "api.corp.test", 443), "{entry}");
        }
        for entry in ["", ",", "orp.test", "api.corp.test:8443", "10.0.0.0/8"] {
            assert!(is_proxied(entry, "api.corp.test", 443), "{entry}");
        }
        assert!(!is_proxied("10.0.0.0/8", "10.1.2.3", 443));
        assert!(!is_proxied("[fd00::1]:443", "[fd00::1]", 443));
        assert!(!is_proxied("fd00::1", "[fd00::1]", 443));
        assert!(!is_proxied("", "localhost", 443));
    }
}
