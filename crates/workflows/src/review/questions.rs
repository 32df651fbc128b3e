//! The two questions that a review asks of a model.

use countersign_core::purpose::Purpose;
use countersign_models::Question;
use countersign_models::reply_schema::{Dialect, object, one_of, or_null};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::lens::{DocumentType, Lens};
use super::lens_reply::LensReply;
use super::raw_finding::Confidence;
use super::reconcile::{Candidate, ReconcileReply};

/// The question that asks for the findings of one lens.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LensQuestion {
    pub(super) lens: Lens,
    /// The document's text, or those sections of it that this lens gets.
    pub(super) document: String,
    pub(super) document_name: String,
    pub(super) document_type: DocumentType,
    pub(super) origin: String,
    pub(super) origin_is_validated: bool,
    /// Whether `document` is only some of the sections.
    pub(super) is_slice: bool,
    /// Whether the working directory is a copy of the document's repository.
    pub(super) has_code: bool,
    pub(super) model: Option<String>,
    pub(super) effort: Option<String>,
}

/// The question that asks the lead to merge the findings and to give remedies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct ReconcileQuestion {
    pub(super) document: String,
    pub(super) document_name: String,
    pub(super) findings: Vec<Candidate>,
}

impl Question for LensQuestion {
    type Reply = LensReply;
    const PURPOSE: Purpose = Purpose::new("lens");
    const REPLY_KEY: &'static str = LensReply::REPLY_KEY;
    const PROMPT: &'static str = include_str!("../../prompts/lens.md");
    const PROMPT_PARTS: &'static [(&'static str, &'static str)] = &[
        ("coherence", include_str!("../../prompts/lenses/coherence.md")),
        ("feasibility", include_str!("../../prompts/lenses/feasibility.md")),
        ("design-lens", include_str!("../../prompts/lenses/design-lens.md")),
        ("scope-guardian", include_str!("../../prompts/lenses/scope-guardian.md")),
        ("product-lens", include_str!("../../prompts/lenses/product-lens.md")),
        ("security-lens", include_str!("../../prompts/lenses/security-lens.md")),
        ("adversarial", include_str!("../../prompts/lenses/adversarial.md")),
        ("whole-doc", include_str!("../../prompts/lenses/whole-doc.md")),
    ];

    /// The quotation comes first, so that the finding is drawn from it.
    fn reply_schema(&self, dialect: Dialect) -> Value {
        let finding = object([
            ("section", dialect.text(60)),
            ("evidence", dialect.list(dialect.text(200), 1, 2)),
            ("title", dialect.text(100)),
            ("why_it_matters", dialect.text(300)),
            ("severity", one_of(["P0", "P1", "P2", "P3"])),
            ("finding_type", one_of(["error", "omission"])),
            ("confidence", json!({"type": "integer", "enum": Confidence::ALL})),
            ("suggested_fix", or_null(dialect.text(240))),
            ("autofix_class", one_of(["safe_auto", "gated_auto", "manual"])),
            ("edit", edit_schema(dialect)),
        ]);
        let notes = dialect.list(dialect.text(200), 0, 1);
        object([
            ("findings", dialect.list(finding, 0, 2)),
            ("residual_risks", notes.clone()),
            ("deferred_questions", notes),
        ])
    }
}

impl Question for ReconcileQuestion {
    type Reply = ReconcileReply;
    const PURPOSE: Purpose = Purpose::new("reconcile");
    const REPLY_KEY: &'static str = "remedies";
    const PROMPT: &'static str = include_str!("../../prompts/reconcile.md");

    fn reply_schema(&self, dialect: Dialect) -> Value {
        let id = one_of(self.findings.iter().map(|finding| &finding.id));
        let sets = dialect.list(dialect.list(id.clone(), 2, 4), 0, 4);
        let remedy = object([
            ("id", id),
            ("evidence_holds", json!({"type": "boolean"})),
            ("needs_author", json!({"type": "boolean"})),
            ("edit", edit_schema(dialect)),
        ]);
        object([
            ("same", sets.clone()),
            ("opposed", sets),
            ("remedies", dialect.list(remedy, 0, 4)),
        ])
    }
}

fn edit_schema(dialect: Dialect) -> Value {
    or_null(object([("old", dialect.text(200)), ("new", dialect.text(300))]))
}
