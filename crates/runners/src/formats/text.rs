//! Makes the text of a JUnit or TAP report the same from run to run.

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use regex::Regex;

const DURATION: &str = r"[0-9]+(?:[.,][0-9]+)? ?(?:[nuµμm]?s|m?secs?|(?:milli)?seconds?)";
const DURATION_LABEL: &str = r"(?:in|took|time|duration|elapsed)[ :=]+";

/// Compiles a pattern that is written in this crate.
pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern compiles")
}

/// Decodes a file by its byte order mark, its first bytes or its XML declaration, or else as UTF-8.
pub(crate) fn decode(bytes: &[u8]) -> String {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"^\s*<\?xml[^>]*encoding\s*=\s*["']([^"']+)"#));
    let encoding = match bytes {
        [1..=127, 0, ..] => UTF_16LE,
        [0, 1..=127, ..] => UTF_16BE,
        _ => {
            let start = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
            let declared = DECLARATION.captures(&start);
            let declared = declared.and_then(|found| Encoding::for_label(found[1].as_bytes()));
            // A declaration that can be read as ASCII is wrong if it says UTF-16.
            declared.filter(|encoding| encoding.is_ascii_compatible()).unwrap_or(UTF_8)
        }
    };
    encoding.decode(bytes).0.into_owned()
}

/// Whether a file's text is XML of some kind, and is not cut off.
pub(crate) fn is_xml(text: &str) -> bool {
    text.trim_start().starts_with('<') && text.trim_end().ends_with('>')
}

/// Removes the sequences that set a terminal's colour or move its cursor.
pub(crate) fn without_colour(text: &str) -> Cow<'_, str> {
    static SEQUENCE: LazyLock<Regex> = LazyLock::new(|| regex(r"\x1b(?:\[[0-9;:?]*[A-Za-z]|\(B)"));
    SEQUENCE.replace_all(text, "")
}

/// Removes a timing in brackets from a test's name, as in `adds (12ms)`.
pub(crate) fn without_bracketed_timing(name: &str) -> Cow<'_, str> {
    static TIMING: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r"\s+[(\[](?:{DURATION_LABEL})?{DURATION}[)\]]")));
    TIMING.replace_all(name, "")
}

/// Removes a timing in brackets or at the end of a test's name, as in
/// `adds in 3ms` and `adds # time=3ms`.
pub(crate) fn without_timing(name: &str) -> String {
    static TIMING: LazyLock<Regex> = LazyLock::new(|| {
        let with_unit = format!(r"(?:^#\s*|\s+(?:[#-]\s*)?)(?:{DURATION_LABEL})?{DURATION}");
        let without_unit = r"(?:^|\s+)#\s*(?:time|duration|duration_ms|elapsed)[ :=]+[0-9.]+";
        regex(&format!(r"(?:{with_unit}|{without_unit})$"))
    });
    let name = without_bracketed_timing(name);
    TIMING.replace(&name, "").trim_end_matches(" #").to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_decoded_as_it_says() {
        let text = "<a name='é'/>";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for (mark, bytes) in [
            (&b""[..], &little[..]),
            (b"\xff\xfe", &little),
            (b"", &big),
            (b"\xfe\xff", &big),
            (b"\xef\xbb\xbf", text.as_bytes()),
        ] {
            assert_eq!(decode(&[mark, bytes].concat()), text);
        }
        assert!(decode(b"<?xml version='1.0' encoding='ISO-8859-1'?>\xe9").ends_with('é'));
        assert!(decode("<?xml version='1.0' encoding='UTF-16'?>é".as_bytes()).ends_with("?>é"));
    }

    #[test]
    fn timings_are_no_part_of_a_name() {
        let timings = [
            "(12ms)",
            "(0.25 s)",
            "[3 µs]",
            "in 3ms",
            "in 0sec",
            "# time=4.1ms",
            "# time=0.2",
            "# in 3 ms",
            "# (3ms)",
            "- took 2s",
            "0.013s",
        ];
        for timing in timings {
            assert_eq!(without_timing(&format!("adds {timing}")), "adds");
        }
        assert_eq!(without_timing("# time=4ms"), "");
        for name in ["adds 12", "waits[100ms]", "sorts 3 strings", "issue #12"] {
            assert_eq!(without_timing(name), name);
        }
    }
}
