//! The scores of competing alternatives, and the question that asks a judge for them.

use std::collections::BTreeMap;

use countersign_core::contract::Criterion;
use countersign_core::purpose::Purpose;
use countersign_core::reply::unreadable;
use countersign_core::{Digest, ModelId, Result};
use countersign_models::Question;
use countersign_models::reply_schema::{Dialect, object, one_of};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::step_result::Independence;

/// The highest score on one criterion of a rubric.
pub(super) const TOP_SCORE: u8 = 5;

/// Which alternative of a step has won, and why.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Judgment {
    pub step: String,
    /// The digest by which a resumed team finds this judgment.
    #[serde(rename = "order")]
    pub contest: Digest,
    /// The model that gave the scores. There is none if only one alternative passed.
    pub judge: Option<ModelId>,
    pub independence: Option<Independence>,
    pub rubric: Vec<Criterion>,
    /// The name of the alternative behind each label.
    pub labels: BTreeMap<String, String>,
    /// Where the alternatives give different results, as the judge was told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
    pub scores: Vec<Score>,
    /// The name of the alternative whose work the team takes.
    pub winner: String,
    pub why: String,
}

/// The points of one alternative on one criterion.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub label: String,
    pub criterion: String,
    pub score: u8,
    #[serde(default)]
    pub why: String,
}

/// The question that asks for scores on alternatives that have passed their gates.
/// Nothing in it says who made which.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct JudgeQuestion {
    pub(super) rubric: Vec<Criterion>,
    pub(super) alternatives: Vec<LabeledDiff>,
    pub(super) differences: Vec<String>,
}

/// One alternative as the judge sees it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct LabeledDiff {
    pub(super) label: String,
    pub(super) diff: String,
}

/// A judge's reply, before it is checked against the question.
#[derive(PartialEq, Deserialize)]
pub(super) struct Reply {
    scores: Vec<Score>,
}

impl Question for JudgeQuestion {
    type Reply = Reply;
    const PURPOSE: Purpose = Purpose::new("judge");
    const REPLY_KEY: &'static str = "scores";
    const PROMPT: &'static str = include_str!("../../prompts/judge.md");

    fn reply_schema(&self, dialect: Dialect) -> Value {
        let score = |label, id| {
            let points = json!({"type": "integer", "enum": Vec::from_iter(0..=TOP_SCORE)});
            object([
                ("label", label),
                ("criterion", id),
                ("why", dialect.text(200)),
                ("score", points),
            ])
        };
        let labels = self.alternatives.iter().map(|alternative| &alternative.label);
        let ids = self.rubric.iter().map(|criterion| &criterion.id);
        if dialect == Dialect::Strict {
            return object([("scores", dialect.list(score(one_of(labels), one_of(ids)), 0, 0))]);
        }
        let mut scores = Vec::new();
        for label in labels {
            scores.extend(ids.clone().map(|id| score(one_of([label]), one_of([id]))));
        }
        object([("scores", json!({"type": "array", "prefixItems": scores}))])
    }
}

impl JudgeQuestion {
    /// Parses a reply, which must have exactly one score for each alternative on each criterion.
    pub(super) fn parse_scores(&self, text: &str) -> Result<Vec<Score>> {
        let Reply { scores } = Self::parse_reply(text)?;
        for LabeledDiff { label, .. } in &self.alternatives {
            for Criterion { id, .. } in &self.rubric {
                let given: Vec<_> = scores
                    .iter()
                    .filter(|score| score.label == *label && score.criterion == *id)
                    .collect();
                if given.len() != 1 || given[0].score > TOP_SCORE {
                    let message =
                        format!("{label} needs one score for {id}, from 0 to {TOP_SCORE}");
                    return Err(unreadable(message));
                }
            }
        }
        if scores.len() != self.alternatives.len() * self.rubric.len() {
            return Err(unreadable("there are scores for labels or criteria that were not given"));
        }
        Ok(scores)
    }
}
