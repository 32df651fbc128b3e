//! What a model's program can reach: not this machine's services, and other hosts only through
//! the proxy.

use serde_json::{Value, json};

use crate::support::proxy::CompanyProxy;
use crate::support::*;

/// A server that answers every request with `hello`, and its port.
fn service() -> (String, u16) {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let address = server.server_addr().to_ip().unwrap();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let _ = request.respond(tiny_http::Response::from_string("hello"));
        }
    });
    (format!("http://{address}"), address.port())
}

/// Runs a task whose worker first runs `script`. Returns what that printed, and the worker's receipt.
fn worker_runs(world: &World, script: &str, adapter: Value, task: Value) -> (String, Value, Ran) {
    world.agent(
        &format!("#!/bin/bash\n{{ {script}; }} > seen.txt 2>&1\n{FIX}; {CLAUDE_DONE}"),
        adapter,
    );
    world.model("s", approves);
    let ran = world.run(task).passed();
    let seen = world.git(&format!("show {}:seen.txt", ran.text("branch")));
    let status = world.line("status").json;
    let call = status["calls"].as_array().unwrap().iter().find(|call| call["model"] == "w");
    (seen, call.unwrap().clone(), ran)
}

#[test]
fn a_worker_reaches_a_service_of_this_machine_only_if_it_is_granted() {
    let (url, port) = service();
    let connect = format!("(: < /dev/tcp/127.0.0.1/{port}) 2> /dev/null && echo yes || echo no");
    for (adapter, task, expected) in [
        (json!({}), json!({}), "no"),
        (json!({"hosts": ["*", "localhost"]}), json!({}), "no"),
        (json!({"ports": [port]}), json!({}), "yes"),
        (json!({"network": true}), json!({}), "yes"),
        (json!({"base_url": url}), json!({}), "yes"),
        (json!({"args": [format!("--gateway={url}/v1")]}), json!({}), "yes"),
        (json!({}), json!({"sandbox": {"ports": [port]}}), "yes"),
        (json!({}), json!({"sandbox": {"network": true}}), "yes"),
        (json!({"hosts": ["pypi.test"]}), json!({"sandbox": {"network": true}}), "no"),
        (json!({}), json!({"objective": format!("Fix it with {url}")}), "no"),
    ] {
        let case = format!("{adapter} {task}");
        assert_eq!(worker_runs(&World::new(), &connect, adapter, task).0, expected, "{case}");
    }
}

#[test]
#[ignore = "needs curl"]
fn the_proxy_leads_to_no_service_of_this_machine_and_takes_only_its_own_password() {
    let (_, port) = service();
    let script = format!(
        "for host in 127.0.0.1 localhost 127.1 '[::ffff:7f00:1]'; do \
           curl -sg --noproxy '' http://$host:{port}/; curl -sSgp --noproxy '' http://$host:{port}/; \
         done; curl -si -x ${{https_proxy#*@}} http://other.test/"
    );
    let (seen, call, ran) = worker_runs(&World::new(), &script, json!({}), json!({}));
    assert!(!seen.contains("hello") && seen.contains("407 Proxy Authentication"), "{seen}");
    assert_eq!(seen.matches("it is this machine").count(), 4, "{seen}");
    assert_eq!(call["hosts_reached"], Value::Null);
    ran.says(&format!(
        "did not reach localhost:{port}: it is this machine; to allow it, give the adapter `ports = [{port}]`"
    ));
}

#[test]
#[ignore = "needs curl, in a loopback-only network namespace"]
fn the_hosts_that_a_worker_reaches_are_recorded_and_go_through_the_users_own_proxy() {
    let proxy = CompanyProxy::to(&service().0);
    let mut world = World::new();
    world.env.insert("ALL_PROXY".into(), proxy.url.clone());
    let script =
        "curl -s http://plain.test/a; curl -sp http://tunnel.test:8443/; env | grep -ci 'p%40ss'";
    let (seen, call, ran) = worker_runs(&world, script, json!({}), json!({}));

    assert_eq!(seen, "hellohello0");
    assert_eq!(call["hosts_reached"], json!(["plain.test:80", "tunnel.test:8443"]));
    ran.says("reached plain.test:80, tunnel.test:8443");
    world.line("report --markdown --out ../report.md");
    assert!(world.read("../report.md").replace('\u{2060}', "").contains("plain.test:80"));
    let heads = proxy.heads();
    assert!(
        heads[0].starts_with("get http://plain.test/a ")
            && heads[1].starts_with("connect tunnel.test:8443 ")
    );
    for head in heads {
        assert!(
            head.contains(CompanyProxy::LOGIN) && head.matches("proxy-authorization").count() == 1,
            "{head}"
        );
    }
}

#[test]
#[ignore = "needs curl, in a loopback-only network namespace"]
fn an_allowlist_lets_through_its_hosts_and_the_models_own_service_and_no_others() {
    let proxy = CompanyProxy::to(&service().0);
    let mut world = World::new();
    world.env.insert("http_proxy".into(), proxy.url.clone());
    world.write("../state/config.toml", "model_hosts = ['*.pypi.test']");
    let adapter = json!({"hosts": ["npm.test:80"], "base_url": "http://gateway.test"});
    let script = "for host in files.pypi.test npm.test npm.test:81 gateway.test paste.test; do curl -s http://$host/; echo; done";
    let (seen, call, _) = worker_runs(&world, script, adapter, json!({}));

    assert_eq!(
        Vec::from_iter(seen.lines().map(|line| line == "hello")),
        [true, true, false, true, false]
    );
    let refused = Vec::from_iter(call["hosts_refused"].as_object().unwrap().keys());
    assert_eq!(refused, ["npm.test:81", "paste.test:80"]);
    assert_eq!(proxy.heads().len(), 3);
}

#[test]
fn an_allowlist_that_is_malformed_or_cannot_be_enforced_is_refused() {
    for (adapter, complaint) in [
        (json!({"hosts": ["https://pypi.org"]}), "which is no host"),
        (json!({"hosts": ["pypi.org"], "network": true}), "more than its `hosts`"),
    ] {
        let world = World::new();
        world.agent("#!/bin/sh", adapter);
        world.line("doctor").failed("invalid_input").says(complaint);
    }
    let world = World::new();
    world.write("../state/config.toml", "model_hosts = ['pypi.org']");
    let models = (world.model("w", works(FIX)), world.model("s", approves));
    world.line("run Fix --no-sandbox").is(1, "BLOCKED").says("cannot keep a model to some `hosts`");
    assert!(models.1.packets("plan").is_empty());
}

#[test]
fn a_program_that_finds_no_server_is_told_how_to_get_one_granted() {
    let (world, (_, port)) = (World::new(), service());
    let adapter = json!({"kind": "command", "argv": ["bash", "-c", format!(": < /dev/tcp/127.0.0.1/{port}")]});
    world.register(json!({"id": "s", "family": "s", "roles": ["supervisor"], "adapter": adapter}));
    world.model("w", works(FIX));
    world.run(json!({})).is(1, "BLOCKED").says("`ports = [PORT]`");
}

#[test]
fn an_adapter_cannot_have_the_whole_network_beside_an_allowlist() {
    let world = World::new();
    world.write("../state/config.toml", "model_hosts = ['pypi.test']");
    world.agent(&format!("#!/bin/sh\n{FIX}; {CLAUDE_DONE}"), json!({"network": true}));
    world.model("s", approves);
    world.line("doctor Fix").is(1, "BLOCKED").says("more than your `model_hosts`");
    world.line("run Fix").says("more than your `model_hosts`");
    world.assert_no_branch();
}

#[test]
#[ignore = "needs curl, in a loopback-only network namespace"]
fn a_host_that_did_not_answer_is_not_called_reached() {
    let (_, call, ran) =
        worker_runs(&World::new(), "curl -s http://gone.test/", json!({}), json!({}));
    assert_eq!(call["hosts_reached"], Value::Null);
    ran.says("did not reach gone.test:80: it is allowed, but the connection failed");
}
