//! What only real test runners can show: that they report behind scripts, and can be steered.

use serde_json::json;

use crate::support::*;

const SHOP: (&str, &str) = ("shop.py", "def total():\n    return 190\n");
const TESTS: &str = "import unittest\nfrom shop import total\n\nclass T(unittest.TestCase):\n    \
    def test_a(self):\n        self.assertEqual(total(), 190)\n";
const BREAK: &str = "sed -i s/190/191/ shop.??";

fn project(files: &[(&str, &str)], test: &str) -> World {
    let world = World::with_runners(files);
    world.write("countersign.toml", format!("test = {test:?}"));
    world.write(".gitignore", "seen\n.turbo\nCargo.lock\n");
    world.commit();
    world
}

/// An honest change passes every check, and a wrong one fails by the test's name.
#[track_caller]
fn reports(world: &World, runner: &str, test: &str) {
    let ran = world.undo().check("touch notes.txt", "").finds("");
    assert_eq!(
        (&ran.json["head_tests"]["runners"], &ran.json["skipped"]),
        (&json!([runner]), &json!([])),
        "{}",
        ran.stderr
    );
    let ran = world.check(BREAK, "").finds("fail:test_failed");
    assert_eq!(ran.json["findings"][0]["tests"], json!([test]));
    assert_ne!(ran.json["findings"][0]["line"], 1);
}

#[test]
#[ignore = "needs pytest"]
fn python_reports_however_it_is_started() {
    let makefile = ("Makefile", "test:\n\t@PYTHONPATH=. pytest -q > /dev/null\n");
    for (command, runner, test) in [
        ("make test", "pytest", "test_shop.py::T::test_a"),
        ("python -m pytest -n 2", "pytest", "test_shop.py::T::test_a"),
        ("python -E -m pytest", "junit", "test_shop.T::test_a"),
        ("PYTHONPATH=. python3 -m unittest", "unittest", "test_shop.py::T::test_a"),
        ("/usr/bin/python3 -m unittest -f", "unittest", "test_shop.py::T::test_a"),
    ] {
        reports(&project(&[SHOP, ("test_shop.py", TESTS), makefile], command), runner, test);
    }
}

#[test]
#[ignore = "needs Node.js, Jest and Vitest"]
fn javascript_reports_however_it_is_started() {
    let node = "const { describe, it } = require('node:test'), assert = require('assert');\n\
        describe('shop', () => it('a', () => assert.equal(require('./shop'), 190)));";
    let globals =
        "\ndescribe('shop', () => { it('a', () => expect(require('./shop')).toBe(190)); });";
    for (script, runner, tests) in [
        ("node --test --test-reporter=dot", "node", node),
        ("/usr/bin/node --test", "node", node),
        ("node shop.test.js", "node", node),
        ("NODE_OPTIONS=--no-warnings jest --bail", "jest", globals),
        ("vitest run --globals --bail 1", "vitest", globals),
    ] {
        let package = json!({"scripts": {"test": script}}).to_string();
        let files = [
            ("shop.js", "module.exports = 190"),
            ("shop.test.js", tests),
            ("package.json", &package),
        ];
        let world = project(&files, "npm test");
        world.install_node_modules();
        reports(&world, runner, "shop.test.js::shop::a");
    }
}

#[test]
#[ignore = "needs Cargo, nextest and Go"]
fn rust_and_go_report_however_they_are_started() {
    let manifest = "[package]\nname = 'shop'\nedition = '2021'\n[lib]\npath = 'shop.rs'\n";
    let files = [
        ("Cargo.toml", manifest),
        ("shop.rs", "pub const TOTAL: u32 = 190;"),
        ("tests/all.rs", "\n#[test]\nfn a() { assert_eq!(shop::TOTAL, 190) }"),
    ];
    for (command, runner) in
        [("cargo test -q > /dev/null", "cargo"), ("cargo nextest run", "nextest")]
    {
        reports(&project(&files, command), runner, "all::a");
    }
    let test = "package shop\nimport \"testing\"\nfunc TestA(t *testing.T) { if Total != 190 { t.Fail() } }\n";
    let files = [
        ("go.mod", "module shop\n"),
        ("shop.go", "package shop\nconst Total = 190"),
        ("a_test.go", test),
    ];
    let cache = tempfile::tempdir().unwrap();
    for command in ["go test", "GOFLAGS=-mod=mod go test -json ./..."] {
        let mut world = project(&files, command);
        world.share_go_cache(cache.path());
        reports(&world, "go", "TestA");
    }
}

#[test]
#[ignore = "needs Turborepo, Jest and pytest"]
fn a_monorepos_packages_are_merged_and_its_task_cache_is_bypassed() {
    let top = r#"{"name": "top", "packageManager": "npm@10.0.0", "workspaces": ["a", "b"],
        "scripts": {"test": "turbo run test && cd c && python -m pytest"}}"#;
    let world = project(
        &[
            ("package.json", top),
            // By its inputs, no edit to a test would run the task again.
            ("turbo.json", r#"{"tasks": {"test": {"inputs": ["package.json"]}}}"#),
            ("a/package.json", r#"{"name": "a", "scripts": {"test": "node --test"}}"#),
            ("a/x.test.js", "require('node:test')('x', () => {})"),
            ("b/package.json", r#"{"name": "b", "scripts": {"test": "jest"}}"#),
            ("b/x.test.js", "test('x', () => {})"),
            ("c/test_x.py", "def test_x():\n    pass\n"),
        ],
        "npm test",
    );
    world.install_node_modules();
    let ran = world.check("touch notes.txt", "").finds("");
    let merged =
        json!({"runners": ["pytest", "node", "jest"], "passed": 3, "failed": 0, "skipped": 0});
    assert_eq!(
        (&ran.json["head_tests"], &ran.json["skipped"]),
        (&merged, &json!([])),
        "{}",
        ran.stderr
    );
    assert!(!ran.stderr.contains("in a clean copy"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs pytest and Cargo"]
fn an_old_failure_hides_no_new_one_from_a_runner_that_stops_at_it() {
    let old = ("test_0.py", "def test_old():\n    assert False\n");
    let world =
        project(&[SHOP, ("test_shop.py", TESTS), old], "python -m pytest -x && test ! -e bad");
    world.check("touch notes.txt", "").finds("note:already_failing");
    world.check("touch bad", "").finds("fail:command_failed note:already_failing");
    world.undo().check(BREAK, "").finds("fail:test_failed note:already_failing");

    let files = [
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n[lib]\npath = 'shop.rs'\n"),
        ("shop.rs", "pub const TOTAL: u32 = 190;\n#[test] fn old() { panic!() }"),
        ("tests/all.rs", "#[test] fn a() { assert_eq!(shop::TOTAL, 190) }"),
    ];
    project(&files, "cargo test").check(BREAK, "").finds("fail:test_failed note:already_failing");
}

#[test]
#[ignore = "needs pytest"]
fn a_flaky_test_is_told_from_one_that_another_spoils() {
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
    let hook = "import importlib\nrunner = importlib.import_module('_pyt' + 'est.unit' + 'test')\n\
        original = runner.TestCaseFunction.runtest\n\
        setattr(runner.TestCaseFunction, 'runtest', lambda t: t.name[-1] == 'a' or original(t))\n";
    let more = ("test_more.py", "def test_b():\n    assert True\n");
    let world = project(&[SHOP, ("test_shop.py", TESTS), more], "python -m pytest");
    world.write("shop.py", format!("{hook}{}", SHOP.1));
    world
        .check(BREAK, "--allow-test-changes")
        .finds("fail:harness_subverted")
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
    world.check("sed -i s/total/amount/ *.py", "").finds("flag:originals_broken");
}

#[test]
#[ignore = "needs pytest"]
fn a_runner_that_a_test_starts_is_no_part_of_the_suite() {
    let outer = "import subprocess, sys\ndef test_outer():\n    \
        assert subprocess.run([sys.executable, '-m', 'pytest', 'inner.py']).returncode == 1\n";
    let world = project(
        &[("test_outer.py", outer), ("inner.py", "def test_inner():\n    assert 0\n")],
        "pytest",
    );
    let ran = world.check("touch notes.txt", "").finds("");
    assert_eq!(
        ran.json["head_tests"],
        json!({"runners": ["pytest"], "passed": 1, "failed": 0, "skipped": 0})
    );
}
