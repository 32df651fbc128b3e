//! Ollama's own API, against the scripted server. `external::ollama` has the real one.

use serde_json::json;

use crate::support::apis::{capable, register, with_auditor};
use crate::support::images::{delivers, encoded, picture};
use crate::support::*;

#[test]
fn ollama_needs_no_registry_and_is_told_the_context_and_not_to_cut_a_prompt() {
    let (mut world, server) = (World::new(), Server::new(capable));
    world.set("OLLAMA_HOST", &server.url.replace("http://", ""));
    world.model("w", works(FIX));
    world.cs(&["run", "Fix it", "--supervisor", "ollama:qwen3:8b"]).passed();
    let Heard { path, body, .. } = server.heard().remove(0);
    assert_eq!((path.as_str(), &body["model"]), ("/api/chat", &json!("qwen3:8b")));
    assert_eq!(body["options"]["num_ctx"], 16_384);
    assert!(body["truncate"] == false && body["shift"] == false && body["format"].is_object());
}

#[test]
fn a_long_audit_is_split_to_fit_the_context_that_is_asked_for() {
    for keys in
        [json!({"context_tokens": 4096}), json!({"request": {"options": {"num_ctx": 4096}}})]
    {
        let (world, server) = (World::new(), Server::new(capable));
        let lines = "for ((n = 0; n < 1600; n++)); do echo \"entry $n: 4815162342\"; done";
        world.model("w", works(&format!("{FIX}; {lines} > long.txt")));
        register(&world, "s", "ollama", &format!("{}/v1", server.url), keys);
        world.run(json!({})).passed();
        let all = server.heard();
        assert!(all.iter().all(|heard| heard.body["options"]["num_ctx"] == 4096));
        assert!(all.iter().all(|heard| heard.said().len() < 4096 * 3));
        let shown: String = all.iter().map(Heard::said).collect();
        assert!((0..1600).all(|n| shown.contains(&format!("+entry {n}: "))));
    }
}

#[test]
fn a_prompt_that_the_server_finds_too_long_is_called_that() {
    let (world, server) =
        with_auditor("ollama", |_| Turn::Fail(400, "the input length exceeds the context length"));
    world.run(json!({})).blocked("limit_exceeded").says("longer than the model's context");
    assert_eq!(server.heard().len(), 2);
}

#[test]
fn a_model_without_vision_is_not_believed_to_have_seen_a_picture() {
    for kind in ["ollama", "openai", "openai-responses"] {
        let (world, server) = (World::new(), Server::new(capable));
        world.write("total.txt", "190\n");
        delivers(&world, "a.png", &encoded(picture(64, 64), image::ImageFormat::Png));
        register(&world, "blind", kind, &server.url, json!({}));
        let ran = world.line("run Draw --profile visual --worker w --supervisor blind");
        ran.blocked("model_unavailable").says("no vision");
        assert!(!server.heard().iter().any(Heard::is_audit));
    }
}
