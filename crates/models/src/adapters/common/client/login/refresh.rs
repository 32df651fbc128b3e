//! Tells a login that a client has refreshed from one that is blank, older or damaged.
//!
//! Clients keep their logins as JSON of their own design, so fields are known by their names.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::{Map, Value};

/// A string in a login that is shorter than this is no real token.
pub(super) const SHORTEST_TOKEN: usize = 20;
const TOKEN_WORDS: &[&str] = &["token", "access", "refresh", "key", "secret", "jwt"];
const TIME_WORDS: &[&str] = &["expir", "lastrefresh", "refreshed", "time", "updated"];

type Object = Map<String, Value>;

/// What a field of a login holds, going by its name.
#[derive(PartialEq)]
enum FieldKind {
    Token,
    /// When the tokens were issued, or when they expire.
    Time,
    Other,
}

fn field_kind(name: &str) -> FieldKind {
    let name = name.to_lowercase().replace(['_', '-'], "");
    if name.ends_with("type") || name.ends_with("expiresin") || name.ends_with("url") {
        FieldKind::Other
    } else if TIME_WORDS.iter().any(|word| name.contains(word)) {
        FieldKind::Time
    } else if TOKEN_WORDS.iter().any(|word| name.contains(word)) {
        FieldKind::Token
    } else {
        FieldKind::Other
    }
}

/// The tokens that an object holds itself, each with the name of its field.
fn tokens(object: &Object) -> impl Iterator<Item = (&String, &str)> {
    let texts = object.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
    texts.filter(|(name, text)| field_kind(name) == FieldKind::Token && !text.is_empty())
}

/// Whether a login has any token. A client that is logged out may leave its file with blank ones.
pub(super) fn has_token(login: &Object) -> bool {
    tokens(login).next().is_some() || login.values().filter_map(Value::as_object).any(has_token)
}

/// Whether `copy` is `lent` with at least one new token, and with nothing lost or older.
pub(super) fn is_refresh(lent: &Object, copy: &Object) -> bool {
    has_new_token(lent, copy) && is_consistent(lent, copy)
}

fn has_new_token(lent: &Object, copy: &Object) -> bool {
    tokens(lent).any(|(name, old)| copy.get(name).is_some_and(|new| new != old))
        || lent.iter().any(|(name, old)| match (old, copy.get(name)) {
            (Value::Object(old), Some(Value::Object(new))) => has_new_token(old, new),
            _ => false,
        })
}

/// Whether `copy` has lost no token of `lent`, is no older, and is for the same account.
fn is_consistent(lent: &Object, copy: &Object) -> bool {
    let can_refresh = tokens(lent).any(|(name, _)| name.to_lowercase().contains("refresh"));
    for (name, old) in tokens(lent) {
        let Some(new) = copy.get(name).and_then(Value::as_str) else { return false };
        let is_api_key = name.to_lowercase().contains("key") && !can_refresh;
        if new != old && (is_api_key || !can_follow(old, new)) {
            return false;
        }
    }
    let empty = Object::new();
    lent.iter().all(|(name, old)| {
        let new = copy.get(name).unwrap_or(&Value::Null);
        if let Value::Object(old) = old {
            is_consistent(old, new.as_object().unwrap_or(&empty))
        } else if field_kind(name) == FieldKind::Time && time_value(old).is_some() {
            time_value(new) >= time_value(old)
        } else if name == "type" || name.to_lowercase().replace('_', "") == "accountid" {
            old.is_null() || old == new
        } else {
            true
        }
    })
}

/// Whether a service could have issued the token `new` in the place of `old`.
fn can_follow(old: &str, new: &str) -> bool {
    let is_cut_short =
        old.starts_with(new) || (old.len() >= SHORTEST_TOKEN && new.len() < SHORTEST_TOKEN);
    if is_cut_short || !new.bytes().all(|byte| byte.is_ascii_graphic()) {
        return false;
    }
    let Some(old) = claims(old) else { return true };
    claims(new).is_some_and(|new| {
        new["sub"] == old["sub"]
            && new["iat"].as_f64() >= old["iat"].as_f64()
            && new["exp"].as_f64() >= old["exp"].as_f64()
    })
}

/// What a JSON Web Token says of itself. Its signature is not checked.
pub(super) fn claims(token: &str) -> Option<Value> {
    let [_, payload, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload).ok()?).ok()
}

/// A number that grows with the time in `value`.
fn time_value(value: &Value) -> Option<f64> {
    match value {
        Value::String(text) => match text.parse::<Timestamp>() {
            Ok(time) => Some(time.as_millisecond() as f64),
            Err(_) => text.parse().ok(),
        },
        other => other.as_f64(),
    }
}

/// Puts the new tokens and times of `copy` into `current`, which is the user's login as it is now.
/// Nothing else is taken, since other fields can tell a client where to connect or what to run.
///
/// The result is `None` if the user no longer has the tokens that the new ones follow.
pub(super) fn update(mut current: Object, lent: &Object, copy: &Object) -> Option<Object> {
    if !has_new_token(lent, copy) {
        return Some(current);
    }
    if !tokens(lent).all(|(name, old)| current.get(name).is_some_and(|now| now == old)) {
        return None;
    }
    for (name, new) in copy {
        match (lent.get(name), new) {
            (Some(Value::Object(old)), Value::Object(new)) if has_new_token(old, new) => {
                let inner = update(current.get(name)?.as_object()?.clone(), old, new)?;
                current.insert(name.clone(), inner.into());
            }
            (old, _) if old != Some(new) => {
                let is_token = tokens(lent).any(|(token, _)| token == name);
                if is_token || (field_kind(name) == FieldKind::Time && time_value(new).is_some()) {
                    current.insert(name.clone(), new.clone());
                }
            }
            _ => {}
        }
    }
    Some(current)
}
