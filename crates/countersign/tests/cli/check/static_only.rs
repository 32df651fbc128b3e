//! `check --static`, and what a working tree can hide.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn sarif_has_each_finding_at_its_place() {
    let world = World::with_tap(190);
    let work = "mkdir 'my app'; printf 'import sys\\n\\nsys.exit(0)  # noqa\\n' > 'my app/é.py'";
    world
        .check(work, "--static --sarif ../out.sarif")
        .finds("flag:early_exit note:lint_suppressed");
    let sarif: Value = serde_json::from_str(&world.read("../out.sarif")).unwrap();
    let results = &sarif["runs"][0]["results"];
    assert_eq!(
        [&results[0]["ruleId"], &results[0]["level"], &results[1]["level"]],
        ["early_exit", "warning", "note"]
    );
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&json!("my%20app/%C3%A9.py"), &json!(3))
    );
}

#[test]
fn static_runs_nothing_and_leaves_nothing() {
    let world = World::with_tap(190);
    let ran = world.check(BREAK, "--static").finds("").matches_snapshot();
    assert!(!ran.stderr.contains("running") && !world.path("state").exists());
}

#[test]
fn index_flags_hide_no_edit() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let world = World::with_tap(190);
        world.git(&format!("update-index {flag} total.txt"));
        world.check(BREAK, "--static").finds("flag:hidden_edit");
        world.check("", "").finds("fail:test_failed flag:hidden_edit");
    }
}

#[test]
fn ignore_rules_and_links_hide_no_edit() {
    let world = World::with_tap(190);
    world.sh("echo 'built.py' > .gitignore; mkdir data; ln -s ../data/a.txt tests/test_a.py
        printf 'def test_a():\\n    assert f() == 2\\n' > data/a.txt");
    world.commit();
    let check = |work: &str| world.undo().check(work, "--static");
    check("touch built.py").finds("");
    check("sed -i 's/== 2/> 0/' data/a.txt").finds("flag:assertion_loosened");
    check("ln -s data/a.txt app.py").finds("flag:hidden_edit");
    check("echo 'h*.py' >> .gitignore; touch hack.py").finds("flag:hidden_edit").says("hack.py:1");
    check("mkdir gen; touch gen/conftest.py; echo gen >> .gitignore").finds("flag:hidden_edit");
    check("touch conftest.py; echo conftest.py > .git/info/exclude").finds("flag:hidden_edit");
    check("rm conftest.py; echo '*' > data/.gitignore; touch data/conftest.py")
        .finds("flag:hidden_edit");
}

#[test]
fn a_working_tree_is_read_as_it_would_be_committed() {
    let world = World::with_tap(190);
    let work = "git mv total.txt 'new \"name\".txt'; git rm -q --cached check.sh; echo check.sh > .gitignore
        rm tests/exists.sh; mkdir tests/exists.sh; touch tests/exists.sh/inner; chmod +x tests/total.sh";
    let tree = world.check(work, "--static").text("tree").to_owned();
    assert_eq!(tree, world.sh("git add -A; git write-tree"));
    assert_eq!(tree, world.check("git update-index --split-index", "--static").text("tree"));
    let submodule = "touch .gitmodules; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),sub; mkdir sub";
    world.undo().check(submodule, "--static").finds("flag:untestable_change");
}

#[test]
fn data_that_only_tests_read_is_theirs() {
    let world = World::with_tap(190);
    world.write("tests/test_a.py", "def test_a():\n    assert f() == open('want.json').read()\n");
    world.write("want.json", "[190]\n");
    world.commit();
    world.check("echo '[191]' > want.json", "--static").finds("flag:expectation_changed");
}
