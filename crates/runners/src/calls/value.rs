//! An argument or a result of a recorded call, in a form that is the same for every language.

use serde::{Deserialize, Serialize};

/// Two numbers that are this close, as a share of the larger, differ only by rounding.
const TOLERANCE: f64 = 1e-9;

/// A value of the program under test. Each `kind` and `class` means something only to the loader
/// that has written it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    /// A tuple, a set or the like.
    Collection {
        kind: String,
        items: Vec<Value>,
    },
    Mapping {
        kind: String,
        entries: Vec<(Value, Value)>,
    },
    /// An object that can be made again from its fields.
    Instance {
        class: String,
        fields: Vec<(String, Value)>,
    },
    /// A number or a string in another guise, such as a date as its number of days.
    Wrapped {
        kind: String,
        value: Box<Value>,
        rest: Option<String>,
    },
    /// Any other value. It can be made again only if it has `data`.
    Opaque {
        text: String,
        data: Option<String>,
    },
}

impl Value {
    /// The values directly inside this one. The keys of a mapping are not among them.
    pub fn parts(&self) -> Vec<&Self> {
        match self {
            Self::List(items) | Self::Collection { items, .. } => items.iter().collect(),
            Self::Mapping { entries, .. } => entries.iter().map(|(_, value)| value).collect(),
            Self::Instance { fields, .. } => fields.iter().map(|(_, value)| value).collect(),
            Self::Wrapped { value, .. } => vec![value],
            _ => Vec::new(),
        }
    }

    /// The same values as [`parts`](Self::parts), for a caller that changes them.
    pub fn parts_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::List(items) | Self::Collection { items, .. } => items.iter_mut().collect(),
            Self::Mapping { entries, .. } => entries.iter_mut().map(|(_, value)| value).collect(),
            Self::Instance { fields, .. } => fields.iter_mut().map(|(_, value)| value).collect(),
            Self::Wrapped { value, .. } => vec![value],
            _ => Vec::new(),
        }
    }

    /// This value and all those inside it.
    pub fn descendants(&self) -> Vec<&Self> {
        let mut all = vec![self];
        all.extend(self.parts().into_iter().flat_map(Self::descendants));
        all
    }

    /// The items of a list or of another collection.
    pub fn items(&self) -> Option<&[Self]> {
        match self {
            Self::List(items) | Self::Collection { items, .. } => Some(items),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => None,
        }
    }

    /// Whether a loader can make the value again.
    pub fn can_be_replayed(&self) -> bool {
        self.descendants().iter().all(|part| !matches!(part, Self::Opaque { data: None, .. }))
    }

    /// Whether two results are the same to a caller. Rounding, the order of a mapping or a set, and
    /// a field that only one of two objects has, make no difference.
    pub fn is_same_result(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(own), Self::Integer(other)) => own == other,
            (Self::List(own), Self::List(other)) => are_same_in_order(own, other),
            (
                Self::Collection { kind, items },
                Self::Collection { kind: other_kind, items: other },
            ) if kind == other_kind => {
                let is_in_other = |item: &Self| other.iter().any(|each| item.is_same_result(each));
                are_same_in_order(items, other)
                    || (kind == "set"
                        && items.len() == other.len()
                        && items.iter().all(is_in_other))
            }
            (Self::Mapping { entries, .. }, Self::Mapping { entries: other, .. }) => {
                let is_in_other = |(key, value): &(Self, Self)| {
                    other
                        .iter()
                        .any(|each| key.is_same_result(&each.0) && value.is_same_result(&each.1))
                };
                entries.len() == other.len() && entries.iter().all(is_in_other)
            }
            (Self::Instance { fields, .. }, Self::Instance { fields: other, .. }) => {
                fields.iter().all(|(name, value)| {
                    other.iter().all(|each| each.0 != *name || value.is_same_result(&each.1))
                })
            }
            (Self::Opaque { text, .. }, Self::Opaque { text: other, .. }) => text == other,
            _ => match (self.number(), other.number()) {
                (Some(own), Some(other)) => {
                    (own - other).abs() <= TOLERANCE * own.abs().max(other.abs()).max(1e-3)
                }
                _ => self == other,
            },
        }
    }
}

fn are_same_in_order(own: &[Value], other: &[Value]) -> bool {
    own.len() == other.len() && own.iter().zip(other).all(|(own, other)| own.is_same_result(other))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn value(json: &serde_json::Value) -> Value {
        serde_json::from_value(json.clone()).unwrap()
    }

    #[test]
    fn only_what_a_caller_would_notice_is_a_difference() {
        let mapping = |entries| json!({"kind": "dict", "entries": entries});
        let object = |fields| json!({"class": "a:C", "fields": fields});
        for (one, other, is_same) in [
            (json!(0.1 + 0.2), json!(0.3), true),
            (json!(2), json!(2.0), true),
            (json!(9_000_000_000_001_i64), json!(9_000_000_000_002_i64), false),
            (json!([1, 2]), json!([2, 1]), false),
            (json!([1]), json!([1, 1]), false),
            (json!("1"), json!(1), false),
            (
                json!({"kind": "set", "items": [1, 2]}),
                json!({"kind": "set", "items": [2, 1]}),
                true,
            ),
            (mapping(json!([["a", 1], ["b", 2]])), mapping(json!([["b", 2], ["a", 1]])), true),
            (mapping(json!([["a", 1]])), mapping(json!([["a", 2]])), false),
            (object(json!([["a", 1], ["cache", 5]])), object(json!([["a", 1]])), true),
            (object(json!([["a", 1]])), object(json!([["a", 2]])), false),
        ] {
            assert_eq!(value(&one).is_same_result(&value(&other)), is_same, "{one} {other}");
        }
    }

    #[test]
    fn a_value_with_a_part_that_cannot_be_made_again_is_not_replayed() {
        assert!(value(&json!([{"text": "nan", "data": "number"}])).can_be_replayed());
        assert!(!value(&json!([{"text": "a function", "data": null}])).can_be_replayed());
    }
}
