//! The hosted APIs, and the clients that cannot be run here, against stand-ins.

use serde_json::{Value, json};

use crate::support::images::{assembled, delivers, encoded, picture};
use crate::support::*;

const KEY: &str = "made-up-key-for-tests";

fn bare(heard: &Heard) -> Turn {
    Turn::Say(match heard.said() {
        _ if heard.is_plan() => plan().to_string(),
        _ if heard.is_audit() => heard.pass().to_string(),
        said if said.contains("Saved.") => json!({"action": "done", "summary": "ok"}).to_string(),
        _ => json!({"action": "write", "path": "total.txt", "content": "190"}).to_string(),
    })
}

fn with_apis(server: &Server) -> World {
    let mut world = World::new();
    world.env.extend(
        [("ANTHROPIC_API_KEY", KEY), ("GEMINI_API_KEY", "another-made-up-key")]
            .map(|(name, key)| (name.into(), key.into())),
    );
    world.write(
        "../state/config.toml",
        format!("[vendors]\nanthropic.base_url = '{0}'\ngoogle.base_url = '{0}'", server.url),
    );
    world
}

#[test]
fn the_anthropic_and_google_apis_work_and_supervise_each_with_its_own_key() {
    for models in
        ["--worker anthropic:a --supervisor google:g", "--worker google:g --supervisor anthropic:a"]
    {
        let server = Server::new(bare);
        let world = with_apis(&server);
        let ran = world
            .line(&format!("run Fix {models}"))
            .passed()
            .says("served by served-g")
            .says("served by served-a");
        assert!(!ran.records(KEY) && !ran.doubts("family_unknown"));
        assert_eq!(
            ran.json["usage"],
            json!({"input_tokens": 400, "output_tokens": 40, "cost_usd": null})
        );
        for Heard { path, headers, body } in server.heard() {
            let (own, schema) = match path.as_str() {
                "/v1/messages" => {
                    (format!("x-api-key: {KEY}"), &body["output_config"]["format"]["schema"])
                }
                "/v1beta/models/g:streamGenerateContent?alt=sse" => (
                    "x-goog-api-key: another".into(),
                    &body["generationConfig"]["responseJsonSchema"],
                ),
                other => panic!("{other}"),
            };
            assert!(
                headers.contains(&own)
                    && headers.matches("made-up").count() == 1
                    && schema.is_object()
            );
        }
    }
}

#[test]
fn they_get_every_pixel_and_a_reply_that_was_stopped_is_no_verdict() {
    for supervisor in ["anthropic:a", "google:g"] {
        let (server, original) = (Server::new(bare), picture(1700, 300));
        let world = with_apis(&server);
        world.write("total.txt", "190\n");
        delivers(&world, "a.png", &encoded(original.clone(), image::ImageFormat::Png));
        world
            .line(&format!("run Draw --profile visual --worker w --supervisor {supervisor}"))
            .passed();
        assert!(assembled(&world, &server.heard(), (1700, 300)) == original);

        let server = Server::new(|heard| {
            if heard.is_audit() { Turn::CutOff(heard.pass().to_string()) } else { bare(heard) }
        });
        let world = with_apis(&server);
        world.model("w", works(FIX));
        world
            .line(&format!("run Fix --supervisor {supervisor}"))
            .blocked("unreadable_reply")
            .matches_snapshot();
    }
}

#[test]
fn a_vendors_usual_key_goes_to_no_other_address() {
    let server = Server::new(bare);
    let world = with_apis(&server);
    world.model("w", works(FIX));
    world.register(
        json!({"id": "s", "adapter": {"kind": "anthropic", "model": "m", "base_url": server.url}}),
    );
    world.run(json!({})).passed();
    assert!(server.heard().iter().all(|heard| !heard.headers.contains(KEY)));
}

/// Shell that leaves a plan or a PASS for the prompt in `$prompt` in `$reply`.
const REVIEW: &str = r#"
reference=$(echo "$prompt" | grep -o 'command:0:[0-9a-f]*')
case $prompt in
  *"You audit"*) reply='{"verdict": "PASS", "criteria": [{"id": "c1", "met": true, "why": "It is."}], "evidence_refs": ["'$reference'"]}' ;;
  *) reply='{"plan": "Mend it."}' ;;
esac
"#;

#[test]
fn cursor_grok_and_any_other_agent_fill_both_roles() {
    let cursor = format!(
        r#"prompt=$(cat); case "$*" in *--force*) {FIX}; {CLAUDE_DONE}; exit ;; *"--mode ask"*) ;; *) exit 3 ;; esac {REVIEW}
        printf '{{"type": "result", "subtype": "success", "is_error": false, "result": "%s"}}\n' "$(echo "$reply" | sed 's/"/\\"/g')""#
    );
    let grok = format!(
        r#"prompt=$(cat "$2"); case "$*" in *"--deny Write"*) ;; *) {FIX}; echo '{{"text": "Done."}}'; exit ;; esac {REVIEW}
        printf '{{}}\n{{\n"text": "", "structuredOutput": %s\n}}' "$reply""#
    );
    let other = format!(
        r#"prompt=$(cat); echo "$prompt"; case $prompt in *"Work packet"*) {FIX}; exit ;; esac {REVIEW} echo "I say: $reply""#
    );
    for (worker, supervisor) in [("cursor", "grok"), ("grok", "cli"), ("cli", "cursor")] {
        let world = World::new();
        for (kind, script) in [("cursor", &cursor), ("grok", &grok), ("cli", &other)] {
            let program = world.program(kind, &format!("#!/bin/sh\n{script}\n"));
            let key = if kind == "cli" { "argv" } else { "program" };
            world.register(json!({"id": kind, "adapter": {"kind": kind, key: program}}));
        }
        assert!(
            world
                .line(&format!("run Fix --worker {worker} --supervisor {supervisor}"))
                .passed()
                .doubts("model_unverified")
        );
    }
}

#[test]
fn opencode_is_lent_one_providers_login_and_can_plant_none() {
    let world = World::new();
    let logins = |token: &str| json!({"acme": {"type": "oauth", "access": token}, "zenith": {"type": "api", "key": "theirs"}});
    let file = world.write("../home/.local/share/opencode/auth.json", logins("old").to_string());
    let script = format!(
        r#"#!/bin/sh
        {FIX}; login=$XDG_DATA_HOME/opencode/auth.json; cp $login seen
        echo '{{"acme": {{"type": "oauth", "access": "new"}}, "planted": {{"type": "wellknown"}}}}' > $login
        echo '{{"type": "step_finish", "part": {{"reason": "stop"}}}}'"#
    );
    world.agent(&script, json!({"kind": "opencode", "model": "acme/m"}));
    world.model("s", approves);
    let ran = world.run(json!({})).passed();
    assert_eq!(
        world.git(&format!("show {}:seen", ran.text("branch"))),
        r#"{"acme":{"type":"oauth","access":"old"}}"#
    );
    assert_eq!(world.read(file).parse::<Value>().unwrap(), logins("old"));
}

#[test]
fn a_credential_reaches_no_log_no_other_model_and_no_branch() {
    let mut world = World::new();
    let (own, database) = ("made-up-key-of-the-worker", "made-up-database-password");
    world.env.extend([
        ("W".into(), own.into()),
        ("DATABASE_URL".into(), format!("db://me:{database}@here")),
    ]);
    world.model_with("w", json!({}), json!({"api_key_env": "W"}), |packet| {
        let secret = if packet["attempt"] == 1 { "$W" } else { "none$DATABASE_URL" };
        done(&format!("{FIX}; echo $W >&2; echo {secret} > config.txt"))
    });
    let supervisor = world.model("s", approves);
    let ran = world
        .run(json!({"commands": ["echo $DATABASE_URL"], "sandbox": {"env": ["DATABASE_URL"]}}))
        .passed();
    let ran = ran.says("config.txt: a real credential");
    assert_eq!(world.git(&format!("show {}:config.txt", ran.text("branch"))), "none");
    assert!(!ran.records(own) && !ran.records(database));
    assert!(
        supervisor.packets("audit")[0].to_string().contains("db://me:[credential removed]@here")
    );
}

#[test]
fn a_reviewer_searches_no_relative_folder_and_reads_no_login_that_a_variable_has_moved() {
    let mut world = World::new();
    let login = world.write("../data/opencode/auth.json", "{}\n");
    world.env.extend(
        [
            ("LD_LIBRARY_PATH", ":/opt/lib:.".into()),
            ("XDG_DATA_HOME", world.path("data").display().to_string()),
        ]
        .map(|(name, value)| (name.into(), value)),
    );
    world.model("w", works(FIX));
    world.model("s", move |packet| {
        format!("[ $LD_LIBRARY_PATH = /opt/lib ] && ! read < {login} && {}", approves(packet))
    });
    world.run(json!({})).passed();
}

#[test]
fn a_budget_stops_a_bare_model_between_two_requests() {
    let mut step = 0;
    let server = Server::new(move |_| {
        step += 1;
        Turn::Say(
            json!({"action": "write", "path": "total.txt", "content": step.to_string()})
                .to_string(),
        )
    });
    let world = with_apis(&server);
    world.model("s", approves);
    world.line("run Fix --worker google:g --max-tokens 300").blocked("budget_exceeded");
    assert_eq!(server.heard().len(), 3);
}
