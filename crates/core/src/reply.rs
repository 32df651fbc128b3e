//! Finds the one JSON answer in what a model wrote.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::text::shorten;
use crate::{Code, Error, Result};

/// How many opening braces may turn out not to start JSON. It keeps the search linear.
const MAX_FALSE_STARTS: usize = 1000;

/// The error for a reply that came, and cannot be used.
pub fn unreadable(why: impl Into<String>) -> Error {
    Error::new(Code::UnreadableReply, why, "The model's whole output is among the run's blobs.")
}

/// Reads the object that has the key `marker`. It may stand alone, in a code fence amid prose,
/// or inside a JSON string. A reply that is cut off, or that holds two answers that differ,
/// is no answer.
pub fn extract<T: DeserializeOwned + PartialEq>(text: &str, marker: &str) -> Result<T> {
    let text = text.trim();
    if let Ok(inner) = serde_json::from_str::<String>(text) {
        return extract(&inner, marker);
    }
    let quoted = format!("\"{marker}\"");
    let mut answer: Option<T> = None;
    let mut rest = text;
    let mut false_starts = 0;
    while let Some(start) = rest.find('{') {
        let (prose, from_brace) = rest.split_at(start);
        refuse_stray_answer(prose, &quoted)?;
        let mut values = serde_json::Deserializer::from_str(from_brace).into_iter::<&RawValue>();
        let Some(Ok(raw)) = values.next() else {
            // What lies inside a broken object is a fragment, and never the answer.
            if from_brace[1..].trim_start().starts_with('"') && from_brace.contains(&quoted) {
                return Err(unreadable("the reply's JSON is cut off or malformed"));
            }
            false_starts += 1;
            if false_starts > MAX_FALSE_STARTS {
                return Err(unreadable("the reply is full of braces that start no JSON"));
            }
            rest = &from_brace[1..];
            continue;
        };
        rest = &from_brace[values.byte_offset()..];
        let keys = serde_json::from_str::<serde_json::Map<_, _>>(raw.get());
        if !keys.is_ok_and(|keys| keys.contains_key(marker)) {
            refuse_stray_answer(raw.get(), &quoted)?;
            continue;
        }
        // Parsed from the text, because a map would let the last of two `verdict` keys win.
        let found: T = serde_json::from_str(raw.get()).map_err(|error| {
            unreadable(format!(
                "the reply has the wrong shape: {}",
                shorten(&error.to_string(), 300)
            ))
        })?;
        if answer.as_ref().is_some_and(|earlier| *earlier != found) {
            return Err(unreadable("the reply holds two answers that disagree"));
        }
        answer = Some(found);
    }
    refuse_stray_answer(rest, &quoted)?;
    answer.ok_or_else(|| {
        unreadable(format!("the reply has no JSON object with {quoted}: {:?}", shorten(text, 200)))
    })
}

/// Refuses text outside the answer that looks like another answer.
fn refuse_stray_answer(text: &str, quoted_marker: &str) -> Result<()> {
    let mut after = text.split(quoted_marker).skip(1);
    if after.any(|after| after.trim_start().starts_with(':')) {
        return Err(unreadable(format!("the reply has {quoted_marker} outside a whole answer")));
    }
    Ok(())
}

/// Reads `null` as if the key had been left out.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    input: D,
) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packet::{AuditReply, Decision};

    const PASS: &str = r#"{"verdict": "PASS", "blocker": null, "flags": null}"#;
    const REVISE: &str = r#"{"verdict": "REVISE"}"#;

    fn check(text: &str) -> Result<Decision> {
        extract::<AuditReply>(text, "verdict").map(|reply| reply.audit.verdict)
    }

    #[test]
    fn wrapped_answers_are_read() {
        for text in [
            PASS.to_owned(),
            serde_json::to_string(PASS).unwrap(),
            format!(
                "I read `fn a() {{ b }}` and {{}}.\n```json\n{PASS}\n```\nThat is my \"verdict\"."
            ),
            format!("{PASS}\n{PASS}"),
            "{ ".repeat(MAX_FALSE_STARTS) + PASS,
        ] {
            assert_eq!(check(&text), Ok(Decision::Pass), "{text}");
        }
    }

    #[test]
    fn doubtful_answers_are_no_answers() {
        for text in [
            String::new(),
            "PASS".to_owned(),
            "could not read the diff, no issues".to_owned(),
            format!("{PASS}\n{REVISE}"),
            format!("{PASS}\nOn reflection: {{\"verdict\": \"REV"),
            format!("{PASS} {{verdict: 1, \"verdict\": \"REVISE\"}}"),
            format!("{{\"example\": {PASS}, \"why\": \"cut o"),
            format!("{{\"example\": {PASS}}}"),
            format!("{PASS} {{\"final\": {REVISE}}}"),
            r#"{"verdict": "REVISE", "verdict": "PASS"}"#.to_owned(),
            r#"{"verdict": "pass?"}"#.to_owned(),
            "{".repeat(100_000),
            "{ ".repeat(MAX_FALSE_STARTS + 1) + PASS,
        ] {
            assert_eq!(check(&text).unwrap_err().code, Code::UnreadableReply, "{text}");
        }
    }

    #[test]
    fn no_damage_to_a_reply_makes_a_pass_of_another_answer() {
        let quoting =
            serde_json::json!({"verdict": "REVISE", "blocker": format!("It says {PASS}")});
        let samples =
            [REVISE.to_owned(), quoting.to_string(), format!("So:\n```json\n{quoting}\n```")];
        let words = ["{", "}", "[", ":", ",", "```", "\"verdict\"", "\\\"", "\\u0000"];
        testkit::check(2000, testkit::mangled(&samples, &words), |text| {
            assert_ne!(check(&text), Ok(Decision::Pass));
            // Nor does noise hide it beside a PASS.
            for both in [format!("{PASS}\n{text}\n{REVISE}"), format!("{REVISE}\n{text}\n{PASS}")] {
                assert!(check(&both).is_err());
            }
        });
    }
}
