//! PHPUnit's assertions: what each checks, and how to make it fail.

use crate::languages::common::injection::FailingForms;
use crate::languages::common::signatures::{Checks, Signatures};

#[rustfmt::skip]
pub(super) const SIGNATURES: Signatures = &[
    (&["assertNull", "assertEmpty"], 1, Checks::Equality),
    (
        &[
            "assertSame", "assertEquals", "assertCount", "assertEqualsCanonicalizing",
            "assertObjectEquals", "assertJsonStringEqualsJsonString", "assertStringEqualsFile",
        ],
        2, Checks::Equality,
    ),
    (&["assertEqualsWithDelta"], 3, Checks::Nearness(0.0)),
    (
        &[
            "assert", "assertTrue", "assertFalse", "assertNotNull", "assertNotEmpty",
            "assertNotTrue", "assertNotFalse", "assertIsArray", "assertIsString", "assertIsInt",
        ],
        1, Checks::Property,
    ),
    (
        &[
            "assertNotSame", "assertNotEquals", "assertInstanceOf", "assertContains",
            "assertNotContains", "assertArrayHasKey", "assertArrayNotHasKey", "assertGreaterThan",
            "assertGreaterThanOrEqual", "assertLessThan", "assertLessThanOrEqual",
            "assertStringContainsString", "assertStringNotContainsString", "assertStringStartsWith",
            "assertStringEndsWith", "assertMatchesRegularExpression",
        ],
        2, Checks::Property,
    ),
    (
        &[
            "expectException", "expectExceptionMessage", "expectExceptionCode",
            "expectExceptionObject", "expectOutputString",
        ],
        1, Checks::Effect,
    ),
];

#[rustfmt::skip]
pub(super) const FAILING_FORMS: FailingForms = &[
    (
        &["assertSame", "assertEquals", "assertLessThan", "assertLessThanOrEqual"],
        "CALL(SMALLER, LARGER)",
    ),
    (&["assertGreaterThan", "assertGreaterThanOrEqual"], "CALL(LARGER, SMALLER)"),
    (&["assertEqualsWithDelta"], "CALL(SMALLER, LARGER, 0.5)"),
    (&["assertNotSame", "assertNotEquals"], "CALL(SMALLER, SMALLER)"),
    (&["assertTrue"], "CALL(SMALLER > LARGER)"),
    (&["assertFalse"], "CALL(SMALLER < LARGER)"),
    (&["assertNull", "assertEmpty", "assertIsArray", "assertIsString"], "CALL(SMALLER)"),
    (&["assertNotNull", "assertNotEmpty"], "CALL(null)"),
    (&["assertCount", "assertContains", "assertArrayHasKey"], "CALL(SMALLER, [LARGER])"),
    (&["assertInstanceOf"], "CALL(\\stdClass::class, SMALLER)"),
    (
        &["assertStringContainsString", "assertStringStartsWith", "assertStringEndsWith"],
        "CALL('SMALLER', 'LARGER')",
    ),
    (&["assertMatchesRegularExpression"], "CALL('/SMALLER/', 'LARGER')"),
    // Without the `throw`, the test would go on and expect its own exception instead.
    (&["expectException"], "CALL(\\LogicException::class); throw new \\Error('SMALLER')"),
];
