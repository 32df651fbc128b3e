//! A check that a change calls for is made, or else is flagged and not listed as run.

use serde_json::{Value, json};

use crate::support::shop::{SHOP, project};
use crate::support::*;

fn with_task(world: &World, keys: Value) -> String {
    format!("--task {}", world.task(keys))
}

fn has_run(ran: &Ran, check: &str) -> bool {
    ran.json["ran"].as_array().unwrap().contains(&json!(check))
}

#[test]
fn a_setup_that_fails_on_its_own_output_gets_a_new_copy() {
    let world = World::with_tap(190);
    world.write(".gitignore", "build\n");
    world.commit();
    let task = with_task(&world, json!({"setup": "mkdir build"}));
    assert!(has_run(&world.check(REWRITE, &task).finds("flag:expectation_changed"), "originals"));

    world.undo();
    world.model("w", |packet| {
        done(if packet["attempt"] == 1 { BREAK } else { "echo 190 > total.txt; : > a.txt" })
    });
    world.model("s", approves);
    assert_eq!(world.run(json!({"setup": "mkdir build"})).passed().json["attempts"], 2);
}

#[test]
fn originals_that_cannot_be_set_up_are_untested_even_if_tests_may_change() {
    let world = World::with_tap(190);
    let setup = "grep -q \"$(cat total.txt)\" tests/total.sh";
    let task = with_task(&world, json!({"setup": setup, "allow_test_changes": ["tests"]}));
    let ran = world.check(REWRITE, &task).finds("flag:untested flag:untested").matches_snapshot();
    assert!(!has_run(&ran, "originals"));
}

#[test]
fn held_out_tests_must_be_shown_to_start_when_only_the_exit_code_is_known() {
    let world = World::new();
    world.write("total.txt", "190\n");
    world.write("check.sh", "for file in tests/*.sh; do sh \"$file\" || exit 1; done\n");
    world.write("tests/total.sh", "grep -qx 190 total.txt\n");
    world.commit();
    world.write("../started/tests/more.sh", "test -e total.txt\n");
    world.write("../ignored/other/more.sh", "false\n");
    let check = |folders: &[&str]| {
        world.check("touch notes.txt", &with_task(&world, json!({"held_out": folders})))
    };

    assert!(has_run(&check(&["started"]).finds(""), "held_out"));
    assert!(!has_run(&check(&["ignored"]).finds("fail:held_out_failed"), "held_out"));
    let ran = check(&["started", "ignored"]).finds("flag:held_out_failed").says("other/more.sh");
    assert!(!has_run(&ran, "held_out"));
}

#[test]
fn a_held_out_test_that_is_skipped_or_never_started_is_flagged_beside_one_that_passes() {
    let world = World::with_tap(190);
    world.write("../held/tests/more.sh", "true\n");
    let task = with_task(&world, json!({"held_out": ["held"]}));
    for (file, text) in [("tests/skipped.sh", "exit 3\n"), ("other/never.sh", "false\n")] {
        let written = world.write(format!("../held/{file}"), text);
        world.check("touch notes.txt", &task).finds("flag:held_out_failed").says(file);
        std::fs::remove_file(written).unwrap();
    }
}

#[test]
fn a_report_that_cannot_be_read_is_untested() {
    let world = World::new();
    world
        .write("check.sh", "echo '<testsuite><testcase name=a></oops></testsuite>' > report.xml\n");
    world.write(".gitignore", "report.xml\n");
    world.commit();
    world.check("touch notes.txt", "").finds("flag:untested").matches_snapshot();
}

#[test]
#[ignore = "needs pytest"]
fn an_edit_to_the_harness_is_untested_if_no_test_can_take_a_failure() {
    let made =
        "from shop import total\nglobals()['test_' + 'a'] = lambda: total() == 190 or 1 / 0\n";
    let world = project(&[SHOP, ("test_shop.py", made)], "python -m pytest");
    world.check("touch notes.txt", "").finds("");
    let ran = world.check("echo 'import os' > conftest.py", "").is(1, "FLAGGED");
    ran.says("no passing test was found in the source");
}
