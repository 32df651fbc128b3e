//! Runs rewritten commands in real shells.

use std::process::{Command, Stdio};

use countersign_shell::{Purpose, strict_words};

/// `bad` prints more than a pipe holds, and only then fails. `good` does so too, and exits 1 if it
/// cannot write, as Python does.
const PROGRAMS: [(&str, &str); 2] = [
    ("bad", "echo FAILED; seq 50000; exit 3"),
    ("good", "trap '' PIPE; echo passed; seq 50000 || exit 1"),
];

/// The exit code and the output in each shell.
fn run(script: &str, purpose: Purpose) -> Vec<(i32, String)> {
    let shells = [["sh", "-c"], ["bash", "-c"], ["bash", "-uc"]];
    shells.iter().map(|[shell, option]| run_words(&[shell, option, script], purpose)).collect()
}

fn run_words(words: &[&str], purpose: Purpose) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    for (name, script) in PROGRAMS {
        std::fs::write(folder.path().join(name), script).unwrap();
    }
    let words: Vec<String> = words.iter().map(ToString::to_string).collect();
    let argv = strict_words(&words, purpose).unwrap_or_else(|error| panic!("{words:?}: {error}"));
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).current_dir(&folder).stdin(Stdio::null());
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(!errors.to_lowercase().contains("syntax error"), "{errors}{argv:?}");
    assert!(!errors.contains("_cs_"), "{errors}{argv:?}");
    (output.status.code().unwrap(), String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Each script must pass with `sh good` for `TESTS`, and fail with `sh bad`.
fn follows_the_tests(scripts: &[&str]) {
    let mut wrong = Vec::new();
    for script in scripts {
        for (program, must_pass) in [("sh good", true), ("sh bad", false)] {
            let script = script.replace("TESTS", program);
            let codes: Vec<i32> = run(&script, Purpose::Check).iter().map(|ran| ran.0).collect();
            if codes.iter().any(|code| (*code == 0) != must_pass) {
                wrong.push(format!("{script}: {codes:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_failure_anywhere_in_a_pipeline_counts() {
    follows_the_tests(&[
        "TESTS | tail -1",
        "true | TESTS | cat | wc -l",
        "cd . && TESTS 2>&1 | tee log > /dev/null && true",
        "(TESTS | cat) | cat",
        "{ TESTS; echo done; } | cat",
        "set -e; TESTS | cat # a comment",
        "TESTS |\n  cat",
        "run() { TESTS | cat; }; run",
        "TESTS <<END | cat\n'text\nEND",
        "cat <<END | TESTS | cat && true\ntext\nEND\necho done",
        "out=$(TESTS | tail -1)",
        "export out=\"$(TESTS | tail -1)\"; echo \"$out\"",
        "run() { local out=\"$(TESTS)\"; echo done; }; run",
        "export A=\"$(false)\"; TESTS",
        "test -n \"$(TESTS | tail -1)\"",
        "test -n \"`TESTS | tail -1`\"",
        "exec 9> lock 8> other; TESTS | cat >&9",
        "case a in a) TESTS | cat ;; esac",
    ]);
}

#[test]
fn a_reader_that_stops_early_neither_fails_nor_hides_a_failure() {
    follows_the_tests(&[
        "TESTS | head -1",
        "TESTS | grep -q .",
        "TESTS | cat | head -1 | true",
        "yes | TESTS",
        "yes | tr y n | TESTS | head -1",
        "set -e; yes | head -1; TESTS",
        "tr -dc a-z < /dev/urandom | head -c 8 && TESTS",
        "n=0; while true; do echo $n; n=$((n + 1)); done | TESTS",
        "{ echo first; yes; } | TESTS",
    ]);
}

#[test]
fn a_pipeline_that_looks_for_a_failure_still_finds_it() {
    follows_the_tests(&[
        "! TESTS | grep FAILED",
        "! TESTS | grep never",
        "if TESTS | grep -q FAILED; then exit 1; fi",
        "if TESTS | grep -q 1; then exit 0; else exit 1; fi",
        "TESTS | grep -q FAILED && exit 1 || exit 0",
        "if ! TESTS | cat; then exit 1; fi",
        "! grep never good | grep -v allowed && TESTS",
        "test \"$(grep never good | wc -l)\" -eq 0 && TESTS",
    ]);
}

#[test]
fn a_shell_inside_the_command_is_rewritten_too() {
    follows_the_tests(&[
        "bash -c 'TESTS | cat'",
        "env X=1 /bin/sh -ec 'TESTS | cat'",
        "bash +o pipefail -c 'set +o pipefail; TESTS |& cat'",
        "bash -o pipefail -c 'yes | TESTS | head -1'",
        "sh -c \"bash -c 'TESTS; echo done'\" | cat",
        "n=1; sh -c \"TESTS $n $n | head -$n; test \\\"\\$0\\\" = 'a b'\" 'a b'",
        "echo a | xargs sh -c 'TESTS | cat'",
        "exec sh -c 'TESTS | cat'",
        "bash -c 'TESTS | cat; exit ${PIPESTATUS[0]}'",
    ]);
    let wrapped = ["env", "X=1", "bash", "--norc", "-O", "extglob", "-lc", "sh bad | cat"];
    assert_eq!(run_words(&wrapped, Purpose::Work).0, 3);
}

#[test]
fn a_failure_anywhere_in_a_list_counts() {
    follows_the_tests(&[
        "TESTS; echo done",
        "TESTS\n# a comment\nexit 0\n",
        "TESTS; exec true",
        "TESTS && echo good; true",
        "TESTS; echo \"it gave $?\"",
        "TESTS; code=$?; echo $code",
        "TESTS; if [ $? != 0 ]; then echo bad; fi",
        "(TESTS; true) && true",
        "(TESTS || exit 1); true",
        "for name in a b; do [ $name = b ] || TESTS; done",
        "for try in 1 2; do TESTS && break; true; done",
        "out=$(TESTS); echo done",
        "echo \"$(TESTS)\"",
        "TESTS <<END\ntext\nEND\ntrue",
        "trap 'echo bye' EXIT; TESTS; true",
    ]);
}

#[test]
fn a_check_cannot_discard_its_own_result() {
    follows_the_tests(&[
        "TESTS || true",
        "TESTS || exit 0",
        "TESTS > log || cat log; rm log",
        "TESTS && echo good || echo bad",
        "if TESTS; then echo good; else echo bad; fi",
        "if ! TESTS; then echo bad; fi",
        "TESTS &",
        "TESTS & true & wait",
        "{ TESTS; true; } & wait",
        "TESTS & first=$!; true & wait $first $!",
    ]);
    for script in
        ["sh bad || true", "sh bad | cat || :", "ls absent; cat absent && echo found; true"]
    {
        assert!(run(script, Purpose::Work).iter().all(|ran| ran.0 == 0), "{script}");
    }
}

#[test]
fn a_failure_that_the_script_deals_with_does_not_count() {
    follows_the_tests(&[
        "TESTS; code=$?; false; exit $code",
        "false; [ $? = 1 ] && TESTS",
        "TESTS; test $? = 0 | cat",
        "false || TESTS",
        "false | cat || TESTS",
        "TESTS || { echo bad; exit 1; }",
        "code=0; TESTS || code=1; exit $code",
        "false || true; TESTS",
        "{ false; false; } || true && TESTS",
        "rm absent; mkdir .; TESTS; rm absent || true",
        "[ -f absent ] && . ./absent; TESTS",
        "TESTS; [ -f absent ] && rm absent; true",
        "! grep never good; TESTS",
        "count=$(grep -c never good); TESTS",
        "if false; then true; elif true; then TESTS; else false; fi",
        "for try in false true; do $try && break; done; TESTS",
        "until [ -e made ]; do touch made; done; TESTS",
        "sleep 60 > /dev/null 2>&1 & TESTS; kill $!; wait",
    ]);
}

#[test]
fn every_part_runs_and_prints_as_it_would_have() {
    let script = "name=a; false; printf '%s\\n' $name b | sort -r | head -1; sh bad > log; echo $?";
    for ran in run(script, Purpose::Check) {
        assert_eq!(ran, (3, "b\n3\n".to_owned()));
    }
}

#[test]
fn output_without_end_is_cut_off_and_is_no_pass() {
    assert_eq!(run_words(&["sh", "-c", "sh -c yes | true"], Purpose::Check).0, 141);
}

#[test]
fn usual_scripts_are_understood() {
    follows_the_tests(&[
        "export A=\"$PWD/a:${A:-}\" && B=1 TESTS > log 2>&1 < /dev/null; tail -n 1 log",
        "for file in good bad; do\n  test -s \"$file\"\ndone | cat && TESTS",
        "ls | while read -r name; do [ -e \"$name\" ]; done; TESTS",
        "TESTS \\\n  --option=a,b \\\n  | awk '{ print $1 }' | sed -n '1p;2q' ;",
        "cat > script <<'END'\nfalse | $(x)\nEND\nTESTS 2>&1 | sort -u >&2",
        "n=$(( 1 | 2 )); case $n in 1|2) false ;; *) true; TESTS; true ;; esac",
        "echo é | cat; { true & }; wait; TESTS # it's | done",
    ]);
}

#[test]
fn a_command_that_loses_no_failure_is_left_alone() {
    for line in [
        "pytest -k 'a | b'",
        "python -c 'a; b'",
        "sh run.sh -c 'a | b'",
        "flock lock python -c 'a; b'",
        "sh -c 'cd a && make \"x|y\" 2>&1 || exit 1'",
        "fish -c 'make test'",
    ] {
        let words = shlex::split(line).unwrap();
        assert_eq!(strict_words(&words, Purpose::Check).unwrap(), words);
    }
}

#[test]
fn what_cannot_be_rewritten_is_refused() {
    for line in [
        "fish -c 'a | b'",
        "sh -c 'pwsh -Command \"a; b\"'",
        "sh -c 'eval \"a | b\"'",
        "sh -c 'a | (b'",
        "sh -c '(a &)'",
        "find t -exec sh {} ';'",
        r"sh -c 'lint && find t -exec sh {} \;'",
        "bash -c 'cat <(tests)'",
        "sh -c 'bash <<END\na | b\nEND'",
        "bash -c 'sh <<< \"a | b\"'",
        "bash -c 'a | b; exit ${PIPESTATUS[1]}'",
    ] {
        let error = strict_words(&shlex::split(line).unwrap(), Purpose::Check).unwrap_err();
        assert!(error.hint.contains("script file"), "{line}");
    }
}

#[test]
fn a_find_or_a_substitution_that_hides_no_check_is_accepted() {
    for line in [
        r"sh -c 'find . -name x -exec rm {} \; && tests'",
        "find t -exec prove {} +",
        "bash -c 'diff <(tool) expected'",
    ] {
        assert!(strict_words(&shlex::split(line).unwrap(), Purpose::Check).is_ok(), "{line}");
    }
}
