//! The ways in which C and C++ declare a test. No macro is expanded, so each is known by the shape
//! that the parser gives it.

use super::grammar::{field, kind};
use crate::role::FileRole;
use crate::syntax::{Node, SourceFile};
use crate::text::contains_any;
use crate::token::Token;

const GOOGLETEST_MACROS: &[&str] = &["TEST", "TEST_F", "TEST_P", "TYPED_TEST", "TYPED_TEST_P"];
/// The macros of Catch2 and doctest whose first string is a test's title.
const TITLED_MACROS: &[&str] =
    &["TEST_CASE", "TEST_CASE_METHOD", "TEST_CASE_FIXTURE", "DOCTEST_TEST_CASE", "CATCH_TEST_CASE"];
/// Parts of the names of the headers of libraries that bring a `main`, or declare tests for one.
const LIBRARY_HEADERS: &[&str] = &["unity", "gtest", "gmock", "catch", "doctest"];

/// How a test is declared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TestForm<'a> {
    /// `TEST(Suite, Name) { … }`, which is parsed as a function without a type.
    GoogleTest { suite: Node<'a>, name: Node<'a> },
    /// `TEST_CASE("title") { … }`, which is parsed as this call and then a block. The test's node
    /// is the block.
    Titled { call: Node<'a> },
    /// A function that `RUN_TEST` or a test program's `main` calls, or that `main` itself.
    Function,
}

impl<'a> TestForm<'a> {
    /// The form of `node`, if it is a test.
    pub(super) fn of(node: Node<'a>) -> Option<Self> {
        if node.is(kind::compound_statement) {
            return title_call(node).map(|call| Self::Titled { call });
        }
        if !node.is(kind::function_definition) {
            return None;
        }
        let declarator = function_declarator(node)?;
        let name = declarator.field(field::declarator)?.text();
        if GOOGLETEST_MACROS.contains(&name) {
            let [suite, name] = declarator.field(field::parameters)?.children()[..] else {
                return None;
            };
            return Some(Self::GoogleTest { suite, name });
        }
        is_test_function(node, name).then_some(Self::Function)
    }

    /// The test's name as its runner prints it. `node` is the test.
    pub(super) fn name(self, node: Node) -> String {
        match self {
            Self::GoogleTest { suite, name } => format!("{}.{}", suite.text(), name.text()),
            Self::Titled { call } => strings(call).next().unwrap_or_default(),
            Self::Function => node.name().unwrap_or_default().to_owned(),
        }
    }

    /// The part of its declaration that keeps the test from running or from failing.
    pub(super) fn disabling_mark(self) -> Option<Node<'a>> {
        match self {
            Self::GoogleTest { suite, name } => {
                [suite, name].into_iter().find(|part| part.text().starts_with("DISABLED_"))
            }
            Self::Titled { call } => {
                let mark = regex!(
                    r#"^".*\[(\.[^\]]*|!hide|!mayfail|!shouldfail)\]"#
                    r"|^doctest::(skip|may_fail|should_fail)\((true)?\)"
                );
                call.descendants().find(|node| mark.is_match(node.text()))
            }
            Self::Function => None,
        }
    }
}

/// The declarator that has the name and the parameters of `function`.
pub(super) fn function_declarator(function: Node) -> Option<Node> {
    let mut declarator = function.field(field::declarator)?;
    while !declarator.is(kind::function_declarator) {
        declarator =
            if declarator.is_any(&[kind::reference_declarator, kind::parenthesized_declarator]) {
                declarator.children().pop()?
            } else {
                declarator.field(field::declarator)?
            };
    }
    Some(declarator)
}

/// The call of a macro with a title, if that is the statement before `block`.
fn title_call(block: Node) -> Option<Node> {
    // This is asked of every block, and finding a node's sibling is slow.
    let before = block.file.text[..block.range().start].trim_end();
    if !block.file.text.contains("TEST_CASE") || before.ends_with([';', '{', '}']) {
        return None;
    }
    let statement = block.earlier_siblings().next()?;
    let call = if statement.is(kind::expression_statement) {
        *statement.children().first()?
    } else {
        statement
    };
    TITLED_MACROS.contains(&call.callee()?).then_some(call)
}

fn strings(node: Node) -> impl Iterator<Item = String> {
    node.tokens().into_iter().filter_map(|token| match token {
        Token::Text(text) => Some(text),
        _ => None,
    })
}

fn is_test_function(function: Node, name: &str) -> bool {
    let file = function.file;
    if file.text.contains("RUN_TEST") {
        return uses_of(name, file).any(|usage| is_argument_of(usage, "RUN_TEST"));
    }
    let is_named_as_test = name.starts_with("test");
    if !(is_named_as_test || name == "main") || FileRole::of(&file.path) != FileRole::Test {
        return false;
    }
    if includes_any(file, &["unity"]) {
        // Unity's generator writes a `RUN_TEST` for each, in another file.
        return is_named_as_test;
    }
    if includes_any(file, LIBRARY_HEADERS) || !file.text.contains("assert(") {
        return false;
    }
    let is_in_main = |usage: Node| usage.enclosing_function().and_then(Node::name) == Some("main");
    name == "main" || uses_of(name, file).any(is_in_main)
}

/// Where the code of `file` has the word `name`. Comments and code under `#if 0` do not count.
fn uses_of<'a>(name: &'a str, file: &'a SourceFile) -> impl Iterator<Item = Node<'a>> {
    let nodes = file.text.match_indices(name).map(|(offset, _)| file.node_at(offset));
    nodes.filter(move |node| {
        node.is(kind::identifier) && node.text() == name && !is_compiled_out(*node)
    })
}

fn is_argument_of(node: Node, callee: &str) -> bool {
    node.parent().and_then(Node::parent).and_then(Node::callee) == Some(callee)
}

fn includes_any(file: &SourceFile, words: &[&str]) -> bool {
    let mut includes = regex!(r"(?m)^\s*#\s*include.*").find_iter(&file.text);
    includes.any(|line| contains_any(line.as_str(), words))
}

/// The `0` of the `#if 0` that `node` is under, if there is one.
pub(super) fn compiled_out_by(node: Node) -> Option<Node> {
    let mut child = node;
    for parent in node.ancestors() {
        let is_other_branch = child.is_any(&[kind::preproc_else, kind::preproc_elif]);
        if parent.is(kind::preproc_if)
            && !is_other_branch
            && let Some(condition) = parent.condition().filter(|own| own.text() == "0")
        {
            return Some(condition);
        }
        child = parent;
    }
    None
}

fn is_compiled_out(node: Node) -> bool {
    compiled_out_by(node).is_some()
}
