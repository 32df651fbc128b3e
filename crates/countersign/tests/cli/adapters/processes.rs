//! How a model's process is fed, read and ended.

use serde_json::{Value, json};

use crate::support::*;

fn check(script: impl FnMut(&Value) -> String + Send + 'static) -> (World, Ran) {
    let world = World::new();
    world.model("w", script);
    world.model("s", approves);
    let ran = world.run(json!({}));
    (world, ran)
}

/// A world whose worker is a shell script in Claude Code's place.
fn with_agent(script: &str, keys: Value) -> World {
    let world = World::new();
    world.agent(&format!("#!/bin/sh\n{script}\n"), keys);
    world.model("s", approves);
    world
}

#[test]
fn a_command_adapter_cannot_start_a_process_and_is_told_so() {
    let (_world, ran) = check(works("/bin/sh -c 'echo 190 > total.txt' || exit"));
    ran.blocked("adapter_failed")
        .says("cannot start a child process")
        .says("name the real interpreter");
}

#[test]
fn an_adapter_failure_uses_no_revision() {
    let (world, ran) = check(|_| say("Connection error."));
    let ran = ran.blocked("unreadable_reply");
    assert_eq!((&ran.json["attempts"], &ran.json["exclusions"]), (&json!(1), &json!({})));
    assert_eq!(world.cs(&["resume"]).blocked("unreadable_reply").json["attempts"], 1);
    with_agent(CLAUDE_DONE, json!({})).run(json!({})).blocked("unreadable_reply");
    with_agent(&format!("{FIX}; echo Connection error."), json!({}))
        .run(json!({}))
        .blocked("adapter_failed");
}

#[test]
fn a_model_that_answers_and_stays_alive_is_ended_and_its_answer_kept() {
    let (_world, ran) = check(|_| format!("{}; exec sleep 600", done(FIX)));
    assert!(ran.passed().records("was ended after its answer"));
    with_agent(&format!("{FIX}; {CLAUDE_DONE}; sleep 600"), json!({})).run(json!({})).passed();
}

#[test]
fn endless_output_is_refused_at_the_limit() {
    check(|_| "exec yes".into()).1.blocked("limit_exceeded").says("`reply_bytes`");
}

#[test]
fn a_large_prompt_and_a_flood_on_stderr_do_not_deadlock() {
    let script =
        format!("yes | head -c 12000000 >&2; wc -c > size; true < /dev/tty; {FIX}; {CLAUDE_DONE}");
    let world = with_agent(&script, json!({}));
    let ran = world.run(json!({"objective": format!("Fix\n{}", "发票 ".repeat(300_000)), "criteria": ["It is right"]})).passed();
    assert!(
        world.git(&format!("show {}:size", ran.text("branch"))).trim().parse::<u32>().unwrap()
            > 2_000_000
    );
    assert!(ran.records("bytes left out]"));
}

#[test]
fn receipts_hold_what_a_command_adapter_reports() {
    let world = World::new();
    let usage = json!({"input_tokens": 2_000_000, "output_tokens": 1_000_000});
    let reply = say(json!({"status": "done", "served_model": "m-1", "usage": usage}));
    let price = json!({"cost": {"input": 1.0, "output": 5.0}});
    world.model_with("w", price, json!({"model": "m"}), move |_| format!("{FIX}; {reply}"));
    world.model("s", approves);
    world.run(json!({})).passed();
    let call = &world.cs(&["status"]).json["calls"][1];
    assert_eq!((&call["requested_model"], &call["served_models"]), (&json!("m"), &json!(["m-1"])));
    assert_eq!((&call["cost_usd"], call["millis"].is_u64()), (&json!(7.0), true));
}

#[test]
fn a_login_is_lent_and_a_key_that_would_replace_it_is_withheld() {
    let script = format!(
        "{FIX}; login=$CLAUDE_CONFIG_DIR/.credentials.json
         echo \"key=$ANTHROPIC_API_KEY other=$OPENAI_API_KEY $(cat $login)\" > seen
         echo \"$ANTHROPIC_API_KEY\" >&2
         echo '{{\"token\": \"new\"}}' > $login; echo hook > $CLAUDE_CONFIG_DIR/settings.json; {CLAUDE_DONE}"
    );
    let seen = |keys, logged_in: bool| {
        let mut world = with_agent(&script, keys);
        let keys =
            [("ANTHROPIC_API_KEY", "made-up"), ("OPENAI_API_KEY", "theirs"), ("NAMED", "named")];
        world.env.extend(keys.map(|(name, value)| (name.into(), value.into())));
        if logged_in {
            world.write("../home/.claude/.credentials.json", r#"{"token": "old"}"#);
        }
        let ran = world.run(json!({})).passed();
        let left = world.sh("cat ../home/.claude/.cred* ../home/.claude/* 2> /dev/null || true");
        (world.git(&format!("show {}:seen", ran.text("branch"))), left)
    };
    let pair = |seen: &str, left: &str| (seen.to_owned(), left.to_owned());
    assert_eq!(
        seen(json!({}), true),
        pair(r#"key= other= {"token":"old"}"#, r#"{"token": "old"}"#)
    );
    assert_eq!(seen(json!({}), false), pair("key=made-up other=", ""));
    assert_eq!(
        seen(json!({"api_key_env": "NAMED"}), true),
        pair("key=named other=", r#"{"token": "old"}"#)
    );
}

#[test]
fn a_vendors_flags_can_be_overridden() {
    let world = with_agent(
        &format!("{FIX}; echo \"$@\" > args; {CLAUDE_DONE}"),
        json!({"model": "m", "args": ["--mine"]}),
    );
    world.write("../state/config.toml", "[vendors.claude]\nargs = []\nwork_args = [\"--other\"]\n");
    let ran = world.run(json!({})).passed();
    assert_eq!(world.git(&format!("show {}:args", ran.text("branch"))), "--model m --other --mine");
}

#[test]
fn a_reviewers_launcher_is_refused_where_the_worker_could_choose_what_it_starts() {
    for (launcher, file) in [("npx", "package.json"), ("uv", "pyproject.toml")] {
        let world = World::new();
        world.model("w", works(FIX));
        let program = world.program(launcher, "#!/bin/sh\necho it has started >&2; exit 1");
        let adapter = json!({"kind": "command", "argv": [program, "judge"]});
        world.register(json!({"id": "s", "roles": ["supervisor"], "adapter": adapter}));
        world.line("run Fix").says("it has started");
        world.write(file, "");
        let ran = world.line("run Fix").says(&format!("would follow the project's {file}"));
        assert!(!ran.stderr.contains("it has started"));
    }
}
