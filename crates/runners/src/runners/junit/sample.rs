//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn the_report_of_a_pytest_that_no_plugin_reaches_is_read() {
    let sample = Sample {
        name: "junit/sample.txt",
        command: "python3 -I -m pytest -q",
        files: &[(
            "test_a.py",
            r#"
import pytest

def test_passes(): pass
def test_fails(): assert 1 == 2
def test_skipped(): pytest.skip("slow")
"#,
        )],
    };
    check(
        &sample,
        "junit",
        &[
            "test_a::test_fails=Failed",
            "test_a::test_passes=Passed",
            "test_a::test_skipped=Skipped",
        ],
    );
}
