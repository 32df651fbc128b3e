//! Each real client reaches a service on another machine through our proxy, and then the user's.

use serde_json::json;

use super::script;
use crate::support::clients::*;
use crate::support::proxy::CompanyProxy;
use crate::support::*;

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn a_client_that_is_kept_to_some_hosts_reaches_its_gateway_through_both_proxies() {
    for (kind, path) in [("claude", ""), ("codex", "/v1"), ("gemini", ""), ("opencode", "/v1")] {
        let server = Server::new(script);
        let proxy = CompanyProxy::to(&server.url);
        let mut world = world_with_clients(&server);
        for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
            world.env.insert(name.into(), proxy.url.clone());
        }
        // Gemini CLI takes only HTTPS for another machine, which the scripted server does not speak.
        let scheme = if kind == "gemini" { "https" } else { "http" };
        let url = format!("{scheme}://gateway.test:8080{path}");
        let adapter = json!({"kind": kind, "model": "m", "base_url": url, "api_key_env": "MOCK_KEY", "hosts": ["pypi.test"]});
        world.register(json!({"id": "w", "family": "w", "adapter": adapter}));
        world.model("s", approves);
        let limit = if kind == "gemini" { "--max-time 40" } else { "" };
        let ran = world.line(&format!("run Fix --worker w --supervisor s {limit}"));
        if kind != "gemini" {
            ran.passed();
        }

        let status = world.line("status").json;
        let call =
            status["calls"].as_array().unwrap().iter().find(|call| call["model"] == "w").unwrap();
        assert!(
            call["hosts_reached"]
                .as_array()
                .is_some_and(|hosts| hosts.contains(&json!("gateway.test:8080"))),
            "{call}"
        );
        assert!(proxy.heads().iter().any(|head| head.contains("gateway.test:8080")), "{kind}");
    }
}
