use serde_json::json;

use super::*;
use crate::fixtures::{image, picture};
use crate::gate::{Flag, Observation};
use crate::visual::Region;
use crate::{finding, fixtures};

/// Judges a sound PASS after `spoil` has had its way with it and with the report.
fn check(spoil: impl FnOnce(&mut Verdict, &mut GateReport)) -> Result<bool> {
    let contract = fixtures::contract();
    let mut report = fixtures::report(1, None);
    let mut verdict = fixtures::pass(&report);
    let report_sha256 = &verdict.gate_report_sha256.clone();
    spoil(&mut verdict, &mut report);
    let case = VerdictInputs {
        contract: &contract,
        report: &report,
        report_sha256,
        shown: &[],
        acceptances: &[],
    };
    case.judge(&verdict).map(|pass| pass.is_some())
}

#[track_caller]
fn refused(expected: &str, spoil: impl FnOnce(&mut Verdict, &mut GateReport)) {
    let error = check(spoil).unwrap_err();
    assert!(error.message.contains(expected), "{error}");
}

#[test]
fn a_sound_verdict_passes() {
    assert_eq!(check(|_, _| {}), Ok(true));
    assert_eq!(check(|v, _| v.audit.blocker = Some("None.".into())), Ok(true));
}

#[test]
fn a_verdict_from_elsewhere_is_refused() {
    refused("another run", |v, _| v.subject.attempt = 2);
    refused("another run", |v, _| v.subject.tree = fixtures::oid('f'));
    refused("another run", |v, _| v.subject.run = "20260101-000000-000fffff".parse().unwrap());
    refused("another run", |v, _| v.subject.contract_sha256 = Digest::of("x"));
    refused("another gate report", |v, _| v.gate_report_sha256 = Digest::of("x"));
    refused("not the pinned", |v, _| v.supervisor = "w2".parse().unwrap());
    refused("their own work", |v, _| v.worker = v.supervisor.clone());
}

#[test]
fn pass_answers_everything_and_cites_current_evidence() {
    refused("must answer the criterion c1", |v, _| drop(v.audit.criteria.remove(0)));
    refused("with a reason", |v, _| v.audit.criteria[0].why = " ".into());
    refused("is not met", |v, _| v.audit.criteria[1].met = false);
    refused("must cite", |v, _| v.audit.evidence_refs.clear());
    refused("stale", |v, _| {
        v.audit
            .evidence_refs
            .extend(fixtures::pass(&fixtures::report(2, None)).audit.evidence_refs);
    });
    refused("findings or a blocker", |v, _| v.audit.blocker = Some("no database".into()));
    refused("whole diff", |v, _| v.diff_parts[0] -= 1);
    refused("whole diff", |v, _| v.files_audited.clear());
    refused("must answer the flag f1", |_, report| {
        let [id, rule, path, message] = ["f1"; 4].map(String::from);
        report.flags.push(Flag { id, rule, path, line: None, message });
    });
}

#[test]
fn no_prose_overrules_a_gate() {
    refused("a gate failed", |_, r| *r = fixtures::report(1, Some(GateType::Command)));
    refused("a gate failed", |_, r| r.gates[3].details[0].passed = false);
    refused("did not run", |_, r| r.gates.retain(|gate| gate.kind != GateType::Command));
    refused("did not run", |_, r| r.gates.retain(|gate| gate.kind != GateType::Hashes));
}

#[test]
fn pass_needs_the_test_integrity_gate() {
    assert!(GateType::UNIVERSAL.contains(&GateType::TestIntegrity));
    refused("a gate failed", |_, r| r.gates.retain(|gate| gate.kind != GateType::TestIntegrity));
}

#[test]
fn a_report_without_its_findings_cannot_be_read() {
    let mut stored = json!(fixtures::report(1, None));
    stored.as_object_mut().unwrap().remove("integrity");
    let error = serde_json::from_value::<GateReport>(stored).unwrap_err();
    assert!(error.to_string().contains("missing field `integrity`"), "{error}");
}

#[test]
fn revise_and_blocked_must_be_specific() {
    let revise = |correction: &'static str| {
        move |v: &mut Verdict, _: &mut GateReport| {
            v.audit.verdict = Decision::Revise;
            v.audit.findings.push(fixtures::finding(correction));
        }
    };
    assert_eq!(check(revise("Round half up.")), Ok(false));
    assert_eq!(check(revise("使用四舍五入")), Ok(false));
    for vague in ["try again", "Please fix it and try again!", ""] {
        refused("is no correction", revise(vague));
    }
    refused("needs a finding", |v, _| v.audit.verdict = Decision::Revise);
    refused("name its blocker", |v, _| v.audit.verdict = Decision::Blocked);
}

#[test]
fn each_profile_needs_its_gates_and_what_they_leave() {
    use GateType::*;
    let passage = json!({"path": "a", "line": 1, "text": "", "context": ""});
    let research =
        json!({"claims": [{"claim": passage, "quotation": passage}], "uncovered_figures": []});
    let action = json!({"name": "n", "account": "a", "dry_run": "echo", "command": "true"});
    for (key, term, kinds, field, left) in [
        ("images", json!([]), &[Images][..], "images", json!([image(1)])),
        ("claims", json!("c"), &[Sources, Claims], "research", research),
        ("action", action, &[ActionContent], "dry_run", json!(fixtures::dry_run(true))),
    ] {
        let contract = fixtures::with(&fixtures::contract(), json!({key: term}));
        let judge = |kinds: &[GateType], keys| {
            let report = fixtures::with(&fixtures::report_and(kinds), keys);
            let verdict = fixtures::pass(&report);
            let (report_sha256, shown) = (&verdict.gate_report_sha256, &[picture(0, 2)]);
            VerdictInputs {
                contract: &contract,
                report: &report,
                report_sha256,
                shown,
                acceptances: &[],
            }
            .judge(&verdict)
            .is_ok()
        };
        assert!(judge(kinds, json!({field: left})), "{key}");
        assert!(!judge(kinds, json!({})), "{key}");
        assert!(!judge(&kinds[1..], json!({field: left})), "{key}");
        assert!(!judge(&kinds[..kinds.len() - 1], json!({field: left})), "{key}");
    }
}

#[test]
fn an_image_counts_as_viewed_only_with_every_pixel_or_a_persons_word() {
    let how = |frames, channel, shown: &[Picture], attested: &[Digest]| {
        let report = GateReport { images: vec![image(frames)], ..fixtures::report(1, None) };
        let viewed = attested.iter().map(|sha256| Viewing {
            path: String::new(),
            sha256: sha256.clone(),
            how: Viewed::Person,
        });
        let verdict = Verdict { channel, viewed: viewed.collect(), ..fixtures::pass(&report) };
        let (contract, report_sha256) = (&fixtures::contract(), &verdict.gate_report_sha256);
        let case =
            VerdictInputs { contract, report: &report, report_sha256, shown, acceptances: &[] };
        let how = case.viewings(channel, attested).pop().map(|seen| seen.how);
        assert_eq!(case.judge(&verdict).is_ok(), how.is_some());
        how
    };
    let (whole, own) = (picture(0, 2), [image(1).sha256]);
    let sent = |frames, shown: &[Picture]| how(frames, Channel::Adapter, shown, &own);
    assert_eq!(sent(1, &[picture(0, 2)]), Some(Viewed::File));
    assert_eq!(sent(1, &[picture(0, 1), picture(1, 1)]), Some(Viewed::Tiles));
    assert_eq!(
        sent(2, &[whole.clone(), Picture { frame: 2, ..whole.clone() }]),
        Some(Viewed::Tiles)
    );
    assert_eq!(sent(2, &[picture(0, 2)]), None);
    for part in [
        picture(0, 1),
        picture(1, 1),
        Picture { region: Region { height: 1, ..whole.region }, ..whole.clone() },
        Picture { scaled: true, ..whole.clone() },
        Picture { image_sha256: Digest::of("another"), ..whole.clone() },
    ] {
        assert_eq!(sent(1, &[part]), None);
    }
    assert_eq!(how(1, Channel::Terminal, &[], &own), Some(Viewed::Person));
    assert_eq!(how(1, Channel::Terminal, &[whole], &[Digest::of("another")]), None);
}

#[test]
fn a_reply_that_names_other_work_or_leaves_a_field_empty_is_not_admitted() {
    let (contract, report) = (fixtures::contract(), fixtures::report(1, None));
    let case = VerdictInputs {
        contract: &contract,
        report: &report,
        report_sha256: &Digest::of(""),
        shown: &[],
        acceptances: &[],
    };
    let admits = |keys| {
        let mut reply = json!(fixtures::pass(&report).audit);
        reply
            .as_object_mut()
            .unwrap()
            .extend(serde_json::from_value::<serde_json::Map<_, _>>(keys).unwrap());
        case.admit(serde_json::from_value(reply).unwrap()).is_ok()
    };
    assert!(admits(json!({"attempt": 1, "supervisor": "s"})));
    assert!(admits(json!({"verdict": "BLOCKED", "blocker": "No database"})));
    let nowhere = Finding { artifact: " ".into(), ..fixtures::finding("Round half up.") };
    for keys in [
        json!({"attempt": 2}),
        json!({"supervisor": "w"}),
        json!({"evidence_refs": ["x"]}),
        json!({"verdict": "REVISE", "findings": [nowhere]}),
    ] {
        assert!(!admits(keys.clone()), "{keys}");
    }
}

#[test]
fn of_a_diffs_parts_the_gravest_verdict_stands_and_nothing_is_dropped() {
    let pass = fixtures::pass(&fixtures::report(1, None)).audit;
    let said = |text: &str| Some(text.to_owned());
    let first = Audit { warning: said("None"), ..pass.clone() };
    let second = Audit {
        verdict: Decision::Blocked,
        blocker: said("No database"),
        warning: said("It is slow"),
        evidence_refs: vec!["x".into()],
        ..pass.clone()
    };
    let all = Audit::merge(vec![first, second, pass.clone()]).unwrap();
    assert_eq!(all.evidence_refs, [&pass.evidence_refs[0], "x"]);
    assert_eq!(
        (all.verdict, all.named_blocker(), all.named_warning()),
        (Decision::Blocked, Some("No database"), Some("It is slow"))
    );
}

#[test]
fn a_report_must_follow_from_its_findings() {
    let with = |level, flags: usize, failing| {
        let finding = finding::Finding::new(level, finding::Rule::TestFailed, "a", 1, "seen");
        let mut report = fixtures::report(1, None);
        if failing {
            let results = vec![(GateType::TestIntegrity, vec![Observation::fail("a", "b", "c")])];
            report = GateReport::new(report.subject, results, Vec::new(), report.change, false);
        }
        let [id, rule, path, message] = ["f1"; 4].map(String::from);
        report.flags = vec![Flag { id, rule, path, line: None, message }; flags];
        report.integrity = finding::Integrity { findings: vec![finding], ..Default::default() };
        report.is_consistent()
    };
    use finding::Level;
    assert!(
        with(Level::Note, 0, false) && with(Level::Flag, 1, false) && with(Level::Fail, 0, true)
    );
    assert!(!with(Level::Flag, 0, false) && !with(Level::Fail, 0, false));
}
