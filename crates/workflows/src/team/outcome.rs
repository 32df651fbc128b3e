//! How a team has ended.

use countersign_core::budget::Spent;
use countersign_core::flag::AcceptedFlag;
use countersign_core::left_out::LeftOut;
use countersign_core::packet::Finding;
use countersign_core::team::TeamRole;
use countersign_core::text::name;
use countersign_core::{Error, ModelId, Oid, RunId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Team;
use super::dispute::{Dispute, Ruling};
use super::fit::{Row, Topic};
use super::judge::Judgment;
use super::plan::{Reason, Role};
use super::ran::{Ending, StepResult};
use super::record::{Collapse, Event, Reassignment, TeamHistory, entries};
use super::schedule::Work;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Pass,
    /// A finished change goes back to its author.
    Revise,
    Blocked,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub status: Status,
    pub team: RunId,
    pub goal: String,
    pub owner: Option<String>,
    pub reason: Reason,
    pub why: Option<String>,
    pub collapsed: Option<Collapse>,
    pub branch: Option<String>,
    pub commit: Option<Oid>,
    /// The user's files that no model has seen, and that the branch lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// The user's uncommitted files that the branch carries beneath the team's work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncommitted: Vec<String>,
    /// The run whose verdict is the team's.
    pub verifier_run: Option<RunId>,
    pub blockers: Vec<Error>,
    pub findings: Vec<Finding>,
    /// By the verifier's run, and by the runs of the builders whose work the team has taken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted_flags: Vec<AcceptedFlag>,
    pub plan_gate: Vec<Row>,
    pub steps: Vec<Standing>,
    pub runs: Vec<StepResult>,
    pub reassignments: Vec<Reassignment>,
    pub judgments: Vec<Judgment>,
    pub disagreements: Vec<Dispute>,
    pub open_risks: Vec<String>,
    pub follow_ups: Vec<String>,
    pub spent: Spent,
    pub overhead: Spent,
    /// They are in neither of those sums of money.
    pub calls_of_unknown_cost: usize,
    /// By the clock, of the command that ended it.
    pub elapsed_millis: u64,
}

/// What has become of one step of the plan.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Standing {
    pub id: String,
    pub role: Role,
    pub status: Fate,
    pub model: Option<ModelId>,
    pub run: Option<RunId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Done,
    Stopped,
    Held,
    /// The team collapsed before it.
    Skipped,
    Waiting,
}

impl Outcome {
    /// If not, the team has only verified a change that the user brought.
    pub fn is_built_here(&self) -> bool {
        self.runs.iter().any(|ran| ran.role == TeamRole::Builder)
    }
}

impl Team<'_> {
    pub(super) fn outcome(&self, work: Work, error: Option<Error>, elapsed_millis: u64) -> Outcome {
        let (plan, book) = (&self.charter.plan, self.book());
        let (memory, verified) = (TeamHistory(&book), work.verified.as_ref());
        let base = &self.charter.ground.base;
        let (collapsed, runs) = (memory.collapse(), memory.runs());
        let stopped =
            work.stopped.iter().map(|(id, error)| error.clone().within(format!("step `{id}`")));
        let blockers: Vec<_> = stopped.chain(error).collect();
        let landing =
            verified.filter(|ran| ran.status == Ending::Passed).and_then(|ran| ran.landing.clone());
        let steps = plan.steps.iter().map(|step| {
            let is_own = |ran: &&StepResult| ran.planned_step() == step.id;
            let ran = work.outputs.iter().find(is_own).or(runs.values().copied().rfind(is_own));
            let is_left_out = collapsed.as_ref().is_some_and(|it| !it.kept.contains(&step.id));
            let status = match work.stopped.get(&step.id) {
                _ if is_left_out && !work.outputs.iter().any(|ran| is_own(&ran)) => Fate::Skipped,
                _ if work.done.contains(&step.id) => Fate::Done,
                Some(error) if error.code == countersign_core::Code::HumanHold => Fate::Held,
                Some(_) => Fate::Stopped,
                None => Fate::Waiting,
            };
            let model = ran.and_then(|it| {
                if step.builds() { it.builders.keys().next() } else { Some(&it.supervisor) }
            });
            let (model, run) = (model.cloned(), ran.map(|it| it.run.clone()));
            Standing { id: step.id.clone(), role: step.role, status, model, run }
        });
        let steps: Vec<_> = steps.collect();
        let ruled = |wanted: &'static [Ruling]| {
            work.disputes.iter().filter(move |it| wanted.contains(&it.decision))
        };
        let assumed = self
            .charter
            .plan_gate
            .iter()
            .filter(|it| it.topic == Topic::Assumption && !it.verified);
        let skipped =
            steps.iter().filter(|it| it.status == Fate::Skipped && it.role != Role::Builder);
        let open_risks = (plan
            .risks
            .iter()
            .filter(|it| it.check().is_none())
            .map(|it| format!("not checked: {}", it.text())))
        .chain(assumed.map(|row| format!("assumed: {}", row.text)))
        .chain(
            entries!(book, Event::Amended(_) => "the plan was amended after the team began".into())
                .take(1),
        )
        .chain(skipped.map(|it| format!("the {} `{}` was skipped", name(&it.role), it.id)))
        .chain(ruled(&[Ruling::OpenRisk, Ruling::Overruled]).map(Dispute::in_words));
        let calls =
            entries!(book, Event::Called(call) => usize::from(call.usage.cost_usd.is_none()));
        let mut accepted_flags = Vec::new();
        for flag in verified.into_iter().chain(&work.outputs).flat_map(|ran| &ran.accepted_flags) {
            let is_listed = |listed: &AcceptedFlag| {
                listed.rule == flag.rule && listed.place() == flag.place() && listed.by == flag.by
            };
            if !accepted_flags.iter().any(is_listed) {
                accepted_flags.push(flag.clone());
            }
        }
        Outcome {
            accepted_flags,
            status: match () {
                () if landing.is_some() => Status::Pass,
                () if !work.revision.is_empty() => Status::Revise,
                () => Status::Blocked,
            },
            team: self.charter.team.clone(),
            goal: plan.goal.clone(),
            owner: plan.owner.clone(),
            reason: plan.reason(),
            why: plan.why.clone(),
            collapsed,
            branch: landing.as_ref().map(|it| it.branch.clone()),
            left_out: base.left_out.clone(),
            uncommitted: if landing.is_some() { base.uncommitted.clone() } else { Vec::new() },
            commit: landing.map(|it| it.commit),
            verifier_run: verified.map(|ran| ran.run.clone()),
            blockers,
            findings: work.revision.clone(),
            plan_gate: self.charter.plan_gate.clone(),
            reassignments: entries!(book, Event::Reassigned(it) => it.clone()).collect(),
            judgments: entries!(book, Event::Judged(it) => it.clone()).collect(),
            open_risks: open_risks.collect(),
            steps,
            follow_ups: ruled(&[Ruling::FollowUp])
                .map(|it| format!("{}: {}", it.finding.artifact, it.finding.correction))
                .collect(),
            disagreements: work.disputes.clone(),
            spent: memory.spent(None),
            overhead: memory.overhead(),
            calls_of_unknown_cost: runs
                .values()
                .map(|ran| ran.calls_of_unknown_cost)
                .chain(calls)
                .sum(),
            runs: runs.into_values().cloned().collect(),
            elapsed_millis,
        }
    }
}
