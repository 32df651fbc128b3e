//! How to make the assertions of minitest and test-unit, and RSpec's matchers, fail.

use crate::languages::common::injection::FailingForms;

#[rustfmt::skip]
pub(super) const ASSERTIONS: FailingForms = &[
    (
        &["assert_equal", "assert_same", "assert_in_delta"],
        "CALL(SMALLER, LARGER)",
    ),
    (
        &["refute_equal", "assert_not_equal", "refute_same", "assert_not_same"],
        "CALL(SMALLER, SMALLER)",
    ),
    (&["assert", "assert_true"], "CALL(SMALLER > LARGER)"),
    (&["refute", "assert_not", "assert_false"], "CALL(SMALLER < LARGER)"),
    (&["assert_nil"], "CALL(SMALLER)"),
    (&["refute_nil", "assert_not_nil"], "CALL(nil)"),
    (&["assert_empty"], "CALL([SMALLER])"),
    (&["refute_empty", "assert_not_empty"], "CALL([])"),
    (&["assert_includes", "assert_include"], "CALL([SMALLER], LARGER)"),
    (&["refute_includes", "assert_not_include"], "CALL([SMALLER], SMALLER)"),
    (&["assert_match"], "CALL(/SMALLER/, \"LARGER\")"),
    (&["refute_match", "assert_no_match", "assert_not_match"], "CALL(/SMALLER/, \"SMALLER\")"),
    (&["assert_kind_of", "assert_instance_of"], "CALL(::String, SMALLER)"),
    (&["assert_operator"], "CALL(SMALLER, :>, LARGER)"),
    (&["assert_predicate"], "CALL(SMALLER, :zero?)"),
    (&["assert_raises", "assert_raise"], "CALL(::ArgumentError) { SMALLER }"),
    (&["assert_output"], "CALL(\"SMALLER\") { LARGER }"),
    (&["must_equal", "must_be_same_as", "must_be_close_to"], "_(SMALLER).CALL(LARGER)"),
    (&["wont_equal"], "_(SMALLER).CALL(SMALLER)"),
    (&["must_be_nil", "must_be_empty"], "_([SMALLER]).CALL"),
    (&["must_include"], "_([SMALLER]).CALL(LARGER)"),
    (&["must_match"], "_(\"SMALLER\").CALL(/LARGER/)"),
    (&["must_raise"], "_ { SMALLER }.CALL(::ArgumentError)"),
];

#[rustfmt::skip]
pub(super) const MATCHERS: FailingForms = &[
    (&["eq", "eql", "equal", "be", "match"], "expect(SMALLER).to CALL(LARGER)"),
    (&["be_nil", "be_empty", "be_falsey", "be_falsy"], "expect([SMALLER]).to CALL"),
    (&["be_truthy"], "expect(SMALLER > LARGER).to CALL"),
    (&["be_a", "be_an", "be_kind_of", "be_instance_of"], "expect(SMALLER).to CALL(::String)"),
    (&["be_within"], "expect(SMALLER).to CALL(0.5).of(LARGER)"),
    (&["include", "contain_exactly", "start_with", "end_with"], "expect([SMALLER]).to CALL(LARGER)"),
    (&["match_array"], "expect([SMALLER]).to CALL([LARGER])"),
    (&["raise_error", "raise_exception"], "expect { SMALLER }.to CALL(::ArgumentError)"),
];

pub(super) const NEGATED: FailingForms = &[(&["not_to"], "expect(SMALLER).CALL eq(SMALLER)")];
