//! Competing alternatives: each is built and gated, and those that pass are scored blind.

use std::collections::BTreeMap;

use countersign_core::contract::{Backend, Criterion};
use countersign_core::packet::Purpose;
use countersign_core::registry::Model;
use countersign_core::reply::unreadable;
use countersign_core::team::Maker;
use countersign_core::text::{excerpt, shorten};
use countersign_core::{BlobStore, Code, Digest, ModelId, Result};
use countersign_models::reply_schema::{Dialect, object, one_of};
use countersign_models::{CallRequest, Packet, Question};
use countersign_session::calls::ModelSandbox;
use countersign_session::records::record_call;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Team;
use super::order::WorkItem;
use super::plan::Step;
use super::ran::{Independence, StepResult, is_away};
use super::record::{Event, entries};
use super::threads::at_once;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Judgment {
    pub step: String,
    pub order: Digest,
    /// `None` if only one alternative passed.
    pub judge: Option<ModelId>,
    pub independence: Option<Independence>,
    pub rubric: Vec<Criterion>,
    /// The alternative behind each label.
    pub labels: BTreeMap<String, String>,
    pub scores: Vec<Score>,
    pub winner: String,
    pub why: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub label: String,
    pub criterion: String,
    pub score: u8,
    #[serde(default)]
    pub why: String,
}

/// The question that asks for scores on alternatives that have passed their gates.
/// Nothing says who made which.
#[derive(Debug, Clone, PartialEq, Serialize)]
struct JudgeBody {
    rubric: Vec<Criterion>,
    alternatives: Vec<Entrant>,
}

/// One alternative as the judge sees it.
#[derive(Debug, Clone, PartialEq, Serialize)]
struct Entrant {
    label: String,
    diff: String,
}

/// The highest score on one criterion of a rubric.
const TOP_SCORE: u8 = 5;

impl Question for JudgeBody {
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
        let labels = self.alternatives.iter().map(|entrant| &entrant.label);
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

#[derive(PartialEq, Deserialize)]
struct Reply {
    scores: Vec<Score>,
}

fn read_scores(text: &str, body: &JudgeBody) -> Result<Vec<Score>> {
    let Reply { scores } = JudgeBody::parse_reply(text)?;
    for (entrant, criterion) in
        body.alternatives.iter().flat_map(|a| body.rubric.iter().map(move |c| (a, c)))
    {
        let given =
            scores.iter().filter(|it| it.label == entrant.label && it.criterion == criterion.id);
        if !matches!(given.collect::<Vec<_>>()[..], [one] if one.score <= TOP_SCORE) {
            let (label, id) = (&entrant.label, &criterion.id);
            return Err(unreadable(format!(
                "{label} needs one score for {id}, from 0 to {TOP_SCORE}"
            )));
        }
    }
    match scores.len() == body.alternatives.len() * body.rubric.len() {
        true => Ok(scores),
        false => Err(unreadable("there are scores for labels or criteria that were not given")),
    }
}

fn contest(step: &Step, order: &WorkItem) -> Digest {
    super::digests::contest_digest(&order.digest(), &step.alternatives, &step.rubric)
}

impl Team<'_> {
    pub(super) fn compete(&self, step: &Step, order: &WorkItem) -> Result<StepResult> {
        let able =
            self.builders(&WorkItem { is_named: false, ..order.clone() }).unwrap_or_default();
        let mut orders = Vec::new();
        for (index, alternative) in step.alternatives.iter().enumerate() {
            let mut own = WorkItem { name: format!("{}.{}", step.id, index + 1), ..order.clone() };
            let named = alternative.model.clone().or(step.model.clone());
            own.is_named = named.is_some();
            own.need.first_choice =
                named.or(able.iter().cycle().nth(index).map(|it| it.id.clone()));
            own.task.plan.clone_from(&alternative.approach);
            orders.push(own);
        }
        let digest = contest(step, order);
        let winner = entries!(self.book(), Event::Judged(it) => it)
            .find(|it| it.order == digest)
            .map(|it| it.winner.clone());
        orders.retain(|own| winner.as_ref().is_none_or(|name| *name == own.name));
        let (mut passed, mut errors) = (Vec::new(), Vec::new());
        for result in at_once(orders, |own| self.carry_out(own))? {
            result.map_or_else(|error| errors.push(error), |ran| passed.push(ran));
        }
        // One that was held back has not lost.
        let is_held = |code| {
            use Code::*;
            matches!(code, Halted | BudgetExceeded | HumanHold | Tampered | KeyLeaked | InvalidKey)
        };
        if let Some(error) =
            errors.into_iter().find(|error| passed.is_empty() || is_held(error.code))
        {
            return Err(error);
        }
        if winner.is_some() {
            return Ok(passed.remove(0));
        }
        // The order of their trees says nothing of who made them.
        passed.sort_by(|a, b| a.tree.cmp(&b.tree));
        let (best, judgment) = self.judge_by_whoever_answers(step, order.clone(), &passed)?;
        self.say("judged", format!("{} wins: {}", judgment.winner, judgment.why));
        self.record(Event::Judged(judgment)).map(|()| passed.remove(best))
    }

    fn judge_by_whoever_answers(
        &self,
        step: &Step,
        mut order: WorkItem,
        passed: &[StepResult],
    ) -> Result<(usize, Judgment)> {
        let makers =
            self.makers(&WorkItem { earlier: passed.to_vec(), ..order.clone() }.builders())?;
        loop {
            let error = match self.judge(step, &order, passed, &makers) {
                Err(error) if is_away(error.code) => error,
                judged => return judged,
            };
            let absent = &self.supervisor(&order, &makers)?.id;
            order.need.barred.insert(absent.clone(), shorten(&error.message, 300));
            self.reassign(
                &order,
                absent,
                &self.supervisor(&order, &makers).map_err(|_| error)?.id,
            )?;
        }
    }

    fn judge(
        &self,
        step: &Step,
        order: &WorkItem,
        passed: &[StepResult],
        makers: &[Maker],
    ) -> Result<(usize, Judgment)> {
        let texts = if step.rubric.is_empty() { &order.task.criteria } else { &step.rubric };
        let rubric =
            (1..).zip(texts).map(|(n, text)| Criterion { id: format!("r{n}"), text: text.clone() });
        let labels = ('A'..).map(String::from).zip(passed.iter().map(|ran| ran.step.clone()));
        let mut judgment = Judgment {
            step: step.id.clone(),
            order: contest(step, order),
            judge: None,
            independence: None,
            rubric: rubric.collect(),
            labels: labels.collect(),
            scores: Vec::new(),
            winner: passed[0].step.clone(),
            why: "it alone passed".to_owned(),
        };
        if passed.len() == 1 {
            return Ok((0, judgment));
        }
        let judge = self.supervisor(order, makers)?;
        let room = self.session.models().diff_part_bytes(judge) / passed.len();
        let (mut alternatives, mut sizes) = (Vec::new(), Vec::new());
        for (label, patch) in judgment.labels.keys().zip(passed.iter().flat_map(|ran| &ran.patch)) {
            let diff = String::from_utf8_lossy(&self.book().get(&patch.sha256)?).into_owned();
            sizes.push(diff.len());
            alternatives.push(Entrant { label: label.clone(), diff: excerpt(&diff, room) });
        }
        let (scores, served) = self.ask_judge(
            judge,
            order,
            JudgeBody { rubric: judgment.rubric.clone(), alternatives },
        )?;
        let total = |label: &String| {
            scores.iter().filter(|it| it.label == *label).map(|it| u32::from(it.score)).sum()
        };
        let totals: Vec<u32> = judgment.labels.keys().map(total).collect();
        let best = (0..passed.len())
            .max_by_key(|at| (totals[*at], std::cmp::Reverse(sizes[*at])))
            .unwrap_or(0);
        let is_tie = totals.iter().filter(|total| **total == totals[best]).count() > 1;
        judgment.why = format!(
            "it has {} of {} points",
            totals[best],
            judgment.rubric.len() * usize::from(TOP_SCORE)
        );
        judgment.why +=
            if is_tie { ", in a tie that the smaller diff breaks" } else { ", the most" };
        if sizes.iter().any(|size| *size > room) {
            judgment.why += &format!("; the judge saw {room} bytes of each diff");
        }
        let independence = Some(Independence::of(self.session, judge, &served, makers));
        let (judge, winner) = (Some(judge.id.clone()), passed[best].step.clone());
        Ok((best, Judgment { judge, independence, scores, winner, ..judgment }))
    }

    /// Gives the scores, and what the receipts say was served.
    fn ask_judge(
        &self,
        judge: &Model,
        order: &WorkItem,
        body: JudgeBody,
    ) -> Result<(Vec<Score>, Vec<String>)> {
        let (session, ground, team) = (self.session, &self.charter.ground, &self.charter.team);
        let budget = self.budget_for(team);
        budget.allows_more(Default::default()).map_err(|_| self.used_up())?;
        let mut handoff = self.handoff(order, judge)?;
        handoff.output_contract = "A score for each alternative on each criterion.".into();
        let mut packet = Packet::new(team, &order.task.objective, &body);
        packet.handoff = Some(handoff);
        let hidden =
            [std::slice::from_ref(&ground.source.root), &ground.task.terms.held_out].concat();
        let model_sandbox = ModelSandbox::new(
            &session.environment,
            &hidden,
            ground.containment.backend == Backend::None,
        )?;
        let (place, mut served) = (model_sandbox.empty("judge")?, Vec::new());
        let job = CallRequest { budget, ..CallRequest::new(judge, &packet, &place) };
        let record = |exchange| {
            let call =
                record_call(&mut self.book(), session, "the scores", exchange, Event::Called);
            call.map(|call| served = call.served_models)
        };
        let scores = model_sandbox
            .ask(session, job, &session.retry_policy, |text| read_scores(text, &body), record)
            .map_err(|failure| {
                failure
                    .explain(|error| error.within(format!("`{}` gave no usable scores", judge.id)))
            })?;
        Ok((scores, served))
    }
}
