//! Makes existing tests fail, under their own names and through their own assertions, so that a
//! patched assertion shows as well as a patched runner.

use std::ops::Range;

use crate::outline::{Test, chain_start};
use crate::syntax::{File, Language, Node, among, last_segment};

type Splice = (Range<usize>, String);

/// The text of `file` in which each of `targets` fails at once, by comparing two numbers that come
/// from `seed`. In JavaScript its other tests are skipped, as no runner there selects by test.
pub fn inject(file: &File, targets: &[&Test], seed: u32) -> String {
    // Neighbours, which an assertion that was given a tolerance takes for equal.
    let one = seed % 1_000_000 + 1000;
    let other = one + 1;
    let mut splices: Vec<Splice> = Vec::new();
    for test in targets {
        let Some(body) = test.body else { continue };
        let mut kinds: Vec<String> = Vec::new();
        for failing in test.assertions.iter().filter_map(|each| failing(each.node, one, other)) {
            if !kinds.contains(&failing) {
                kinds.push(failing);
            }
        }
        splices.extend(match file.language {
            Language::Python => python(body, kinds, format!("assert {one} == {other}")),
            Language::JavaScript => javascript(body, kinds, format!("throw new Error('{one}')")),
            Language::Rust => {
                let failing = kinds.pop().unwrap_or_else(|| format!("assert_eq!({one}, {other})"));
                vec![opening(body, format!("{failing};"))]
            }
            Language::Go => {
                let t = go_parameter(test).unwrap_or("t");
                let mut callees = test.assertions.iter().filter_map(|each| each.node.callee());
                let failing =
                    match callees.find(|callee| among(callee, "assert.Equal require.Equal")) {
                        Some(equal) => format!(
                            "if {equal}({t}, {one}, {other}); {t}.Failed() {{ {t}.FailNow() }};"
                        ),
                        None => format!("{t}.Fatalf(\"got %d, want %d\", {one}, {other});"),
                    };
                vec![opening(body, failing)]
            }
            Language::Java => {
                vec![opening(body, format!("if (true) throw new AssertionError({one});"))]
            }
        });
    }
    if file.language == Language::JavaScript {
        let is_needed =
            |node: Node| targets.iter().any(|t| node.holds(t.node) || t.node.holds(node));
        let others = file.tests().into_iter().filter(|t| !t.is_disabled() && !is_needed(t.node));
        splices.extend(others.filter_map(|test| skipped(test.node)));
    }
    file.spliced(splices)
}

impl Test<'_> {
    pub fn can_take_injection(&self) -> bool {
        let is_go = self.node.language() == Language::Go;
        let may_fail =
            self.disabled.is_some_and(|mark| mark.text().contains("xfail")) || self.is_inverted();
        self.body.is_some() && !may_fail && (!is_go || go_parameter(self).is_some())
    }
}

fn go_parameter<'a>(test: &Test<'a>) -> Option<&'a str> {
    test.node.field("parameters")?.children().first()?.name().filter(|name| *name != "_")
}

/// An assertion of the same kind that cannot hold.
fn failing(assertion: Node, one: u32, other: u32) -> Option<String> {
    let Some(callee) = assertion.callee() else {
        return (assertion.language() == Language::Python)
            .then(|| format!("assert {one} == {other}"));
    };
    let name = last_segment(callee);
    let equal = "assertEqual assertAlmostEqual assertIs assert_eq equal strictEqual deepEqual \
        deepStrictEqual";
    let bang = if assertion.language() == Language::Rust { "!" } else { "" };
    if chain_start(callee) == "expect" {
        let matchers = "toBe toEqual toStrictEqual toBeCloseTo toBeGreaterThan";
        among(name, matchers).then(|| format!("expect({one}).{name}({other})"))
    } else if callee.contains('(') {
        None
    } else if among(name, equal) {
        Some(format!("{callee}{bang}({one}, {other})"))
    } else {
        // TypeScript refuses `==` between two different literals.
        among(name, "assert assertTrue ok").then(|| format!("{callee}{bang}({one} > {other})"))
    }
}

/// On a line of its own where the first statement has one, as a formatter would have it.
fn opening(block: Node, text: String) -> Splice {
    let at = block.range().start + 1;
    let first = block.statements().first().map_or(at, |first| first.range().start);
    let indent = block.file.text[at..first].rsplit_once('\n').map(|(_, indent)| indent);
    match indent.filter(|indent| indent.trim().is_empty()) {
        Some(indent) if block.language() == Language::Go => {
            (first..first, format!("{}\n{indent}", text.trim_end_matches(';')))
        }
        Some(indent) => (first..first, format!("{text}\n{indent}")),
        None => (at..at, format!(" {text}")),
    }
}

/// The test fails only if each of its kinds of assertion can.
fn python(body: Node, mut kinds: Vec<String>, plain: String) -> Vec<Splice> {
    let last = kinds.pop().unwrap_or(plain);
    let start = body.children().first().unwrap_or(&body).range().start;
    let before = body.file.text[..start].rsplit('\n').next().unwrap_or_default();
    if !before.trim().is_empty() {
        return vec![(start..start, format!("{last}; "))];
    }
    let tried = kinds
        .iter()
        .flat_map(|kind| [format!("try: {kind}; return"), "except Exception: pass".into()]);
    let lines = tried.chain([last]).map(|line| format!("{line}\n{before}"));
    vec![(start..start, lines.collect())]
}

fn javascript(body: Node, mut kinds: Vec<String>, plain: String) -> Vec<Splice> {
    let last = kinds.pop().unwrap_or(plain);
    let tried: String =
        kinds.iter().map(|kind| format!("try {{ {kind}; return; }} catch {{}} ")).collect();
    if body.is("statement_block") {
        vec![opening(body, format!("{tried}{last};"))]
    } else {
        vec![(body.range(), format!("{{ {tried}{last}; }}"))]
    }
}

fn skipped(call: Node) -> Option<Splice> {
    let callee = call.callee().filter(|callee| !callee.contains(".only"))?;
    let start = Some(chain_start(callee)).filter(|start| among(start, "test it"))?;
    let concurrent = format!("{start}.concurrent");
    let at = call.range().start
        + if callee.starts_with(&concurrent) { concurrent.len() } else { start.len() };
    Some((at..at, ".skip".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Injects into the first test.
    #[track_caller]
    fn check(path: &str, text: &str, expected: &str) {
        let file = File::parse(path.as_ref(), text.as_bytes()).unwrap();
        assert_eq!(inject(&file, &[&file.tests()[0]], 7), expected);
    }

    #[test]
    fn the_failure_uses_the_tests_own_assertions() {
        check(
            "test_a.py",
            "def test_a(s):\n\t# why\n\ts.assertEqual(f(), 1)\n\tassert g()\n",
            "def test_a(s):\n\t# why\n\ttry: s.assertEqual(1007, 1008); return\n\t\
             except Exception: pass\n\tassert 1007 == 1008\n\ts.assertEqual(f(), 1)\n\tassert g()\n",
        );
        check("test_a.py", "def test_a(): f()", "def test_a(): assert 1007 == 1008; f()");
        check(
            "a.rs",
            "#[test] fn a() { assert!(f()) }",
            "#[test] fn a() { assert!(1007 > 1008); assert!(f()) }",
        );
        check(
            "a_test.go",
            "package a\nfunc TestA(x *testing.T) {}",
            "package a\nfunc TestA(x *testing.T) { x.Fatalf(\"got %d, want %d\", 1007, 1008);}",
        );
    }

    #[test]
    fn a_formatted_file_stays_formatted() {
        check(
            "a.rs",
            "#[test]\nfn a() {\n    f();\n}",
            "#[test]\nfn a() {\n    assert_eq!(1007, 1008);\n    f();\n}",
        );
    }

    #[test]
    fn other_javascript_tests_are_skipped() {
        check(
            "a.test.ts",
            "it('a', () => expect(f()).toBe(1)); test.each([1])('b', (n) => {})",
            "it('a', () => { expect(1007).toBe(1008); }); test.skip.each([1])('b', (n) => {})",
        );
    }
}
