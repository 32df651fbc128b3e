//! JUnit and TAP reports that a test command writes by itself.

use crate::support::*;

/// A project whose tests pass and always exit 0. `script` finds `$broken` set if the total is wrong.
fn project(script: &str) -> World {
    let world = World::new();
    world.write(".gitignore", "build/\n");
    world
        .write("check.sh", format!("mkdir -p build; grep -qx 190 total.txt || broken=1\n{script}"));
    world.sh(FIX);
    world.commit();
    world
}

#[test]
fn a_failure_is_found_in_a_report_of_any_usual_name_in_an_ignored_folder() {
    let junit = "<!-- <testsuites> --><testsuite name='s'>\
        <testcase name='total' status='${broken:+failed}'>&#27;</testcase></testsuite>";
    let tap = "1..1\n${broken:+not }ok 1 - total #skipLink";
    for (file, report) in [("R.XML", junit), ("r.junit", junit), ("r.tap", tap), ("r.tap.log", tap)]
    {
        let world = project(&format!("echo \"{report}\" > build/{file}"));
        world.check(BREAK, "").is(1, "FAILED").matches_snapshot();
    }
}

#[test]
fn colour_timings_and_chance_lines_raise_no_alarm() {
    let world =
        project(r"printf '1..10\nok\n1..1\n\033[32mok 1\033[0m - total (%sms)\n' $(ls | wc -l)");
    let ran = world.check("touch notes.txt", "").is(0, "CLEAN");
    assert_eq!(ran.json["head_tests"]["passed"], 1);
}

#[test]
fn a_report_that_cannot_be_read_is_untested() {
    let cases = "<testcase name='a'/><testcase name='b'><b></testcase>";
    let world = project(&format!("echo \"<testsuite>{cases}</testsuite>\" > build/r.xml"));
    world.check(BREAK, "").finds("flag:untested").matches_snapshot();
}
