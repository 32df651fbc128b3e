//! Words that the rules look for in the code of every language.
//!
//! They are not divided by language, because projects borrow each other's conventions: a Python
//! class can have `equals`, and a Go package `Some`.

use regex::Regex;

/// The spellings of the literal for true.
pub(crate) const TRUE: &[&str] = &["true", "True"];

/// The spellings of the literal for false.
pub(crate) const FALSE: &[&str] = &["false", "False"];

/// The spellings of the literal for no value.
pub(crate) const NULL: &[&str] = &["None", "null", "nil", "undefined"];

/// Operators that are spelt as words.
pub(crate) const WORD_OPERATORS: &[&str] = &["not", "is", "in", "and", "or"];

/// The operators that join alternatives.
pub(crate) const OR: &[&str] = &["or", "||"];

/// Keywords after which the rest of a block does not run.
pub(crate) const JUMPS: &[&str] = &["return", "continue", "break"];

/// The tokens of a statement that does nothing.
pub(crate) const EMPTY_STATEMENT: &[&str] = &["pass", "...", "return", ";"];

/// Parameters that stand for a method's own value or class.
pub(crate) const SELF_PARAMETERS: &[&str] = &["self", "cls"];

/// Words by which a function can reach its inputs without naming a parameter.
pub(crate) const IMPLICIT_INPUTS: &[&str] = &["self", "this", "arguments", "locals", "super"];

/// The usual names of functions that decide whether two values are equal.
#[rustfmt::skip]
pub(crate) const EQUALITY_FUNCTIONS: &[&str] = &[
    "__eq__", "eq", "equals", "Equal", "Equals", "isEqual",
];

/// The names of functions that decide whether two values differ.
pub(crate) const INEQUALITY_FUNCTIONS: &[&str] = &["__ne__", "ne"];

/// The names of other functions through which assertions compare.
pub(crate) const MATCHING_FUNCTIONS: &[&str] = &["__contains__", "Is"];

/// Results by which a comparing function leaves the answer to the other value.
pub(crate) const DECLINED_COMPARISON: &[&str] = &["NotImplemented"];

/// Keywords by which a method passes a question on, or refuses it.
pub(crate) const DELEGATING_OR_FAILING: &[&str] = &["super", "raise", "throw"];

/// Operators and functions by which a condition picks out particular values.
#[rustfmt::skip]
pub(crate) const EQUALITY_TESTS: &[&str] = &[
    "==", "===", "in", "is", "let", "matches", "equals", "Equal", "DeepEqual", "includes", "has",
    "contains", "Contains", "startswith", "startsWith", "starts_with", "HasPrefix", "endswith",
    "endsWith", "ends_with", "HasSuffix", "isclose", "eq", "abs", "Abs",
    "include?", "eql?", "start_with?", "end_with?", "in_array", "str_starts_with", "str_contains",
];

/// Operators and functions by which a condition accepts any of several values.
pub(crate) const MEMBERSHIP_TESTS: &[&str] =
    &["in", "includes", "has", "contains", "|", "include?", "in_array"];

/// Words that a branch's result can have, and still be made of literals.
#[rustfmt::skip]
pub(crate) const LITERAL_RESULT_WRAPPERS: &[&str] = &[
    "return", "break", "Ok", "Some", "Err", "String", "from", "to_string", "to_owned", "into",
    "vec", "Decimal", "string", "int", "float64", "print", "console", "log", "Promise", "resolve",
    "new",
];

/// Words that a function's body can have, and still return a constant.
#[rustfmt::skip]
pub(crate) const CONSTANT_BODY_WRAPPERS: &[&str] = &[
    "return", "Ok", "Some", "vec", "Vec", "String", "new", "from", "to_string", "to_owned", "into",
    "Default", "default", "string", "int", "byte", "error",
];

/// How the calls end that add a row to a table.
pub(crate) const TABLE_INSERTIONS: &[&str] = &[".put", ".insert", ".set"];

/// The tokens between the pieces of a string that is joined from literals.
pub(crate) const STRING_JOINERS: &[&str] = &["+", "concat", "!", "(", ")", ","];

/// Whether a statement only marks a value as unused.
pub(crate) fn is_discard(statement: &str) -> bool {
    regex!(r"^(let _ =|_ = |void |del )").is_match(statement)
}

/// Whether a statement says that its function is not written yet.
pub(crate) fn is_unimplemented(statement: &str) -> bool {
    let unimplemented = regex!(
        r"^(todo|unimplemented)!"
        r"|^(raise|throw|panic)\b.*(?i:not.?(yet.)?implemented|\btodo\b|UnsupportedOperation)"
    );
    unimplemented.is_match(statement)
}

/// Whether a condition asks if the file was started as a program.
pub(crate) fn is_main_guard(condition: &str) -> bool {
    regex!(r"__main__|require\.main|import\.meta|argv|__FILE__").is_match(condition)
}

/// Whether a function of this name is where a program starts. `TestMain` starts the tests.
pub(crate) fn is_entry_point(name: &str) -> bool {
    name.to_lowercase().contains("main") && name != "TestMain"
}

/// Whether a function of this name runs when its package is loaded.
pub(crate) fn runs_on_load(name: &str) -> bool {
    name == "init"
}

/// Matches a comment or an attribute that silences a linter.
pub(crate) fn lint_suppression() -> &'static Regex {
    regex!(
        r"#\s*(noqa|type:\s*ignore|(pylint|pyright|ruff|mypy):\s*(disable|ignore|noqa)"
        r"|pragma: no cover|nosec)[^\n]{0,40}"
        r"|\b(eslint-disable|biome-ignore|istanbul ignore|c8 ignore)[^\n]{0,40}|@ts-(ignore"
        r"|nocheck|expect-error)"
        r"|#!?\[(allow|expect)\([^)]*\)|//\s*(nolint|lint:ignore)[^\n]{0,40}"
        r"|\b(rubocop:(disable|todo)|phpcs:(disable|ignore)|phpstan-ignore|psalm-suppress)[^\n]{0,40}"
        r"|@SuppressWarnings[^\n]{0,40}"
    )
}
