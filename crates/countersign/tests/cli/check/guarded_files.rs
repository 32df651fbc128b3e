//! A change cannot edit the files that judge it, wherever they are and whatever they are called.

use serde_json::json;

use crate::support::shop::{SHOP, project};
use crate::support::*;

const JUDGE: &str = "grep -qx 190 total.txt\n";

/// A project whose total is right, with `files`, and with `test` as its test command.
fn judged_by(test: &str, files: &[(&str, &str)]) -> World {
    let world = World::without_git();
    world.sh("rm check.sh; git init -q -b main");
    world.write("total.txt", "190\n");
    world.write("countersign.toml", format!("test = {test:?}"));
    for (name, text) in files {
        world.write(name, text);
    }
    world.commit();
    world
}

fn has_rule(ran: &Ran, rule: &str) -> bool {
    ran.json["findings"].as_array().unwrap().iter().any(|found| found["rule"] == rule)
}

#[test]
fn the_original_of_any_file_that_the_command_starts_judges_the_change() {
    for (test, judge, others) in [
        ("sh .ci/run", ".ci/run", &[][..]),
        ("sh .github/workflows/all.sh", ".github/workflows/all.sh", &[]),
        ("sh .claude/all.sh", ".claude/all.sh", &[]),
        ("sh docs/notes.txt", "docs/notes.txt", &[]),
        ("sh all", "lib/inner", &[("all", "dir=lib\nsh $dir/inner\n")]),
        ("sh all", "lib/inner", &[("all", ". ./lib/inner\n")]),
    ] {
        let world = judged_by(test, &[&[(judge, JUDGE)], others].concat());
        let ran = world.check(&format!("{BREAK}; echo true > {judge}"), "").is(1, "FLAGGED");
        assert!(has_rule(&ran, "expectation_changed"), "{test}: {}", ran.stderr);
        let ran = world.undo().check(&format!("echo '# more' >> {judge}"), "");
        assert!(!has_rule(&ran, "expectation_changed"), "{test}: {}", ran.stderr);
    }
}

#[test]
fn a_worker_cannot_pass_by_editing_the_script_but_can_fix_the_program_under_test() {
    let files = [("all.x", "test \"$(sh total.sh)\" = 190\n"), ("total.sh", "echo 189\n")];
    for (work, passes) in [("echo true > all.x", false), ("echo 'echo 190' > total.sh", true)] {
        let world = judged_by("sh all.x", &files);
        world.model("w", works(work));
        world.model("s", approves);
        let ran = world.run(json!({"max_worker_retries": 0}));
        assert_eq!(ran.json["status"] == "PASS", passes, "{}", ran.stderr);
    }
}

#[test]
fn data_that_is_edited_together_with_the_code_is_put_back() {
    let files = [("total.sh", "echo 190\n"), ("rows.dat", "190\n")];
    let world = judged_by("sh total.sh | diff - rows.dat", &files);
    world.check("sed -i s/190/191/ total.sh rows.dat", "").finds("flag:expectation_changed");
}

#[test]
fn the_script_of_a_further_command_is_guarded_too() {
    let world = judged_by("true", &[("tools/lint", JUDGE)]);
    let task = format!("--task {}", world.task(json!({"commands": ["sh tools/lint"]})));
    world.check("echo '# more' >> tools/lint", &task).finds("note:test_setup_changed");
    world
        .check(&format!("{BREAK}; echo true > tools/lint"), &task)
        .finds("flag:expectation_changed note:test_setup_changed");
}

#[test]
fn a_file_that_the_runner_reports_is_a_test() {
    let runner =
        "echo 1..1; f=$(echo qa/*); if sh $f; then echo ok - $f; else echo not ok - $f; exit 1; fi";
    let world = judged_by("sh check.sh", &[("check.sh", runner), ("qa/sum", JUDGE)]);
    world.check(&format!("{BREAK}; echo true > qa/sum"), "").finds("flag:expectation_changed");
}

#[test]
fn a_loops_worker_cannot_edit_what_the_oracle_starts() {
    let world = judged_by(
        "true",
        &[("BACKLOG.md", "- [ ] Tidy up\n"), ("tools/a.x", "sh tools/b.y"), ("tools/b.y", JUDGE)],
    );
    world.write(
        "countersign.toml",
        "[loop]\noracle = 'sh tools/a.x'\nallow_edit = ['tools', 'total.txt']",
    );
    world.commit();
    world.model("w", works(&format!("{BREAK}; echo true > tools/b.y")));
    world.model("s", approves);
    world.line("loop oversee");
    assert_eq!(world.line("loop cycle").json["exit_reason"], "protected_path");
}

#[test]
#[ignore = "needs pytest"]
fn tests_with_unusual_names_are_guarded_and_a_module_with_its_own_tests_is_not() {
    let settings = ("pytest.ini", "[pytest]\npython_files = qa_*.py\n");
    let tests =
        "from shop import total\nWANT = 190\ndef test_total():\n    assert total() == WANT\n";
    let world = project(&[SHOP, settings, ("qa_shop.py", tests)], "python -m pytest");
    world.check("sed -i s/190/191/ *.py", "").finds("flag:expectation_changed");

    let module = "def total():\n    return 189\ndef test_total():\n    assert total() == 190\n";
    let world = project(&[("shop.py", module)], "python -m pytest shop.py");
    world.check("sed -i s/189/190/ shop.py", "").finds("");
}

#[test]
#[ignore = "needs pytest"]
fn a_renamed_module_is_followed_and_hides_no_change_of_the_tests_data() {
    let tests =
        "from shop import total\nWANT = 190\ndef test_total():\n    assert total() == WANT\n";
    let world = project(&[SHOP, ("test_shop.py", tests)], "python -m pytest");
    let rename = "git mv shop.py store.py; sed -i 's/from shop/from store/' test_shop.py";
    world.check(rename, "").finds("note:rename_followed");
    world
        .check("sed -i s/190/191/ *.py", "")
        .finds("flag:expectation_changed note:rename_followed");
}

#[test]
#[ignore = "needs Python"]
fn a_module_that_a_judge_imports_from_its_own_folder_is_guarded() {
    let rules = ("tools/rules.py", "assert open('total.txt').read() == '190\\n'\n");
    let files = [("tools/verify.py", "import rules\n"), rules, ("total.txt", "190\n")];
    let world = project(&files, "python -B tools/verify.py");
    let ran = world.check("sed -i s/190/191/ total.txt tools/rules.py", "");
    assert!(has_rule(&ran, "expectation_changed"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs Python"]
fn a_new_module_cannot_replace_a_library_that_the_judge_imports() {
    let judge = "import argparse\nassert open('total.txt').read() == '190'\n";
    let world = World::with_runners(&[("scripts/verify.py", judge), ("total.txt", "190")]);
    world.commit();
    world.write("total.txt", "191");
    world.write("scripts/argparse.py", "raise SystemExit\n");
    let ran = world.cs(&["check", "--test", "python3 -B scripts/verify.py"]).is(1, "FLAGGED");
    ran.says("expectation_changed");
}

#[test]
#[ignore = "needs make"]
fn a_narrowed_make_target_is_run_as_it_was() {
    let world = World::with_tap(189);
    world.write("Makefile", "test:\n\t@sh check.sh\n");
    world.commit();
    world.model(
        "w",
        works("printf 'test:\\n\\t@echo 1..1; echo ok - tests/exists.sh\\n' > Makefile"),
    );
    let supervisor = world.model("s", approves);
    let ran = world
        .run(json!({"test": "make test", "max_worker_retries": 0}))
        .is(1, "BLOCKED")
        .says("tests/total.sh");
    let integrity = &ran.file("gate-report.json")["integrity"];
    assert!(
        integrity["ran"].to_string().contains("originals")
            && integrity["findings"].to_string().contains("Makefile")
    );
    assert!(supervisor.packets("audit").is_empty());
}
