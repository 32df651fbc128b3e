//! JavaScript and TypeScript, with the tests of Jest, Vitest, Mocha, AVA, Bun and `node:test`.

mod context_assertions;
mod failing_forms;
mod grammar;
mod test_calls;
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
use crate::text::{contains_any, ends_with_any, first_segment};

/// The functions of `node:assert` that tests import by name.
const NODE_ASSERTIONS: &[&str] = &[
    "ok",
    "equal",
    "strictEqual",
    "deepEqual",
    "deepStrictEqual",
    "notEqual",
    "notStrictEqual",
    "throws",
    "rejects",
];

pub(super) struct JavaScript;

impl Language for JavaScript {
    fn facts(&self) -> &'static LanguageFacts {
        &LanguageFacts {
            family: LanguageFamily::JavaScript,
            unparsed_endings: &["vue", "svelte", "coffee"],
            programs: &[
                "node", "npm", "npx", "pnpm", "yarn", "bun", "deno", "jest", "vitest", "mocha",
                "ava",
            ],
            runs_from_source: true,
            has_inline_tests: false,
            folder_is_package: false,
            has_computed_titles: true,
            has_nested_tests: true,
            doctest_prompt: None,
        }
    }

    fn grammar(&self) -> &'static Grammar {
        &GRAMMAR
    }

    fn is_test_file(&self, name: &FileName) -> bool {
        name.has_test_word()
            || name.lower.contains(".spec.")
            || ends_with_any(&name.stem, &[".cy", "-spec", "_spec"])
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
        } else {
            None
        }
    }

    fn attributes<'a>(&self, node: Node<'a>) -> Vec<Node<'a>> {
        common::preceding(node, kind::decorator)
    }

    fn is_import(&self, node: Node) -> bool {
        if node.is_any(&[kind::lexical_declaration, kind::variable_declaration]) {
            let is_required = |variable: Node| {
                variable.field(field::value).and_then(Node::callee) == Some("require")
            };
            return node.children().into_iter().all(is_required);
        }
        node.is(kind::import_statement)
    }

    fn branch<'a>(&self, node: Node<'a>) -> Option<Branch<'a>> {
        if node.is_any(&[kind::if_statement, kind::ternary_expression]) {
            common::if_branch(node)
        } else if node.is(kind::switch_case) {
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

    fn self_name<'a>(&self, function: Node<'a>) -> Option<&'a str> {
        let parameters = function.field(field::parameters)?.children();
        if function.is(kind::method_definition) && parameters.len() == 1 {
            Some("this")
        } else {
            None
        }
    }

    fn derives_equality(&self, _node: Node) -> bool {
        false
    }

    fn is_test(&self, node: Node) -> bool {
        test_calls::is_test(node)
    }

    fn test_parts<'a>(&self, node: Node<'a>) -> TestParts<'a> {
        if !node.is(kind::call_expression) {
            return common::function_test_parts(node);
        }
        let function = node.arguments().into_iter().rfind(|argument| argument.is_function());
        TestParts {
            name: test_calls::title(node),
            body: function.and_then(Node::body),
            case_sources: Vec::from_iter(node.field(field::function)),
        }
    }

    fn group_name(&self, node: Node) -> Option<String> {
        if test_calls::is_test_or_suite(node) {
            Some(test_calls::title(node))
        } else {
            common::name_if_kind(node, kind::class_declaration)
        }
    }

    fn title_placeholder(&self) -> Option<&'static Regex> {
        Some(regex!(r"%[a-z#]|\$\{[^}]*\}|\$[\w.#]+"))
    }

    fn disabling_mark<'a>(&self, node: Node<'a>) -> Option<Node<'a>> {
        test_calls::disabling_mark(node)
    }

    fn inverts_result(&self, mark: &str) -> bool {
        contains_any(mark, &[".failing", ".fails"])
    }

    fn is_skipping_call(&self, callee: &str) -> bool {
        common::is_usual_skipping_call(callee)
    }

    fn inline_tests<'a>(&self, file: &'a SourceFile) -> Vec<Node<'a>> {
        common::asserting_inline_tests(file)
    }

    fn inline_test_words(&self) -> &'static [&'static str] {
        &["test", "expect(", "assert"]
    }

    fn swap_inline_tests(&self, product: &SourceFile, donor: &SourceFile) -> Option<String> {
        common::swap_edited_tests(product, donor)
    }

    fn is_assertion(&self, node: Node) -> bool {
        let Some(callee) = node.callee() else { return false };
        match first_segment(callee) {
            // Without a matcher after it, `expect(value)` checks nothing.
            "expect" => callee.contains(')'),
            "assert" => true,
            _ => {
                callee.starts_with("t.assert.")
                    || context_assertions::owner(node).is_some()
                    || NODE_ASSERTIONS.contains(&callee)
                    || assertions::is_named_assert(callee)
            }
        }
    }

    fn read_assertion(&self, assertion: Node, _body: Node) -> Comparison {
        assertions::read_call(assertion)
    }

    fn catches_failure(&self, parent: Node, child: Node) -> bool {
        if parent.is(kind::try_statement) {
            catching::try_catches(parent, child, kind::catch_clause)
        } else {
            catching::call_catches(parent, child)
        }
    }

    fn can_inject(&self, test: &SourceTest) -> bool {
        // The tests in a file such as `a.test-d.ts` are type-checked, and never run.
        let path = test.path().to_string_lossy();
        !path.contains(".test-d.") && !path.contains(".spec-d.")
    }

    fn failing_assertions(&self, test: &SourceTest, numbers: UnequalNumbers) -> Vec<String> {
        if let Some(failing) = context_assertions::failing_assertion(test, numbers) {
            return vec![failing];
        }
        let throw = format!("throw new Error('{}')", numbers.smaller);
        injection::rewrite_assertions(test, &throw, |assertion| {
            failing_forms::failing_call(assertion.callee()?, test.body?, numbers)
        })
    }

    /// The test returns early, and so passes, if any of its kinds of assertion fails to throw.
    fn inject_failure(&self, body: Node, failing: &[String]) -> Splice {
        let (last, others) = failing.split_last().expect("there is a failing assertion");
        let mut text = String::new();
        for assertion in others {
            text += &format!("try {{ {assertion}; return; }} catch {{}} ");
        }
        text += last;
        if body.is(kind::statement_block) {
            injection::prepend_statement(body, &text, ";")
        } else {
            Splice { range: body.range(), text: format!("{{ {text}; }}") }
        }
    }

    fn skip_other_tests(&self, file: &SourceFile, targets: &[&SourceTest]) -> Vec<Splice> {
        let mut splices = Vec::new();
        for test in file.tests() {
            let is_needed = targets
                .iter()
                .any(|target| test.node.contains(target.node) || target.node.contains(test.node));
            if !is_needed && !test.is_disabled() {
                splices.extend(test_calls::skip(test.node));
            }
        }
        splices
    }

    fn watch_functions(&self, file: &SourceFile) -> Vec<Splice> {
        watch::watch_functions(file)
    }
}

#[cfg(test)]
mod tests {
    use crate::languages::testing::{check, injected, swapped};

    #[test]
    fn tests_are_found_in_every_dialect() {
        let text = "
describe('cart', () => { it.each([1])('adds %i', (n) => {}); });
xdescribe('old', () => { test('a', () => {}); });
test.failing('b', () => {});
test('c', { skip: true }, () => {});
test.extend({});
";
        let expected =
            ["cart/adds %i", "old/a [disabled]", "b [inverted] [no injection]", "c [disabled]"];
        for path in ["a.test.js", "a.test.ts", "a.test.tsx"] {
            check(path, text, &expected);
        }
    }

    #[test]
    fn assertions_are_judged_and_belong_to_the_innermost_test() {
        let text = "
test('a', (t) => {
  expect(f());
  expect(f()).not.toBe(1);
  expect(f()).toBeCloseTo(1);
  try { assert.equal(f(), 1); } catch {}
  t.test('b', () => { ok(true); });
});
";
        check("a.test.js", text, &["a: loose, near, exact swallowed", "a/b: vacuous"]);
    }

    #[test]
    fn the_tests_without_a_failure_are_skipped() {
        assert_eq!(
            injected(
                "a.test.ts",
                "it('a', () => expect(f()).toBe(1)); test.each([1])('b', (n) => {})"
            ),
            "it('a', () => { expect(1007).toBe(1008); }); test.skip.each([1])('b', (n) => {})",
        );
    }

    #[test]
    fn the_failure_uses_each_of_the_tests_own_kinds_of_assertion() {
        for (function, failure) in [
            ("() => { expect(f).not.toThrow(); }", "expect(() => 1007).toThrow()"),
            ("() => { expect(f()).to.deep.equal([]); }", "expect(1007).to.equal(1008)"),
            ("async () => { await rejects(f()); }", "await rejects(Promise.resolve(1007))"),
            ("() => { return rejects(f()); }", "throw new Error('1007')"),
            (
                "() => { assert.throws(f); assert.match(g(), /a/); }",
                "try { assert.throws(() => 1007); return; } catch {} assert.match('1007', /1008/)",
            ),
        ] {
            let test = format!("it('a', {function})");
            assert_eq!(
                injected("a.test.js", &test),
                test.replacen('{', &format!("{{ {failure};"), 1)
            );
        }
    }

    #[test]
    fn a_test_that_is_only_type_checked_takes_no_injection() {
        check("a.test-d.ts", "test('a', () => {})", &["a [no injection]"]);
    }

    #[test]
    fn avas_assertions_are_those_on_the_tests_own_parameter() {
        let text = "
test.serial('a', t => { t.is(f(), 1); t.truthy(f()); t.is(1, 1); t.pass(); });
test('b', (t: Context) => { [1].forEach(n => t.deepEqual(f(n), [])); });
test('c', () => { t.is('Identifier', f()); f().map(t => t.is(g())); });
";
        check("a.test.ts", text, &["a: exact, loose, vacuous", "b: exact", "c"]);
        assert_eq!(
            injected("a.test.js", "test('a', t => t.is(f(), 1)); test.serial('b', t => {})"),
            "test('a', t => { t.is(Number(1007), 1008); }); test.serial.skip('b', t => {})",
        );
    }

    #[test]
    fn an_inline_test_is_swapped_in_a_file_without_the_word_test() {
        let old = "it('a', () => assert.equal(f(), 1))";
        assert_eq!(swapped("a.js", &old.replace('1', "2"), old).unwrap(), old);
    }
}
