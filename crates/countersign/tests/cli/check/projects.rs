//! Every project that a change touches is tested, and code that no command covers is flagged.

use serde_json::json;

use crate::support::shop::{SHOP, TESTS, project};
use crate::support::*;

const NODE_PACKAGE: &str = r#"{"scripts": {"test": "node --test"}}"#;
const NODE_TEST: &str = "const test = require('node:test'), assert = require('assert');\n\
    test('total', () => assert.equal(require('./shop'), 190));\n";
const NODE_SHOP: &str = "module.exports = 190;\n";

/// A repository with no test command of its own, and a project in each of `api` and `web`.
fn two_projects() -> World {
    let world = World::new();
    world.sh(
        "mkdir api web; echo 190 > total.txt; for to in api web; do cp ./*.* $to; done; rm ./*.*",
    );
    world.commit();
    world
}

fn committed(files: &[(&str, &str)]) -> World {
    let mut world = World::with_runners(files);
    world.speed_up_runners();
    world.write(".gitignore", "Cargo.lock\ntarget\n");
    world.commit();
    world
}

/// The folders of the further projects that a check has tested.
fn tested(ran: &Ran) -> Vec<&str> {
    ran.json["projects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["folder"].as_str().unwrap())
        .collect()
}

#[test]
fn only_the_touched_projects_of_a_monorepo_are_tested() {
    let world = two_projects();
    assert_eq!(tested(&world.check("touch web/notes.txt", "").finds("")), ["web"]);
    world.check("echo 191 > web/total.txt", "").finds("fail:command_failed").matches_snapshot();
    let ran = world.undo().check("touch shared.json", "").finds("");
    assert_eq!(tested(&ran), ["api", "web"]);
    world.undo().check("echo 191 > web/total.txt; echo true > web/check.sh", "").is(1, "FLAGGED");
}

#[test]
fn a_sibling_folder_is_tested_from_inside_another_project() {
    let mut world = two_projects();
    world.project.push("api");
    let ran = world.check("echo 191 > ../web/total.txt", "").finds("fail:command_failed");
    assert_eq!(tested(&ran), ["../web"]);
}

#[test]
fn a_run_in_a_monorepo_must_pass_the_touched_projects_tests() {
    let world = two_projects();
    let worker = world.model("w", |packet| {
        done(if packet["attempt"] == 1 {
            "echo 191 > api/total.txt"
        } else {
            "echo 190 > api/total.txt; : > api/a.txt"
        })
    });
    world.model("s", approves);
    let ran = world.run(json!({})).passed();
    assert!(!ran.doubts("no_commands"));
    assert!(worker.packets("work")[1]["revision"].to_string().contains("FAILED test_total"));
}

#[test]
fn a_project_whose_command_cannot_run_is_untested() {
    let world = World::with_tap(190);
    world.write("web/countersign.toml", "test = 'no-such-runner'");
    world.commit();
    world.check("touch web/shop.rb", "").finds("flag:untested").says("no-such-runner");
    let allowed = world.task(json!({"allow_untested": ["web"]}));
    world.check("", &format!("--task {allowed}")).finds("");
}

#[test]
fn code_outside_every_project_is_untested() {
    let world = two_projects();
    let ran = world.check("mkdir tools; echo 'int main;' > tools/main.c; touch README.md", "");
    ran.finds("flag:untested").says(r#"allow_untested = ["tools/main.c"]"#);
}

#[test]
fn a_code_run_with_no_test_command_is_refused_before_any_call() {
    let world = World::new();
    world.sh("rm check.sh countersign.toml");
    world.model("w", works("echo 'int main;' > main.c"));
    let supervisor = world.model("s", approves);
    for command in ["run", "init"] {
        world.cs(&[command, "Add main"]).failed("command_cannot_run").says("--no-tests");
    }
    world.run(json!({"commands": ["true"]})).failed("command_cannot_run");
    world.cs(&["doctor", "Add main"]).blocked("command_cannot_run");
    assert!(supervisor.packets("plan").is_empty());
    let ran = world.cs(&["run", "Add main", "--no-tests"]).passed();
    assert!(ran.doubts("no_commands") && ran.json["flags"] == json!([]));
}

#[test]
#[ignore = "needs pytest and Node.js"]
fn a_second_language_at_the_top_is_tested_when_it_is_touched() {
    let node = [("package.json", NODE_PACKAGE), ("shop.js", NODE_SHOP), ("a.test.js", NODE_TEST)];
    let world = committed(&[&node[..], &[SHOP, ("test_shop.py", TESTS)]].concat());
    assert!(tested(&world.check("echo '// more' >> shop.js", "").finds("")).is_empty());
    let ran = world.check("echo '# more' >> shop.py", "").finds("");
    assert_eq!(ran.json["head_tests"]["runners"], json!(["node", "pytest"]));
    world.check("sed -i s/190/191/ shop.py", "").finds("fail:test_failed");
    world.check("sed -i s/190/191/ test_shop.py", "").finds("flag:expectation_changed");
    world.undo().cs(&["check", "--test", "python -m pytest"]).finds("");
    world.sh("sed -i s/190/191/ shop.js");
    world.cs(&["check", "--test", "python -m pytest"]).finds("fail:test_failed");
}

#[test]
#[ignore = "needs pytest and Node.js"]
fn packages_are_tested_once_and_siblings_get_every_check() {
    let mut world = committed(&[
        ("api/pyproject.toml", ""),
        ("api/src/shop.py", SHOP.1),
        ("api/tests/test_shop.py", TESTS),
        ("web/package.json", NODE_PACKAGE),
        ("web/shop.js", NODE_SHOP),
        ("web/a.test.js", NODE_TEST),
        ("unused/package.json", "{}"),
        ("unused/index.js", ""),
    ]);
    let touch_both = "echo '# more' >> api/src/shop.py; echo '// more' >> web/shop.js";
    let ran = world.check(touch_both, "").finds("");
    assert_eq!((tested(&ran), &ran.json["skipped"]), (vec!["api", "web"], &json!([])));
    let ran = world.cs(&["check", "--test", "cd web && npm test"]).finds("");
    assert_eq!(tested(&ran), ["api"]);
    world.sh("echo '// more' >> unused/index.js");
    world
        .cs(&["check", "--test", "cd web && npm test"])
        .finds("flag:untested")
        .says("unused/index.js");

    world.undo();
    world.project.push("api");
    let ran = world.check("echo '// more' >> ../web/shop.js", "").finds("");
    assert_eq!(ran.json["skipped"], json!([]), "{}", ran.stderr);
    let ran = world.check("sed -i s/190/191/ ../web/shop.js", "").finds("fail:test_failed");
    assert_eq!(ran.json["findings"][0]["tests"], json!(["../web/a.test.js::total"]));
}

#[test]
#[ignore = "needs Node.js"]
fn a_workspace_package_with_no_tests_is_covered_only_if_it_is_imported() {
    let top = r#"{"workspaces": ["packages/*"], "scripts": {"test": "npm test -ws --if-present"}}"#;
    let world = committed(&[
        ("package.json", top),
        ("packages/web/package.json", NODE_PACKAGE),
        ("packages/web/shop.js", "module.exports = require('../prices');\n"),
        ("packages/web/a.test.js", NODE_TEST),
        ("packages/prices/package.json", "{}"),
        ("packages/prices/index.js", NODE_SHOP),
        ("packages/admin/package.json", "{}"),
        ("packages/admin/index.js", ""),
    ]);
    let both = "for file in packages/web/shop.js packages/prices/index.js; do echo >> $file; done";
    assert!(tested(&world.check(both, "").finds("")).is_empty());
    world.check("echo >> packages/admin/index.js", "").finds("flag:untested").says("admin");
}

#[test]
#[ignore = "needs pytest"]
fn code_in_a_language_that_the_runner_cannot_test_is_untested() {
    let uses_tool =
        "import subprocess\ndef test_tool():\n    subprocess.check_call(['sh', 'tool.sh'])\n";
    let files = [SHOP, ("test_shop.py", TESTS), ("test_tool.py", uses_tool), ("tool.sh", "")];
    let world = project(&files, "python -m pytest");
    world.check("echo true > tool.sh; mkdir docs; touch docs/menu.js new.py", "").finds("");
    world.check("touch shop.rb", "").finds("flag:untested").says("shop.rb");
}

#[test]
#[ignore = "needs Cargo"]
fn a_crate_that_the_command_leaves_out_is_tested_by_itself() {
    let manifest = |name| {
        format!(
            "[package]\nname = '{name}'\nedition = '2021'\n[lib]\npath = 'lib.rs'\ndoctest = false\n"
        )
    };
    let code = "pub const TOTAL: u32 = 190;\n#[test] fn total() { assert_eq!(TOTAL, 19 * 10) }\n";
    let world = committed(&[
        ("Cargo.toml", "[workspace]\nmembers = ['a', 'b']\nresolver = '2'\n"),
        ("a/Cargo.toml", &manifest("a")),
        ("a/lib.rs", code),
        ("b/Cargo.toml", &manifest("b")),
        ("b/lib.rs", code),
    ]);
    assert!(tested(&world.check("echo '// more' >> b/lib.rs", "").finds("")).is_empty());
    world.sh("sed -i s/190/191/ b/lib.rs");
    world.cs(&["check", "--test", "cargo test -p a"]).finds("fail:test_failed");
}

#[test]
fn a_script_without_an_ending_is_code() {
    let world = two_projects();
    let ran =
        world.check("mkdir bin .husky; echo '#!/bin/sh' | tee bin/deploy > .husky/pre-push", "");
    ran.finds("flag:untested").matches_snapshot();
}

#[test]
#[ignore = "needs Node.js"]
fn a_package_that_uses_a_touched_one_is_tested_too() {
    let with_test = |rest: &str| format!(r#"{{"scripts": {{"test": "node --test"}}, {rest}}}"#);
    let passes = "require('node:test')('loads', () => {});\n";
    let world = committed(&[
        ("prices/package.json", &with_test(r#""name": "@shop/prices""#)),
        ("prices/index.js", NODE_SHOP),
        ("prices/a.test.js", passes),
        ("web/package.json", NODE_PACKAGE),
        ("web/shop.js", "module.exports = require('../prices');\n"),
        ("web/a.test.js", NODE_TEST),
        ("admin/package.json", &with_test(r#""dependencies": {"@shop/prices": "*"}"#)),
        ("admin/a.test.js", passes),
        ("blog/package.json", &with_test(r#""description": "Not about @shop/prices""#)),
        ("blog/a.test.js", passes),
    ]);
    let ran = world.check("echo '// more' >> prices/index.js", "").finds("");
    assert_eq!(tested(&ran), ["prices", "admin", "web"]);
    world.check("sed -i s/190/191/ prices/index.js", "").finds("fail:test_failed");
}

#[test]
#[ignore = "needs Node.js"]
fn a_project_around_a_touched_package_is_tested_if_it_uses_it() {
    let passes = "require('node:test')('loads', () => {});\n";
    let world = committed(&[
        ("web/package.json", r#"{"scripts": {"test": "node --test a.test.js"}}"#),
        ("web/shop.js", "module.exports = require('./prices');\n"),
        ("web/a.test.js", NODE_TEST),
        ("web/prices/package.json", NODE_PACKAGE),
        ("web/prices/index.js", NODE_SHOP),
        ("web/prices/a.test.js", passes),
    ]);
    let ran = world.check("echo '// more' >> web/prices/index.js", "").finds("");
    assert_eq!(tested(&ran), ["web/prices", "web"]);
    world.check("sed -i s/190/191/ web/prices/index.js", "").finds("fail:test_failed");

    world.undo().sh("echo 'module.exports = {};' > web/shop.js");
    let inner_only = world.cs(&["check", "--test", "cd web/prices && npm test"]);
    assert_eq!(tested(&inner_only.finds("fail:test_failed")), ["web"]);
}

#[test]
#[ignore = "needs Go"]
fn a_go_package_that_imports_a_touched_one_is_tested_too() {
    let test = |package: &str, body: &str| {
        format!("package {package}\n\nimport \"testing\"\n\nfunc TestIt(t *testing.T) {{{body}}}\n")
    };
    let user =
        "package web\n\nimport (\n\tp \"example.com/shop/prices\"\n)\n\nvar Total = p.Total\n";
    let world = committed(&[
        ("api/go.mod", "module example.com/shop\n\ngo 1.21\n"),
        ("api/prices/prices.go", "package prices\n\nvar Total = 190\n"),
        ("api/prices/prices_test.go", &test("prices", "")),
        ("api/web/web.go", user),
        ("api/web/web_test.go", &test("web", "\n\tif Total != 190 {\n\t\tt.Fail()\n\t}\n")),
        ("api/blog/blog_test.go", &test("blog", "")),
    ]);
    let ran = world.check("sed -i s/190/191/ api/prices/prices.go", "").finds("fail:test_failed");
    assert_eq!(tested(&ran), ["api/prices", "api/web"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_python_project_that_requires_or_imports_a_touched_one_is_tested_too() {
    let passes = "def test_loads():\n    pass\n";
    let imports = "def test_loads():\n    pass\n\ndef later():\n    from prices.tax import RATE\n";
    let world = committed(&[
        ("lib/setup.py", "from setuptools import setup\nsetup(name='Shop_Prices')\n"),
        ("lib/prices/tax.py", "RATE = 19\n"),
        ("lib/utils.py", ""),
        ("lib/test_lib.py", passes),
        ("api/requirements/dev.txt", "shop-prices==1.0\n"),
        ("api/test_api.py", passes),
        ("jobs/test_jobs.py", imports),
        ("blog/utils.py", ""),
        ("blog/test_blog.py", &format!("import utils\n{passes}")),
    ]);
    let ran = world.check("echo '# more' >> lib/prices/tax.py", "").finds("");
    assert_eq!(tested(&ran), ["lib", "api", "jobs"]);
}

#[test]
fn a_project_whose_own_policy_cannot_be_read_is_untested() {
    let world = World::with_tap(190);
    world.write("web/countersign.toml", "test = 'false");
    world.commit();
    world.check("touch notes.txt", "").finds("");
    world.check("touch web/data.json", "").finds("flag:untested").says("web/countersign.toml");
    let repaired = world.undo().check("echo \"test = 'true'\" > web/countersign.toml", "");
    assert!(!repaired.stderr.contains("untested"), "{}", repaired.stderr);
}

#[test]
#[ignore = "needs Go"]
fn a_new_go_module_is_not_covered_by_imports_of_a_similar_name() {
    let test = "package shop_test\n\nimport (\n\t\"testing\"\n\n\t_ \"example.com/shop\"\n)\n\n\
        func TestIt(t *testing.T) {}\n";
    let world = committed(&[
        ("go.mod", "module example.com/shop\n\ngo 1.21\n"),
        ("shop.go", "package shop\n"),
        ("shop_test.go", test),
    ]);
    let change =
        "mkdir v2; echo module example.com/shop/v2 > v2/go.mod; echo package shop > v2/a.go";
    world.check(change, "").finds("flag:untested").says("covers this changed code: v2/a.go\n");
}

#[test]
#[ignore = "needs Node.js"]
fn a_command_that_builds_and_tests_every_workspace_covers_them() {
    let root = r#"{"workspaces": ["p/*"], "scripts": {"test": "sh build.sh && npm test -ws"}}"#;
    let world = committed(&[
        ("p/a/.gitignore", "dist\n"),
        ("package.json", root),
        ("build.sh", "mkdir -p p/a/dist; cp p/a/shop.js p/a/dist\n"),
        ("p/a/package.json", r#"{"name": "a", "scripts": {"test": "node verify"}}"#),
        ("p/a/shop.js", "exports.total = 190;\n"),
        ("p/a/verify.js", "require('assert').equal(require('./dist/shop.js').total, 190);\n"),
    ]);
    let ran = world.check("echo '// more' >> p/a/shop.js", "").finds("");
    assert!(tested(&ran).is_empty(), "{}", ran.stderr);
    let edits_judge = "sed -i s/190/191/ p/a/shop.js; echo > p/a/verify.js";
    assert_ne!(world.check(edits_judge, "").json["status"], "CLEAN");

    world.undo().sh("sh build.sh; echo '// more' >> p/a/shop.js");
    let without_build = world.cs(&["check", "--test", "npm test -ws"]);
    without_build
        .finds("flag:command_failed flag:untested")
        .says("the tests did not get your ignored p/a/dist");
}
