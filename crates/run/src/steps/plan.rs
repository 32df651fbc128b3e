//! The supervisor plans, and the contract is frozen.

use countersign_core::contract::Contract;
use countersign_core::event::Event;
use countersign_core::graph::Step;
use countersign_core::packet::{PlanBody, PlanReply, shallowest};
use countersign_core::reply::unreadable;
use countersign_core::{Code, Error, Result};
use countersign_models::{CallDirs, CallRequest, Question};
use countersign_session::calls::Rejection;

use crate::run::Run;

const MAX_LISTED_FILES: usize = 100;
const MAX_ADDED_CRITERIA: usize = 50;

impl Run<'_> {
    /// `own_plan` is the plan of a person who supervises.
    pub fn plan(&mut self, own_plan: Option<String>) -> Result<()> {
        self.step(|run| run.make_plan(own_plan))
    }

    pub(crate) fn make_plan(&mut self, own_plan: Option<String>) -> Result<()> {
        self.state().expect(Step::Plan)?;
        let setup = &self.setup.clone();
        let supervisor = setup.supervisor()?;
        let derive_afresh = setup.plan_is_tainted();
        let draft_plan = setup.task.plan.clone().filter(|_| !derive_afresh);

        let reply = if setup.is_slice || setup.team.is_some() {
            PlanReply {
                objective: None,
                plan: draft_plan.unwrap_or_default(),
                criteria: Vec::new(),
            }
        } else if supervisor.is_manual() {
            let by_default = (!derive_afresh).then(|| setup.task.objective.clone());
            let plan = own_plan.or(draft_plan).or(by_default).ok_or_else(|| {
                let message = "a worker wrote some of the task's plan, so the supervisor must write a new one";
                Error::new(Code::InvalidInput, message, "Give yours with `countersign plan --plan TEXT`.")
            })?;
            PlanReply { objective: None, plan, criteria: Vec::new() }
        } else if own_plan.is_some() {
            let message =
                format!("`{}` is the supervisor, and writes the plan itself", supervisor.id);
            return Err(Error::new(Code::Usage, message, "Put a draft in the task file's `plan`."));
        } else {
            let tree = &setup.base.tree;
            let place = CallDirs { files: self.files_of(tree)?, ..self.review_place(tree)? };
            let (files, files_not_listed) =
                shallowest(place.files.iter().map(AsRef::as_ref), MAX_LISTED_FILES);
            let packet = self.packet(&PlanBody {
                user_criteria: setup.task.criteria.clone(),
                draft_plan,
                derive_afresh,
                rules: (&**setup).into(),
                files_not_listed,
                files,
            });
            self.ask(CallRequest::new(supervisor, &packet, &place), 0, |_, text, _| {
                read_plan(text).map_err(Rejection::Unfit)
            })?
        };
        let contract = self.journal.file("the plan", Contract::draw_up(setup, &reply))?;
        self.record(Event::Planned(contract))
    }
}

fn read_plan(text: &str) -> Result<PlanReply> {
    let reply = PlanBody::parse_reply(text)?;
    if reply.plan.trim().is_empty() {
        return Err(unreadable("the plan is empty"));
    }
    if reply.criteria.len() > MAX_ADDED_CRITERIA {
        return Err(unreadable(format!("the plan has more than {MAX_ADDED_CRITERIA} criteria")));
    }
    Ok(reply)
}
