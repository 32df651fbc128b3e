//! Streams that break off, fall silent, never end or are interrupted.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::mpsc;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::apis::{KINDS, capable, register, with_auditor};
use crate::support::*;

const PIECE: &str = "data: {\"choices\": [{\"delta\": {\"content\": \"and so on \"}}]}\n\n";

/// The events of a stream in which the model passes the audit.
fn passing_events(heard: &Heard) -> Vec<String> {
    let separator = if heard.path == "/api/chat" { "\n" } else { "\n\n" };
    let stream = heard.spell(capable(heard));
    let events = stream.split_inclusive(separator).filter(|event| !event.contains("[DONE]"));
    events.map(String::from).collect()
}

#[test]
fn a_whole_verdict_in_a_stream_that_lacks_its_last_event_is_an_outage() {
    for kind in KINDS {
        let (world, _server) = with_auditor(kind, |heard| {
            let mut events = passing_events(heard);
            events.pop();
            assert!(events.concat().contains("PASS"));
            Turn::Raw(events.concat())
        });
        world.run(json!({})).blocked("outage").says("broke off");
        world.assert_no_branch();
    }
}

#[test]
fn a_stream_that_is_closed_without_saying_why_the_model_stopped_is_an_outage() {
    for (kind, reason) in [("openai", "finish_reason"), ("anthropic", "stop_reason")] {
        let (world, _server) = with_auditor(kind, move |heard| {
            Turn::Raw(heard.spell(capable(heard)).replace(reason, "other"))
        });
        world.run(json!({})).blocked("outage").says("broke off");
    }
}

#[test]
fn an_error_amid_a_stream_is_named_and_voids_what_came_before() {
    let failed = json!({"status": "failed", "error": {"code": "rate_limit_exceeded"}});
    for (kind, error, code) in [
        ("openai", json!({"error": {"code": 502, "message": "gone"}}), "outage"),
        ("openai", json!({"choices": [{"delta": {}, "finish_reason": "error"}]}), "outage"),
        (
            "openai-responses",
            json!({"type": "response.failed", "response": failed}),
            "rate_limited",
        ),
        ("openai-responses", json!({"type": "error", "code": "insufficient_quota"}), "quota"),
        ("anthropic", json!({"type": "error", "error": {"type": "overloaded_error"}}), "outage"),
        ("google", json!({"error": {"code": 503, "status": "UNAVAILABLE"}}), "outage"),
        ("ollama", json!({"error": "the runner has stopped"}), "outage"),
    ] {
        let (world, _server) = with_auditor(kind, move |heard| {
            let mut events = passing_events(heard);
            let event =
                if kind == "ollama" { format!("{error}\n") } else { format!("data: {error}\n\n") };
            events.insert(events.len() - 1, event);
            Turn::Raw(events.concat())
        });
        world.run(json!({})).blocked(code);
    }
}

#[test]
fn a_server_that_ignores_the_request_for_a_stream_will_do() {
    for kind in KINDS {
        let (world, _server) = with_auditor(kind, |heard| {
            let mut plain = heard.clone();
            plain.body["stream"] = false.into();
            plain.path = plain.path.replace("stream", "");
            let body: Value = plain.spell(capable(heard)).parse().unwrap();
            Turn::Raw(format!("\n{body:#}"))
        });
        world.run(json!({})).passed();
    }
}

/// A project whose supervisor begins a stream for each request, which `go_on` then has.
fn with_open_stream(adapter_keys: Value, go_on: impl Fn(TcpStream) + Send + 'static) -> World {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let world = World::new();
    world.model("w", works(FIX));
    register(
        &world,
        "s",
        "openai",
        &format!("http://{}", listener.local_addr().unwrap()),
        adapter_keys,
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            if head.starts_with("POST /chat") {
                let _ = write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{PIECE}");
                go_on(stream);
            }
        }
    });
    world
}

fn wait_until_closed(mut stream: TcpStream) {
    let _ = stream.read_to_end(&mut Vec::new());
}

#[test]
fn a_silent_stream_is_an_outage_unless_the_calls_time_ends_first() {
    let world = with_open_stream(json!({"idle_secs": 1}), wait_until_closed);
    world.run(json!({})).blocked("outage").says("`idle_secs`");
    let world = with_open_stream(json!({"timeout_secs": 2}), wait_until_closed);
    world.run(json!({})).blocked("timeout");
}

#[test]
fn an_endless_stream_ends_at_the_limit_of_a_reply() {
    let world = with_open_stream(
        json!({}),
        |mut stream| while stream.write_all(PIECE.as_bytes()).is_ok() {},
    );
    world.write("../state/config.toml", "limits.reply_bytes = 20_000");
    world.run(json!({})).blocked("limit_exceeded").says("`reply_bytes`");
}

#[test]
fn an_interrupt_closes_the_stream() {
    let (report, reports) = mpsc::channel();
    let world = with_open_stream(json!({}), move |stream| {
        report.send("open").unwrap();
        wait_until_closed(stream);
        report.send("closed").unwrap();
    });
    let controller =
        world.start(&["run", "Fix"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(reports.recv(), Ok("open"));
    kill_process(Pid::from_child(&controller), Signal::INT).unwrap();
    assert_eq!(reports.recv(), Ok("closed"));
    let printed = controller.wait_with_output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&printed).contains("countersign resume"));
}
