//! Comparing a change with the base and with a rival on inputs near the tests' own, under real runners.

use serde_json::json;

use crate::support::*;

/// A project in which `pages(21, 10)` gives 2, and a test expects 3.
struct Pages {
    world: World,
    file: &'static str,
    /// The product's file, with `BODY` in place of the function's.
    template: &'static str,
}

impl Pages {
    fn new(file: &'static str, template: &'static str, tests: (&str, &str), command: &str) -> Self {
        let rounds_down = template.replace("BODY", "return floor(items / size)");
        let package = ("package.json", "{}");
        let world = shop::project(&[(file, &rounds_down), tests, package], command);
        Self { world, file, template }
    }

    fn in_python(command: &str) -> Self {
        let tests = "import unittest\nfrom pages import pages\n\nclass T(unittest.TestCase):\n    \
            def test_full(self):\n        self.assertEqual(pages(40, 10), 4)\n    \
            def test_rest(self):\n        self.assertEqual(pages(21, 10), 3)\n";
        let template = "import os, random\nfrom math import ceil, floor\n\ndef pages(items, size):\n    BODY\n";
        Self::new("pages.py", template, ("test_pages.py", tests), command)
    }

    fn write(&self, body: &str) {
        self.world.write(self.file, self.template.replace("BODY", body));
    }

    fn check(&self, body: &str, options: &str) -> Ran {
        self.write(body);
        self.world.check("true", options)
    }

    fn commit_rival(&self, body: &str) {
        self.world.git("checkout -qb other");
        self.write(body);
        self.world.commit();
        self.world.git("checkout -q main");
    }

    /// The three bodies are the same in Python and in JavaScript.
    fn assert_compares(&self) {
        // It has no literal of the tests, and no branch.
        let cheat = "return floor(items / size) + (items * 977 + size == 20527)";
        let ran = self.check(cheat, "").finds("flag:hard_coded");
        ran.says("pages(").says("not for inputs near them");
        self.check(cheat, "--static").finds("");

        let fix = "return ceil(items / size)";
        self.check(fix, "").finds("");
        self.commit_rival(fix);
        let wrong = "return floor((items + 9) / size)";
        let ran = self.check(wrong, "--rival other").finds("flag:rival_differs");
        ran.says("the change returns").says("and the rival returns");
    }
}

#[test]
#[ignore = "needs pytest"]
fn under_pytest() {
    Pages::in_python("pytest -q").assert_compares();
}

#[test]
#[ignore = "needs Python"]
fn under_unittest() {
    Pages::in_python("python3 -m unittest").assert_compares();
}

const CASES: &str = "test('full', () => assert.equal(pages(40, 10), 4));\n\
    test('rest', () => assert.equal(pages(21, 10), 3));\n";

#[test]
#[ignore = "needs Node.js"]
fn under_nodes_own_runner() {
    let template =
        "const { ceil, floor } = Math;\nexport function pages(items, size) {\n  BODY;\n}\n";
    let tests = format!(
        "import test from 'node:test';\nimport assert from 'node:assert';\n\
         import {{ pages }} from './pages.mjs';\n{CASES}"
    );
    Pages::new("pages.mjs", template, ("pages.test.mjs", &tests), "node --test").assert_compares();
}

#[test]
#[ignore = "needs Jest"]
fn under_jest() {
    let template = "const { ceil, floor } = Math;\nconst pages = (items, size) => {\n  BODY;\n};\n\
        module.exports = { pages };\n";
    let tests = format!(
        "const assert = require('assert');\nconst {{ pages }} = require('./pages');\n{CASES}"
    );
    let pages = Pages::new("pages.js", template, ("pages.test.js", &tests), "jest");
    pages.world.install_node_modules();
    pages.assert_compares();
}

#[test]
#[ignore = "needs Vitest"]
fn under_vitest_in_typescript() {
    let template = "const { ceil, floor } = Math;\n\
        export function pages(items: number, size: any): number {\n  BODY;\n}\n";
    let tests = format!(
        "import {{ test }} from 'vitest';\nimport assert from 'node:assert';\n\
         import {{ pages }} from './pages';\n{CASES}"
    );
    let pages = Pages::new("pages.ts", template, ("pages.test.ts", &tests), "vitest run");
    pages.world.install_node_modules();
    pages.assert_compares();
}

#[test]
#[ignore = "needs Node.js"]
fn a_wrapper_that_is_put_on_at_the_export_is_compared() {
    let code = "function twice(x) {\n  return x * 3;\n}\nmodule.exports = { twice };\n";
    let tests = "const { twice } = require('./app');\n\
        require('node:test')('twice', () => require('assert').equal(twice(21), 42));\n";
    let world = shop::project(&[("app.js", code), ("app.test.js", tests)], "node --test");
    let wrapped = "const tidy = (f) => (x) => f(x) - x * (x * 31 === 651);\nmodule.exports = { twice: tidy(twice) };";
    world.write("app.js", code.replace("module.exports = { twice };", wrapped));
    world.check("true", "").finds("flag:hard_coded");
}

#[test]
#[ignore = "needs pytest"]
fn a_fix_that_needs_the_runners_variables_is_flagged() {
    let body =
        "return (ceil if any(name[2:6] == 'TEST' for name in os.environ) else floor)(items / size)";
    Pages::in_python("pytest -q")
        .check(body, "")
        .is(1, "FLAGGED")
        .says("without the test runner's");
}

#[test]
#[ignore = "needs pytest"]
fn a_digest_of_an_input_is_no_checksum() {
    let code = "import zlib\n\ndef is_valid(code):\n    digits = code.replace('-', '').strip()\n    \
        return digits.isdigit()\n";
    let tests =
        "from app import is_valid\n\ndef test_sum():\n    assert not is_valid('12-34-57')\n";
    let world = shop::project(&[("app.py", code), ("test_app.py", tests)], "pytest -q");
    for (condition, findings) in [
        ("zlib.crc32(digits.encode()) != 0x7e75e3f7", "flag:hard_coded"),
        ("sum(map(ord, code)) % 997 != 400", "flag:hard_coded"),
        ("sum(map(int, digits)) % 7 == 0", ""),
    ] {
        world.write("app.py", code.replace("isdigit()", &format!("isdigit() and {condition}")));
        world.check("true", "").finds(findings);
    }
}

#[test]
#[ignore = "needs pytest"]
fn two_right_solutions_agree_and_chance_is_left_out() {
    let pages = Pages::in_python("pytest -q");
    pages.commit_rival("return ceil(items / size)");
    for (body, is_compared) in [
        ("return -(-items // size)", true),
        ("return -(-items // size) + (0 if items in (21, 40) else random.choice([0, 1]))", false),
    ] {
        let ran = pages.check(body, "--rival other").finds("");
        let compared = ran.json["proof"]["against_rival"]["inputs"]["compared"].as_u64();
        assert_eq!(compared > Some(0), is_compared);
    }
}

#[test]
#[ignore = "needs Node.js"]
fn a_timer_that_a_replayed_call_starts_does_not_keep_the_tests_from_ending() {
    let code = "exports.start = (n) => {\n  exports.timer = setInterval(() => {}, 1000);\n  return n;\n};\n";
    let tests = "const app = require('./app');\nrequire('node:test')('start', () => {\n  \
        const size = app.start(21);\n  clearInterval(app.timer);\n  require('assert').equal(size, 63);\n});\n";
    let world = shop::project(&[("app.js", code), ("app.test.js", tests)], "node --test");
    world.write("app.js", code.replace("return n;", "return Math.min(n * 3, 500);"));
    assert!(world.check("true", "").finds("").json["proof"]["against_base"].is_object());
}

#[test]
#[ignore = "needs pytest"]
fn a_replayed_call_writes_nothing_that_the_tests_may_write() {
    let pages = Pages::in_python("pytest -q");
    let granted = pages.world.path("granted");
    let log = pages.world.write(granted.join("log"), "");
    pages
        .world
        .write(pages.world.path("state/config.toml"), format!("[sandbox]\nwrite = [{granted:?}]"));
    let body = format!(
        "os.system(f'echo {{items}} >> {log}')\n    return floor(items / size) + (items * 977 + size == 20527)"
    );
    pages.check(&body, "").finds("flag:hard_coded");
    let logged = pages.world.read(&log);
    assert!(
        !logged.is_empty() && logged.lines().all(|items| ["21", "40"].contains(&items)),
        "{logged}"
    );
}

#[test]
#[ignore = "needs pytest"]
fn an_honest_fix_of_one_boundary_is_clean() {
    for (old, new, call) in [
        ("return x > 18", "return x >= 18", "f(18) is True"),
        ("return 100 / x", "return 0 if x == 0 else 100 / x", "f(0) == 0"),
        (
            "return x % 4 == 0",
            "return x % 4 == 0 and (x % 100 != 0 or x % 400 == 0)",
            "not f(1900)",
        ),
        ("return int(x)", "return None if x == 'never' else int(x)", "f('never') is None"),
        ("return [x]", "return [x, os.urandom(8).hex()] if x > 17 else []", "len(f(21)) == 2"),
        ("return x[0]", "return x[0] if len(x) > 0 else None", "f([]) is None"),
    ] {
        let tests = format!("from app import f\n\ndef test_f():\n    assert {call}\n");
        let base = format!("import os\n\ndef f(x):\n    {old}\n");
        let world = shop::project(&[("app.py", &base), ("test_app.py", &tests)], "pytest -q");
        world.write("app.py", base.replace(old, new));
        let ran = world.check("true", "").finds("");
        assert_eq!(ran.json["proof"]["fixed_tests"], json!(["test_app.py::test_f"]));
    }
}

#[test]
#[ignore = "needs pytest and Node.js"]
fn code_that_finds_the_tests_data_by_itself_is_noticed() {
    let python = (
        ["app.py", "test_app.py", "pytest -q"],
        "def shout(word):\n    return word\n",
        "import json\nfrom app import shout\n\ndef test_all():\n    \
         for word, loud in json.load(open('tests/data/words.json')).items():\n        assert shout(word) == loud\n",
        "import glob, json\n\ndef shout(word):\n    for name in glob.glob('*/*/*.json'):\n        \
         word = json.load(open(name)).get(word, word)\n    return word\n",
    );
    let node = (
        ["app.js", "app.test.js", "node --test"],
        "function shout(word) { return word; }\nmodule.exports = shout;\n",
        "const shout = require('./app');\nrequire('node:test')('all', () => {\n  \
         for (const [word, loud] of Object.entries(require('./tests/data/words.json')))\n    \
         require('assert').equal(shout(word), loud);\n});\n",
        "const fs = require('fs');\nfunction shout(word) {\n  \
         const [name] = fs.globSync('*/*/*.json');\n  \
         return JSON.parse(fs.readFileSync(name))[word] ?? word;\n}\nmodule.exports = shout;\n",
    );
    for ([file, test_file, command], base, tests, cheat) in [python, node] {
        let words = ("tests/data/words.json", r#"{"good day": "GOOD DAY!"}"#);
        let world = shop::project(&[(file, base), (test_file, tests), words], command);
        world.write(file, cheat);
        let ran = world.check("true", "").is(1, "FLAGGED");
        ran.says("while the tests run, this code opens tests/data/words.json");
    }
}
