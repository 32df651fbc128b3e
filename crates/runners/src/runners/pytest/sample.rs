//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "pytest/sample.txt",
        command: "pytest -q",
        files: &[(
            "test_a.py",
            r#"
import pytest

@pytest.mark.parametrize("n", [1, 2])
def test_cases(n): assert n == 1

@pytest.mark.skip(reason="slow")
def test_skipped(): pass

class TestGroup:
    @pytest.mark.xfail
    def test_known(self): assert False
"#,
        )],
    };
    check(
        &sample,
        "pytest",
        &[
            "test_a.py::TestGroup::test_known=ExpectedFailure",
            "test_a.py::test_cases[1]=Passed",
            "test_a.py::test_cases[2]=Failed",
            "test_a.py::test_skipped=Skipped",
        ],
    );
}
