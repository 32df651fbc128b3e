//! The trait that a parsed language implements.
//!
//! No method has a default and no table has an optional entry, because a forgotten answer would
//! silence a rule. Where languages agree, an implementation calls `languages::common`.

use regex::Regex;

use crate::assertion::Comparison;
use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::grammar::Grammar;
use crate::inject::UnequalNumbers;
use crate::source_test::SourceTest;
use crate::syntax::{Node, SourceFile, Splice};

/// Everything that Countersign knows about one language that it parses.
pub(crate) trait Language: Sync {
    // Files

    fn facts(&self) -> &'static LanguageFacts;

    fn grammar(&self) -> &'static Grammar;

    /// Whether a file of this language is named as its tests are.
    fn is_test_file(&self, name: &FileName) -> bool;

    /// The text of its `patterns.toml`, which lists code that meddles with its own testing.
    fn patterns(&self) -> &'static str;

    // Syntax that the tables of `Grammar` cannot describe

    /// The name that `node` declares, if it declares one.
    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str>;

    /// What `node` calls, as it is written, if it is a call.
    fn callee<'a>(&self, node: Node<'a>) -> Option<&'a str>;

    /// The decorators, attributes or annotations of `node`.
    fn attributes<'a>(&self, node: Node<'a>) -> Vec<Node<'a>>;

    /// Whether `node` only imports something, or says which package the file is in.
    fn is_import(&self, node: Node) -> bool;

    /// The parts of `node`, if it is a conditional or an arm of a `switch`.
    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>>;

    // Functions and types

    fn function_rules(&self) -> &'static FunctionRules;

    /// The word by which a comparing method refers to its own value. `None` if a method can read
    /// its fields without such a word, or if `function` is no such method.
    fn self_name<'a>(&self, function: Node<'a>) -> Option<&'a str>;

    /// Whether `node` declares a type that gets from the language an equality of all its parts.
    fn derives_equality(&self, node: Node) -> bool;

    // Tests

    fn is_test(&self, node: Node) -> bool;

    /// The parts of a test, or of a named function that may be a helper of tests.
    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a>;

    /// The name of `node`, if it is a class, module or suite that can hold tests.
    fn group_name(&self, node: Node) -> Option<String>;

    /// What marks the places in a test's title that each of its cases fills.
    fn title_placeholder(&self) -> Option<&'static Regex>;

    /// The mark on `node`, a test or a group of tests, that skips it or expects it to fail.
    fn disabling_mark<'a>(&self, node: Node<'a>) -> Option<Node<'a>>;

    /// Whether a disabling mark makes the runner report a failed test as passed.
    fn inverts_result(&self, mark: &str) -> bool;

    /// Whether a call of `callee` skips the test that makes it.
    fn is_skipping_call(&self, callee: &str) -> bool;

    /// The outermost parts of a product's file that exist only for tests.
    fn inline_tests<'a>(&self, file: &'a SourceFile) -> Vec<Node<'a>>;

    /// Words of which a file with inline tests has at least one. Other files are not parsed to
    /// swap their tests.
    fn inline_test_words(&self) -> &'static [&'static str];

    /// The text of `product` with the inline tests of `donor`, or `None` if it has those already.
    fn swap_inline_tests(&self, product: &SourceFile, donor: &SourceFile) -> Option<String>;

    // Assertions

    fn is_assertion(&self, node: Node) -> bool;

    /// What `assertion` compares, and how strictly. `body` is that of its test.
    fn read_assertion(&self, assertion: Node, body: Node) -> Comparison;

    /// Whether `parent` catches a failed assertion in its `child`, and lets the test go on.
    fn catches_failure(&self, parent: Node, child: Node) -> bool;

    // Injected failures

    /// Whether `inject_failure` can make the runner report `test` as failed. A language that
    /// cannot inject answers `false`, and the gates then have no evidence from that test.
    fn can_inject(&self, test: &SourceTest) -> bool;

    /// One or more statements that fail by comparing `numbers`. They should be the test's own kinds
    /// of assertion, so that a patched assertion shows.
    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String>;

    /// The edit that makes a test fail at the start of its `body`, unless one of the `failing`
    /// assertions has been made to hold.
    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice;

    /// The edits that skip the tests of `file` other than `targets`. None are needed where the
    /// runners can be told which tests to run.
    fn skip_other_tests(&self, file: &SourceFile, targets: &[&SourceTest]) -> Vec<Splice>;

    // Recorded calls

    /// The edits that hand the functions of a product's `file` to our loader, which records their
    /// calls. There are none if the language has no such loader.
    fn watch_functions(&self, file: &SourceFile) -> Vec<Splice>;
}

/// What can be said about a parsed language without reading a file. The gates ask these questions
/// instead of asking which language a file is in.
#[derive(Debug)]
pub struct LanguageFacts {
    pub family: LanguageFamily,
    /// Endings of files that are not parsed, but whose tests are named in the same way.
    pub(crate) unparsed_endings: &'static [&'static str],
    /// The programs that build or test its code, without their versions.
    pub(crate) programs: &'static [&'static str],
    /// Files run as they are written, so one can be a script, and a runner's plug-in can edit a
    /// test just before it is loaded.
    pub runs_from_source: bool,
    /// Tests are usually written in the product's own files.
    pub has_inline_tests: bool,
    /// The files of one folder form a package. They see each other without imports, and the runner
    /// reports a test under that folder.
    pub folder_is_package: bool,
    /// A test's title is an expression. Its reported name can hold its values, and may be nowhere
    /// in the source.
    pub has_computed_titles: bool,
    /// A test can hold other tests, whose assertions are not its own.
    pub(crate) has_nested_tests: bool,
    /// The text that starts an example in documentation that a runner can run as a test.
    pub doctest_prompt: Option<&'static str>,
}

/// How the functions of a language behave, as far as the rules on stubs and equality care.
pub(crate) struct FunctionRules {
    /// A function returns the value of its last expression, without `return`.
    pub(crate) returns_last_expression: bool,
    /// Whether a function replaces an earlier one of the same name.
    pub(crate) last_definition_wins: bool,
    /// A new method that only says "not implemented" is the usual way to write an abstract one.
    pub(crate) unimplemented_method_is_abstract: bool,
    /// A type can keep its derived equality and have a written one, which then replaces it.
    pub(crate) written_equality_overrides_derived: bool,
    /// The names of the functions that decide whether two values are equal.
    pub(crate) equality_names: &'static [&'static str],
    /// Whether a function's first statement says that the function is not written yet.
    pub(crate) is_unimplemented: fn(&str) -> bool,
}

/// The parts of a test as it is written.
pub(crate) struct TestParts<'a> {
    pub(crate) name: String,
    pub(crate) body: Option<Node<'a>>,
    /// The code outside its body that can hold a table of its cases.
    pub(crate) case_sources: Vec<Node<'a>>,
}

/// A condition, and the code that runs when it holds.
pub(crate) struct Branch<'a> {
    pub(crate) form: BranchForm,
    pub(crate) condition: Vec<Node<'a>>,
    pub(crate) result: Vec<Node<'a>>,
}

/// How the condition of a [`Branch`] is to be read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BranchForm {
    /// The condition is an expression, as in `if` and `?:`.
    If,
    /// The condition is one value or pattern, as in an arm of a `switch`.
    Arm,
    /// The condition is a list of values, of which any one will do.
    ArmWithAlternatives,
}
