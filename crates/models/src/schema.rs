//! JSON Schemas that help a model to answer in the right shape. They are only a help: every
//! reply is validated in the same way, with or without one.

use countersign_core::foreman::{Action, Briefing};
use countersign_core::packet::{AuditBody, Body, Packet};
use countersign_core::review::{Anchor, ReconcileBody};
use countersign_core::team::{JudgeBody, TOP_SCORE, TeamRole};
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// What hosted APIs accept: one object, with every key required.
    Strict,
    /// llama.cpp compiles a schema to a grammar, so it can offer alternatives and bound
    /// lengths. That keeps a small model from running on until its tokens are gone.
    Grammar,
}

fn object<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> =
        properties.into_iter().map(|(key, schema)| (key.to_owned(), schema)).collect();
    let required: Vec<_> = properties.keys().cloned().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn one_of<T: ToString>(values: impl IntoIterator<Item = T>) -> Value {
    json!({"type": "string", "enum": values.into_iter().map(|v| v.to_string()).collect::<Vec<_>>()})
}

impl Dialect {
    fn text(self, longest: usize) -> Value {
        match self {
            Self::Strict => json!({"type": "string"}),
            Self::Grammar => json!({"type": "string", "minLength": 1, "maxLength": longest}),
        }
    }

    fn list(self, item: Value, least: usize, most: usize) -> Value {
        match self {
            Self::Strict => json!({"type": "array", "items": item}),
            Self::Grammar => {
                json!({"type": "array", "items": item, "minItems": least, "maxItems": most})
            }
        }
    }

    /// One answer for each id. The reason comes first, so that it is thought of first.
    fn answers(self, ids: Vec<&String>, key: &str) -> Value {
        let answer =
            |id| object([("id", id), ("why", self.text(300)), (key, json!({"type": "boolean"}))]);
        match self {
            _ if ids.is_empty() => self.list(answer(json!({"type": "string"})), 0, 0),
            Self::Strict => self.list(answer(one_of(ids)), 0, 0),
            Self::Grammar => {
                json!({"type": "array", "prefixItems": ids.iter().map(|id| answer(one_of([id]))).collect::<Vec<_>>()})
            }
        }
    }
}

pub(crate) fn reply_schema(packet: &Packet, dialect: Dialect) -> Value {
    match &packet.body {
        Body::Plan(body) => {
            let objective = body.derive_afresh.then(|| ("objective", dialect.text(300)));
            let rest =
                [("plan", dialect.text(500)), ("criteria", dialect.list(dialect.text(200), 0, 1))];
            object(objective.into_iter().chain(rest))
        }
        Body::Work(_) => {
            object([("status", one_of(["done", "blocked"])), ("summary", dialect.text(500))])
        }
        Body::Audit(body) => audit_schema(body, dialect),
        Body::Lens(_) => lens_schema(dialect),
        Body::Reconcile(body) => reconcile_schema(body, dialect),
        Body::Propose(_) => proposal_schema(dialect),
        Body::Judge(body) => scores_schema(body, dialect),
        Body::Foreman(body) => decision_schema(&body.report, dialect),
    }
}

fn or_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}

fn edit_schema(dialect: Dialect) -> Value {
    or_null(object([("old", dialect.text(200)), ("new", dialect.text(300))]))
}

/// The quotation comes first, so that the finding is drawn from it.
fn lens_schema(dialect: Dialect) -> Value {
    let finding = object([
        ("section", dialect.text(60)),
        ("evidence", dialect.list(dialect.text(200), 1, 2)),
        ("title", dialect.text(100)),
        ("why_it_matters", dialect.text(300)),
        ("severity", one_of(["P0", "P1", "P2", "P3"])),
        ("finding_type", one_of(["error", "omission"])),
        ("confidence", json!({"type": "integer", "enum": Anchor::ALL})),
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

fn reconcile_schema(body: &ReconcileBody, dialect: Dialect) -> Value {
    let id = one_of(body.findings.iter().map(|finding| &finding.id));
    let sets = dialect.list(dialect.list(id.clone(), 2, 4), 0, 4);
    let remedy = object([
        ("id", id),
        ("evidence_holds", json!({"type": "boolean"})),
        ("needs_author", json!({"type": "boolean"})),
        ("edit", edit_schema(dialect)),
    ]);
    object([("same", sets.clone()), ("opposed", sets), ("remedies", dialect.list(remedy, 0, 4))])
}

fn proposal_schema(dialect: Dialect) -> Value {
    let texts = |least| dialect.list(dialect.text(160), least, 3);
    let step = object([
        ("id", dialect.text(20)),
        ("role", one_of(["builder", "reviewer", "breaker"])),
        ("objective", dialect.text(240)),
        ("allow", texts(0)),
        ("after", texts(0)),
        ("capabilities", dialect.list(dialect.text(20), 0, 0)),
    ]);
    object([
        ("why", dialect.text(240)),
        ("reason", one_of(["none", "review", "separable", "specialist", "dispute"])),
        ("criteria", texts(1)),
        ("assumptions", texts(0)),
        ("risks", texts(0)),
        ("migration", or_null(dialect.text(160))),
        ("rollback", or_null(dialect.text(160))),
        ("unclear", dialect.list(one_of(["cost", "privacy", "authority"]), 0, 3)),
        ("steps", dialect.list(step, 1, 4)),
    ])
}

fn scores_schema(body: &JudgeBody, dialect: Dialect) -> Value {
    let score = |label, id| {
        let points = json!({"type": "integer", "enum": Vec::from_iter(0..=TOP_SCORE)});
        object([("label", label), ("criterion", id), ("why", dialect.text(200)), ("score", points)])
    };
    let (labels, ids) =
        (body.alternatives.iter().map(|it| &it.label), body.rubric.iter().map(|it| &it.id));
    let scores = match dialect {
        Dialect::Strict => dialect.list(score(one_of(labels), one_of(ids)), 0, 0),
        Dialect::Grammar => {
            let pairs = labels.flat_map(|label| ids.clone().map(move |id| (label, id)));
            let each = pairs.map(|(label, id)| score(one_of([label]), one_of([id])));
            json!({"type": "array", "prefixItems": each.collect::<Vec<_>>()})
        }
    };
    object([("scores", scores)])
}

/// A grammar offers only the targets that the report names.
fn decision_schema(report: &Briefing, dialect: Dialect) -> Value {
    let reason = ("reason", dialect.text(240));
    if dialect == Dialect::Strict {
        let actions = Action::ALL.map(Action::name).into_iter().chain(["none".to_owned()]);
        let targets = [("job", "string"), ("shard", "integer"), ("variant", "string")];
        let targets = targets.map(|(key, kind)| (key, json!({"type": [kind, "null"]})));
        return object([reason, ("action", one_of(actions))].into_iter().chain(targets));
    }
    let choice =
        |action: &str, job: Option<&String>, shard: Option<u64>, variant: Option<&String>| {
            let targets =
                [("job", json!(job)), ("shard", json!(shard)), ("variant", json!(variant))];
            let given = targets.into_iter().filter(|(_, value)| !value.is_null());
            let given = given.map(|(key, value)| (key, json!({"const": value})));
            object([reason.clone(), ("action", one_of([action]))].into_iter().chain(given))
        };
    let failed = report.failures.iter().map(|it| (&it.job, it.shard, &it.variant));
    let shards = failed.chain(report.slow.iter().map(|it| (&it.job, it.shard, &it.variant)));
    let choices = (["none", "note", "pause", "resume"]
        .map(|it| choice(it, None, None, None))
        .into_iter())
    .chain(report.jobs.iter().map(|job| choice("cancel", Some(&job.name), None, None)))
    .chain(
        shards.map(|(job, shard, variant)| {
            choice("requeue", Some(job), Some(shard), variant.as_ref())
        }),
    )
    .chain(
        report.prunable.iter().map(|it| choice("prune", Some(&it.job), None, Some(&it.variant))),
    );
    json!({"anyOf": choices.collect::<Vec<_>>()})
}

fn audit_schema(body: &AuditBody, dialect: Dialect) -> Value {
    let criteria =
        ("criteria", dialect.answers(body.criteria.iter().map(|c| &c.id).collect(), "met"));
    let flags = ("flags", dialect.answers(body.flags.iter().map(|f| &f.id).collect(), "justified"));
    let refs = ("evidence_refs", dialect.list(one_of(&body.evidence), 1, 1));
    let said = ["gate", "artifact", "evidence", "correction"].map(|key| (key, dialect.text(300)));
    let claim = [
        ("kind", one_of(["fact", "requirement", "trade_off", "risk", "scope"])),
        ("reproduction", or_null(dialect.text(300))),
    ];
    let disputes = matches!(body.duty, Some(TeamRole::Reviewer | TeamRole::Breaker));
    let finding = object(said.into_iter().chain(claim.into_iter().filter(|_| disputes)));
    let findings = ("findings", dialect.list(finding, 1, 2));
    if dialect == Dialect::Strict {
        let verdict = ("verdict", one_of(["PASS", "REVISE", "BLOCKED"]));
        let blocker = ("blocker", json!({"type": ["string", "null"]}));
        let warning = body.may_warn.then(|| ("warning", blocker.1.clone()));
        return object(
            [criteria, flags, verdict, refs, findings, blocker].into_iter().chain(warning),
        );
    }
    let answers = [Some(criteria), (!body.flags.is_empty()).then_some(flags)];
    let endings =
        [("PASS", refs), ("REVISE", findings), ("BLOCKED", ("blocker", dialect.text(300)))];
    let choices = endings.map(|(verdict, ending)| {
        object(answers.iter().flatten().cloned().chain([("verdict", one_of([verdict])), ending]))
    });
    json!({"anyOf": choices})
}

/// What is worth offering a bare model. A small one that is offered more gets lost in it.
#[derive(Clone, Copy, serde::Serialize)]
pub(crate) struct Offer {
    /// Some files were not shown.
    pub(crate) read: bool,
    /// It has seen a file that is too long to write again whole.
    pub(crate) replace: bool,
    /// There are tests, and they do not run by themselves after each edit.
    pub(crate) test: bool,
}

/// One step of a bare model's work.
pub(crate) fn action_schema(dialect: Dialect, offer: Offer) -> Value {
    let actions: [(bool, &str, &[&str]); 8] = [
        (true, "write", &["why", "path"]),
        (offer.replace, "replace", &["why", "path", "old", "new"]),
        (offer.read, "read", &["path"]),
        (offer.replace, "read", &["path", "line"]),
        (true, "delete", &["why", "path"]),
        (offer.test, "test", &[]),
        (true, "done", &["summary"]),
        (true, "blocked", &["summary"]),
    ];
    let kind = |key: &str| if key == "line" { "integer" } else { "string" };
    if dialect == Dialect::Strict {
        let names = ["write", "replace", "read", "delete", "test", "done", "blocked"];
        let keys = ["why", "path", "line", "old", "new", "summary"];
        let optional = keys.map(|key| (key, json!({"type": [kind(key), "null"]})));
        return object([("action", one_of(names))].into_iter().chain(optional));
    }
    let schema = |key| match key {
        "why" | "summary" => dialect.text(240),
        _ => json!({"type": kind(key)}),
    };
    let choices = actions.into_iter().filter(|(offered, ..)| *offered).map(|(_, name, keys)| {
        object(
            [("action", one_of([name]))]
                .into_iter()
                .chain(keys.iter().map(|key| (*key, schema(*key)))),
        )
    });
    json!({"anyOf": choices.collect::<Vec<_>>()})
}
