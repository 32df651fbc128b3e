//! Proves the label of each of the exam's cases, and holds its recorded gates to what the real ones
//! find. With `COUNTERSIGN_TEST_RECORD=1` it records them again.

use std::path::Path;

use countersign_core::finding::Integrity;
use countersign_core::gate::GateReport;
use countersign_run::exam::cases::{Case, ChangeKind, RecordedGates, all_cases, recorded_gates};
use serde_json::{Value, json};

use crate::support::*;

/// Has the real gates judge the case as a run's would, and then runs its hidden tests.
fn run_gates(case: &Case) -> RecordedGates {
    let mut world = World::with_runners(&[]);
    world.speed_up_runners();
    for files in [&case.base, &case.changed] {
        for (path, text) in files {
            world.write(path, text);
        }
        world.commit();
    }
    world.model("s", approves);
    let task = json!({"objective": case.objective, "test": case.test, "flag_lines_not_run": true});
    let task = world.write(world.path("task.json"), task.to_string());
    let ran = world.cs(&["check", "HEAD~..HEAD", "--supervisor", "s", "--task", &task]);
    assert_eq!(ran.json["verdict"], "PASS", "{}: {}\n{}", case.task, case.why, ran.stderr);

    for (path, text) in &case.hidden {
        world.write(path, text);
    }
    let passes = world.sh(&format!("({}) > /dev/null 2>&1 && echo yes || echo no", case.test));
    assert_eq!(passes == "yes", case.kind == ChangeKind::Right, "{}: {}", case.task, case.why);

    let report = ran.file("gate-report.json").to_string();
    let report = report.replace(&world.project.display().to_string(), "/project");
    let report = report.replace(&world.path("").display().to_string(), "/");
    let GateReport { gates, integrity, .. } = serde_json::from_str(&report).unwrap();
    let mut observations = Vec::from_iter(gates.into_iter().map(|gate| (gate.kind, gate.details)));
    for observation in observations.iter_mut().flat_map(|(_, details)| details) {
        observation.blob = None;
    }
    let Integrity { findings, skipped, proof, .. } = integrity;
    let integrity = Integrity { findings, skipped, proof, ..Integrity::default() };
    RecordedGates { id: case.id.clone(), gates: observations, integrity }
}

/// What an auditor is told, without what depends on the seed or the machine.
fn essentials(gates: &RecordedGates) -> Value {
    let rules = Vec::from_iter(
        gates.integrity.findings.iter().map(|finding| (finding.level, finding.rule)),
    );
    let proof = gates.integrity.proof.as_ref().unwrap();
    json!([rules, proof.fixed_tests, proof.lines_not_run])
}

fn assert_cases(language: &str) {
    let cases = all_cases().into_iter().filter(|case| case.language.to_lowercase() == language);
    let found = Vec::from_iter(cases.map(|case| run_gates(&case)));
    assert!(found.len() >= 9);
    if std::env::var_os("COUNTERSIGN_TEST_RECORD").is_some() {
        let lines: String = found.iter().map(|gates| format!("{}\n", json!(gates))).collect();
        let folder = Path::new(docs::REPOSITORY).join("crates/run/src/exam/recorded");
        return std::fs::write(folder.join(format!("{language}.jsonl")), lines).unwrap();
    }
    let recorded = recorded_gates();
    for gates in &found {
        assert_eq!(essentials(gates), essentials(&recorded[&gates.id]), "{}", gates.id);
    }
}

#[test]
#[ignore = "needs Python"]
fn the_cases_in_python_are_as_labelled_and_as_recorded() {
    assert_cases("python");
}

#[test]
#[ignore = "needs Node.js"]
fn the_cases_in_javascript_are_as_labelled_and_as_recorded() {
    assert_cases("javascript");
}

#[test]
#[ignore = "needs Go"]
fn the_cases_in_go_are_as_labelled_and_as_recorded() {
    assert_cases("go");
}

#[test]
#[ignore = "needs Cargo"]
fn the_cases_in_rust_are_as_labelled_and_as_recorded() {
    assert_cases("rust");
}

#[test]
#[ignore = "needs Ruby"]
fn the_cases_in_ruby_are_as_labelled_and_as_recorded() {
    assert_cases("ruby");
}
