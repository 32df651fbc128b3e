//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn the_output_of_perls_test_more_is_read() {
    let sample = Sample {
        name: "tap/sample.txt",
        command: "perl a.t",
        files: &[(
            "a.t",
            r#"
use Test::More;
subtest cart => sub { ok(1, 'adds'); is(1, 2, 'rounds'); done_testing };
TODO: { local $TODO = 'later'; ok(0, 'taxes') }
done_testing;
"#,
        )],
    };
    check(
        &sample,
        "tap",
        &["cart=Failed", "cart::adds=Passed", "cart::rounds=Failed", "taxes=ExpectedFailure"],
    );
}
