//! A check's findings as SARIF 2.1.0, which code hosts show beside a pull request's lines.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Component, Path, PathBuf};

use countersign_core::finding::{Finding, Level, Rule};
use serde_json::{Value, json};

/// `prefix` leads from the top of the repository to where the findings' paths start.
pub(crate) fn of(findings: &[Finding], prefix: &Path) -> Value {
    let rules: BTreeSet<Rule> = findings.iter().map(|finding| finding.rule).collect();
    let rules = rules.iter().map(|rule| json!({"id": rule, "help": {"text": rule.correction()}}));
    let results = findings.iter().map(|finding| {
        let level = match finding.level {
            Level::Fail => "error",
            Level::Flag => "warning",
            Level::Note => "note",
        };
        // In a message, brackets can make a link and braces a placeholder.
        let text = format!("{}\n{}", finding.message, finding.correction).replace("](", "] (");
        json!({
            "ruleId": finding.rule,
            "level": level,
            "message": {"text": text.replace('{', "{{").replace('}', "}}")},
            "locations": [{"physicalLocation": {
                "artifactLocation": {"uri": uri(&from_the_top(prefix, finding)), "uriBaseId": "%SRCROOT%"},
                "region": {"startLine": finding.line},
            }}],
        })
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "Countersign", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>()}},
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

/// The finding's file, from the top of the repository.
pub(crate) fn from_the_top(prefix: &Path, finding: &Finding) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in prefix.join(&finding.path).components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            Component::Normal(name) => plain.push(name),
            _ => {}
        }
    }
    plain
}

fn uri(path: &Path) -> String {
    let mut uri = String::new();
    for byte in path.as_os_str().as_encoded_bytes() {
        let is_plain = byte.is_ascii_alphanumeric() || b"/-._~".contains(byte);
        let _ =
            if is_plain { write!(uri, "{}", *byte as char) } else { write!(uri, "%{byte:02X}") };
    }
    if uri.is_empty() { ".".to_owned() } else { uri }
}
