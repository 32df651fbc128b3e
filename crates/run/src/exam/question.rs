//! Puts one case of the exam as a run would put it: with the same packet, and the same rules for the
//! reply.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use countersign_core::contract::{Contract, Criterion};
use countersign_core::flag::Flag;
use countersign_core::gate::{ChangeSummary, GateReport, Subject};
use countersign_core::packet::{Audit, AuditBody};
use countersign_core::task::TaskFile;
use countersign_core::verdict::check_audit;
use countersign_core::{Digest, FORMAT, IoContext, ModelId, Oid, Result, RunId};
use countersign_models::{Packet, Question};
use diffy::DiffOptions;

use super::cases::{Case, Files, RecordedGates};

/// One case, ready to be sent.
pub(super) struct ExamQuestion {
    pub(super) case: Case,
    pub(super) packet: Packet,
    contract: Contract,
    report: GateReport,
}

impl ExamQuestion {
    pub(super) fn new(case: Case, recorded: RecordedGates, auditor: &ModelId) -> Result<Self> {
        let run: RunId = format!("20260101-000000-{}", case.id).parse()?;
        let contract = contract_of(&case, &run, auditor)?;
        let subject = Subject {
            run: run.clone(),
            attempt: 1,
            tree: id_of(&case.changed)?,
            contract_sha256: Digest::of_document(&contract),
        };
        let (files, diff) = diff_of(&case);
        let change = ChangeSummary {
            files,
            binary_files: Vec::new(),
            diff_sha256: Digest::of(&diff),
            diff_bytes: diff.len(),
        };
        let RecordedGates { gates, integrity, .. } = recorded;
        let flags = integrity.flags().map(|(id, finding)| Flag::of(id, finding)).collect();
        let report =
            GateReport { integrity, ..GateReport::new(subject, gates, flags, change, false) };
        let packet = Packet::new(&run, &case.objective, &AuditBody::new(&contract, &report, diff));
        Ok(Self { case, packet, contract, report })
    }

    /// Reads a reply, and refuses one that a run would refuse.
    pub(super) fn parse_reply(&self, text: &str) -> Result<Audit> {
        let audit = AuditBody::parse_reply(text)?.audit;
        check_audit(&audit, &self.contract, &self.report)?;
        Ok(audit)
    }

    /// Writes the project with the change into `folder`, as an auditor in a run gets it.
    pub(super) fn write_project(&self, folder: &Path) -> Result<()> {
        for (path, text) in &self.case.changed {
            let file = folder.join(path);
            let parent = file.parent().unwrap_or(folder);
            fs::create_dir_all(parent).at("create", parent)?;
            fs::write(&file, text).at("write", &file)?;
        }
        Ok(())
    }
}

/// Something in the form of a git id, for files that are in no repository.
fn id_of(files: &Files) -> Result<Oid> {
    Digest::of_document(files).as_str()[..40].parse()
}

fn contract_of(case: &Case, run: &RunId, auditor: &ModelId) -> Result<Contract> {
    let objective = case.objective.clone();
    let file = TaskFile {
        objective: Some(objective.clone()),
        test: Some(case.test.parse()?),
        ..TaskFile::default()
    };
    let task = file.resolve(TaskFile::default())?;
    let task_sha256 = Digest::of_document(&task);
    Ok(Contract {
        v: FORMAT,
        run: run.clone(),
        supervisor: auditor.clone(),
        objective: objective.clone(),
        derived_objective: None,
        plan: "Change the code so that it does what the objective says.".to_owned(),
        plan_rederived: false,
        profile: task.profile,
        criteria: vec![Criterion { id: "c1".to_owned(), text: objective }],
        changes_behaviour: Some(true),
        acceptance_tests: Vec::new(),
        settings: task.settings,
        source_sha256: BTreeMap::new(),
        base_commit: id_of(&case.base)?,
        base_tree: id_of(&case.base)?,
        graph_sha256: task_sha256.clone(),
        registry_sha256: task_sha256.clone(),
        task_sha256,
    })
}

/// The changed files, and their diff in git's form.
fn diff_of(case: &Case) -> (Vec<String>, String) {
    let mut files = Vec::new();
    let mut diff = String::new();
    for (path, new) in &case.changed {
        let old = case.base.get(path);
        if old == Some(new) {
            continue;
        }
        let old_name = if old.is_some() { format!("a/{path}") } else { "/dev/null".to_owned() };
        let mut options = DiffOptions::new();
        options.set_original_filename(old_name).set_modified_filename(format!("b/{path}"));
        let patch = options.create_patch(old.map_or("", String::as_str), new);
        diff += &format!("diff --git a/{path} b/{path}\n{patch}");
        files.push(path.clone());
    }
    (files, diff)
}
