//! What the receipts of a run's calls show: which models answered, what they said, and the cost.

use super::RunState;
use crate::budget::{Budget, Spent};
use crate::identity::{Call, Identity, plain_name};
use crate::purpose::Purpose;
use crate::registry::Model;
use crate::team::ServedModel;
use crate::{Code, Digest, Error, ModelId, Result};

impl RunState {
    pub(super) fn on_called(&mut self, call: &Call) {
        if call.model == self.setup.supervisor && call.error.is_none() {
            self.shown_pictures.extend_from_slice(&call.pictures);
        }
        if call.answer.is_some() {
            self.reusable_replies.push(self.calls.len());
        }
        self.calls.push(call.clone());
    }

    /// A refusal is about the latest call, whose reply must then not be used again.
    pub(super) fn on_refused(&mut self) {
        if self.reusable_replies.last().is_some_and(|index| index + 1 == self.calls.len()) {
            self.reusable_replies.pop();
        }
    }

    /// The receipts of all calls, in order.
    pub fn all_calls(&self) -> &[Call] {
        &self.calls
    }

    /// The receipts of the calls to `model`, in order.
    pub fn calls<'a>(&'a self, model: &'a ModelId) -> impl Iterator<Item = &'a Call> {
        self.calls.iter().filter(move |call| call.model == *model)
    }

    /// A model's names, with those that its receipts in this run have revealed.
    pub fn identity(&self, model: &Model) -> Identity {
        Identity::of(model).served(self.calls(&model.id))
    }

    /// A model, with what the receipt of its latest call for `purpose` says was served.
    pub(crate) fn served_model(&self, model: &Model, purpose: Purpose) -> ServedModel {
        let latest = self.calls(&model.id).filter(|call| call.purpose == purpose).last();
        let served = latest.map(|call| call.served_models.clone()).unwrap_or_default();
        ServedModel { model: model.clone(), served }
    }

    pub(super) fn has_manual_supervisor(&self) -> bool {
        self.setup.supervisor().is_ok_and(|supervisor| supervisor.is_manual())
    }

    /// The supervisor's latest call for `purpose` that got a reply.
    pub(super) fn last_supervisor_reply(&self, purpose: Purpose) -> Option<&Call> {
        self.calls(&self.setup.supervisor)
            .filter(|call| call.purpose == purpose && call.error.is_none())
            .last()
    }

    /// Refuses an audit whose receipt shows a model that made the work, or another model than the
    /// one that planned. A route can serve any model, whatever the registry calls it.
    pub fn check_auditor(&self, audit: Option<&Call>) -> Result<()> {
        let supervisor = self.setup.supervisor()?;
        let Some(attempt) = self.attempt() else { return Ok(()) };
        let plan = self.last_supervisor_reply(Purpose::PLAN);
        let auditor = Identity::of(supervisor).served(plan.into_iter().chain(audit));

        if let Some(why) = auditor.same_as(&self.identity(&attempt.worker)) {
            return Err(Error::new(
                Code::SameModel,
                format!("the supervisor and the worker are the same model: {why}"),
                "Start a new run with two different models.",
            ));
        }
        for maker in self.setup.makers() {
            if let Some(why) = auditor.same_as(&maker.identity()) {
                let message = format!(
                    "`{}` would check the work of `{}`, and {why}",
                    supervisor.id, maker.model.id
                );
                return Err(Error::new(Code::SameModel, message, "Give the team another model."));
            }
        }
        check_served_as_planned(plan, audit)
    }

    /// The latest call that has answered `question` at this node, and was not refused. The first
    /// `stale_calls` calls of the run are ignored. With this, a resumed run repeats no call.
    pub fn answer_to(&self, question: &Digest, stale_calls: usize) -> Option<&Call> {
        for &index in self.reusable_replies.iter().rev() {
            let call = &self.calls[index];
            let is_match = call.answer.as_ref().is_some_and(|answer| answer.question == *question);
            if index >= stale_calls && is_match {
                return Some(call);
            }
        }
        None
    }

    /// The task's limits, with any that a person has since set anew.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// What the calls, the gates and the commands on the base have spent.
    pub fn spent(&self) -> Spent {
        let millis = self.setup.baseline.test_millis.saturating_add(self.gate_millis);
        let by_commands = Spent { millis, ..Spent::default() };
        self.calls.iter().map(Call::spent).chain([by_commands]).sum()
    }
}

/// Refuses an audit that was served by a model that did not serve the plan. If the plan's receipt
/// names none, there is nothing to compare with.
fn check_served_as_planned(plan: Option<&Call>, audit: Option<&Call>) -> Result<()> {
    let planners = served_names(plan);
    if planners.is_empty() {
        return Ok(());
    }
    for auditor in served_names(audit) {
        if !planners.contains(&auditor) {
            let planners = planners.join(", ");
            return Err(Error::new(
                Code::SupervisorChanged,
                format!("the audit was served by {auditor}, but the plan by {planners}"),
                "Run `countersign resume` once the route serves the pinned model again.",
            ));
        }
    }
    Ok(())
}

fn served_names(call: Option<&Call>) -> Vec<String> {
    match call {
        Some(call) => call.served_models.iter().map(|name| plain_name(name)).collect(),
        None => Vec::new(),
    }
}
