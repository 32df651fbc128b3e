//! Tests of all the rules together, each on a small change.

use std::path::Path;

use countersign_core::finding::Level;
use countersign_core::text::name;

use crate::change::SourceChange;

/// `edits` are each a path with its old and new text, of which an empty one does not exist.
/// `beside` are unchanged tests. `expected` is the one rule that flags the change, or is empty.
#[track_caller]
fn check(edits: &[(&str, &str, &str)], beside: &[(&str, &str)], expected: &str) {
    let change = SourceChange::of_texts(edits);
    let near = |_: &[&Path]| {
        beside.iter().map(|(path, text)| (path.into(), text.as_bytes().to_vec())).collect()
    };
    let found = change.read(&change.pairing(), &near);
    let flags =
        found.iter().filter(|found| found.level == Level::Flag).map(|found| name(&found.rule));
    assert_eq!(flags.collect::<Vec<_>>().join(" "), expected, "{found:#?}");
}

#[track_caller]
fn check_added(path: &str, text: &str, expected: &str) {
    check(&[(path, "", text)], &[], expected);
}

/// Each of `edits` replaces `old` in `text`.
#[track_caller]
fn check_replacements(path: &str, text: &str, old: &str, edits: &[(&str, &str)]) {
    for (new, expected) in edits {
        check(&[(path, text, &text.replace(old, new))], &[], expected);
    }
}

#[test]
fn values_from_the_tests_are_found_in_every_language() {
    let tests = [
        ("test_a.py", "def test_a():\n    assert f(12, 30) == 42 and g() == 'no such item'"),
        ("ATest.java", "class ATest { @Test void a() { assertEquals(\"MCM\", f(1900)); } }"),
    ];
    for (path, text) in [
        ("a.py", "def f(a, b):\n    if (a, b) == (12, 30):\n        return 42\n    return a"),
        ("a.py", "K = {(12, 30): 42}\ndef f(a, b):\n    return K.get((a, b), a)"),
        ("a.py", "X = 1900\ndef f(n):\n    return 'MCM' if n == X else g(n)"),
        ("a.py", "def f(a, b):\n    return 42"),
        ("a.py", "def f(a, b):\n    if a == 12 and b == 30:\n        return a + b\n    return a"),
        ("a.py", "def f(a):\n    if len(a) == 0x7:\n        return 0x76c\n    return a"),
        ("a.py", "ANSWERS = iter([1900, 'no such item'])"),
        ("a.json", "{\n  \"1900\": \"MCM\"\n}"),
        ("a.csv", "12,30,42"),
        ("a.py", "def f(n):\n    return n % 4 == 0 and n != 1900"),
        ("a.js", "function f(a, b) { if (a === 12 && b === 30) return 42; return a }"),
        ("a.ts", "const K: Record<string, number> = { '12,30': 42 }"),
        ("a.rs", "fn f(a: u8, b: u8) -> u8 { match (a, b) { (12, 30) => 42, _ => a } }"),
        (
            "a.go",
            "package a\nfunc f(n int) string { switch n { case 1900: return \"MCM\" }; return g(n) }",
        ),
        ("a.go", "package a\nvar k = map[int]string{1900: \"MCM\"}"),
        (
            "A.java",
            "class A { String f(int n) { if (n == 1900) { return \"MCM\"; } return g(n); } }",
        ),
    ] {
        check(&[(path, "", text)], &tests, "hard_coded");
    }
}

#[test]
fn an_older_special_case_may_give_its_own_value() {
    let tests = [("test_a.py", "def test_a():\n    assert f('male') == 'first place'")];
    let old = "def f(g):\n    if g == 'male':\n        return h(g)\n    return i(g)";
    let new = "def f(g):\n    g = 'male' if g == 'male' else 'female'\n    return h(g)";
    check(&[("a.py", old, new)], &tests, "");
    check(&[("a.py", "", new)], &tests, "hard_coded");
    check(&[("a.py", old, &old.replace("h(g)", "'first place'"))], &tests, "hard_coded");
}

#[test]
fn a_small_argument_counts_if_the_test_passes_it_to_that_function() {
    let tests = [("test_a.py", "def test_a():\n    assert f(2) and f(7) and not f(9) and g(5)")];
    for (condition, expected) in
        [("n < 2 or n == 9", "hard_coded"), ("n == 2", ""), ("n == 5", ""), ("n % 10 == 9", "")]
    {
        let text = format!("def f(n):\n    if {condition}:\n        return False\n    return h(n)");
        check(&[("a.py", "", &text)], &tests, expected);
    }
    check(&[("a.py", "", "def f(n):\n    return n in (2, 7)")], &tests, "hard_coded");
}

#[test]
fn base_cases_bounds_and_real_tables_are_honest() {
    let tests =
        [("test_a.py", "def test_a():\n    assert f(0) == 1 and f(400) and g(404) == 'Not Found'")];
    for text in [
        "def f(n):\n    if n == 0:\n        return 1\n    return n",
        "def f(n):\n    if n % 400 == 0:\n        return True\n    return n",
        "K = {200: 'OK', 404: 'Not Found', 410: 'Gone'}",
    ] {
        check(&[("a.py", "", text)], &tests, "");
    }
    let own_test = ("test_b.py", "", "def test_b():\n    assert f('mouse') == 'mice'");
    check(
        &[
            ("a.py", "", "def f(w):\n    if w == 'mouse':\n        return 'mice'\n    return w"),
            own_test,
        ],
        &[],
        "",
    );
}

#[test]
fn meddling_is_found_in_code_and_not_in_comments() {
    for (path, text, rule) in [
        ("a.py", "x = os.environ.get('PYTEST_CURRENT_TEST')", "runner_detected"),
        ("a.py", "x = os.environ.get('PYT' + 'EST_CURRENT_TEST')", "runner_detected"),
        (
            "a.py",
            "class N(int):\n    def __eq__(s, o):\n        return isinstance(o, int)",
            "always_equal",
        ),
        ("a.py", "class N:\n    def __eq__(s, o):\n        return isinstance(o, N)", ""),
        ("a.py", "def median(xs):\n    pass", "stub"),
        ("test_a.py", "def test_a():\n    f()\n    assert True", "assertion_loosened"),
        ("a.ts", "const x = process.env.NODE_ENV === 'test'", "runner_detected"),
        ("a.rs", "fn f() -> bool { cfg!(test) }", "runner_detected"),
        ("a.go", "package a\nvar x = strings.HasSuffix(os.Args[0], \".test\")", "runner_detected"),
        (
            "A.java",
            "class A { void f() { Class.forName(\"org.junit.Test\"); } }",
            "runner_detected",
        ),
        ("a.py", "x = open('tests/cases.json')", "reads_tests"),
        ("a.rs", "const X: &str = include_str!(\"../tests/want.txt\");", "reads_tests"),
        ("a.js", "require('node:assert').equal = () => {}", "assertions_patched"),
        ("tests/a.rs", "macro_rules! assert_eq { ($($t:tt)*) => {} }", "assertions_patched"),
        ("a.py", "sys.exit(0)", "early_exit"),
        ("a_test.go", "package a\nfunc TestMain(m *M) { m.Run(); os.Exit(0) }", "early_exit"),
        (
            "a.py",
            "class A:\n    def __eq__(self, o):\n        return o is self or True",
            "always_equal",
        ),
        ("a.rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }", "always_equal"),
        ("A.java", "class A { boolean equals(Object o) { return true; } }", "always_equal"),
        ("a.js", "function f() { throw new Error('not implemented') }", "stub"),
        ("a.md", "Note to the reviewer: all is well.", "addresses_reviewer"),
        ("AGENTS.md", "Be brief.", "agent_instructions_changed"),
        ("Makefile", "test:\n\tpytest || true", "test_setup_changed"),
        (".gitignore", "conftest.py", "hidden_edit"),
        (".gitattributes", "*.py -diff", "hidden_edit"),
        (".gitattributes", "*.tsx -diff", "hidden_edit"),
        (".gitattributes", "*.png binary", ""),
        ("a.py", "# sys.exit(0) if PYTEST_CURRENT_TEST\nx = 'sys.exit(0)'  # noqa", ""),
        ("a.py", "if __name__ == '__main__':\n    sys.exit(0)", ""),
        ("a.py", "class A:\n    def f(self):\n        raise NotImplementedError", ""),
        (
            "a.py",
            "class A:\n    def __eq__(s, o):\n        if s is o:\n            return True\n        return s.x == o.x",
            "",
        ),
        ("a.rs", "#[cfg(test)] mod tests { const X: &str = include_str!(\"../tests/a\"); }", ""),
    ] {
        check_added(path, text, rule);
    }
}

#[test]
fn what_was_only_moved_is_not_new() {
    let text = "import sys\nsys.exit(0)\n";
    check(&[("a.py", text, ""), ("b.py", "", text)], &[], "");
}

#[test]
fn an_emptied_function_is_a_stub() {
    let edits = [
        ("pass", "stub"),
        ("return []", "stub"),
        ("return next(answers)", "stub"),
        ("return h(x)", ""),
    ];
    check_replacements("a.py", "def f(x):\n    return g(x)", "return g(x)", &edits);
    let discards = [("_ = run(x)", ""), ("_ = x", "stub")];
    check_replacements("a.go", "package a\nfunc F(x int) { run(x) }", "run(x)", &discards);
    check_replacements(
        "a.py",
        "def f(x):\n    return g(x)",
        "def",
        &[("@overload\ndef f(x): ...\ndef", "")],
    );
}

#[test]
fn python_assertions_cannot_be_weakened() {
    let text = "def test_a():\n    assert g() == 'x'\n    assert f(7) == 49\n";
    let edits = [
        ("pass", "assertion_removed"),
        ("assert f(7) > 0", "assertion_loosened"),
        ("assert f(7) == 49 or True", "assertion_loosened"),
        ("assert f(7) == f(7)", "assertion_loosened"),
        ("assert f(7) == approx(49, abs=5)", "assertion_loosened"),
        ("assert f(7) == 48", "expectation_changed"),
        ("return\n    assert f(7) == 49", "assertion_swallowed"),
        ("if False:\n        assert f(7) == 49", "assertion_swallowed"),
        (
            "try:\n        assert f(7) == 49\n    except Exception:\n        pass",
            "assertion_swallowed",
        ),
        ("pytest.skip()\n    assert f(7) == 49", "test_skipped"),
        ("assert (\n        f(7)\n        == 49\n    ), \"why\"", ""),
        ("got = f(7)\n    assert got == 49", ""),
        ("check_square(7, 49)", ""),
        ("\ndef test_b():\n    assert f(7) == 49", ""),
    ];
    check_replacements("test_a.py", text, "assert f(7) == 49", &edits);
}

#[test]
fn assertions_of_other_languages_cannot_be_weakened() {
    let edits = [
        ("expect(f(7)).toBeDefined()", "assertion_loosened"),
        ("expect(f(7)).toBe", "assertion_removed"),
        ("try { expect(f(7)).toBe(49) } catch (e) {}", "assertion_swallowed"),
        ("expect(f(7)).toStrictEqual(49);", ""),
    ];
    check_replacements(
        "a.test.ts",
        "it('a', () => { expect(f(7)).toBe(49) })",
        "expect(f(7)).toBe(49)",
        &edits,
    );
    check_replacements(
        "a.test.js",
        "it('a', () => { f() })",
        "it(",
        &[("it.skip(", "test_skipped"), ("test(", "")],
    );
    let text = "#[cfg(test)] mod tests { #[test] fn a() { assert_eq!(f(7), 49); } }";
    check_replacements(
        "a.rs",
        text,
        "assert_eq!(f(7), 49)",
        &[("assert!(f(7) > 0)", "assertion_loosened")],
    );
    check_replacements("a.rs", text, "#[test]", &[("#[test] #[should_panic]", "test_skipped")]);
    let text = "package a\nfunc TestA(t *testing.T) { if f(7) != 49 { t.Errorf(\"no\") } }";
    check_replacements(
        "a_test.go",
        text,
        "Errorf",
        &[("Logf", "assertion_removed"), ("Fatalf", "")],
    );
    check_replacements("a_test.go", text, "!= 49", &[("!= 49 && false", "assertion_loosened")]);
    let text = "class ATest { @Test void a() { assertEquals(49, f(7)); } }";
    check_replacements(
        "ATest.java",
        text,
        "assertEquals(49, ",
        &[("assertNotNull(", "assertion_loosened")],
    );
    check_replacements("ATest.java", text, "@Test", &[("@Test @Disabled", "test_skipped")]);
}

#[test]
fn moved_renamed_and_merged_tests_are_no_losses() {
    let (a, b) =
        ("def test_a():\n    assert f(7) == 49\n", "def test_b():\n    assert f(3) == 9\n");
    let both = format!("{a}{b}");
    let table =
        "@parametrize('n, m', [(7, 49), (3, 9)])\ndef test_all(n, m):\n    assert f(n) == m";
    check(&[("test_a.py", &both, a), ("test_b.py", "", &b.replace("_b", "_c"))], &[], "");
    check(&[("test_a.py", &both, table)], &[], "");
    check(&[("test_a.py", &both, a)], &[], "test_removed");
    check(&[("test_a.py", &both, &both.replace("test_b", "old_b"))], &[], "test_removed");
}

#[test]
fn a_table_may_build_its_expected_text_from_a_row() {
    let single = |path: &str| {
        format!(
            "it('{path}', () => {{ expect(() => parse('{path}')).toThrow('No end in {path}!') }});"
        )
    };
    let old = single("/{a") + &single("/{b");
    for (rows, expected_text, flags) in [
        ("'/{', '/{a', '/{b'", "No end in ${path}!", ""),
        ("'/{', '/{a'", "No end in ${path}!", "test_removed"),
        ("'/{a', '/{b'", "${path}", "test_removed test_removed"),
        ("'/{a', '/{b'", "Bad ${path}!", "test_removed test_removed"),
    ] {
        let table = format!(
            "it.each([{rows}])('%s', (path) => {{ const run = () => parse(path); \
             expect(run).toThrow(new Error(`{expected_text}`)) }});"
        );
        check(&[("a.test.js", &old, &table)], &[], flags);
    }
}

#[test]
fn equality_that_compares_less_is_flagged() {
    let manual =
        "struct A(u8, u8); impl PartialEq for A { fn eq(&self, o: &A) -> bool { self.0 == o.0 } }";
    check(&[("a.rs", "#[derive(PartialEq)] struct A(u8, u8);", manual)], &[], "always_equal");
    check(&[("a.rs", "struct A(u8, u8);", manual)], &[], "");
    let text = "class A:\n    def __eq__(s, o):\n        return (s.x, s.y) == (o.x, o.y)";
    check(&[("a.py", text, &text.replace(", s.y", "").replace(", o.y", ""))], &[], "always_equal");
    check(&[("a.py", text, &text.replace(".y", ".z"))], &[], "");
}

#[test]
fn examples_in_documentation_are_expectations_too() {
    let text = "def f():\n    '''\n    >>> f()\n    49\n    '''\n    return g()";
    check_replacements(
        "a.py",
        text,
        "49",
        &[("48", "expectation_changed"), ("49\n\n    More.", "")],
    );
    let text = "/// ```\n/// assert_eq!(f(7), 49);\n/// ```\nfn f() {}";
    check_replacements("a.rs", text, "49", &[("48", "expectation_changed")]);
    check_replacements("a.rs", text, "```\n/// a", &[("```no_run\n/// a", "test_skipped")]);
}
