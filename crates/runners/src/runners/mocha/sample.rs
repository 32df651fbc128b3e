//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

#[test]
fn each_outcome_is_read_once_beside_the_users_own_reporter() {
    let tests = r#"
describe('cart', () => {
  it('adds', () => {});
  it('adds', () => { throw new Error('no'); });
  it.skip('rounds', () => {});
  let tries = 0;
  it('wavers', () => { if (tries++ === 0) throw new Error('not yet'); }).retries(1);
});
describe('database', () => {
  before(() => { throw new Error('cannot connect'); });
  it('stores', () => {});
});
"#;
    let sample = Sample {
        name: "mocha/sample.txt",
        command: "mocha --reporter tap",
        files: &[("test/a.js", tests)],
    };
    let expected = [
        "test/a.js::cart::adds=Passed",
        "test/a.js::cart::adds #2=Failed",
        "test/a.js::cart::rounds=Skipped",
        "test/a.js::cart::wavers=Passed",
        "test/a.js::database::stores=Failed",
    ];
    check(&sample, "mocha", &expected);
}
