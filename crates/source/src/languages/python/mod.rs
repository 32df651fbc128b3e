//! Python, with the tests of pytest and unittest.

mod failing_forms;
mod grammar;
mod watch;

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

pub(super) struct Python;

impl Language for Python {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            family: LanguageFamily::Python,
            unparsed_endings: &["pyx"],
            programs: &[
                "python", "pypy", "pytest", "py.test", "tox", "nox", "uv", "poetry", "hatch", "pdm",
            ],
            runs_from_source: true,
            has_inline_tests: false,
            folder_is_package: false,
            has_computed_titles: false,
            has_nested_tests: false,
            doctest_prompt: Some(">>>"),
        }
    }

    fn grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    fn is_test_file(&self, name: &FileName) -> bool {
        name.has_test_word()
    }

    fn patterns(&self) -> &'static str {
        include_str!("patterns.toml")
    }

    fn declared_name<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        node.field(field::name).map(Node::text)
    }

    fn callee<'a>(&self, node: Node<'a>) -> Option<&'a str> {
        if node.is(kind::call) { node.field(field::function).map(Node::text) } else { None }
    }

    fn attributes<'a>(&self, node: Node<'a>) -> Vec<Node<'a>> {
        common::preceding(node, kind::decorator)
    }

    fn is_import(&self, node: Node) -> bool {
        node.is_any(&[
            kind::import_statement,
            kind::import_from_statement,
            kind::future_import_statement,
        ])
    }

    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>> {
        if node.is_any(&[kind::if_statement, kind::elif_clause]) {
            common::if_branch(node)
        } else if node.is(kind::conditional_expression) {
            let [result, condition, ..] = node.children()[..] else { return None };
            Some(Branch { form: BranchForm::If, condition: vec![condition], result: vec![result] })
        } else if node.is(kind::case_clause) {
            let mut patterns = node.children();
            let result = patterns.pop()?;
            Some(Branch { form: BranchForm::Arm, condition: patterns, result: vec![result] })
        } else {
            None
        }
    }

    fn function_rules(&self) -> &'static FunctionRules {
        &FunctionRules {
            returns_last_expression: false,
            last_definition_wins: true,
            unimplemented_method_is_abstract: true,
            written_equality_overrides_derived: true,
            equality_names: words::EQUALITY_FUNCTIONS,
            is_unimplemented: words::is_unimplemented,
        }
    }

    fn self_name<'a>(&self, function: Node<'a>) -> Option<&'a str> {
        let first = *function.field(field::parameters)?.children().first()?;
        Some(first.name().unwrap_or(first.text()))
    }

    fn derives_equality(&self, node: Node) -> bool {
        if !node.is(kind::class_definition) {
            return false;
        }
        let gives_equality = regex!(
            r"\b(dataclass|NamedTuple|define|attr\.s|BaseModel"
            r"|int|float|str|list|dict|tuple|Decimal)\b"
        );
        let mut sources = node.attributes().into_iter().chain(node.field(field::superclasses));
        sources.any(|source| gives_equality.is_match(source.text()))
    }

    fn is_test(&self, node: Node) -> bool {
        node.is(kind::function_definition)
            && node.name().is_some_and(|name| name.starts_with("test"))
            && node.enclosing_function().is_none()
            && !node.attributes().iter().any(|decorator| decorator.text().contains("fixture"))
    }

    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a> {
        common::function_test_parts(node)
    }

    fn group_name(&self, node: Node) -> Option<String> {
        common::name_if_kind(node, kind::class_definition)
    }

    fn title_placeholder(&self) -> Option<&'static Regex> {
        None
    }

    fn disabling_mark<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        common::disabling_annotation(node)
    }

    /// The runners report an expected failure as an outcome of its own.
    fn inverts_result(&self, _mark: &str) -> bool {
        false
    }

    fn is_skipping_call(&self, callee: &str) -> bool {
        let skipping =
            ["pytest.skip", "pytest.xfail", "self.skipTest", "SkipTest", "unittest.SkipTest"];
        skipping.contains(&callee) || common::is_usual_skipping_call(callee)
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
        let Some(callee) = node.callee() else { return node.is(kind::assert_statement) };
        assertions::is_named_assert(callee)
            || matches!(callee, "pytest.raises" | "pytest.warns" | "pytest.fail" | "self.fail")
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
            catching::try_catches(parent, child, kind::except_clause)
        } else if parent.is(kind::with_statement) && parent.body() == Some(child) {
            let manager = parent.children()[0].text();
            regex!(r"suppress|[rR]aises").is_match(manager)
                && catching::catches_assertion_errors(manager)
        } else {
            catching::call_catches(parent, child)
        }
    }

    fn can_inject(&self, test: &SourceTest) -> bool {
        !test.disabled_by.is_some_and(|mark| mark.text().contains("xfail"))
    }

    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
        let plain = format!("assert {} == {}", numbers.smaller, numbers.larger);
        injection::rewrite_assertions(test, &plain, |assertion| {
            let Some(callee) = assertion.callee() else { return Some(plain.clone()) };
            injection::failing_form(failing_forms::ASSERTIONS, callee, numbers)
        })
    }

    /// The test returns early, and so passes, if any of its kinds of assertion fails to raise.
    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice {
        let (last, others) = failing.split_last().expect("there is a failing assertion");
        let start = body.children().first().unwrap_or(&body).range().start;
        let before = body.file.text[..start].rsplit('\n').next().unwrap_or_default();
        let mut indent = before[..before.len() - before.trim_start().len()].to_owned();
        let mut lines = Vec::new();
        // A body on the line of its `def` moves to a line of its own.
        if !before.trim().is_empty() {
            indent += "    ";
            lines.push(String::new());
        }
        for assertion in others {
            // What pytest raises for a missing exception is no `Exception`.
            let attempt =
                format!("try:\n    {assertion}\n    return\nexcept BaseException:\n    pass");
            lines.extend(attempt.lines().map(String::from));
        }
        lines.push(last.clone());
        let line_break = format!("\n{indent}");
        Splice::insert(start, lines.join(&line_break) + &line_break)
    }

    fn skip_other_tests(&self, _file: &SourceFile, _targets: &[&SourceTest]) -> Vec<Splice> {
        Vec::new()
    }

    fn watch_functions(&self, file: &SourceFile) -> Vec<Splice> {
        watch::watch_functions(file)
    }
}

#[cfg(test)]
mod tests {
    use crate::languages::testing::{check, injected, swapped};

    #[test]
    fn tests_are_found_with_their_classes_and_marks() {
        let text = "
class TestCart:
    def test_sum(self): pass
    def helper(self): pass
@pytest.fixture
def test_data(): pass
@pytest.mark.xfail
def test_known():
    def test_inner(): pass
def test_later(): pytest.skip()
";
        let expected =
            ["TestCart/test_sum", "test_known [disabled] [no injection]", "test_later [disabled]"];
        check("test_a.py", text, &expected);
    }

    #[test]
    fn assertions_are_judged() {
        let text = "
def test_a(self):
    assert f() == 2, 'why'
    self.assertGreater(f(), 2)
    assert f() == approx(2)
    assert True
    with suppress(AssertionError):
        assert f() == 3
";
        check("test_a.py", text, &["test_a: exact, loose, near, vacuous, exact swallowed"]);
    }

    #[test]
    fn the_failure_uses_the_tests_own_assertions() {
        let body = "\ts.assertEqual(f(), 1)\n\twith pytest.raises(KeyError): g()\n";
        let failure = "\ttry:\n\t    s.assertEqual(1007, 1008)\n\t    return\n\
                       \texcept BaseException:\n\t    pass\n\
                       \twith pytest.raises(ValueError): int(1007)\n";
        assert_eq!(
            injected("test_a.py", &format!("def test_a(s):\n\t# why\n{body}")),
            format!("def test_a(s):\n\t# why\n{failure}{body}"),
        );
        assert_eq!(
            injected("test_a.py", "class TestA:\n  def test_a(s): f()"),
            "class TestA:\n  def test_a(s): \n      assert 1007 == 1008\n      f()"
        );
    }

    #[test]
    fn an_edited_test_beside_the_code_is_swapped() {
        let file = |code, expected| {
            format!("def f():\n  return {code}\ndef test_f():\n  assert f() == {expected}")
        };
        let expected = "def f(): return 2 def test_f(): assert f() == 1";
        assert_eq!(swapped("a.py", &file(2, 2), &file(1, 1)).unwrap(), expected);
        assert_eq!(swapped("a.py", &file(2, 1), &file(1, 1)), None);
    }
}
