//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "unittest/sample.txt",
        command: "python3 -m unittest",
        files: &[
            (
                "test_a.py",
                r#"
import unittest

class A(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self): self.assertEqual(1, 2)
    @unittest.skip("slow")
    def test_skipped(self): pass
"#,
            ),
            ("test_b.py", "import missing"),
        ],
    };
    check(
        &sample,
        "unittest",
        &[
            "test_a.py::A::test_fails=Failed",
            "test_a.py::A::test_passes=Passed",
            "test_a.py::A::test_skipped=Skipped",
            "test_b.py=Failed",
        ],
    );
}
