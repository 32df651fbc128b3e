//! What is asked of each chat API, and how each way in which a model stops is reported.

use serde_json::{Value, json};

use crate::support::apis::{KINDS, capable, register, with_auditor, with_worker};
use crate::support::images::{assembled, delivers, encoded, picture};
use crate::support::*;

#[test]
fn each_api_works_and_supervises_over_a_stream_or_without_one() {
    for kind in KINDS {
        for is_streamed in [true, false] {
            let (world, server) = (World::new(), Server::new(capable));
            let keys = if is_streamed { json!({}) } else { json!({"request": {"stream": false}}) };
            register(&world, "w", kind, &server.url, keys.clone());
            register(&world, "s", kind, &server.url, keys);
            let ran = world.run(json!({})).passed().says("served by served-s");
            let usage = json!({"input_tokens": 400, "output_tokens": 40, "cost_usd": null});
            assert_eq!(ran.json["usage"], usage, "{kind}");
            for heard in server.heard() {
                let asks_for_stream = heard.body["stream"] == true || heard.path.contains("stream");
                assert_eq!(asks_for_stream, is_streamed, "{kind}");
            }
        }
    }
}

#[test]
fn the_responses_api_needs_no_registry_gets_a_schema_and_stores_nothing() {
    let (mut world, server) = (World::new(), Server::new(capable));
    world.set("OPENAI_API_KEY", "made-up-key-for-tests");
    world.write(
        "../state/config.toml",
        format!("vendors.openai-responses.base_url = '{}/v1'", server.url),
    );
    world.model("w", works(FIX));
    world.line("run Fix --supervisor openai-responses:m").passed();
    let Heard { path, headers, body } = server.heard().pop().unwrap();
    assert!(path == "/v1/responses" && headers.contains("Bearer made-up-key-for-tests"));
    assert_eq!(
        (&body["store"], &body["text"]["format"]["type"]),
        (&json!(false), &json!("json_schema"))
    );
}

#[test]
fn a_model_that_is_only_on_the_responses_api_is_found_there() {
    for (status, why) in [
        (404, "This is not a chat model"),
        (400, "This model is only supported in v1/responses and not in v1/chat/completions."),
    ] {
        let (world, server) = with_worker("openai", move |heard| {
            if heard.path == "/responses" { capable(heard) } else { Turn::Fail(status, why) }
        });
        world.run(json!({})).passed();
        let paths: Vec<String> = server.heard().into_iter().map(|heard| heard.path).collect();
        assert_eq!(paths, ["/chat/completions", "/responses", "/responses"]);
    }
    let (world, _server) = with_auditor("openai", |_| Turn::Fail(404, "no such model"));
    world.run(json!({})).blocked("model_unavailable").says("/chat/completions answered 404");
}

#[test]
fn the_responses_api_and_ollama_get_every_pixel() {
    for kind in ["openai-responses", "ollama"] {
        let (world, server, original) = (World::new(), Server::new(capable), picture(1700, 300));
        world.write("total.txt", "190\n");
        delivers(&world, "a.png", &encoded(original.clone(), image::ImageFormat::Png));
        register(&world, "eye", kind, &server.url, json!({}));
        world.line("run Draw --profile visual --worker w --supervisor eye").passed();
        assert!(assembled(&world, &server.heard(), (1700, 300)) == original);
    }
}

#[test]
fn a_reply_at_its_limit_of_tokens_is_called_that_in_both_roles() {
    for kind in KINDS {
        let (world, _server) = with_auditor(kind, |heard| Turn::CutOff(heard.pass().to_string()));
        world.run(json!({})).blocked("unreadable_reply").says("its limit of tokens");
        let (world, _server) = with_worker(kind, |_| Turn::CutOff(r#"{"action": "done"}"#.into()));
        world.run(json!({})).blocked("unreadable_reply").says("its limit of tokens");
    }
}

#[test]
fn a_file_that_was_cut_off_is_not_saved_and_uses_no_revision() {
    let (world, server) = with_worker("anthropic", |heard| {
        let last = heard.body["messages"].as_array().unwrap().last().unwrap().to_string();
        if last.contains("Write the whole new") {
            Turn::CutOff("```\n190\n```".into())
        } else {
            Turn::Say(json!({"action": "write", "path": "total.txt"}).to_string())
        }
    });
    let ran = world.run(json!({})).blocked("unreadable_reply").says("`request.max_tokens`");
    assert_eq!(ran.json["attempts"], 1);
    assert!(server.heard()[2].said().contains("Nothing was saved: the reply reached its limit"));
}

#[test]
fn a_refusal_is_called_that_in_both_roles() {
    for kind in ["openai", "openai-responses", "anthropic", "google"] {
        let (world, _server) = with_auditor(kind, |heard| Turn::Refuse(heard.pass().to_string()));
        world.run(json!({})).blocked("unreadable_reply").says(" refused ");
        let (world, server) = with_worker(kind, |_| Turn::Refuse("I cannot help.".into()));
        world.run(json!({})).blocked("unreadable_reply").says(" refused ");
        assert_eq!(server.heard().len(), 2, "{kind}");
    }
}

#[test]
fn anthropic_is_asked_to_cache_a_conversation_and_not_a_single_question() {
    let (world, server) = (World::new(), Server::new(capable));
    register(&world, "w", "anthropic", &server.url, json!({}));
    register(&world, "s", "anthropic", &server.url, json!({}));
    world.run(json!({})).passed();
    let is_marked = |message: &Value| message["content"][0]["cache_control"]["type"] == "ephemeral";
    let marks =
        |heard: &Heard| heard.body["messages"].as_array().unwrap().iter().map(is_marked).collect();
    let marks: Vec<Vec<bool>> = server.heard().iter().map(marks).collect();
    assert_eq!(marks, [vec![false], vec![true], vec![true, false, true], vec![false]]);
}

#[test]
fn a_server_that_refuses_a_stream_or_a_cache_is_asked_without_it() {
    for (kind, field, why) in [
        ("openai", "stream_options", "Unrecognized request argument: stream_options"),
        (
            "openai-responses",
            "\"stream\"",
            "Your organization must be verified to stream this model.",
        ),
        ("anthropic", "cache_control", "cache_control: Extra inputs are not permitted"),
    ] {
        let (world, server) = with_worker(kind, move |heard| {
            if heard.body.to_string().contains(field) {
                Turn::Fail(400, why)
            } else {
                capable(heard)
            }
        });
        world.run(json!({})).passed();
        assert_eq!(server.heard().len(), 3, "{kind}");
    }
}

#[test]
fn a_spend_limit_is_a_quota_and_is_not_waited_for() {
    let (world, server) = with_worker("anthropic", |_| {
        let details = json!({"error_code": "enforced_spend_limit_reached"});
        Turn::Limit("", json!({"type": "rate_limit_error", "details": details}))
    });
    world.line("run Fix --max-wait 1h").blocked("quota");
    assert_eq!(server.heard().len(), 1);
}
