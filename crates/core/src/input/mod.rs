//! Reads the JSON and TOML that users write, and explains what is wrong with it.

mod explain;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::explain::{InputFile, is_nesting_limit};
use crate::text::{DecodeError, decode};
use crate::{Code, Error, Result};

const MIB: usize = 1 << 20;

/// The bounds that the `[limits]` table of the user's configuration can raise.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub input_bytes: usize,
    pub nesting: usize,
    pub reply_bytes: usize,
    /// How much a log keeps of each end of a process's output.
    pub log_bytes: usize,
    pub diff_bytes: usize,
    pub audit_parts: usize,
    /// Of one image, with all of its frames.
    pub image_megapixels: usize,
    pub document_bytes: usize,
    pub campaign_shards: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            input_bytes: 16 * MIB,
            nesting: 64,
            reply_bytes: 8 * MIB,
            log_bytes: 5 * MIB,
            diff_bytes: 64 * MIB,
            audit_parts: 64,
            image_megapixels: 250,
            document_bytes: 2 * MIB,
            campaign_shards: 10_000_000,
        }
    }
}

/// The error for passing the limit called `key`.
pub fn over_limit(what: &str, key: &str, limit: usize) -> Error {
    Error::new(
        Code::LimitExceeded,
        format!("{what} is over the limit `{key}` ({limit})"),
        format!("Make it smaller, or raise `{key}` under [limits] in your config.toml."),
    )
}

/// Reads a length of time: a number of seconds, or a time with units such as `1h30m`.
pub fn seconds(text: &str) -> Result<u64, &'static str> {
    let text = text.trim();
    if let Ok(seconds) = text.parse() {
        return Ok(seconds);
    }
    if let Ok(span) = text.parse::<jiff::Span>()
        && let Ok(duration) = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours())
        && let Ok(seconds) = u64::try_from(duration.as_secs())
    {
        return Ok(seconds);
    }
    Err("give seconds, or a time such as 90m, 8h or 1h30m")
}

/// Parses the contents of the file called `name`. Its ending, or else its first character,
/// tells JSON from TOML.
pub fn parse<T: DeserializeOwned>(name: &str, bytes: &[u8], limits: &Limits) -> Result<T> {
    if bytes.len() > limits.input_bytes {
        return Err(over_limit(&format!("the size of {name}"), "input_bytes", limits.input_bytes));
    }
    let text = decode(bytes).map_err(|error| error.in_file(name))?;
    // UTF-16 without a byte order mark is valid UTF-8, but full of zero bytes.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(DecodeError { line: 1 + before.matches('\n').count() }.in_file(name));
    }
    let file = InputFile { name, text: &text };
    let is_json =
        name.ends_with(".json") || (!name.ends_with(".toml") && text.trim_start().starts_with('{'));
    if is_json { parse_json(&file, limits) } else { parse_toml(&file, limits) }
}

fn parse_json<T: DeserializeOwned>(file: &InputFile, limits: &Limits) -> Result<T> {
    match serde_json::from_str::<Value>(file.text) {
        Ok(value) if depth(&value) > limits.nesting => return Err(too_deep(file, limits)),
        Ok(value) if !value.is_object() => return Err(file.error(1, "expected an object")),
        Err(error) if is_nesting_limit(&error.to_string()) => return Err(too_deep(file, limits)),
        _ => {}
    }
    // The text is parsed again, as a `Value` has lost the line numbers and any repeated key.
    serde_json::from_str(&without_schema(file.text)).map_err(|error| file.json_error(&error))
}

fn parse_toml<T: DeserializeOwned>(file: &InputFile, limits: &Limits) -> Result<T> {
    match toml::from_str::<Value>(file.text) {
        Ok(value) if depth(&value) > limits.nesting => Err(too_deep(file, limits)),
        Err(error) if is_nesting_limit(error.message()) => Err(too_deep(file, limits)),
        _ => toml::from_str(file.text).map_err(|error| file.toml_error(&error)),
    }
}

fn too_deep(file: &InputFile, limits: &Limits) -> Error {
    over_limit(&format!("the nesting of {}", file.name), "nesting", limits.nesting)
}

/// Blanks a first key `$schema`, which is for editors, and keeps every line in its place.
fn without_schema(text: &str) -> Cow<'_, str> {
    let Some((before, members)) = text.split_once('{') else { return Cow::Borrowed(text) };
    let Some(after) = skip_schema(members) else { return Cow::Borrowed(text) };
    let line_breaks = members[..members.len() - after.len()].matches('\n').count();
    Cow::Owned(format!("{before}{{{}{after}", "\n".repeat(line_breaks)))
}

/// The rest of an object's `members`, if the first of them is `$schema`.
fn skip_schema(members: &str) -> Option<&str> {
    let value = members.trim_start().strip_prefix("\"$schema\"")?.trim_start().strip_prefix(':')?;
    let mut values = serde_json::Deserializer::from_str(value).into_iter::<String>();
    values.next()?.ok()?;
    let after = value[values.byte_offset()..].trim_start();
    Some(after.strip_prefix(',').unwrap_or(after))
}

/// How many lists and objects are nested in `value` at most. The parsers' own limits bound this
/// recursion.
fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::TaskFile;

    fn check(name: &str, bytes: &[u8]) -> Result<TaskFile> {
        parse(name, bytes, &Limits::default())
    }

    #[test]
    fn an_unknown_key_shows_its_line_and_the_nearest_key() {
        for (name, text) in [
            ("t.json", "{\"objective\": \"x\",\n \"protcet\": []}"),
            ("t.toml", "objective = \"x\"\nprotcet = []"),
        ] {
            let error = check(name, text.as_bytes()).unwrap_err();
            assert!(error.message.contains("line 2: unknown key `protcet`"), "{error}");
            assert!(error.hint.starts_with("Did you mean `protect`?"), "{}", error.hint);
        }
    }

    #[test]
    fn byte_order_marks_and_utf16_are_read() {
        let text = "\u{feff}{\"objective\": \"café\"}\r\n";
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(check("task", bytes).unwrap().objective.as_deref(), Some("café"));
        }
        let latin1 = check("t.toml", b"\nobjective = \"caf\xe9\"").unwrap_err();
        assert_eq!(latin1.message, "t.toml, line 2: this is not UTF-8 text");
    }

    #[test]
    fn limits_are_named() {
        for levels in [70, 5000] {
            let nest = format!("{}{}", "[".repeat(levels), "]".repeat(levels));
            for (name, text) in
                [("t.json", format!("{{\"a\":{nest}}}")), ("t", format!("a={nest}"))]
            {
                assert!(check(name, text.as_bytes()).unwrap_err().message.contains("`nesting`"));
            }
        }
        let large = check("t.json", &vec![b' '; 17 * MIB]).unwrap_err();
        assert!(large.message.contains("`input_bytes`"));
    }

    #[test]
    fn a_schema_for_editors_is_passed_over() {
        let error = check("t.json", b"{\n\"$schema\": \"a.json\",\n\"protcet\": []}").unwrap_err();
        assert!(error.message.contains("line 3: unknown key `protcet`"), "{error}");
    }

    #[test]
    fn the_usual_slips_with_toml_tables_get_their_own_hints() {
        let in_table = check("t.toml", b"[sandbox]\nobjective = 'x'").unwrap_err();
        assert!(
            in_table.hint.ends_with("not meant for [sandbox] goes above it."),
            "{}",
            in_table.hint
        );
        let single_brackets = check("t.toml", b"[protect]\na = 1").unwrap_err();
        assert!(single_brackets.hint.contains("double brackets"), "{}", single_brackets.hint);
    }

    #[test]
    fn a_repeated_key_is_an_error() {
        let error = check("t.json", br#"{"protect": ["a"], "protect": []}"#).unwrap_err();
        assert!(error.message.contains("duplicate field `protect`"));
    }
}
