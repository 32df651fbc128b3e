//! How to make the assertions of pytest, unittest and NumPy fail.

use crate::languages::common::injection::FailingForms;

#[rustfmt::skip]
pub(super) const ASSERTIONS: FailingForms = &[
    (
        &[
            "assertEqual", "assertAlmostEqual", "assertIs", "assertGreater", "assertGreaterEqual",
            "assert_equal", "assert_array_equal", "assert_almost_equal", "assert_allclose",
            "assert_eq",
        ],
        "CALL(SMALLER, LARGER)",
    ),
    (&["assertLess", "assertLessEqual"], "CALL(LARGER, SMALLER)"),
    (&["assertNotEqual", "assertNotAlmostEqual"], "CALL(SMALLER, SMALLER)"),
    (&["assertTrue"], "CALL(SMALLER > LARGER)"),
    (&["assertFalse", "assertIsNone"], "CALL(SMALLER)"),
    (&["assertIsNotNone"], "CALL(None)"),
    (&["assertIsNot"], "CALL(None, None)"),
    (&["assertIn"], "CALL(SMALLER, [LARGER])"),
    (&["assertNotIn"], "CALL(SMALLER, [SMALLER])"),
    (&["assertIsInstance"], "CALL(SMALLER, str)"),
    (&["assertListEqual", "assertSequenceEqual", "assertCountEqual"], "CALL([SMALLER], [LARGER])"),
    (&["assertTupleEqual"], "CALL((SMALLER,), (LARGER,))"),
    (&["assertSetEqual"], "CALL({SMALLER}, {LARGER})"),
    (&["assertDictEqual"], "CALL({0: SMALLER}, {0: LARGER})"),
    (&["assertRegex", "assertMultiLineEqual"], "CALL('SMALLER', 'LARGER')"),
    (&["raises", "assertRaises"], "with CALL(ValueError): int(SMALLER)"),
    (&["assertRaisesRegex"], "with CALL(ValueError, 'LARGER'): int(SMALLER)"),
    (&["warns", "assertWarns"], "with CALL(UserWarning): int(SMALLER)"),
    (&["fail"], "CALL('SMALLER')"),
];
