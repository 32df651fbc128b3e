//! Reads the JSON and TOML that users write, and explains what is wrong with it.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::text::{DecodeError, decode, nearest, shorten};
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

/// Seconds, or a time with units.
pub fn seconds(text: &str) -> Result<u64, &'static str> {
    let text = text.trim();
    let span = || {
        text.parse::<jiff::Span>().ok()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()
    };
    let with_units = || u64::try_from(span()?.as_secs()).ok();
    text.parse().ok().or_else(with_units).ok_or("give seconds, or a time such as 90m, 8h or 1h30m")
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
    let explain = |line: usize, problem: &str| explain(name, &text, line, problem);
    let too_deep = || over_limit(&format!("the nesting of {name}"), "nesting", limits.nesting);
    let is_json =
        name.ends_with(".json") || (!name.ends_with(".toml") && text.trim_start().starts_with('{'));
    if is_json {
        match serde_json::from_str::<serde_json::Value>(&text) {
            Ok(value) if depth(&value) > limits.nesting => return Err(too_deep()),
            Ok(value) if !value.is_object() => return Err(explain(1, "expected an object")),
            Err(error) if error.to_string().starts_with("recursion") => return Err(too_deep()),
            _ => {}
        }
        serde_json::from_str(&without_schema(&text)).map_err(|error| {
            let problem = error.to_string();
            explain(error.line(), problem.rsplit_once(" at line ").map_or(&problem, |cut| cut.0))
        })
    } else {
        match toml::from_str::<serde_json::Value>(&text) {
            Ok(value) if depth(&value) > limits.nesting => return Err(too_deep()),
            Err(error) if error.message().contains("recurs") => return Err(too_deep()),
            _ => {}
        }
        toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
            let mut explained = explain(1 + before.matches('\n').count(), error.message());
            let table = before.lines().rfind(|line| line.starts_with('[') && line.contains(']'));
            if error.message().contains("map, expected a sequence") {
                explained.hint = "An item of a list has double brackets, as in [[models]].".into();
            } else if let Some(table) =
                table.filter(|_| error.message().starts_with("unknown field"))
            {
                explained.hint += &format!(
                    " A key that is not meant for {} goes above it.",
                    shorten(table.trim(), 80)
                );
            }
            explained
        })
    }
}

/// Blanks a first key `$schema`, which is for editors, and keeps every line in its place.
fn without_schema(text: &str) -> Cow<'_, str> {
    let blanked = || {
        let (before, rest) = text.split_once('{')?;
        let value =
            rest.trim_start().strip_prefix("\"$schema\"")?.trim_start().strip_prefix(':')?;
        let mut values = serde_json::Deserializer::from_str(value).into_iter::<String>();
        values.next()?.ok()?;
        let after = value[values.byte_offset()..].trim_start();
        let after = after.strip_prefix(',').unwrap_or(after);
        let breaks = rest[..rest.len() - after.len()].matches('\n').count();
        Some(format!("{before}{{{}{after}", "\n".repeat(breaks)))
    };
    blanked().map_or(Cow::Borrowed(text), Cow::Owned)
}

fn depth(value: &serde_json::Value) -> usize {
    match value {
        serde_json::Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        serde_json::Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A parser says only what it expected, and some of what pasting brings is hard to see.
fn likely_mend(line: &str) -> &'static str {
    match line {
        _ if line.contains('\u{a0}') => "It has a no-break space. Type an ordinary one.",
        _ if line.contains(['“', '”']) => "It has curly quotation marks. Type straight ones.",
        _ if line.starts_with("```") => "Remove the Markdown code fence.",
        _ if line.starts_with("//") => "JSON has no comments, and those of TOML start with #.",
        _ => "Correct that line, then try again.",
    }
}

fn explain(name: &str, text: &str, line: usize, problem: &str) -> Error {
    let source = shorten(text.lines().nth(line.saturating_sub(1)).unwrap_or("").trim_ascii(), 160);
    // serde words these as: unknown field `x`, expected one of `a`, `b`
    let unknown = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find_map(|(prefix, noun)| problem.starts_with(prefix).then_some(noun));
    let mut quoted = problem.split('`').skip(1).step_by(2);
    let (problem, hint) = match (unknown, quoted.next()) {
        (Some(noun), Some(word)) => {
            let known: Vec<&str> = quoted.collect();
            let all = format!("The known {noun}s are: {}.", known.join(", "));
            let problem = format!("unknown {noun} `{}`", shorten(word, 80));
            match nearest(word, known) {
                Some(near) => (problem, format!("Did you mean `{near}`? {all}")),
                None => (problem, all),
            }
        }
        _ => (shorten(problem.trim(), 300), likely_mend(&source).to_owned()),
    };
    Error::invalid(format!("{name}, line {line}: {problem}\n  {line} | {source}"), hint)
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
    fn a_repeated_key_is_an_error() {
        let error = check("t.json", br#"{"protect": ["a"], "protect": []}"#).unwrap_err();
        assert!(error.message.contains("duplicate field `protect`"));
    }
}
