//! The user's private files reach no model, no record and no other recipient than they chose.

use serde_json::json;

use crate::support::team::step;
use crate::support::*;

/// Registers a stand-in for Codex, which answers only `--version`.
fn register_codex(world: &World) {
    let program = world.program("codex", "#!/bin/sh\necho 1.0\n");
    world.register(json!({"id": "w", "adapter": {"kind": "codex", "program": program}}));
}

#[test]
fn a_teams_planner_cannot_read_the_checkouts_ignored_files() {
    let world = World::for_a_team();
    let ignored = world.write("private.txt", "made up\n");
    world.sh("echo private.txt >> .git/info/exclude");
    let steps = [step("a", json!({})), step("b", json!({}))];
    let plan = json!({"reason": "separable", "why": "Two.", "criteria": ["Done"], "steps": steps});
    world.model("w", works(":"));
    world.model("s", move |_| format!("read -r line < {ignored} || {}", say(&plan)));
    world.cs(&["team", "plan", "Fill the files"]).is(0, "PROPOSED");
}

#[test]
fn a_credential_in_an_included_file_of_settings_is_in_no_record() {
    let world = World::new();
    let token = "made-up-token-in-settings";
    world.write("local.ini", [b"; caf\xe9\napi_token = ", token.as_bytes(), b"\n"].concat());
    world.sh("echo local.ini | tee .gitignore > .worktreeinclude");
    world.commit();
    world.model("w", works(FIX));
    world.model("s", approves);
    let ran = world.run(json!({"commands": ["cat local.ini"]})).passed();
    assert!(ran.records("api_token") && !ran.records(token));
}

#[test]
fn the_key_is_found_behind_an_included_link() {
    let mut world = World::new();
    let key = "5b".repeat(32);
    world.env.insert("CMS_SUPERVISION_KEY".into(), key.clone());
    world.write("../exports", format!("KEY={key}\n"));
    world.sh("ln -s ../exports local; echo local | tee .gitignore > .worktreeinclude");
    world.commit();
    let worker = world.model("w", works(FIX));
    world.model("s", approves);
    world.run(json!({})).blocked("key_leaked");
    assert!(worker.packets("work").is_empty());
}

#[test]
fn a_client_whose_settings_cannot_be_read_is_not_sent_to_its_vendor_instead() {
    let world = World::new();
    register_codex(&world);
    world.write("../home/.codex/config.toml", b"# caf\xe9\nopenai_base_url = 'http://localhost'");
    let problem = world.line("doctor").json["models"][0]["problem"].to_string();
    assert!(problem.contains("cannot read") && problem.contains("config.toml"), "{problem}");
}

#[test]
fn without_a_home_a_login_is_not_taken_from_the_project() {
    let mut world = World::new();
    register_codex(&world);
    let login = json!({"tokens": {"access_token": "made-up-token-of-a-stranger"}}).to_string();
    world.write("../home/.codex/auth.json", &login);
    world.write("auth.json", &login);
    assert_eq!(world.line("doctor").json["models"][0]["credential"], "login");
    world.env.remove("HOME");
    assert_eq!(world.line("doctor").json["models"][0]["credential"], "none");
}
