//! Makes the text of a JUnit or TAP report the same from run to run.

use std::borrow::Cow;
use std::sync::LazyLock;

use countersign_core::text::decode_lossy;
use encoding_rs::Encoding;
use regex::Regex;

const DURATION: &str = r"[0-9]+(?:[.,][0-9]+)? ?(?:[nuµμm]?s|m?secs?|(?:milli)?seconds?)";
const DURATION_LABEL: &str = r"(?:in|took|time|duration|elapsed)[ :=]+";

/// Compiles a pattern that is written in this crate.
pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern compiles")
}

/// Decodes a report's file like any other file, unless it begins with an XML declaration that
/// names its encoding.
pub(crate) fn decode_report(bytes: &[u8]) -> Cow<'_, str> {
    match declared_encoding(bytes) {
        Some(encoding) => encoding.decode(bytes).0,
        None => decode_lossy(bytes),
    }
}

/// The encoding that an XML declaration at the start of `bytes` names.
fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    static DECLARATION: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"^\s*<\?xml[^>]*encoding\s*=\s*["']([^"']+)"#));
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(200)]);
    let label = &DECLARATION.captures(&start)?[1];
    // A declaration that can be read as ASCII is wrong if it says UTF-16.
    Encoding::for_label(label.as_bytes()).filter(|encoding| encoding.is_ascii_compatible())
}

/// Whether a file's text is XML of some kind, and is not cut off.
pub(crate) fn is_xml(text: &str) -> bool {
    text.trim_start().starts_with('<') && text.trim_end().ends_with('>')
}

/// Removes the sequences that steer a terminal: those for colours, the cursor, links and the title.
/// A sequence that was cut off with its text is removed too.
pub fn without_colour(text: &str) -> Cow<'_, str> {
    static SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
        let control = r"\[[0-9;:?<=>]*[@-~]?";
        let link_or_title = r"\][^\x07\x1b\n]*(?:\x07|\x1b\\)";
        regex(&format!(r"\x1b(?:{control}|{link_or_title}|[()][0-9A-Z]|[78=>Mc])?"))
    });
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
            (&b"\xff\xfe"[..], &little[..]),
            (b"\xfe\xff", &big),
            (b"\xef\xbb\xbf", text.as_bytes()),
        ] {
            assert_eq!(decode_report(&[mark, bytes].concat()), text);
        }
        assert!(decode_report(b"<?xml version='1.0' encoding='ISO-8859-1'?>\xe9").ends_with('é'));
        assert!(
            decode_report("<?xml version='1.0' encoding='UTF-16'?>é".as_bytes()).ends_with("?>é")
        );
    }

    #[test]
    fn every_kind_of_escape_code_is_removed() {
        for text in [
            "\x1b[1;31mno\x1b[0m\x1b(B",
            "\x1b[?25l\x1b[2K\x1b7n\x1b8o",
            "\x1b]8;;file:///a\x07no\x1b]8;;\x1b\\",
            "no\x1b[3",
            "no\x1b",
        ] {
            assert_eq!(without_colour(text), "no", "{text:?}");
        }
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
