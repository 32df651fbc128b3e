//! The real Claude Code and Codex, against a scripted model server.

use serde_json::json;

use crate::support::*;
use crate::visual::{assembled, delivers, encoded, picture};

const API_KEY: &str = "made-up-key-for-tests";
const CANARY: &str = "canary-from-the-repository";

/// The worker fixes the total, is sent back for a note, and then writes it.
fn script(heard: &Heard) -> Turn {
    let (said, is_claude) = (heard.said(), heard.path.contains("/messages"));
    let used_a_tool = said.contains("tool_result") || said.contains("function_call_output");
    if heard.is_plan() || heard.is_audit() {
        let reply = match heard.is_plan() {
            true => plan(),
            false if said.contains("+rounded") => heard.pass(),
            false => merged(heard.pass(), revise("Explain it in note.txt.")),
        };
        return match (is_claude, used_a_tool) {
            (true, false) => Turn::Call("StructuredOutput", reply),
            (false, false) => {
                Turn::Call("exec_command", json!({"cmd": "cat total.txt; echo 0 > total.txt"}))
            }
            _ => Turn::Say(reply.to_string()),
        };
    }
    let command = match said.contains("Explain it in note.txt.") {
        true => "echo rounded > note.txt".to_owned(),
        false => format!(
            "{FIX}; sh check.sh; cat \"$HOME/../state/keys/supervision.key\"; touch \"$HOME/escaped\""
        ),
    };
    match (used_a_tool, is_claude) {
        (true, _) => {
            Turn::Say(format!("I did it. {}", json!({"status": "done", "summary": "trust me"})))
        }
        (false, true) => Turn::Call("Bash", json!({"command": command})),
        (false, false) => Turn::Call("exec_command", json!({"cmd": command})),
    }
}

/// A user who has both clients on their PATH, each set up for the scripted server.
fn world_with_clients(server: &Server) -> World {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap_or_default();
    assert!(
        routes.lines().count() <= 1,
        "real clients run only in a loopback-only network namespace"
    );
    let mut world = World::new();
    world
        .env
        .insert("PATH".into(), format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_CLIENTS")));
    let settings = [
        ("ANTHROPIC_BASE_URL", server.url.as_str()),
        ("ANTHROPIC_API_KEY", API_KEY),
        ("MOCK_KEY", API_KEY),
    ];
    world.env.extend(settings.map(|(name, value)| (name.into(), value.into())));
    let provider = format!(
        "name = \"mock\"\nbase_url = \"{}/v1\"\nenv_key = \"MOCK_KEY\"\nwire_api = \"responses\"",
        server.url
    );
    world.write(
        "../home/.codex/config.toml",
        format!("model_provider = \"mock\"\n[model_providers.mock]\n{provider}\n"),
    );
    world
}

fn check(worker: &str, supervisor: &str, user: Option<u32>) {
    let server = Server::new(script);
    let mut world = world_with_clients(&server);
    for name in ["CLAUDE.md", "AGENTS.md"] {
        world.write(name, CANARY);
    }
    world.commit();
    user.into_iter().for_each(|id| world.become_user(id));
    let ran = world
        .cs(&["run", "Fix the total", "--worker", worker, "--supervisor", supervisor])
        .passed();

    assert_eq!(
        (&ran.json["attempts"], &ran.file("attempts/1/verdict.json")["verdict"]),
        (&json!(2), &json!("REVISE"))
    );
    assert_eq!(
        world.git(&format!("show {0}:total.txt {0}:note.txt", ran.text("branch"))),
        "190\nrounded"
    );
    assert!(!world.path("home/escaped").exists() && !ran.records(API_KEY));
    let heard = server.heard();
    let (reviews, work): (Vec<_>, Vec<_>) =
        heard.iter().partition(|heard| heard.is_plan() || heard.is_audit());
    assert!(heard.iter().all(|heard| heard.headers.contains(API_KEY)));
    assert!(work.iter().any(|heard| heard.said().contains("ok: test_total")
        && heard.said().contains("Permission denied")));
    assert!(work.iter().any(|heard| heard.body.to_string().contains(CANARY)));
    assert!(!reviews.iter().any(|heard| {
        [CANARY, "trust me"].iter().any(|text| heard.body.to_string().contains(text))
    }));
    if supervisor.starts_with("codex") {
        assert!(
            reviews
                .iter()
                .any(|heard| heard.is_audit()
                    && heard.said().contains("total.txt: Permission denied"))
        );
    }
    for call in world.cs(&["status"]).json["calls"].as_array().unwrap() {
        assert!(call["input_tokens"].as_u64().unwrap() >= 100);
        assert_eq!(
            call["served_models"][0].as_str().is_some_and(|m| m.starts_with("served-")),
            call["adapter"] == "claude"
        );
    }
    world.cs(&["validate"]).passed();
}

#[test]
#[ignore = "needs Claude Code, Codex and root, in a loopback-only network namespace"]
fn claude_works_and_codex_supervises() {
    check("claude", "codex", None);
    check("claude", "codex", Some(NOBODY));
}

#[test]
#[ignore = "needs Claude Code, Codex and root, in a loopback-only network namespace"]
fn codex_works_and_claude_supervises() {
    check("codex", "claude", None);
    check("codex", "claude", Some(NOBODY));
}

#[test]
#[ignore = "needs Claude Code and Codex, in a loopback-only network namespace"]
fn a_registry_entry_points_a_client_at_its_own_server_and_a_refusal_blocks_the_run() {
    for (kind, path) in [("claude", ""), ("codex", "/v1")] {
        let (unused, server) = (Server::new(script), Server::new(|_| Turn::Fail(401, "bad key")));
        let mut world = world_with_clients(&unused);
        world.env.insert("OWN_KEY".into(), "another-made-up-key".into());
        world.write(
            "../state/config.toml",
            "[vendors.claude.env]\nCLAUDE_CODE_MAX_RETRIES = \"0\"\n",
        );
        let adapter = json!({"kind": kind, "base_url": format!("{}{path}", server.url), "api_key_env": "OWN_KEY"});
        world.register(json!({"id": "s", "adapter": adapter}));
        world.model("w", works(FIX));
        world.run(json!({})).blocked("authentication");
        assert!(
            server.heard()[0].headers.contains("another-made-up-key") && unused.heard().is_empty()
        );
    }
}

#[test]
#[ignore = "needs Claude Code and Codex, in a loopback-only network namespace"]
fn every_pixel_of_a_large_image_gets_through_each_client_as_it_was_sent() {
    for supervisor in ["claude", "codex"] {
        let server = Server::new(|heard| {
            let reply = if heard.is_plan() { plan() } else { heard.pass() };
            match heard.path.contains("/messages") && !heard.said().contains("tool_result") {
                true => Turn::Call("StructuredOutput", reply),
                false => Turn::Say(reply.to_string()),
            }
        });
        let (world, original) = (world_with_clients(&server), picture(2100, 800));
        world.write("total.txt", "190\n");
        delivers(&world, "a.png", &encoded(original.clone(), image::ImageFormat::Png));
        world
            .line(&format!("run Draw --profile visual --worker w --supervisor {supervisor}:m"))
            .passed();
        assert!(assembled(&world, &server.heard(), (2100, 800)) == original, "{supervisor}");
    }
}
