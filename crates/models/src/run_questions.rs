//! The prompts and reply schemas of a run's three questions: plan, work and audit.

use countersign_core::packet::{AuditBody, AuditReply, PlanBody, WorkBody, WorkReply};
use countersign_core::plan_reply::PlanReply;
use countersign_core::purpose::Purpose;
use countersign_core::team::TeamRole;
use countersign_core::visual::Picture;
use serde_json::{Value, json};

use crate::question::{ProjectAccess, Question};
use crate::reply_schema::{Dialect, object, one_of, or_null};

/// What every worker is told, whatever carries the packet.
pub const WORK_INSTRUCTIONS: &str = include_str!("../prompts/instructions.txt").trim_ascii();

impl Question for PlanBody {
    type Reply = PlanReply;
    const PURPOSE: Purpose = Purpose::PLAN;
    const REPLY_KEY: &'static str = "plan";
    const PROMPT: &'static str = include_str!("../prompts/plan.md");

    fn reply_schema(&self, dialect: Dialect) -> Value {
        let mut properties = Vec::new();
        if self.derive_afresh {
            properties.push(("objective", dialect.text(300)));
        }
        properties.push(("plan", dialect.text(500)));
        properties.push(("criteria", dialect.list(dialect.text(200), 0, 1)));
        properties.push(("changes_behaviour", json!({"type": "boolean"})));
        if self.may_write_tests {
            let file = object([("path", dialect.text(100)), ("content", dialect.text(700))]);
            properties.push(("acceptance_tests", dialect.list(file, 0, 1)));
        }
        object(properties)
    }

    fn access(&self) -> ProjectAccess {
        ProjectAccess::Overview(self.rules.clone())
    }
}

impl Question for WorkBody {
    type Reply = WorkReply;
    const PURPOSE: Purpose = Purpose::WORK;
    const REPLY_KEY: &'static str = "status";
    const PROMPT: &'static str = include_str!("../prompts/work.md");

    fn reply_schema(&self, dialect: Dialect) -> Value {
        object([("status", one_of(["done", "blocked"])), ("summary", dialect.text(500))])
    }

    fn access(&self) -> ProjectAccess {
        ProjectAccess::Edit {
            rules: self.rules.clone(),
            attempt: self.attempt,
            is_revision: self.revision.is_some(),
        }
    }
}

impl Question for AuditBody {
    type Reply = AuditReply;
    const PURPOSE: Purpose = Purpose::AUDIT;
    const REPLY_KEY: &'static str = "verdict";
    const PROMPT: &'static str = include_str!("../prompts/audit.md");
    const PROMPT_PARTS: &'static [(&'static str, &'static str)] =
        &[("evidence", include_str!("../prompts/evidence.md"))];

    fn reply_schema(&self, dialect: Dialect) -> Value {
        let criterion_ids = self.criteria.iter().map(|criterion| &criterion.id).collect();
        let flag_ids = self.flags.iter().map(|flag| &flag.id).collect();
        let criteria = ("criteria", answers_schema(dialect, criterion_ids, "met"));
        let flags = ("flags", answers_schema(dialect, flag_ids, "justified"));
        let evidence = ("evidence_refs", dialect.list(one_of(&self.evidence), 1, 1));
        let findings = ("findings", dialect.list(finding_schema(dialect, self.role), 1, 2));
        if dialect == Dialect::Strict {
            let verdict = ("verdict", one_of(["PASS", "REVISE", "BLOCKED"]));
            let optional_text = json!({"type": ["string", "null"]});
            let blocker = ("blocker", optional_text.clone());
            let mut properties = vec![criteria, flags, verdict, evidence, findings, blocker];
            if self.may_warn {
                properties.push(("warning", optional_text));
            }
            return object(properties);
        }
        let blocker = ("blocker", dialect.text(300));
        let mut choices = Vec::new();
        for (verdict, reasons) in [("PASS", evidence), ("REVISE", findings), ("BLOCKED", blocker)] {
            let mut properties = vec![criteria.clone()];
            if !self.flags.is_empty() {
                properties.push(flags.clone());
            }
            properties.extend([("verdict", one_of([verdict])), reasons]);
            choices.push(object(properties));
        }
        json!({"anyOf": choices})
    }

    fn pictures(&self) -> &[Picture] {
        &self.pictures
    }
}

/// A list with one yes or no, under `key`, for each of `ids`.
fn answers_schema(dialect: Dialect, ids: Vec<&String>, key: &str) -> Value {
    let answer =
        |id| object([("id", id), ("why", dialect.text(300)), (key, json!({"type": "boolean"}))]);
    if ids.is_empty() {
        return dialect.list(answer(json!({"type": "string"})), 0, 0);
    }
    match dialect {
        Dialect::Strict => dialect.list(answer(one_of(ids)), 0, 0),
        Dialect::Grammar => {
            let answers: Vec<_> = ids.iter().map(|id| answer(one_of([id]))).collect();
            json!({"type": "array", "prefixItems": answers})
        }
    }
}

/// One finding of an audit. A team's reviewers also say how a dispute about it could be decided.
fn finding_schema(dialect: Dialect, role: Option<TeamRole>) -> Value {
    let keys = ["gate", "artifact", "evidence", "correction"];
    let mut properties = keys.map(|key| (key, dialect.text(300))).to_vec();
    let is_team_reviewer = matches!(role, Some(TeamRole::Reviewer | TeamRole::Breaker));
    if is_team_reviewer {
        properties.push(("kind", one_of(["fact", "requirement", "trade_off", "risk", "scope"])));
    }
    // A grammar would make a small model give a command every time.
    if is_team_reviewer || dialect == Dialect::Strict {
        properties.push(("reproduction", or_null(dialect.text(300))));
    }
    object(properties)
}
