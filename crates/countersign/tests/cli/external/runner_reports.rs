//! What only real test runners can show: that they report behind scripts, and can be steered.

use serde_json::json;

use crate::support::shop::{BREAK_SHOP, SHOP, TESTS, project, project_with_own_caches};
use crate::support::*;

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
    let ran = world.check(BREAK_SHOP, "").finds("fail:test_failed");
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
        ("git diff --quiet HEAD && python -m pytest", "pytest", "test_shop.py::T::test_a"),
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
        // The first part stands for a linter, which any injected failure would offend.
        ("git diff --quiet HEAD && jest", "jest", globals),
        ("git diff --quiet HEAD && node --test", "node", node),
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
    for command in ["go test", "GOFLAGS=-mod=mod go test -json ./..."] {
        let mut world = project_with_own_caches(&files, command);
        if command != "go test" {
            world.speed_up_runners();
        }
        reports(&world, "go", "TestA");
        let kept = world.sh("grep -rl --include=index.json go-build ../state/work/bases | wc -l");
        assert_eq!(kept == "1", command == "go test");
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

#[test]
#[ignore = "needs pytest"]
fn a_runners_own_report_is_kept_and_a_printed_sample_is_not_read() {
    let sample = "def test_prints():\n    print('1..1\\nnot ok 1 - sample')\n";
    let command =
        "pytest -s test_a.py --junitxml=seen && python -m pytest test_shop.py --junitxml=a.xml";
    let world = project(&[SHOP, ("test_shop.py", TESTS), ("test_a.py", sample)], command);
    world.sh("echo '\ncommands = [\"grep -q testcase a.xml\"]' >> countersign.toml");
    world.commit();
    let ran = world.check("touch notes.txt", "").finds("");
    assert_eq!((&ran.json["head_tests"]["passed"], &ran.json["skipped"]), (&json!(2), &json!([])));
}
