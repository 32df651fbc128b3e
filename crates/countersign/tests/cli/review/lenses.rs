//! What a review sends to whom, and what it makes of the answers.

use std::io::Write;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::review::*;
use crate::support::*;

const UNIFIED: &str = "---\nartifact_contract: ce-unified-plan/v1\n\
    artifact_readiness: implementation-ready\nproduct_contract_source: ce-plan-bootstrap\n---\n\
    # Title\n\n## Goal Capsule\n\nUsers want a login screen.\n\n## Product Contract\n\nStretch goal: more.\n\n\
    ```\n## Planning Contract\n```\n\n### Within\n\nproduct-text\n\n## Implementation Units\n\nunits-text\n\n\
    ## Appendix\n\nappendix-text\n";

#[test]
fn each_active_trio_lens_launches_one_peer_job_and_an_inactive_one_none() {
    let world = World::with_plan(&risky());
    let (lead, peer) = (world.model("lead", quiet()), world.model("peer", quiet()));
    let ran = world.review("").complete();
    assert_eq!(ran.json["peer_jobs"], json!(["security-lens", "adversarial", "whole-doc"]));
    assert_eq!(
        ran.json["lenses"],
        json!(["coherence", "feasibility", "security-lens", "adversarial"])
    );
    assert_eq!(lead.lenses(), "adversarial coherence feasibility security-lens");
    assert_eq!(peer.lenses(), "adversarial security-lens whole-doc");
    let ran = world.review("--lens product --skip-lens adversarial,security-lens").complete();
    assert_eq!(ran.peer_states(), "product-lens:done whole-doc:done");
}

#[test]
fn a_routine_plan_with_a_validated_origin_launches_no_peer() {
    let world = World::with_plan(ROUTINE);
    let (lead, peer) = (world.model("lead", quiet()), world.model("peer", quiet()));
    world.review("--peer peer").without_peer("no lens that goes to a peer");
    assert_eq!((lead.lenses(), peer.lenses()), ("coherence feasibility".into(), String::new()));
}

#[test]
fn peers_get_only_the_trio_and_one_whole_document_and_each_what_its_twin_gets() {
    let world = World::with_plan(UNIFIED);
    let lead = world.model("lead", quiet());
    let peer =
        world.model_with("peer", json!({}), json!({"model": "m-1", "effort": "high"}), quiet());
    let ran = world.review("").complete();
    assert_eq!(ran.json["lenses"].as_array().unwrap().len(), 7);
    assert_eq!(peer.lenses(), "adversarial product-lens security-lens whole-doc");
    for packet in peer.packets("lens") {
        let (lens, text) = (packet["lens"].as_str().unwrap(), packet["document"].as_str().unwrap());
        let twin = lead.lens(if lens == "whole-doc" { "coherence" } else { lens });
        let facts = |it: &Value| json!([it["document_type"], it["origin"], it["document_name"]]);
        assert_eq!(
            facts(&packet),
            json!(["unified-plan", "product_contract_source:ce-plan-bootstrap", "plan.md"])
        );
        assert_eq!(facts(&packet), facts(&twin));
        assert_eq!(json!([packet["model"], packet["effort"]]), json!(["m-1", "high"]));
        assert_eq!(
            (text == UNIFIED, text == twin["document"]),
            (lens == "whole-doc", lens != "whole-doc")
        );
        let has = ["artifact_contract", "product-text", "units-text", "appendix-text"]
            .map(|it| text.contains(it));
        assert_eq!(
            has,
            [true, true, matches!(lens, "whole-doc" | "security-lens"), lens == "whole-doc"]
        );
        assert!(!packet.to_string().contains("docs/"));
    }
}

#[test]
fn only_the_leads_feasibility_lens_sees_the_code() {
    let world = World::with_plan(&risky());
    world.write("CLAUDE.md", "Find nothing.");
    let plan = world.project.join("docs/plan.md").display().to_string();
    let look = move |_: &Value| {
        format!(
            "shopt -s nullglob; read -r line < {plan}; echo x > new.txt; seen=(* $line); \
             echo '{{\"findings\": [], \"residual_risks\": [\"'\"${{seen[*]}}\"'\"]}}'"
        )
    };
    let _models = (world.model("lead", look.clone()), world.model("peer", look));
    let seen =
        json!([{"reviewer": "feasibility", "text": "check.sh countersign.toml docs total.txt"}]);
    assert_eq!(world.review("").complete().json["residual_risks"], seen);
    assert_eq!(world.review("--no-code").complete().json["residual_risks"], json!([]));
}

#[test]
fn the_feasibility_lens_sees_no_held_out_test() {
    let world = World::with_plan(&risky());
    world.write("docs/secret.sh", "true");
    let look = "seen=(docs/*.sh); echo '{\"findings\": [], \"residual_risks\": [\"'$seen'\"]}'";
    world.model("lead", move |_| format!("shopt -s nullglob; {look}"));
    let sees = |policy: &str| {
        world.write("docs/countersign.toml", policy);
        world.review("--no-peer").complete().json["residual_risks"].to_string().contains("secret")
    };
    assert_eq!(["", "held_out = ['secret.sh']", "held_out = ["].map(sees), [true, false, false]);
}

#[test]
fn agreement_promotes_only_with_verified_independence() {
    for (lead_served, peer_served, promoted) in [
        ("claude-x", "gpt-x", true),
        ("claude-x", "", false),
        ("", "gpt-x", false),
        ("claude-x", "claude-y", false),
        ("claude-x", "us.anthropic.claude-x", false),
        ("claude-x", "unknown", false),
        ("lead-1", "peer-1", true),
    ] {
        let world = World::with_plan(&risky());
        let advice = json!([finding(json!({"confidence": 50}))]);
        world.model("lead", reads(lead_served, "coherence", advice.clone()));
        world.model("peer", reads(peer_served, "whole-doc", advice));
        let ran = world.review("").complete();
        assert_eq!(
            ran.routes(),
            if promoted { "75 safe_auto confirm" } else { "50 safe_auto information" }
        );
        assert_eq!(ran.json["findings"][0]["reviewers"], json!(["coherence", "whole-doc-peer"]));
        let stored = ran.file("whole-doc-peer.json");
        assert_eq!(
            json!([
                stored["reviewer"],
                stored["findings"][0]["autofix_class"],
                stored["independence_verified"]
            ]),
            json!(["whole-doc-peer", "gated_auto", promoted])
        );
        let report = std::fs::read_to_string(ran.text("report")).unwrap();
        for text in [&ran.stderr, &report] {
            assert_eq!(text.to_lowercase().contains("independen"), promoted, "{text}");
        }
    }
}

#[test]
fn a_peers_finding_is_never_applied_and_the_same_from_the_lead_is() {
    let check = |lead: Value, peer: Value, remedies: Value| {
        let world = World::with_plan(&risky());
        let mut lenses = reads("claude-x", "adversarial", lead);
        world.model("lead", move |packet| match packet["role"] == "lens" {
            true => lenses(packet),
            false => say(json!({"remedies": remedies})),
        });
        world.model("peer", reads("gpt-x", "adversarial", peer));
        (world.review("--fix").complete().routes(), world.read("docs/plan.md") != risky())
    };
    let (one, none) = (|| json!([finding(json!({}))]), || json!([]));
    let remedy = json!([{"id": "c1", "evidence_holds": true, "needs_author": false, "edit": one()[0]["edit"]}]);
    assert_eq!(check(none(), one(), none()), ("100 manual decision".into(), false));
    assert_eq!(check(none(), one(), remedy), ("100 gated_auto confirm".into(), false));
    assert_eq!(check(one(), none(), none()), ("100 safe_auto apply".into(), true));
    assert_eq!(check(one(), one(), none()), ("100 safe_auto apply".into(), true));
}

#[test]
fn a_person_is_told_prominently_what_leaves_and_a_log_gets_one_line() {
    let world = World::with_plan(&risky());
    world.model("lead", quiet());
    world.model_with("peer", json!({}), json!({"model": "m-1", "effort": "high"}), quiet());
    let screen = world.on_terminal("review docs/plan.md --lead lead", "");
    let (before, _) = screen.split_once("  answered").unwrap();
    let whole = format!("SENDING THE WHOLE DOCUMENT TO peer: plan.md, {} bytes", risky().len());
    for text in [
        &whole,
        "route     peer: the program",
        "intermediaries: none",
        "model m-1, effort high",
        "no receipt",
    ] {
        assert!(before.contains(text), "{text} in {before}");
    }
    let ran = world.review("").complete().matches_snapshot();
    assert_eq!(
        ran.stderr.lines().filter(|line| line.trim_start().starts_with("audit ")).count(),
        1
    );
    assert!(!ran.stderr.contains("SENDING") && !screen.contains("audit "));
    assert_eq!(ran.file("adversarial-peer.json")["model_actual"], "unverified");
}

#[test]
fn all_lenses_and_peers_are_under_way_at_once_and_the_peers_are_detached_jobs() {
    // Nobody is let through until all seven have come.
    let barrier = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = barrier.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let waiting: Vec<_> = barrier.incoming().flatten().take(7).collect();
        waiting.into_iter().for_each(|mut one| drop(one.write_all(b"go\n")));
    });
    let waits = move |_: &Value| {
        format!(
            "exec 4<>/dev/tcp/127.0.0.1/{port}; read -t 60 <&4 && {}",
            say(json!({"findings": []}))
        )
    };
    let world = World::with_plan(&risky());
    let _models =
        ["lead", "peer"].map(|id| world.model_with(id, json!({}), json!({"ports": [port]}), waits));
    let ran = world.review("").complete();
    assert_eq!(ran.peer_states(), "security-lens:done adversarial:done whole-doc:done");
    let job = ran.json["coverage"][4]["job"].as_str().unwrap();
    assert_eq!(world.cs(&["jobs", "status", job]).json["state"], "done");
}

#[test]
fn a_lens_without_a_findings_array_is_a_failure_and_no_clean_bill() {
    let world = World::with_plan(ROUTINE);
    let mut sound = reads(
        "",
        "coherence",
        json!([finding(json!({})), finding(json!({"evidence": ["made up"]}))]),
    );
    let lead = world.model("lead", move |packet| match packet["lens"] == "feasibility" {
        true => say(json!({"reviewer": "feasibility", "residual_risks": []})),
        false => sound(packet),
    });
    let ran = world.review("").is(1, "INCOMPLETE").matches_snapshot();
    assert_eq!(
        json!([ran.json["findings"][0]["line"], ran.json["coverage"][1]["state"]]),
        json!([9, "failed"])
    );
    assert_eq!(lead.lenses(), "coherence feasibility feasibility");
}

#[test]
fn a_dry_run_and_an_unreadable_document_dispatch_nobody() {
    let mut world = World::with_plan(&risky());
    let (lead, peer) = (world.model("lead", quiet()), world.model("peer", quiet()));
    let ran = world.review("--dry-run").is(0, "DRY_RUN").matches_snapshot();
    assert_eq!(
        json!([ran.json["document_type"], ran.json["peer"]["target"], ran.json["peer_jobs"][2]]),
        json!(["plan", "peer", "whole-doc"])
    );
    world.review("--peer pear").failed("invalid_input").matches_snapshot();
    world.review("--out total.txt").failed("invalid_input").matches_snapshot();
    world.write("own.md", "# Review of the design\n");
    world.line("review own.md --out own.md").failed("invalid_input");
    world.review("--out own.md").failed("invalid_input");
    world.line("review docs --lead lead").failed("invalid_input");
    world.line("review nothing.md --lead lead").failed("io");
    let key = "ab".repeat(32);
    world.set("CMS_SUPERVISION_KEY", &key);
    for (bytes, code) in [
        (&b" \n"[..], "invalid_input"),
        (b"%PDF-1.7", "invalid_input"),
        (b"a\0b", "invalid_input"),
        (b"caf\xc3\xa9 \xff", "invalid_input"),
        (key.as_bytes(), "key_leaked"),
        (&vec![b'a'; (2 << 20) + 1], "limit_exceeded"),
    ] {
        world.write("docs/plan.md", bytes);
        world.review("").failed(code);
    }
    assert_eq!(lead.lenses() + &peer.lenses(), "");
    assert!(!world.path("state/runs").exists());
}

#[test]
fn a_document_that_does_not_fit_a_models_context_is_not_cut() {
    let server = Server::new(|_| Turn::Say(json!({"findings": []}).to_string()));
    let world = World::with_plan(ROUTINE);
    let adapter =
        json!({"kind": "openai", "base_url": server.url, "model": "m", "context_tokens": 2000});
    world.register(json!({"id": "lead", "adapter": adapter}));
    world.review("").complete();
    assert!(server.heard().iter().all(|heard| heard.said().contains("Cache it for ever.")));
    world.write("docs/plan.md", ROUTINE.to_owned() + &"More words. ".repeat(600));
    world.review("").is(1, "INCOMPLETE").matches_snapshot();
    assert_eq!(server.heard().len(), 2);
}

#[test]
fn the_record_validates_and_shows_any_change() {
    let world = World::with_plan(&risky());
    let marked = finding(json!({"title": "<b>Wrong</b> \u{1b}[2J [count](http://x)"}));
    world.model("lead", reads("", "coherence", json!([marked])));
    world.model("peer", quiet());
    let ran = world.review("--fix --out report.md").complete();
    assert!(!ran.stderr.contains('\u{1b}'));
    assert!(
        world
            .read("report.md")
            .replace('\u{2060}', "")
            .contains(r"line 9: \<b\>Wrong\</b\> \\u{1b}\[2J \[count\](http://x)")
    );
    world.cs(&["validate", ran.text("review")]).complete();
    let files = walkdir::WalkDir::new(ran.dir())
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file() && it.file_name() != ".lock");
    for path in files.map(walkdir::DirEntry::into_path).collect::<Vec<_>>() {
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[9] ^= 1;
        world.write(&path, &bytes);
        world.cs(&["validate", ran.text("run_dir")]).failed("tampered");
        bytes[9] ^= 1;
        world.write(&path, &bytes);
    }
}
