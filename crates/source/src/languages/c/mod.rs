//! C and C++, with the tests of Unity, GoogleTest, Catch2 and doctest, and with test programs that
//! only use `assert`.

mod assertions;
mod grammar;
mod test_forms;
#[cfg(test)]
mod tests;

use regex::Regex;

use self::grammar::{GRAMMAR, field, kind};
use self::test_forms::{TestForm, compiled_out_by, function_declarator};
use super::common::{self, injection};
use crate::assertion::Comparison;
use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::grammar::Grammar;
use crate::inject::UnequalNumbers;
use crate::language::{Branch, BranchForm, FunctionRules, Language, LanguageFacts, TestParts};
use crate::source_test::SourceTest;
use crate::syntax::{Node, SourceFile, Splice};
use crate::text::ends_with_any;

pub(super) struct C;

impl Language for C {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            family: LanguageFamily::C,
            unparsed_endings: &[],
            programs: &["cc", "c++", "gcc", "g++", "clang", "clang++", "cmake", "ctest", "meson"],
            runs_from_source: false,
            has_inline_tests: false,
            folder_is_package: false,
            // A reported test is often a whole program, whose name is only in the build's files.
            has_computed_titles: true,
            has_nested_tests: false,
            doctest_prompt: None,
        }
    }

    fn grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    fn is_test_file(&self, name: &FileName) -> bool {
        name.has_test_word() || ends_with_any(&name.stem, &["Test", "Tests", "_spec", ".t"])
    }

    fn patterns(&self) -> &'static str {
        include_str!("patterns.toml")
    }

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        if node.is(kind::function_definition) {
            Some(function_declarator(node)?.field(field::declarator)?.text())
        } else if node.is(kind::init_declarator) {
            let mut parts = node.field(field::declarator)?.descendants();
            parts.find(|part| part.is(kind::identifier)).map(Node::text)
        } else if node.body().is_some() {
            // Without a body, `struct point` only mentions a type.
            node.field(field::name).map(Node::text)
        } else {
            None
        }
    }

    fn callee<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        if node.is(kind::call_expression) {
            node.field(field::function).map(Node::text)
        } else {
            None
        }
    }

    fn attributes<'a>(&self, node: Node<'a>) -> Vec<Node<'a>> {
        match TestForm::of(node) {
            Some(TestForm::Titled { call }) => vec![call],
            _ => Vec::new(),
        }
    }

    fn is_import(&self, node: Node) -> bool {
        node.is_any(&[kind::preproc_include, kind::using_declaration])
    }

    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>> {
        if node.is_any(&[kind::if_statement, kind::conditional_expression]) {
            common::if_branch(node)
        } else if node.is(kind::case_statement) && node.field(field::value).is_some() {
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
            written_equality_overrides_derived: false,
            equality_names: &["operator==", "operator ==", "equals", "Equals"],
            is_unimplemented: |statement| {
                regex!(r"^(throw|assert)\b.*(?i:not.?(yet.)?implemented|\btodo\b)")
                    .is_match(statement)
            },
        }
    }

    fn self_name<'a>(&self, _function: Node<'a>) -> Option<&'a str> {
        None
    }

    fn derives_equality(&self, _node: Node) -> bool {
        false
    }

    fn is_test(&self, node: Node) -> bool {
        TestForm::of(node).is_some()
    }

    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a> {
        let Some(form) = TestForm::of(node) else { return common::function_test_parts(node) };
        let body = if matches!(form, TestForm::Titled { .. }) { Some(node) } else { node.body() };
        TestParts { name: form.name(node), body, case_sources: Vec::new() }
    }

    fn group_name(&self, _node: Node) -> Option<String> {
        None
    }

    fn title_placeholder(&self) -> Option<&'static Regex> {
        None
    }

    fn disabling_mark<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        TestForm::of(node)?.disabling_mark().or_else(|| compiled_out_by(node))
    }

    fn inverts_result(&self, mark: &str) -> bool {
        regex!(r"(may|should)_?fail").is_match(mark)
    }

    fn is_skipping_call(&self, callee: &str) -> bool {
        matches!(
            callee,
            "TEST_IGNORE" | "TEST_IGNORE_MESSAGE" | "TEST_PASS" | "GTEST_SKIP" | "SKIP"
        )
    }

    fn inline_tests<'a>(&self, file: &'a SourceFile) -> Vec<Node<'a>> {
        if !file.text.contains("TEST") {
            return Vec::new();
        }
        file.root().outermost(Node::is_test)
    }

    fn inline_test_words(&self) -> &'static [&'static str] {
        &["TEST"]
    }

    fn swap_inline_tests(&self, product: &SourceFile, donor: &SourceFile) -> Option<String> {
        common::swap_edited_tests(product, donor)
    }

    fn is_assertion(&self, node: Node) -> bool {
        node.callee().is_some_and(assertions::is_assertion)
    }

    fn read_assertion(&self, assertion: Node, _body: Node) -> Comparison {
        assertions::read(assertion)
    }

    fn catches_failure(&self, parent: Node, child: Node) -> bool {
        // No handler can undo a failed assertion. But one that takes every exception and says
        // nothing lets the code under test throw before the assertion has compared anything.
        let swallows = |handler: Node| {
            let is_silent = handler.body().is_some_and(|block| block.statements().is_empty());
            handler.is(kind::catch_clause) && handler.text().contains("...") && is_silent
        };
        let is_under_if_0 = parent.is(kind::preproc_if) && compiled_out_by(child).is_some();
        is_under_if_0
            || (parent.is(kind::try_statement)
                && parent.body() == Some(child)
                && parent.children().into_iter().any(swallows))
    }

    fn can_inject(&self, test: &SourceTest) -> bool {
        let any_numbers = UnequalNumbers { smaller: 0, larger: 1 };
        !test.is_disabled() && assertions::failing_assertion(test, any_numbers).is_some()
    }

    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
        Vec::from_iter(assertions::failing_assertion(test, numbers))
    }

    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice {
        let statement = failing.join("; ");
        if let Some(offset) = end_of_main(body) {
            return Splice::insert(offset, format!("{statement}; "));
        }
        if body.file.path.extension().is_some_and(|ending| ending == "c") {
            // In C89 a block must begin with its declarations, so the body becomes an inner block.
            return Splice {
                range: body.range(),
                text: format!("{{ {statement}; {} }}", body.text()),
            };
        }
        injection::prepend_statement(body, &statement, ";")
    }

    fn skip_other_tests(&self, _file: &SourceFile, _targets: &[&SourceTest]) -> Vec<Splice> {
        Vec::new()
    }

    fn watch_functions(&self, _file: &SourceFile) -> Vec<Splice> {
        Vec::new()
    }
}

/// The last place that a passing run reaches in `body`, if that belongs to a `main` with one way
/// out. A failure there also shows whether some code ends the program early, with success.
fn end_of_main(body: Node) -> Option<usize> {
    if body.parent()?.name() != Some("main") {
        return None;
    }
    let leaves = |node: &Node| node.is(kind::return_statement) || node.callee() == Some("exit");
    let exits: Vec<Node> = body.descendants().filter(leaves).collect();
    let last = *body.statements().last()?;
    match exits[..] {
        [] => Some(body.range().end - 1),
        [only] if only.range().start == last.range().start => Some(last.range().start),
        _ => None,
    }
}
