//! The planning step: the supervisor writes a plan and may add criteria, and the contract is frozen.

use std::path::PathBuf;

use countersign_core::contract::{Contract, Setup};
use countersign_core::event::RunEvent;
use countersign_core::graph::NodeKind;
use countersign_core::packet::{PlanBody, shallowest};
use countersign_core::plan_reply::PlanReply;
use countersign_core::registry::Model;
use countersign_core::reply::unreadable;
use countersign_core::run_kind::RunKind;
use countersign_core::{Code, Error, Result};
use countersign_models::{CallDirs, CallRequest, Packet, Question, prompt};
use countersign_session::calls::Rejection;

use crate::run::Run;
use crate::steps::acceptance_tests::{freeze_acceptance_tests, may_write_tests};

const MAX_LISTED_FILES: usize = 100;
const MAX_ADDED_CRITERIA: usize = 50;

impl Run<'_> {
    /// Gets a plan and freezes the contract. `own_plan` is the plan of a person who supervises.
    pub fn plan(&mut self, own_plan: Option<PlanReply>) -> Result<()> {
        self.step(|run| run.make_plan(own_plan))
    }

    /// What a model would be asked for a plan, for a person who supervises.
    pub fn plan_prompt(&self) -> Result<String> {
        self.state().expect(NodeKind::Plan)?;
        prompt(&plan_packet(self, &self.workspace.project_files(&self.setup.base.tree)?))
    }

    pub(crate) fn make_plan(&mut self, own_plan: Option<PlanReply>) -> Result<()> {
        self.state().expect(NodeKind::Plan)?;
        let setup = self.setup.clone();
        let supervisor = setup.supervisor()?;
        let reply = if matches!(setup.kind(), RunKind::LoopCycle | RunKind::TeamStep(_)) {
            // The loop or the team has done the planning.
            plan_without_criteria(usable_draft(&setup).unwrap_or_default())
        } else if supervisor.is_manual() {
            manual_plan(&setup, own_plan)?
        } else if own_plan.is_some() {
            let message =
                format!("`{}` is the supervisor, and writes the plan itself", supervisor.id);
            return Err(Error::new(Code::Usage, message, "Put a draft in the task file's `plan`."));
        } else {
            request_plan(self, &setup, supervisor)?
        };
        let acceptance_tests = freeze_acceptance_tests(self, &reply.acceptance_tests)?;
        let contract = Contract { acceptance_tests, ..Contract::from_plan(&setup, &reply) };
        let contract = self.record.put_document("the plan", contract)?;
        self.append(RunEvent::Planned(contract))
    }
}

/// The task's own plan, unless a worker wrote some of it.
fn usable_draft(setup: &Setup) -> Option<String> {
    if setup.plan_is_tainted() { None } else { setup.task.plan.clone() }
}

fn plan_without_criteria(plan: String) -> PlanReply {
    PlanReply { plan, ..PlanReply::default() }
}

/// The plan when a person supervises: their own, or else the task's, or else just the objective.
fn manual_plan(setup: &Setup, own_plan: Option<PlanReply>) -> Result<PlanReply> {
    if let Some(plan) = own_plan.or_else(|| usable_draft(setup).map(plan_without_criteria)) {
        return Ok(plan);
    }
    if setup.plan_is_tainted() {
        return Err(Error::new(
            Code::InvalidInput,
            "a worker wrote some of the task's plan, so the supervisor must write a new one",
            "Give yours with `countersign plan --plan TEXT`.",
        ));
    }
    Ok(plan_without_criteria(setup.task.objective.clone()))
}

/// Asks the supervisor for a plan, in a read-only copy of the base.
fn request_plan(run: &mut Run, setup: &Setup, supervisor: &Model) -> Result<PlanReply> {
    let tree = &setup.base.tree;
    let dirs = CallDirs { files: run.workspace.project_files(tree)?, ..run.review_dirs(tree)? };
    let packet = plan_packet(run, &dirs.files);
    run.ask(CallRequest::new(supervisor, &packet, &dirs), 0, |_, text, _| {
        parse_plan(text).map_err(Rejection::Unfit)
    })
}

fn plan_packet(run: &Run, project_files: &[PathBuf]) -> Packet {
    let setup = &*run.setup;
    let (files, files_not_listed) =
        shallowest(project_files.iter().map(AsRef::as_ref), MAX_LISTED_FILES);
    run.packet(&PlanBody {
        user_criteria: setup.task.criteria.clone(),
        draft_plan: usable_draft(setup),
        derive_afresh: setup.plan_is_tainted(),
        may_write_tests: may_write_tests(setup),
        rules: setup.into(),
        files_not_listed,
        files,
    })
}

fn parse_plan(text: &str) -> Result<PlanReply> {
    let reply = PlanBody::parse_reply(text)?;
    if reply.plan.trim().is_empty() {
        return Err(unreadable("the plan is empty"));
    }
    if reply.criteria.len() > MAX_ADDED_CRITERIA {
        return Err(unreadable(format!("the plan has more than {MAX_ADDED_CRITERIA} criteria")));
    }
    Ok(reply)
}
