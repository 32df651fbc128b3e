//! Decides which hosts a process may reach through our proxy.
//!
//! A name is judged by the addresses that it resolves to, and the connection goes to those very
//! addresses. So a public name for `127.0.0.1` leads nowhere.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};

use super::destination::{Destination, split_port};
use super::host_log::HostLog;

/// The entry of an allowlist that stands for every public host.
const ANY_HOST: &str = "*";
/// The ports on which a host in a private network can be reached by its name, such as a company's
/// package mirror.
const WEB_PORTS: [u16; 2] = [80, 443];
/// The addresses at which clouds hand out credentials, other than the link-local ones.
const METADATA_SERVICES: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
];

/// What a process may reach through our proxy.
#[derive(Debug, Clone, Default)]
pub struct ProxyRules {
    /// The only hosts that are allowed, as [patterns](is_host_pattern). With none, every public
    /// host is.
    pub hosts: Vec<String>,
    /// The URLs that the user's own settings name. Their hosts are always allowed, and text that
    /// is no URL is passed over.
    pub addresses: Vec<String>,
    pub log: HostLog,
}

/// Whether `text` is `NAME`, `*.NAME` or an address, with or without `:PORT`, or is `*`.
pub fn is_host_pattern(text: &str) -> bool {
    let (host, _) = split_port(text);
    let name = host.strip_prefix("*.").unwrap_or(host);
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    text == ANY_HOST || host.parse::<IpAddr>().is_ok() || (is_name && !name.is_empty())
}

impl ProxyRules {
    fn named_destinations(&self) -> impl Iterator<Item = Destination> {
        self.addresses.iter().filter_map(|url| Destination::of_url(url))
    }

    /// The ports of this machine that the `addresses` name.
    pub(crate) fn loopback_ports(&self) -> impl Iterator<Item = u16> {
        self.named_destinations().filter(Destination::is_loopback).map(|named| named.port)
    }

    /// Whether some public hosts are not allowed.
    pub fn is_allowlist(&self) -> bool {
        !self.hosts.is_empty() && !self.hosts.iter().any(|pattern| pattern == ANY_HOST)
    }

    /// The addresses of `destination`, or why it is refused. `ports` are this machine's granted
    /// ports. The list is empty for a name that cannot be resolved here.
    pub(super) fn resolve(
        &self,
        destination: &Destination,
        ports: &[u16],
    ) -> Result<Vec<SocketAddr>, String> {
        let is_granted = (destination.is_loopback() && ports.contains(&destination.port))
            || self.named_destinations().any(|named| named == *destination);
        let is_listed = self.hosts.iter().any(|pattern| matches(pattern, destination));
        // A refused name is not looked up, as the lookup itself could carry data out.
        if self.is_allowlist() && !is_granted && !is_listed {
            return Err(
                "to allow it, add it to `model_hosts` or to the adapter's `hosts`".to_owned()
            );
        }
        let found = (destination.host.as_str(), destination.port).to_socket_addrs();
        let addresses: Vec<SocketAddr> = found.map(Vec::from_iter).unwrap_or_default();
        if is_granted {
            return Ok(addresses);
        }
        for address in &addresses {
            let port = destination.port;
            let ip = address.ip().to_canonical();
            if is_this_machine(ip) && !ports.contains(&port) {
                return Err(format!(
                    "it is this machine; to allow it, give the adapter `ports = [{port}]`"
                ));
            }
            let is_web_server = destination.address().is_none() && WEB_PORTS.contains(&port);
            if !is_listed && (is_link_local(ip) || (is_private(ip) && !is_web_server)) {
                return Err(format!(
                    "it is in a private network; to allow it, give the adapter `hosts = [\"*\", \"{destination}\"]`"
                ));
            }
        }
        Ok(addresses)
    }
}

/// Whether `pattern` names `destination`. The pattern for every host names none in particular.
fn matches(pattern: &str, destination: &Destination) -> bool {
    let (host, port) = split_port(pattern);
    let host = Destination::new(host, 0).host;
    let is_same_host = match host.strip_prefix("*.") {
        Some(domain) => destination.host.ends_with(&format!(".{domain}")),
        None => destination.host == host,
    };
    is_same_host && port.is_none_or(|port| port == destination.port)
}

fn is_this_machine(ip: IpAddr) -> bool {
    if ip.is_loopback() || ip.is_unspecified() {
        return true;
    }
    // Connecting a UDP socket sends nothing. Its own address is then the one that it would send from.
    let any: IpAddr =
        if ip.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((any, 0))
        .and_then(|socket| socket.connect((ip, 9)).and_then(|()| socket.local_addr()));
    // An interface's further addresses are never the source, but only this machine's can be bound.
    source.is_ok_and(|source| source.ip() == ip)
        || (UdpSocket::bind((ip, 0)).is_ok() && !binds_any_address(ip))
}

/// Whether this machine lets a socket be bound to the addresses of others, as a load balancer may.
fn binds_any_address(like: IpAddr) -> bool {
    // These are set aside for documentation.
    let nobodys: IpAddr = match like {
        IpAddr::V4(_) => Ipv4Addr::new(192, 0, 2, 251).into(),
        IpAddr::V6(_) => Ipv6Addr::new(0x2001, 0xdb8, 0xfb, 0, 0, 0, 0, 0xfb).into(),
    };
    UdpSocket::bind((nobodys, 0)).is_ok()
}

fn is_link_local(ip: IpAddr) -> bool {
    METADATA_SERVICES.contains(&ip)
        || match ip {
            IpAddr::V4(ip) => ip.is_link_local(),
            IpAddr::V6(ip) => ip.is_unicast_link_local(),
        }
}

/// Whether `ip` is in a network such as an office's, a VPN's, or that of this machine's containers.
fn is_private(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            let is_shared_address_space = matches!(ip.octets(), [100, 64..128, ..]);
            ip.is_private() || is_shared_address_space
        }
        IpAddr::V6(ip) => ip.is_unique_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Why `destination` is refused, if it is. The port 5432 is granted. Nothing is connected to.
    fn refusal(hosts: &[&str], addresses: &[&str], destination: &str) -> Option<String> {
        let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect();
        let rules =
            ProxyRules { hosts: owned(hosts), addresses: owned(addresses), ..Default::default() };
        let (host, port) = split_port(destination);
        rules.resolve(&Destination::new(host, port.unwrap()), &[5432]).err()
    }

    #[test]
    fn this_machine_is_refused_however_it_is_written() {
        for host in [
            "localhost",
            "LOCALHOST.",
            "127.0.0.9",
            "0.0.0.0",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "127.1",
        ] {
            let reason = refusal(&["*", host], &[], &format!("{host}:6379"));
            assert!(reason.unwrap().contains("`ports = [6379]`"), "{host}");
        }
        assert_eq!(refusal(&["example.test"], &[], "localhost:5432"), None);
        assert_eq!(refusal(&[], &["http://127.0.0.1:6379/v1"], "127.0.0.1:6379"), None);
    }

    #[test]
    #[cfg(target_os = "linux")]
    #[ignore = "needs root and `ip`"]
    fn each_address_of_an_interface_is_this_machine() {
        // SAFETY: this changes only the network of this test's thread.
        assert_eq!(unsafe { libc::unshare(libc::CLONE_NEWNET) }, 0);
        let script =
            "ip link set lo up; for n in 5 6; do ip address add 203.0.113.$n/24 dev lo; done";
        assert!(std::process::Command::new("sh").args(["-ec", script]).status().unwrap().success());
        for address in ["203.0.113.5:9912", "203.0.113.6:9912"] {
            assert!(refusal(&[], &[], address).unwrap().contains("this machine"), "{address}");
        }
        assert_eq!(refusal(&[], &[], "198.51.100.7:9912"), None);
    }

    #[test]
    fn a_private_address_must_be_named() {
        for private in ["172.31.250.9:5432", "10.250.1.2:443", "[fd12::9]:80", "169.254.7.7:80"] {
            assert!(refusal(&[], &[], private).unwrap().contains("private network"), "{private}");
            assert!(refusal(&["*"], &[], private).is_some(), "{private}");
            assert_eq!(refusal(&["*", private], &[], private), None);
            assert_eq!(refusal(&[], &[&format!("http://{private}")], private), None);
        }
        assert_eq!(refusal(&[], &[], "203.0.113.7:8443"), None);
    }

    #[test]
    fn a_pattern_covers_its_host_or_its_subdomains_and_no_more() {
        let is_match = |pattern, host| matches(pattern, &Destination::new(host, 443));
        assert!(is_match("PyPI.org", "pypi.org.") && is_match("*.pypi.org:443", "a.b.pypi.org"));
        assert!(!is_match("pypi.org", "a.pypi.org") && !is_match("*.pypi.org", "notpypi.org"));
        assert!(!is_match("pypi.org:80", "pypi.org") && !is_match("pypi.org", "pypi.org.test"));
        assert!(refusal(&["pypi.org"], &[], "203.0.113.7:443").unwrap().contains("`hosts`"));
        for wrong in ["", "https://pypi.org", "pypi.org/simple", "a b", "*pypi.org", "*:443"] {
            assert!(!is_host_pattern(wrong), "{wrong}");
        }
    }
}
