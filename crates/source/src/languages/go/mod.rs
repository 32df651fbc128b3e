//! Go, with the tests of the `testing` package and the assertions of testify.

mod grammar;

use regex::Regex;

use self::grammar::{GRAMMAR, field, kind};
use super::common::{self, assertions, catching, injection, words};
use crate::assertion::{AssertionStrength, Comparison, is_constant};
use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::grammar::Grammar;
use crate::inject::UnequalNumbers;
use crate::language::{Branch, BranchForm, FunctionRules, Language, LanguageFacts, TestParts};
use crate::source_test::SourceTest;
use crate::syntax::{Node, SourceFile, Splice};
use crate::text::{first_segment, last_segment, starts_with_any};
use crate::token::{Token, has_any, split};

pub(super) struct Go;

impl Language for Go {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            family: LanguageFamily::Go,
            unparsed_endings: &[],
            programs: &["go", "gotestsum"],
            runs_from_source: false,
            has_inline_tests: false,
            folder_is_package: true,
            has_computed_titles: false,
            has_nested_tests: false,
            doctest_prompt: None,
        }
    }

    fn grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    fn is_test_file(&self, name: &FileName) -> bool {
        name.lower.ends_with("_test.go")
    }

    fn patterns(&self) -> &'static str {
        include_str!("patterns.toml")
    }

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        node.field(field::name).map(Node::text)
    }

    fn callee<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        if node.is(kind::call_expression) {
            node.field(field::function).map(Node::text)
        } else {
            None
        }
    }

    fn attributes<'a>(&self, _node: Node<'a>) -> Vec<Node<'a>> {
        Vec::new()
    }

    fn is_import(&self, node: Node) -> bool {
        node.is_any(&[kind::import_declaration, kind::package_clause])
    }

    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>> {
        if node.is(kind::if_statement) {
            common::if_branch(node)
        } else if node.is(kind::expression_case) {
            common::arm_branch(node, BranchForm::ArmWithAlternatives)
        } else {
            None
        }
    }

    fn function_rules(&self) -> &'static FunctionRules {
        &FunctionRules {
            returns_last_expression: false,
            last_definition_wins: false,
            unimplemented_method_is_abstract: true,
            written_equality_overrides_derived: true,
            equality_names: words::EQUALITY_FUNCTIONS,
            is_unimplemented: words::is_unimplemented,
        }
    }

    fn self_name<'a>(&self, _function: Node<'a>) -> Option<&'a str> {
        None
    }

    fn derives_equality(&self, _node: Node) -> bool {
        false
    }

    fn is_test(&self, node: Node) -> bool {
        let is_test_name =
            |name| name != "TestMain" && starts_with_any(name, &["Test", "Example", "Fuzz"]);
        node.is_any(&[kind::function_declaration, kind::method_declaration])
            && node.name().is_some_and(is_test_name)
    }

    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a> {
        common::function_test_parts(node)
    }

    fn group_name(&self, _node: Node) -> Option<String> {
        None
    }

    fn title_placeholder(&self) -> Option<&'static Regex> {
        None
    }

    /// A Go test can only skip itself, by a call.
    fn disabling_mark<'a>(&self, _node: Node<'a>) -> Option<Node<'a>> {
        None
    }

    fn inverts_result(&self, _mark: &str) -> bool {
        false
    }

    fn is_skipping_call(&self, callee: &str) -> bool {
        common::is_usual_skipping_call(callee)
    }

    fn inline_tests<'a>(&self, file: &'a SourceFile) -> Vec<Node<'a>> {
        common::asserting_inline_tests(file)
    }

    fn inline_test_words(&self) -> &'static [&'static str] {
        &["test"]
    }

    fn swap_inline_tests(&self, product: &SourceFile, donor: &SourceFile) -> Option<String> {
        common::swap_edited_tests(product, donor)
    }

    fn is_assertion(&self, node: Node) -> bool {
        let Some(callee) = node.callee() else { return false };
        assertions::is_named_assert(callee)
            || fails_test(callee)
            || matches!(first_segment(callee), "assert" | "require")
    }

    /// In `if got != want { t.Errorf(..) }`, what is compared is in the `if` around the call.
    fn read_assertion(&self, assertion: Node, body: Node) -> Comparison {
        let mut enclosing = assertion.ancestors().take_while(|ancestor| body.contains(*ancestor));
        if assertion.callee().is_some_and(fails_test)
            && let Some(guard) = enclosing.find(|ancestor| ancestor.is(kind::if_statement))
        {
            let initializer = guard.field(field::initializer).map(Node::tokens).unwrap_or_default();
            let condition = guard.condition().map(Node::tokens).unwrap_or_default();
            let strength = failure_condition_strength(&condition);
            return Comparison { tokens: [initializer, condition].concat(), strength };
        }
        assertions::read_call(assertion)
    }

    fn catches_failure(&self, parent: Node, child: Node) -> bool {
        catching::call_catches(parent, child)
    }

    fn can_inject(&self, test: &SourceTest) -> bool {
        testing_parameter(test).is_some()
    }

    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
        let UnequalNumbers { smaller, larger } = numbers;
        let t = testing_parameter(test).unwrap_or("t");
        let mut callees = test.assertions.iter().filter_map(|assertion| assertion.node.callee());
        let testify = callees.find(|callee| matches!(*callee, "assert.Equal" | "require.Equal"));
        let statement = match testify {
            Some(equal) => {
                format!("if {equal}({t}, {smaller}, {larger}); {t}.Failed() {{ {t}.FailNow() }}")
            }
            None => format!("{t}.Fatalf(\"got %d, want %d\", {smaller}, {larger})"),
        };
        vec![statement]
    }

    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice {
        injection::prepend_statement(body, &failing.join("; "), "")
    }

    fn skip_other_tests(&self, _file: &SourceFile, _targets: &[&SourceTest]) -> Vec<Splice> {
        Vec::new()
    }

    fn watch_functions(&self, _file: &SourceFile) -> Vec<Splice> {
        Vec::new()
    }
}

/// Whether `callee` is a method of `testing.T` that fails the test.
fn fails_test(callee: &str) -> bool {
    matches!(last_segment(callee), "Error" | "Errorf" | "Fatal" | "Fatalf" | "Fail" | "FailNow")
        && matches!(first_segment(callee), "t" | "tb" | "b" | "f" | "tt" | "s")
}

/// The strength of a check whose `condition` says when the test fails.
fn failure_condition_strength(condition: &[Token]) -> AssertionStrength {
    let required = split(condition, &["&&"]);
    let is_fixed =
        |part: &&[Token]| is_constant(part) || assertions::has_equal_sides(part, &["!=", "<", ">"]);
    if required.iter().any(is_fixed) {
        AssertionStrength::Vacuous
    } else if has_any(condition, &["Abs"]) {
        assertions::near_strength(condition)
    } else if required.len() == 1 && has_any(condition, &["!=", "Equal", "DeepEqual", "Is"]) {
        AssertionStrength::Exact
    } else {
        AssertionStrength::Loose
    }
}

/// The name of the test's `*testing.T`, through which it can be failed.
fn testing_parameter<'a>(test: &SourceTest<'a>) -> Option<&'a str> {
    let first = *test.node.field(field::parameters)?.children().first()?;
    first.name().filter(|name| *name != "_")
}

#[cfg(test)]
mod tests {
    use crate::languages::testing::{check, injected};

    #[test]
    fn tests_are_found_by_their_names() {
        let text = "package a
func TestMain(m *testing.M) {}
func TestA(t *testing.T) { t.Skip() }
func TestB(_ *testing.T) {}
func FuzzC(f *testing.F) {}
func helper(t *testing.T) {}
";
        check("a_test.go", text, &["TestA [disabled]", "TestB [no injection]", "FuzzC"]);
    }

    #[test]
    fn an_assertion_is_judged_by_the_condition_around_it() {
        let text = "package a
func TestA(t *testing.T) {
    if got := f(); got != 1 { t.Error(got) }
    if f() < 1 { t.Fail() }
    if math.Abs(f()-1) > 0.1 { t.Fail() }
    if f() != 1 && false { t.Fail() }
    return
    require.Equal(t, 1, f())
}";
        check("a_test.go", text, &["TestA: exact, loose, near, vacuous, exact swallowed"]);
    }

    #[test]
    fn a_jump_after_an_assertion_does_not_swallow_it() {
        let text = "package a\nfunc TestA(t *T) { if f() != 1 { t.Fail(); return } }";
        check("a_test.go", text, &["TestA: exact"]);
    }

    #[test]
    fn the_failure_uses_the_tests_own_parameter_and_layout() {
        assert_eq!(
            injected("a_test.go", "package a\nfunc TestA(x *testing.T) {}"),
            "package a\nfunc TestA(x *testing.T) { x.Fatalf(\"got %d, want %d\", 1007, 1008);}",
        );
        assert_eq!(
            injected("a_test.go", "package a\nfunc TestA(t *T) {\n\tassert.Equal(t, 1, f())\n}"),
            "package a\nfunc TestA(t *T) {\n\tif assert.Equal(t, 1007, 1008); t.Failed() \
             { t.FailNow() }\n\tassert.Equal(t, 1, f())\n}",
        );
    }
}
