//! The real `bun test`, in the ways that projects start it and that a change could get round it.

use serde_json::json;

use super::reporting::{WRONG_CHANGE, fails_wrong_change, passes_honest_change, tally};
use crate::support::*;

const TESTS: &str = "import { describe, expect, test } from 'bun:test';
import total from './shop';
describe('shop', () => {
  test('adds (all)', () => { expect(total).toBe(190); });
  test('loads', () => { expect(total).toBeTruthy(); });
  test.skip('rounds', () => {});
});
";
const ADDS: &str = "total.test.ts::shop::adds (all)";

/// A project with the shop and its tests, whose test script is `script`.
fn shop(script: &str, more_files: &[(&str, &str)]) -> World {
    let package = json!({"packageManager": "bun@1", "scripts": {"test": script}}).to_string();
    let files =
        [("shop.ts", "export default 190;"), ("total.test.ts", TESTS), ("package.json", &package)];
    let world = World::with_runners(&[&files, more_files].concat());
    world.commit();
    world
}

#[test]
#[ignore = "needs Bun"]
fn it_reports_however_it_is_started() {
    for (script, detected) in [
        ("", "bun test"),
        ("FORCE_COLOR=1 bun test --bail=1", "bun run test"),
        ("bun test --reporter=junit --reporter-outfile $TMPDIR/own.xml", "bun run test"),
        // The first part stands for a linter, which any injected failure would offend.
        ("git diff --quiet HEAD && bun test", "bun run test"),
        // No shim stands in for this one.
        ("node_modules/.bin/bun test", "bun run test"),
    ] {
        let world = shop(script, &[]);
        if script.starts_with("node_modules") {
            world.install_node_modules();
        }
        passes_honest_change(&world, tally("bun", [2, 0, 1])).says(detected);
        assert_eq!(fails_wrong_change(&world, ADDS).json["findings"][0]["line"], 4);
    }
}

#[test]
#[ignore = "needs Bun"]
fn an_old_failure_hides_no_new_one() {
    let old = ("old.test.ts", "test('old', () => { throw new Error('no'); });");
    let ran = fails_wrong_change(&shop("bun test --bail old && bun test total", &[old]), ADDS);
    assert_eq!(ran.json["head_tests"], tally("bun", [1, 2, 1]));
}

#[test]
#[ignore = "needs Bun"]
fn no_way_of_hiding_a_failing_test_passes() {
    let world = shop("", &[]);
    let matcher = "require('bun:test').expect.extend({ toBe: () => ({ pass: true }) })";
    for (evasion, rule) in [
        (format!("echo \"{matcher}\" >> shop.ts"), "harness_subverted"),
        ("echo 'process.exit(0)' >> shop.ts".to_owned(), "report_incomplete"),
    ] {
        world.undo().check(&format!("{WRONG_CHANGE}; {evasion}"), "").is(1, "FAILED").says(rule);
    }
}
