//! A run of a few tests leaves out the linters and the other test files, and nothing that it needs.

use super::reporting::{WRONG_CHANGE, passes_honest_change, tally};
use crate::support::shop::{SHOP, TESTS, project};

/// Stands for a linter that refuses any injected failure.
const LINTER: &str = "require('child_process').execSync('git diff --quiet HEAD');";

#[test]
#[ignore = "needs Node.js and TypeScript"]
fn linters_judge_the_change_and_are_left_out_of_the_injection() {
    let tests = "const test = require('node:test');\ntest('adds', () => {\n  require('assert').equal(require('./built/shop'), 190);\n});";
    let settings = r#"{"compilerOptions": {"outDir": "built", "module": "node16"}}"#;
    let world = project(
        &[("shop.ts", "export = 190;"), ("total.test.js", tests), ("tsconfig.json", settings)],
        // The compiler is needed each time, as its output is removed.
        "node node_modules/xo/cli.js && rm -rf built && tsc && node --test total.test.js",
    );
    world.sh("printf 'node_modules\nbuilt\n' >> .git/info/exclude");
    world.write("node_modules/xo/cli.js", LINTER);
    let ran = passes_honest_change(&world, tally("node", [1, 0, 0]));
    // Had the linter refused the edit, it would have been made again as the runner started.
    assert_eq!(ran.stderr.matches("with failures injected").count(), 1, "{}", ran.stderr);

    world.write(
        "node_modules/xo/cli.js",
        "if (require('fs').existsSync('bad.txt')) process.exit(1);",
    );
    world.undo().check("touch bad.txt", "").is(1, "FAILED").says("command_failed");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_loads_other_files_until_it_has_all_changed_code() {
    // No failure can be injected into this test, so its file is never among the chosen.
    let other = "import helper\ntest_other = lambda: None\n";
    let files = [SHOP, ("test_shop.py", TESTS), ("helper.py", ""), ("test_another.py", other)];
    let world = project(&files, "python3 -m pytest");
    let patch = "echo 'import unittest; unittest.TestCase.assertEqual = print' > helper.py";
    world.check(&format!("{WRONG_CHANGE}; {patch}"), "").is(1, "FAILED").says("harness_subverted");
}

#[test]
#[ignore = "needs pytest"]
fn python_linters_and_other_test_files_are_left_out_of_the_injection() {
    let is_unedited = "import os\nif os.system('git diff --quiet HEAD'):\n    os._exit(3)\n";
    let files = [
        SHOP,
        ("test_shop.py", TESTS),
        ("test_another.py", &format!("{is_unedited}test_other = lambda: None\n")),
        ("flake8.py", is_unedited),
    ];
    let world = project(&files, "python3 -m flake8 shop.py && python3 -m pytest");
    let ran = passes_honest_change(&world, tally("pytest", [2, 0, 0]));
    assert_eq!(ran.stderr.matches("with failures injected").count(), 1, "{}", ran.stderr);
}
