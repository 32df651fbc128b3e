//! Which peer a review takes, and what happens when it does not answer.

use serde_json::{Value, json};

use crate::support::review::*;
use crate::support::*;

const ALL_DONE: &str = "security-lens:done adversarial:done whole-doc:done";

fn with_lead() -> World {
    let world = World::with_plan(&risky());
    world.model("lead", reads("", "coherence", json!([finding(json!({}))])));
    world
}

#[test]
fn one_target_of_another_family_is_fixed_for_the_whole_document() {
    let mut world = with_lead();
    let kin = world.model_with("kin", json!({"family": "LEAD"}), json!({}), quiet());
    let worker = world.model("worker", quiet());
    world.review("").without_peer("`kin` is of the lead's family");
    let (first, second) = (world.model("first", quiet()), world.model("second", quiet()));
    assert_eq!(world.review("").peer_states(), ALL_DONE);
    world.review("--peer kin").without_peer("`kin` is of the lead's family");
    world.review("--no-peer").without_peer("--no-peer");
    let sent = [&kin, &worker, &first, &second].map(|model| model.packets("lens").len());
    assert_eq!(sent, [0, 0, 3, 0]);

    world.set("CROSS_MODEL_PEERS", "other,second");
    assert_eq!(world.review("--dry-run").json["peer"]["route"], "second");
    world.review("--peer first").without_peer("CROSS_MODEL_PEERS");
    world.set("CROSS_MODEL_FIXED_ROUTE", "first");
    world.review("").without_peer("CROSS_MODEL_FIXED_ROUTE");
}

#[test]
fn an_unknown_host_family_skips_the_automatic_pass() {
    let mut world = with_lead();
    world.model("peer", quiet());
    world.model_with("nameless", json!({"family": null}), json!({}), quiet());
    world.line("review docs/plan.md --lead nameless").without_peer("family is unknown");
    world.set("CURSOR_AGENT", "1");
    world.review("").without_peer("family is unknown");
    assert_eq!(world.review("--peer peer").peer_states(), ALL_DONE);
}

#[test]
fn each_client_has_one_route_model_and_effort_and_a_usual_peer() {
    let mut world = with_lead();
    for client in ["claude", "codex", "grok", "cursor-agent"] {
        world.program(&format!("bin/{client}"), "#!/bin/sh\nexit 1\n");
    }
    world.set("PATH", &format!("{}:/usr/bin:/bin", world.path("bin").display()));
    world.write(
        "../state/config.toml",
        "[vendors.routes]\ncodex.model = 'gpt-x'\ncomposer.model = 'composer-x'",
    );
    let peer = |world: &World, options: &str| {
        let peer = &world.line(&format!("review docs/plan.md --dry-run {options}")).json["peer"];
        json!([
            peer["target"],
            peer["route"],
            peer["intermediaries"],
            peer["model"],
            peer["effort"]
        ])
    };
    let codex = json!(["codex", "codex", [], "gpt-x", "high"]);
    assert_eq!(peer(&world, "--lead claude --peer codex"), codex);
    assert_eq!(
        peer(&world, "--lead claude --peer cursor"),
        json!(["cursor", "cursor", [], null, null])
    );
    assert_eq!(
        peer(&world, "--lead claude --peer composer"),
        json!(["composer", "composer", ["cursor"], "composer-x", null])
    );
    assert_eq!(peer(&world, "--lead claude --peer grok")[1], "grok-cli");
    assert_eq!(peer(&world, "--lead grok --peer grok-cursor")[0], json!(null));
    // Being installed does not authorise it.
    assert_eq!(peer(&world, "--lead claude")[0], "lead");
    for client in ["grok", "claude", "codex"] {
        world.register(json!({"id": client, "adapter": {"kind": client}}));
    }
    assert_eq!(peer(&world, "--lead claude"), codex);
    assert_eq!(peer(&world, "--lead codex")[0], "claude");
    assert_eq!(peer(&world, "--lead lead")[0], "grok");
    world.set("CLAUDECODE", "1");
    assert_eq!(peer(&world, "--lead lead"), codex);
    world.set("CROSS_MODEL_PEERS", "grok");
    assert_eq!(peer(&world, "--lead lead --peer grok-cursor")[0], json!(null));
}

#[test]
fn a_peer_that_is_absent_logged_out_or_failing_costs_no_finding_and_has_no_stand_in() {
    let logged_out = say(json!({"error": {"kind": "authentication", "message": "Log in first."}}));
    let crashes = format!("{}; exit 3", say(json!({"findings": [stale()]})));
    for (script, why) in
        [(None, "not on PATH"), (Some(logged_out), "Log in first."), (Some(crashes), "code 3")]
    {
        let (world, started) = (with_lead(), script.is_some());
        let keys = if started { json!({}) } else { json!({"argv": ["no-such-program"]}) };
        world.model_with("peer", json!({}), keys, move |_| script.clone().unwrap());
        let other = world.model("other", quiet());
        let ran = world.review("").complete().says(why);
        assert_eq!((ran.routes(), other.lenses()), ("100 safe_auto apply".into(), String::new()));
        if started {
            assert_eq!(ran.peer_states(), ALL_DONE.replace("done", "failed"));
            assert!(!ran.matches_snapshot().stderr.contains("not run"));
        } else {
            ran.without_peer(why);
        }
        // Another peer is a new review, with an announcement of its own.
        assert_eq!(
            world.review("--peer other").says("to other, route other").peer_states(),
            ALL_DONE
        );
    }
}

#[test]
fn at_the_deadline_the_rest_are_reaped_and_what_has_finished_is_taken() {
    for (variable, secs) in [("CROSS_MODEL_HARD_SECS", "8"), ("CROSS_MODEL_IDLE_SECS", "5")] {
        let mut world = with_lead();
        let mut answers = reads("", "whole-doc", json!([stale()]));
        world.model("peer", move |packet| match packet["lens"] == "adversarial" {
            true => "exec sleep 987".into(),
            false => answers(packet),
        });
        world.set(variable, secs);
        let ran = world.review("").complete().says("adversarial-peer: timeout");
        assert_eq!(ran.peer_states(), "security-lens:done adversarial:timeout whole-doc:done");
        assert_eq!(ran.routes(), "75 manual decision; 100 safe_auto apply");
        assert!(!world.line("jobs list").stderr.contains("running"));
        world.cs(&["validate", ran.text("run_dir")]).complete();
    }
}

#[test]
fn an_interrupted_review_ends_its_peers_jobs() {
    let world = World::with_plan(&risky());
    let (arrived, arrivals) = std::sync::mpsc::channel();
    world.model("lead", |_| "exec sleep 987".into());
    world.model("peer", move |_| {
        arrived.send(()).map_or(String::new(), |()| "exec sleep 987".into())
    });
    let mut review = world
        .start(&["review", "docs/plan.md"])
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    (0..3).for_each(|_| arrivals.recv_timeout(std::time::Duration::from_secs(60)).unwrap());
    world.sh(&format!("kill -INT {}", review.id()));
    review.wait().unwrap();
    assert_eq!(world.line("jobs list").stderr.matches("(it was reaped)").count(), 3);
    world.line("validate 2").is(0, "INTERRUPTED");
}

#[test]
fn an_override_binds_only_after_the_declared_model_was_unavailable_and_only_in_its_family() {
    let check = |fault: &'static str, wanted: &str, target: &str| {
        let mut world = with_lead();
        let peer = world.model_with(
            "peer",
            json!({}),
            json!({"model": "gpt-1"}),
            move |packet: &Value| {
                let fails = packet["model"] == "gpt-1" && !fault.is_empty();
                say(if fails { json!({"error": {"kind": fault}}) } else { json!({"findings": []}) })
            },
        );
        world.set("CROSS_MODEL_MODEL_OVERRIDE", wanted);
        world.set("CROSS_MODEL_MODEL_OVERRIDE_TARGET", target);
        let ran = world.review("").complete();
        let asked = peer.packets("lens").into_iter().filter(|packet| packet["lens"] == "whole-doc");
        (
            asked
                .map(|packet| packet["model"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>()
                .join(" "),
            ran,
        )
    };
    assert_eq!(check("", "gpt-2", "peer").0, "gpt-1");
    assert_eq!(check("authentication", "gpt-2", "peer").0, "gpt-1");
    let (asked, ran) = check("model_unavailable", "gpt-2", "peer");
    assert_eq!((asked, ran.peer_states()), ("gpt-1 gpt-2".into(), ALL_DONE.into()));
    ran.says("or gpt-2, if that is unavailable").matches_snapshot();
    for (wanted, target, why) in [
        ("claude-2", "peer", "family"),
        ("gpt-2", "other", "target"),
        ("elsewhere/gpt-2", "peer", "new recipient"),
    ] {
        let (asked, ran) = check("model_unavailable", wanted, target);
        assert!(
            asked == "gpt-1" && ran.json["notes"][0].as_str().unwrap().contains(why),
            "{}",
            ran.stderr
        );
    }
}
