//! The assertions of Unity, GoogleTest, Catch2, doctest and `assert.h`: how much each proves, and
//! how to write one that cannot hold.

use crate::assertion::{AssertionStrength, Comparison};
use crate::inject::UnequalNumbers;
use crate::languages::common::assertions::{is_named_assert, read_call};
use crate::languages::common::injection::{FailingForms, failing_form};
use crate::source_test::SourceTest;
use crate::syntax::Node;
use crate::text::contains_any;
use crate::token::{Token, split};

#[rustfmt::skip]
const FAILING_FORMS: FailingForms = &[
    (
        &[
            "TEST_ASSERT_EQUAL", "TEST_ASSERT_EQUAL_INT", "TEST_ASSERT_EQUAL_UINT",
            "TEST_ASSERT_EQUAL_INT32", "TEST_ASSERT_EQUAL_UINT32", "TEST_ASSERT_EQUAL_HEX32",
            "ASSERT_EQ", "EXPECT_EQ", "ASSERT_GT", "EXPECT_GT", "ASSERT_GE", "EXPECT_GE", "CHECK_EQ",
            "REQUIRE_EQ",
        ],
        "CALL(SMALLER, LARGER)",
    ),
    (&["ASSERT_NE", "EXPECT_NE", "ASSERT_LT", "EXPECT_LT"], "CALL(SMALLER, SMALLER)"),
    (
        &["ASSERT_DOUBLE_EQ", "EXPECT_DOUBLE_EQ", "TEST_ASSERT_EQUAL_DOUBLE"],
        "CALL(SMALLER.0, -LARGER.0)",
    ),
    (
        &["TEST_ASSERT_EQUAL_STRING", "ASSERT_STREQ", "EXPECT_STREQ"],
        "CALL(\"SMALLER\", \"LARGER\")",
    ),
    (
        &["assert", "TEST_ASSERT", "TEST_ASSERT_TRUE", "ASSERT_TRUE", "EXPECT_TRUE", "CHECK", "REQUIRE"],
        "CALL(SMALLER == LARGER)",
    ),
    (
        &["TEST_ASSERT_FALSE", "ASSERT_FALSE", "EXPECT_FALSE", "CHECK_FALSE", "REQUIRE_FALSE"],
        "CALL(SMALLER != LARGER)",
    ),
    (&["TEST_ASSERT_NOT_NULL"], "CALL(NULL)"),
    (&["TEST_ASSERT_TRUE_MESSAGE", "TEST_ASSERT_MESSAGE"], "CALL(SMALLER == LARGER, \"SMALLER\")"),
    (&["TEST_ASSERT_EQUAL_INT_MESSAGE"], "CALL(SMALLER, LARGER, \"SMALLER\")"),
];

pub(super) fn is_assertion(callee: &str) -> bool {
    let macro_name = regex!(
        r"^((TEST_ASSERT|CHECK|REQUIRE|(ASSERT|EXPECT)_[A-Z]+)(_[A-Z0-9_]+)?"
        r"|TEST_FAIL(_MESSAGE)?|FAIL|ADD_FAILURE)$"
    );
    macro_name.is_match(callee) || is_named_assert(callee)
}

pub(super) fn read(assertion: Node) -> Comparison {
    let name = assertion.callee().unwrap_or_default();
    let mut comparison = read_call(assertion);
    let tokens = assertion.tokens();
    let inside = tokens.get(2..tokens.len().saturating_sub(1)).unwrap_or_default();
    let mut arguments = split(inside, &[","]);
    if name.ends_with("_MESSAGE")
        && let Some(message) = arguments.pop()
    {
        comparison.tokens.truncate(tokens.len() - message.len() - 1);
    }

    // `assert(0)` marks a place that must not be reached.
    let is_false = |argument: &[Token]| {
        matches!(argument, [Token::Bool(false)]) || argument == [Token::parse_number("0")]
    };
    let is_failure = name.contains("FAIL")
        || (name == "assert" && arguments.first().is_some_and(|first| is_false(first)));
    let tolerance = if name.ends_with("_NEAR") {
        arguments.get(2)
    } else if name.contains("_WITHIN") {
        arguments.first()
    } else {
        None
    };
    if is_failure {
        comparison.strength = AssertionStrength::Loose;
    } else if comparison.strength == AssertionStrength::Vacuous {
        return comparison;
    } else if let Some(tolerance) = tolerance {
        let number = tolerance.first().and_then(Token::number);
        comparison.strength = AssertionStrength::Near(-number.unwrap_or(0.0));
    } else if name.ends_with("_STREQ")
        || (name.contains("_NULL") && !contains_any(name, &["_NOT_", "_EACH"]))
    {
        comparison.strength = AssertionStrength::Exact;
    }
    comparison
}

/// An assertion that cannot hold, of a kind that `test` uses or else that its file does.
///
/// There is only one, as a failed assertion cannot be caught. The numbers decide which.
pub(super) fn failing_assertion(test: &SourceTest, numbers: UnequalNumbers) -> Option<String> {
    let rewrite = |node: Node| failing_form(FAILING_FORMS, node.callee()?, numbers);
    let mut own: Vec<String> =
        test.assertions.iter().filter_map(|each| rewrite(each.node)).collect();
    own.sort();
    own.dedup();
    if !own.is_empty() {
        return Some(own.swap_remove(numbers.smaller as usize % own.len()));
    }
    let file = test.node.file;
    let is_unity = file.text.contains("TEST_ASSERT") || file.text.contains("UNITY_BEGIN");
    let fallback = is_unity.then(|| format!("TEST_FAIL_MESSAGE(\"{}\")", numbers.smaller));
    fallback.or_else(|| file.root().descendants().find_map(rewrite))
}
