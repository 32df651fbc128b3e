//! The network of a model's program. It has a loopback of its own, reaches other machines through
//! the sandbox's proxy, and reaches this machine's services only where the user has named them.

use std::collections::BTreeMap;

use countersign_core::adapter::{AdapterConfig, ModelSource};
use countersign_core::{Error, Result};
use countersign_sandbox::{Host, HostLog, Network, Policy, ProxyRules, is_host_pattern};

use crate::adapter::Adapter;
use crate::adapter_context::{AdapterContext, argv};
use crate::call::{CallRequest, Receipt};

/// The keys with which an entry widens or narrows its network.
pub(crate) const KEYS: &[&str] = &["ports", "hosts", "network"];
/// What programs say, in lower case, when they find no server, or look for one without the proxy.
const NO_CONNECTION: [&str; 8] = [
    "connection refused",
    "econnrefused",
    "network is unreachable",
    "enetunreach",
    "name resolution",
    "eai_again",
    "couldn't connect",
    "fetch failed",
];

/// Whether the entry starts a program that gets such a network. A server that only loads a file of
/// weights does not, as we have to reach it.
pub(crate) fn takes_grants(adapter: &dyn Adapter, config: &AdapterConfig) -> bool {
    adapter.program(config).is_some() && adapter.traits(config).model_source != ModelSource::File
}

/// Refuses an allowlist that has something other than hosts in it. `key` is its name in the file.
pub fn check_hosts(key: &str, hosts: &[String]) -> Result<()> {
    match hosts.iter().find(|host| !is_host_pattern(host)) {
        Some(host) => Err(Error::invalid(
            format!("`{key}` has `{host}`, which is no host"),
            "Write each like pypi.org, *.example.com or 10.0.0.7:8080, with no scheme and no path.",
        )),
        None => Ok(()),
    }
}

/// Refuses an entry whose network would be wider than the user's allowlist for all models.
pub(crate) fn check_allowlist(host: &Host, config: &AdapterConfig) -> Result<()> {
    let rules = ProxyRules { hosts: host.model_hosts.clone(), ..ProxyRules::default() };
    if config.network && rules.is_allowlist() {
        return Err(Error::invalid(
            "`network = true` would let the model reach more than your `model_hosts`",
            "Remove one of the two. For a service on this machine, give the adapter `ports`.",
        ));
    }
    Ok(())
}

/// Gives `policy` the network for `request`. The adapter may have opened the network already, or
/// have listed its service's addresses in the proxy's rules.
pub(crate) fn grant(
    context: &AdapterContext,
    request: &CallRequest,
    policy: &mut Policy,
) -> Result<()> {
    let config = &request.model.adapter;
    let mut rules = policy.proxy.take().unwrap_or_default();
    rules.hosts = [&context.host.model_hosts[..], &config.hosts].concat();
    check_allowlist(context.host, config)?;
    // A worker gets what the tests are granted, so that it can run them. An allowlist still holds.
    let of_tests = &request.dirs.policy.network;
    let tests_open_it = *of_tests == Network::Open && !rules.is_allowlist();
    if config.network || tests_open_it || policy.network == Network::Open {
        policy.network = Network::Open;
        return Ok(());
    }
    policy.network = Network::Off.with_ports([&config.ports[..], of_tests.ports()].concat());

    let mut words = argv(config).unwrap_or_default();
    words.extend(config.args.iter().chain(&config.base_url).cloned());
    for (_, value) in context.variables(&config.env)? {
        words.push(value.to_string_lossy().into_owned());
    }
    for word in &words {
        rules.addresses.extend(urls_in(word).map(String::from));
    }
    rules.log = context.host_log.cloned().unwrap_or_default();
    policy.proxy = Some(rules);
    Ok(())
}

/// The URL that `word` is, or that it gives as the value of an option, as in `--base=URL`.
fn urls_in(word: &str) -> impl Iterator<Item = &str> {
    let value =
        word.split_once('=').filter(|(name, _)| !name.contains(' ')).map(|(_, value)| value);
    [word].into_iter().chain(value).map(|text| text.trim_matches(['"', '\'']))
}

/// The hosts that a call reached, and those that it was refused. They go into its transcript too.
pub(crate) fn record_hosts(
    log: &HostLog,
    receipt: &mut Receipt,
) -> (Vec<String>, BTreeMap<String, String>) {
    let hosts = log.hosts();
    let reached: Vec<String> =
        hosts.reached.iter().map(|host| receipt.secrets.redact(host)).collect();
    let mut refused = BTreeMap::new();
    let mut lines = String::new();
    for (host, reason) in &hosts.refused {
        lines += &format!("{host}: {reason}\n");
        refused.insert(receipt.secrets.redact(host), receipt.secrets.redact(reason));
    }
    receipt.log("hosts reached", &reached.join("\n"));
    receipt.log("hosts refused", &lines);
    (reached, refused)
}

/// Adds the way on to the error of a program that could not connect from its own network.
pub(crate) fn explain_failure(mut error: Error, is_behind_proxy: bool) -> Error {
    let message = error.message.to_lowercase();
    if is_behind_proxy && NO_CONNECTION.iter().any(|sign| message.contains(sign)) {
        error.message += "\nA model has a network of its own. For a service on this machine, give \
                          its adapter `ports = [PORT]`; for a program that ignores HTTPS_PROXY, \
                          `network = true`.";
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_names_a_url_only_as_a_whole_or_as_an_option() {
        let names = |word| urls_in(word).any(|url| url == "http://localhost:8080/v1");
        assert!(names("http://localhost:8080/v1") && names("--base=http://localhost:8080/v1"));
        assert!(names("provider.base_url=\"http://localhost:8080/v1\""));
        assert!(!names("never call url=http://localhost:8080/v1"));
    }
}
