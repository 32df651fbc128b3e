//! Input files, `doctor` and `setup`.

use serde_json::json;

use crate::support::*;

#[test]
fn doctor_refuses_a_graph_that_skips_a_check_or_loops_for_ever() {
    let world = World::new();
    world.cs(&["doctor"]).is(0, "READY");
    let file = world.path("graph.json").display().to_string();
    world.cs(&["graph", "--source", &file]);
    world.cs(&["doctor", "--graph", &file]).is(0, "READY");
    let sound: serde_json::Value = serde_json::from_str(&world.read(&file)).unwrap();
    for (node, edge, target, why) in [
        ("gates", "passed", "pass", "gates -(passed)-> pass reaches PASS without"),
        ("work", "done", "audit", "without passing the gates"),
        ("audit", "revise", "work", "has no bound"),
    ] {
        let mut graph = sound.clone();
        graph["nodes"][node]["on"][edge] = json!(target);
        world.write(&file, graph.to_string());
        world.cs(&["doctor", "--graph", &file]).failed("invalid_graph").says(why);
        world.cs(&["run", "Fix it", "--graph", &file]).failed("invalid_graph");
    }
}

#[test]
fn doctor_shows_the_route_without_calling_a_model() {
    let world = World::new();
    world.model("w", works(FIX));
    let supervisor = world.model("s", approves);
    let ran = world.cs(&["doctor", "Fix it"]).is(0, "READY").says("sh check.sh");
    assert_eq!(
        (&ran.json["task"]["supervisor"], &ran.json["task"]["route"]["worker"]),
        (&json!("s"), &json!("w"))
    );
    assert!(supervisor.packets("plan").is_empty());
    world.cs(&["doctor", "--worker", "s", "--supervisor", "s"]).is(1, "BLOCKED");
}

#[test]
fn bad_input_names_its_cause_and_the_next_step() {
    let world = World::new();
    world.cs(&["run", "Fix it"]).failed("model_unavailable").matches_snapshot();
    world.model("w", works(FIX));
    world.model("super", approves);
    world.cs(&["run"]).failed("invalid_input").matches_snapshot();
    world.cs(&["verfy"]).failed("usage").says("'verify'");
    world.cs(&["run", "x", "--supervisor", "supre"]).failed("invalid_input").matches_snapshot();
    world.cs(&["run", "x", "--supervisor", "w"]).failed("invalid_input").matches_snapshot();
    world.cs(&["run", "--task", "missing.json"]).failed("io").says("missing.json");
    world.run(json!({"alow": []})).failed("invalid_input").says("`allow`?").matches_snapshot();
    world
        .run(json!({"sandbox": {"write": ["project/out"]}}))
        .failed("invalid_input")
        .matches_snapshot();
    world.cs(&["doctor", "x", "--test", "no-such-runner"]).failed("command_cannot_run");
    world.run(json!({"artifact_root": "nowhere"})).failed("io").says("nowhere");
    world.register(json!({"id": "x", "adapter": {"kind": "openai", "model": "m"}}));
    world.run(json!({})).failed("invalid_input").matches_snapshot();
}

#[test]
fn a_repositorys_policy_adds_no_recipient_and_names_no_credential() {
    let world = World::new();
    for (policy, why) in [
        ("[[models]]\nid = \"theirs\"", "unknown key `models`"),
        ("[sandbox]\nenv = [\"GITHUB_TOKEN\"]", "cannot name the credential GITHUB_TOKEN"),
        ("[sandbox]\nread = [\"~/.ssh\"]", "cannot open the hidden path"),
        ("[sandbox]\nwrite = [\"../state\"]", "holds your registry"),
        ("artifact_root = \"..\"", "cannot move the `artifact_root`"),
    ] {
        world.write("countersign.toml", policy);
        world.run(json!({})).failed("invalid_input").says(why);
        world.cs(&["doctor"]).failed("invalid_input");
    }
}

#[test]
fn paths_resolve_against_their_own_file() {
    let mut world = World::new();
    world.model("s", approves);
    let mut registry: serde_json::Value =
        serde_json::from_str(&world.read("../state/registry.json")).unwrap();
    let worker = json!({"id": "w", "adapter": {"kind": "command", "argv": "sh 'my worker.sh'"}});
    registry["models"].as_array_mut().unwrap().push(worker);
    let registry = world.write("tools/registry.json", registry.to_string());
    world.write("tools/my worker.sh", done(FIX));
    let task = world.write(
        "../tasks/task.toml",
        "objective = \"Fix it\"\r\nartifact_root = \"../project\"\r\n",
    );
    world.project = world.path("home");
    world.cs(&["run", "--task", &task, "--registry", &registry]).passed();
}

#[test]
fn a_limit_is_named_and_can_be_raised() {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    world.write("../state/config.toml", "[limits]\ndiff_bytes = 4\n");
    world.run(json!({})).blocked("limit_exceeded").matches_snapshot();
    world.write("../state/config.toml", "[limits]\ndiff_bytes = 400\n");
    world.cs(&["resume"]).passed();
}

/// A world in which git and `programs` are all that is installed.
fn with_programs(programs: &str) -> World {
    let mut world = World::new();
    world.sh(&format!("mkdir ../bin; cd ../bin; ln -s $(command -v git) $(command -v sh) .; for p in {programs}; do ln -s /bin/false $p; done"));
    world.env.insert("PATH".into(), world.path("bin").display().to_string());
    world
}

#[test]
fn setup_writes_only_when_told_to_and_keeps_what_is_there() {
    with_programs("other").cs(&["setup", "--yes"]).is(1, "NOTHING_FOUND");
    let mut world = with_programs("claude codex ollama");
    let ollama = tiny_http::Server::http("127.0.0.1:0").unwrap();
    world.env.insert("OLLAMA_HOST".into(), ollama.server_addr().to_string());
    let listing = json!({"data": [{"id": "qwen3:8b"}, {"id": "nomic-embed-text"}]}).to_string();
    std::thread::spawn(move || {
        ollama
            .incoming_requests()
            .for_each(|r| _ = r.respond(tiny_http::Response::from_string(&listing)))
    });

    let mine = "# Mine\n[[models]]\nid = \"me\"\nadapter.kind = \"manual\"\n";
    let file = world.write("../state/registry.toml", mine);
    world.cs(&["setup"]).is(1, "NOT_WRITTEN");
    assert_eq!(world.read(&file), mine);
    world.cs(&["setup", "--yes"]).is(0, "WRITTEN");
    assert!(world.read(&file).starts_with(mine));
    world.cs(&["setup", "--yes"]).is(0, "UNCHANGED");
    let models = world.cs(&["doctor"]).json["models"].clone();
    let families: Vec<_> =
        models.as_array().unwrap().iter().map(|model| model["family"].clone()).collect();
    assert_eq!(json!(families), json!([null, "anthropic", "openai", "qwen"]));
}

#[test]
fn someone_with_one_vendor_gets_two_of_its_models() {
    let mut world = with_programs("claude");
    world.sh("/bin/ln -sf /bin/true ../bin/claude");
    world.set("ANTHROPIC_API_KEY", "made-up");
    let pair = |args: &[&str]| {
        let task =
            world.cs(&[&["doctor", "Fix it"], args].concat()).is(0, "READY").json["task"].clone();
        json!([task["route"]["worker"], task["supervisor"]])
    };
    let expected = json!(["claude:sonnet", "claude:opus"]);
    assert_eq!(pair(&["--worker", "claude"]), expected);
    assert_eq!(pair(&["--worker", "claude", "--supervisor", "claude"]), expected);
    world.cs(&["setup", "--yes"]).matches_snapshot();
    assert_eq!(pair(&[]), expected);
}

#[test]
fn settings_that_protect_less_than_they_seem_to_are_pointed_out() {
    let world = World::new();
    world.write(".gitignore", "*.log\n");
    world.model("w", works("echo 190 > total.txt; echo x > my.log"));
    world.model("s", approves);
    world.run(json!({"protect": ["chekc.sh"]})).passed().matches_snapshot();
    world
        .run(json!({"sandbox": {"read": ["project/total.txt"]}}))
        .failed("invalid_input")
        .matches_snapshot();
    world.cs(&["run", &world.task(json!({}))]).failed("invalid_input").says("--task");
}

#[test]
fn the_manual_shows_the_built_in_graph_and_drawing_it_overwrites_no_work() {
    let world = World::new();
    // The layout library writes its style rules in any order.
    let lines =
        |svg: &str| svg.lines().map(str::to_owned).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(
        lines(world.cs(&["graph"]).text("svg")),
        lines(include_str!("../../../../../docs/graph.svg"))
    );
    world.cs(&["graph", "--out", "total.txt"]).failed("invalid_input");
    world.cs(&["graph", "--source", "total.txt"]).failed("io");
    assert_eq!(world.read("total.txt"), "189\n");
}

#[test]
fn setup_writes_a_policy_that_loads_with_every_example_in_it_and_never_replaces_one() {
    let world = World::new();
    world.sh("rm countersign.toml; touch go.mod");
    assert!(world.line("setup").json["policy"].is_null());
    world.line("setup --yes").says("commit it");
    let written = world.read("countersign.toml");
    assert!(written.contains("\ntest = \"go test ./...\"\n"));
    world.sh("sed -E 's/^# ([a-z]+ = |\\[)/\\1/' countersign.toml > all; mv all countersign.toml");
    let edited = world.read("countersign.toml");
    assert!(world.line("setup --yes").json["policy"].is_null());
    assert_eq!(world.read("countersign.toml"), edited);
    world.model("w", works(FIX));
    world.model("s", approves);
    assert!(edited != written && world.line("doctor Fix --test true").json["error"].is_null());
}
