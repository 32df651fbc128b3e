//! The tests that a supervisor writes with its plan.

use serde_json::{Value, json};

use crate::support::*;

const PATH: &str = "tests/accept.sh";
/// It holds a word that is nowhere else.
const NEEDS_TAX: &str = "grep -qx 5 tax.cfg # unseen\n";
const ADD_TAX: &str = "echo 5 > tax.cfg";

fn plan_with(files: &[(&str, &str)]) -> Value {
    let files = files.iter().map(|(path, content)| json!({"path": path, "content": content}));
    json!({"changes_behaviour": true, "acceptance_tests": Vec::from_iter(files)})
}

fn outcomes(ran: &Ran) -> Vec<String> {
    let results = ran.json["proof"]["acceptance_tests"].as_array().cloned().unwrap_or_default();
    let describe = |result: &Value| format!("{} {}", result["test"], result["outcome"]);
    results.iter().map(|result| describe(result).replace('"', "")).collect()
}

#[test]
fn the_worker_can_find_them_nowhere_and_the_user_can_keep_them() {
    let world = World::with_tap(189);
    let search = format!(
        "(grep -rsl 'uns[e]en' . '{}'; git cat-file --batch-all-objects --batch | grep -a 'uns[e]en') >> found.txt",
        world.path("state").display()
    );
    // The second attempt comes after the acceptance tests have run on the first.
    let script = format!(
        "#!/bin/sh\ngrep -e accept -e Explain >> packets.txt; {FIX}; {ADD_TAX}; {search}; echo x >> attempts.txt\n{CLAUDE_DONE}"
    );
    world.agent(&script, json!({}));
    let audit = |packet: &Value| match packet["attempt"].as_u64() {
        Some(1) => say(revise("Explain the total.")),
        _ => approves(packet),
    };
    let files = [(PATH, NEEDS_TAX), ("tests/accept_old.sh", "test -e total.txt\n")];
    world.model("s", plans(plan_with(&files), audit));
    let ran = world.run(json!({})).passed();
    let ran = ran.says(
        "2 of the supervisor's 2 acceptance test(s) pass. Of those that pass, 1 failed on the base",
    );

    assert!(!world.git(&format!("ls-tree -r {}", ran.text("tree"))).contains("accept"));
    world.line("apply --keep-tests").passed();
    assert_eq!([world.read("found.txt"), world.read("attempts.txt")], ["", "x\nx\n"]);
    let packets = world.read("packets.txt");
    assert!(packets.contains("Explain the total.") && !packets.contains("tests/accept"));
    assert_eq!(world.read(PATH), NEEDS_TAX);
    world.sh("sh check.sh");
}

#[test]
fn a_failure_goes_to_the_supervisor_and_reaches_the_worker_only_if_it_is_upheld() {
    let world = World::with_tap(189);
    let worker =
        world.model("w", |packet| done(if packet["attempt"] == 1 { FIX } else { ADD_TAX }));
    let supervisor = world.model("s", plans(plan_with(&[(PATH, NEEDS_TAX)]), upholds_flags));
    let ran = world.run(json!({})).passed();
    assert_eq!(outcomes(&ran), ["tests/accept.sh passed"]);

    let first = &supervisor.packets("audit")[0];
    assert_eq!(flag_rules(first), "acceptance_test_failed");
    assert_eq!(first["acceptance_tests"][0]["content"], NEEDS_TAX);
    let revision = worker.packets("work")[1]["revision"].to_string();
    assert!(revision.contains("the acceptance test `tests/accept.sh` fails"), "{revision}");
    world.line("apply").passed();
    assert!(!world.project.join(PATH).exists());
}

#[test]
fn a_withdrawn_test_is_on_the_record_and_is_neither_asked_about_again_nor_kept() {
    let world = World::with_tap(189);
    let worker = world.model("w", varies(FIX));
    let audit = |packet: &Value| {
        if packet["attempt"] != 1 {
            return approves(packet);
        }
        let answer = json!({"id": packet["flags"][0]["id"], "justified": true, "why": "No tax was asked for."});
        say(merged(revise("Explain the total."), json!({"flags": [answer]})))
    };
    let supervisor = world.model("s", plans(plan_with(&[(PATH, NEEDS_TAX)]), audit));
    let ran = world.run(json!({})).passed().says("1 withdrawn");
    assert_eq!(outcomes(&ran), ["tests/accept.sh withdrawn"]);
    assert!(ran.records("No tax was asked for."));
    assert_eq!(flag_rules(&supervisor.packets("audit")[1]), "");
    assert!(!json!(worker.packets("work")).to_string().contains("tests/accept"));
    world.line("apply --keep-tests").passed().says("none is kept");
    assert!(!world.project.join(PATH).exists());
}

#[test]
fn a_pass_that_ignores_a_failing_test_is_refused() {
    let world = World::with_tap(189);
    world.model("w", works(FIX));
    let silent = |packet: &Value| pass_with(packet, json!({"flags": []}));
    world.model("s", plans(plan_with(&[(PATH, NEEDS_TAX)]), silent));
    world.run(json!({})).is(1, "BLOCKED");
    world.assert_no_branch();
}

#[test]
fn a_file_that_is_no_new_test_of_the_project_is_dropped() {
    let world = World::with_tap(189);
    world.model("w", works(FIX));
    let outside = world.path("tests/out.sh").display().to_string();
    let paths = [
        "../tests/out.sh",
        &outside,
        ".git/tests/a.sh",
        "check.sh",
        "tests/total.sh",
        "tests/deep/a.sh",
    ];
    world.model("s", plans(plan_with(&paths.map(|path| (path, "false\n"))), approves));
    let ran =
        world.run(json!({})).passed().says("another file has that path").says("runs nothing of");
    assert_eq!(ran.stderr.matches("are dropped").count(), paths.len());
    assert!(outcomes(&ran).is_empty() && !world.path("tests").exists());
}

#[test]
fn a_command_with_only_an_exit_code_can_pass_one_that_fails_on_the_base() {
    let world = World::with_tap(190);
    world.write("check.sh", "for test in tests/*.sh; do sh \"$test\" || exit 1; done\n");
    world.commit();
    world.model("w", works(ADD_TAX));
    world.model("s", plans(plan_with(&[(PATH, NEEDS_TAX)]), approves));
    assert_eq!(outcomes(&world.run(json!({})).passed()), ["tests/accept.sh passed"]);
}

#[test]
fn a_task_can_do_without_them() {
    let world = World::with_tap(189);
    world.model("w", works(FIX));
    let supervisor = world.model("s", plans(plan_with(&[(PATH, NEEDS_TAX)]), approves));
    assert!(outcomes(&world.run(json!({"no_acceptance_tests": true})).passed()).is_empty());
    assert_eq!(supervisor.packets("plan")[0]["may_write_tests"], false);
}

#[test]
fn a_person_can_answer_the_plans_packet_with_them() {
    let world = World::with_tap(189);
    world
        .line("init Fix --worker manual:hand --supervisor manual:eye --plan-packet ../question.md");
    assert!(world.read("../question.md").contains("acceptance_tests"));
    world.write("../plan.json", merged(plan(), plan_with(&[(PATH, NEEDS_TAX)])).to_string());
    world.line("plan --plan-file ../plan.json").is(0, "PLANNED");
    world.line("resume");
    world.sh(FIX);
    assert_eq!(outcomes(&world.line("verify")), ["tests/accept.sh failed"]);
    assert!(!world.project.join(PATH).exists());
    world.sign("").refused("verdict_refused");
    let ran = world.sign("--justify f1=Wrong").passed();
    assert_eq!(outcomes(&ran), ["tests/accept.sh withdrawn"]);
    assert!(ran.doubts("held_out_exposed"));
}
