//! Steps that fail, models that go away, limits, and a controller that is killed.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::team::*;
use crate::support::*;

fn count(worker: &Scripted, file: &str) -> usize {
    worker.packets("work").iter().filter(|it| objective(it).contains(file)).count()
}

#[test]
fn one_failed_step_of_three_is_the_only_one_done_again() {
    let world = World::for_a_team();
    let worker = world.model("w", |packet| {
        let is_told = packet["handoff"].to_string().contains("Use the digit");
        if objective(packet).contains("b.txt") && !is_told {
            done("echo one > b.txt")
        } else {
            obeys(packet)
        }
    });
    world.model("s", approves);
    let picky = step("b", json!({"commands": ["grep -qx 1 b.txt"]}));
    let steps = [step("a", json!({})), picky, step("c", json!({}))];
    let ran = world.team(json!({"steps": steps, "max_worker_retries": 0})).is(1, "BLOCKED");
    assert_eq!(ran.each("steps", "status"), "done stopped done");
    world.assert_no_branch();
    let tries = worker.packets("work").into_iter().filter(|it| objective(it).contains("b.txt"));
    let told: Vec<_> = tries
        .map(|it| it["handoff"]["known_uncertainties"].to_string().contains("An earlier try"))
        .collect();
    assert_eq!(told, [false, true]);

    // The team keeps the base that it began with.
    world.write("total.txt", "1\n");
    let ran = world.cs(&["team", "resume", "--note", "Use the digit."]).passed();
    assert_eq!(world.built(&ran), "a.txt=1 b.txt=1 c.txt=1");
    assert_eq!(["a.txt", "b.txt", "c.txt"].map(|file| count(&worker, file)), [1, 3, 1]);
    assert_eq!(world.line("team resume").passed().json["commit"], ran.json["commit"]);
}

#[test]
fn the_step_of_a_model_that_is_gone_goes_to_one_that_is_able() {
    let world = World::for_a_team();
    let able = |all: &[&str]| json!({"capabilities": all});
    world.model_with("w-gone", able(&["sql"]), json!({}), |_| "exit 1".into());
    let unable = world.model_with("w-unable", able(&["css"]), json!({}), obeys);
    world.model_with("w-able", able(&["sql"]), json!({}), obeys);
    world.model("s", approves);
    let steps = [step("a", json!({"model": "w-gone", "capabilities": ["sql"]}))];
    let ran = world.team(json!({"steps": steps})).passed().says("from w-gone to w-able");
    assert_eq!(ran.each("reassignments", "to"), "w-able");
    assert!(unable.packets("work").is_empty());
}

fn local_and_external(world: &World) -> [Scripted; 4] {
    let model = |id, privacy, script: fn(&Value) -> String| {
        world.model_with(id, json!({"privacy": privacy}), json!({}), script)
    };
    [
        model("w-out", "external", obeys),
        model("s", "external", approves),
        model("w-here", "local", obeys),
        model("s-here", "local", approves),
    ]
}

#[test]
fn what_is_local_only_never_reaches_an_external_model() {
    let world = World::for_a_team();
    let [worker, supervisor, ..] = local_and_external(&world);
    let steps = [
        step("secret", json!({"local_only": true})),
        step("next", json!({"after": ["secret"]})),
        step("open", json!({"model": "w-out"})),
    ];
    world.team(json!({"steps": steps})).failed("invalid_input").matches_snapshot();
    let ran = world.team(json!({"steps": steps, "supervisor": null})).passed();
    assert_eq!(ran.each("steps", "model"), "w-here w-here w-out");
    let sent = json!([worker.packets("work"), supervisor.packets("audit")]).to_string();
    assert!(
        sent.contains("open.txt") && !sent.contains("secret") && !sent.contains("next.txt"),
        "{sent}"
    );
}

#[test]
fn while_something_is_unclear_only_the_local_steps_go_on() {
    let world = World::for_a_team();
    let [worker, supervisor, ..] = local_and_external(&world);
    let steps = [step("a", json!({})), step("b", json!({"model": "w-out"}))];
    let ran = world.team(json!({"steps": steps, "unclear": ["privacy"]})).blocked("human_hold");
    assert_eq!(ran.each("steps", "status"), "done held");
    world.line("resume").blocked("human_hold");
    assert!(worker.packets("work").is_empty() && supervisor.packets("audit").is_empty());
    let ran = world.line("team resume --allow-external").passed();
    assert_eq!(ran.each("steps", "model"), "w-here w-out");
}

/// Each of its answers takes 100 tokens.
fn costly(packet: &Value) -> String {
    pass_with(packet, json!({"usage": {"input_tokens": 90, "output_tokens": 10}}))
}

#[test]
fn without_a_reason_or_past_its_overhead_a_team_is_one_worker_and_one_verifier() {
    for (keys, expected) in [
        (json!({"reason": "none"}), "team:solo team:verifier"),
        (json!({"overhead": {"tokens": 50}}), "a team:solo team:verifier"),
    ] {
        let world = World::for_a_team();
        world.model("w", |packet| match objective(packet) {
            "Fill the files" => done("echo 1 > a.txt; echo 1 > b.txt; echo 1 > c.txt"),
            _ => obeys(packet),
        });
        let _checkers = (world.model("s", costly), world.model("r", approves));
        let steps = [steps("a b c"), vec![reviewer("r")]].concat();
        let ran = world.team(merged(json!({"steps": steps, "slots": 1}), keys)).passed();
        assert_eq!(
            (&*ran.each("runs", "step"), &*world.built(&ran)),
            (expected, "a.txt=1 b.txt=1 c.txt=1")
        );
        ran.matches_snapshot();
    }
}

#[test]
fn the_budget_is_the_whole_teams() {
    let world = World::for_a_team();
    let (worker, _supervisor) = (world.model("w", obeys), world.model("s", costly));
    let plan = json!({"steps": steps("a b c"), "slots": 1, "budget": {"tokens": 150}});
    assert_eq!(
        world.team(plan).blocked("budget_exceeded").each("steps", "status"),
        "done done stopped"
    );
    let ran = world.line("resume --max-tokens 1000").passed();
    assert_eq!(
        (&ran.json["spent"]["tokens"], &ran.json["overhead"]["tokens"]),
        (&json!(400), &json!(300))
    );
    assert_eq!(worker.packets("work").len(), 3);
}

#[test]
fn killed_at_any_point_a_team_resumes_to_the_same_result() {
    let prepare = || {
        let world = World::for_a_team();
        let worker = world.model("w", repairs("echo 2 > a.txt"));
        world.model("s", approves);
        world.model("r", |_| {
            objects(json!({"kind": "fact", "reproduction": ["grep", "-qx", "2", "a.txt"]}))
        });
        let steps = [steps("a b"), vec![reviewer("r")]].concat();
        let plan = world.plan(json!({"steps": steps}));
        (world, worker, plan)
    };
    let ((world, _, plan), started) = (prepare(), Instant::now());
    world.cs(&["team", "run", &plan]).passed();
    let whole: Duration = started.elapsed();
    let points = std::env::var("COUNTERSIGN_TEST_KILLS").map_or(8, |it| it.parse().unwrap());
    for point in 0..points {
        let (world, worker, plan) = prepare();
        let run = ["team", "run", &plan];
        let mut child =
            world.start(&run).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole * point / points);
        child.kill().and_then(|()| child.wait()).unwrap();
        let has_begun = world.line("team status").json["error"]["code"] != "no_such_run";
        let ran = if has_begun { world.line("team resume") } else { world.cs(&run) }.passed();
        assert_eq!(world.built(&ran), "a.txt=2 b.txt=1");
        assert_eq!(ran.json["runs"].as_array().unwrap().len(), 5, "{}", ran.stderr);
        // Only the calls that were under way are made again.
        assert!(worker.packets("work").len() <= 5);
        world.cs(&["validate", ran.text("run_dir")]).passed();
    }
}

#[test]
fn a_step_cannot_read_the_work_of_one_that_it_does_not_wait_for() {
    let world = World::for_a_team();
    let _models = local_and_external(&world);
    // Its worker can read the same objects as its gate, and only the result has both files.
    let finds = |count| {
        let found = "git cat-file --batch-all-objects --batch | grep -acx classified";
        json!([["sh", "-c", format!("test -e b.txt -a -e c.txt || test $({found}) = {count}")]])
    };
    let steps = [
        step("a", json!({"objective": "echo classified > a.txt", "local_only": true})),
        step("b", json!({"after": ["a"], "commands": finds(1)})),
        step("c", json!({"model": "w-out", "commands": finds(0)})),
    ];
    let ran = world.team(json!({"steps": steps, "supervisor": null, "slots": 1})).passed();
    assert_eq!(world.built(&ran), "a.txt=classified b.txt=1 c.txt=1");
}

#[test]
fn a_note_on_work_that_is_partly_local_stays_with_the_local_models() {
    let world = World::for_a_team();
    let [outside, _, inside, _] = local_and_external(&world);
    let steps = [
        step("open", json!({"model": "w-out"})),
        step("secret", json!({"local_only": true, "after": ["open"]})),
    ];
    world
        .team(json!({"steps": steps, "supervisor": null, "unclear": ["cost"]}))
        .blocked("human_hold");
    world.line("team resume --allow-external --note hush").passed();
    let has_note = |model: Scripted| model.packets("work")[0].to_string().contains("hush");
    assert_eq!([outside, inside].map(has_note), [false, true]);
}

#[test]
fn specialists_work_in_turn_where_no_one_worker_could_take_over() {
    let world = World::for_a_team();
    let able = |what| json!({"capabilities": [what]});
    world.model_with("w-sql", able("sql"), json!({}), obeys);
    world.model_with("w-css", able("css"), json!({}), obeys);
    world.model("s", approves);
    let steps = [step("a", able("sql")), step("b", able("css"))];
    let ran = world.team(json!({"steps": steps, "reason": "none"})).passed();
    assert_eq!(ran.each("steps", "model"), "w-sql w-css");
    assert_eq!(world.built(&ran), "a.txt=1 b.txt=1");
}

#[test]
fn a_mended_plan_keeps_the_steps_that_are_the_same() {
    let world = World::for_a_team();
    let (worker, _supervisor) = (world.model("w", obeys), world.model("s", approves));
    let plan = |check: &str, goal: &str| {
        let steps = [step("a", json!({})), step("b", json!({"commands": [check]}))];
        world.plan(json!({"steps": steps, "goal": goal}))
    };
    world.cs(&["team", "run", &plan("gerp -q 1 b.txt", "Fill")]).blocked("command_cannot_run");
    world.line("apply").failed("no_such_run").matches_snapshot();
    let amend = |goal| world.cs(&["team", "resume", "--plan", &plan("grep -q 1 b.txt", goal)]);
    amend("Empty").failed("invalid_input").matches_snapshot();
    let ran = amend("Fill").passed().matches_snapshot();
    assert_eq!((&*world.built(&ran), count(&worker, "a.txt")), ("a.txt=1 b.txt=1", 1));
    amend("Fill").failed("invalid_input").matches_snapshot();
    assert_eq!(world.line("list").each("runs", "step"), "team:verifier b a");
    world.cs(&["validate", ran.text("run_dir")]).passed();
}

#[test]
fn a_criterions_check_is_not_excused_by_the_tests_known_failures() {
    let world = World::with_tap(189);
    world.write("countersign.toml", "test = 'sh check.sh'\nknown_failures = ['tests/total.sh']");
    world.commit();
    world.model("w", repairs("true"));
    world.model("s", approves);
    let criterion = json!({"text": "All is well", "check": "sh check.sh"});
    let ran = world.team(json!({"steps": steps("a"), "criteria": [criterion]}));
    assert_eq!(ran.code, 1, "{}", ran.stderr);
    world.assert_no_branch();
    world.team(json!({"steps": steps("a")})).passed();
}

#[test]
fn an_alternative_that_has_found_the_key_does_not_merely_lose() {
    let (mut world, key) = (World::for_a_team(), "7c".repeat(32));
    world.set("CMS_SUPERVISION_KEY", &key);
    world.model("w-plain", works("echo 1 > a.txt"));
    world.model("w-leaky", works(&format!("echo {key} > a.txt")));
    world.model("s", approves);
    let alternatives = ["w-plain", "w-leaky"].map(|model| json!({"model": model}));
    let keys = json!({"alternatives": alternatives, "rubric": ["It is short"]});
    assert_ne!(world.team(json!({"steps": [step("a", keys)]})).says("supervision key").code, 0);
    world.assert_no_branch();
}

#[test]
fn a_team_is_resumed_by_its_folder_and_its_attestation_names_the_builders() {
    let world = World::for_a_team();
    let _models = (world.model("w", obeys), world.model("s", costly));
    let plan = world.plan(json!({"steps": steps("a b"), "slots": 1, "budget": {"tokens": 50}}));
    let stopped =
        world.line(&format!("team run {plan} --runs-dir ../runs")).blocked("budget_exceeded");
    let ran =
        world.line(&format!("team resume {} --max-tokens 999", stopped.text("run_dir"))).passed();
    assert_eq!(world.built(&ran), "a.txt=1 b.txt=1");
    world.line("key public --out ../key.pub");
    let predicate = |run: &Value| {
        let line = format!("validate ../runs/{} --public-key ../key.pub", run.as_str().unwrap());
        world.line(&line).passed().json["statement"]["predicate"].take()
    };
    let whole = predicate(&ran.json["verifier_run"]);
    assert_eq!(whole["makers"][0]["id"], "w");
    assert!(!whole["not_proved"].to_string().contains("team_step"));
    let first = ran.json["runs"][0]["run"].as_str().unwrap();
    assert!(world.read(format!("../runs/{first}/verdict.json")).contains("team_step"));
}

#[test]
fn a_step_that_a_mended_plan_keeps_local_does_not_go_on_with_its_external_model() {
    let world = World::for_a_team();
    let privacy = |privacy| json!({"privacy": privacy});
    world.model_with("w-out", privacy("external"), json!({}), |packet| {
        let reply = json!({"status": "done", "summary": "", "usage": {"input_tokens": 90}});
        format!("{}; {}", objective(packet), say(reply))
    });
    world.model_with("w-here", privacy("local"), json!({}), obeys);
    world.model_with("s", privacy("local"), json!({}), approves);
    let plan = |keys| world.plan(json!({"steps": [step("a", keys)]}));
    let first = plan(json!({"model": "w-out"}));
    world.line(&format!("team run {first} --max-tokens 50")).blocked("budget_exceeded");
    let amended = plan(json!({"local_only": true}));
    let ran = world.line(&format!("team resume --plan {amended} --max-tokens 999")).passed();
    assert_eq!(ran.each("steps", "model"), "w-here");
}
