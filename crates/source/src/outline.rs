//! Finds the tests in a file.

use std::path::Path;

use crate::assertion::{self, Assertion};
use crate::syntax::{File, Language, Node, among, last_segment};
use crate::token::{Bag, Token, essence, literals};

/// A test as it is written, or a helper that asserts.
pub struct Test<'a> {
    pub name: String,
    /// The classes, modules or suites around it, the outermost first.
    pub groups: Vec<String>,
    pub(crate) is_helper: bool,
    pub(crate) node: Node<'a>,
    pub(crate) body: Option<Node<'a>>,
    /// What keeps it from running or from failing.
    pub(crate) disabled: Option<Node<'a>>,
    /// Its body and its table of cases, without its name.
    pub(crate) essence: Vec<Token>,
    pub(crate) assertions: Vec<Assertion<'a>>,
}

impl<'a> Test<'a> {
    pub fn path(&self) -> &'a Path {
        &self.node.file.path
    }

    pub fn line(&self) -> u32 {
        self.node.line()
    }

    pub(crate) fn is_disabled(&self) -> bool {
        self.disabled.is_some()
    }

    /// Whether it is marked so that its runner calls it passed when it fails.
    pub fn is_inverted(&self) -> bool {
        let mark = self.disabled.map(|mark| mark.callee().unwrap_or(mark.text()));
        mark.is_some_and(|mark| {
            ["should_panic", ".failing", ".fails"].iter().any(|word| mark.contains(word))
        })
    }

    /// Whether its title has placeholders, which each of its cases fills.
    pub fn is_template(&self) -> bool {
        self.node.language() == Language::JavaScript && placeholder().is_match(&self.name)
    }

    /// Whether a runner would report it, or one of its cases, as `name`.
    pub fn is_called(&self, name: &str) -> bool {
        if !self.is_template() {
            return self.name == name;
        }
        let mut rest = Some(name);
        for part in placeholder().split(&self.name) {
            rest = rest.and_then(|rest| Some(rest.split_once(part)?.1));
        }
        rest.is_some()
    }

    /// How many lines it has.
    pub fn length(&self) -> u32 {
        self.node.last_line() + 1 - self.line()
    }

    /// Its inputs and expected values: its literals, but for the messages of its assertions.
    pub(crate) fn values(&self) -> Vec<&Token> {
        let mut messages = Vec::new();
        for assertion in &self.assertions {
            let mut compared: Bag<&Token> = assertion.essence.iter().collect();
            let tokens = assertion.node.tokens();
            messages.extend(tokens.iter().filter(|token| !compared.take(token)).cloned());
        }
        let mut messages: Bag<Token> = messages.into_iter().collect();
        literals(&self.essence).filter(|token| !messages.take(token)).collect()
    }

    /// Whether `line` is one of its own or of its attributes'.
    pub fn spans(&self, line: u32) -> bool {
        self.lines().contains(&line)
    }

    /// The numbers of its own lines and of its attributes'.
    pub fn lines(&self) -> std::ops::RangeInclusive<u32> {
        let lines = self.node.attributes().into_iter().map(Node::line);
        lines.fold(self.line(), u32::min)..=self.node.last_line()
    }
}

fn placeholder() -> &'static regex::Regex {
    pattern!(r"%[a-z#]|\$\{[^}]*\}|\$[\w.#]+")
}

/// The function that a JavaScript call's chain starts from: `it` of `it.each([1])`.
pub(crate) fn chain_start(callee: &str) -> &str {
    callee.split(['.', '(', '`', '<']).next().unwrap_or_default().trim()
}

fn is_suite(node: Node) -> bool {
    let names = "describe suite context xdescribe fdescribe";
    node.callee().is_some_and(|callee| among(chain_start(callee), names))
}

pub(crate) fn is_test(node: Node) -> bool {
    let marked = |is: fn(&str) -> bool| node.attributes().iter().any(|mark| is(mark.text()));
    let name = || node.name().unwrap_or_default();
    match node.language() {
        Language::Python => {
            node.is("function_definition")
                && name().starts_with("test")
                && node.function().is_none()
                && !marked(|mark| mark.contains("fixture"))
        }
        Language::JavaScript => node.callee().is_some_and(|callee| {
            let is_table = node.parent().and_then(|call| call.field("function")) == Some(node);
            let modifiers =
                "only skip todo each for concurrent failing fails sequential skipIf runIf";
            let modifier = callee.split_once('.').map(|(_, rest)| chain_start(rest));
            let is_plain = among(chain_start(callee), "test it xit xtest fit specify")
                && modifier.is_none_or(|modifier| among(modifier, modifiers));
            let is_subtest = callee == "t.test" && node.arguments().len() > 1;
            (is_plain || is_subtest) && !is_table && !node.arguments().is_empty()
        }),
        Language::Rust => {
            node.is("function_item")
                && marked(|mark| {
                    pattern!(r"^#\[\s*(\w+::)*(test|rstest|test_case)\b").is_match(mark)
                })
        }
        Language::Go => {
            node.is("function_declaration method_declaration")
                && name() != "TestMain"
                && ["Test", "Example", "Fuzz"].iter().any(|start| name().starts_with(start))
        }
        Language::Java => {
            node.is("method_declaration")
                && marked(|mark| pattern!(r"^@[\w.]*Test\b").is_match(mark))
        }
    }
}

fn title(call: Node) -> String {
    let first = call.arguments().into_iter().next();
    match first.map(|first| (first, first.tokens())) {
        Some((_, tokens)) if matches!(tokens[..], [Token::Text(_)]) => tokens[0].to_string(),
        Some((first, _)) if first.is_function() => first.name().unwrap_or("<anonymous>").to_owned(),
        _ => "${}".to_owned(),
    }
}

fn group_name(node: Node) -> Option<String> {
    if node.is("class_definition class_declaration mod_item") {
        return node.name().map(str::to_owned);
    }
    (node.language() == Language::JavaScript && (is_suite(node) || is_test(node)))
        .then(|| title(node))
}

/// The mark, on a test or a group of them, that skips it or expects it to fail.
fn disabling_mark(node: Node) -> Option<Node> {
    if node.language() == Language::JavaScript {
        let marked = pattern!(r"^x|^\w+(\.\w+)*\.(skip|todo|failing|fails|skipIf|runIf)\b");
        let is_option = |argument: &Node| {
            argument.is("object")
                && argument.tokens().iter().any(|t| t.is("skip todo fails expectFailure"))
        };
        let callee = node.callee().filter(|_| is_test(node) || is_suite(node))?;
        return marked
            .is_match(callee)
            .then_some(node)
            .or(node.arguments().into_iter().find(is_option));
    }
    let marked = pattern!(
        r"^@[\w.]*(?i:skip|xfail|expectedFailure|Disabled|Ignore)"
        r"|^#\[\s*(ignore|should_panic|cfg_attr\(.*ignore|cfg\((any\(\)|false|not\(test\)|all\(test,\s*any\(\)))"
    );
    node.attributes().into_iter().find(|mark| marked.is_match(mark.text()))
}

fn skipping_call(body: Node) -> Option<Node> {
    let skips = pattern!(
        r"^(pytest\.(skip|xfail)|self\.skipTest|(unittest\.)?SkipTest|\w+\.Skip(f|Now)?"
        r"|(t|ctx|context|this)\.(skip|todo)|(\w+\.)?assume(True|False|That))$"
    );
    body.descendants().find(|node| node.callee().is_some_and(|callee| skips.is_match(callee)))
}

fn outline(node: Node, is_helper: bool) -> Test {
    let is_call = node.callee().is_some();
    let function =
        if is_call { node.arguments().into_iter().rfind(|a| a.is_function()) } else { Some(node) };
    let body = function.and_then(|function| function.field("body"));
    let around: Vec<Node> = node.ancestors().collect();
    let marks = [node].into_iter().chain(around.iter().copied()).filter_map(disabling_mark);
    let cases = if is_call { Vec::from_iter(node.field("function")) } else { node.attributes() };
    let cases = cases.into_iter().map(Node::tokens).filter(|t| t.iter().any(Token::is_literal));
    let tokens: Vec<Token> = cases.chain(body.map(Node::tokens)).flatten().collect();
    Test {
        name: if is_call { title(node) } else { node.name().unwrap_or_default().to_owned() },
        groups: around.iter().rev().copied().filter_map(group_name).collect(),
        is_helper,
        node,
        body,
        disabled: marks.chain(body.and_then(skipping_call)).next(),
        essence: essence(&tokens),
        assertions: body.map(assertion::all_in).unwrap_or_default(),
    }
}

/// Whether a Rust item exists only for tests.
pub(crate) fn is_test_item(node: Node) -> bool {
    if node.language() != Language::Rust || node.is("attribute_item") || !node.kind().contains('_')
    {
        return false;
    }
    let is_item = node.kind().ends_with("_item")
        || node.is("use_declaration macro_definition macro_invocation");
    let gated = || {
        let gate = pattern!(r"^#\[\s*cfg\(\s*(all\(([^()]|\([^()]*\))*?)?\btest\b");
        node.attributes().iter().any(|mark| gate.is_match(mark.text()))
    };
    is_item && (is_test(node) || gated() || (node.is("mod_item") && node.name() == Some("tests")))
}

impl File {
    pub fn tests(&self) -> Vec<Test<'_>> {
        let tests = self.root().descendants().filter(|node| is_test(*node));
        tests.map(|node| outline(node, false)).collect()
    }

    /// The outermost parts of a product's file that exist only for tests.
    pub(crate) fn test_items(&self) -> Vec<Node<'_>> {
        if self.language != Language::Rust {
            let could_assert = self.text.contains("assert") || self.text.contains("expect(");
            let asserts = |node: &Node| {
                let is_helper = node.is_function()
                    && node.name().is_some_and(|name| name.starts_with("assert"));
                is_helper || (is_test(*node) && !outline(*node, false).assertions.is_empty())
            };
            let nodes =
                self.root().walk(|node| !could_assert || node.is_function() || is_test(node));
            return nodes.filter(asserts).collect();
        }
        if !self.text.contains("test") {
            return Vec::new();
        }
        let is_closed = |node: Node| node.is_function() || is_test_item(node);
        self.root().walk(is_closed).filter(|node| is_test_item(*node)).collect()
    }

    /// The named functions in `scope` that are no tests, and that assert.
    pub(crate) fn helpers<'a>(scope: Node<'a>) -> impl Iterator<Item = Test<'a>> {
        let is_named = |node: Node| node.is_function() && node.name().is_some();
        let functions = scope.walk(move |node| is_named(node) || is_test(node));
        let helpers = functions.filter(move |node| is_named(*node) && !is_test(*node));
        helpers.map(|node| outline(node, true)).filter(|helper| !helper.assertions.is_empty())
    }

    /// The names of the functions, types and constants that it defines.
    pub(crate) fn definitions(&self) -> impl Iterator<Item = &str> {
        let names = self.root().walk(|node| node.is_function()).filter_map(|node| {
            let assigned =
                node.field("left").filter(|_| node.is("assignment assignment_expression"));
            let defines = node.is_function()
                || node.is("class_definition class_declaration variable_declarator");
            node.name().filter(|_| defines).or(assigned.map(Node::text))
        });
        names.map(last_segment)
    }
}
