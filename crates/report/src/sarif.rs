//! A check's findings as SARIF 2.1.0, which code hosts show beside a pull request's lines.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::FindingId;
use countersign_core::finding::{CHECK_COMMAND, Finding, Level, Rule};
use countersign_core::text::document;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Serialize;

use crate::location::repository_path;
use crate::rule_descriptions::title_and_meaning;

/// Everything but the separator of a path and the unreserved characters of RFC 3986.
const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A whole SARIF file. The types below have the names of the objects in the specification.
#[derive(Serialize)]
struct SarifLog {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [SarifRun; 1],
}

#[derive(Serialize)]
struct SarifRun {
    tool: Tool,
    results: Vec<SarifResult>,
}

#[derive(Serialize)]
struct Tool {
    driver: ToolComponent,
}

#[derive(Serialize)]
struct ToolComponent {
    name: &'static str,
    version: &'static str,
    rules: Vec<ReportingDescriptor>,
}

/// The description of one rule.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReportingDescriptor {
    id: Rule,
    short_description: Message,
    full_description: Message,
    help: Message,
}

/// One finding.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SarifResult {
    rule_id: Rule,
    level: &'static str,
    message: Message,
    locations: [Location; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    fingerprints: Option<Fingerprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_fingerprints: Option<Fingerprint>,
}

/// The finding's id, by which a code host follows it from one push to the next.
#[derive(Serialize, Clone)]
struct Fingerprint {
    #[serde(rename = "countersign/v1")]
    id: FindingId,
}

#[derive(Serialize)]
struct Message {
    text: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    physical_location: PhysicalLocation,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: ArtifactLocation,
    region: Region,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ArtifactLocation {
    uri: String,
    uri_base_id: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: u32,
}

/// Writes a SARIF file. `prefix` leads from the top of the repository to the project's folder.
pub fn render(findings: &[Finding], prefix: &Path) -> String {
    let rules: BTreeSet<Rule> = findings.iter().map(|finding| finding.rule).collect();
    let driver = ToolComponent {
        name: "Countersign",
        version: env!("CARGO_PKG_VERSION"),
        rules: rules.into_iter().map(describe_rule).collect(),
    };
    let results = findings.iter().map(|finding| describe_finding(finding, prefix)).collect();
    document(&SarifLog {
        schema: "https://json.schemastore.org/sarif-2.1.0.json",
        version: "2.1.0",
        runs: [SarifRun { tool: Tool { driver }, results }],
    })
}

fn describe_rule(rule: Rule) -> ReportingDescriptor {
    let (title, meaning) = title_and_meaning(rule);
    ReportingDescriptor {
        id: rule,
        short_description: Message { text: title.to_owned() },
        full_description: Message { text: meaning.to_owned() },
        help: Message { text: rule.correction().to_owned() },
    }
}

fn describe_finding(finding: &Finding, prefix: &Path) -> SarifResult {
    let level = match finding.level {
        Level::Fail => "error",
        Level::Flag => "warning",
        Level::Note => "note",
    };
    let physical_location = PhysicalLocation {
        artifact_location: ArtifactLocation {
            uri: uri(&repository_path(prefix, &finding.path)),
            uri_base_id: "%SRCROOT%",
        },
        region: Region { start_line: finding.line },
    };
    let fingerprint = finding.id.clone().map(|id| Fingerprint { id });
    SarifResult {
        rule_id: finding.rule,
        level,
        message: Message {
            text: escape(&format!("{}\n{}", finding.message, finding.next_steps(CHECK_COMMAND))),
        },
        locations: [Location { physical_location }],
        fingerprints: fingerprint.clone(),
        partial_fingerprints: fingerprint,
    }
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
    use serde_json::json;

    use super::*;

    #[test]
    fn a_log_has_the_fields_of_the_specification() {
        let finding = Finding::new(Level::Flag, Rule::Untested, "b.py", 3, "why");
        let help = &finding.correction;
        let rules = json!([{
            "id": "untested",
            "shortDescription": {"text": "Something was not tested"},
            "fullDescription": {"text": title_and_meaning(Rule::Untested).1},
            "help": {"text": help},
        }]);
        let version = env!("CARGO_PKG_VERSION");
        let expected = json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {"name": "Countersign", "version": version, "rules": rules}},
                "results": [{
                    "ruleId": "untested",
                    "level": "warning",
                    "message": {"text": format!("why\n{help}")},
                    "locations": [{"physicalLocation": {
                        "artifactLocation": {"uri": "a/b.py", "uriBaseId": "%SRCROOT%"},
                        "region": {"startLine": 3},
                    }}],
                }],
            }],
        });
        assert_eq!(render(&[finding], Path::new("a")), document(&expected));
    }

    #[test]
    fn every_rule_has_descriptions_of_its_own_within_githubs_limit() {
        let mut seen = BTreeSet::new();
        for rule in Rule::ALL {
            let described = describe_rule(*rule);
            for Message { text } in [described.short_description, described.full_description] {
                assert!((1..=1024).contains(&text.len()) && seen.insert(text), "{rule:?}");
            }
        }
    }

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
