//! The changed lines that no test ran, with the real runners of each language.
//!
//! In the product's files, a line that must be reported ends in the comment `not run`.

use serde_json::{Value, json};

use super::maven::maven_shop;
use crate::support::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// A committed project with `files` and the command `test`.
fn committed(files: Files, test: &str) -> World {
    let policy = format!("test = {}", json!(test));
    let ignored = "target\nbuilt\ncoverage*\n.coverage*\n*.out\n__pycache__\nCargo.lock\n";
    let more = [("countersign.toml", policy.as_str()), (".gitignore", ignored)];
    let mut world = World::with_runners(&[files, &more].concat());
    world.speed_up_runners();
    world.commit();
    world
}

/// Writes `files`, and asserts that `check` is clean and reports just their marked lines.
#[track_caller]
fn check(world: &World, files: Files) -> Ran {
    let mut expected = Vec::new();
    for (path, text) in files {
        world.write(path, text);
        let marked = text.lines().zip(1..).filter(|(line, _)| line.ends_with("not run"));
        expected.extend(marked.map(|(_, line)| json!({"path": path, "line": line})));
    }
    expected.sort_by_key(|line| line["path"].to_string());
    let ran = world.check("true", "").is(0, "CLEAN");
    let proof = &ran.json["proof"];
    assert_eq!(proof["lines_not_run"], json!(expected), "{proof}\n{}", ran.stderr);
    let count = |key: &str| proof[key].as_u64().unwrap() as usize;
    assert_eq!(count("lines_changed"), count("lines_run") + expected.len());
    ran
}

/// Like [`check`], for a change of which every file is measured in the deciding run.
#[track_caller]
fn check_in_one_run(world: &World, files: Files) -> Ran {
    let ran = check(world, files);
    assert_eq!(ran.json["proof"]["files_not_measured"], Value::Null, "{}", ran.stderr);
    assert!(!ran.stderr.contains("measuring"), "{}", ran.stderr);
    assert!(!ran.stderr.contains("to see which"), "{}", ran.stderr);
    ran
}

const PYTHON_TESTS: &str = r#"
import os, subprocess, sys
import shop

def test_total():
    assert shop.total([1]) == 1

def test_tool():
    done = subprocess.run([sys.executable, "tool.py"], env={}, capture_output=True)
    assert done.stdout == b"2\n"

def test_fork():
    if os.fork() == 0:
        shop.total([])
        os._exit(0)
    assert os.wait()[1] == 0
"#;
const PYTHON_BASE: Files =
    &[("shop.py", "total = sum\n"), ("tool.py", "print(2)\n"), ("tests/test_a.py", PYTHON_TESTS)];
const PYTHON_CHANGE: Files = &[
    (
        "shop.py",
        r#""""The shop."""
def total(items):
    """Adds up."""
    if not items:
        return 0
    elif len(items) == 2:
        return 2
    try:
        if items[0] < 0:
            raise ValueError(  # not run
                "negative",  # not run
            )
    except KeyError:  # not run
        return 0  # not run
    return sum(items)
"#,
    ),
    (
        "tool.py",
        "import sys, shop\nif sys.argv[1:]:\n    print(0)  # not run\nprint(shop.total([1, 1]))\n",
    ),
    ("unused.py", "LIMIT = 3  # not run\n"),
];

#[test]
#[ignore = "needs pytest"]
fn python_is_measured_in_children_forks_and_workers() {
    for test in ["python -m pytest -q", "python -m pytest -q -n 2"] {
        let ran = check_in_one_run(&committed(PYTHON_BASE, test), PYTHON_CHANGE);
        assert_eq!(ran.json["proof"]["lines_run"], 10);
        ran.says("no test ran 4 of the 11 changed line(s) of code: 10-11, 13-14");
    }
}

#[test]
#[ignore = "needs pytest and coverage.py"]
fn python_is_measured_beside_its_own_coverage() {
    let test = "python -m coverage run --source=. -m pytest -q \
        && python -m coverage report --fail-under=50";
    check_in_one_run(&committed(PYTHON_BASE, test), PYTHON_CHANGE);
}

#[test]
#[ignore = "needs Python 3.12 or later"]
fn a_newer_python_is_measured_through_its_monitoring() {
    let suite = "import sys, unittest, test_a\nassert sys.monitoring\n\
        class Shop(unittest.TestCase):\n    def test_all(self):\n        \
        test_a.test_total(); test_a.test_tool(); test_a.test_fork()\n";
    let files = [PYTHON_BASE, &[("tests/test_suite.py", suite)]].concat();
    let world = committed(&files, "python3.13 -m unittest discover -s tests");
    check_in_one_run(&world, PYTHON_CHANGE);
}

#[test]
#[ignore = "needs pytest"]
fn a_policy_makes_them_flags() {
    let world = committed(PYTHON_BASE, "python -m pytest -q");
    world.sh("echo '\nflag_lines_not_run = true' >> countersign.toml");
    world.commit();
    world.check("echo 'LIMIT = 3' > unused.py", "").finds("flag:lines_not_run");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_fails_only_when_it_is_measured_passes() {
    let test =
        "import sys, shop\ndef test_plain():\n    assert 'countersign_lines' not in sys.modules\n";
    let world = committed(&[("shop.py", ""), ("test_a.py", test)], "python -m pytest -q");
    let ran = check(&world, &[("shop.py", "def unused():\n    return 1\n")]);
    assert_eq!(ran.json["proof"]["files_not_measured"], json!(["shop.py"]));
    assert_eq!(ran.json["skipped"][0]["check"], "lines_not_run");
}

#[test]
#[ignore = "needs pytest and Node.js"]
fn each_project_of_a_repository_measures_its_own_files() {
    let package = r#"{"scripts": {"test": "node --test"}}"#;
    let test = "require('node:test')('a', () => require('assert').equal(require('./a')(), 1));";
    let web = [
        ("web/package.json", package),
        ("web/a.test.js", test),
        ("web/a.js", "module.exports = () => 1;"),
    ];
    let world = committed(&[PYTHON_BASE, &web].concat(), "python -m pytest -q");
    let script =
        "module.exports = (big) => {\n  if (big)\n    return 2; // not run\n  return 1;\n};\n";
    let ran = check_in_one_run(&world, &[PYTHON_CHANGE, &[("web/a.js", script)]].concat());
    assert_eq!(ran.json["proof"]["lines_run"], 13);
}

const TYPESCRIPT: &str = "interface Cart {
  size: number;
}
export function total(cart: Cart): number {
  const sign = '€😀' as string;
  if (cart.size < 0) {
    throw new Error( // not run
      sign, // not run
    );
  }
  return cart.size;
}
";
const OLD_TYPESCRIPT: &str = "export const total = (cart: any) => cart.size;";

#[test]
#[ignore = "needs Node.js 24, Vitest and AVA"]
fn typescript_is_measured_with_stripped_types_and_through_source_maps() {
    for (test, import, body) in [
        ("node --test", "import test from 'node:test'", "() => assert.equal(total({size: 1}), 1)"),
        (
            "node --experimental-transform-types --test",
            "import test from 'node:test'",
            "() => assert.equal(total({size: 1}), 1)",
        ),
        ("vitest run", "import {test} from 'vitest'", "() => assert.equal(total({size: 1}), 1)"),
        (
            "vitest run --pool=threads",
            "import {test} from 'vitest'",
            "() => assert.equal(total({size: 1}), 1)",
        ),
        ("ava", "import test from 'ava'", "(t) => t.is(total({size: 1}), 1)"),
    ] {
        let tests = format!(
            "{import};\nimport assert from 'node:assert';\nimport {{total}} from './shop.ts';\ntest('total', {body});\n"
        );
        let package = r#"{"type": "module"}"#;
        let files = [("shop.ts", OLD_TYPESCRIPT), ("a.test.js", &tests), ("package.json", package)];
        let world = committed(&files, test);
        world.install_node_modules();
        let ran = check_in_one_run(&world, &[("shop.ts", TYPESCRIPT)]);
        assert_eq!(ran.json["proof"]["lines_run"], 3, "{test}");
    }
}

/// The tests start one child with no variables, and kill another.
const JAVASCRIPT_TESTS: &str = "const { execFileSync, spawn } = require('child_process');
const assert = require('assert');
const it = globalThis.it ?? require('node:test');
it('adds', () => assert.equal(require('./shop')('own'), 1));
it('starts', () => {
  const script = 'console.log(require(`./shop`)(`child`))';
  assert.equal(execFileSync(process.execPath, ['-e', script], { env: {} }), '1\\n');
});
it('kills', async () => {
  const script = 'console.log(require(`./shop`)(`killed`)); setInterval(() => {}, 1000)';
  const child = spawn(process.execPath, ['-e', script]);
  await new Promise((resolve) => child.stdout.once('data', resolve));
  child.kill('SIGKILL');
  assert.equal(await new Promise((resolve) => child.once('close', resolve)), null);
});
";
const JAVASCRIPT: &str = "module.exports = function total(caller) {
  let sum = 0;
  switch (caller) {
    case 'own':
      sum += 1;
      break;
    case 'child':
      sum += 1;
      break;
    case 'killed':
      sum += 1;
      break;
    default:
      sum += 2; // not run
  }
  return sum;
};
";

#[test]
#[ignore = "needs Node.js, Mocha and Jest"]
fn javascript_is_measured_in_children_and_beside_its_own_coverage() {
    let threshold = r#"{"jest": {"coverageThreshold": {"global": {"lines": 30}}}}"#;
    for test in [
        "mocha a.test.js",
        "node --test --experimental-test-coverage --test-coverage-lines=30",
        "jest",
        "jest --coverage",
        "jest --coverage --coverageProvider=v8",
    ] {
        let old = "module.exports = () => 1;";
        let files =
            [("shop.js", old), ("a.test.js", JAVASCRIPT_TESTS), ("package.json", threshold)];
        let world = committed(&files, test);
        world.install_node_modules();
        check_in_one_run(&world, &[("shop.js", JAVASCRIPT), ("unused.js", "f(); // not run\n")]);
    }
}

#[test]
#[ignore = "needs Node.js, TypeScript and Bun"]
fn built_output_is_measured_only_if_it_has_a_source_map_and_bun_never() {
    let tests = "import test from 'node:test';\nimport assert from 'node:assert';
        import {total} from './built/shop.js';\ntest('a', () => assert.equal(total({size: 1}), 1));\n";
    let unmarked = TYPESCRIPT.replace(" // not run", "");
    for (test, text, not_measured) in [
        ("tsc shop.ts --outDir built --sourceMap && node --test", TYPESCRIPT, Value::Null),
        ("tsc shop.ts --outDir built && node --test", &unmarked, json!(["shop.ts"])),
        ("tsc shop.ts --outDir built --sourceMap && bun test", &unmarked, json!(["shop.ts"])),
    ] {
        let package = r#"{"type": "module"}"#;
        let files = [("shop.ts", OLD_TYPESCRIPT), ("a.test.js", tests), ("package.json", package)];
        let world = committed(&files, test);
        world.install_node_modules();
        let ran = check(&world, &[("shop.ts", text)]);
        assert_eq!(ran.json["proof"]["files_not_measured"], not_measured, "{test}");
    }
}

const GO_TESTS: &str = r#"package shop

import ("os/exec"; "testing")

func TestTotal(t *testing.T) {
	if Total(1) != 1 { t.Fail() }
}

func TestTool(t *testing.T) {
	tool := t.TempDir() + "/tool"
	if exec.Command("go", "build", "-o", tool, "./tool").Run() != nil { t.FailNow() }
	command := exec.Command(tool)
	command.Env = []string{}
	if output, _ := command.CombinedOutput(); string(output) != "2\n" { t.Fail() }
}
"#;
const GO_BASE: Files = &[
    ("go.mod", "module shop\n\ngo 1.21\n"),
    ("shop.go", "package shop\nfunc Total(n int) int { return n }\n"),
    ("shop_test.go", GO_TESTS),
    ("tool/main.go", "package main\nimport \"shop\"\nfunc main() { println(shop.Total(2)) }\n"),
];
const GO_CHANGE: Files = &[
    (
        "shop.go",
        "package shop

func Total(size int) int {
	if size == 1 {
		return size
	} else if size < 0 {
		panic(size) // not run
	}
	switch size {
	case 2:
		return size
	case 3: // not run
	}
	return size + 1 // not run
}
",
    ),
    ("unused/unused.go", "package unused\n\nfunc F() { // not run\n\tprintln() // not run\n}\n"),
];

#[test]
#[ignore = "needs Go"]
fn go_is_measured_in_the_programs_that_tests_build_and_not_for_other_platforms() {
    let world = committed(GO_BASE, "go test ./...");
    check_in_one_run(&world, GO_CHANGE);
    world.write("shop_windows.go", "package shop\nfunc f() { println() }\n");
    let ran = check(&world, GO_CHANGE);
    assert_eq!(ran.json["proof"]["files_not_measured"], json!(["shop_windows.go"]));
}

#[test]
#[ignore = "needs Go"]
fn go_with_its_own_coverage_is_measured_in_a_further_run() {
    let test = "go test -coverprofile c.out . && go tool cover -func c.out";
    check(&committed(GO_BASE, test), GO_CHANGE).says("to see which changed lines run");
}

const RUST_TESTS: &str = r#"#[test]
fn tool() {
    let mut tool = std::process::Command::new(env!("CARGO_BIN_EXE_shop"));
    assert_eq!(tool.env_clear().output().unwrap().stdout, b"2\n");
}
"#;
const RUST: &str = r#"pub fn total(size: u32) -> u32 {
    if size == 1 {
        return size;
    }
    if size == 2 {
        return size;
    }
    #[cfg(windows)]
    println!("windows");
    size + 1 // not run
}

/// ```
/// assert_eq!(shop::first(&[1]), Some(&1));
/// ```
pub fn first<T>(items: &[T]) -> Option<&T> {
    items.first()
}

pub fn last<T>(items: &[T]) -> Option<&T> { // not run
    items.last() // not run
}

#[test]
fn adds() {
    assert_eq!(total(1), 1);
}
"#;

#[test]
#[ignore = "needs Cargo and nextest"]
fn rust_is_measured_in_children_and_examples_and_beside_its_own_flags() {
    let old = "pub fn total(n: u32) -> u32 { n }\n\n#[test]\nfn adds() {\n    assert_eq!(total(1), 1);\n}\n";
    let files = [
        ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"),
        ("src/lib.rs", old),
        ("src/main.rs", "fn main() { println!(\"{}\", shop::total(2)) }\n"),
        ("tests/tool.rs", RUST_TESTS),
    ];
    let with_flags = "export RUSTFLAGS=-Dwarnings; cargo nextest run && cargo test --doc";
    for test in ["cargo test", with_flags] {
        let ran = check_in_one_run(&committed(&files, test), &[("src/lib.rs", RUST)]);
        assert_eq!(ran.json["proof"]["lines_run"], 7);
    }
}

const JAVA_TESTS: &str = r#"package shop;
public class ToolTest {
    @org.junit.Test public void starts() throws Exception {
        String classes = Shop.class.getProtectionDomain().getCodeSource().getLocation().getPath();
        String java = System.getProperty("java.home") + "/bin/java";
        ProcessBuilder tool = new ProcessBuilder(java, "-cp", classes, "shop.Tool");
        tool.environment().clear();
        org.junit.Assert.assertEquals(0, tool.start().waitFor());
    }
}
"#;
const JAVA_TOOL: &str = "package shop;
public class Tool {
    public static void main(String[] words) {
        for (String word : words)
            System.out.println(word); // not run
        if (Shop.total() < 0) {
            System.exit(1); // not run
        } else System.exit(0);
    }
}
";

fn check_java(build: fn(Files) -> World) {
    let path = "shop/src/main/java/shop/Tool.java";
    let old = "package shop; public class Tool { public static void main(String[] a) {} }";
    let world = build(&[(path, old), ("shop/src/test/java/shop/ToolTest.java", JAVA_TESTS)]);
    let ran = check(&world, &[(path, JAVA_TOOL)]);
    assert_eq!(ran.json["proof"]["lines_run"], 3);
}

#[test]
#[ignore = "needs Maven"]
fn java_is_measured_with_maven() {
    check_java(maven_shop);
}

#[test]
#[ignore = "needs Gradle"]
fn java_is_measured_with_gradle() {
    check_java(super::gradle::gradle_shop);
}
