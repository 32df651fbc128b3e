//! A fault amid a bare worker's conversation repeats one request, and not the conversation.

use serde_json::json;

use crate::support::apis::{capable, with_worker};
use crate::support::*;

fn rate_limit() -> Turn {
    Turn::Limit("0", json!({"message": "Slow down, made-up-key-for-tests"}))
}

/// The number of messages in each request.
fn lengths(server: &Server) -> Vec<usize> {
    server.heard().iter().map(|heard| heard.body["messages"].as_array().unwrap().len()).collect()
}

/// A worker whose second request meets `faults` before it is answered.
fn with_faults(mut faults: Vec<Turn>) -> (World, Server) {
    with_worker("openai", move |heard| {
        let fault = if heard.said().contains("Saved.") { faults.pop() } else { None };
        fault.unwrap_or_else(|| capable(heard))
    })
}

#[test]
fn each_passing_fault_repeats_only_the_failed_request() {
    let (mut world, server) =
        with_faults(vec![rate_limit(), Turn::Fail(503, "busy"), Turn::Broken]);
    world.set("MODEL_API_KEY", "made-up-key-for-tests");
    world.write("../state/config.toml", "[waiting]\npauses_secs = [1, 1]");
    let ran = world.line("run Fix --max-wait 1m").passed().says("(outage)").says("(rate limited)");
    assert!(!ran.records("made-up-key-for-tests"));
    assert_eq!(lengths(&server), [1, 3, 3, 3, 3]);
    assert_eq!(server.heard()[1].body, server.heard()[4].body);
    let calls = world.line("status").json["calls"].take();
    assert_eq!((calls.as_array().unwrap().len(), &calls[1]["input_tokens"]), (3, &json!(200)));
    world.line("validate").passed();
}

#[test]
fn a_limit_at_every_step_of_a_long_conversation_does_not_end_it() {
    let mut requests = 0;
    let (world, server) = with_worker("openai", move |_| {
        requests += 1;
        let action = match requests {
            _ if requests % 2 == 1 => return rate_limit(),
            24 => json!({"action": "done"}),
            _ => {
                json!({"action": "write", "path": "total.txt", "content": format!("{}", 168 + requests)})
            }
        };
        Turn::Say(action.to_string())
    });
    world.line("run Fix --max-wait 1h").passed();
    assert_eq!(lengths(&server), Vec::from_iter((0..24).map(|request| request / 2 * 2 + 1)));
}

#[test]
fn a_limit_that_never_lifts_is_not_blamed_on_the_longest_wait() {
    let (world, server) = with_faults((0..99).map(|_| rate_limit()).collect());
    let ran = world.line("run Fix --max-wait 1h").blocked("rate_limited").says("passed in vain");
    assert!(!ran.stderr.contains("--max-wait"));
    assert_eq!(lengths(&server), [vec![1], vec![3; 11]].concat());
}

#[test]
fn with_no_waiting_a_lost_reply_is_asked_for_once_more() {
    let (world, server) = with_faults(vec![Turn::Broken]);
    world.run(json!({})).passed();
    assert_eq!(lengths(&server), [1, 3, 3]);
    let (world, server) = with_faults(vec![Turn::Broken, Turn::Broken]);
    world.run(json!({})).blocked("outage");
    assert_eq!(lengths(&server), [1, 3, 3]);
}

#[test]
fn a_halt_is_obeyed_before_a_request_is_repeated() {
    let world = World::new();
    let halt = world.path("state/HALT-ALL");
    let server = Server::new(move |_| {
        std::fs::write(&halt, "").unwrap();
        rate_limit()
    });
    apis::register(&world, "w", "openai", &server.url, json!({}));
    world.model("s", approves);
    world.line("run Fix --max-wait 1h").blocked("halted");
    assert_eq!(server.heard().len(), 1);
}
