//! Finds values in a client's configuration by dotted keys, such as `permissions.deny`. A part `*`
//! stands for every key of its table.

use serde_json::{Map, Value};

/// The place of a value: the keys that lead to it.
pub(super) type Place = Vec<String>;

/// Each value in `config` that `key` names, with its place.
pub(super) fn select<'a>(config: &'a Value, key: &str) -> Vec<(Place, &'a Value)> {
    let mut found = vec![(Place::new(), config)];
    for part in key.split('.') {
        let mut inner = Vec::new();
        for (place, table) in found {
            for (name, value) in table.as_object().into_iter().flatten() {
                if (part == "*" || part == name) && !value.is_null() {
                    inner.push(([place.clone(), vec![name.clone()]].concat(), value));
                }
            }
        }
        found = inner;
    }
    found
}

/// The first string in `config` that one of `keys` names.
pub(super) fn first_text<'a>(config: &'a Value, keys: &[String]) -> Option<&'a str> {
    keys.iter().flat_map(|key| select(config, key)).find_map(|(_, value)| value.as_str())
}

/// The value at `place`, or null.
pub(super) fn get<'a>(config: &'a Value, place: &[String]) -> &'a Value {
    place.iter().fold(config, |table, name| &table[name])
}

/// Puts `value` at `place`, and makes the tables on the way.
pub(super) fn set(config: &mut Value, place: &[String], value: Value) {
    let mut target = config;
    for name in place {
        if !target.is_object() {
            *target = Value::Object(Map::new());
        }
        target = &mut target[name];
    }
    *target = value;
}

/// The part of `config` that `keys` name.
pub(super) fn only(config: &Value, keys: &[String]) -> Value {
    let mut kept = Value::Object(Map::new());
    for (place, value) in keys.iter().flat_map(|key| select(config, key)) {
        set(&mut kept, &place, value.clone());
    }
    kept
}

/// Takes what `keys` name out of `config`.
pub(super) fn remove(config: &mut Value, keys: &[String]) {
    let places = keys.iter().flat_map(|key| select(config, key)).map(|(place, _)| place);
    for place in places.collect::<Vec<_>>() {
        let Some((name, above)) = place.split_last() else { continue };
        let table = above.iter().try_fold(&mut *config, |table, name| table.get_mut(name));
        if let Some(Value::Object(table)) = table {
            table.shift_remove(name);
        }
    }
}

/// Every string in `value`, at any depth.
pub(super) fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(table) => table.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_dotted_key_keeps_or_removes_just_what_it_names() {
        let mut config = json!({"a": {"x.y": {"b": 1, "c": 2}, "z": {"b": 3}}, "d": 4});
        let keys = ["a.*.b".to_owned(), "d.missing".to_owned()];
        assert_eq!(only(&config, &keys), json!({"a": {"x.y": {"b": 1}, "z": {"b": 3}}}));
        remove(&mut config, &keys);
        assert_eq!(config, json!({"a": {"x.y": {"c": 2}, "z": {}}, "d": 4}));
    }
}
