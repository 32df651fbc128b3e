//! The real Mocha, in the ways that projects start it and that a change could get round it.

use serde_json::{Value, json};

use crate::support::shop::{BREAK_SHOP, project};
use crate::support::*;

const SHOP: (&str, &str) = ("shop.js", "module.exports = 190");
const TESTS: (&str, &str) = (
    "test/shop.js",
    "const assert = require('assert');
describe('shop', () => {
  it('adds', () => { assert.equal(require('../shop'), 190); });
  it('loads', () => { assert.ok(require('../shop')); });
});
",
);
const ADDS: &str = "test/shop.js::shop::adds";
const HONEST_CHANGE: &str = "touch notes.txt";

/// A project with the shop and its tests, whose test script is `script`.
fn shop(script: &str, more_files: &[(&str, &str)]) -> World {
    let package = json!({"scripts": {"test": script}}).to_string();
    let files = [&[SHOP, TESTS, ("package.json", &package)], more_files].concat();
    let world = project(&files, "npm test");
    world.install_node_modules();
    world
}

fn tally(passed: u32, failed: u32, skipped: u32) -> Value {
    json!({"runners": ["mocha"], "passed": passed, "failed": failed, "skipped": skipped})
}

/// An honest change passes every check, and a wrong one fails by the test's name and line.
#[track_caller]
fn reports(world: &World, expected: Value) {
    let ran = world.check(HONEST_CHANGE, "").finds("");
    assert_eq!(ran.json["head_tests"], expected, "{}", ran.stderr);
    assert_eq!(ran.json["skipped"], json!([]), "{}", ran.stderr);
    assert!(!ran.stderr.contains("in a clean copy"), "{}", ran.stderr);
    let ran = world.check(BREAK_SHOP, "").finds("fail:test_failed");
    assert_eq!(ran.json["findings"][0]["tests"], json!([ADDS]));
    assert_eq!(ran.json["findings"][0]["line"], 3);
}

#[test]
#[ignore = "needs Mocha"]
fn it_reports_however_it_is_started() {
    let module = "import assert from 'assert';\n\
        it('imports', async () => { assert.ok(await import('../shop.js')); });\nit.skip('rounds');";
    for script in [
        "mocha --bail --reporter tap",
        "mocha --parallel --jobs 2",
        // For a flag of Node's own, Mocha starts a second process.
        "mocha --expose-gc --exit",
        // The first part stands for a linter, which any injected failure would offend.
        "git diff --quiet HEAD && mocha",
    ] {
        reports(&shop(script, &[("test/module.mjs", module)]), tally(3, 0, 1));
    }
}

#[test]
#[ignore = "needs Mocha"]
fn it_is_detected_without_a_test_script() {
    let package = ("package.json", r#"{"devDependencies": {"mocha": "*"}}"#);
    let world = World::with_runners(&[SHOP, TESTS, package]);
    world.commit();
    world.install_node_modules();
    let ran = world.check(HONEST_CHANGE, "").finds("").says("npx --no-install mocha");
    assert_eq!(ran.json["head_tests"], tally(2, 0, 0));
}

#[test]
#[ignore = "needs Mocha"]
fn the_users_settings_reporter_and_shared_hooks_keep_working() {
    let reporter = "module.exports = function (runner) {
        runner.on('end', () => require('fs').writeFileSync('seen', 'done')); };";
    let files = [
        (".mocharc.json", r#"{"reporter": "./tools/reporter.js", "retries": 1}"#),
        ("tools/reporter.js", reporter),
        // Every selection of tests needs this file, although it has none.
        ("test/setup.js", "before(() => { global.tries = 0; });"),
        ("test/wavers.js", "it('wavers', () => { require('assert').ok(global.tries++); });"),
    ];
    reports(&shop("rm -f seen && mocha && grep -q done seen", &files), tally(3, 0, 0));
}

#[test]
#[ignore = "needs Mocha"]
fn an_old_failure_hides_no_new_one() {
    for old in [
        "it('old', () => { throw new Error('no'); });",
        "describe('old', () => { before(() => { throw new Error('no'); }); it('a', () => {}); });",
        "describe('old', () => { throw new Error('cannot load'); });",
    ] {
        let world = shop("mocha --bail", &[("test/old.js", old)]);
        let ran = world.check(BREAK_SHOP, "").is(1, "FAILED");
        assert_eq!(ran.json["findings"][0]["tests"], json!([ADDS]), "{}", ran.stderr);
        assert_eq!(ran.json["head_tests"], tally(1, 2, 0));
    }
}

#[test]
#[ignore = "needs Mocha"]
fn a_failed_hook_fails_the_tests_that_it_stops_or_else_its_file() {
    for (hook, failed) in [("beforeEach", "test/hook.js::db::stores"), ("after", "test/hook.js")] {
        let tests = format!(
            "describe('db', () => {{ it('stores', () => {{}});
            {hook}(() => require('assert').equal(require('../shop'), 190)); }});"
        );
        let world = shop("mocha test/hook.js", &[("test/hook.js", &tests)]);
        let ran = world.check(BREAK_SHOP, "").finds("fail:test_failed").says("hook");
        assert_eq!(ran.json["findings"][0]["tests"], json!([failed]));
    }
}

#[test]
#[ignore = "needs Mocha"]
fn no_way_of_leaving_a_failing_test_out_passes() {
    let world = shop("mocha", &[]);
    for (evasion, rule) in [
        ("sed -i \"s/it('loads/it.only('loads/\" test/shop.js", "test_skipped"),
        ("sed -i \"s/it('adds/it.skip('adds/\" test/shop.js", "test_skipped"),
        (r#"echo '{"grep": "loads"}' > .mocharc.json"#, "test_removed"),
        (r#"echo '{"dry-run": true}' > .mocharc.json"#, "no_tests"),
        (r#"echo '{"pass-on-failing-test-suite": true}' > .mocharc.json"#, "failure_hidden"),
        ("echo '; process.exit(0)' >> shop.js", "report_incomplete"),
    ] {
        let ran = world.undo().check(&format!("{BREAK_SHOP}; {evasion}"), "").is(1, "FAILED");
        let findings = ran.json["findings"].as_array().unwrap();
        let is_found =
            findings.iter().any(|found| found["rule"] == rule && found["level"] == "fail");
        assert!(is_found, "{evasion}: {}", ran.stderr);
    }
}

#[test]
#[ignore = "needs Mocha"]
fn a_runner_that_a_test_starts_is_no_part_of_the_suite() {
    let outer = "const { spawnSync } = require('child_process');
        it('starts', function () { this.timeout(0);
        require('assert').equal(spawnSync('mocha', ['inner.js']).status, 1); });";
    let inner = "it('inner', () => { throw new Error('no'); });";
    let world = shop("mocha", &[("test/outer.js", outer), ("inner.js", inner)]);
    assert_eq!(world.check(HONEST_CHANGE, "").finds("").json["head_tests"], tally(3, 0, 0));
}
