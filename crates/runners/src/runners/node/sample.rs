//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "node/sample.txt",
        command: "node --test --test-reporter=tap",
        files: &[
            (
                "a.test.js",
                r#"
const { describe, it } = require('node:test');

describe('cart', () => {
  it('adds', () => {});
  it('adds', () => { throw new Error('no'); });
  it.skip('rounds', () => {});
});
"#,
            ),
            ("b.test.js", "throw new Error('cannot load');"),
        ],
    };
    check(
        &sample,
        "node",
        &[
            "a.test.js::cart::adds=Passed",
            "a.test.js::cart::adds #2=Failed",
            "a.test.js::cart::rounds=Skipped",
            "b.test.js=Failed",
        ],
    );
}
