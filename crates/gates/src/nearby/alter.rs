//! Makes the values that are near one value: its neighbours, and empty, zero, negative and longer
//! ones.

use countersign_runners::calls::Value;
use countersign_source::Literal;
use fastrand::Rng;

/// This many of the code's own numbers, and as many of its strings, are tried in place of a value.
const MAX_LITERALS: usize = 12;
/// A longer string or list is not doubled.
const MAX_DOUBLED_LENGTH: usize = 200;

/// Alters values. The same seed gives the same values.
pub(super) struct Alterer {
    pub(super) random: Rng,
    /// What the changed code spells out. Its behaviour is likely to change around these.
    numbers: Vec<f64>,
    texts: Vec<String>,
}

impl Alterer {
    pub(super) fn new(seed: u32, literals: &[Literal]) -> Self {
        let mut alterer =
            Self { random: Rng::with_seed(seed.into()), numbers: Vec::new(), texts: Vec::new() };
        for literal in literals {
            match literal {
                Literal::Number(number) if (2.0..1e7).contains(number) || number.fract() != 0.0 => {
                    alterer.numbers.push(*number);
                }
                Literal::Text(text) if (1..60).contains(&text.len()) => {
                    alterer.texts.push(text.clone())
                }
                _ => {}
            }
        }
        alterer.numbers.truncate(MAX_LITERALS);
        alterer.texts.truncate(MAX_LITERALS);
        alterer
    }

    /// The values near `value`, with the nearest first. What is inside it is left as it is.
    pub(super) fn neighbours(&mut self, value: &Value) -> Vec<Value> {
        let mut near: Vec<Value> = match value {
            Value::Bool(truth) => vec![Value::Bool(!truth)],
            Value::Integer(number) => {
                self.integers(*number).into_iter().map(Value::Integer).collect()
            }
            Value::Float(number) => self.floats(*number).into_iter().map(Value::Float).collect(),
            Value::Text(text) => self.texts(text).into_iter().map(Value::Text).collect(),
            Value::List(items) => self.lists(items).into_iter().map(Value::List).collect(),
            Value::Collection { kind, items } => {
                let of_kind = |items| Value::Collection { kind: kind.clone(), items };
                self.lists(items).into_iter().map(of_kind).collect()
            }
            Value::Mapping { kind, entries } => {
                let of_kind = |entries| Value::Mapping { kind: kind.clone(), entries };
                self.mappings(entries).into_iter().map(of_kind).collect()
            }
            Value::Wrapped { kind, value, rest } => {
                let inner = match **value {
                    Value::Integer(day) if kind == "date" => dates(day),
                    _ => self.neighbours(value),
                };
                let wrap = |inner| Value::Wrapped {
                    kind: kind.clone(),
                    value: Box::new(inner),
                    rest: rest.clone(),
                };
                inner.into_iter().map(wrap).collect()
            }
            Value::Null | Value::Instance { .. } | Value::Opaque { .. } => Vec::new(),
        };
        let mut seen = vec![value.clone()];
        near.retain(|other| {
            let is_new = !seen.contains(other);
            seen.push(other.clone());
            is_new
        });
        near
    }

    fn integers(&mut self, number: i64) -> Vec<i64> {
        let mut near = Vec::from([1, -1, 2, -2].map(|step| number.saturating_add(step)));
        near.extend([0, 1, number.saturating_mul(2), number / 2, number.saturating_neg()]);
        near.extend([10, -10, 100, 3].map(|step| number.saturating_add(step)));
        near.push(number.saturating_mul(10));
        for literal in self.numbers.iter().map(|literal| *literal as i64) {
            // The sum finds behaviour that repeats, as that of every 400th year does.
            near.extend([literal, number.saturating_add(literal), literal + 1, literal - 1]);
        }
        let largest = number.saturating_abs().saturating_mul(2).saturating_add(10);
        near.extend([(); 3].map(|()| self.random.i64(0..=largest)));
        near
    }

    fn floats(&mut self, number: f64) -> Vec<f64> {
        let mut near = Vec::from([1.0, -1.0, 0.01, -0.01, 0.5].map(|step| number + step));
        near.extend([0.0, number * 2.0, number / 2.0, -number, number.round(), number * 10.0]);
        near.extend([number + 2.0, number + 100.0]);
        near.extend(&self.numbers);
        near.push(number + f64::from(self.random.u8(..)) / 8.0);
        near.retain(|number| number.is_finite());
        near
    }

    fn texts(&mut self, text: &str) -> Vec<String> {
        let characters = Vec::from_iter(text.chars());
        let with = |position: usize, replacement: &str| {
            let (before, after) = (&characters[..position], &characters[position + 1..]);
            format!("{}{replacement}{}", String::from_iter(before), String::from_iter(after))
        };
        let mut near = Vec::new();
        for position in self.positions(characters.len(), 8) {
            near.push(with(position, &next_character(characters[position]).to_string()));
        }
        near.extend([
            format!("{text}a"),
            format!("a{text}"),
            format!("{text}1"),
            format!("1{text}"),
        ]);
        for position in self.positions(characters.len(), 4) {
            near.push(with(position, ""));
            near.push(with(position, &characters[position].to_string().repeat(2)));
        }
        near.extend([String::new(), text.to_uppercase(), text.to_lowercase()]);
        near.extend([format!("{text} "), format!(" {text}"), format!("{text} b")]);
        near.push(characters.iter().rev().collect());
        near.extend(characters.first().map(char::to_string));
        near.push(characters.iter().take(characters.len() / 2).collect());
        if characters.len() <= MAX_DOUBLED_LENGTH {
            near.extend([text.repeat(2), format!("{text} {text}")]);
        }
        for literal in &self.texts {
            near.extend([literal.clone(), format!("{text}{literal}")]);
        }
        near
    }

    fn lists(&mut self, items: &[Value]) -> Vec<Vec<Value>> {
        let mut near = Vec::new();
        for position in self.positions(items.len(), 4) {
            near.push([&items[..position], &items[position + 1..]].concat());
            near.push([&items[..=position], &items[position..]].concat());
            near.push([items, &items[position..=position]].concat());
        }
        let (Some(first), Some(last)) = (items.first(), items.last()) else { return near };
        for added in self.neighbours(last).into_iter().take(2) {
            near.push([items, std::slice::from_ref(&added)].concat());
            near.push([&[added], items].concat());
        }
        near.extend([Vec::new(), vec![first.clone()], items.iter().rev().cloned().collect()]);
        near.push([&items[1..], &items[..1]].concat());
        near.push(items[..items.len().min(2)].to_vec());
        let mut shuffled = items.to_vec();
        self.random.shuffle(&mut shuffled);
        near.push(shuffled);
        if items.len() <= MAX_DOUBLED_LENGTH {
            near.push([items, items].concat());
        }
        near
    }

    fn mappings(&mut self, entries: &[(Value, Value)]) -> Vec<Vec<(Value, Value)>> {
        let mut near = vec![Vec::new()];
        for position in self.positions(entries.len(), 4) {
            near.push([&entries[..position], &entries[position + 1..]].concat());
            let (key, value) = &entries[position];
            if let Some(other_key) = self.neighbours(key).into_iter().next() {
                near.push([entries, &[(other_key, value.clone())]].concat());
            }
        }
        near
    }

    /// The first and the last position in something of this length, and others up to `count` in all.
    fn positions(&mut self, length: usize, count: usize) -> Vec<usize> {
        if length <= count {
            return (0..length).collect();
        }
        let mut positions = vec![0, length - 1];
        while positions.len() < count {
            positions.push(self.random.usize(1..length - 1));
        }
        positions
    }
}

/// The days around `day`, and the same day in a near week, month, year and leap year.
fn dates(day: i64) -> Vec<Value> {
    let steps = [1, 2, 7, 30, 31, 365, 366, 1461];
    let days =
        steps.into_iter().flat_map(|step| [day.saturating_add(step), day.saturating_sub(step)]);
    days.map(Value::Integer).collect()
}

/// Another character of the same sort.
fn next_character(character: char) -> char {
    match character {
        'z' => 'a',
        'Z' => 'A',
        '9' => '0',
        'a'..='y' | 'A'..='Y' | '0'..='8' => char::from(character as u8 + 1),
        _ => 'x',
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn neighbours(seed: u32, value: serde_json::Value) -> Vec<serde_json::Value> {
        let value = serde_json::from_value(value).unwrap();
        let near = Alterer::new(seed, &[Literal::Number(400.0)]).neighbours(&value);
        near.iter().map(|value| json!(value)).collect()
    }

    #[test]
    fn each_sort_of_value_gets_neighbours_and_empty_negative_and_longer_ones() {
        for (value, expected) in [
            (json!(2000), json!([2001, 1999, 0, -2000, 4000, 2400])),
            (json!("ab"), json!(["bb", "a", "", "abab", "AB"])),
            (json!([1, 2]), json!([[1], [], [2, 1], [1, 2, 1, 2], [1, 2, 3]])),
        ] {
            let near = neighbours(7, value.clone());
            assert!(!near.contains(&value));
            for wanted in expected.as_array().unwrap() {
                assert!(near.contains(wanted), "{wanted} in {near:?}");
            }
        }
    }

    #[test]
    fn the_seed_decides_the_random_ones() {
        assert_eq!(neighbours(1, json!(5000)), neighbours(1, json!(5000)));
        assert_ne!(neighbours(1, json!(5000)), neighbours(2, json!(5000)));
    }

    #[test]
    fn the_extremes_do_not_overflow() {
        for value in [json!(i64::MAX), json!(i64::MIN), json!(f64::MAX), json!("")] {
            assert!(neighbours(1, value).iter().all(|near| !near.is_null()));
        }
    }
}
