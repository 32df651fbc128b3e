//! What a run's calls to models have shown, answered and spent.

use super::State;
use crate::budget::{Budget, Spent};
use crate::identity::{Call, Identity, plain_name};
use crate::packet::Purpose;
use crate::registry::Model;
use crate::team::Maker;
use crate::{Code, Digest, Error, ModelId, Result};

impl State {
    pub fn all_calls(&self) -> &[Call] {
        &self.calls
    }

    pub fn calls<'a>(&'a self, model: &'a ModelId) -> impl Iterator<Item = &'a Call> {
        self.calls.iter().filter(move |call| call.model == *model)
    }

    /// A model's names, with those that its receipts in this run have revealed.
    pub fn identity(&self, model: &Model) -> Identity {
        Identity::of(model).served(self.calls(&model.id))
    }

    /// A model, with what the receipt of its latest call for `purpose` says was served.
    pub(crate) fn party(&self, model: &Model, purpose: Purpose) -> Maker {
        let last = self.calls(&model.id).filter(|call| call.purpose == purpose).last();
        let served = last.map(|call| call.served_models.clone()).unwrap_or_default();
        Maker { model: model.clone(), served }
    }

    /// The supervisor's latest call for `purpose` that got a reply.
    pub(super) fn last_reply(&self, purpose: Purpose) -> Option<&Call> {
        self.calls(&self.setup.supervisor)
            .filter(|call| call.purpose == purpose && call.error.is_none())
            .last()
    }

    /// Refuses an audit whose receipts show the worker's model, or not the one that planned.
    pub fn check_auditor(&self, audit: Option<&Call>) -> Result<()> {
        let supervisor = self.setup.supervisor()?;
        let Some(attempt) = self.attempt() else { return Ok(()) };
        let plan = self.last_reply(Purpose::PLAN);
        let auditor = Identity::of(supervisor).served(plan.into_iter().chain(audit));
        if let Some(why) = auditor.same_as(&self.identity(&attempt.worker)) {
            return Err(Error::new(
                Code::SameModel,
                format!("the supervisor and the worker are the same model: {why}"),
                "Start a new run with two different models.",
            ));
        }
        let mut makers = self.setup.makers().iter();
        if let Some((maker, why)) =
            makers.find_map(|it| Some((it, auditor.same_as(&it.identity())?)))
        {
            return Err(Error::new(
                Code::SameModel,
                format!(
                    "`{}` would check the work of `{}`, and {why}",
                    supervisor.id, maker.model.id
                ),
                "Give the team another model.",
            ));
        }
        let served = |call: Option<&Call>| -> Vec<String> {
            call.iter().flat_map(|call| &call.served_models).map(|n| plain_name(n)).collect()
        };
        let (planner, auditor) = (served(plan), served(audit));
        match auditor.iter().find(|name| !planner.is_empty() && !planner.contains(name)) {
            Some(other) => Err(Error::new(
                Code::SupervisorChanged,
                format!("the audit was served by {other}, but the plan by {}", planner.join(", ")),
                "Run `countersign resume` once the route serves the pinned model again.",
            )),
            None => Ok(()),
        }
    }

    /// The call that has answered `question` at this node and was not refused, if it is not among
    /// the first `stale` calls.
    pub fn answer_to(&self, question: &Digest, stale: usize) -> Option<&Call> {
        let mut calls = self
            .answered
            .iter()
            .rev()
            .filter(|index| **index >= stale)
            .map(|index| &self.calls[*index]);
        calls.find(|call| call.answer.as_ref().is_some_and(|answer| answer.question == *question))
    }

    pub fn budget(&self) -> Budget {
        self.budget
    }

    pub fn spent(&self) -> Spent {
        let millis = self.setup.baseline.test_millis.saturating_add(self.gate_millis);
        self.calls.iter().map(Call::spent).chain([Spent { millis, ..Spent::default() }]).sum()
    }
}
