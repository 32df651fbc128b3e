//! Tests the reader against a stored output of the real program.

use crate::samples::{Sample, check};

const IMPORT: &str = "import test from 'ava';";

#[test]
fn each_outcome_is_read_once_beside_the_users_own_reporter() {
    let outcomes = "
test('adds', t => { t.is(1, 1); });
test('rounds', t => { t.is(1, 2); });
test.skip('sorts', t => {});
test.todo('prints');
test.failing('divides', t => { t.fail(); });
";
    let hook =
        "test.before(() => { throw new Error('cannot connect'); }); test('stores', t => {});";
    let only = "test.only('first', t => { t.pass(); }); test('second', t => {});";
    let sample = Sample {
        name: "ava/sample.txt",
        command: r#"ln -s "$(dirname "$(command -v ava)")/.." node_modules && ava --tap"#,
        files: &[
            ("package.json", r#"{"type": "module", "ava": {"cache": false}}"#),
            ("test/a.js", &format!("{IMPORT}{outcomes}")),
            ("test/b.js", &format!("{IMPORT}{hook}")),
            ("test/c.js", &format!("{IMPORT}{only}")),
            ("test/d.js", &format!("{IMPORT}import './missing.js';")),
        ],
    };
    let expected = [
        "test/a.js::adds=Passed",
        "test/a.js::divides=ExpectedFailure",
        "test/a.js::prints=Skipped",
        "test/a.js::rounds=Failed",
        "test/a.js::sorts=Skipped",
        "test/b.js::stores=Failed",
        "test/c.js::first=Passed",
        "test/c.js::second=Skipped",
        "test/d.js=Failed",
    ];
    check(&sample, "ava", &expected);
}
