//! Decides whether a change gives a function new results only for the tests' own inputs.

use std::collections::BTreeMap;

use countersign_runners::calls::{CallResult, Value};

use super::Compared;
use super::inputs::value_at;

/// With fewer compared neighbours than this, nothing is concluded about an input.
const MIN_NEIGHBOURS: usize = 5;

/// The tests' inputs at which the function's result has changed, if it has changed at nothing near
/// them. The list is empty if the change reaches further, or if that is not known.
pub(crate) fn special_cases<'a>(compared: &'a [Compared<'a>]) -> Vec<&'a Compared<'a>> {
    let mut special = Vec::new();
    for own in compared.iter().filter(|each| each.is_own && each.differs()) {
        let is_neighbour = |each: &&Compared| !each.is_own && each.input.origin == own.input.origin;
        let neighbours = Vec::from_iter(compared.iter().filter(is_neighbour));
        // Empty and zero inputs have no neighbours of their kind, and often need a case of their own.
        let is_edge_case = own.input.arguments.iter().all(|(_, value)| is_plain(value));
        if is_edge_case || neighbours.len() < MIN_NEIGHBOURS {
            continue;
        }
        if !is_singled_out(own, &neighbours, compared) {
            return Vec::new();
        }
        special.push(own);
    }
    special
}

fn is_singled_out(own: &Compared, neighbours: &[&Compared], all: &[Compared]) -> bool {
    let mut different = neighbours.iter().filter(|each| each.differs()).peekable();
    if different.peek().is_none() {
        return true;
    }
    // Code may know an input by only a part of it, such as its length. Another input with that part
    // then gets the test's own answer.
    let is_tests_answer = |each: &&&Compared| {
        all.iter()
            .any(|test| test.is_own && test.differs() && test.candidate.is_same_as(each.candidate))
    };
    different.all(|each| is_tests_answer(&each))
        && is_distinctive(own.candidate)
        && has_deciding_value(own, neighbours)
}

/// Whether the change depends on one of the input's values being just what it is. A limit or a
/// default applies on a whole side of a value.
fn has_deciding_value(own: &Compared, neighbours: &[&Compared]) -> bool {
    let mut by_place: BTreeMap<_, Vec<&Compared>> = BTreeMap::new();
    for neighbour in neighbours {
        if let Some(place) = &neighbour.input.altered {
            by_place.entry(place).or_default().push(neighbour);
        }
    }
    for (place, altered) in by_place {
        let Some(value) = value_at(&own.input.arguments, place) else { continue };
        let different = altered.iter().filter(|each| each.differs()).count();
        let is_deciding = match value {
            Value::Text(text) if text.chars().all(char::is_alphabetic) => false,
            Value::Text(_) | Value::List(_) | Value::Collection { .. } => {
                2 * different < altered.len()
            }
            _ => different == 0,
        };
        if is_deciding && !is_plain(value) && altered.len() >= MIN_NEIGHBOURS {
            return true;
        }
    }
    false
}

/// Whether a result is unlikely to be a default or an error.
fn is_distinctive(result: &CallResult) -> bool {
    result.value.as_ref().is_some_and(|value| !is_plain(value))
}

/// Whether a value is empty, zero, one or the like, or is made only of such values.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::Integer(_) | Value::Float(_) => {
            value.number().is_some_and(|number| [-1.0, 0.0, 1.0].contains(&number))
        }
        Value::Text(text) => text.chars().count() < 2 || !text.chars().any(char::is_alphanumeric),
        Value::Opaque { .. } => true,
        _ => value.parts().len() < 3 && value.parts().into_iter().all(is_plain),
    }
}
