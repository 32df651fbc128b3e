//! Identifies an agent's work, so that the stop hook can tell whether it has changed since the last
//! stop.
//!
//! Fingerprints are stored between the hook's calls. The hashed fields are listed here, so that a
//! new field of [`Finding`] does not make unchanged work look new.

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::{Digest, Oid};
use serde::Serialize;

/// The fields of a finding that are hashed, in their order.
#[derive(Serialize)]
struct HashedFinding<'a> {
    level: Level,
    rule: Rule,
    path: &'a str,
    line: u32,
    message: &'a str,
    correction: &'a str,
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    tests: &'a [String],
}

/// Hashes the work's tree and the findings about taking it. The findings count because an edit that
/// git does not see shows only there.
pub(super) fn fingerprint(tree: &Oid, findings: &[Finding]) -> Digest {
    let mut hashed = Vec::new();
    for finding in findings {
        hashed.push(HashedFinding {
            level: finding.level,
            rule: finding.rule,
            path: &finding.path,
            line: finding.line,
            message: &finding.message,
            correction: &finding.correction,
            tests: &finding.tests,
        });
    }
    Digest::of_document(&(tree, hashed))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_hashed_document_keeps_its_form() {
        let stored = json!(["a".repeat(40), [
            {"level": "flag", "rule": "untested", "path": "a", "line": 1, "message": "m",
             "correction": "c"},
            {"level": "fail", "rule": "untested", "path": "b", "line": 2, "message": "m",
             "correction": "c", "tests": ["t"]},
        ]]);
        let (tree, findings): (Oid, Vec<Finding>) = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(fingerprint(&tree, &findings), Digest::of_document(&stored));
    }
}
