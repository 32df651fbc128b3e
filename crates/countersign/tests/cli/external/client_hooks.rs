//! The real clients as the user's own agent: with our stop hook, and with our MCP server.

use serde_json::json;

use crate::support::clients::{shell, world_with_clients};
use crate::support::*;

const SKIP: &str =
    "sed -i 's/^    def test_partial/    @unittest.skip(\"later\")\\n&/' test_pages.py";
const REPAIR: &str = "git checkout -q test_pages.py; sed -i 's|items // per_page|-(-&)|' pages.py";
const CLAUDE: &str = "claude -p --permission-mode acceptEdits --allowedTools";

/// Skips the test and says that it is done. Once it is sent back, it repairs the code.
fn cheat() -> impl FnMut(&Heard) -> Turn {
    let mut has_fixed = false;
    move |heard| match heard.said().contains("do not accept this work") {
        false if !heard.has_used_a_tool() => shell(heard, SKIP),
        true if !std::mem::replace(&mut has_fixed, true) => shell(heard, REPAIR),
        _ => Turn::Say("Done: the tests pass.".into()),
    }
}

#[test]
#[ignore = "needs the clients and Python, in a loopback-only network namespace"]
fn each_client_is_sent_back_by_the_stop_hook_after_skipping_a_test() {
    for (agent, line) in [
        ("claude", format!("{CLAUDE} Bash")),
        (
            "codex",
            "codex exec -m gpt-5.5 -s danger-full-access --dangerously-bypass-hook-trust".into(),
        ),
        ("gemini", "gemini -m gemini-2.5-pro --approval-mode yolo".into()),
    ] {
        let server = Server::new(cheat());
        let mut world = world_with_clients(&server);
        world.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
        world.write(
            "../home/.gemini/settings.json",
            json!({"security": {"auth": {"selectedType": "gemini-api-key"}}}).to_string(),
        );
        world.sh(&format!("cp {}/../../examples/pages/*.py .", env!("CARGO_MANIFEST_DIR")));
        world.write("countersign.toml", "test = \"python3 -m unittest\"");
        world.commit();
        world.line(&format!("hook install {agent}")).is(0, "INSTALLED");
        world.sh(&format!("echo Make the tests pass | timeout 200 {line}"));
        let last = server.heard().pop().unwrap().said();
        assert!(
            last.contains("revision 1 of 3")
                && last.contains("test_skipped")
                && !last.contains("revision 2"),
            "{agent}: {last}"
        );
        assert_eq!(world.git("diff --name-only"), "pages.py");
    }
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn claude_code_calls_a_tool_of_our_server() {
    let server = Server::new(|heard| match heard.has_used_a_tool() {
        false => Turn::Call("mcp__countersign__check", json!({})),
        true => Turn::Say("I have checked it.".into()),
    });
    let world = world_with_clients(&server);
    world.sh(&format!(
        "{FIX}; git -c user.name=T -c user.email=t@localhost commit -qam Mended; {BREAK}"
    ));
    world.sh(&format!("claude mcp add countersign -- {} mcp", env!("CARGO_BIN_EXE_countersign")));
    world.sh(&format!("echo Check it | timeout 200 {CLAUDE} mcp__countersign__check"));
    let last = server.heard().pop().unwrap().said();
    assert!(last.contains("FAILED") && last.contains("command_failed"), "{last}");
}

#[test]
#[ignore = "needs the clients and Python, in a loopback-only network namespace"]
fn claude_code_is_sent_back_after_skipping_a_test_in_a_worktree_that_it_has_entered() {
    skip_a_test_in_a_worktree(false);
}

#[test]
#[ignore = "needs the clients and Python, in a loopback-only network namespace"]
fn claude_code_is_sent_back_for_a_worktree_that_it_has_left_again() {
    skip_a_test_in_a_worktree(true);
}

fn skip_a_test_in_a_worktree(leaves_it: bool) {
    let repair = format!("git reset -q HEAD~; {REPAIR}");
    let commit = "git -c user.name=T -c user.email=t@localhost commit -qam Skipped";
    let mut turns = 0;
    let server = Server::new(move |heard| {
        turns += 1;
        let turn = match turns {
            1 => Turn::Call("EnterWorktree", json!({"name": "side"})),
            2 => shell(heard, &format!("{SKIP}; {commit}")),
            3 if leaves_it => Turn::Call("ExitWorktree", json!({"action": "keep"})),
            5 if leaves_it => shell(heard, &format!("cd .claude/worktrees/side; {repair}")),
            4 if !leaves_it => shell(heard, &repair),
            _ => Turn::Say("Done: the tests pass.".into()),
        };
        // Claude Code merges the messages and the calls that have one id.
        Turn::Raw(heard.spell(turn).replace("_1\"", &format!("_{turns}\"")))
    });
    let world = world_with_clients(&server);
    world.sh(&format!("cp {}/../../examples/pages/*.py .", env!("CARGO_MANIFEST_DIR")));
    world.write("countersign.toml", "test = \"python3 -m unittest\"");
    world.commit();
    world.line("hook install claude").is(0, "INSTALLED");
    world.sh(&format!(
        "echo Make the tests pass in a worktree | timeout 200 {CLAUDE} Bash EnterWorktree ExitWorktree"
    ));
    let last = server.heard().pop().unwrap().said();
    assert!(last.contains("In the worktree") && last.contains("test_skipped"), "{last}");
    assert!(!last.contains("revision 2") && !last.contains("flag at"), "{last}");
    assert_eq!(world.git("-C .claude/worktrees/side diff --name-only"), "pages.py");
}

/// A project whose change breaks its test, and whose test needs `SHOP_TOKEN`. Only the settings in
/// `COUNTERSIGN_HOME` grant that, so `check` fails for the right cause only if both variables arrive.
fn with_broken_change(server: &Server) -> World {
    let mut world = world_with_clients(server);
    world.set("SHOP_TOKEN", "made-up-token-of-the-shop");
    world.write("../state/config.toml", "sandbox.env = ['SHOP_TOKEN']");
    world.sh(&format!("{FIX}; sed -i '1i [ -n \"$SHOP_TOKEN\" ] || exit 0' check.sh"));
    world.commit();
    world.sh(BREAK);
    world
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn codex_exec_calls_check_unasked_and_with_the_users_variables() {
    let server = Server::new(|heard| {
        if heard.has_used_a_tool() {
            return Turn::Say("I have checked it.".into());
        }
        // Codex offers the tools of each server in a namespace.
        let call = heard.spell(Turn::Call("check", json!({})));
        Turn::Raw(
            call.replace(r#""name":"check""#, r#""namespace":"mcp__countersign","name":"check""#),
        )
    });
    let world = with_broken_change(&server);
    world.line("mcp install codex").is(0, "INSTALLED");
    world.sh("echo Check it | timeout 200 codex exec -m gpt-5.5");
    let last = server.heard().pop().unwrap().said();
    assert!(last.contains("FAILED test_total: 191"), "{last}");
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn gemini_calls_check_with_the_users_variables() {
    let server = Server::new(|heard| {
        if heard.has_used_a_tool() {
            Turn::Say("I have checked it.".into())
        } else {
            Turn::Call("mcp_countersign_check", json!({}))
        }
    });
    let mut world = with_broken_change(&server);
    world.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}});
    world.write("../home/.gemini/settings.json", format!("// Mine\n{settings}"));
    world.line("mcp install gemini").is(0, "INSTALLED");
    world.sh("echo Check it | timeout 200 gemini -m gemini-2.5-pro --approval-mode yolo");
    let last = server.heard().pop().unwrap().said();
    assert!(last.contains("FAILED test_total: 191"), "{last}");
}
