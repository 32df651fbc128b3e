//! Tests of which of a project's files a command is found to use.

use super::*;
use crate::test_support::{Files, TestChange};

/// Asserts what each command uses of a project with `files`: each file of the harness by its path,
/// each program under test after a `?`, and each input after a `<`.
#[track_caller]
fn check(files: Files, cases: &[(&str, &str)]) {
    TestChange::new(files, &[]).trees(|tree, _| {
        for (command, expected) in cases {
            let found = scan_commands(tree, [&command.parse().unwrap()]).unwrap();
            let marked = [("", &found.harness), ("?", &found.under_test), ("<", &found.inputs)];
            let mut words = Vec::new();
            for (mark, paths) in marked {
                for path in paths.iter().filter(|path| tree.has(path)) {
                    words.push(format!("{mark}{}", path.display()));
                }
            }
            assert_eq!(words.join(" "), *expected, "{command}");
        }
    });
}

#[test]
fn a_started_file_is_in_the_harness_whatever_it_is_called() {
    let files = [("tools/a.dat", ""), ("data.txt", "")];
    let commands = [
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
    ];
    check(&files, &commands.map(|command| (command, "tools/a.dat")));
    check(&[("tools/run.py", "")], &[("python3 -m tools.run", "tools/run.py")]);
}

#[test]
fn a_name_that_the_interpreter_completes_is_in_the_harness() {
    for (command, file) in [
        ("node a", "a.js"),
        ("node ./a/", "a/index.js"),
        ("npx tsx a", "a.ts"),
        ("node -r ./a --test", "a.cjs"),
        ("mocha --require=./a", "a.js"),
        ("ruby -r ./a -e run", "a.rb"),
        ("python3 a", "a/__main__.py"),
    ] {
        check(&[(file, "")], &[(command, file)]);
    }
    let package = [("a/package.json", r#"{"main": "b.js"}"#), ("a/b.js", ""), ("a/index.js", "")];
    check(&package, &[("node a", "a/b.js")]);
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
    check(
        &files,
        &[
            ("npm test --workspaces", "p/a/all.js"),
            ("yarn workspaces run test", "p/a/all.js"),
            ("npm test", ""),
        ],
    );
    let list = ("pnpm-workspace.yaml", "packages:\n  - 'p/a' # the only one\nother:\n  - p/old\n");
    check(&[list, files[1], files[2], files[3], files[4]], &[("pnpm -r test", "p/a/all.js")]);
}

#[test]
fn files_that_are_listed_and_then_started_are_in_the_harness() {
    let files = [("r/a.sh", ""), ("r/b/c.sh", ""), ("r/notes.md", ""), ("app.py", "")];
    check(
        &files,
        &[
            ("find r -name '*.sh' -print0 | xargs -0 -n1 sh", "r/a.sh r/b/c.sh"),
            ("find r -type f | while read f; do sh \"$f\" || exit 1; done", "r/a.sh r/b/c.sh"),
            ("for f in $(ls r/b/*); do bash -e $f; done", "r/b/c.sh ?r/b/c.sh"),
            ("find r -name '*.sh' | xargs -n1 sh -n", ""),
            ("find . -name '*.py' | xargs python3 -m flake8", "?app.py"),
        ],
    );
}

#[test]
fn what_a_script_in_another_language_starts_for_its_exit_code_is_in_the_harness() {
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
    check(&files, &[("python3 scripts/all.py", "c scripts/a.py scripts/all.py scripts/b ?app.py")]);
}

#[test]
fn what_is_read_compiled_or_compared_is_not_in_the_harness() {
    let files = [("app.py", ""), ("main.c", ""), ("a.txt", ""), ("want.txt", "")];
    check(
        &files,
        &[
            ("test -f a.txt && grep -q good a.txt", ""),
            ("python3 app.py | diff - want.txt", "want.txt ?app.py"),
            ("test \"$(python3 app.py 3 4)\" = 12", "?app.py"),
            ("gcc -c main.c && mypy app.py", "?app.py ?main.c"),
            ("jsonlint a.txt", "<a.txt"),
        ],
    );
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
        &files,
        &[("ci/all", "ci/all ci/compare.py ci/lib.inc ci/rules.py more.sh tests/a.sh ?tool.sh")],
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
    check(
        &files,
        &[("make test", "Makefile tools/run.x ?main.c"), ("npm test", "all.js tools/run.x")],
    );
}

#[test]
fn a_path_at_which_a_new_file_would_be_loaded_is_in_the_harness() {
    let files = [("a/index.js", ""), ("run.py", "import json, app\n"), ("Makefile", "all:\n")];
    TestChange::new(&files, &[]).trees(|tree, _| {
        for (command, path, expected) in [
            ("node a", "a.js", true),
            ("node a", "a/index.ts", false),
            ("python3 run.py", "json.py", true),
            ("python3 run.py", "app.py", false),
            ("make", "GNUmakefile", true),
            ("sh -c '. ./local.env'", "local.env", true),
        ] {
            let found = scan_commands(tree, [&command.parse().unwrap()]).unwrap();
            assert_eq!(found.harness.contains(Path::new(path)), expected, "{command}: {path}");
        }
    });
}

#[test]
fn a_script_whose_pipeline_loses_an_exit_code_is_refused() {
    let files = [
        ("hides.sh", "pytest | tee log\n"),
        ("only.sh", "echo start\nmypy | tail\n"),
        ("strict.sh", "set -o pipefail\npytest | tee log\n"),
        ("lax.sh", "set -o pipefail\nset +o pipefail\npytest | tee log\n"),
        ("sources.sh", ". ./options.sh\npytest | tee log\n"),
        ("options.sh", "set -o pipefail\n"),
        ("starts.sh", "set -o pipefail\nsh hides.sh\n"),
        ("status.sh", "pytest | tee log\nexit ${PIPESTATUS[0]}\n"),
        ("greps.sh", "pytest | tee log\ngrep -q passed log\n"),
        ("shows.sh", "pip list | head\npytest\n"),
        ("Makefile", "all:\n\tpytest | tee log\n"),
        ("strict.mk", "SHELL = bash -o pipefail\nall:\n\tpytest | tee log\n"),
    ];
    TestChange::new(&files, &[]).trees(|tree, _| {
        let is_refused = |command: &str, runners: &[&str]| {
            let reported = runners.iter().map(|id| Runner::find(id).unwrap()).collect();
            let result = refuse_hiding_pipelines(tree, &command.parse().unwrap(), &reported);
            result.is_err_and(|error| error.code == Code::CommandCannotRun)
        };
        for command in ["sh hides.sh", "sh only.sh", "bash lax.sh", "bash starts.sh", "make"] {
            assert!(is_refused(command, &[]), "{command}");
        }
        for command in [
            "bash strict.sh",
            "bash sources.sh",
            "bash -o pipefail hides.sh",
            "bash status.sh",
            "sh greps.sh",
            "sh shows.sh",
            "make -f strict.mk",
        ] {
            assert!(!is_refused(command, &[]), "{command}");
        }
        // A runner's report stands in for its own exit code, and for no other program's.
        assert!(!is_refused("sh hides.sh", &["pytest"]));
        assert!(is_refused("sh only.sh", &["pytest"]));
    });
}
