//! How to make the assertions of `node:assert`, Jest, Vitest and Chai fail.

use crate::inject::UnequalNumbers;
use crate::languages::common::injection::{FailingForms, failing_form};
use crate::syntax::Node;
use crate::text::{first_segment, last_segment};

/// The functions of `node:assert` and of Chai's `assert`.
#[rustfmt::skip]
const FUNCTIONS: FailingForms = &[
    (
        &["equal", "strictEqual", "deepEqual", "deepStrictEqual", "assertEqual"],
        "CALL(SMALLER, LARGER)",
    ),
    (
        &["notEqual", "notStrictEqual", "notDeepEqual", "notDeepStrictEqual"],
        "CALL(SMALLER, SMALLER)",
    ),
    (&["assert", "assertTrue", "ok", "isTrue", "isOk"], "CALL(SMALLER > LARGER)"),
    (&["isFalse", "isNull", "isUndefined", "ifError"], "CALL(SMALLER)"),
    (&["match"], "CALL('SMALLER', /LARGER/)"),
    (&["doesNotMatch"], "CALL('SMALLER', /SMALLER/)"),
    (&["include", "lengthOf"], "CALL([SMALLER], LARGER)"),
    (&["throws"], "CALL(() => SMALLER)"),
    (&["fail"], "CALL('SMALLER')"),
];

/// The functions that only an `async` test can wait for.
const ASYNC_FUNCTIONS: FailingForms = &[(&["rejects"], "await CALL(Promise.resolve(SMALLER))")];

/// The matchers that follow `expect(value)` in Jest and Vitest. Those for calls fail because their
/// value is no mock.
#[rustfmt::skip]
const MATCHERS: FailingForms = &[
    (
        &[
            "toBe", "toEqual", "toStrictEqual", "toBeCloseTo", "toBeGreaterThan",
            "toBeGreaterThanOrEqual", "toHaveBeenCalledTimes", "toHaveBeenCalledWith",
            "toHaveBeenLastCalledWith",
        ],
        "expect(SMALLER).CALL(LARGER)",
    ),
    (&["toBeLessThan", "toBeLessThanOrEqual"], "expect(LARGER).CALL(SMALLER)"),
    (
        &["toBeFalsy", "toBeNull", "toBeUndefined", "toBeNaN", "toHaveBeenCalled"],
        "expect(SMALLER).CALL()",
    ),
    (&["toBeTruthy", "toBeDefined"], "expect([SMALLER][1]).CALL()"),
    (&["toContain", "toContainEqual", "toHaveLength"], "expect([SMALLER]).CALL(LARGER)"),
    (&["toMatch"], "expect('SMALLER').CALL('LARGER')"),
    (&["toMatchObject"], "expect({ n: SMALLER }).CALL({ n: LARGER })"),
    (&["toHaveProperty"], "expect({ n: SMALLER }).CALL('n', LARGER)"),
    (&["toBeInstanceOf"], "expect(SMALLER).CALL(Error)"),
    (&["toThrow", "toThrowError"], "expect(() => SMALLER).CALL()"),
];

/// The methods that end a chain of Chai's `expect(value).to`.
const CHAI_METHODS: FailingForms = &[
    (&["equal", "equals", "eq", "eql", "above"], "expect(SMALLER).to.CALL(LARGER)"),
    (&["include", "contain", "lengthOf"], "expect([SMALLER]).to.CALL(LARGER)"),
    (&["match"], "expect('SMALLER').to.CALL(/LARGER/)"),
    (&["throw"], "expect(() => SMALLER).to.CALL()"),
];

/// An assertion of the same kind as a call of `callee` that cannot hold, for the test with `body`.
pub(super) fn failing_call(callee: &str, body: Node, numbers: UnequalNumbers) -> Option<String> {
    if first_segment(callee) == "expect" {
        let is_chai = callee.split('.').any(|word| word.trim() == "to");
        let forms = if is_chai { CHAI_METHODS } else { MATCHERS };
        return failing_form(forms, last_segment(callee), numbers);
    }
    let is_async = body.ancestors().next().is_some_and(|test| test.text().starts_with("async"));
    if is_async && let Some(failing) = failing_form(ASYNC_FUNCTIONS, callee, numbers) {
        return Some(failing);
    }
    failing_form(FUNCTIONS, callee, numbers)
}
