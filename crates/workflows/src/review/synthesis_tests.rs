//! Tests of the whole way from reviewers' replies to merged and routed findings.

use countersign_core::text::name;
use serde_json::{Value, json};

use super::*;
use crate::review::lens::Lens;
use crate::review::lens_reply::{LensReply, Reviewer, Side};
use crate::review::outcome::{FindingCounts, FindingRoute};

const TEXT: &str = "## Steps\n\nThere are three steps.\n\nCache it for ever.\n\n\
    Use X (session-settled: user-directed).\n\n## Deferred / Open Questions\n\nLater on.\n";

/// A proven and safe finding about `TEXT`, with `keys` in the place of its own.
fn finding(keys: Value) -> Value {
    let mut finding = json!({
        "title": "Wrong count", "severity": "P2", "section": "Steps", "why_it_matters": "It misleads.",
        "finding_type": "error", "autofix_class": "safe_auto", "confidence": 100,
        "evidence": ["three steps"], "suggested_fix": "Say two.", "edit": {"old": "three", "new": "two"},
    });
    finding.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    finding
}

/// Checks the findings of `who`, which is a lens of the lead's, `peer` for an independent peer, or
/// `unverified` for any other.
fn check_reply(who: &str, findings: Vec<Value>) -> (Vec<LocatedFinding>, FindingCounts) {
    let mut reply = LensReply::parse(&json!({"findings": findings}).to_string()).unwrap();
    let (lens, side) = match serde_json::from_value(json!(who)) {
        Ok(lens) => (lens, Side::Lead),
        Err(_) => (Lens::WholeDoc, Side::Peer { is_independent: who == "peer" }),
    };
    if side != Side::Lead {
        reply.downgrade_safe_fixes();
    }
    reply.check_findings(&Reviewer { name: who.into(), lens, side }, &Document::new(TEXT.into()))
}

/// Merges one finding for each reviewer in `said`. `answers` is the lead's reply about them, or
/// null if it gave none.
fn synthesis(said: &[(&str, Value)], answers: Value) -> Vec<ReviewFinding> {
    let found: Vec<_> = said
        .iter()
        .flat_map(|(who, keys)| check_reply(who, vec![finding(keys.clone())]).0)
        .collect();
    let answers = serde_json::from_value(answers).unwrap_or(ReconcileReply::missing());
    synthesise(&found, &answers, &Document::new(TEXT.into()))
}

/// Describes each merged finding by its confidence, its class and its route.
fn check(said: &[(&str, Value)], answers: Value) -> String {
    let findings = synthesis(said, answers).into_iter();
    let shown = findings.map(|found| {
        format!(
            "{} {} {}",
            u8::from(found.confidence),
            name(&found.autofix_class),
            name(&found.route)
        )
    });
    shown.collect::<Vec<_>>().join("; ")
}

fn with_confidence(confidence: u8) -> Value {
    json!({"confidence": confidence})
}

/// The lead's reply with a remedy for the first finding.
fn remedy(evidence_holds: bool, needs_author: bool) -> Value {
    let edit = json!({"old": "three", "new": "two"});
    json!({"remedies": [{"id": "c1", "evidence_holds": evidence_holds, "needs_author": needs_author, "edit": edit}]})
}

#[test]
fn what_is_malformed_invented_or_unsure_is_dropped_and_counted() {
    let findings = [
        json!({"edit": 7}),
        json!({"title": "é".repeat(100)}),
        json!({"title": "x".repeat(101)}),
        json!({"severity": "high"}),
        json!({"evidence": []}),
        with_confidence(80),
        json!({"evidence": ["three steps", "four steps"]}),
        with_confidence(25),
        with_confidence(0),
        json!({"evidence": ["Later on"]}),
    ];
    let counts = FindingCounts {
        kept: 2,
        malformed: 5,
        not_in_document: 1,
        low_confidence: 2,
        already_deferred: 1,
    };
    assert_eq!(
        check_reply("coherence", findings.map(finding).into_iter().chain([json!(1)]).collect()).1,
        counts
    );
    assert!(
        ["{}", r#"{"findings": null}"#, "No findings."]
            .iter()
            .all(|text| LensReply::parse(text).is_err())
    );
}

#[test]
fn agreement_promotes_once_and_only_with_a_lead_lens_and_another_voice() {
    for (others, expected) in [
        (&["coherence"][..], "50 safe_auto information"),
        (&["feasibility"], "75 safe_auto confirm"),
        (&["peer"], "75 safe_auto confirm"),
        (&["peer", "feasibility", "adversarial"], "75 safe_auto confirm"),
        (&["unverified"], "50 safe_auto information"),
    ] {
        let said: Vec<_> =
            others.iter().chain(&["coherence"]).map(|who| (*who, with_confidence(50))).collect();
        assert_eq!(check(&said, json!(null)), expected, "{others:?}");
    }
    assert_eq!(
        check(&[("peer", with_confidence(75)), ("peer", with_confidence(75))], remedy(true, false)),
        "75 gated_auto confirm"
    );
}

#[test]
fn only_what_the_lead_has_proved_is_applied() {
    let alone = |who, answers| check(&[(who, with_confidence(100))], answers);
    assert_eq!(alone("coherence", json!(null)), "100 safe_auto apply");
    assert_eq!(alone("peer", json!(null)), "100 manual decision");
    assert_eq!(alone("peer", remedy(true, false)), "100 gated_auto confirm");
    assert_eq!(alone("peer", remedy(false, false)), "100 manual decision");
    assert_eq!(alone("peer", remedy(true, true)), "100 manual decision");
    let beside = |who, keys| check(&[("coherence", with_confidence(75)), (who, keys)], json!(null));
    assert_eq!(beside("peer", with_confidence(75)), "100 safe_auto apply");
    assert_eq!(beside("unverified", with_confidence(100)), "100 safe_auto confirm");
    assert_eq!(beside("peer", json!({"autofix_class": "manual"})), "100 manual decision");
    assert_eq!(
        beside("feasibility", json!({"edit": {"old": "three", "new": "4"}})),
        "100 gated_auto confirm"
    );
}

#[test]
fn a_replacement_is_no_safer_than_the_finding_that_it_was_written_for() {
    let bare = ("coherence", json!({"edit": null}));
    assert_eq!(
        check(&[bare.clone(), ("feasibility", with_confidence(50))], json!(null)),
        "100 safe_auto confirm"
    );
    assert_eq!(
        check(&[("peer", with_confidence(100)), bare.clone()], remedy(true, false)),
        "100 safe_auto confirm"
    );
    assert_eq!(
        check(&[bare, ("peer", with_confidence(100))], remedy(true, false)),
        "100 safe_auto apply"
    );
    let said =
        [("coherence", with_confidence(75)), ("peer", json!({"suggested_fix": "Add a third."}))];
    assert_eq!(check(&said, json!(null)), "100 gated_auto confirm");
    assert_eq!(check(&said, json!({"remedies": []})), "100 safe_auto apply");
}

#[test]
fn a_fix_that_strays_is_held_back() {
    let one = |keys| check(&[("coherence", keys)], json!(null));
    assert_eq!(one(json!({"edit": {"old": "for ever", "new": "now"}})), "100 gated_auto confirm");
    assert_eq!(
        one(json!({"evidence": ["Use X"], "edit": {"old": "Use X", "new": "Y"}})),
        "100 manual decision"
    );
    assert_eq!(one(json!({"edit": null, "suggested_fix": null})), "100 safe_auto decision");
}

#[test]
fn findings_merge_by_place_or_on_the_leads_word_and_opposed_ones_never_agree() {
    let elsewhere =
        json!({"evidence": ["for ever"], "severity": "P0", "confidence": 75, "title": "Stale"});
    let said = [("coherence", with_confidence(75)), ("feasibility", elsewhere)];
    assert_eq!(synthesis(&said, json!(null)).len(), 2);
    assert_eq!(
        synthesis(&[said[0].clone(), ("peer", json!({"section": "Other"}))], json!(null)).len(),
        2
    );
    let merged = &synthesis(&said, json!({"same": [["c1", "c2", "c9"]], "remedies": []}))[0];
    assert_eq!(
        json!([merged.severity, merged.confidence, merged.evidence_lines, merged.reviewers]),
        json!(["P0", 100, [3, 5], ["feasibility", "coherence"]])
    );
    let said = [
        ("coherence", with_confidence(75)),
        ("peer", json!({"confidence": 75, "suggested_fix": "Add one."})),
    ];
    let answers = json!({"same": [["c1", "c2"]], "opposed": [["c1", "c2"]], "remedies": []});
    assert_eq!(check(&said, answers.clone()), "75 manual decision");
    let why = &synthesis(&said, answers)[0].why_it_matters;
    assert!(why.contains("Say two.") && why.contains("Add one."));
}

#[test]
fn findings_are_sorted_by_severity_type_confidence_and_place() {
    let apart = |title: &str, mut keys: Value| {
        keys["title"] = json!(title);
        keys["section"] = json!(title);
        ("coherence", keys)
    };
    let said = [
        apart("e", json!({"finding_type": "omission"})),
        apart("d", with_confidence(75)),
        apart("c", json!({"evidence": ["for ever"]})),
        apart("b", json!({})),
        apart("a", json!({"severity": "P1", "finding_type": "omission", "confidence": 50})),
    ];
    assert_eq!(
        synthesis(&said, json!(null)).into_iter().map(|found| found.title).collect::<String>(),
        "abcde"
    );
}

#[test]
fn nothing_that_only_a_peer_found_or_wrote_is_ever_applied() {
    use testkit::{select, vec};
    let who = select(&["coherence", "feasibility", "peer", "peer", "unverified"][..]);
    let class = select(&["safe_auto", "safe_auto", "safe_auto", "gated_auto", "manual"][..]);
    let place = select(&["three steps", "for ever", "Cache it"][..]);
    let said = vec((who, class, select(&[50, 75, 100, 100][..]), place, 0..4u8), 1..5);
    let sets = || vec(vec(1..6u8, 2..4), 0..2);
    let applied = std::cell::Cell::new(0);
    testkit::check(500, (said, sets(), sets(), vec((1..6u8, 0..8u8), 0..4)), |case| {
        let (said, same, opposed, remedies) = case;
        let findings = said.iter().map(|(who, class, confidence, place, edit)| {
            let by = if ["peer", "unverified"].contains(who) { "a peer" } else { "the lead" };
            let edit = if *edit > 0 { json!({"old": place, "new": by}) } else { Value::Null };
            let keys = json!({"title": by, "autofix_class": class, "confidence": confidence, "evidence": [place], "edit": edit});
            (*who, keys)
        });
        let ids = |sets: &[Vec<u8>]| -> Vec<Vec<String>> {
            sets.iter().map(|set| set.iter().map(|n| format!("c{n}")).collect()).collect()
        };
        let remedies = remedies.iter().map(|(n, kind)| {
            let old = said.get(usize::from(n - 1)).map_or("three", |(_, _, _, place, _)| *place);
            let edit = json!({"old": old, "new": "the lead"});
            json!({"id": format!("c{n}"), "evidence_holds": *kind != 0, "needs_author": *kind == 1, "edit": edit})
        });
        let answers = json!({"same": ids(&same), "opposed": ids(&opposed), "remedies": Vec::from_iter(remedies)});
        for found in synthesis(&Vec::from_iter(findings), answers) {
            assert!(found.edit.iter().all(|edit| edit.new == "the lead"));
            if found.route == FindingRoute::Apply {
                assert!(found.title == "the lead" && !found.peer_only && !found.contradiction);
                applied.set(applied.get() + 1);
            }
        }
    });
    assert!(applied.get() > 20);
}
