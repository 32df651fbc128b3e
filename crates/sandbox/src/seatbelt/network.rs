//! The rules of a profile that concern the network.
//!
//! macOS has one loopback for all processes. A process gets all of it but the ports that are in use
//! when it starts, so its tests can run servers and the user's services stay out of reach.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use tracing::debug;

use crate::policy::{Network, Policy};
use crate::process::Process;

const NETSTAT: &str = "/usr/sbin/netstat";
/// The services with which certificates are checked and the network's state is read.
const TLS_SERVICES: &str = r#"(allow mach-lookup
  (global-name "com.apple.SecurityServer") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.ocspd") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"#;
const OPEN_NETWORK: &str = r#"(allow system-socket)
(allow network* (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))"#;
const LOOPBACK: &str = r#"(allow network-bind (local ip "*:*"))
(allow network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"#;

/// The rules for `policy`. If the machine's `ports_in_use` are not known, there is no loopback.
pub(super) fn rules(policy: &Policy, ports_in_use: Option<&BTreeSet<u16>>) -> Vec<String> {
    let mut rules = Vec::new();
    if policy.reaches_internet() {
        rules.push(TLS_SERVICES.to_owned());
    }
    if policy.network == Network::Open {
        rules.push(OPEN_NETWORK.to_owned());
    } else if let Some(ports) = ports_in_use {
        rules.push(LOOPBACK.to_owned());
        for port in ports {
            rules.push(format!("(deny network-outbound (remote ip \"localhost:{port}\"))"));
        }
    }
    for port in policy.network.ports() {
        rules.push(format!("(allow network-outbound (remote ip \"localhost:{port}\"))"));
        rules.push(format!("(allow network-bind network-inbound (local ip \"localhost:{port}\"))"));
    }
    rules
}

/// The ports on which this machine listens, or `None` if they cannot be found out.
pub(super) fn ports_in_use() -> Option<BTreeSet<u16>> {
    // A list that lacks this port is incomplete, or is not in the form that we read.
    let known = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?;
    let output = Process::new(Path::new(NETSTAT), Path::new("/")).args(["-an"]).run().ok()?;
    let mut ports = listening_ports(&output.stdout.text());
    if !output.succeeded() || !ports.remove(&known.local_addr().ok()?.port()) {
        debug!("the ports in use are not known, so the process gets no loopback");
        return None;
    }
    Some(ports)
}

/// The ports of the listening TCP sockets and the bound UDP sockets in the output of `netstat -an`.
fn listening_ports(table: &str) -> BTreeSet<u16> {
    let mut ports = BTreeSet::new();
    for line in table.lines() {
        let columns: Vec<&str> = line.split_whitespace().collect();
        if let [protocol, _, _, local, "*.*", ..] = columns[..]
            && (protocol.starts_with("tcp") || protocol.starts_with("udp"))
            && let Some((_, port)) = local.rsplit_once('.')
            && let Ok(port) = port.parse()
        {
            ports.insert(port);
        }
    }
    ports
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::rules::ProxyRules;

    #[test]
    fn the_ports_in_use_are_read_from_netstat() {
        let table = "\
Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  192.0.2.5.50123        198.51.100.7.443       ESTABLISHED
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp6       0      0  ::1.6379               *.*                    LISTEN
tcp46      0      0  *.8080                 *.*                    LISTEN
udp4       0      0  *.5353                 *.*
udp4       0      0  *.*                    *.*";
        assert_eq!(Vec::from_iter(listening_ports(table)), [5353, 5432, 6379, 8080]);
    }

    #[test]
    fn the_loopback_is_allowed_but_for_the_services_that_are_not_granted() {
        let policy = Policy { network: Network::Ports(vec![5432]), ..Policy::default() };
        let rules = rules(&policy, Some(&BTreeSet::from([5432, 6379])));
        assert_eq!(
            rules[..4],
            [
                LOOPBACK,
                r#"(deny network-outbound (remote ip "localhost:5432"))"#,
                r#"(deny network-outbound (remote ip "localhost:6379"))"#,
                r#"(allow network-outbound (remote ip "localhost:5432"))"#,
            ]
        );
    }

    #[test]
    fn only_an_open_network_leads_to_other_machines() {
        assert!(rules(&Policy::default(), None).is_empty());
        let proxied = Policy { proxy: Some(ProxyRules::default()), ..Policy::default() };
        assert_eq!(rules(&proxied, Some(&BTreeSet::new())), [TLS_SERVICES, LOOPBACK]);
        let open = Policy { network: Network::Open, ..Policy::default() };
        assert_eq!(rules(&open, None), [TLS_SERVICES, OPEN_NETWORK]);
    }
}
