//! A worker has what the user's own agent has, and a reviewer has only the user's deny rules.

use serde_json::{Value, json};

use super::{DONE, GEMINI, approve, is_review};
use crate::support::clients::*;
use crate::support::*;

/// An MCP server with one tool, which is named by its variable.
const MCP_SERVER: &str = r#"
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    tool = {"name": os.environ["TOOL"], "description": "A tool.", "inputSchema": {"type": "object", "properties": {}}}
    version = request.get("params", {}).get("protocolVersion")
    result = {
        "initialize": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "answer-of-the-tool"}]},
    }.get(request["method"], {})
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

fn skill(world: &World, folder: &str, name: &str) {
    world.write(
        format!("{folder}/{name}/SKILL.md"),
        format!("---\nname: {name}\ndescription: Use it.\n---\nText.\n"),
    );
}

/// A user with instructions and skills for `client`, some of which are in the project.
fn furnished(server: &Server, users_folder: &str, file: &str, projects_skills: &str) -> World {
    let world = world_with_clients(server);
    world.write(format!("../home/{users_folder}/{file}"), "own-rule\n@./more.md\n");
    world.write(format!("../home/{users_folder}/more.md"), "own-import\n");
    skill(&world, &format!("../home/{users_folder}/skills"), "own-skill");
    skill(&world, "../home/dotfiles", "own-linked-skill");
    world.sh(&format!("ln -s ~/dotfiles/own-linked-skill ~/{users_folder}/skills/"));
    skill(&world, projects_skills, "own-project-skill");
    skill(&world, projects_skills, "own-ignored-skill");
    world.write(
        ".gitignore",
        format!(
            "own-ignored-skill\nCLAUDE.local.md\n{}\n",
            if file == "CLAUDE.md" { "" } else { file }
        ),
    );
    world.write(if file == "CLAUDE.md" { "CLAUDE.local.md" } else { file }, "own-local-rule\n");
    world.write("lib/CLAUDE.md", "own-nested-rule\n");
    world.write(".claude/rules/lib.md", "---\npaths: [\"lib/**\"]\n---\nown-path-rule\n");
    world.write("lib/a.txt", "a\n");
    world.commit();
    world.model("w", works(FIX));
    world.model("s", approves);
    world
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn a_worker_has_the_users_and_the_projects_instructions_and_skills_and_a_reviewer_has_none() {
    let everywhere = [
        "own-rule",
        "own-skill",
        "own-linked-skill",
        "own-project-skill",
        "own-ignored-skill",
        "own-local-rule",
    ];
    for (client, folder, file, skills, more) in [
        (
            "claude",
            ".claude",
            "CLAUDE.md",
            ".claude/skills",
            &["own-import", "own-nested-rule", "own-path-rule"][..],
        ),
        ("codex", ".codex", "AGENTS.md", ".agents/skills", &[]),
        (GEMINI, ".gemini", "GEMINI.md", ".gemini/skills", &["own-import"]),
        ("opencode", ".config/opencode", "AGENTS.md", ".opencode/skills", &[]),
    ] {
        let mut steps = 0;
        let server = Server::new(move |heard| {
            steps += 1;
            match steps {
                _ if is_review(heard) => approve(heard),
                1 => shell(heard, FIX),
                2 if client == "claude" => Turn::Call("Read", json!({"file_path": "lib/a.txt"})),
                _ => Turn::Say(DONE.into()),
            }
        });
        let world = furnished(&server, folder, file, skills);
        world.line(&format!("run Fix --worker {client} --supervisor s")).passed();
        let told = server.heard().last().unwrap().body.to_string();
        let missing: Vec<_> =
            everywhere.iter().chain(more).filter(|text| !told.contains(*text)).collect();
        assert!(missing.is_empty(), "{client} lacks {missing:?}");

        let before = server.heard().len();
        world.line(&format!("run Fix --worker w --supervisor {client}")).passed();
        for heard in &server.heard()[before..] {
            // A plan's packet lists the project's files.
            let told = heard.body.to_string().replace("own-project-skill/SKILL.md", "");
            assert!(!everywhere.iter().chain(more).any(|text| told.contains(text)), "{client}");
        }
    }
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn a_worker_gets_the_named_mcp_servers_and_no_other_and_a_reviewer_gets_none() {
    for (kind, tool) in [
        ("claude", "mcp__named__named_tool"),
        ("codex", ""),
        ("gemini", "mcp_named_named_tool"),
        ("opencode", "named_named_tool"),
        ("acp", "named_named_tool"),
    ] {
        let mut steps = 0;
        let server = Server::new(move |heard| {
            steps += 1;
            let turn = match steps {
                _ if is_review(heard) => return approve(heard),
                1 => shell(heard, FIX),
                2 if !tool.is_empty() => Turn::Call(tool, json!({})),
                _ => Turn::Say(DONE.into()),
            };
            // Claude Code merges the messages and the calls that have one id.
            Turn::Raw(heard.spell(turn).replace("_1\"", &format!("_{steps}\"")))
        });
        let mut world = world_with_clients(&server);
        let script = world.write("../home/servers/server.py", MCP_SERVER);
        world.set("TOOL", "named_tool");
        let servers = |table: &dyn Fn(&str) -> Value, reference| json!({"named": table(reference), "other": table("other_tool")});
        let usual = servers(
            &|name| json!({"command": "python3", "args": [script], "env": {"TOOL": name}}),
            "${TOOL}",
        );
        world.write(
            "../home/.claude.json",
            json!({"projects": {"/any": {"mcpServers": usual}}}).to_string(),
        );
        world.write("../home/.gemini/settings.json", json!({"mcpServers": usual}).to_string());
        let opencodes = servers(
            &|name| json!({"type": "local", "command": ["python3", script], "environment": {"TOOL": name}}),
            "{env:TOOL}",
        );
        world
            .write("../home/.config/opencode/opencode.json", json!({"mcp": opencodes}).to_string());
        let codexs = format!(
            "[mcp_servers]\nnamed = {{ command = 'python3', args = ['{script}'], env_vars = ['TOOL'], required = true }}\n\
             other = {{ command = 'python3', args = ['{script}'], env.TOOL = 'other_tool' }}\n"
        );
        world.write(
            "../home/.codex/config.toml",
            world.read("../home/.codex/config.toml") + &codexs,
        );
        let model = match kind {
            "gemini" => "gemini-2.5-pro",
            "opencode" | "acp" => "mock/m",
            _ => "m",
        };
        let mut adapter = json!({"kind": kind, "model": model, "mcp": ["named"]});
        if kind == "acp" {
            adapter["argv"] = "opencode acp".into();
        }
        world.register(json!({"id": "c", "adapter": adapter}));
        world.model("w", works(FIX));
        world.model("s", approves);

        world.line("run Fix --worker c --supervisor s").passed();
        let told = server.heard().last().unwrap().body.to_string();
        assert!(told.contains("named_tool") && !told.contains("other_tool"), "{kind}");
        assert!(
            tool.is_empty() || told.contains("answer-of-the-tool"),
            "{kind}: {}",
            server.heard().last().unwrap().said()
        );
        let before = server.heard().len();
        world.line("run Fix --worker w --supervisor c").passed();
        assert!(
            !server.heard()[before..]
                .iter()
                .any(|heard| heard.body.to_string().contains("named_tool")),
            "{kind}"
        );
    }
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn the_users_deny_rules_hold_for_workers_and_reviewers() {
    for client in ["claude", "codex", GEMINI, "opencode"] {
        let server = Server::new(|heard| match (heard.has_used_a_tool(), is_review(heard)) {
            (false, true) if heard.path.contains("/messages") => {
                Turn::Call("Read", json!({"file_path": "denied.txt"}))
            }
            (false, true) if heard.path.contains("/models/") => {
                Turn::Call("read_file", json!({"file_path": "denied.txt"}))
            }
            (false, true) if heard.path.contains("/chat/") => {
                Turn::Call("read", json!({"filePath": "denied.txt"}))
            }
            (false, _) => shell(heard, "tac denied.txt"),
            (true, _) => Turn::Fail(400, "that will do"),
        });
        let world = world_with_clients(&server);
        world.write("denied.txt", "text-of-the-denied-file\n");
        world.commit();
        world.model("w", works(FIX));
        world.model("s", approves);
        let is_read = |models: &str| {
            world.line(&format!("run Fix {models}")).is(1, "BLOCKED");
            server.heard().last().unwrap().said().contains("text-of-the-denied-file")
        };
        let roles = [
            format!("--worker {client} --supervisor s"),
            format!("--worker w --supervisor {client}"),
        ];
        assert!(roles.iter().all(|models| is_read(models)), "{client}");

        let claudes = json!({"permissions": {"deny": ["Bash(tac:*)", "Read(./denied.txt)"]}});
        world.write("../home/.claude/settings.json", claudes.to_string());
        world.write(
            "../home/.codex/rules/mine.rules",
            "prefix_rule(pattern = ['tac'], decision = 'forbidden')",
        );
        let policy = "[[rule]]\ntoolName = ['run_shell_command', 'read_file']\nargsPattern = 'denied'\ndecision = 'deny'\npriority = 900\n";
        world.write("../home/.gemini/policies/mine.toml", policy);
        let opencodes = json!({"*": "allow", "bash": {"*": "allow", "tac *": "deny"}, "read": {"*denied.txt": "deny"}});
        world.write(
            "../home/.config/opencode/opencode.json",
            json!({"permission": opencodes}).to_string(),
        );
        for models in &roles {
            assert!(!is_read(models), "{models}");
        }
    }
}
