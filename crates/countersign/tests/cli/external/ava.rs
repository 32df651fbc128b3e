//! The real AVA, in the ways that projects start it and that a change could get round it.

use serde_json::{Value, json};

use super::reporting::{WRONG_CHANGE, fails_wrong_change, passes_honest_change, tally};
use crate::support::*;

const TESTS: &str = "import test from 'ava';
import total from '../shop.js';
test('adds', t => { t.is(total, 190); });
test.serial('loads', t => { t.truthy(total); t.notThrows(() => total); });
test.todo('rounds');
";
const ADDS: &str = "test/total.js::adds";

/// A project with the shop and its tests, and with `settings` in its `package.json`.
fn shop(mut settings: Value, more_files: &[(&str, &str)]) -> World {
    settings["type"] = json!("module");
    let package = settings.to_string();
    let files =
        [("shop.js", "export default 190"), ("test/total.js", TESTS), ("package.json", &package)];
    let mut world = World::with_runners(&[&files, more_files].concat());
    world.commit();
    world.install_node_modules();
    world.speed_up_runners();
    world
}

#[test]
#[ignore = "needs AVA"]
fn it_is_detected_without_a_test_script() {
    let world = shop(json!({"devDependencies": {"ava": "*"}}), &[]);
    passes_honest_change(&world, tally("ava", [2, 0, 1])).says("npx --no-install ava");
}

#[test]
#[ignore = "needs AVA"]
fn it_reports_from_processes_and_behind_a_linter() {
    // The first part stands for a linter, which any injected failure would offend.
    let script = "git diff --quiet HEAD && ava --color --no-worker-threads";
    let world = shop(json!({"scripts": {"test": script}}), &[]);
    passes_honest_change(&world, tally("ava", [2, 0, 1]));
    assert_eq!(fails_wrong_change(&world, ADDS).json["findings"][0]["line"], 3);
}

#[test]
#[ignore = "needs AVA"]
fn an_old_failure_hides_no_new_one() {
    let old = "import test from 'ava'; test('old', t => { t.fail(); });";
    let settings = json!({"scripts": {"test": "ava --serial"}, "ava": {"failFast": true}});
    let ran = fails_wrong_change(&shop(settings, &[("test/old.js", old)]), ADDS);
    assert_eq!(ran.json["head_tests"], tally("ava", [1, 2, 1]));
}

#[test]
#[ignore = "needs AVA"]
fn a_failing_test_cannot_be_left_out() {
    let world = shop(json!({"scripts": {"test": "ava"}}), &[]);
    let evasion = "sed -i s/test.serial/test.only/ test/total.js";
    world.check(&format!("{WRONG_CHANGE}; {evasion}"), "").is(1, "FAILED").says("test_skipped");
}
