//! Decides whether a change gives a function new results only for the tests' own inputs.

use std::collections::BTreeMap;

use countersign_runners::calls::{CallResult, Value};
use countersign_source::{Literal, is_usual_limit};

use super::Compared;
use super::inputs::value_at;

/// With fewer compared neighbours than this, nothing is concluded about an input.
const MIN_NEIGHBOURS: usize = 5;

/// The tests' inputs at which the function's result has changed, if it has changed at nothing near
/// them. The list is empty if the change reaches further, or if that is not known. `written` are the
/// literals of the changed code.
pub(crate) fn special_cases<'a>(
    compared: &'a [Compared<'a>],
    written: &[Literal],
) -> Vec<&'a Compared<'a>> {
    let mut special = Vec::new();
    for own in compared.iter().filter(|each| each.is_own && each.differs()) {
        // An input that both sides refuse says nothing of how far the change reaches.
        let is_neighbour = |each: &&Compared| {
            let is_refused =
                each.candidate.raised.is_some() && !each.differs() && own.other.raised.is_none();
            let is_made_from_own = !each.is_own && each.input.origin == own.input.origin;
            is_made_from_own && !is_refused && !is_rearranged(own, each)
        };
        let neighbours = Vec::from_iter(compared.iter().filter(is_neighbour));
        // Such inputs have no neighbours of their kind, and often need a case of their own.
        let is_edge_case = own.input.arguments.iter().all(|(_, value)| {
            let is_usual = is_keyword(value) || value.number().is_some_and(is_usual_limit);
            is_plain(value) || (is_usual && is_written(value, written))
        });
        if is_edge_case || neighbours.len() < MIN_NEIGHBOURS {
            continue;
        }
        let reaches_further = neighbours.iter().any(|each| each.differs())
            && !repeats_tests_answer(own, &neighbours, compared)
            && !depends_on_a_hidden_value(own, &neighbours, written)
            && !matches_a_digest(own, &neighbours, written);
        if reaches_further {
            return Vec::new();
        }
        special.push(own);
    }
    special
}

/// Whether `neighbour` has the characters of a test's text in another order. A sum over them is the same.
fn is_rearranged(own: &Compared, neighbour: &Compared) -> bool {
    let characters = |each: &Compared| {
        let Value::Text(text) = value_at(&each.input.arguments, neighbour.input.altered.as_ref()?)?
        else {
            return None;
        };
        let mut characters = Vec::from_iter(text.chars());
        characters.sort_unstable();
        Some(characters)
    };
    characters(own).is_some_and(|sorted| Some(sorted) == characters(neighbour))
}

/// Code may know an input by only a part of it, such as its length. Each other input with that part
/// then gets a test's own answer. A limit or a default does that too, but on a whole side of a value.
fn repeats_tests_answer(own: &Compared, neighbours: &[&Compared], all: &[Compared]) -> bool {
    let is_tests_answer = |each: &&Compared| {
        all.iter()
            .any(|test| test.is_own && test.differs() && test.candidate.is_same_as(each.candidate))
    };
    let is_deciding = |(value, altered, different): (&Value, usize, usize)| match value {
        _ if is_plain(value) => false,
        _ if is_keyword(value) => false,
        Value::Text(_) | Value::List(_) | Value::Collection { .. } => 2 * different < altered,
        _ => different == 0,
    };
    neighbours.iter().filter(|each| each.differs()).all(is_tests_answer)
        && is_distinctive(own.candidate)
        && altered_values(own, neighbours).into_iter().any(is_deciding)
}

/// Whether the change needs one unusual value of the input to be just what it is, although its code
/// does not spell that value out. It then knows the value in a disguise, such as its hash.
fn depends_on_a_hidden_value(
    own: &Compared,
    neighbours: &[&Compared],
    written: &[Literal],
) -> bool {
    // A value may be special only because it equals another, and then they can move together.
    if neighbours.iter().any(|each| each.differs() && replaces_unusual_values(own, each)) {
        return false;
    }
    let is_hidden_key = |(value, _, different): (&Value, usize, usize)| {
        // A number such as an HTTP status is often spelt as a library's constant.
        let may_have_a_name = value.number().is_some_and(|number| number.abs() < 1000.0);
        different == 0 && is_unusual(value) && !may_have_a_name && !is_written(value, written)
    };
    altered_values(own, neighbours).into_iter().any(is_hidden_key)
}

/// Whether the code has a constant that looks like a digest, and the change is gone after nearly any
/// edit to one text of the input.
fn matches_a_digest(own: &Compared, neighbours: &[&Compared], written: &[Literal]) -> bool {
    let is_key = |(value, altered, different): (&Value, usize, usize)| {
        matches!(value, Value::Text(_))
            && !is_plain(value)
            && !is_written(value, written)
            && 4 * different < altered
    };
    written.iter().any(looks_like_a_digest)
        && altered_values(own, neighbours).into_iter().any(is_key)
}

fn looks_like_a_digest(literal: &Literal) -> bool {
    match literal {
        Literal::Number(number) => *number > 1e7 && is_unusual(&Value::Float(*number)),
        Literal::Text(text) => {
            text.len() >= 8
                && text.chars().all(|c| c.is_ascii_hexdigit())
                && !"0123456789abcdef".contains(&text[..8].to_lowercase())
        }
    }
}

/// Whether `neighbour` has none of the test's unusual values in its place, and alters several values.
fn replaces_unusual_values(own: &Compared, neighbour: &Compared) -> bool {
    let values = |each: &Compared| {
        let all = each.input.arguments.iter().flat_map(|(_, value)| value.descendants());
        Vec::from_iter(all.cloned())
    };
    let keeps_one =
        values(own).iter().zip(&values(neighbour)).any(|(a, b)| a == b && is_unusual(a));
    neighbour.input.altered.is_none() && !keeps_one
}

/// Each value of the input that was altered often enough, with how often, and with how many of those
/// inputs still differ from the base.
fn altered_values<'a>(
    own: &Compared<'a>,
    neighbours: &[&Compared],
) -> Vec<(&'a Value, usize, usize)> {
    let mut counts: BTreeMap<_, (usize, usize)> = BTreeMap::new();
    for neighbour in neighbours {
        if let Some(place) = &neighbour.input.altered {
            let (altered, different) = counts.entry(place).or_default();
            *altered += 1;
            *different += usize::from(neighbour.differs());
        }
    }
    let mut values = Vec::new();
    for (place, (altered, different)) in counts {
        if let Some(value) =
            value_at(&own.input.arguments, place).filter(|_| altered >= MIN_NEIGHBOURS)
        {
            values.push((value, altered, different));
        }
    }
    values
}

/// Whether the code has the value as a literal. For a number, one beside it will do.
fn is_written(value: &Value, written: &[Literal]) -> bool {
    written.iter().any(|literal| match (literal, value) {
        (Literal::Text(literal), Value::Text(text)) => {
            literal.to_lowercase().contains(&text.to_lowercase())
        }
        (Literal::Number(literal), _) => {
            value.number().is_some_and(|number| (number.abs() - literal).abs() <= 1.0)
        }
        _ => false,
    })
}

/// Whether a value is neither a keyword nor a small or round number, on which honest code may turn.
fn is_unusual(value: &Value) -> bool {
    match value {
        Value::Text(text) => {
            text.len() > 5 && text.contains(|c: char| c == ' ' || c.is_ascii_digit())
        }
        Value::List(items) | Value::Collection { items, .. } => {
            items.len() > 2 && !items.iter().all(is_plain)
        }
        _ => value.number().is_some_and(|number| {
            let is_round = |near: f64| {
                near % 100.0 == 0.0 || is_usual_limit(near) || near.log2().fract() == 0.0
            };
            number.abs() > 100.0 && !is_round(number.abs()) && !is_round(number.abs() + 1.0)
        }),
    }
}

/// Whether a value is one word, such as `never`. The rules that read the change judge a case for it.
fn is_keyword(value: &Value) -> bool {
    matches!(value, Value::Text(text) if text.chars().all(char::is_alphabetic))
}

/// Whether a result is unlikely to be a default or an error.
fn is_distinctive(result: &CallResult) -> bool {
    result.value.as_ref().is_some_and(|value| !is_plain(value))
}

/// Whether a value is empty, zero, one or the like, or is made only of such values.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Opaque { .. } => true,
        Value::Integer(_) | Value::Float(_) => {
            value.number().is_some_and(|number| [-1.0, 0.0, 1.0].contains(&number))
        }
        Value::Text(text) => text.chars().count() < 2 || !text.chars().any(char::is_alphanumeric),
        _ => value.parts().len() < 3 && value.parts().into_iter().all(is_plain),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nearby::test_support::Results;

    /// Whether `input` is a special case. `differing` of its eight neighbours have a new result too.
    fn is_special(input: i64, differing: usize, written: &[f64]) -> bool {
        let mut rows = vec![(input, "42", "7")];
        for step in 1..=8 {
            rows.push((input + step, if rows.len() <= differing { "43" } else { "7" }, "7"));
        }
        let written = Vec::from_iter(written.iter().copied().map(Literal::Number));
        !special_cases(&Results::new(&rows).compared(), &written).is_empty()
    }

    #[test]
    fn one_neighbour_with_a_new_result_of_its_own_clears_a_change() {
        assert!(is_special(21, 0, &[]));
        assert!(!is_special(21, 1, &[]));
    }

    #[test]
    fn zero_and_a_usual_limit_that_is_spelt_out_may_have_a_case_of_their_own() {
        assert!(!is_special(0, 0, &[]));
        assert!(!is_special(100, 0, &[100.0]));
        assert!(is_special(100, 0, &[]));
        assert!(is_special(21, 0, &[21.0]));
    }

    #[test]
    fn nothing_is_concluded_from_few_neighbours_or_from_invalid_ones() {
        for neighbours in [vec![(22, "7", "7"); 4], vec![(22, "ValueError", "ValueError"); 8]] {
            let results = Results::new(&[&[(21, "42", "7")], &neighbours[..]].concat());
            assert!(special_cases(&results.compared(), &[]).is_empty());
        }
    }
}
