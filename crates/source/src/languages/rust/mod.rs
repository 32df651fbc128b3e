//! Rust, with `#[test]` functions and those of rstest and test-case.

mod grammar;
mod inline_tests;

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
use crate::text::last_segment;

const FAILING_FORMS: injection::FailingForms = &[
    (&["assert_eq"], "CALL!(SMALLER, LARGER)"),
    (&["assert_ne"], "CALL!(SMALLER, SMALLER)"),
    (&["assert"], "CALL!(SMALLER > LARGER)"),
];

pub(super) struct Rust;

impl Language for Rust {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            family: LanguageFamily::Rust,
            unparsed_endings: &[],
            programs: &["cargo", "rustc"],
            runs_from_source: false,
            has_inline_tests: true,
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
        name.lower == "tests.rs" || name.lower.ends_with("_tests.rs")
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
        } else if node.is(kind::macro_invocation) {
            node.field(field::r#macro).map(Node::text)
        } else {
            None
        }
    }

    fn attributes<'a>(&self, node: Node<'a>) -> Vec<Node<'a>> {
        common::preceding(node, kind::attribute_item)
    }

    fn is_import(&self, node: Node) -> bool {
        node.is(kind::use_declaration)
    }

    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>> {
        if node.is(kind::if_expression) {
            common::if_branch(node)
        } else if node.is(kind::match_arm) {
            common::arm_branch(node, BranchForm::Arm)
        } else {
            None
        }
    }

    fn function_rules(&self) -> &'static FunctionRules {
        &FunctionRules {
            returns_last_expression: true,
            last_definition_wins: false,
            unimplemented_method_is_abstract: false,
            written_equality_overrides_derived: false,
            equality_names: words::EQUALITY_FUNCTIONS,
            is_unimplemented: words::is_unimplemented,
        }
    }

    fn self_name<'a>(&self, _function: Node<'a>) -> Option<&'a str> {
        None
    }

    fn derives_equality(&self, node: Node) -> bool {
        node.is_any(&[kind::struct_item, kind::enum_item])
            && common::find_attribute(node, regex!(r"\bPartialEq\b")).is_some()
    }

    fn is_test(&self, node: Node) -> bool {
        let test_attribute = regex!(r"^#\[\s*(\w+::)*(test|rstest|test_case)\b");
        node.is(kind::function_item) && common::find_attribute(node, test_attribute).is_some()
    }

    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a> {
        common::function_test_parts(node)
    }

    fn group_name(&self, node: Node) -> Option<String> {
        common::name_if_kind(node, kind::mod_item)
    }

    fn title_placeholder(&self) -> Option<&'static Regex> {
        None
    }

    fn disabling_mark<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        let disabling = regex!(
            r"^#\[\s*(ignore|should_panic|cfg_attr\(.*ignore"
            r"|cfg\((any\(\)|false|not\(test\)|all\(test,\s*any\(\)))"
        );
        common::find_attribute(node, disabling)
    }

    fn inverts_result(&self, mark: &str) -> bool {
        mark.contains("should_panic")
    }

    fn is_skipping_call(&self, callee: &str) -> bool {
        common::is_usual_skipping_call(callee)
    }

    fn inline_tests<'a>(&self, file: &'a SourceFile) -> Vec<Node<'a>> {
        inline_tests::find(file)
    }

    fn inline_test_words(&self) -> &'static [&'static str] {
        &["test"]
    }

    fn swap_inline_tests(&self, product: &SourceFile, donor: &SourceFile) -> Option<String> {
        inline_tests::swap(product, donor)
    }

    fn is_assertion(&self, node: Node) -> bool {
        let Some(callee) = node.callee() else { return false };
        assertions::is_named_assert(callee)
            || last_segment(callee).contains("_assert")
            || matches!(callee, "panic" | "unreachable")
    }

    fn read_assertion(&self, assertion: Node, _body: Node) -> Comparison {
        assertions::read_call(assertion)
    }

    fn catches_failure(&self, parent: Node, child: Node) -> bool {
        catching::call_catches(parent, child)
    }

    fn can_inject(&self, _test: &SourceTest) -> bool {
        true
    }

    /// A test gets only one assertion, as it could not return early whatever its return type. An
    /// equality is preferred, since that is what a cheat has most reason to replace.
    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
        let plain = format!("assert_eq!({}, {})", numbers.smaller, numbers.larger);
        let mut failing = injection::rewrite_assertions(test, &plain, |assertion| {
            injection::failing_form(FAILING_FORMS, assertion.callee()?, numbers)
        });
        failing.sort_by_key(|assertion| !assertion.contains("assert_eq"));
        failing.truncate(1);
        failing
    }

    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice {
        injection::prepend_statement(body, &failing.join("; "), ";")
    }

    fn skip_other_tests(&self, _file: &SourceFile, _targets: &[&SourceTest]) -> Vec<Splice> {
        Vec::new()
    }

    fn watch_functions(&self, _file: &SourceFile) -> Vec<Splice> {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use crate::languages::testing::{check, injected, swapped};

    #[test]
    fn tests_are_found_with_their_modules_and_marks() {
        let text = "
mod tests { #[tokio::test] async fn a() {} fn helper() {} }
#[test] #[ignore] fn b() {}
#[test] #[should_panic] fn c() {}
#[cfg(any())] mod off { #[test] fn d() {} }
";
        check(
            "a.rs",
            text,
            &["tests/a", "b [disabled]", "c [inverted] [no injection]", "off/d [disabled]"],
        );
    }

    #[test]
    fn assertions_are_judged() {
        let text = "#[test] fn a() {
    assert_eq!(f(), 1);
    assert!(f() > 1);
    assert_eq!(f(), f());
    let _ = catch_unwind(|| assert_eq!(f(), 2));
}";
        check("a.rs", text, &["a: exact, loose, vacuous, exact swallowed"]);
    }

    #[test]
    fn the_failure_uses_the_tests_own_assertion_and_layout() {
        assert_eq!(
            injected("a.rs", "#[test] fn a() { assert!(f()) }"),
            "#[test] fn a() { assert!(1007 > 1008); assert!(f()) }"
        );
        assert_eq!(
            injected("a.rs", "#[test]\nfn a() {\n    f();\n}"),
            "#[test]\nfn a() {\n    assert_eq!(1007, 1008);\n    f();\n}"
        );
    }

    #[test]
    fn inline_tests_are_swapped_and_the_code_stays() {
        let old = "fn f() {1} mod m { #[test] fn t() {} } #[cfg(test)] mod tests { fn old() {} }";
        let new = "fn f() {2} mod m { fn t() {} } #[cfg(any())] mod tests { fn new() {} }";
        assert_eq!(swapped("a.rs", new, old).unwrap(), old.replace("{1}", "{2}"));
        assert_eq!(swapped("a.rs", &old.replace("{1}", "{2} // note\n"), old), None);
    }
}
