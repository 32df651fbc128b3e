//! A check's findings as SARIF 2.1.0, which code hosts show beside a pull request's lines.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::document;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use crate::location::repository_path;

/// Everything but the separator of a path and the unreserved characters of RFC 3986.
const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Writes a SARIF file. `prefix` leads from the top of the repository to the project's folder.
pub fn render(findings: &[Finding], prefix: &Path) -> String {
    let rules: BTreeSet<Rule> = findings.iter().map(|finding| finding.rule).collect();
    let rules: Vec<Value> =
        rules.iter().map(|rule| json!({"id": rule, "help": {"text": rule.correction()}})).collect();
    let results: Vec<Value> = findings.iter().map(|finding| result(finding, prefix)).collect();
    let driver =
        json!({"name": "Countersign", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    document(&json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }))
}

fn result(finding: &Finding, prefix: &Path) -> Value {
    let level = match finding.level {
        Level::Fail => "error",
        Level::Flag => "warning",
        Level::Note => "note",
    };
    let uri = uri(&repository_path(prefix, &finding.path));
    json!({
        "ruleId": finding.rule,
        "level": level,
        "message": {"text": escape(&format!("{}\n{}", finding.message, finding.correction))},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri, "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": finding.line},
        }}],
    })
}

/// Escapes a message, in which brackets could make a link and braces a placeholder.
fn escape(message: &str) -> String {
    message.replace("](", "] (").replace('{', "{{").replace('}', "}}")
}

fn uri(path: &Path) -> String {
    let bytes = path.as_os_str().as_encoded_bytes();
    if bytes.is_empty() { ".".to_owned() } else { percent_encode(bytes, ENCODED).to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_percent_encoded() {
        assert_eq!(uri(Path::new("a b/é-_~%#.py")), "a%20b/%C3%A9-_~%25%23.py");
        assert_eq!(uri(Path::new("")), ".");
    }

    #[test]
    fn a_message_makes_no_link_or_placeholder() {
        assert_eq!(escape("[a](b) {0}"), "[a] (b) {{0}}");
    }
}
