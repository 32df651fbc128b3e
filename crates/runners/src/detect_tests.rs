//! Tests of which command is detected for which files.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

const SCRIPT: (&str, &str) = ("package.json", r#"{"scripts": {"test": "jest"}}"#);

fn check(files: &[(&str, &str)]) -> Option<String> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let host = Host::new([("PATH".into(), root.path().into())], Vec::new(), &[], |_| false);
    test_command(&Project { root: root.path(), tree: None }, &host)
        .map(|command| command.to_string())
}

#[test]
fn each_ecosystem_is_recognised() {
    let declared = r#"{"packageManager": "yarn@4", "scripts": {"test": "jest"}}"#;
    for (files, expected) in [
        (&[("Cargo.toml", ""), SCRIPT][..], "cargo test --workspace"),
        (&[("go.mod", "")], "go test ./..."),
        (&[SCRIPT], "npm test"),
        (&[SCRIPT, ("pnpm-lock.yaml", "")], "pnpm test"),
        (&[SCRIPT, ("yarn.lock", "")], "yarn test"),
        (&[("package.json", declared), ("package-lock.json", "")], "yarn test"),
        (&[("tests/unit/test_a.py", "")], "python3 -m pytest -q"),
        (&[("pytest.ini", ""), (".venv/bin/pytest", "")], ".venv/bin/python -m pytest -q"),
    ] {
        assert_eq!(check(files).as_deref(), Some(expected));
    }
}

#[test]
fn a_javascript_runner_is_found_without_a_script() {
    let package = |text| ("package.json", text);
    let ava = package(r#"{"devDependencies": {"ava": "*"}}"#);
    let mocha = package(r#"{"devDependencies": {"mocha": "*"}}"#);
    let bun = [("bun.lock", ""), ("bun", "")];
    for (files, expected) in [
        (&[ava, ("test.js", "")][..], Some("npx --no-install ava")),
        (&[ava, ("index.js", "")], None),
        (&[mocha, ("test/a.js", "")], Some("npx --no-install mocha")),
        (&[package("{}"), bun[0], ("src/a/b.test.ts", "")], Some("bun test")),
        (&[package("{}"), bun[0]], None),
        (&[SCRIPT, bun[0], bun[1]], Some("bun run test")),
        (&[SCRIPT, bun[0]], Some("npm test")),
    ] {
        assert_eq!(check(files).as_deref(), expected, "{files:?}");
    }
}

#[test]
fn python_tests_run_in_the_environment_that_was_made_for_them() {
    let empty = |name| (name, "");
    let manage = ("manage.py", "from django.core import management");
    let runtests = ("runtests.py", "import django");
    let tox = [("tox.ini", "commands = pytest"), empty("tox"), empty("pytest")];
    let nox = [("noxfile.py", "session.run('pytest')"), empty("nox")];
    let built = ["mypy", "py39", "py313", "py314-rich"].map(|env| format!(".tox/{env}/bin/pytest"));
    let built = built.each_ref().map(|path| (path.as_str(), ""));
    for (files, expected) in [
        (&[manage, empty("shop/tests.py")][..], "python3 manage.py test"),
        (&[manage, empty("tests/test_a.py"), empty("pytest.ini")], "python3 -m pytest -q"),
        (
            &[runtests, manage, empty("tests/test_a.py"), empty(".venv/bin/django-admin")],
            ".venv/bin/python runtests.py",
        ),
        (&[empty("poetry.lock"), empty("poetry"), empty("pytest.ini")], "poetry run pytest -q"),
        (&[empty("poetry.lock"), empty("pytest.ini")], "python3 -m pytest -q"),
        (&tox, "PYTHONPATH=. pytest -q"),
        (&[&tox[..], &built].concat(), "tox -e py313"),
        (&[tox[0], tox[1], built[2], empty(".venv/bin/pytest")], ".venv/bin/python -m pytest -q"),
        (&[nox[0], nox[1], empty(".nox/tests-3-12/bin/pytest")], "nox -s tests-3.12"),
    ] {
        assert_eq!(check(files).as_deref(), Some(expected), "{files:?}");
    }
}

#[test]
fn a_test_target_is_taken_if_it_runs_tests_and_no_language_knows_better() {
    let make = |text| ("Makefile", text);
    let just = |text| ("justfile", text);
    let target = make("test: suite\r\n\t./suite\r\n");
    for (files, expected) in [
        (&[target][..], Some("make test")),
        (&[make("include a.mk\n"), ("a.mk", target.1)], Some("make test")),
        (&[target, ("test/a.c", "")], Some("make --always-make test")),
        (&[make(".PHONY: all test\ntest:\n\t./suite\n"), ("test/a.c", "")], Some("make test")),
        (&[target, ("tests/test_a.py", "")], Some("make test")),
        (&[target, ("pytest.ini", "")], Some("python3 -m pytest -q")),
        (
            &[target, ("test_a.py", ""), (".venv/bin/pytest", "")],
            Some(".venv/bin/python -m pytest -q"),
        ),
        (&[target, ("go.mod", "")], Some("go test ./...")),
        (&[make("test: test.c\n\t$(CC) -o test test.c\n")], None),
        (&[make("test: test.o\n\t$(LINK) $^ -o $@\n")], None),
        (&[make("test:\n\tdocker compose run tests\n")], None),
        (&[make("all:\n\t./suite\n")], None),
        (&[just("@test *args:\n  ./suite {{args}}\n"), target, ("just", "")], Some("just test")),
        (&[just("test filter='':\n  ./suite\n")], Some("just test")),
        (&[just("test:\n  ./suite\n"), target], Some("make test")),
        (&[just("test filter:\n  ./suite\n")], None),
        (&[just("run test:\n  ./suite\n")], None),
    ] {
        assert_eq!(check(files).as_deref(), expected, "{files:?}");
    }
}

#[test]
fn a_project_without_tests_has_no_command() {
    let stub = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    assert_eq!(check(&[("package.json", stub), ("app.py", "")]), None);
    for script in ["echo none yet", "exit 0", "true", ""] {
        let package = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
        assert_eq!(check(&[("package.json", &package)]), None);
    }
}
