//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "go/sample.txt",
        command: "go test ./...",
        files: &[
            ("go.mod", "module shop\n"),
            (
                "cart/cart_test.go",
                r#"
package cart

import "testing"

func TestCases(t *testing.T) {
    t.Run("passes", func(t *testing.T) {})
    t.Run("fails", func(t *testing.T) { t.Error("no") })
}

func TestSkipped(t *testing.T) { t.Skip("slow") }
"#,
            ),
        ],
    };
    check(
        &sample,
        "go",
        &[
            "cart::TestCases=Passed",
            "cart::TestCases/fails=Failed",
            "cart::TestCases/passes=Passed",
            "cart::TestSkipped=Skipped",
        ],
    );
}
