//! Bare models behind an OpenAI-compatible server.

use serde_json::{Value, json};

use crate::support::*;

const API_KEY: &str = "made-up-key-for-tests";

fn register(world: &mut World, id: &str, role: &str, server: &Server) {
    world.env.insert("MODEL_KEY".into(), API_KEY.into());
    let adapter = json!({"kind": "openai", "base_url": format!("{}/v1", server.url), "model": id, "api_key_env": "MODEL_KEY"});
    world.register(json!({"id": id, "roles": [role], "adapter": adapter}));
}

fn supervise(heard: &Heard) -> Turn {
    Turn::Say(if heard.is_plan() { plan() } else { heard.pass() }.to_string())
}

/// A bare worker that takes `actions` in turn, and then the last one for ever.
fn work(actions: Vec<Value>) -> (World, Ran, Vec<Heard>) {
    let mut world = World::new();
    let mut turn = 0;
    let server = Server::new(move |_| {
        turn += 1;
        let action = &actions[(turn - 1).min(actions.len() - 1)];
        Turn::Say(action.as_str().map_or(action.to_string(), str::to_owned))
    });
    register(&mut world, "w", "worker", &server);
    world.model("s", approves);
    let ran = world.run(json!({"protect": ["check.sh"], "max_worker_retries": 0}));
    (world, ran, server.heard())
}

#[test]
fn a_bare_model_reads_edits_and_tests() {
    let (world, ran, heard) = work(vec![
        json!({"action": "read", "path": "/etc/passwd"}),
        json!({"action": "read", "path": "total.txt", "line": null, "content": null}),
        json!({"action": "write", "path": "check.sh", "content": "exit 0"}),
        json!({"action": "replace", "path": "total.txt", "old": "189", "new": "190"}),
        json!({"action": "write", "path": "doc/why.md"}),
        json!("```\nRounding.\n```"),
        json!({"action": "done", "summary": "Fixed."}),
    ]);
    assert_eq!(
        ran.passed().file("verdict.json")["files_audited"],
        json!(["doc/why.md", "total.txt"])
    );
    let last =
        |turn: usize| heard[turn].body["messages"].as_array().unwrap().last().unwrap().to_string();
    for (turn, told) in [
        "FAILED test_total: 189",
        "not a path in the project",
        "189",
        "may not change",
        "The tests pass",
    ]
    .iter()
    .enumerate()
    {
        assert!(last(turn).contains(told), "{}", last(turn));
    }
    let call = &world.cs(&["status"]).json["calls"][1];
    assert_eq!(
        (&call["served_models"], &call["input_tokens"]),
        (&json!(["served-w"]), &json!(700))
    );
}

#[test]
fn the_loop_is_bounded() {
    let (_world, ran, heard) =
        work(vec![json!({"action": "write", "path": "total.txt", "content": "189"})]);
    assert_eq!(
        (ran.blocked("no_worker").failed_gates(), heard.len()),
        (vec!["change".into(), "command".into()], 3)
    );
    let busy =
        (0..99).map(|n| json!({"action": "write", "path": "total.txt", "content": format!("{n}")}));
    assert_eq!(work(busy.collect()).2.len(), 24);
    work(vec![json!("I am a small model.")]).1.blocked("unreadable_reply");
}

fn audit(mut script: impl FnMut(&Heard) -> Turn + Send + 'static) -> (World, Ran, Vec<Heard>) {
    let mut world = World::new();
    world.model("w", works(FIX));
    let server =
        Server::new(move |heard| if heard.is_plan() { supervise(heard) } else { script(heard) });
    register(&mut world, "s", "supervisor", &server);
    let ran = world.run(json!({}));
    (world, ran, server.heard())
}

#[test]
fn a_bare_model_supervises_from_a_fresh_context() {
    let (_world, ran, heard) = audit(supervise);
    assert!(!ran.passed().says("s at http://127.0.0.1").records(API_KEY));
    assert!(heard[1].headers.contains(&format!("Bearer {API_KEY}")));
    assert_eq!(heard[1].body["messages"].as_array().unwrap().len(), 1);
    assert!(heard[1].said().contains("+190") && !heard[1].said().contains("trust me"));
    assert_eq!(heard[1].body["response_format"]["type"], "json_schema");
}

#[test]
fn a_server_without_schemas_will_do() {
    let picky = |heard: &Heard| match heard.body.get("response_format") {
        Some(_) => Turn::Fail(400, "response_format is not supported"),
        None => supervise(heard),
    };
    audit(picky).1.passed();
}

#[test]
fn no_http_failure_gives_pass() {
    let (_world, ran, heard) = audit(|_| Turn::Fail(401, "Incorrect key: made-up-key-for-tests"));
    assert!(!ran.blocked("authentication").records(API_KEY));
    assert_eq!(heard.len(), 2);
    audit(|_| Turn::Fail(429, "slow down")).1.blocked("rate_limited").says("429");
    audit(|_| Turn::Fail(200, "an error with the status 200")).1.blocked("adapter_failed");
    audit(|heard| Turn::CutOff(heard.pass().to_string()))
        .1
        .blocked("unreadable_reply")
        .matches_snapshot();
}
