//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read() {
    let sample = Sample {
        name: "vitest/sample.txt",
        command: "vitest run --globals",
        files: &[
            ("package.json", "{}"),
            (
                "a.test.js",
                r#"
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
        "vitest",
        &[
            "a.test.js::cart::adds=Passed",
            "a.test.js::cart::adds #2=Failed",
            "a.test.js::cart::rounds=Skipped",
            "b.test.js=Failed",
        ],
    );
}
