//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn passed_and_skipped_files_are_read() {
    let sample = Sample {
        name: "prove/sample.txt",
        command: "prove",
        files: &[
            ("t/a.t", "use Test::More tests => 1; ok(1);"),
            ("t/b.t", "use Test::More skip_all => 'slow';"),
        ],
    };
    check(&sample, "tap", &["t/a.t=Passed", "t/b.t=Skipped"]);
}
