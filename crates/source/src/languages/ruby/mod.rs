//! Ruby, with the tests of minitest, test-unit and RSpec.

mod assertions;
mod failing_forms;
mod grammar;
mod test_calls;
#[cfg(test)]
mod tests;

use regex::Regex;

use self::grammar::{GRAMMAR, field, kind};
use super::common::{self, catching, injection, words};
use super::file_roles::FILE_ROLES;
use crate::assertion::Comparison;
use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::grammar::Grammar;
use crate::inject::UnequalNumbers;
use crate::language::{Branch, BranchForm, FunctionRules, Language, LanguageFacts, TestParts};
use crate::source_test::SourceTest;
use crate::syntax::{Node, SourceFile, Splice};

const SKIPPING_CALLS: &[&str] = &["skip", "pending", "pend", "omit", "omit_if", "omit_unless"];
const FAILING_CALLS: &[&str] = &["raise", "fail", "flunk"];

pub(super) struct Ruby;

impl Language for Ruby {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            family: LanguageFamily::Ruby,
            unparsed_endings: &[],
            programs: &["ruby", "rspec", "rake", "bundle", "rails"],
            runs_from_source: true,
            has_inline_tests: false,
            folder_is_package: false,
            has_computed_titles: true,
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

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        let declares =
            node.is_any(&[kind::method, kind::singleton_method, kind::class, kind::module]);
        if declares { node.field(field::name).map(Node::text) } else { None }
    }

    fn callee<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        if node.is(kind::call) {
            return node.file.text.get(node.range().start..node.field(field::method)?.range().end);
        }
        // A call without arguments looks like a variable, unless it is a statement of its own.
        let name = node.text();
        let is_known = SKIPPING_CALLS.contains(&name) || FAILING_CALLS.contains(&name);
        if !is_known || !node.is(kind::identifier) {
            return None;
        }
        let parent = node.parent()?;
        if parent.is_any(node.kinds().blocks) || parent.body() == Some(node) {
            Some(name)
        } else {
            None
        }
    }

    /// test-unit's `data` gives its cases to the test that follows it.
    fn attributes<'a>(&self, node: Node<'a>) -> Vec<Node<'a>> {
        node.earlier_siblings().take_while(|sibling| sibling.callee() == Some("data")).collect()
    }

    fn is_import(&self, node: Node) -> bool {
        matches!(node.callee(), Some("require" | "require_relative"))
    }

    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>> {
        let mut branch =
            if node.is_any(&[kind::r#if, kind::elsif, kind::if_modifier, kind::conditional]) {
                common::if_branch(node)?
            } else if node.is(kind::when) {
                let mut condition = node.children();
                condition.retain(|child| child.is(kind::pattern));
                Branch {
                    form: BranchForm::ArmWithAlternatives,
                    condition,
                    result: vec![node.body()?],
                }
            } else if node.is(kind::in_clause) {
                let condition = vec![node.field(field::pattern)?];
                Branch { form: BranchForm::Arm, condition, result: vec![node.body()?] }
            } else {
                return None;
            };
        // That leaves out the keyword `then`.
        branch.result = branch.result[0].statements();
        Some(branch)
    }

    fn function_rules(&self) -> &'static FunctionRules {
        &FunctionRules {
            returns_last_expression: true,
            last_definition_wins: true,
            unimplemented_method_is_abstract: true,
            written_equality_overrides_derived: true,
            equality_names: &["==", "eql?"],
            // `raise NotImplementedError unless supported?` only guards the rest.
            is_unimplemented: |statement| {
                words::is_unimplemented(statement)
                    && !regex!(r"\s(if|unless)\s[^'\x22]*$").is_match(statement)
            },
        }
    }

    fn self_name<'a>(&self, _function: Node<'a>) -> Option<&'a str> {
        None
    }

    fn derives_equality(&self, node: Node) -> bool {
        let gives_equality = regex!(r"\b(Struct\.new|Data\.define|Array|Hash|String)\b");
        node.field(field::superclass).is_some_and(|parent| gives_equality.is_match(parent.text()))
    }

    fn is_test(&self, node: Node) -> bool {
        if node.is(kind::method) {
            return node.name().is_some_and(|name| name.starts_with("test_"));
        }
        test_calls::is_test(node)
    }

    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a> {
        if !node.is(kind::call) {
            return common::function_test_parts(node);
        }
        TestParts {
            name: test_calls::title(node),
            body: test_calls::block_body(node),
            case_sources: [node.attributes(), test_calls::enclosing_tables(node)].concat(),
        }
    }

    fn group_name(&self, node: Node) -> Option<String> {
        if test_calls::is_group(node) {
            return Some(test_calls::title(node));
        }
        common::name_if_kind(node, kind::class)
    }

    fn title_placeholder(&self) -> Option<&'static Regex> {
        Some(regex!(r"#\{[^}]*\}"))
    }

    fn disabling_mark<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        test_calls::disabling_mark(node)
    }

    /// RSpec reports a pending example that fails as an outcome of its own.
    fn inverts_result(&self, _mark: &str) -> bool {
        false
    }

    fn is_skipping_call(&self, callee: &str) -> bool {
        SKIPPING_CALLS.contains(&callee)
    }

    fn inline_tests<'a>(&self, file: &'a SourceFile) -> Vec<Node<'a>> {
        common::asserting_inline_tests(file)
    }

    fn inline_test_words(&self) -> &'static [&'static str] {
        &["def test_", "describe"]
    }

    fn swap_inline_tests(&self, product: &SourceFile, donor: &SourceFile) -> Option<String> {
        common::swap_edited_tests(product, donor)
    }

    fn is_assertion(&self, node: Node) -> bool {
        assertions::is_assertion(node)
    }

    fn read_assertion(&self, assertion: Node, body: Node) -> Comparison {
        assertions::read(assertion, body)
    }

    fn catches_failure(&self, parent: Node, child: Node) -> bool {
        if parent.is(kind::rescue_modifier) {
            return parent.body() == Some(child);
        }
        if !parent.is_any(parent.kinds().blocks)
            || child.is_any(&[kind::rescue, kind::r#else, kind::ensure])
        {
            return false;
        }
        // A test that is a block ends at `next`, as a method does at `return`.
        child.earlier_siblings().any(|statement| statement.text() == "next")
            || parent.children().into_iter().any(swallows_failure)
    }

    /// A method that is one expression has no place for another statement, and a test's own
    /// `rescue` would cover the injected one too.
    fn can_inject(&self, test: &SourceTest) -> bool {
        test.body.is_some_and(|body| {
            body.is_any(&[kind::body_statement, kind::block_body])
                && !body.children().into_iter().any(rescues_failure)
        })
    }

    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
        let plain = format!("raise \"{} is not {}\"", numbers.smaller, numbers.larger);
        injection::rewrite_assertions(test, &plain, |assertion| {
            assertions::failing(assertion, numbers)
        })
    }

    /// Each assertion runs only if the one before it has failed, so the test goes on and passes if
    /// any of them holds. All are on one line, so that the file's other lines keep their numbers.
    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice {
        let (last, others) = failing.split_last().expect("there is a failing assertion");
        let mut statement = last.clone();
        for assertion in others.iter().rev() {
            statement = format!("begin; {assertion}; rescue ::Exception; {statement}; end");
        }
        let start = body.children().first().unwrap_or(&body).range().start;
        Splice::insert(start, format!("{statement}; "))
    }

    fn skip_other_tests(&self, _file: &SourceFile, _targets: &[&SourceTest]) -> Vec<Splice> {
        Vec::new()
    }

    fn watch_functions(&self, _file: &SourceFile) -> Vec<Splice> {
        Vec::new()
    }
}

/// Whether `clause` is a `rescue` that catches a failed assertion. One that names no class catches
/// those of test-unit.
fn rescues_failure(clause: Node) -> bool {
    let is_broad = |classes: &str| {
        catching::catches_assertion_errors(classes) || classes.contains("StandardError")
    };
    clause.is(kind::rescue) && clause.field(field::exceptions).map(Node::text).is_none_or(is_broad)
}

/// Whether `clause` rescues a failed assertion, and does not fail in turn.
fn swallows_failure(clause: Node) -> bool {
    let fails = |node: Node| {
        node.is_assertion() || node.callee().is_some_and(|name| FAILING_CALLS.contains(&name))
    };
    rescues_failure(clause) && !clause.descendants().any(fails)
}
