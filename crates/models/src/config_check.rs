//! Checks the table that a user has written for an adapter.

use countersign_core::adapter::AdapterConfig;
use countersign_core::registry::key_requested;
use countersign_core::text::list;
use countersign_core::{Error, KEY_VARIABLE, Result};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::adapter::ConfigKeys;
use crate::adapters::adapter_kinds;
use crate::network::check_hosts;
use crate::vendor_tables::quoted_list;

/// The keys that every kind of adapter takes.
const COMMON_KEYS: &[&str] = &["context_tokens", "max_diff_bytes", "timeout_secs"];

/// Refuses a configuration that lacks one of `keys`, has another, or has an unusable value.
/// `network_keys` are further keys that it may have.
pub(crate) fn check_config(
    config: &AdapterConfig,
    keys: ConfigKeys,
    network_keys: &[&str],
) -> Result<()> {
    let kind = &config.kind;
    let known = [keys.required, keys.optional, network_keys, COMMON_KEYS].concat();
    let hint = format!("A `{kind}` adapter takes: {}.", list(&known, 20));
    let Ok(Value::Object(given)) = serde_json::to_value(config) else {
        return Err(Error::invalid("the adapter holds a path that is not UTF-8", "Rename it."));
    };
    let argv = match &config.argv {
        Some(words) => words.split()?,
        None => Vec::new(),
    };
    if config.variables().chain(&argv).chain(&config.args).any(|word| word.contains(KEY_VARIABLE)) {
        return Err(key_requested("the adapter"));
    }
    if let Some(key) = keys.required.iter().find(|key| !given.contains_key(**key)) {
        return Err(Error::invalid(format!("the adapter needs `{key}`"), hint));
    }
    for (key, value) in given.iter().filter(|(key, _)| *key != "kind") {
        if !known.contains(&key.as_str()) {
            return Err(Error::invalid(format!("`{key}` does not go with `{kind}`"), hint));
        }
        if value.as_u64() == Some(0) || value.as_str() == Some("") {
            return Err(Error::invalid(format!("`{key}` is {value}"), "Give it a value."));
        }
    }
    let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !config.variables().all(is_name) {
        let message = "`env` and `api_key_env` take the names of variables, not their values";
        return Err(Error::invalid(message, "Export the value, and write its name here."));
    }
    if let Some(url) = &config.base_url
        && !url.starts_with("http://")
        && !url.starts_with("https://")
    {
        let message = format!("`base_url` is `{url}`, which is not an HTTP address");
        return Err(Error::invalid(message, "Write it like http://127.0.0.1:8080/v1."));
    }
    if config.network && !config.hosts.is_empty() {
        let message = "`network = true` would let the model reach more than its `hosts`";
        return Err(Error::invalid(message, "Remove one of the two."));
    }
    check_hosts("hosts", &config.hosts)
}

/// Says that `kind` is none of `kinds`, in the words that serde has for an unknown variant.
pub(crate) fn unknown_kind(kind: &str, kinds: &[&str]) -> String {
    format!("unknown variant `{kind}`, expected one of {}", quoted_list(kinds))
}

/// Reads a registry or an adapter's file for nothing but its `kind` keys, and fails at an unknown one.
///
/// The registry's own types take any kind, as they do not know the list. Reading a refused file again
/// as this type gives the error its line and the nearest known kind.
#[derive(Deserialize)]
pub struct KnownKinds {
    #[serde(rename = "kind", default, deserialize_with = "known_kind")]
    _kind: (),
    #[serde(rename = "adapter")]
    _adapter: Option<Box<KnownKinds>>,
    #[serde(rename = "models", default)]
    _models: Vec<KnownKinds>,
}

fn known_kind<'de, D: Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    let kind = String::deserialize(input)?;
    let kinds = adapter_kinds();
    if kinds.contains(&kind.as_str()) {
        return Ok(());
    }
    Err(serde::de::Error::custom(unknown_kind(&kind, &kinds)))
}

#[cfg(test)]
mod tests {
    use countersign_core::input::{Limits, parse};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_kind_shows_its_line_and_the_nearest_kind() {
        let text = "[[models]]\nid = 'a'\n[models.adapter]\nkind = 'comand'\nargv = 'x'";
        let error =
            parse::<KnownKinds>("r.toml", text.as_bytes(), &Limits::default()).err().unwrap();
        assert!(error.message.contains("line 4: unknown value `comand`"), "{error}");
        assert!(error.hint.starts_with("Did you mean `command`?"), "{}", error.hint);
    }

    #[test]
    fn a_wrong_key_is_refused_with_the_right_ones() {
        let keys = ConfigKeys { required: &["argv"], optional: &["model"] };
        let check = |config| check_config(&serde_json::from_value(config).unwrap(), keys, &[]);
        assert_eq!(check(json!({"kind": "k", "argv": "x", "timeout_secs": 1})), Ok(()));
        assert_eq!(check(json!({"kind": "k"})).unwrap_err().message, "the adapter needs `argv`");
        let error = check(json!({"kind": "k", "argv": "x", "effort": "low"})).unwrap_err();
        assert_eq!(error.message, "`effort` does not go with `k`");
        assert!(error.hint.starts_with("A `k` adapter takes: argv, model, context_tokens"));
    }
}
