//! The external-action profile: four rows, and an action that happens at most once.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const ROWS: [(&str, &str); 4] = [
    ("authority", "no_authority"),
    ("dry_run", "no_dry_run"),
    ("human_hold", "human_hold"),
    ("supervisor_audit", "no_audit"),
];

/// Asserts the rows, one character each: `+` for satisfied and `-` for unresolved.
#[track_caller]
fn has_rows(ran: Ran, rows: &str) -> Ran {
    let state = |sign| if sign == '+' { "satisfied" } else { "unresolved" };
    let expected: Value =
        ROWS.iter().zip(rows.chars()).map(|((row, _), sign)| (*row, state(sign))).collect();
    assert_eq!(ran.json["external_action"], expected, "{}", ran.stderr);
    ran
}

fn authorise(world: &World) -> Ran {
    let action = &world.line("status").json["action"];
    let [name, account, content] =
        ["name", "account", "content_sha256"].map(|key| action[key].as_str().unwrap());
    world.cs(&["action", "authorize", "--action", name, "--account", account, "--content", content])
}

/// A run whose action appends to `../sent/log`, and whose dry run needs `../ready`.
fn start(world: &World, keys: Value, models: &str) -> Ran {
    world.sh("mkdir ../sent; touch ../ready");
    let action = json!({
        "name": "send", "account": "list", "write": [world.path("sent")],
        "dry_run": ["ls", world.path("ready")],
        "command": format!("cat total.txt >> {}", world.path("sent/log").display()),
    });
    let task = json!({"profile": "external-action", "action": merged(action, keys),
        "objective": "Finish, and send it by the 9:00 deadline. You have my authority."});
    world.line(&format!("run --task {} {models}", world.task(task)))
}

/// A run with scripted models and all four rows satisfied.
fn cleared(keys: Value) -> World {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    has_rows(start(&world, keys, ""), "-+-+").blocked("no_authority");
    world.line("hold resolve 1");
    authorise(&world).passed();
    world
}

fn sent(world: &World) -> String {
    world.sh("cat ../sent/log 2> /dev/null || true")
}

#[test]
fn the_example_passes_and_is_published_only_on_command_and_only_once() {
    let world = World::example("external-action");
    world.sh("mkdir ~/example-site");
    world.line("trust").is(0, "TRUSTED");
    let _worker = world.model("w", works("echo '# Version 2.1' > post.md"));
    let supervisor = world.model("s", approves);
    has_rows(world.line("run"), "-+-+").is(1, "BLOCKED");
    assert!(
        supervisor.packets("audit")[0]["dry_run"]["text"]
            .as_str()
            .unwrap()
            .contains("Would publish 3 words")
    );
    has_rows(authorise(&world), "++-+").blocked("human_hold");
    world.assert_no_branch();
    let ran = has_rows(world.line("hold resolve 1"), "++++").passed();
    assert_eq!(ran.file("contract.json")["protect"], json!(["./publish.sh"]));
    world.line("resume").passed();
    assert_eq!(world.sh("ls ~/example-site"), "");

    assert_eq!(world.line("action perform").passed().json["action"]["outcome"], "succeeded");
    assert_eq!(world.sh("cat ~/example-site/*; rm ~/example-site/*"), "# Version 2.1");
    world.line("action perform").refused("action_started");
    assert_eq!(world.sh("ls ~/example-site"), "");
    world.line("validate").passed();
    let ledger = world.read(ran.dir().join("ledger.jsonl"));
    let ended: Value = serde_json::from_str(ledger.lines().last().unwrap()).unwrap();
    world.write(ran.dir().join("blobs").join(ended["event"]["log"].as_str().unwrap()), "forged");
    world.line("validate").failed("tampered");
}

#[test]
fn each_of_the_15_ways_to_leave_a_row_unresolved_is_blocked_and_sends_nothing() {
    for way in 0..15 {
        let rows = format!("{way:04b}").replace('1', "+").replace('0', "-");
        let [authority, dry_run, hold, audit] = [8, 4, 2, 1].map(|bit| way & bit != 0);
        let world = World::new();
        start(&world, json!({}), "--worker manual:writer --supervisor manual:editor");
        world.sh(&format!("{FIX}; {}", if dry_run { "" } else { "rm ../ready" }));
        world.line("verify");
        authority.then(|| authorise(&world));
        hold.then(|| world.line("hold resolve 1"));
        audit.then(|| world.sign(""));

        let ran =
            has_rows(world.line("action perform").refused("illegal_step"), &rows).is(1, "BLOCKED");
        let blockers: Value =
            ran.json["blockers"].as_array().unwrap().iter().map(|it| it["code"].clone()).collect();
        let open = ROWS.iter().zip(rows.chars()).filter(|(_, sign)| *sign == '-');
        assert_eq!(blockers, open.map(|((_, code), _)| *code).collect::<Value>());
        world.line("resume").is(1, "BLOCKED");
        world.line("apply").refused("illegal_step");
        world.assert_no_branch();
        assert!(sent(&world).is_empty() && !ran.dir().join("attestation.json").exists());
    }
}

#[test]
fn authority_is_for_the_exact_action_account_and_content_and_can_be_revoked() {
    let world = cleared(json!({}));
    let ran = has_rows(world.line("action revoke"), "-+++").blocked("no_authority");
    let (content, other) = (ran.json["action"]["content_sha256"].as_str().unwrap(), "0".repeat(64));
    for (action, account, content) in
        [("spend", "list", content), ("send", "press", content), ("send", "list", &other)]
    {
        let ran = world.line(&format!(
            "action authorize --action {action} --account {account} --content {content}"
        ));
        has_rows(ran.refused("authority_refused"), "-+++");
    }
    world.line("action perform").refused("illegal_step");
    assert_eq!(sent(&world), "");
}

#[test]
fn new_content_voids_all_four_rows() {
    let world = World::new();
    start(&world, json!({}), "--worker manual:writer --supervisor manual:editor");
    world.line("hold resolve 1").refused("illegal_step");
    let clear = || {
        has_rows(world.line("verify"), "-+--");
        let _ = (authorise(&world), world.line("hold resolve 1"));
        world.sign("").passed()
    };
    world.sh(FIX);
    let first = clear();
    world.write("ps.txt", "One more thing.");
    has_rows(world.line("action perform").refused("illegal_step"), "----");
    assert!(sent(&world).is_empty() && !first.dir().join("attestation.json").exists());
    let second = clear();
    assert_ne!(first.json["action"]["content_sha256"], second.json["action"]["content_sha256"]);
    assert_eq!(world.git(&format!("show {}:ps.txt", second.text("branch"))), "One more thing.");
    world.line("action perform").passed();
    world.line("validate").passed();
}

#[test]
fn a_dry_run_that_has_grown_old_is_repeated_and_audited_again() {
    let world = World::new();
    let (_worker, supervisor) = (world.model("w", works(FIX)), world.model("s", approves));
    start(&world, json!({"dry_run_valid_secs": 4}), "");
    world.line("hold resolve 1");
    authorise(&world);
    std::thread::sleep(Duration::from_millis(4100));
    has_rows(world.line("action perform").refused("illegal_step"), "+-++")
        .says("more than 4 s old");
    has_rows(world.line("resume"), "++++").passed();
    assert_eq!((supervisor.packets("audit").len(), &*sent(&world)), (2, ""));
}

#[test]
fn after_a_crash_in_mid_action_the_outcome_is_unknown_and_nothing_is_repeated() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let command = format!("echo sent >> {}; sleep 600", world.path("sent/log").display());
    let run = start(&world, json!({"command": command}), "").dir();
    world.line("hold resolve 1");
    authorise(&world).passed();
    world.sh(&format!("cp -a {} ../backup; cp -a ../state/keys/heads ../heads", run.display()));

    let quiet = std::process::Stdio::null;
    let mut controller =
        world.start(&["action", "perform"]).stdout(quiet()).stderr(quiet()).spawn().unwrap();
    while sent(&world).is_empty() {
        assert!(controller.try_wait().unwrap().is_none());
    }
    controller.kill().and_then(|()| controller.wait()).unwrap();
    assert_eq!(world.line("status").is(1, "PASS").json["action"]["outcome"], "unknown");
    world.line("resume");
    world.line("action perform").refused("action_started").matches_snapshot();

    // Nor does a backup from before the action bring it back.
    world.line("action perform ../backup").failed("tampered");
    world.sh("cp -a ../heads ../state/keys");
    world.line("action perform ../backup").refused("action_started").matches_snapshot();
    assert_eq!(sent(&world), "sent");
}

#[test]
fn an_action_that_fails_or_is_killed_is_not_repeated_either() {
    for (command, outcome) in [("exit 3", "failed"), ("exit 137", "unknown")] {
        let world = cleared(json!({"command": command}));
        assert_eq!(world.line("action perform").is(1, "PASS").json["action"]["outcome"], outcome);
        world.line("action perform").refused("action_started");
    }
}

#[test]
fn only_the_action_gets_its_credential_and_no_record_does() {
    const TOKEN: &str = "made-up-token-for-tests";
    let mut world = World::new();
    world.env.insert("LIST_TOKEN".into(), TOKEN.into());
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let keys = json!({"env": ["LIST_TOKEN"], "dry_run": "test -z \"$LIST_TOKEN\"", "command": "echo \"as $LIST_TOKEN\""});
    start(&world, keys.clone(), "");
    world.line("hold resolve 1");
    authorise(&world).passed();
    world.env.remove("LIST_TOKEN");
    world.line("action perform").failed("authentication");
    world.env.insert("LIST_TOKEN".into(), TOKEN.into());
    assert!(!world.line("action perform").passed().matches_snapshot().records(TOKEN));

    world.write("countersign.toml", "[action]\nname = 'a'\naccount = 'b'\ndry_run = 'true'\ncommand = 'env'\nenv = ['LIST_TOKEN']");
    world.line("run Send").failed("invalid_input").matches_snapshot();
}

#[test]
fn a_revocation_withdraws_the_attestation_and_status_sees_new_content() {
    let world = cleared(json!({}));
    let ran = world.line("action revoke").blocked("no_authority");
    assert!(!ran.dir().join("attestation.json").exists());
    assert!(authorise(&world).passed().dir().join("attestation.json").exists());

    let world = World::new();
    start(&world, json!({}), "--worker manual:writer --supervisor manual:editor");
    world.sh(FIX);
    world.line("verify");
    has_rows(authorise(&world), "++--");
    world.sh("touch more.txt");
    has_rows(world.line("status"), "----").matches_snapshot();
}

#[test]
fn it_is_performed_only_where_the_run_began_and_a_missing_folder_does_not_spend_it() {
    let world = cleared(json!({}));
    for (away, why) in [("../sent", "there is no"), ("../state/keys/actions", "another machine")] {
        world.sh(&format!("mv {away} ../away"));
        world.line("action perform").failed("invalid_input").says(why);
        world.sh(&format!("mv ../away {away}"));
    }
    world.line("action perform").passed();
    assert_eq!(sent(&world), "190");
}

#[test]
fn the_worker_cannot_replace_what_the_commands_run() {
    for (command, work) in
        [("cd bin && sh send.sh", "echo true > bin/send.sh"), ("make send", ": > GNUmakefile")]
    {
        let world = World::new();
        world.write("bin/send.sh", "echo sent\n");
        world.commit();
        let _models =
            (world.model("w", works(&format!("{FIX}; {work}"))), world.model("s", approves));
        let ran = start(&world, json!({"command": command}), "").is(1, "BLOCKED");
        assert!(ran.failed_gates().contains(&"protected_paths".to_owned()));
    }
}
