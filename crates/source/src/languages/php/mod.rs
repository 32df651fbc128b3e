//! PHP, with the tests of PHPUnit.

mod assertions;
mod grammar;
#[cfg(test)]
mod tests;

use regex::Regex;

use self::grammar::{GRAMMAR, field, kind};
use super::common::assertions::is_named_assert;
use super::common::{self, catching, injection, signatures, words};
use super::file_roles::FILE_ROLES;
use crate::assertion::Comparison;
use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::grammar::{Grammar, Kind};
use crate::inject::UnequalNumbers;
use crate::language::{Branch, BranchForm, FunctionRules, Language, LanguageFacts, TestParts};
use crate::source_test::SourceTest;
use crate::syntax::{Node, SourceFile, Splice};
use crate::text::last_segment;

const CALLS: &[Kind] = &[
    kind::function_call_expression,
    kind::member_call_expression,
    kind::nullsafe_member_call_expression,
    kind::scoped_call_expression,
];

pub(super) struct Php;

impl Language for Php {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            family: LanguageFamily::Php,
            unparsed_endings: &["phpt"],
            programs: &["php", "phpunit", "pest", "composer"],
            runs_from_source: true,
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
        FILE_ROLES.usual_test_names.matches(name)
    }

    fn patterns(&self) -> &'static str {
        include_str!("patterns.toml")
    }

    /// A constructor that declares properties in its parameters needs no body. It has no name here,
    /// so that it is not taken for a function that was emptied.
    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        let parameters = node.field(field::parameters).map(Node::children).unwrap_or_default();
        let promotes = parameters.iter().any(|each| each.is(kind::property_promotion_parameter));
        if promotes || !(node.is_function() || node.is_any(node.kinds().classes)) {
            return None;
        }
        node.field(field::name).map(Node::text)
    }

    fn callee<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        if !node.is_any(CALLS) {
            return None;
        }
        let called = node.any_field(&[field::name, field::function])?;
        node.file.text.get(node.range().start..called.range().end)
    }

    fn attributes<'a>(&self, node: Node<'a>) -> Vec<Node<'a>> {
        let list = node.field(field::attributes);
        list.map(|list| list.outermost(|node| node.is(kind::attribute))).unwrap_or_default()
    }

    fn is_import(&self, node: Node) -> bool {
        node.is_any(&[kind::php_tag, kind::namespace_use_declaration])
            || (node.is(kind::namespace_definition) && node.body().is_none())
    }

    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>> {
        if node.is_any(&[kind::if_statement, kind::else_if_clause, kind::conditional_expression]) {
            common::if_branch(node)
        } else if node.is(kind::case_statement) {
            common::arm_branch(node, BranchForm::Arm)
        } else if node.is(kind::match_conditional_expression) {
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
            written_equality_overrides_derived: false,
            equality_names: &["equals", "isEqual", "isEqualTo", "equalTo"],
            is_unimplemented: words::is_unimplemented,
        }
    }

    fn self_name<'a>(&self, _function: Node<'a>) -> Option<&'a str> {
        None
    }

    /// `==` compares all the parts of any two objects, and no method can replace it.
    fn derives_equality(&self, _node: Node) -> bool {
        false
    }

    fn is_test(&self, node: Node) -> bool {
        node.is(kind::method_declaration)
            && (node.name().is_some_and(|name| name.starts_with("test"))
                || find_mark(node, regex!(r"^([\w\\]*\\)?Test$|@test\b")).is_some())
    }

    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a> {
        let mut parts = common::function_test_parts(node);
        parts.case_sources.extend(data_providers(node));
        parts
    }

    fn group_name(&self, node: Node) -> Option<String> {
        common::name_if_kind(node, kind::class_declaration)
    }

    fn title_placeholder(&self) -> Option<&'static Regex> {
        None
    }

    fn disabling_mark<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        if !node.is_any(&[kind::method_declaration, kind::class_declaration]) {
            return None;
        }
        find_mark(node, regex!(r"^([\w\\]*\\)?Requires|@requires\b"))
    }

    fn inverts_result(&self, _mark: &str) -> bool {
        false
    }

    fn is_skipping_call(&self, callee: &str) -> bool {
        matches!(last_segment(callee), "markTestSkipped" | "markTestIncomplete")
    }

    /// PHPUnit loads only files that are named as tests.
    fn inline_tests<'a>(&self, _file: &'a SourceFile) -> Vec<Node<'a>> {
        Vec::new()
    }

    fn inline_test_words(&self) -> &'static [&'static str] {
        &[]
    }

    fn swap_inline_tests(&self, _product: &SourceFile, _donor: &SourceFile) -> Option<String> {
        None
    }

    fn is_assertion(&self, node: Node) -> bool {
        let others = regex!(r"^(\$this->|self::|static::)(fail$|expect(Exception|Output))");
        node.callee().is_some_and(|callee| is_named_assert(callee) || others.is_match(callee))
    }

    fn read_assertion(&self, assertion: Node, _body: Node) -> Comparison {
        let name = assertion.callee().map_or("", last_segment);
        let mut comparison =
            signatures::read(assertions::SIGNATURES, name, &assertion.arguments(), None);
        // In a chain such as `$this->get('/')->assertOk()`, the subject comes before the assertion.
        if assertion.callee().is_some_and(|callee| callee.contains('(')) {
            comparison.tokens = assertion.tokens();
        }
        comparison
    }

    fn catches_failure(&self, parent: Node, child: Node) -> bool {
        parent.is(kind::try_statement) && catching::try_catches(parent, child, kind::catch_clause)
    }

    /// A test is skipped if the one that it depends on has been given a failure too.
    fn can_inject(&self, test: &SourceTest) -> bool {
        find_mark(test.node, regex!(r"^([\w\\]*\\)?Depends|@depends\b")).is_none()
    }

    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
        let plain = format!("\\PHPUnit\\Framework\\Assert::fail('{}')", numbers.smaller);
        let mut failing = injection::rewrite_assertions(test, &plain, |assertion| {
            // A variable such as `$response` has no value yet at the start of the test.
            let callee = assertion
                .callee()
                .filter(|callee| regex!(r"^(\$this->|[\w\\]+::)?\w+$").is_match(callee))?;
            injection::failing_form(assertions::FAILING_FORMS, callee, numbers)
        });
        // An expected exception is judged only once it has left the test.
        failing.sort_by_key(|assertion| assertion.contains("expectException"));
        failing
    }

    /// Each assertion runs only if the one before it has failed, so the test goes on and passes if
    /// any of them holds.
    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice {
        let (last, others) = failing.split_last().expect("there is a failing assertion");
        let mut statement = last.clone();
        for assertion in others.iter().rev() {
            statement =
                format!("try {{ {assertion}; }} catch (\\Throwable $failure) {{ {statement}; }}");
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

/// The attributes of a method or class, and the comment before it, which can hold annotations.
fn marks(declaration: Node) -> Vec<Node> {
    let mut marks = declaration.attributes();
    let before = declaration.file.text[..declaration.range().start].trim_end();
    if before.ends_with("*/") {
        marks.push(declaration.file.node_at(before.len() - 1));
    }
    marks
}

fn find_mark<'a>(declaration: Node<'a>, regex: &Regex) -> Option<Node<'a>> {
    marks(declaration).into_iter().find(|mark| regex.is_match(mark.text()))
}

/// The bodies of the methods of its own class that give `test` its cases.
fn data_providers(test: Node) -> Vec<Node> {
    let provider = regex!(r#"(?:@dataProvider\s+|DataProvider\(['"])(\w+)"#);
    let mut names = Vec::new();
    for mark in marks(test) {
        names.extend(
            provider.captures_iter(mark.text()).filter_map(|found| Some(found.get(1)?.as_str())),
        );
    }
    if names.is_empty() {
        return Vec::new();
    }
    let mut methods = test.parent().map(Node::children).unwrap_or_default();
    methods.retain(|method| method.name().is_some_and(|name| names.contains(&name)));
    methods.into_iter().filter_map(Node::body).collect()
}
