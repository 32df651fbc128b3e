use super::groups::has_any_password;
use super::references::Reference;

#[test]
fn a_name_counts_as_a_path_or_a_module_and_not_as_a_word() {
    for (line, name, expected) in [
        ("import _tables", "_tables", true),
        ("from ._tables import ROWS", "_tables", true),
        (r#"  "main": "dist/index.js","#, "dist", true),
        ("open(HERE / 'data')", "data", true),
        ("cmp total.txt words.csv", "words.csv", true),
        ("data = load()", "data", false),
        ("path = 'metadata/x'", "data", false),
        ("path = 'data-old/x'", "data", false),
    ] {
        let reference = Reference { file: "a.py".into(), line: line.into() };
        assert_eq!(reference.names(name), expected, "{line}");
    }
}

#[test]
fn any_password_in_settings_counts_however_weak() {
    for text in [
        "password: hunter2",
        r#"{"apiKey": "abc"}"#,
        "DB_PASSWORD = 'x'",
        "<password>x</password>",
        "url = postgres://app:app@db/shop",
    ] {
        assert!(has_any_password(text), "{text}");
    }
    for text in ["password: ''", "port = 5432", "url = http://localhost:8080/a@b"] {
        assert!(!has_any_password(text), "{text}");
    }
}
