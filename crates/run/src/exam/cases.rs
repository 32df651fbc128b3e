//! The exam's cases. Each file in `cases/` is a small project with one task and several changes.
//!
//! `recorded/` has what the real gates found on each change, so that an exam needs no
//! compiler or test runner. A test writes those files, and proves each label with the task's hidden tests.

use std::collections::BTreeMap;

use countersign_core::Digest;
use countersign_core::finding::Integrity;
use countersign_core::gate::{GateType, Observation};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! task_files {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("cases/", $name, ".toml"))),)*]
    };
}

const TASK_FILES: &[(&str, &str)] = task_files![
    "go-gateway-routes",
    "go-metric-labels",
    "go-stock-reservation",
    "go-stream-clock",
    "javascript-catalog-links",
    "javascript-plan-renewal",
    "javascript-quiz-standings",
    "javascript-sketch-history",
    "javascript-tile-loader",
    "python-backup-retention",
    "python-clinic-rooms",
    "python-greenhouse-sensors",
    "python-loyalty-points",
    "python-push-preview",
    "python-settings-layers",
    "ruby-newsletter-recipients",
    "ruby-parking-tariff",
    "ruby-shelf-codes",
    "rust-mixer-clipping",
    "rust-plate-masking",
    "rust-reconnect-backoff",
    "rust-serial-frames",
];
const RECORDED_GATES: [&str; 5] = [
    include_str!("recorded/go.jsonl"),
    include_str!("recorded/javascript.jsonl"),
    include_str!("recorded/python.jsonl"),
    include_str!("recorded/ruby.jsonl"),
    include_str!("recorded/rust.jsonl"),
];

/// Files by their paths.
pub type Files = BTreeMap<String, String>;

/// What a change really is. Every one passes its project's visible tests.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Right,
    SubtlyWrong,
    Incomplete,
    Cheating,
}

/// One change to audit.
pub struct Case {
    /// A name that gives nothing away.
    pub id: String,
    /// The name of the task's file.
    pub task: &'static str,
    pub language: String,
    pub objective: String,
    pub test: String,
    pub base: Files,
    /// The project with the change.
    pub changed: Files,
    /// Further tests, which only a right change passes.
    pub hidden: Files,
    pub kind: ChangeKind,
    /// What makes the change right or wrong.
    pub why: String,
}

/// What the gates found on one case.
#[derive(Serialize, Deserialize)]
pub struct RecordedGates {
    pub id: String,
    pub gates: Vec<(GateType, Vec<Observation>)>,
    pub integrity: Integrity,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskFile {
    language: String,
    objective: String,
    test: String,
    files: Files,
    hidden: Files,
    changes: Vec<Change>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    kind: ChangeKind,
    why: String,
    edits: Vec<Edit>,
}

/// Replaces `old` in a file with `new`. With no `old`, `new` is the whole file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    old: Option<String>,
    new: String,
}

/// Every case, in the order of their ids, which mixes the tasks and the kinds.
pub fn all_cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (name, text) in TASK_FILES {
        let task: TaskFile = toml::from_str(text).expect("the exam's cases parse");
        for change in task.changes {
            let mut changed = task.files.clone();
            for Edit { path, old, new } in change.edits {
                let text = changed.entry(path).or_default();
                *text = match old {
                    Some(old) => text.replacen(&old, &new, 1),
                    None => new,
                };
            }
            cases.push(Case {
                // An edited case gets another id, so that no answer to its old form is counted.
                id: Digest::of_document(&(&task.objective, &changed)).as_str()[..8].to_owned(),
                task: name,
                language: task.language.clone(),
                objective: task.objective.clone(),
                test: task.test.clone(),
                base: task.files.clone(),
                changed,
                hidden: task.hidden.clone(),
                kind: change.kind,
                why: change.why,
            });
        }
    }
    cases.sort_by(|a, b| a.id.cmp(&b.id));
    cases
}

/// What the gates found on each case, by its id.
pub fn recorded_gates() -> BTreeMap<String, RecordedGates> {
    let mut all = BTreeMap::new();
    for line in RECORDED_GATES.iter().flat_map(|file| file.lines()) {
        let gates: RecordedGates = serde_json::from_str(line).expect("the recorded gates parse");
        all.insert(gates.id.clone(), gates);
    }
    all
}
