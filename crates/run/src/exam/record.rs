//! What is kept of a model's exam: its answers so far, and its latest score.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::exam::ExamStatus;
use countersign_core::packet::Audit;
use countersign_core::registry::Model;
use countersign_core::text::document;
use countersign_core::{Digest, Error, Result};
use countersign_files::{private_dir, read_optional, write_atomically};
use countersign_session::Session;
use serde::{Deserialize, Serialize};

const FILE: &str = "exam.json";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ExamRecord {
    /// The score of the last exam that was finished. It stands while a new one is under way.
    pub(super) score: ExamStatus,
    /// Whether `answers` are those of that exam.
    pub(super) is_finished: bool,
    /// The audit of each case, by its id. It is `None` if the model gave no usable reply.
    pub(super) answers: BTreeMap<String, Option<Audit>>,
}

/// The folder of a model's exam. A score belongs to what answers, and not to the entry's id: it
/// survives a new name or time limit, and does not pass to another model under the same name.
pub(super) fn folder_of(session: &Session, model: &Model) -> PathBuf {
    let adapter = &model.adapter;
    let person = model.is_manual().then_some(&model.id);
    let what_answers =
        (&adapter.kind, &adapter.model, &adapter.effort, &adapter.argv, &adapter.base_url, person);
    session.exams_dir.join(&Digest::of_document(&what_answers).as_str()[..16])
}

impl ExamRecord {
    pub(super) fn load(session: &Session, model: &Model) -> Result<Self> {
        let file = folder_of(session, model).join(FILE);
        let Some(bytes) = read_optional(&file)? else { return Ok(Self::default()) };
        serde_json::from_slice(&bytes).map_err(|error| {
            let message =
                format!("the exam of `{}` in {} cannot be read: {error}", model.id, file.display());
            Error::invalid(
                message,
                format!("Remove that file, and run `countersign exam {}`.", model.id),
            )
        })
    }

    pub(super) fn save(&self, session: &Session, model: &Model) -> Result<()> {
        let folder = folder_of(session, model);
        private_dir(&folder)?;
        write_atomically(&folder.join(FILE), document(self).as_bytes())
    }
}

/// The model's latest score, or that it has none.
pub fn exam_status(session: &Session, model: &Model) -> Result<ExamStatus> {
    Ok(ExamRecord::load(session, model)?.score)
}
