//! Tests of the gate for claims and their quotations.

use countersign_core::{Code, Digest};
use serde_json::{Value, json};

use super::*;
use crate::test_support::{Files, TestChange};

const SOURCE: (&str, &str) = ("sources/a.txt", "Sales rose by 12% in the spring.\n");
const REPORT: (&str, &str) = ("report.md", "Sales grew 12% in 2 months.\n\nCosts fell 7%.\n");

/// A change that writes the report, the claims file and `other_edits`.
fn research_change(claims: Value, other_edits: Files) -> TestChange {
    let claims = json!({ "claims": claims }).to_string();
    let edits = [&[REPORT, ("claims.json", claims.as_str())], other_edits].concat();
    let mut change = TestChange::new(&[SOURCE], &edits);
    change.settings.claims = Some("claims.json".into());
    change.settings.sources = vec!["sources/**".into()];
    let TestChange { store, base, settings, .. } = &change;
    change.sources = hash_sources(store, &base.tree, settings, &Limits::default(), &drop).unwrap();
    change
}

fn judge(change: &TestChange) -> Result<(Vec<Observation>, Research)> {
    judge_claims(change.context(), Path::new("./claims.json"), &Limits::default())
}

#[test]
fn a_backed_claim_passes_and_its_unquoted_figures_are_listed() {
    let claim = "Sales grew 12% in 2 months";
    let claims = json!([{"claim": claim, "quotation": "rose by 12%", "source": SOURCE.0}]);
    let mut change = research_change(claims, &[]);
    let (observations, research) = judge(&change).unwrap();
    assert!(observations.len() == 1 && observations[0].passed);
    assert_eq!(research.claims.len(), 1);
    let in_claim = Vec::from_iter(research.uncovered_figures.iter().map(|figure| figure.in_claim));
    assert_eq!(in_claim, [true, false]);

    change.sources.insert(SOURCE.0.into(), Digest::of(b"another text"));
    assert_eq!(judge(&change).err().unwrap().code, Code::Tampered);
}

#[test]
fn a_claim_fails_unless_the_hashed_source_and_the_artifact_both_have_it() {
    let claims = json!([
        {"claim": "Costs fell", "quotation": "Costs fell", "source": SOURCE.0},
        {"claim": "Costs fell", "quotation": "Costs fell", "source": "sources/new.txt"},
        {"claim": "Profits grew", "quotation": "Sales rose", "source": SOURCE.0},
        {"claim": "Sales rose", "quotation": "Sales rose", "source": SOURCE.0, "artifact": SOURCE.0},
        {"claim": "Sales grew", "quotation": "a ".repeat(1001), "source": SOURCE.0},
    ]);
    let forged = [(SOURCE.0, "Sales rose. Costs fell.\n"), ("sources/new.txt", "Costs fell.\n")];
    let change = research_change(claims, &forged);
    let (observations, research) = judge(&change).unwrap();
    let expected = [
        "does not have the quotation",
        "was not among the sources",
        "no changed text file shows",
        "no artifact sources/a.txt shows",
        "longer than 2000 bytes",
    ];
    assert_eq!(observations.len(), expected.len());
    for (observation, words) in observations.iter().zip(expected) {
        assert!(!observation.passed && observation.text.contains(words), "{}", observation.text);
    }
    assert!(research.claims.is_empty());

    let edited = edited_sources(&change.context().candidate, &change.settings, &research).unwrap();
    let paths = Vec::from_iter(edited.iter().map(|observation| observation.artifact.as_str()));
    assert_eq!(paths, ["sources/a.txt", "sources/new.txt"]);
}

#[test]
fn a_claims_file_must_exist_and_have_a_claim() {
    for contents in [None, Some("{"), Some(r#"{"claims": []}"#)] {
        let bytes = contents.map(Vec::from);
        assert!(parse_claims("claims.json", bytes, &Limits::default()).is_err(), "{contents:?}");
    }
}
