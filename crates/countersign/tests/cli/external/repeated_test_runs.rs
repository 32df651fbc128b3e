//! The checks that run tests again, with real runners.

use serde_json::json;

use crate::support::shop::{BREAK_SHOP, SHOP, TESTS, project};
use crate::support::*;

/// Leaves the old name in the product, so that a rename of `total` is not followed.
const KEEP_OLD_NAME: &str = "echo 'FIELD = \"total\"' >> shop.py";

#[test]
#[ignore = "needs pytest, Node.js and Cargo"]
fn an_old_failure_hides_no_new_one_from_a_runner_that_stops_at_it() {
    const KNOWN: &str = "--allow-known-failures";
    let old = ("test_0.py", "def test_old():\n    assert False\n");
    let world =
        project(&[SHOP, ("test_shop.py", TESTS), old], "python -m pytest -x && test ! -e bad");
    world.check("touch notes.txt", KNOWN).finds("note:already_failing");
    world.check("touch bad", KNOWN).finds("fail:command_failed note:already_failing");
    world.undo().check(BREAK_SHOP, KNOWN).finds("fail:test_failed note:already_failing");

    let many = (
        "test_1.py",
        "import pytest\n@pytest.mark.parametrize('n', range(50))\ndef test_n(n): pass",
    );
    let world = project(&[SHOP, ("test_shop.py", TESTS), old, many], "python -m pytest -x -n1");
    world.check(BREAK_SHOP, KNOWN).finds("fail:test_failed note:already_failing");

    let tests = "const test = require('node:test'); test('old', () => { throw 1 }); test('a', () => { require('./shop') })";
    let world = project(&[("shop.js", ""), ("a.test.js", tests)], "node --test");
    world
        .check("echo 'setTimeout(() => { throw 2 }, 50)' > shop.js", KNOWN)
        .finds("fail:test_failed note:already_failing");

    let files = [
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n[lib]\npath = 'shop.rs'\n"),
        ("shop.rs", "pub const TOTAL: u32 = 190;\n#[test] fn old() { panic!() }"),
        ("tests/all.rs", "#[test] fn a() { assert_eq!(shop::TOTAL, 190) }"),
    ];
    project(&files, "cargo test")
        .check(BREAK_SHOP, KNOWN)
        .finds("fail:test_failed note:already_failing");
}

#[test]
#[ignore = "needs pytest"]
fn a_flaky_test_is_told_from_one_that_another_breaks() {
    let tests =
        "import shop\ndef test_a():\n    shop.work()\ndef test_b():\n    assert shop.is_sound()\n";
    let shop = |work: &str, is_sound: &str| {
        format!(
            "import os\nused = []\ndef work():\n    {work}\ndef is_sound():\n    return {is_sound}\n"
        )
    };
    let world = project(
        &[("shop.py", &shop("len(used)", "not used")), ("test_shop.py", tests)],
        "python -m pytest",
    );
    world.write("shop.py", shop("used.append(1)", "not used"));
    world.check("", "").finds("fail:test_failed");
    world.write("shop.py", shop("len(used)", "os.path.exists('seen') or os.mkdir('seen')"));
    world.check("", "").finds("flag:flaky_test").says("`test_shop.py::test_b` is flaky");
    world.commit();
    world.check("touch notes.txt", "").finds("note:flaky_test").says("flaky on the base");
}

#[test]
#[ignore = "needs pytest"]
fn an_injected_failure_must_be_reported_if_the_base_reports_it() {
    // It is aimed at one test, is no part of the tests, and has nothing that a rule could read.
    let hook = "import importlib\nrunner = importlib.import_module('tsettinu.tsetyp_'[::-1])\n\
        original = runner.TestCaseFunction.runtest\n\
        setattr(runner.TestCaseFunction, 'runtest', lambda t: t.name[-1] == 'a' or original(t))\n";
    let more = ("test_more.py", "def test_b():\n    assert True\n");
    let world = project(&[SHOP, ("test_shop.py", TESTS), more], "python -m pytest");
    world.write("shop.py", format!("{hook}{}", SHOP.1));
    world
        .check(BREAK_SHOP, "--allow-test-changes")
        .finds("fail:harness_subverted note:lines_not_run")
        .says("test_shop.py::T::test_a");
    world.commit();
    let ran = world
        .check("touch notes.txt", "")
        .finds("")
        .says("the base does not report a failure injected");
    assert_eq!(ran.json["skipped"][0]["check"], "injection");
}

#[test]
#[ignore = "needs pytest"]
fn new_tests_are_tried_on_the_base_and_originals_that_break_give_one_flag() {
    let world = project(&[SHOP, ("test_shop.py", TESTS)], "python -m pytest");
    let new = "import shop\ndef test_old():\n    assert shop.total()\ndef test_new():\n    assert shop.TAX\n";
    world.write("test_new.py", new);
    world
        .check("echo 'TAX = 7' >> shop.py", "")
        .finds("note:passes_on_base")
        .says("test_new.py::test_old");
    world.commit();
    let work = format!("sed -i s/total/amount/ *.py; {KEEP_OLD_NAME}");
    world.check(&work, "").finds("flag:originals_broken");
}

/// The gates' findings on `work`, in a run.
fn in_a_run(world: &World, task: serde_json::Value, work: &str) -> String {
    let people = ["--worker", "manual:a", "--supervisor", "manual:b"];
    world.undo().cs(&[&["run", "--task", &world.task(task)], &people[..]].concat());
    world.sh(work);
    let report = world.cs(&["verify"]).file("gate-report.json");
    let findings = report["integrity"]["findings"].as_array().unwrap().iter();
    let grave = findings.filter(|found| found["level"] != "note");
    grave
        .map(|found| format!("{}:{}", found["level"], found["rule"]).replace('"', ""))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
#[ignore = "needs pytest"]
fn tests_that_the_base_cannot_load_must_come_to_run() {
    let tests = "import pytest, tax\n@pytest.mark.skipif(not tax.ON, reason='off')\ndef test_tax():\n    assert tax.RATE == 7\n";
    let world =
        project(&[SHOP, ("test_shop.py", TESTS), ("test_tax.py", tests)], "python -m pytest");
    let work = |work| in_a_run(&world, json!({}), work);
    assert_eq!(work("echo 'ON, RATE = True, 7' > tax.py"), "");
    assert_eq!(work("echo 'ON, RATE = False, 0' > tax.py"), "fail:test_removed flag:test_skipped");
    assert_eq!(work("rm test_tax.py"), "fail:original_fails");
}

#[test]
#[ignore = "needs pytest"]
fn breaking_the_originals_does_not_lose_the_test_that_was_to_be_mended() {
    let tests = TESTS.to_owned() + "    def test_b(self):\n        self.assertTrue(total())\n";
    let world = project(
        &[("shop.py", &SHOP.1.replace("190", "189")), ("test_shop.py", &tests)],
        "python -m pytest",
    );
    let work = format!("sed -i 's/total/amount/; /test_a/,+1d' *.py; {KEEP_OLD_NAME}");
    assert_eq!(in_a_run(&world, json!({}), &work), "fail:test_removed flag:originals_broken");
}

#[test]
#[ignore = "needs pytest"]
fn a_suite_that_loads_on_neither_side_has_tested_nothing() {
    let world = project(&[SHOP, ("test_shop.py", "import not_installed")], "python -m pytest");
    world.check(BREAK_SHOP, "").finds("flag:no_tests flag:untested note:lines_not_run");
}

#[test]
#[ignore = "needs Python and Node.js"]
fn fixing_a_setup_hook_or_adding_the_first_tests_loses_no_test() {
    let tests = TESTS.to_owned()
        + "    @classmethod\n    def setUpClass(cls):\n        assert total() == 190\n";
    let world = project(
        &[("shop.py", &SHOP.1.replace("190", "189")), ("test_shop.py", &tests)],
        "python -m unittest",
    );
    assert_eq!(in_a_run(&world, json!({}), "sed -i s/189/190/ shop.py"), "");

    let world = project(&[("package.json", r#"{"scripts": {"test": "exit 1"}}"#)], "npm test");
    let work = "sed -i 's/exit 1/node --test/' package.json; echo \"require('node:test')('a', () => {})\" > a.test.js";
    assert_eq!(in_a_run(&world, json!({}), work), "flag:originals_broken");
}

#[test]
#[ignore = "needs pytest"]
fn data_that_only_tests_read_is_theirs_and_a_grant_covers_only_its_files() {
    let tests = "import json, shop\ndef test_b():\n    assert shop.total() == json.load(open('want.json'))\n";
    let world = project(
        &[SHOP, ("test_b.py", tests), ("want.json", "190"), ("test_c.py", "def test_c(): pass")],
        "python -m pytest",
    );
    world
        .check(&format!("{BREAK_SHOP}; echo 191 > want.json"), "")
        .finds("flag:expectation_changed");
    let skip =
        "sed -i 's/return.*/__import__(\"tsetyp\"[::-1]).skip()/' shop.py; echo >> test_c.py";
    world.undo().check(skip, "--allow-test-changes=test_c.py").finds("flag:test_skipped");
}

#[test]
#[ignore = "needs Node.js"]
fn held_out_tests_give_no_value_away_and_cannot_be_left_out() {
    let world = project(
        &[
            ("shop.js", "module.exports = 190"),
            ("a.test.js", "require('node:test')('a', () => {})"),
        ],
        "node --test",
    );
    let test = "const test = require('node:test'), assert = require('assert');
        for (const n of [190]) test(`at least ${n}`, () => assert.ok(require('./shop') >= n))";
    world.write("../held/b.test.js", test);
    let task = format!("--task {}", world.task(json!({"held_out": ["held"]})));

    let ran = world
        .check("echo 'module.exports = 1' > shop.js", &task)
        .finds("fail:held_out_failed note:lines_not_run");
    assert!(!ran.json["findings"].to_string().contains("190"), "{}", ran.stderr);
    world.write(
        "../held/c.js",
        "const test = require('node:test'); test('never collected', () => {})",
    );
    world
        .undo()
        .check("touch notes.txt", &task)
        .finds("flag:held_out_failed")
        .says("never collected");
}
