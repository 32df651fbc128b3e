//! The question that a foreman is asked.

use countersign_core::RunId;
use countersign_core::purpose::Purpose;
use countersign_models::reply_schema::{Dialect, object, one_of};
use countersign_models::{Packet, Question};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::decision::Decision;
use super::situation::Briefing;
use crate::action::ControlAction;

/// The question that asks for one action on a campaign, or none.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ForemanQuestion {
    pub(super) report: Briefing,
    /// The owner's standing instructions.
    pub(super) instructions: Option<String>,
}

impl ForemanQuestion {
    /// The packet for this question, in the campaign or the exam with the given `id`.
    pub(super) fn packet(&self, id: &RunId) -> Packet {
        Packet::new(id, "Choose one action for this campaign, or none.", self)
    }
}

impl Question for ForemanQuestion {
    type Reply = Decision;
    const PURPOSE: Purpose = Purpose::new("foreman");
    const REPLY_KEY: &'static str = Decision::REPLY_KEY;
    /// A foreman's standing depends on the prompt, so a change to it starts every foreman over.
    const PROMPT: &'static str = include_str!("../../prompts/foreman.md");

    fn reply_schema(&self, dialect: Dialect) -> Value {
        let reason = ("reason", dialect.text(240));
        if dialect == Dialect::Strict {
            let actions =
                ControlAction::ALL.map(ControlAction::name).into_iter().chain(["none".to_owned()]);
            return object([
                reason,
                ("action", one_of(actions)),
                ("job", json!({"type": ["string", "null"]})),
                ("shard", json!({"type": ["integer", "null"]})),
                ("variant", json!({"type": ["string", "null"]})),
            ]);
        }
        // A grammar offers only the targets that the report names.
        let mut choices = Vec::new();
        let mut offer = |action: &str, targets: &[(&'static str, Value)]| {
            let mut properties = vec![reason.clone(), ("action", one_of([action]))];
            for (key, value) in targets.iter().filter(|(_, value)| !value.is_null()) {
                properties.push((key, json!({"const": value})));
            }
            choices.push(object(properties));
        };
        let report = &self.report;
        for action in ["none", "note", "pause", "resume"] {
            offer(action, &[]);
        }
        for job in &report.jobs {
            offer("cancel", &[("job", json!(job.name))]);
        }
        let failed =
            report.failures.iter().map(|failure| (&failure.job, failure.shard, &failure.variant));
        let slow = report.slow.iter().map(|slow| (&slow.job, slow.shard, &slow.variant));
        for (job, shard, variant) in failed.chain(slow) {
            offer(
                "requeue",
                &[("job", json!(job)), ("shard", json!(shard)), ("variant", json!(variant))],
            );
        }
        for prunable in &report.prunable {
            offer("prune", &[("job", json!(prunable.job)), ("variant", json!(prunable.variant))]);
        }
        json!({"anyOf": choices})
    }
}
