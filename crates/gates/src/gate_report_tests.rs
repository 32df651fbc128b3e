//! Tests of a run's gate report.

use std::time::Duration;

use countersign_core::finding::{CheckId, Tally};
use countersign_core::research::Research;
use countersign_core::text::name;
use countersign_core::visual::Image;

use super::*;
use crate::profiles::DeliverableResults;
use crate::test_support::TestChange;

/// The inputs of a report in which every gate passes.
struct Inputs {
    results: GateResults,
    facts: RunFacts,
}

impl Inputs {
    fn new(change: &TestChange) -> Self {
        let results = GateResults {
            integrity: Integrity::default(),
            needs_fresh_base: false,
            command_observations: vec![Observation::pass("pytest", "it exited with code 0")],
            check_observations: Vec::new(),
            outside_scope: Vec::new(),
            unfinished_lines: Vec::new(),
            deliverables: DeliverableResults::default(),
            reused_cache: false,
            head: None,
        };
        let run = "20260101-000000-000abcde".parse().unwrap();
        let subject =
            Subject { run, attempt: 1, tree: change.head.clone(), contract_sha256: Digest::of("") };
        let facts = RunFacts {
            subject,
            same_model: None,
            parties: "worker w and supervisor s".into(),
            open_holds: Vec::new(),
            receipts: Vec::new(),
            repetition: None,
            started: Instant::now(),
        };
        Self { results, facts }
    }

    fn gates(&self, change: &TestChange) -> Gates {
        let candidate = change.context().candidate;
        list_gates(&self.results, candidate, &self.facts, &change.settings, &change.blobs)
            .unwrap()
            .0
    }

    /// The whole report. The task's action, if it has one, gets a dry run that passes.
    fn report(self, change: &TestChange) -> GateReport {
        let dry_run = |_: &Action| {
            let digest = Digest::of("");
            Ok(DryRun {
                content_sha256: digest.clone(),
                passed: true,
                text: "ok".into(),
                log: digest,
            })
        };
        let candidate = change.context().candidate;
        make_report(self.results, candidate, self.facts, &change.settings, &change.blobs, dry_run)
            .unwrap()
    }

    fn gate(&self, change: &TestChange, kind: GateType) -> Vec<Observation> {
        self.gates(change).into_iter().find(|(other, _)| *other == kind).unwrap().1
    }

    fn failed_gates(&self, change: &TestChange) -> String {
        let mut gates = self.gates(change);
        gates.retain(|(_, observations)| observations.iter().any(|seen| !seen.passed));
        Vec::from_iter(gates.iter().map(|(kind, _)| name(kind))).join(" ")
    }
}

fn failure() -> Observation {
    Observation::fail("a", "it is wrong", "Fix it.")
}

#[test]
fn each_fault_fails_its_own_gate() {
    let change = TestChange::to_product(&[]);
    let check = |corrupt: fn(&mut Inputs), expected: &str| {
        let mut inputs = Inputs::new(&change);
        corrupt(&mut inputs);
        assert_eq!(inputs.failed_gates(&change), expected);
    };
    check(|_| {}, "");
    check(|inputs| inputs.facts.same_model = Some("one name".into()), "role_separation");
    check(|inputs| inputs.facts.open_holds.push("legal".into()), "human_holds");
    check(|inputs| inputs.facts.receipts.push(Digest::of("lost")), "evidence_refs");
    check(
        |inputs| inputs.results.command_observations[0].blob = Some(Digest::of("lost")),
        "evidence_refs",
    );
    check(|inputs| inputs.facts.repetition = Some(failure()), "progress");
    check(|inputs| inputs.results.command_observations.push(failure()), "command");
    check(|inputs| inputs.results.check_observations.push(failure()), "test_integrity");
    check(|inputs| inputs.results.outside_scope.push(failure()), "allowed_paths");
    check(|inputs| inputs.results.unfinished_lines.push(failure()), "unfinished_markers");
    check(
        |inputs| inputs.results.deliverables.gates.push((GateType::Images, vec![failure()])),
        "images",
    );

    let unchanged = TestChange::new(&[("a", "a")], &[]);
    assert_eq!(Inputs::new(&unchanged).failed_gates(&unchanged), "change");
}

#[test]
fn a_failing_finding_of_any_rule_fails_a_gate_and_a_flag_does_not() {
    let change = TestChange::to_product(&[]);
    for rule in Rule::ALL {
        let expected = match rule {
            Rule::TestFailed | Rule::CommandFailed => continue,
            Rule::UntestableChange | Rule::CredentialAdded => "change",
            Rule::ProtectedPath => "protected_paths",
            Rule::RequiredFile => "required_files",
            Rule::FilesAltered => "hashes",
            _ => "test_integrity",
        };
        for (level, expected) in [(Level::Fail, expected), (Level::Flag, "")] {
            let mut inputs = Inputs::new(&change);
            inputs.results.integrity.findings.push(Finding::new(level, *rule, "a", 1, "seen"));
            assert_eq!(inputs.failed_gates(&change), expected, "{rule:?}");
        }
    }
}

#[test]
fn failed_tests_are_named_once_beside_the_test_command_that_failed() {
    let change = TestChange::to_product(&[]);
    let mut inputs = Inputs::new(&change);
    let failed = |command| Observation::fail(command, "it exited with code 1", "Fix it.");
    inputs.results.command_observations.extend([
        failed("lint"),
        failed("pytest"),
        failed("pytest"),
    ]);
    inputs.results.integrity.findings = vec![
        Finding::new(Level::Fail, Rule::TestFailed, "test_a.py", 4, "it fails"),
        Finding::new(Level::Fail, Rule::CommandFailed, "test_a.py", 1, "it fails"),
    ];
    let mut places = Vec::new();
    for (_, observations) in command_gates(&inputs.results, &change.settings) {
        places.push(list(observations.iter().map(|seen| &seen.artifact), 9));
    }
    assert_eq!(places, ["pytest", "lint", "pytest, test_a.py:4", "pytest"]);
}

#[test]
fn a_passing_gate_says_what_it_proved_and_what_it_did_not() {
    let mut change = TestChange::to_product(&[]);
    let mut inputs = Inputs::new(&change);
    let text =
        |inputs: &Inputs, change: &TestChange, kind| inputs.gate(change, kind).remove(0).text;
    inputs.results.integrity.head = Some(Tally::default());
    assert_eq!(
        text(&inputs, &change, GateType::TestIntegrity),
        "no check that runs tests could be made"
    );

    let integrity = &mut inputs.results.integrity;
    integrity.head = Some(Tally { runners: vec!["tap".into()], passed: 3, failed: 0, skipped: 1 });
    integrity.ran = vec![CheckId::new("injection")];
    integrity.findings = vec![
        Finding::new(Level::Note, Rule::ProtectedPath, "a", 1, "waived"),
        Finding::new(Level::Note, Rule::Stub, "a", 1, "waived"),
    ];
    change.baseline.rewritten = vec!["lock".into()];
    assert_eq!(
        text(&inputs, &change, GateType::TestIntegrity),
        "3 tests passed, 0 failed and 1 were skipped; these checks ran: injection"
    );
    assert_eq!(text(&inputs, &change, GateType::ProtectedPaths), "waived");
    assert!(text(&inputs, &change, GateType::Hashes).ends_with("rewrite lock, as on the base"));
}

#[test]
fn the_report_carries_the_findings_the_flags_and_the_deliverables() {
    let change = TestChange::to_product(&[]);
    let mut inputs = Inputs::new(&change);
    let findings = vec![Finding::new(Level::Flag, Rule::HardCoded, "app.py", 1, "seen")];
    let image = Image {
        path: "a.png".into(),
        sha256: Digest::of(""),
        media_type: "image/png".into(),
        width: 1,
        height: 1,
        frames: 1,
    };
    let research = Research { claims: Vec::new(), uncovered_figures: Vec::new() };
    inputs.results.integrity.findings = findings.clone();
    inputs.results.deliverables.images = vec![image.clone()];
    inputs.results.deliverables.research = Some(research.clone());
    inputs.facts.started -= Duration::from_secs(1);

    let report = inputs.report(&change);
    assert!(report.passed && report.millis >= 1000);
    assert_eq!((report.integrity.findings, report.flags.len()), (findings, 1));
    assert_eq!((report.images, report.research), (vec![image], Some(research)));
    assert_eq!(report.dry_run, None);
}

#[test]
fn an_action_gets_its_dry_run_only_if_every_gate_passes_and_holds_are_left_to_it() {
    let mut change = TestChange::to_product(&[]);
    let action = r#"{"name": "publish", "account": "docs", "dry_run": "try", "command": "send"}"#;
    change.settings.action = Some(serde_json::from_str(action).unwrap());
    let has_content_gate =
        |report: &GateReport| report.gates.iter().any(|gate| gate.kind == GateType::ActionContent);

    let mut inputs = Inputs::new(&change);
    inputs.facts.open_holds.push("legal".into());
    let report = inputs.report(&change);
    assert!(report.passed && report.dry_run.is_some() && has_content_gate(&report));

    let mut inputs = Inputs::new(&change);
    inputs.results.command_observations.push(failure());
    let report = inputs.report(&change);
    assert!(!report.passed && report.dry_run.is_none() && !has_content_gate(&report));
}

#[test]
fn a_long_list_is_shortened_only_in_a_gate_that_fails() {
    let passes = vec![Observation::pass("a", "seen"); MAX_FAILURES + 5];
    assert_eq!(shortened(passes.clone()), passes);
    assert_eq!(shortened(vec![failure(); MAX_FAILURES]), vec![failure(); MAX_FAILURES]);
    let with_late_failure = shortened([passes, vec![failure()]].concat());
    assert_eq!(with_late_failure.len(), MAX_FAILURES + 1);
    assert!(!with_late_failure[MAX_FAILURES].passed);
}
