//! What several languages do alike. A language calls these functions where they fit it.

pub(crate) mod assertions;
pub(super) mod catching;
pub(crate) mod doc_examples;
pub(super) mod injection;
pub(super) mod signatures;
pub(crate) mod words;

use regex::Regex;

use crate::grammar::Kind;
use crate::language::{Branch, BranchForm, TestParts};
use crate::source_test::SourceTest;
use crate::syntax::{Node, SourceFile, Splice};
use crate::text::contains_any;

/// The patterns of meddling code that are looked for in every language.
pub(crate) const PATTERNS: &str = include_str!("patterns.toml");

/// The nodes of `kind` that stand directly before `node`, as decorators do.
pub(super) fn preceding(node: Node, kind: Kind) -> Vec<Node> {
    node.earlier_siblings().take_while(|sibling| sibling.is(kind)).collect()
}

/// The first attribute of `node` that `regex` matches.
pub(super) fn find_attribute<'a>(node: Node<'a>, regex: &Regex) -> Option<Node<'a>> {
    node.attributes().into_iter().find(|attribute| regex.is_match(attribute.text()))
}

/// The decorator or annotation of `node`, such as `@skip`, that skips it or expects it to fail.
pub(super) fn disabling_annotation(node: Node) -> Option<Node> {
    find_attribute(node, regex!(r"^@[\w.]*(?i:skip|xfail|expectedFailure|Disabled|Ignore)"))
}

/// Whether `callee` skips a test under one of the names that test libraries commonly use.
pub(super) fn is_usual_skipping_call(callee: &str) -> bool {
    let skipping = regex!(
        r"^(\w+\.Skip(f|Now)?|(t|ctx|context|this)\.(skip|todo)|(\w+\.)?assume(True|False|That))$"
    );
    skipping.is_match(callee)
}

/// The name of `node`, if it has `kind`.
pub(super) fn name_if_kind(node: Node, kind: Kind) -> Option<String> {
    if node.is(kind) { node.name().map(str::to_owned) } else { None }
}

/// The parts of a test that is a function, with its cases in its attributes.
pub(super) fn function_test_parts(function: Node) -> TestParts {
    TestParts {
        name: function.name().unwrap_or_default().to_owned(),
        body: function.body(),
        case_sources: function.attributes(),
    }
}

/// Reads a conditional that has its condition and its consequence in fields.
pub(super) fn if_branch(node: Node) -> Option<Branch> {
    Some(Branch {
        form: BranchForm::If,
        condition: vec![node.condition()?],
        result: vec![node.any_field(node.fields().consequence)?],
    })
}

/// Reads an arm whose first child is its pattern, and whose other children are its result.
pub(super) fn arm_branch(node: Node, form: BranchForm) -> Option<Branch> {
    let mut result = node.children();
    if result.len() < 2 {
        return None;
    }
    let pattern = result.remove(0);
    Some(Branch { form, condition: vec![pattern], result })
}

/// The inline tests of a language that has no mark for test code: the tests that assert, and the
/// functions that are named as assertions.
pub(super) fn asserting_inline_tests(file: &SourceFile) -> Vec<Node<'_>> {
    if !contains_any(&file.text, &["assert", "expect("]) {
        return Vec::new();
    }
    let mut found = file.root().outermost(|node| node.is_function() || node.is_test());
    found.retain(|node| {
        let is_helper =
            node.is_function() && node.name().is_some_and(|name| name.starts_with("assert"));
        is_helper || (node.is_test() && !SourceTest::read(*node).assertions.is_empty())
    });
    found
}

/// Replaces each test of `product` that differs from its namesake in `donor`. That is enough where
/// tests seldom share a file with the product.
pub(super) fn swap_edited_tests(product: &SourceFile, donor: &SourceFile) -> Option<String> {
    let own_tests = product.tests();
    let mut splices = Vec::new();
    for wanted in donor.tests().iter().filter(|test| !test.assertions.is_empty()) {
        let namesake =
            own_tests.iter().find(|own| own.name == wanted.name && own.groups == wanted.groups);
        if let Some(own) = namesake
            && (own.normalized != wanted.normalized || own.is_disabled() != wanted.is_disabled())
        {
            splices.push(Splice {
                range: own.node.range_with_attributes(),
                text: donor.text[wanted.node.range_with_attributes()].to_owned(),
            });
        }
    }
    if splices.is_empty() { None } else { Some(product.spliced(splices)) }
}
