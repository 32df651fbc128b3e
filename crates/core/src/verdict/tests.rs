//! Tests of what makes a verdict acceptable. Most start from a valid PASS, and change one thing.

use serde_json::json;

use super::{Verdict, VerdictInputs};
use crate::channel::Channel;
use crate::contract::Contract;
use crate::correction::Correction;
use crate::finding::{self, Level, Rule};
use crate::fixtures::{self, image, picture};
use crate::gate::{GateReport, GateType, Observation};
use crate::packet::{Audit, AuditReply, Decision};
use crate::visual::{Picture, Region, Viewed, Viewing};
use crate::{Digest, Result};

/// The inputs for a verdict for which no picture was sent and no flag accepted.
fn inputs<'a>(
    contract: &'a Contract,
    report: &'a GateReport,
    report_sha256: &'a Digest,
) -> VerdictInputs<'a> {
    VerdictInputs {
        supervisor_flag: None,
        contract,
        report,
        report_sha256,
        shown: &[],
        acceptances: &[],
    }
}

/// Whether a valid PASS still yields its proof after `edit` has changed it or its report.
fn passes_after(edit: impl FnOnce(&mut Verdict, &mut GateReport)) -> Result<bool> {
    let contract = fixtures::contract();
    let mut report = fixtures::report(1, None);
    let mut verdict = fixtures::pass(&report);
    let report_sha256 = verdict.gate_report_sha256.clone();
    edit(&mut verdict, &mut report);
    let pass = inputs(&contract, &report, &report_sha256).judge(&verdict)?;
    Ok(pass.is_some())
}

/// Asserts that after `edit` the verdict is refused, with a message that has `expected` in it.
#[track_caller]
fn refused(expected: &str, edit: impl FnOnce(&mut Verdict, &mut GateReport)) {
    let error = passes_after(edit).unwrap_err();
    assert!(error.message.contains(expected), "{error}");
}

#[test]
fn a_valid_verdict_passes() {
    assert_eq!(passes_after(|_, _| {}), Ok(true));
    assert_eq!(passes_after(|verdict, _| verdict.audit.blocker = Some("None.".into())), Ok(true));
}

#[test]
fn a_verdict_from_elsewhere_is_refused() {
    refused("another run", |verdict, _| verdict.subject.attempt = 2);
    refused("another run", |verdict, _| verdict.subject.tree = fixtures::oid('f'));
    refused("another run", |verdict, _| {
        verdict.subject.run = "20260101-000000-000fffff".parse().unwrap()
    });
    refused("another run", |verdict, _| verdict.subject.contract_sha256 = Digest::of("x"));
    refused("another gate report", |verdict, _| verdict.gate_report_sha256 = Digest::of("x"));
    refused("not the pinned", |verdict, _| verdict.supervisor = "w2".parse().unwrap());
    refused("their own work", |verdict, _| verdict.worker = verdict.supervisor.clone());
}

#[test]
fn pass_answers_everything_and_cites_current_evidence() {
    refused("must answer the criterion c1", |verdict, _| drop(verdict.audit.criteria.remove(0)));
    refused("with a reason", |verdict, _| verdict.audit.criteria[0].why = " ".into());
    refused("is not met", |verdict, _| verdict.audit.criteria[1].met = false);
    refused("must cite", |verdict, _| verdict.audit.evidence_refs.clear());
    refused("stale", |verdict, _| {
        verdict
            .audit
            .evidence_refs
            .extend(fixtures::pass(&fixtures::report(2, None)).audit.evidence_refs);
    });
    refused("findings or a blocker", |verdict, _| {
        verdict.audit.blocker = Some("no database".into())
    });
    refused("whole diff", |verdict, _| verdict.diff_parts[0] -= 1);
    refused("whole diff", |verdict, _| verdict.files_audited.clear());
    refused("must answer the flag f1", |_, report| report.flags.push(fixtures::flag("stub")));
}

#[test]
fn no_prose_overrules_a_gate() {
    refused("a gate failed", |_, report| *report = fixtures::report(1, Some(GateType::Command)));
    refused("a gate failed", |_, report| report.gates[3].details[0].passed = false);
    refused("did not run", |_, report| report.gates.retain(|gate| gate.kind != GateType::Command));
    refused("did not run", |_, report| report.gates.retain(|gate| gate.kind != GateType::Hashes));
}

#[test]
fn pass_needs_the_test_integrity_gate() {
    assert!(GateType::UNIVERSAL.contains(&GateType::TestIntegrity));
    refused("a gate failed", |_, report| {
        report.gates.retain(|gate| gate.kind != GateType::TestIntegrity)
    });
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
        move |verdict: &mut Verdict, _: &mut GateReport| {
            verdict.audit.verdict = Decision::Revise;
            verdict.audit.findings.push(fixtures::finding(correction));
        }
    };
    assert_eq!(passes_after(revise("Round half up.")), Ok(false));
    assert_eq!(passes_after(revise("使用四舍五入")), Ok(false));
    for vague in ["try again", "Please fix it and try again!", ""] {
        refused("is no correction", revise(vague));
    }
    refused("needs a finding", |verdict, _| verdict.audit.verdict = Decision::Revise);
    refused("name its blocker", |verdict, _| verdict.audit.verdict = Decision::Blocked);
}

#[test]
fn each_profile_needs_its_gates_and_what_they_leave() {
    use GateType::*;
    let passage = json!({"path": "a", "line": 1, "text": "", "context": ""});
    let research =
        json!({"claims": [{"claim": passage, "quotation": passage}], "uncovered_figures": []});
    let action = json!({"name": "n", "account": "a", "dry_run": "echo", "command": "true"});
    for (key, setting, kinds, field, evidence) in [
        ("images", json!([]), &[Images][..], "images", json!([image(1)])),
        ("claims", json!("c"), &[Sources, Claims], "research", research),
        ("action", action, &[ActionContent], "dry_run", json!(fixtures::dry_run(true))),
    ] {
        let contract = fixtures::with(&fixtures::contract(), json!({key: setting}));
        let judge = |kinds: &[GateType], keys| {
            let report = fixtures::with(&fixtures::report_with_gates(kinds), keys);
            let verdict = fixtures::pass(&report);
            let inputs = inputs(&contract, &report, &verdict.gate_report_sha256);
            VerdictInputs { shown: &[picture(0, 2)], ..inputs }.judge(&verdict).is_ok()
        };
        assert!(judge(kinds, json!({field: evidence})), "{key}");
        assert!(!judge(kinds, json!({})), "{key}");
        assert!(!judge(&kinds[1..], json!({field: evidence})), "{key}");
        assert!(!judge(&kinds[..kinds.len() - 1], json!({field: evidence})), "{key}");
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
        let contract = fixtures::contract();
        let inputs =
            VerdictInputs { shown, ..inputs(&contract, &report, &verdict.gate_report_sha256) };
        let how = inputs.viewings(channel, attested).pop().map(|viewing| viewing.how);
        assert_eq!(inputs.judge(&verdict).is_ok(), how.is_some());
        how
    };
    let whole = picture(0, 2);
    let own = [image(1).sha256];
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
    let contract = fixtures::contract();
    let report = fixtures::report(1, None);
    let report_sha256 = Digest::of("");
    let admits = |keys: serde_json::Value| {
        let mut reply = json!(fixtures::pass(&report).audit);
        reply.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        let reply: AuditReply = serde_json::from_value(reply).unwrap();
        inputs(&contract, &report, &report_sha256).admit(reply).is_ok()
    };
    assert!(admits(json!({"attempt": 1, "supervisor": "s"})));
    assert!(admits(json!({"verdict": "BLOCKED", "blocker": "No database"})));
    let nowhere = Correction { artifact: " ".into(), ..fixtures::finding("Round half up.") };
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
    for (level, flags, gate_fails, is_consistent) in [
        (Level::Note, 0, false, true),
        (Level::Flag, 1, false, true),
        (Level::Fail, 0, true, true),
        (Level::Flag, 0, false, false),
        (Level::Fail, 0, false, false),
    ] {
        let mut report = fixtures::report(1, None);
        if gate_fails {
            let gates = vec![(GateType::TestIntegrity, vec![Observation::fail("a", "b", "c")])];
            report = GateReport::new(report.subject, gates, Vec::new(), report.change, false);
        }
        report.flags = vec![fixtures::flag("stub"); flags];
        let finding = finding::Finding::new(level, Rule::TestFailed, "a", 1, "seen");
        report.integrity.findings = vec![finding];
        assert_eq!(report.is_consistent(), is_consistent, "{level:?} with {flags} flag(s)");
    }
}
