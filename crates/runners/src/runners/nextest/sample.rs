//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn a_test_that_passes_on_a_retry_has_passed() {
    let sample = Sample {
        name: "nextest/sample.txt",
        command: "cargo nextest run --offline --no-fail-fast --retries 1",
        files: &[
            ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'"),
            (
                "src/lib.rs",
                r#"
#[test]
fn passes() {}

#[test]
fn fails() { assert_eq!(1, 2) }

#[test]
#[ignore = "slow"]
fn skipped() {}

#[test]
fn wavers() { assert!(std::fs::create_dir("tried").is_err()) }
"#,
            ),
        ],
    };
    check(
        &sample,
        "nextest",
        &[
            "shop::fails=Failed",
            "shop::passes=Passed",
            "shop::skipped=Skipped",
            "shop::wavers=Passed",
        ],
    );
}
