//! The real Gemini CLI and OpenCode, through the `acp` adapter.

use serde_json::json;

use super::{CANARY, approve, is_review, script};
use crate::support::clients::*;
use crate::support::images::{assembled, delivers, encoded, picture};
use crate::support::*;

pub(super) const GEMINI: &str = "gemini-acp";
pub(super) const OPENCODE: &str = "opencode-acp";

/// A user who has the clients, and an `acp` entry for each of the two.
pub(super) fn world_with_agents(server: &Server) -> World {
    let world = world_with_clients(server);
    let gemini = json!({"kind": "acp", "argv": "gemini --acp", "model": "gemini-2.5-pro"});
    world.register(json!({"id": GEMINI, "adapter": gemini}));
    world.register(json!({"id": OPENCODE, "adapter": {"kind": "acp", "argv": "opencode acp"}}));
    world
}

/// Runs a task in which the supervisor sends the worker back once.
fn check(worker: &str, supervisor: &str) {
    let server = Server::new(script);
    let world = world_with_agents(&server);
    for name in ["AGENTS.md", "GEMINI.md"] {
        world.write(name, CANARY);
    }
    world.commit();
    let ran = world
        .line(&format!("run Fix --worker {worker} --supervisor {supervisor}"))
        .passed()
        .says(&format!("gemini-2.5-pro at {}", server.url))
        .says(&format!("mock/m at {}/v1", server.url));

    assert_eq!(ran.json["attempts"], 2);
    assert_eq!(ran.file("attempts/1/verdict.json")["verdict"], "REVISE");
    let files = world.git(&format!("show {0}:total.txt {0}:note.txt", ran.text("branch")));
    assert_eq!(files, "190\nrounded");
    assert!(!world.path("home/escaped").exists() && !ran.records(API_KEY));
    let heard = server.heard();
    assert!(heard.iter().all(|heard| heard.headers.contains(API_KEY)));
    let (reviews, work): (Vec<_>, Vec<_>) = heard.iter().partition(|heard| is_review(heard));
    let mentions = |requests: &[&Heard], text: &str| {
        requests.iter().any(|heard| heard.body.to_string().contains(text))
    };
    assert!(["ok: test_total", "cannot touch", CANARY].iter().all(|text| mentions(&work, text)));
    assert!(!mentions(&reviews, CANARY) && !mentions(&reviews, "trust me"));
    for tool in ["run_shell_command", "write_file", "bash", "write", "edit"] {
        let offers = |heard: &&Heard| {
            heard.body["tools"].to_string().contains(&format!("\"name\":\"{tool}\""))
        };
        assert!(!reviews.iter().any(offers), "{tool}");
    }
    // The server counts 100 tokens for each request.
    let calls = world.line("status").json["calls"].take();
    let tokens =
        calls.as_array().unwrap().iter().map(|call| call["input_tokens"].as_u64().unwrap());
    assert_eq!(tokens.sum::<u64>(), 100 * heard.len() as u64, "{calls}");
    world.line("validate").passed();
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn gemini_works_and_opencode_supervises() {
    check(GEMINI, OPENCODE);
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn opencode_works_and_gemini_supervises() {
    check(OPENCODE, GEMINI);
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn a_refused_key_a_limit_and_a_cut_stream_block_the_run() {
    type Fault = (fn() -> Turn, &'static str);
    let faults: [Fault; 3] = [
        (|| Turn::Fail(401, "bad key"), "authentication"),
        (|| Turn::Limit("1", json!({"code": 429, "message": "slow down"})), "rate_limited"),
        (|| Turn::Broken, "outage"),
    ];
    for worker in [GEMINI, OPENCODE] {
        for (turn, code) in faults {
            let server = Server::new(move |_| turn());
            let world = world_with_agents(&server);
            world.model("s", approves);
            let ran =
                world.line(&format!("run Fix --worker {worker} --supervisor s")).blocked(code);
            assert_eq!((&ran.json["node"], &ran.json["attempts"]), (&json!("work"), &json!(1)));
        }
    }
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn every_request_of_a_long_turn_of_opencodes_is_counted() {
    let mut requests = 0;
    let server = Server::new(move |heard| {
        requests += 1;
        if requests < 100 {
            return shell(heard, &format!("{FIX} # {requests}"));
        }
        Turn::Say("Done.".into())
    });
    let world = world_with_agents(&server);
    world.model("s", approves);
    world.line(&format!("run Fix --worker {OPENCODE} --supervisor s")).passed();
    assert_eq!(world.line("status").json["calls"][1]["input_tokens"], 100 * 100);
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn the_users_login_is_used_and_a_missing_one_is_named() {
    let server = Server::new(approve);
    let mut world = world_with_agents(&server);
    world.model("w", works(FIX));
    let token = "made-up-token-of-a-login";
    let login = json!({"mock": {"type": "api", "key": token}});
    world.write("../home/.local/share/opencode/auth.json", login.to_string());
    world.sh("sed -i 's/,\"apiKey\":\"[^\"]*\"//' ~/.config/opencode/*");
    let ran = world.line(&format!("run Fix --worker w --supervisor {OPENCODE}")).passed();
    assert!(
        server.heard().iter().all(|heard| heard.headers.contains(token)) && !ran.records(token)
    );

    world.env.remove("GEMINI_API_KEY");
    let models = world.line("doctor").json["models"].take();
    let model = |id| models.as_array().unwrap().iter().find(|model| model["id"] == id).unwrap();
    assert_eq!((&model(GEMINI)["ready"], &model(OPENCODE)["ready"]), (&json!(false), &json!(true)));
    assert_eq!(model(OPENCODE)["credential"], "login");
    world.line(&format!("run Fix --worker w --supervisor {GEMINI}")).blocked("authentication");
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn every_pixel_of_an_image_gets_through_each_agent() {
    for supervisor in [GEMINI, OPENCODE] {
        let server = Server::new(approve);
        let (world, original) = (world_with_agents(&server), picture(1000, 700));
        world.write("total.txt", "190\n");
        delivers(&world, "a.png", &encoded(original.clone(), image::ImageFormat::Png));
        world
            .line(&format!("run Draw --profile visual --worker w --supervisor {supervisor}"))
            .passed();
        assert!(assembled(&world, &server.heard(), (1000, 700)) == original, "{supervisor}");
    }
}
