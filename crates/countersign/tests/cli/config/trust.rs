//! A repository grants itself nothing until the user has trusted its settings.

use serde_json::json;

use crate::support::campaign::job;
use crate::support::*;

const WRITES_NOTES: &str = "[sandbox]\nwrite = ['~/notes']\n";

/// A project whose tests pass, and leave a line in `~/notes/log` if they can.
fn with_policy(policy: &str) -> World {
    let world = World::with_tap(190);
    world.write("../home/notes/log", "");
    world.write("tests/notes.sh", "echo ran >> ~/notes/log; true\n");
    set_policy(&world, policy);
    world
}

fn set_policy(world: &World, policy: &str) {
    world.write("countersign.toml", format!("test = 'sh check.sh'\n{policy}"));
    world.commit();
}

fn check(world: &World, options: &str) -> Ran {
    world.check("echo change >> README", &format!("--base HEAD --no-cache {options}"))
}

fn has_written_notes(world: &World) -> bool {
    !world.read("../home/notes/log").is_empty()
}

#[test]
fn each_setting_that_reaches_outside_is_refused_and_shown() {
    let world = with_policy("");
    world.model("w", works(FIX));
    world.model("s", approves);
    let action = "[action]\nname = 'post'\naccount = 'me'\ndry_run = 'true'\ncommand = 'sh post'";
    for (policy, shown) in [
        (WRITES_NOTES, "home/notes"),
        ("sandbox.read = ['~/notes']", "sandbox.read"),
        ("sandbox.env = ['DATABASE_URL']", "DATABASE_URL"),
        ("sandbox.network = true", "sandbox.network = true"),
        ("sandbox.ports = [5432]", "5432"),
        ("sandbox.sockets = ['../service']", "sandbox.sockets"),
        ("setup = 'make deps'", "setup = \"make deps\""),
        ("held_out = ['~/notes']", "held_out"),
        (action, "action.command = \"sh post\""),
    ] {
        set_policy(&world, policy);
        world.cs(&["run", "Fix it"]).failed("untrusted").says(shown).says("`countersign trust`");
        world.line("trust --show").is(0, "UNTRUSTED").says(shown);
    }
    assert!(!has_written_notes(&world));
}

#[test]
fn trust_is_bound_to_the_settings_and_to_the_projects_path() {
    let mut world = with_policy(WRITES_NOTES);
    check(&world, "").failed("untrusted");
    world.line("doctor").blocked("untrusted");
    world.line("trust").is(0, "TRUSTED").says("sandbox.write");
    world.line("doctor").is(0, "READY");
    check(&world, "").is(0, "CLEAN");
    assert!(has_written_notes(&world));

    set_policy(&world, &format!("# A comment\nprotect = ['check.sh']\n{WRITES_NOTES}"));
    check(&world, "").is(0, "CLEAN");
    set_policy(&world, &format!("{WRITES_NOTES}network = true"));
    check(&world, "").failed("untrusted");

    set_policy(&world, WRITES_NOTES);
    world.line("trust --show").is(0, "TRUSTED");
    world.sh("cp -R . ../elsewhere");
    world.line("trust --revoke").is(0, "REVOKED");
    check(&world, "").failed("untrusted");
    world.line("trust").is(0, "TRUSTED");
    world.project = world.path("elsewhere");
    check(&world, "").failed("untrusted");
}

#[test]
fn a_link_that_now_leads_elsewhere_is_another_setting() {
    let world = with_policy("sandbox.read = ['data']");
    world.sh("mkdir ../public; ln -s ../public data");
    world.line("trust").is(0, "TRUSTED");
    world.sh("rm data; ln -s ../home/notes data");
    world.line("trust --show").is(0, "UNTRUSTED").says("home/notes");
}

#[test]
fn the_option_trusts_one_invocation_and_records_nothing() {
    let world = with_policy(WRITES_NOTES);
    check(&world, "--trust").is(0, "CLEAN");
    assert!(has_written_notes(&world));
    check(&world, "").failed("untrusted");
}

#[test]
fn what_uses_none_of_the_settings_is_not_refused() {
    let world = with_policy(WRITES_NOTES);
    check(&world, "--static").is(0, "CLEAN");

    set_policy(&world, "setup = 'false'\n[loop]\nmerge = 'true'");
    let own = world.task(json!({"setup": "true", "sandbox": {"write": ["~/notes"]}}));
    check(&world, &format!("--task {own}")).is(0, "CLEAN");
    assert!(has_written_notes(&world));
}

#[test]
fn a_base_with_other_settings_than_the_disk_is_trusted_by_its_name() {
    let world = with_policy(WRITES_NOTES);
    world.write("countersign.toml", "test = 'sh check.sh'\n");
    world.line("trust").is(0, "NOTHING_TO_TRUST");
    let refused = check(&world, "").failed("untrusted");
    let command = refused.json["error"]["hint"].as_str().unwrap().split('`').nth(1).unwrap();
    world.line(command.strip_prefix("countersign ").unwrap()).is(0, "TRUSTED");
    check(&world, "").finds("flag:policy_changed");
    assert!(has_written_notes(&world));
}

#[test]
fn trust_opens_no_credential_and_no_grant_reaches_the_record_of_trust() {
    let world = with_policy("sandbox.read = ['~/.ssh']");
    world.line("trust").failed("invalid_input").matches_snapshot();
    check(&world, "--trust").failed("invalid_input");

    set_policy(&world, "");
    let state = world.path("state");
    let forge = format!("mkdir -p {0}/trust/forged; true", state.display());
    let task = world.task(json!({"commands": [forge], "sandbox": {"write": [state]}}));
    check(&world, &format!("--task {task}")).is(0, "CLEAN");
    assert!(!state.join("trust/forged").exists());
    let task = world.task(json!({"sandbox": {"write": [state.join("trust")]}}));
    check(&world, &format!("--task {task}")).failed("key_requested");
}

#[test]
fn a_loop_merges_pushes_and_writes_elsewhere_only_with_trust() {
    let world = World::example("backlog");
    let example = world.read("countersign.toml");
    world.write("baseline.json", json!({"_harness": {"lock_file": "~/notes"}}).to_string());
    for (more, command) in [
        ("merge = 'touch ../merged'", "loop cycle"),
        ("branch = 'release'", "loop cycle"),
        ("overseer = '~/notes'", "loop oversee"),
        ("overseer = '.git/hooks/pre-commit'", "loop oversee"),
        ("baseline = 'baseline.json'", "loop cycle"),
    ] {
        world.write("countersign.toml", format!("{example}{more}"));
        world.commit();
        world.line(command).failed("untrusted");
    }
    assert!(!world.path("merged").exists() && !world.path("home/notes").exists());

    world.write("countersign.toml", format!("{example}overseer = '~/notes'"));
    world.commit();
    world.line("trust").is(0, "TRUSTED");
    world.line("loop oversee");
    assert!(world.path("home/notes").exists());
}

#[test]
fn the_stop_hook_tells_the_user_and_tests_the_work_once_they_trust() {
    let world = with_policy(WRITES_NOTES);
    let hook = |event: &str| {
        let call = json!({"session_id": "one", "cwd": world.project, "hook_event_name": event});
        let input = std::fs::File::open(world.write("../call", call.to_string())).unwrap();
        Ran::of(world.start(&["hook", "run"]).stdin(input)).json
    };
    hook("SessionStart");
    world.sh(BREAK);
    let answer = hook("Stop");
    assert_eq!(answer["decision"], json!(null));
    assert!(answer["systemMessage"].as_str().unwrap().contains("`countersign trust`"), "{answer}");
    world.line("trust").is(0, "TRUSTED");
    assert_eq!(hook("Stop")["decision"], "block");
}

#[test]
fn a_campaign_is_refused_at_its_launch_and_the_option_reaches_its_shards() {
    let world = with_policy(WRITES_NOTES);
    world.model("w", works("echo more > more.txt"));
    world.model("s", approves);
    world.write("task.json", json!({"objective": "Add more"}).to_string());
    let supervised = json!({"name": "t", "task": "task.json"});
    world.manifest(&[job("touch ran", 1, json!({})), supervised], json!({}));
    world.batch("").failed("untrusted");
    assert!(!world.project.join("ran").exists());
    assert_eq!(world.batch("--trust").code, 0);
    assert!(has_written_notes(&world));
}
