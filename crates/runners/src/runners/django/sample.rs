//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read_from_the_workers() {
    let tests = r#"
from unittest import skip
from django.test import SimpleTestCase

class A(SimpleTestCase):
    def test_passes(self): pass
    def test_fails(self):
        with self.subTest(n=1): self.assertEqual(1, 2)

class B(SimpleTestCase):
    @skip("slow")
    def test_skipped(self): pass
"#;
    let sample = Sample {
        name: "django/sample.txt",
        command: "python3 -m django test --settings settings --parallel 2",
        files: &[("settings.py", "SECRET_KEY = 'a'"), ("test_a.py", tests)],
    };
    let expected = [
        "test_a.py::A::test_fails=Failed",
        "test_a.py::A::test_passes=Passed",
        "test_a.py::B::test_skipped=Skipped",
    ];
    check(&sample, "django", &expected);
}
