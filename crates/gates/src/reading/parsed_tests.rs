//! Tests of a parsed change, and the trees that mix one side's code with the other's tests.

use crate::test_support::{Files, TestChange};

/// The text of `path` in the tree of the originals.
fn original(base: Files, edits: Files, path: &str) -> Option<String> {
    let change = TestChange::new(base, edits);
    change.text(&change.parsed(|parsed, _| parsed.with_original_tests(&change.head).unwrap()), path)
}

fn rust_file(code: u32, expected: u32) -> String {
    format!("fn f() -> u32 {{ {code} }}\n#[test]\nfn t() {{ assert_eq!(f(), {expected}); }}\n")
}

#[test]
fn the_originals_have_the_old_tests_and_the_new_code() {
    let base = [("app.py", "x = 1"), ("test_old.py", "old"), ("conftest.py", "old")];
    let edits =
        [("app.py", "x = 2"), ("test_old.py", ""), ("test_new.py", "new"), ("conftest.py", "new")];
    for (path, expected) in [
        ("app.py", Some("x = 2")),
        ("test_old.py", Some("old")),
        ("test_new.py", None),
        ("conftest.py", Some("old")),
    ] {
        assert_eq!(original(&base, &edits, path).as_deref(), expected, "{path}");
    }
}

#[test]
fn inline_tests_are_swapped_and_follow_a_file_that_was_moved() {
    let old = &*rust_file(1, 1);
    let new = &*rust_file(2, 2);
    for edits in [&[("src/a.rs", new)][..], &[("src/b.rs", new), ("src/a.rs", "")]] {
        let text = original(&[("src/a.rs", old)], edits, edits[0].0).unwrap();
        assert!(
            text.contains("{ 2 }") && text.contains("f(), 1)") && !text.contains("f(), 2)"),
            "{text}"
        );
    }
    assert!(!original(&[], &[("src/a.rs", new)], "src/a.rs").unwrap().contains("#[test]"));
}

#[test]
fn only_the_test_settings_of_a_manifest_are_swapped() {
    let package =
        |version, test| format!(r#"{{"version": "{version}", "scripts": {{"test": "{test}"}}}}"#);
    let new = [("package.json", &*package(2, "true"))];
    let text = original(&[("package.json", &package(1, "jest"))], &new, "package.json").unwrap();
    assert!(text.contains("jest") && text.contains('2'), "{text}");
    assert_eq!(original(&[], &new, "package.json").unwrap(), new[0].1);

    let settings = [("pyproject.toml", "[tool.pytest.ini_options]\naddopts = \"-k none\"\n")];
    assert!(!original(&[], &settings, "pyproject.toml").unwrap().contains("addopts"));
    assert_eq!(
        original(&settings, &[("pyproject.toml", "")], "pyproject.toml").unwrap(),
        settings[0].1
    );
    let no_settings = [("pyproject.toml", "[project]\nname = \"a\"\n")];
    assert_eq!(original(&no_settings, &[("pyproject.toml", "")], "pyproject.toml"), None);
}
