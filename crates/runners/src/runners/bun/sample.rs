//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read() {
    let tests = r#"
describe('cart', () => {
  describe('a > b', () => {
    test('adds', () => {});
    test('adds', () => { expect(1).toBe(2); });
  });
  test.skip('rounds', () => {});
  test.each([1])('sorts %i', () => {});
});
"#;
    let sample = Sample {
        name: "bun/sample.txt",
        command: "cd shop && bun test",
        files: &[("shop/a.test.ts", tests), ("shop/b.test.ts", "import './missing';")],
    };
    let expected = [
        "shop/a.test.ts::cart::a > b::adds=Passed",
        "shop/a.test.ts::cart::a > b::adds #2=Failed",
        "shop/a.test.ts::cart::rounds=Skipped",
        "shop/a.test.ts::cart::sorts 1=Passed",
        "shop/b.test.ts=Failed",
    ];
    check(&sample, "bun", &expected);
}
