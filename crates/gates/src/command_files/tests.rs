use std::fs;
use std::process::Command;

use countersign_sandbox::Host;
use countersign_workspace::{Audience, Git, locate};

use super::*;

/// Asserts what `command` uses of a project with `files`: each judge by its path, each program
/// under test after a `?`, and each input after a `<`.
#[track_caller]
fn check(command: &str, files: &[(&str, &str)], expected: &str) {
    let top = tempfile::tempdir().unwrap();
    let root = top.path().join("project");
    for (name, text) in files {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    }
    assert!(Command::new("git").args(["init", "-q"]).arg(&root).status().unwrap().success());
    let host = Host::new([("PATH".into(), "/usr/bin:/bin".into())], Vec::new(), |_| false);
    let git = Git::find(&host).unwrap();
    let store = Store::open(git.clone(), top.path().join("store"), locate(&git, &root).unwrap());
    let base = store.create(&[], Audience::ThisMachine).unwrap().base;
    let listing = store.listing(&base.tree).unwrap();
    let tree = Tree::new(&store, &base.tree, &listing);

    let found = CommandFiles::of(&tree, [&command.parse().unwrap()]).unwrap();
    let mut words = Vec::new();
    for (mark, paths) in [("", &found.judges), ("?", &found.under_test), ("<", &found.inputs)] {
        words.extend(
            paths.iter().filter(|it| tree.has(it)).map(|it| format!("{mark}{}", it.display())),
        );
    }
    assert_eq!(words.join(" "), expected, "{command}");
}

#[test]
fn a_started_file_is_a_judge_whatever_it_is_called() {
    let files = [("tools/a.dat", ""), ("data.txt", "")];
    for command in [
        "sh tools/a.dat",
        "bash -eu tools/a.dat",
        "./tools/a.dat",
        "tools/a.dat --all",
        "cd tools && perl -w a.dat",
        "env A=1 timeout 60 python3 ./tools/a.dat",
        "uv run tools/a.dat",
        "sh < tools/a.dat",
        "cat tools/a.dat | sh",
        "bash -c '. tools/a.dat'",
        "for f in tools/*; do sh \"$f\" || exit 1; done",
        "sh tools/a.dat | grep -q PASS",
        "awk -f tools/a.dat data.txt",
        "pytest -c tools/a.dat",
        "jest --config=tools/a.dat",
        "make -f tools/a.dat",
        "prove tools/a.dat",
    ] {
        check(command, &files, "tools/a.dat");
    }
    check("python3 -m tools.run", &[("tools/run.py", "")], "tools/run.py");
}

#[test]
fn a_name_that_the_interpreter_completes_is_a_judge() {
    for (command, file) in [
        ("node a", "a.js"),
        ("node ./a/", "a/index.js"),
        ("npx tsx a", "a.ts"),
        ("node -r ./a --test", "a.cjs"),
        ("mocha --require=./a", "a.js"),
        ("ruby -r ./a -e run", "a.rb"),
        ("python3 a", "a/__main__.py"),
    ] {
        check(command, &[(file, "")], file);
    }
    let package = [("a/package.json", r#"{"main": "b.js"}"#), ("a/b.js", ""), ("a/index.js", "")];
    check("node a", &package, "a/b.js");
}

#[test]
fn a_script_that_is_run_in_every_workspace_is_followed_into_each() {
    let member = r#"{"scripts": {"test": "node all.js"}}"#;
    let files = [
        ("package.json", r#"{"workspaces": ["p/*", "!p/old"]}"#),
        ("p/a/package.json", member),
        ("p/a/all.js", ""),
        ("p/old/package.json", member),
        ("p/old/all.js", ""),
    ];
    check("npm test --workspaces", &files, "p/a/all.js");
    check("yarn workspaces run test", &files, "p/a/all.js");
    check("npm test", &files, "");
    let list = ("pnpm-workspace.yaml", "packages:\n  - 'p/a' # the only one\nother:\n  - p/old\n");
    check("pnpm -r test", &[list, files[1], files[2], files[3], files[4]], "p/a/all.js");
}

#[test]
fn files_that_are_listed_and_then_started_are_judges() {
    let files = [("r/a.sh", ""), ("r/b/c.sh", ""), ("r/notes.md", ""), ("app.py", "")];
    for command in [
        "find r -name '*.sh' -print0 | xargs -0 -n1 sh",
        "find r -type f | while read f; do sh \"$f\" || exit 1; done",
    ] {
        check(command, &files, "r/a.sh r/b/c.sh");
    }
    check("for f in $(ls r/b/*); do bash -e $f; done", &files, "r/b/c.sh ?r/b/c.sh");
    check("find r -name '*.sh' | xargs -n1 sh -n", &files, "");
    check("find . -name '*.py' | xargs python3 -m flake8", &files, "?app.py");
}

#[test]
fn what_a_script_in_another_language_starts_for_its_exit_code_is_a_judge() {
    let script = "run([sys.executable, os.path.join('scripts', 'a.py')])\n\
        run(['sh', 'scripts/b'])\n\
        run(['sh', 'c', 'notes.md'], check=True)\n\
        out = run(['python3', 'app.py'], check=True, capture_output=True)\n";
    let files = [
        ("scripts/all.py", script),
        ("scripts/a.py", ""),
        ("scripts/b", ""),
        ("c", ""),
        ("notes.md", ""),
        ("app.py", ""),
    ];
    check("python3 scripts/all.py", &files, "c scripts/a.py scripts/all.py scripts/b ?app.py");
}

#[test]
fn what_is_read_compiled_or_compared_is_no_judge() {
    let files = [("app.py", ""), ("main.c", ""), ("a.txt", ""), ("want.txt", "")];
    check("test -f a.txt && grep -q good a.txt", &files, "");
    check("python3 app.py | diff - want.txt", &files, "want.txt ?app.py");
    check("test \"$(python3 app.py 3 4)\" = 12", &files, "?app.py");
    check("gcc -c main.c && mypy app.py", &files, "?app.py ?main.c");
    check("jsonlint a.txt", &files, "<a.txt");
}

#[test]
fn scripts_are_followed_to_those_that_they_start() {
    let files = [
        (
            "ci/all",
            "#!/bin/sh\n. \"$(dirname \"$0\")/lib.inc\"\npython3 ci/compare.py\nsh tests/a.sh",
        ),
        ("ci/lib.inc", ""),
        ("ci/compare.py", "import rules, app\nrun(['sh', 'more.sh'])"),
        ("ci/rules.py", ""),
        ("more.sh", ""),
        ("app.py", ""),
        ("tests/a.sh", "./tool.sh"),
        ("tool.sh", ""),
    ];
    check(
        "ci/all",
        &files,
        "ci/all ci/compare.py ci/lib.inc ci/rules.py more.sh tests/a.sh ?tool.sh",
    );
}

#[test]
fn only_the_targets_and_scripts_that_are_run_count() {
    let makefile = "RUN = tools/run.x\nserve:\n\tpython3 app.py\napp: main.c\n\t$(CC) -o app $<\n\
        test: app\n\t@$(SHELL) $(RUN)\n";
    let package = r#"{"scripts": {"start": "node app.js", "pretest": "npm run lint",
        "lint": "sh tools/run.x", "test": "node all.js"}}"#;
    let files = [
        ("Makefile", makefile),
        ("package.json", package),
        ("tools/run.x", ""),
        ("app.py", ""),
        ("app.js", ""),
        ("all.js", ""),
        ("main.c", ""),
    ];
    check("make test", &files, "Makefile tools/run.x ?main.c");
    check("npm test", &files, "all.js tools/run.x");
}
