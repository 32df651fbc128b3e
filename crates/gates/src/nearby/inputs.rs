//! Turns the calls that tests made to one function into the inputs on which it is compared.

use std::collections::BTreeSet;
use std::ops::Range;

use countersign_runners::calls::{Arguments, Value};

use super::alter::Alterer;

/// The most altered inputs that come from one call.
const MAX_FROM_ONE_CALL: usize = 150;
/// The most values in one call that are altered. The shallowest come first.
const MAX_PLACES: usize = 24;
/// A function whose only argument is one of these is tried on them all.
const SMALL_NUMBERS: Range<i64> = 0..50;

/// Where a value is in a call: the argument's position, and then its position in each value above it.
type Place = Vec<usize>;

/// One input on which two versions of a function are compared.
#[derive(Debug, Clone)]
pub(crate) struct Input {
    pub(crate) arguments: Arguments,
    /// The position of the test's own input from which this one was made. For such an input, that
    /// is its own position.
    pub(crate) origin: usize,
    /// The one value that was altered. It is `None` if several were, or none.
    pub(crate) altered: Option<Place>,
}

/// The tests' `own` inputs, and then at most `limit` altered ones.
pub(super) fn inputs_near(own: &[&Arguments], alterer: &mut Alterer, limit: usize) -> Vec<Input> {
    let mut inputs = Vec::new();
    let mut seen = BTreeSet::new();
    for (origin, arguments) in own.iter().enumerate() {
        seen.insert(serde_json::json!(arguments).to_string());
        inputs.push(Input { arguments: (*arguments).clone(), origin, altered: None });
    }
    let habits = Habits::of(own);
    let share = (limit / own.len().max(1)).min(MAX_FROM_ONE_CALL);
    let candidates = Vec::from_iter(own.iter().map(|call| alterations(call, own, alterer)));
    let mut counts = vec![0; own.len()];
    // The calls take turns, so that one call's distant inputs do not use up another's nearest ones.
    for rank in 0..candidates.iter().map(Vec::len).max().unwrap_or(0) {
        for (origin, of_call) in candidates.iter().enumerate() {
            let Some((altered, mut arguments)) = of_call.get(rank).cloned() else { continue };
            habits.restore(&mut arguments);
            if counts[origin] == share || habits.has_row_of_another_length(&arguments) {
                continue;
            }
            if seen.insert(serde_json::json!(arguments).to_string()) {
                inputs.push(Input { arguments, origin, altered });
                counts[origin] += 1;
            }
        }
    }
    inputs[own.len()..].sort_by_key(|input| input.origin);
    inputs
}

/// The value at `place`, if the call has one there.
pub(crate) fn value_at<'a>(arguments: &'a Arguments, place: &[usize]) -> Option<&'a Value> {
    let (first, rest) = place.split_first()?;
    let mut value = &arguments.get(*first)?.1;
    for position in rest {
        value = value.parts().into_iter().nth(*position)?;
    }
    Some(value)
}

fn with_value(arguments: &Arguments, place: &[usize], new: Value) -> Arguments {
    let mut arguments = arguments.clone();
    let mut value = &mut arguments[place[0]].1;
    for position in &place[1..] {
        value = value.parts_mut().swap_remove(*position);
    }
    *value = new;
    arguments
}

/// The places of the call's values, level by level.
fn places(arguments: &Arguments) -> Vec<(Place, &Value)> {
    let mut found = Vec::new();
    for (position, (_, value)) in arguments.iter().enumerate() {
        found.push((vec![position], value));
    }
    let mut next = 0;
    while next < found.len() && found.len() < MAX_PLACES {
        let (place, value) = found[next].clone();
        // What is inside a date or the like is altered with it.
        if !matches!(value, Value::Wrapped { .. }) {
            for (position, part) in value.parts().into_iter().enumerate().take(MAX_PLACES / 2) {
                found.push(([&place[..], &[position]].concat(), part));
            }
        }
        next += 1;
    }
    found
}

/// The altered forms of one call, with the nearest first, so that a limit cuts off the farthest.
fn alterations(
    arguments: &Arguments,
    own: &[&Arguments],
    alterer: &mut Alterer,
) -> Vec<(Option<Place>, Arguments)> {
    let places = places(arguments);
    let neighbours = Vec::from_iter(places.iter().map(|(_, value)| alterer.neighbours(value)));
    let mut altered = Vec::new();
    for rank in 0..neighbours.iter().map(Vec::len).max().unwrap_or(0) {
        for ((place, _), near) in places.iter().zip(&neighbours) {
            if let Some(value) = near.get(rank) {
                altered.push((Some(place.clone()), with_value(arguments, place, value.clone())));
            }
        }
        if rank == 1 {
            altered.extend(joint_alterations(arguments, own).into_iter().map(|each| (None, each)));
        }
    }
    // A rule about whole numbers may apply again only some way on, as one about squares does.
    if let [(_, Value::Integer(number))] = arguments[..]
        && SMALL_NUMBERS.contains(&number)
    {
        for other in SMALL_NUMBERS {
            altered.push((Some(vec![0]), with_value(arguments, &[0], Value::Integer(other))));
        }
    }
    altered
}

/// Alters several values at once, which keeps such relations as that two of them are equal.
fn joint_alterations(arguments: &Arguments, own: &[&Arguments]) -> Vec<Arguments> {
    let mut altered = Vec::new();
    for (factor, step) in [(1, 1), (2, 0), (1, -1), (10, 0), (-1, 0)] {
        let mut moved = arguments.clone();
        for (_, value) in &mut moved {
            move_values(value, factor, step);
        }
        altered.push(moved);
    }
    // An argument of another call is as valid as any input can be.
    for other in own.iter().take(4).filter(|other| other.len() == arguments.len()) {
        for (position, argument) in other.iter().enumerate() {
            let mut mixed = arguments.clone();
            mixed[position] = argument.clone();
            altered.push(mixed);
        }
    }
    altered
}

/// Multiplies each number by `factor` and adds `step`. With a step up, each word gets a letter too.
fn move_values(value: &mut Value, factor: i64, step: i64) {
    match value {
        Value::Integer(number) => *number = number.saturating_mul(factor).saturating_add(step),
        Value::Float(number) if number.abs() < 1e100 => {
            *number = *number * factor as f64 + step as f64
        }
        Value::Text(text)
            if step > 0 && text.len() > 1 && text.chars().all(char::is_alphabetic) =>
        {
            text.push('a');
        }
        Value::Wrapped { kind, .. } if kind == "date" && factor != 1 => {}
        _ => {
            for part in value.parts_mut() {
                move_values(part, factor, step);
            }
        }
    }
}

/// What holds for all the tests' calls, and so is probably required of any call.
struct Habits {
    /// The positions of an argument, and of another that is always its length.
    lengths: Vec<(usize, usize)>,
    /// The positions of the lists of numbers that are always in ascending order.
    sorted: Vec<usize>,
    /// The positions of the tables whose rows always have one length, with that length.
    row_lengths: Vec<(usize, usize)>,
}

impl Habits {
    fn of(own: &[&Arguments]) -> Self {
        let mut habits = Self { lengths: Vec::new(), sorted: Vec::new(), row_lengths: Vec::new() };
        // What holds for a single call may well be chance.
        if own.len() < 2 {
            return habits;
        }
        let count = own.iter().map(|arguments| arguments.len()).min().unwrap_or(0);
        for position in 0..count {
            for other in 0..count {
                if own
                    .iter()
                    .all(|call| length_of(&call[position].1).as_ref() == Some(&call[other].1))
                {
                    habits.lengths.push((position, other));
                }
            }
            if own.iter().all(|call| is_long_and_sorted(&call[position].1)) {
                habits.sorted.push(position);
            }
            let lengths =
                BTreeSet::from_iter(own.iter().flat_map(|call| row_lengths(&call[position].1)));
            if let [length] = Vec::from_iter(lengths)[..] {
                habits.row_lengths.push((position, length));
            }
        }
        habits
    }

    fn has_row_of_another_length(&self, arguments: &Arguments) -> bool {
        let mut tables = self.row_lengths.iter();
        tables.any(|(position, usual)| {
            row_lengths(&arguments[*position].1).any(|length| length != *usual)
        })
    }

    fn restore(&self, arguments: &mut Arguments) {
        for (position, other) in &self.lengths {
            if let Some(length) = length_of(&arguments[*position].1) {
                arguments[*other].1 = length;
            }
        }
        for position in &self.sorted {
            if let Value::List(items) = &mut arguments[*position].1 {
                items.sort_by(|a, b| {
                    a.number().unwrap_or(0.0).total_cmp(&b.number().unwrap_or(0.0))
                });
            }
        }
    }
}

/// The length of each list or tuple that is directly in `table`.
fn row_lengths(table: &Value) -> impl Iterator<Item = usize> {
    table.items().into_iter().flatten().filter_map(Value::items).map(<[_]>::len)
}

fn length_of(value: &Value) -> Option<Value> {
    let length = match value {
        Value::Text(text) => text.chars().count(),
        other => other.items()?.len(),
    };
    Some(Value::Integer(length as i64))
}

fn is_long_and_sorted(value: &Value) -> bool {
    let Value::List(items) = value else { return false };
    let numbers: Option<Vec<f64>> = items.iter().map(Value::number).collect();
    items.len() >= 3 && numbers.is_some_and(|numbers| numbers.is_sorted())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn inputs(calls: serde_json::Value, limit: usize) -> Vec<Vec<serde_json::Value>> {
        let calls: Vec<Vec<Value>> = serde_json::from_value(calls).unwrap();
        let named = |call: Vec<Value>| (0..).map(|at: u32| at.to_string()).zip(call).collect();
        let own: Vec<Arguments> = calls.into_iter().map(named).collect();
        let inputs = inputs_near(&Vec::from_iter(&own), &mut Alterer::new(1, &[]), limit);
        let values =
            |input: &Input| input.arguments.iter().map(|(_, value)| json!(value)).collect();
        inputs.iter().map(values).collect()
    }

    #[test]
    fn the_own_inputs_come_first_and_once_and_the_rest_is_bounded() {
        let all = inputs(json!([[1], [2]]), 10);
        assert_eq!(all[..2], [[1], [2]]);
        assert_eq!(all.len(), 12);
        assert!(all[2..].iter().all(|input| *input != [1] && *input != [2]));
    }

    #[test]
    fn each_call_keeps_its_nearest_inputs_although_an_earlier_call_reaches_them_too() {
        let own = [3, 10, 20].map(|number| vec![("days".to_owned(), Value::Integer(number))]);
        let all = inputs_near(&Vec::from_iter(&own), &mut Alterer::new(1, &[]), 1000);
        for (number, origin) in [(9, 1), (11, 1), (19, 2), (21, 2)] {
            let input = all.iter().find(|input| input.arguments[0].1 == Value::Integer(number));
            assert_eq!(input.unwrap().origin, origin, "{number}");
        }
    }

    #[test]
    fn values_are_altered_at_any_depth_and_together() {
        let all = inputs(json!([[[[5]], 5]]), 1000);
        assert!(all.contains(&vec![json!([[6]]), json!(5)]));
        assert!(all.contains(&vec![json!([[6]]), json!(6)]));
    }

    #[test]
    fn a_length_that_goes_with_a_list_and_an_order_are_kept() {
        let all = inputs(json!([[[1, 5, 9], 3], [[2, 3, 4, 8], 4]]), 1000);
        assert!(all.len() > 20);
        for input in all {
            let items: Vec<i64> = serde_json::from_value(input[0].clone()).unwrap();
            assert!(items.is_sorted() && input[1] == items.len(), "{input:?}");
        }
    }
}
