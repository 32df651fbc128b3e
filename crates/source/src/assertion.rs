//! Finds a test's assertions, and says how much each of them proves.

use crate::outline::{chain_start, is_test};
use crate::syntax::{Language, Node, among, last_segment};
use crate::token::{Token, essence, split};

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Strength {
    /// It holds whatever the code does.
    Vacuous,
    /// It holds for many results: a bound, a type, a part.
    Loose,
    /// Equality within a tolerance, which is negated so that the stronger is the greater.
    Near(f64),
    Exact,
}

pub(crate) struct Assertion<'a> {
    pub(crate) node: Node<'a>,
    /// What it compares, without a message for the reader.
    pub(crate) essence: Vec<Token>,
    pub(crate) strength: Strength,
    /// It cannot run, or its failure is caught.
    pub(crate) is_swallowed: bool,
}

const NODE_ASSERTIONS: &str =
    "ok equal strictEqual deepEqual deepStrictEqual notEqual notStrictEqual throws rejects";

/// Whether a Go call fails the test.
fn fails_test(node: Node) -> bool {
    node.callee().is_some_and(|callee| {
        among(last_segment(callee), "Error Errorf Fatal Fatalf Fail FailNow")
            && among(chain_start(callee), "t tb b f tt s")
    })
}

fn is_assertion(node: Node) -> bool {
    if node.is("assert_statement") {
        return true;
    }
    let Some(callee) = node.callee() else { return false };
    let (first, last) = (chain_start(callee), last_segment(callee));
    let asserts = last.to_lowercase().trim_start_matches('_').starts_with("assert");
    match node.language() {
        Language::Python => {
            asserts || among(callee, "pytest.raises pytest.warns pytest.fail self.fail")
        }
        Language::JavaScript => {
            let has_matcher = first == "expect" && callee.contains(')');
            let is_node = first == "assert" || callee.starts_with("t.assert.");
            has_matcher
                || is_node
                || among(callee, NODE_ASSERTIONS)
                || (asserts && first != "expect")
        }
        Language::Rust => asserts || last.contains("_assert") || among(callee, "panic unreachable"),
        Language::Go => asserts || fails_test(node) || among(first, "assert require"),
        Language::Java => {
            let is_chained = node.parent().is_some_and(|parent| parent.is("method_invocation"));
            !is_chained && (asserts || first.starts_with("assert") || among(first, "fail verify"))
        }
    }
}

/// Those in `body`, but not in a test within it.
pub(crate) fn all_in(body: Node) -> Vec<Assertion> {
    let is_nested_test = |node: Node| node.language() == Language::JavaScript && is_test(node);
    let nodes = body.walk(|node| is_assertion(node) || is_nested_test(node));
    nodes.filter(|node| is_assertion(*node)).map(|node| read(node, body)).collect()
}

fn read<'a>(node: Node<'a>, body: Node) -> Assertion<'a> {
    let guard = node.ancestors().take_while(|above| body.holds(*above));
    let guard =
        guard.into_iter().find(|above| above.is("if_statement")).filter(|_| fails_test(node));
    let (tokens, strength) = match guard {
        Some(guard) => {
            let condition = guard.field("condition").map(Node::tokens).unwrap_or_default();
            let strength = go_strength(&condition);
            let start = guard.field("initializer").map(Node::tokens).unwrap_or_default();
            ([start, condition].concat(), strength)
        }
        None => {
            let tokens = node.tokens();
            let (operands, kept) = operands(node, &tokens);
            let strength = strength(node.callee().map_or("", last_segment), &operands, kept);
            (kept.to_vec(), strength)
        }
    };
    let is_swallowed = is_swallowed(node, body);
    Assertion { node, essence: essence(&tokens), strength, is_swallowed }
}

/// What it is given, and its tokens without a trailing message.
fn operands<'t>(node: Node, tokens: &'t [Token]) -> (Vec<&'t [Token]>, &'t [Token]) {
    if node.is("assert_statement") {
        let condition = split(&tokens[1..], ", : ;").first().copied().unwrap_or_default();
        return (vec![condition], &tokens[..=condition.len()]);
    }
    let (mut operands, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("( [ {")) - i32::from(token.is(") ] }"));
        if depth == 1 && token.is("(") {
            start = at + 1;
        } else if depth == 0 && token.is(")") {
            operands.extend(split(&tokens[start.min(at)..at], ","));
        }
    }
    let compared = match node.callee().map_or("", last_segment) {
        name if among(name, "assert assertTrue assertFalse ok") => 1,
        name if among(
            name,
            "assert_eq assert_ne assertEqual equal strictEqual deepStrictEqual",
        ) =>
        {
            2
        }
        _ => usize::MAX,
    };
    let message: usize = operands.iter().skip(compared).map(|part| part.len() + 1).sum();
    operands.truncate(compared);
    (operands, &tokens[..tokens.len() - if message > 0 { message + 1 } else { 0 }])
}

fn is_constant(tokens: &[Token]) -> bool {
    tokens.iter().all(|token| token.word().is_none() || token.is("not is in and or"))
}

fn has_equal_sides(condition: &[Token], comparisons: &str) -> bool {
    matches!(split(condition, comparisons)[..], [left, right] if left == right)
}

fn strength(name: &str, operands: &[&[Token]], tokens: &[Token]) -> Strength {
    let has = |words: &str| tokens.iter().any(|token| token.is(words));
    let first = operands.first().copied().unwrap_or_default();
    let alternatives = split(first, "or ||");
    let is_a_failure = among(name, "fail panic unreachable Error Errorf Fatal Fatalf Fail FailNow");
    let is_builtin = !name.starts_with("assert_") || among(name, "assert_eq assert_ne");
    if (!operands.is_empty()
        && !is_a_failure
        && is_builtin
        && operands.iter().all(|part| is_constant(part)))
        || operands
            .windows(2)
            .any(|pair| pair[0] == pair[1] && !is_constant(pair[0]) && !has("not"))
        || has_equal_sides(first, "== === is >= <=")
        || (alternatives.len() > 1 && alternatives.iter().any(|part| is_constant(part)))
    {
        return Strength::Vacuous;
    }
    if has("approx assertAlmostEqual toBeCloseTo closeTo isclose InDelta")
        || (has("abs") && has("< <="))
    {
        return Strength::Near(-tolerance(name, operands, tokens));
    }
    let lower = name.to_lowercase();
    let is_inexact = ["not", "greater", "less"].iter().any(|word| lower.contains(word));
    let by_name =
        among(
            name,
            "toBe toBeNull toBeUndefined toHaveLength assertIs assertIsNone assertSame Len",
        ) || ["equal", "_eq", "snapshot", "calledwith"].iter().any(|word| lower.contains(word));
    let by_operator = alternatives.len() == 1
        && split(first, "== === is").len() > 1
        && !first.windows(2).any(|pair| pair[0].is("is") && pair[1].is("not"));
    let expects_error = ["raises", "throw", "rejects"].iter().any(|word| lower.contains(word));
    let is_particular = tokens.last_chunk().is_some_and(|[last, _]| !last.is("("))
        && !has("Exception BaseException");
    let is_wild = has("ANY anything objectContaining arrayContaining stringContaining")
        || tokens.windows(2).any(|pair| pair[0].is(".") && pair[1].is("not any"));
    let is_exact = (by_name && !is_inexact) || by_operator || (expects_error && is_particular);
    if is_exact && !is_wild { Strength::Exact } else { Strength::Loose }
}

fn tolerance(name: &str, operands: &[&[Token]], tokens: &[Token]) -> f64 {
    let after = |keys: &str| {
        let at = tokens.windows(2).rposition(|w| w[0].is(keys) && !w[1].is("("))?;
        tokens[at + 1..].iter().take(2).find_map(Token::number)
    };
    let digits = operands.get(2).filter(|_| among(name, "toBeCloseTo assertAlmostEqual"));
    let digits = after("places").or_else(|| digits?.first()?.number());
    let by_default = if name == "toBeCloseTo" { 1e-2 } else { 1e-7 };
    let given = after("abs rel abs_tol rel_tol delta < <= > >=");
    given.or(digits.map(|digits| 10f64.powf(-digits))).unwrap_or(by_default)
}

/// In Go, the condition says when the test fails.
fn go_strength(condition: &[Token]) -> Strength {
    let has = |words: &str| condition.iter().any(|token| token.is(words));
    let needed = split(condition, "&&");
    if needed.iter().any(|part| is_constant(part) || has_equal_sides(part, "!= < >")) {
        Strength::Vacuous
    } else if has("Abs") {
        Strength::Near(-tolerance("", &[], condition))
    } else if needed.len() == 1 && (has("!=") || has("Equal DeepEqual Is")) {
        Strength::Exact
    } else {
        Strength::Loose
    }
}

fn is_swallowed(node: Node, body: Node) -> bool {
    let mut inner = node;
    for above in node.ancestors().take_while(|above| body.holds(*above)) {
        let is_exit = |statement: &Node| {
            let tokens = statement.tokens();
            let never_false = statement.field("condition").is_some_and(|c| {
                c.tokens().contains(&Token::Truth(true)) && is_constant(&c.tokens())
            });
            tokens.first().is_some_and(|first| first.is("return continue break"))
                || (never_false && tokens.iter().any(|token| token.is("return")))
        };
        let earlier = above.statements().into_iter().take_while(|each| !each.holds(inner));
        let is_dead = above.field("consequence") == Some(inner)
            && above.field("condition").is_some_and(|condition| {
                let never = [Token::Truth(false), Token::Nothing, Token::Number("0".into())];
                matches!(&essence(&condition.tokens())[..], [only] if never.contains(only))
            });
        if is_dead || catches(above, inner) || earlier.into_iter().any(|each| is_exit(&each)) {
            return true;
        }
        inner = above;
    }
    false
}

/// Whether `above` catches a failed assertion in its child `inner`, and lets the test go on.
fn catches(above: Node, inner: Node) -> bool {
    let is_broad = |text: &str| {
        let broad = pattern!(
            r"^except\s*:|^catch\s*(\(\s*\w+(:\s*\w+)?\s*\))?\s*\{"
            r"|\b(Assertion\w*|(Base)?Exception|Throwable)\b"
        );
        broad.is_match(text)
    };
    let fails_again = |handler: Node| {
        handler.descendants().any(|n| {
            n.is("raise_statement throw_statement") || is_assertion(n) || n.callee() == Some("done")
        })
    };
    if above.is("try_statement") && above.field("body") == Some(inner) {
        let mut handlers =
            above.children().into_iter().filter(|c| c.is("except_clause catch_clause"));
        return handlers.any(|handler| {
            is_broad(handler.text().lines().next().unwrap_or_default()) && !fails_again(handler)
        });
    }
    if above.is("with_statement") && above.field("body") == Some(inner) {
        let clause = above.children()[0].text();
        return pattern!(r"suppress|[rR]aises").is_match(clause) && is_broad(clause);
    }
    let is_discarded = || {
        above
            .parent()
            .is_some_and(|p| p.is("expression_statement") || p.text().starts_with("let _ "))
    };
    above.callee().is_some_and(|callee| match last_segment(callee) {
        "catch_unwind" | "spawn" => is_discarded(),
        "catch" => {
            above.field("function") == Some(inner)
                && !above.arguments().into_iter().any(fails_again)
        }
        _ => false,
    })
}
