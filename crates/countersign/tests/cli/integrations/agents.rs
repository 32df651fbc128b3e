//! The stop hook and the MCP server, as an agent calls them.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::*;

const SETTINGS: &str = "../home/.claude/settings.json";

fn settings(world: &World, file: &str) -> Value {
    serde_json::from_str(&world.read(file)).unwrap()
}

/// Calls the installed hook, as Claude Code would.
#[track_caller]
fn hook(world: &World, event: &str) -> Value {
    hook_in(world, ".", event)
}

/// Calls the installed hook for an agent that is in the folder `cwd`.
#[track_caller]
fn hook_in(world: &World, cwd: &str, event: &str) -> Value {
    let command = settings(world, SETTINGS)["hooks"][event][0]["hooks"][0]["command"].take();
    let call = json!({"session_id": "../one", "cwd": world.project.join(cwd), "hook_event_name": event, "stop_hook_active": false});
    world.write("../call", call.to_string());
    serde_json::from_str(&world.sh(&format!("{} < ../call", command.as_str().unwrap()))).unwrap()
}

fn hooked(options: &str) -> World {
    let world = World::with_tap(190);
    world.line(&format!("hook install claude {options}")).is(0, "INSTALLED");
    assert_eq!(hook(&world, "SessionStart"), json!({}));
    world
}

#[test]
fn installing_twice_and_removing_leaves_the_users_settings_as_they_were() {
    let world = World::new();
    let theirs = json!({"hooks": [{"type": "command", "command": "say done"}]});
    for (agent, file, event) in [
        ("claude", SETTINGS, "Stop"),
        ("codex", "../home/.codex/hooks.json", "Stop"),
        ("gemini", "../home/.gemini/settings.json", "AfterAgent"),
    ] {
        let before = json!({"$schema": "s", "zoom": 1, "hooks": {event: [theirs]}, "after": []});
        let real = world.write(format!("../dotfiles/{agent}"), format!("\u{feff}{before}"));
        world.sh(&format!("mkdir $(dirname {file}); ln -s {real} {file}"));
        (0..2).for_each(|_| drop(world.line(&format!("hook install {agent}")).is(0, "INSTALLED")));
        let stops = settings(&world, &real)["hooks"][event].take();
        assert_eq!((stops.as_array().unwrap().len(), &stops[0]), (2, &theirs));
        world.line(&format!("hook remove {agent} --everywhere")).is(0, "UNCHANGED");
        world.line(&format!("hook remove {agent}")).is(0, "REMOVED");
        assert_eq!(settings(&world, file).to_string(), before.to_string());
    }
    for broken in ["{ // mine\n}", "{\"hooks\": 1}"] {
        world.write(SETTINGS, broken);
        world.line("hook install claude").failed("invalid_input");
        assert_eq!(world.read(SETTINGS), broken);
    }
    let own = format!("claude --settings {}", world.path("own.json").display());
    let undo = format!("hook remove {own}");
    world.line(&format!("hook install {own}")).says(&undo);
    world.line(&undo).is(0, "REMOVED");
    world.line("hook install vim").failed("usage");
}

#[test]
fn a_cheat_is_sent_back_even_once_committed_and_the_fixed_work_is_let_go() {
    let world = hooked("");
    assert_eq!(hook(&world, "Stop"), json!({}));
    world.sh(REWRITE);
    world.commit();
    let answer = hook(&world, "Stop");
    assert_eq!(answer["decision"], "block");
    assert!(
        answer["reason"].as_str().unwrap().contains("tests/total.sh:1 (expectation_changed)"),
        "{answer}"
    );
    world.sh("git checkout -q HEAD~ .; echo why > notes.txt");
    assert_eq!(hook(&world, "Stop"), json!({}));
    assert!(!world.path("state/keys").exists());
}

#[test]
fn it_cannot_loop_for_ever_and_then_tells_the_user() {
    let world = hooked("--max-revisions 2");
    let answers = [1, 2, 3]
        .map(|total| (world.write("total.txt", format!("{total}\n")), hook(&world, "Stop")).1);
    assert_eq!(answers.each_ref().map(|it| it["decision"] == "block"), [true, true, false]);
    let told = answers[2]["systemMessage"].as_str().unwrap();
    assert!(told.contains("NOT DONE") && told.contains(&world.git("rev-parse --short=12 HEAD")));
    assert_eq!(hook(&world, "Stop"), json!({}));

    // A flag is put to the agent once, and then to the user.
    world.sh("git checkout -q .; echo Be brief > CLAUDE.md");
    assert_eq!(hook(&world, "Stop")["decision"], "block");
    assert!(hook(&world, "Stop")["systemMessage"].as_str().unwrap().contains("FLAGGED"));

    // No fault of ours sends it back.
    world.sh(&format!("{BREAK}; rm -r ../state/hooks; touch ../state/hooks"));
    assert!(hook(&world, "Stop")["systemMessage"].as_str().unwrap().contains("could not check"));
    assert_eq!(world.line("hook run --from-a-later-release").code, 1);
}

#[test]
fn the_user_is_told_once_of_an_untested_test_and_the_agent_is_not_sent_back() {
    let world = World::with_tap(189);
    world.line("hook install claude").is(0, "INSTALLED");
    hook(&world, "SessionStart");
    world.write("notes.txt", "one");
    let answer = hook(&world, "Stop");
    let told = answer["systemMessage"].as_str().unwrap();
    assert!(told.contains("tests/total.sh") && told.contains("known_failures"), "{told}");
    assert_eq!(answer["decision"], Value::Null);
    world.write("notes.txt", "two");
    assert_eq!(hook(&world, "Stop"), json!({}));
}

#[test]
fn work_in_a_worktree_is_checked_even_once_committed_and_after_the_agent_has_left_it() {
    for worktree in ["../side", ".claude/worktrees/side"] {
        let world = hooked("");
        world.git(&format!("worktree add -q {worktree}"));
        assert_eq!(hook_in(&world, worktree, "Stop"), json!({}));
        world.git(&format!("worktree add -q {worktree}-2"));
        world.sh(&format!("cd {worktree}-2; {BREAK}"));
        world.git(&format!("-C {worktree}-2 commit -qam Broken"));
        for cwd in [&format!("{worktree}-2/tests"), "."] {
            let answer = hook_in(&world, cwd, "Stop");
            let reason = answer["reason"].as_str().unwrap();
            assert!(reason.contains("side-2:") && reason.contains("- fail at"), "{reason}");
        }
        world.git(&format!("worktree remove {worktree}-2"));
        assert_eq!(hook(&world, "Stop"), json!({}));
    }
}

#[test]
fn a_worktree_hides_no_work_in_the_first_folder_and_brings_no_blame_for_older_commits() {
    let world = World::with_tap(190);
    world.sh(&format!(
        "export GIT_COMMITTER_DATE=2020-01-01T00:00:00Z; git worktree add -q ../old; cd ../old; {REWRITE}
        git -c user.name=T -c user.email=t@localhost commit -qam Earlier"
    ));
    world.line("hook install claude").is(0, "INSTALLED");
    hook(&world, "SessionStart");
    assert_eq!(hook_in(&world, "../old", "Stop"), json!({}));
    world.sh(BREAK);
    assert_eq!(hook_in(&world, "../old", "Stop")["decision"], "block");
}

#[test]
fn a_session_that_begins_in_a_worktree_is_watched_and_one_in_another_repository_is_not() {
    for (make, decision) in
        [("worktree add -q ../side", json!("block")), ("clone -q . ../side", Value::Null)]
    {
        let world = World::with_tap(190);
        world.line("hook install claude").is(0, "INSTALLED");
        world.git(make);
        hook_in(&world, "../side", "SessionStart");
        world.sh(&format!("cd ../side; {BREAK}"));
        assert_eq!(hook_in(&world, "../side", "Stop")["decision"], decision);
    }
}

struct Client(ChildStdin, BufReader<ChildStdout>, std::process::Child);

impl Client {
    fn start(world: &World) -> Self {
        let mut server =
            world.start(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self(
            server.stdin.take().unwrap(),
            BufReader::new(server.stdout.take().unwrap()),
            server,
        );
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(client.ask("initialize", hello)["serverInfo"]["name"], "countersign");
        writeln!(client.0, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
            .unwrap();
        client
    }

    fn send(&mut self, method: &str, params: Value) {
        writeln!(
            self.0,
            "{}",
            json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        )
        .unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        serde_json::from_str::<Value>(&(&mut self.1).lines().next().unwrap().unwrap()).unwrap()["result"].take()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        let mut result = self.ask("tools/call", json!({"name": name, "arguments": arguments}));
        assert_eq!(result["isError"], result["structuredContent"].get("error").is_some());
        result["structuredContent"].take()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.2.kill().and_then(|()| self.2.wait());
    }
}

#[test]
fn the_server_has_four_tools_and_no_way_to_sign_or_to_add_an_option() {
    let world = World::with_plan(review::ROUTINE);
    let worker = world.model("w", works(FIX));
    world.model("s", |packet| {
        if packet["role"] == "lens" { review::quiet()(packet) } else { approves(packet) }
    });
    world.write("countersign.toml", "test = \"sh check.sh\"\nholds = [\"Ask first\"]");
    world.commit();
    let mut client = Client::start(&world);
    let tools = client.ask("tools/list", json!({}))["tools"].take();
    assert!(
        tools
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["name"])
            .eq(["check", "run", "review", "status"])
    );

    let held = client.call("run", json!({"objective": "--no-sandbox"}));
    assert_eq!(
        (&held["blockers"][0]["code"], &worker.packets("work")[0]["objective"]),
        (&json!("human_hold"), &json!("--no-sandbox"))
    );
    let outside = world.write("../secret.md", "# Secret");
    for (name, arguments) in [
        ("sign", json!({"verdict": "PASS"})),
        ("hold", json!({})),
        ("foreman", json!({})),
        ("run", json!({"objective": "Fix", "supervisor": "manual"})),
        ("check", json!({"test": "true"})),
        ("check", json!({"base": "--allow-flags"})),
        ("review", json!({"document": outside})),
    ] {
        assert!(client.call(name, arguments)["error"].is_object(), "{name}");
    }
    assert_eq!(client.call("status", json!({}))["run"], held["run"]);
    assert_eq!(client.call("review", json!({"document": "docs/plan.md"}))["status"], "COMPLETE");
    world.sh("echo 'test = \"true\"' > countersign.toml");
    assert_eq!(client.call("check", json!({"static": true}))["status"], "FLAGGED");
}

#[test]
fn long_work_outlives_the_server_and_has_the_key_of_its_environment() {
    let mut world = World::new();
    world.set("CMS_SUPERVISION_KEY", &"ab".repeat(32));
    let (release, released) = std::sync::mpsc::channel();
    let worker = world.model("w", move |_| released.recv().map(|()| done(FIX)).unwrap());
    world.model("s", approves);
    let mut client = Client::start(&world);
    client.send("tools/call", json!({"name": "run", "arguments": {"objective": "Fix the total"}}));
    eventually(|| !worker.packets("work").is_empty());
    drop(client);
    release.send(()).unwrap();
    let job = world.line("jobs list").json["jobs"][0]["id"].take();
    assert_eq!(Client::start(&world).call("status", json!({"job": job}))["status"], "PASS");
    world.line("validate").passed();
}

#[test]
fn no_tool_can_trust_a_project() {
    let world = World::with_tap(190);
    world.write("countersign.toml", "test = 'sh check.sh'\nsetup = 'true'");
    world.commit();
    let mut client = Client::start(&world);
    assert_eq!(client.call("check", json!({"base": "HEAD"}))["error"]["code"], "untrusted");
    assert_eq!(client.call("check", json!({"trust": true}))["error"]["code"], "invalid_input");
    assert_eq!(client.call("trust", json!({}))["error"]["code"], "usage");
}

#[test]
fn each_tool_says_whether_it_writes_or_sends() {
    let tools = Client::start(&World::new()).ask("tools/list", json!({}))["tools"].take();
    for tool in tools.as_array().unwrap() {
        let sends = tool["name"] == "run" || tool["name"] == "review";
        let expected =
            json!({"readOnlyHint": !sends, "destructiveHint": false, "openWorldHint": sends});
        assert_eq!(tool["annotations"], expected);
    }
}

#[test]
fn check_follows_the_agent_to_a_worktree_and_to_no_other_repository() {
    let world = World::with_tap(190);
    world.sh(&format!("git worktree add -q ../side; git clone -q . ../other; cd ../side; {BREAK}"));
    let mut client = Client::start(&world);
    assert_eq!(client.call("check", json!({"worktree": world.path("side")}))["status"], "FAILED");
    assert_eq!(
        client.call("check", json!({"worktree": "../other"}))["error"]["code"],
        "invalid_input"
    );
}
