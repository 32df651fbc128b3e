//! Tests as they are written in a file, as opposed to what a runner reports about them.

use std::cell::OnceCell;
use std::ops::RangeInclusive;
use std::path::Path;

use crate::assertion::{Assertion, find_assertions};
use crate::language::LanguageFacts;
use crate::multiset::Multiset;
use crate::syntax::{Node, SourceFile};
use crate::token::{Token, literals, normalized};

/// A test as it is written, or a helper that asserts.
pub struct SourceTest<'a> {
    pub name: String,
    /// The classes, modules or suites around the test, the outermost first.
    pub groups: Vec<String>,
    pub(crate) is_helper: bool,
    pub(crate) node: Node<'a>,
    pub(crate) body: Option<Node<'a>>,
    /// The mark or call that keeps the test from running or from failing.
    pub(crate) disabled_by: Option<Node<'a>>,
    /// The normalized tokens of the test's table of cases and of its body, without its name.
    pub(crate) normalized: Vec<Token>,
    pub(crate) assertions: Vec<Assertion<'a>>,
    /// The result of [`Self::lines`], which is slow to find in a large file.
    lines: OnceCell<RangeInclusive<u32>>,
}

impl SourceFile {
    pub fn tests(&self) -> Vec<SourceTest<'_>> {
        self.root().descendants().filter(|node| node.is_test()).map(SourceTest::read).collect()
    }

    /// The outermost parts of a product's file that exist only for tests.
    pub(crate) fn inline_tests(&self) -> Vec<Node<'_>> {
        self.language.inline_tests(self)
    }
}

/// The named functions in `scope` that assert and are not tests.
pub(crate) fn find_helpers(scope: Node) -> Vec<SourceTest> {
    let mut helpers = Vec::new();
    for node in scope.outermost(|node| node.is_named_function() || node.is_test()) {
        if node.is_test() {
            continue;
        }
        let helper = SourceTest { is_helper: true, ..SourceTest::read(node) };
        if !helper.assertions.is_empty() {
            helpers.push(helper);
        }
    }
    helpers
}

fn find_skipping_call(body: Node) -> Option<Node> {
    let skips = |callee| body.language().is_skipping_call(callee);
    body.descendants().find(|node| node.callee().is_some_and(skips))
}

impl<'a> SourceTest<'a> {
    /// Reads the test that `node` declares.
    pub(crate) fn read(node: Node<'a>) -> Self {
        let language = node.language();
        let parts = language.test_parts(node);
        let ancestors: Vec<Node> = node.ancestors().collect();

        let mut tokens = Vec::new();
        for source in parts.case_sources {
            let cases = source.tokens();
            if cases.iter().any(Token::is_literal) {
                tokens.extend(cases);
            }
        }
        if let Some(body) = parts.body {
            tokens.extend(body.tokens());
        }
        let disabled_by = (language.disabling_mark(node))
            .or_else(|| ancestors.iter().find_map(|group| language.disabling_mark(*group)))
            .or_else(|| find_skipping_call(parts.body?));
        Self {
            name: parts.name,
            groups: ancestors.iter().rev().filter_map(|node| language.group_name(*node)).collect(),
            is_helper: false,
            node,
            body: parts.body,
            disabled_by,
            normalized: normalized(&tokens),
            assertions: parts.body.map(find_assertions).unwrap_or_default(),
            lines: OnceCell::new(),
        }
    }

    pub fn path(&self) -> &'a Path {
        &self.node.file.path
    }

    /// The test as it is written, with its attributes.
    pub fn text(&self) -> &'a str {
        &self.node.file.text[self.node.range_with_attributes()]
    }

    pub fn language_facts(&self) -> &'static LanguageFacts {
        self.node.language().facts()
    }

    /// The number of the line on which the test is declared.
    pub fn line(&self) -> u32 {
        self.node.line()
    }

    /// How many lines the test has.
    pub fn length(&self) -> u32 {
        self.node.last_line() + 1 - self.line()
    }

    /// The numbers of the lines of the test and of its attributes.
    pub fn lines(&self) -> RangeInclusive<u32> {
        let find_lines = || {
            let attribute_lines = self.node.attributes().into_iter().map(Node::line);
            attribute_lines.fold(self.line(), u32::min)..=self.node.last_line()
        };
        self.lines.get_or_init(find_lines).clone()
    }

    /// Whether `line` belongs to the test or to its attributes.
    pub fn spans(&self, line: u32) -> bool {
        self.lines().contains(&line)
    }

    pub(crate) fn is_disabled(&self) -> bool {
        self.disabled_by.is_some()
    }

    /// The mark that disables the test. Of a call, it is only what is called.
    pub(crate) fn disabling_text(&self) -> Option<&'a str> {
        self.disabled_by.map(|mark| mark.callee().unwrap_or(mark.text()))
    }

    /// Whether the test is marked so that its runner calls it passed when it fails.
    pub fn is_inverted(&self) -> bool {
        self.disabling_text().is_some_and(|mark| self.node.language().inverts_result(mark))
    }

    /// Whether a failure can be injected that the runner will report as a failure.
    pub fn can_take_injection(&self) -> bool {
        self.body.is_some() && !self.is_inverted() && self.node.language().can_inject(self)
    }

    /// Whether the title has placeholders, which each of the test's cases fills.
    pub fn is_template(&self) -> bool {
        let placeholder = self.node.language().title_placeholder();
        placeholder.is_some_and(|placeholder| placeholder.is_match(&self.name))
    }

    /// Whether a runner would report the test, or one of its cases, as `name`.
    pub fn is_called(&self, name: &str) -> bool {
        let placeholder = self.node.language().title_placeholder();
        let Some(placeholder) = placeholder.filter(|regex| regex.is_match(&self.name)) else {
            return self.name == name;
        };
        let mut rest = name;
        for fixed_part in placeholder.split(&self.name) {
            let Some((_, after)) = rest.split_once(fixed_part) else { return false };
            rest = after;
        }
        true
    }

    /// How many bytes of the name are written out, if the rest of it is computed.
    pub fn fixed_name_length(&self) -> Option<usize> {
        let placeholder = self.node.language().title_placeholder()?;
        placeholder.is_match(&self.name).then(|| placeholder.split(&self.name).map(str::len).sum())
    }

    /// The test's inputs and expected values: its literals, without the messages of its assertions.
    pub(crate) fn values(&self) -> Vec<Token> {
        let mut messages = Vec::new();
        for assertion in &self.assertions {
            let compared: Multiset<Token> = assertion.normalized.iter().cloned().collect();
            messages.extend(compared.subtract_from(assertion.node.tokens()));
        }
        Multiset::from_iter(messages).subtract_from(literals(&self.normalized).cloned())
    }
}
