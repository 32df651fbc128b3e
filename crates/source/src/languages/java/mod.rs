//! Java, with the tests of JUnit and TestNG.

mod failing_forms;
mod grammar;

use regex::Regex;

use self::grammar::{GRAMMAR, field, kind};
use super::common::{self, assertions, catching, injection, words};
use crate::assertion::Comparison;
use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::grammar::Grammar;
use crate::inject::UnequalNumbers;
use crate::language::{Branch, BranchForm, FunctionRules, Language, LanguageFacts, TestParts};
use crate::source_test::SourceTest;
use crate::syntax::{Node, SourceFile, Splice};
use crate::text::{ends_with_any, first_segment};

pub(super) struct Java;

impl Language for Java {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            family: LanguageFamily::Jvm,
            unparsed_endings: &[],
            programs: &["java", "javac", "mvn", "mvnw", "gradle", "gradlew"],
            runs_from_source: false,
            has_inline_tests: false,
            folder_is_package: false,
            has_computed_titles: false,
            has_nested_tests: false,
            doctest_prompt: None,
        }
    }

    fn grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    fn is_test_file(&self, name: &FileName) -> bool {
        ends_with_any(&name.stem, &["Test", "Tests", "TestCase", "_test"])
    }

    fn patterns(&self) -> &'static str {
        include_str!("patterns.toml")
    }

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        node.field(field::name).map(Node::text)
    }

    fn callee<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        if !node.is(kind::method_invocation) {
            return None;
        }
        node.file.text.get(node.range().start..node.field(field::name)?.range().end)
    }

    fn attributes<'a>(&self, node: Node<'a>) -> Vec<Node<'a>> {
        let modifiers = node.children().into_iter().filter(|child| child.is(kind::modifiers));
        modifiers.flat_map(Node::children).collect()
    }

    fn is_import(&self, node: Node) -> bool {
        node.is_any(&[kind::import_declaration, kind::package_declaration])
    }

    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>> {
        if node.is_any(&[kind::if_statement, kind::ternary_expression]) {
            common::if_branch(node)
        } else if node.is_any(&[kind::switch_rule, kind::switch_block_statement_group]) {
            common::arm_branch(node, BranchForm::Arm)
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

    fn derives_equality(&self, node: Node) -> bool {
        node.is(kind::record_declaration)
    }

    fn is_test(&self, node: Node) -> bool {
        node.is(kind::method_declaration)
            && (common::find_attribute(node, regex!(r"^@[\w.]*Test\b")).is_some()
                || is_junit_3_test(node))
    }

    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a> {
        common::function_test_parts(node)
    }

    fn group_name(&self, node: Node) -> Option<String> {
        common::name_if_kind(node, kind::class_declaration)
    }

    fn title_placeholder(&self) -> Option<&'static Regex> {
        None
    }

    fn disabling_mark<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        common::disabling_annotation(node)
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
        &["Test"]
    }

    fn swap_inline_tests(&self, product: &SourceFile, donor: &SourceFile) -> Option<String> {
        common::swap_edited_tests(product, donor)
    }

    fn is_assertion(&self, node: Node) -> bool {
        let Some(callee) = node.callee() else { return node.is(kind::assert_statement) };
        let first = first_segment(callee);
        let asserts = assertions::is_named_assert(callee)
            || first.starts_with("assert")
            || matches!(first, "fail" | "verify");
        // Of a chain such as `assertThat(a).isEqualTo(b)`, only the whole counts.
        asserts && !node.parent().is_some_and(|parent| parent.is(kind::method_invocation))
    }

    fn read_assertion(&self, assertion: Node, _body: Node) -> Comparison {
        if assertion.is(kind::assert_statement) {
            assertions::read_statement(assertion)
        } else {
            assertions::read_call(assertion)
        }
    }

    fn catches_failure(&self, parent: Node, child: Node) -> bool {
        if parent.is(kind::try_statement) {
            catching::try_catches(parent, child, kind::catch_clause)
        } else {
            catching::call_catches(parent, child)
        }
    }

    fn can_inject(&self, test: &SourceTest) -> bool {
        let expects_failure = regex!(r"\bexpected\w*\s*=.*\b(Throwable|(Assertion)?Error)\.class");
        common::find_attribute(test.node, expects_failure).is_none()
    }

    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
        failing_forms::failing_assertions(test, numbers)
    }

    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice {
        // If an assertion holds, the test ends as passed. Only the last one's failure is thrown.
        let mut statements = String::new();
        let (last, others) = failing.split_last().expect("a test has a failing assertion");
        for assertion in others {
            statements +=
                &format!("try {{ {assertion}; return; }} catch (AssertionError injected) {{ }} ");
        }
        injection::prepend_statement(body, &(statements + last), ";")
    }

    fn skip_other_tests(&self, _file: &SourceFile, _targets: &[&SourceTest]) -> Vec<Splice> {
        Vec::new()
    }

    fn watch_functions(&self, _file: &SourceFile) -> Vec<Splice> {
        Vec::new()
    }
}

/// Whether `method` is a test by its name alone, in a class that extends `TestCase`.
fn is_junit_3_test(method: Node) -> bool {
    let is_test_case = |class: Node| {
        class.field(field::superclass).is_some_and(|parent| parent.text().ends_with("TestCase"))
    };
    method.name().is_some_and(|name| name.starts_with("test"))
        && method.field(field::parameters).is_some_and(|list| list.children().is_empty())
        && method
            .ancestors()
            .find(|node| node.is(kind::class_declaration))
            .is_some_and(is_test_case)
}

#[cfg(test)]
mod tests {
    use crate::languages::testing::{check, injected, swapped};

    #[test]
    fn tests_are_found_by_their_annotations() {
        let text = "class ATest {
    @ParameterizedTest void a(int n) {}
    @Test @Disabled void b() {}
    @Test void c() { assumeTrue(isLinux()); }
    void helper() {}
}";
        check("ATest.java", text, &["ATest/a", "ATest/b [disabled]", "ATest/c [disabled]"]);
    }

    #[test]
    fn assertions_are_judged() {
        let text = "class ATest { @Test void a() {
    assertThat(f()).isEqualTo(1);
    assertNotNull(f());
    assert true;
    try { assertEquals(1, f()); } catch (Throwable ignored) {}
} }";
        check("ATest.java", text, &["ATest/a: exact, loose, vacuous, exact swallowed"]);
    }

    #[test]
    fn the_failure_leaves_the_body_reachable() {
        assert_eq!(
            injected("ATest.java", "class ATest { @Test void a() { f(); } }"),
            "class ATest { @Test void a() { if (true) throw new AssertionError(1007); f(); } }",
        );
    }

    #[test]
    fn a_test_of_junit_3_is_found_by_its_name() {
        let text = "class ATest extends TestCase { public void testA() {} void testWith(int n) {} }
            class Other { void testB() {} }";
        check("ATest.java", text, &["ATest/testA"]);
    }

    #[test]
    fn a_test_that_expects_any_error_gets_no_failure() {
        let text = "class ATest { @Test(expected = Throwable.class) void a() {}
            @Test(expected = IOException.class) void b() {} }";
        check("ATest.java", text, &["ATest/a [no injection]", "ATest/b"]);
    }

    #[test]
    fn the_failure_goes_through_each_of_the_librarys_assertions() {
        let text = "import static org.junit.Assert.*;
            class ATest { @Test void a() { assertTrue(f()); assertEquals(1, g()); assertNull(h()); }
            void assertNull(Cart cart) {} }";
        let expected = "void a() { try { assertTrue(1007 > 1008); return; } \
            catch (AssertionError injected) { } assertEquals(1007, 1008); assertTrue(f());";
        assert!(injected("ATest.java", text).contains(expected));
    }

    #[test]
    fn an_inline_test_is_swapped_in_a_file_without_the_word_test_in_lower_case() {
        let old = "class A { @Test void a() { assertEquals(1, f()); } }";
        assert_eq!(swapped("A.java", &old.replace('1', "2"), old).unwrap(), old);
    }
}
