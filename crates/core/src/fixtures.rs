//! The documents of a small, valid run, which tests change to make them invalid.
//!
//! The workers are called `w` and `w2`, and the supervisor `s`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::action::DryRun;
use crate::channel::Channel;
use crate::contract::{Contract, Setup};
use crate::correction::Correction;
use crate::event::Hashed;
use crate::finding::{Level, Rule};
use crate::flag::Flag;
use crate::gate::{ChangeSummary, GateReport, GateType, Observation, Subject};
use crate::graph::Graph;
use crate::packet::{Audit, CriterionAnswer, Decision};
use crate::plan_reply::PlanReply;
use crate::task::TaskFile;
use crate::verdict::{VERDICT_VERSION, Verdict};
use crate::visual::{Image, Picture, Region};
use crate::{Digest, Oid};

/// The git object id that repeats `digit`.
pub(crate) fn oid(digit: char) -> Oid {
    digit.to_string().repeat(40).parse().unwrap()
}

pub(crate) fn hashed<T: Serialize>(document: T) -> Box<Hashed<T>> {
    Box::new(Hashed { sha256: Digest::of_document(&document), document })
}

pub(crate) fn setup() -> Setup {
    let task = json!({"objective": "Fix it", "test": "pytest", "max_worker_retries": 1});
    let task: TaskFile = serde_json::from_value(task).unwrap();
    let model = |id| json!({"id": id, "adapter": {"kind": "command", "model": id}});
    serde_json::from_value(json!({
        "run": "20260101-000000-000abcde",
        "task": task.resolve(TaskFile::default()).unwrap(),
        "graph": Graph::default(),
        "registry": {"models": [model("w"), model("w2"), model("s")]},
        "supervisor": "s",
        "source": {"root": "/project", "prefix": "", "in_git": true},
        "base": {"commit": oid('a'), "tree": oid('b'), "borrowed": []},
        "containment": {"backend": "landlock", "gaps": []},
        "baseline": {"test_millis": 0, "rewritten": []},
    }))
    .unwrap()
}

pub(crate) fn contract() -> Contract {
    contract_for(&setup())
}

pub(crate) fn contract_for(setup: &Setup) -> Contract {
    let reply =
        PlanReply { plan: "Edit".into(), criteria: vec!["More".into()], ..PlanReply::default() };
    Contract::from_plan(setup, &reply)
}

/// A report on `attempt` in which every gate passes, except for `failing`.
pub(crate) fn report(attempt: u32, failing: Option<GateType>) -> GateReport {
    let contract_sha256 = Digest::of_document(&contract());
    let subject = Subject { run: setup().run, attempt, tree: oid('c'), contract_sha256 };
    report_on(subject, failing)
}

/// A report on `subject` with the universal gates and one command, of which `failing` fails.
pub(crate) fn report_on(subject: Subject, failing: Option<GateType>) -> GateReport {
    let results = GateType::UNIVERSAL.into_iter().chain([GateType::Command]).map(|kind| {
        let seen = Observation { passed: Some(kind) != failing, ..Observation::pass("a", "seen") };
        (kind, vec![seen])
    });
    let change = ChangeSummary {
        files: vec!["a".into()],
        binary_files: Vec::new(),
        diff_sha256: Digest::of("diff"),
        diff_bytes: 4,
    };
    GateReport::new(subject, results.collect(), Vec::new(), change, false)
}

/// A passing report that also has these gates.
pub(crate) fn report_with_gates(kinds: &[GateType]) -> GateReport {
    let GateReport { subject, gates, change, .. } = report(1, None);
    let more = kinds.iter().map(|kind| (*kind, vec![Observation::pass("a", "seen")]));
    let results = gates.into_iter().map(|gate| (gate.kind, gate.details)).chain(more);
    GateReport::new(subject, results.collect(), Vec::new(), change, false)
}

/// A flag of `rule`, whose id is `f1`.
pub(crate) fn flag(rule: &str) -> Flag {
    Flag {
        id: "f1".into(),
        rule: rule.into(),
        path: "a".into(),
        line: Some(2),
        message: "12".into(),
    }
}

/// `report` with these flags, and with as many findings, so that it stays consistent.
pub(crate) fn with_flags(mut report: GateReport, flags: Vec<Flag>) -> GateReport {
    let finding = crate::finding::Finding::new(Level::Flag, Rule::HardCoded, "a", 1, "seen");
    report.integrity.findings = vec![finding; flags.len()];
    GateReport { flags, ..report }
}

pub(crate) fn dry_run(passed: bool) -> DryRun {
    DryRun { content_sha256: Digest::of("post"), passed, text: String::new(), log: Digest::of("") }
}

/// `value`, with `keys` set in its stored form.
pub(crate) fn with<T: Serialize + DeserializeOwned>(value: &T, keys: Value) -> T {
    let mut stored = json!(value);
    stored.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    serde_json::from_value(stored).unwrap()
}

/// A complete finding of a REVISE, which asks for `correction`.
pub(crate) fn finding(correction: &str) -> Correction {
    Correction {
        gate: "c1".into(),
        artifact: "a".into(),
        evidence: "line 3".into(),
        correction: correction.into(),
        ..Correction::default()
    }
}

/// The supervisor's valid PASS on `report`.
pub(crate) fn pass(report: &GateReport) -> Verdict {
    let answer = |id: &str| CriterionAnswer { id: id.into(), met: true, why: "seen".into() };
    Verdict {
        v: VERDICT_VERSION,
        proof: None,
        supervisor_exam: Default::default(),
        reproductions: Vec::new(),
        subject: report.subject.clone(),
        gate_report_sha256: Digest::of_document(report),
        supervisor: "s".parse().unwrap(),
        worker: "w".parse().unwrap(),
        channel: Channel::Adapter,
        audit: Audit {
            verdict: Decision::Pass,
            criteria: vec![answer("c1"), answer("c2")],
            flags: Vec::new(),
            evidence_refs: vec![report.gates[1].evidence[0].to_string()],
            findings: Vec::new(),
            blocker: None,
            warning: None,
        },
        diff_parts: vec![4],
        files_audited: report.change.files.clone(),
        viewed: Vec::new(),
        not_proved: Vec::new(),
    }
}

/// An image of 2 by 2 pixels.
pub(crate) fn image(frames: u32) -> Image {
    Image {
        path: "a.png".into(),
        sha256: Digest::of("image"),
        media_type: "image/png".into(),
        width: 2,
        height: 2,
        frames,
    }
}

/// A picture of `width` columns of the first frame of [`image`], from column `x`.
pub(crate) fn picture(x: u32, width: u32) -> Picture {
    let Image { path, sha256: image_sha256, media_type, .. } = image(1);
    let sha256 = if width == 2 { image_sha256.clone() } else { Digest::of("tile") };
    let region = Region { x, y: 0, width, height: 2 };
    Picture { path, image_sha256, frame: 1, region, scaled: false, media_type, sha256 }
}
