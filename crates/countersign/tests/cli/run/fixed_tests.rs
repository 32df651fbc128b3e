//! The tests that fail on the base and pass now, and what a run does if there are none.

use serde_json::{Value, json};

use crate::support::*;

const FEATURE: &str = "echo 5 > tax.cfg";
const ITS_TEST: &str = "echo 'grep -qx 5 tax.cfg' > tests/tax.sh";

fn changes_behaviour() -> impl FnMut(&Value) -> String {
    plans(json!({"changes_behaviour": true}), approves)
}

#[test]
fn the_proof_comes_first_in_the_summary_the_packet_the_report_and_the_attestation() {
    let world = World::with_tap(189);
    world.model("w", works(&format!("{FIX}; {FEATURE}; {ITS_TEST}; echo true > tests/idle.sh")));
    let supervisor = world.model("s", changes_behaviour());
    let ran = world.run(json!({})).passed();

    let proof = &ran.json["proof"];
    assert_eq!(proof["fixed_tests"], json!(["tests/tax.sh", "tests/total.sh"]));
    assert_eq!(&ran.file("verdict.json")["proof"], proof);
    assert_eq!(&supervisor.packets("audit")[0]["proof"], proof);
    let payload = decoded(ran.file("attestation.json")["payload"].as_str().unwrap());
    let statement: Value = serde_json::from_slice(&payload).unwrap();
    assert_eq!(&statement["predicate"]["proof"], proof);
    assert_eq!(statement["predicate"]["supervisor_exam"], "not examined");

    let sentence = "2 tests fail on the base and pass now";
    let summary = &ran.stderr;
    let first_row = summary.lines().skip_while(|line| !line.starts_with("PASS")).nth(1);
    assert!(first_row.unwrap().contains(sentence), "{summary}");
    let page = world.read(world.line("report --markdown").text("report"));
    let first_section = page.split("\n### ").nth(1).unwrap();
    assert!(first_section.starts_with("Proof") && first_section.contains(sentence), "{page}");
}

#[test]
fn a_check_has_the_proof_and_asks_for_no_test() {
    let world = World::with_tap(190);
    assert_eq!(world.check(FEATURE, "").finds("").json["proof"]["fixed_tests"], json!([]));
    let ran = world.check(ITS_TEST, "").finds("").says("1 test fails on the base and passes now");
    assert_eq!(ran.json["proof"]["fixed_tests"], json!(["tests/tax.sh"]));
}

#[test]
fn a_command_that_reports_no_single_tests_counts_as_one() {
    let ran = World::new().check(FIX, "").is(0, "CLEAN");
    assert_eq!(ran.json["proof"]["fixed_tests"], json!(["sh check.sh"]));
}

#[test]
fn a_worker_is_sent_back_for_a_test_and_loses_no_retry() {
    let world = World::with_tap(190);
    let worker = world.model("w", |packet| match packet["attempt"].as_u64() {
        Some(1) => done(FEATURE),
        Some(2) => done("echo false > tests/tax.sh"),
        _ => done(ITS_TEST),
    });
    let supervisor = world.model("s", changes_behaviour());
    let ran = world.run(json!({"max_worker_retries": 1})).passed();
    assert_eq!(ran.json["proof"]["fixed_tests"], json!(["tests/tax.sh"]));
    let packets = worker.packets("work");
    assert_eq!(packets[0]["needs_fixed_test"], true);
    assert!(packets[1]["revision"].to_string().contains("no_fixed_test"));
    assert_eq!(Vec::from_iter(supervisor.packets("audit").iter().map(flag_rules)), [""]);
}

#[test]
fn if_no_test_comes_the_supervisor_must_say_why() {
    let world = World::with_tap(190);
    let worker = world.model("w", works(FEATURE));
    let silent = |packet: &Value| pass_with(packet, json!({"flags": []}));
    world.model("s", plans(json!({"changes_behaviour": true}), silent));
    world.model("s2", changes_behaviour());
    world.line("run Add --supervisor s").is(1, "BLOCKED");
    world.assert_no_branch();
    assert_eq!(worker.packets("work").len(), 2);
    let ran = world.line("run Add --supervisor s2").passed();
    assert_eq!(ran.json["accepted_flags"][0]["rule"], "no_fixed_test");
}

#[test]
fn comments_alone_never_pass_even_with_a_test_that_reads_them() {
    let comment = "echo '# Fixed.' >> app.py";
    for test in ["", "echo 'grep -q Fixed app.py' > tests/fixed.sh"] {
        let world = World::with_tap(190);
        world.write("app.py", "rate = 1\n");
        world.commit();
        world.model("w", works(&format!("{comment}\n{test}")));
        let supervisor = world.model("s", changes_behaviour());
        world.run(json!({})).is(1, "BLOCKED").says("nothing but comments");
        assert!(supervisor.packets("audit").is_empty());
    }
}

#[test]
fn a_plan_that_does_not_say_is_a_flag_and_one_that_says_no_is_none() {
    for (answer, flags) in [(None, "no_fixed_test"), (Some(false), "")] {
        let world = World::with_tap(190);
        let worker = world.model("w", works(FEATURE));
        let supervisor = world.model("s", plans(json!({"changes_behaviour": answer}), approves));
        world.run(json!({})).passed();
        assert_eq!(worker.packets("work").len(), 1);
        assert_eq!(flag_rules(&supervisor.packets("audit")[0]), flags);
    }
}
