//! Real test runners, detected and run inside the sandbox with nothing configured.

use serde_json::json;

use crate::support::*;

/// The project is `files`, whose tests fail until the worker puts 190 for 189 in the first.
fn check(files: &[(&str, &str)], prepare: &str, detected: &str) {
    let world = World::with_runners(files);
    world.sh(prepare);
    world.commit();
    // The first attempt is wrong and of the same size, as a stale cache would need it.
    let (name, text) = (files[0].0.to_owned(), files[0].1.to_owned());
    world.model("w", move |p| {
        let value = if p["attempt"] == 1 { "191" } else { "190" };
        done(&format!("{} > {name}", say(text.replace("189", value))))
    });
    world.model("s", approves);
    let ran = world
        .run(json!({"clean_run": false}))
        .passed()
        .says(detected)
        .says("the tests fail on the base");
    assert_eq!(ran.json["attempts"], 2);
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    let test = "from total import TOTAL\n\ndef test_total(tmp_path):\n    assert TOTAL == 190\n";
    check(&[("total.py", "TOTAL = 189"), ("tests/test_total.py", test)], "", "pytest -q");
}

#[test]
#[ignore = "needs Cargo"]
fn cargo() {
    let manifest = "[package]\nname = \"total\"\nedition = \"2021\"\n";
    let test = "#[test] fn total() { assert_eq!(total::TOTAL, 190) }";
    check(
        &[
            ("src/lib.rs", "pub const TOTAL: u32 = 189;"),
            ("Cargo.toml", manifest),
            ("tests/t.rs", test),
        ],
        "",
        "cargo test",
    );
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let test = "package total\nimport \"testing\"\nfunc TestTotal(t *testing.T) { if Total != 190 { t.Fail() } }\n";
    check(
        &[
            ("total.go", "package total\nconst Total = 189"),
            ("total_test.go", test),
            ("go.mod", "module total\n"),
        ],
        "",
        "go test",
    );
}

#[test]
#[ignore = "needs Node.js with npm, pnpm and yarn"]
fn node() {
    let test =
        "require('node:test')('total', () => require('assert').equal(require('./total'), 190))";
    let package = r#"{"name": "total", "license": "MIT", "scripts": {"test": "node --test"}}"#;
    let files =
        [("total.js", "module.exports = 189"), ("total.test.js", test), ("package.json", package)];
    check(&files, "", "npm test");
    check(&files, "pnpm install --offline", "pnpm test");
    check(&files, "yarn install --offline", "yarn test");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_imports_the_candidate_and_not_an_installed_copy() {
    let test = "from total import TOTAL\n\ndef test_total():\n    assert TOTAL == 190\n";
    let venv = "python3 -m venv --without-pip .venv; touch .venv/bin/pytest; site=$(echo .venv/lib/*/site-packages)
        python3 -c 'import pytest; print(pytest.__path__[0] + \"/..\")' > $site/pytest.pth";
    for (source, install) in [
        ("src/total.py", "cp src/total.py $site"),
        ("lib/total.py", "echo $PWD/lib > $site/editable.pth"),
    ] {
        let files = [
            (source, "TOTAL = 189"),
            ("tests/test_total.py", test),
            ("pyproject.toml", ""),
            (".gitignore", ".venv"),
        ];
        check(&files, &format!("{venv}\n{install}"), ".venv/bin/python -m pytest");
    }
}
