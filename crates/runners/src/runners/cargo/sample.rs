//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "cargo/sample.txt",
        command: "cargo test --offline --no-fail-fast",
        files: &[
            ("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'"),
            (
                "src/lib.rs",
                r#"
/// ```
/// shop::total();
/// ```
pub fn total() {}

#[test]
fn passes() {}

#[test]
fn fails() { assert_eq!(1, 2) }

#[test]
#[ignore = "slow"]
fn skipped() {}
"#,
            ),
        ],
    };
    check(
        &sample,
        "cargo",
        &[
            "shop::fails=Failed",
            "shop::passes=Passed",
            "shop::skipped=Skipped",
            "src/lib.rs::total (doctest)=Passed",
        ],
    );
}
