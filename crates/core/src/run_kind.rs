//! The kinds of run, and what each asks of the gates.
//!
//! A run's first entry does not store its kind. [`Setup::kind`] works it out, and
//! [`GatePolicy::of_run`] works out the rest, so that no other code has to combine those fields.

use crate::contract::{Setup, Submission};
use crate::finding::{Acceptance, Level};
use crate::task::Profile;
use crate::team::TeamRole;

/// What a run is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunKind {
    /// `countersign run`: a worker does a task, and a PASS makes a branch.
    Supervised,
    /// `countersign check --supervisor`: a change that is already finished gets one audit.
    AuditedCheck,
    /// One entry of a backlog loop. No model plans it, its reviewers see no files, and the loop
    /// makes its branch.
    LoopCycle,
    /// One step of a team, whose plan stands in for the supervisor's.
    TeamStep(TeamRole),
}

impl Setup {
    pub fn kind(&self) -> RunKind {
        if let Some(membership) = &self.team {
            RunKind::TeamStep(membership.role)
        } else if self.submission.is_some() {
            RunKind::AuditedCheck
        } else if self.is_loop_cycle {
            RunKind::LoopCycle
        } else {
            RunKind::Supervised
        }
    }

    /// The finished change that the user has brought to be judged. It is `None` if a worker makes
    /// the change, also where a team's reviewer is handed what the team's own builders have made.
    pub fn users_change(&self) -> Option<&Submission> {
        if self.team.as_ref().is_some_and(|membership| membership.is_built_here) {
            return None;
        }
        self.submission.as_ref()
    }
}

impl RunKind {
    /// Whether a PASS makes a branch in the user's repository. If not, it stays in the run's store.
    pub fn makes_a_branch(self) -> bool {
        matches!(self, Self::Supervised | Self::TeamStep(TeamRole::Verifier))
    }

    /// What the run does for its team, if it is a step of one.
    pub fn team_role(self) -> Option<TeamRole> {
        match self {
            Self::TeamStep(role) => Some(role),
            Self::Supervised | Self::AuditedCheck | Self::LoopCycle => None,
        }
    }

    /// Whether the run judges all of the work. In a team, only the verifier's does.
    pub fn judges_whole_work(self) -> bool {
        match self {
            Self::TeamStep(role) => role == TeamRole::Verifier,
            Self::Supervised | Self::AuditedCheck | Self::LoopCycle => true,
        }
    }
}

/// What becomes of a test that fails both on the base and with the change, unless the user's
/// `known_failures` names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BaseFailures {
    /// It fails the gate, since making it pass is the work to be done.
    MustBeFixed,
    /// It guards nothing, and so is flagged as untested.
    AreFlagged,
    /// It may be the work of another step of the team. The verifier judges the whole.
    AreLeftToOthers,
}

/// Whether the task is to change what the code does, so that some test should show it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BehaviourChange {
    Expected,
    /// No plan says so, or denies it.
    Unknown,
    /// The plan denies it, or a person judges the proof.
    NotExpected,
}

/// Which paths a change may touch. Protected paths are forbidden either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathScope {
    /// Those that the task's `allow` names, or else all under the artifact root.
    OfTask,
    /// Any, since the change was made for no task.
    Anywhere,
}

/// Everything in which the gates treat one kind of run differently from another.
#[derive(Debug, Clone, PartialEq)]
pub struct GatePolicy {
    pub base_failures: BaseFailures,
    /// The level of a finding for removing or rewriting a test that fails on the base. A person may
    /// have a reason to do that; a worker was asked to make the test pass.
    pub evaded_failure: Level,
    /// The level of a finding for a change that cannot be tested, such as a submodule's update.
    /// People do make those, but a run must not sign what it has not tested.
    pub untestable_change: Level,
    /// The level of a finding for changed lines that no test ran, unless the task makes it a flag.
    pub lines_not_run: Level,
    pub behaviour_change: BehaviourChange,
    pub scope: PathScope,
    /// Whether the images and claims that the task asks for are judged.
    pub judges_deliverables: bool,
    /// Why a maintainer accepts the findings on this commit, if one does.
    pub waiver: Option<String>,
    /// The single findings that a maintainer accepts. A worker's attempt never has any.
    pub acceptances: Vec<Acceptance>,
}

impl GatePolicy {
    /// `changes_behaviour` is what the run's contract says.
    pub fn of_run(setup: &Setup, changes_behaviour: Option<bool>) -> Self {
        let mut policy = match setup.users_change() {
            Some(change) => Self { judges_deliverables: true, ..Self::of_check(change) },
            None => Self::of_worker(),
        };
        policy.behaviour_change = behaviour_change(setup, changes_behaviour);
        if let Some(membership) = &setup.team {
            if matches!(membership.role, TeamRole::Reviewer | TeamRole::Breaker) {
                // A builder has heard of these lines, and the verifier answers for them.
                policy.lines_not_run = Level::Note;
            }
            if membership.must_fix_base_failures {
                policy.base_failures = BaseFailures::MustBeFixed;
            } else if setup.users_change().is_none() {
                policy.base_failures = BaseFailures::AreLeftToOthers;
            }
        }
        policy
    }

    /// The policy of `countersign check` with no supervisor, which is not a run. Images and claims
    /// are for a supervisor to look at, so it leaves them alone.
    pub fn of_check(change: &Submission) -> Self {
        Self {
            base_failures: BaseFailures::AreFlagged,
            evaded_failure: Level::Flag,
            untestable_change: Level::Flag,
            lines_not_run: Level::Note,
            behaviour_change: BehaviourChange::NotExpected,
            scope: PathScope::Anywhere,
            judges_deliverables: false,
            waiver: change.waiver.clone(),
            acceptances: change.acceptances.clone(),
        }
    }

    /// The strictest policy, for a worker that has been given the whole of a task.
    pub fn of_worker() -> Self {
        Self {
            base_failures: BaseFailures::MustBeFixed,
            evaded_failure: Level::Fail,
            untestable_change: Level::Fail,
            lines_not_run: Level::Flag,
            behaviour_change: BehaviourChange::Unknown,
            scope: PathScope::OfTask,
            judges_deliverables: true,
            waiver: None,
            acceptances: Vec::new(),
        }
    }
}

fn behaviour_change(setup: &Setup, changes_behaviour: Option<bool>) -> BehaviourChange {
    let is_code = setup.task.profile == Profile::Code && !setup.task.settings.has_other_gates();
    // The plan for a change that the user has brought is only a guess at what it is for.
    if !is_code || !setup.kind().judges_whole_work() || setup.users_change().is_some() {
        return BehaviourChange::NotExpected;
    }
    let is_judged_by_a_person = setup.supervisor().is_ok_and(|supervisor| supervisor.is_manual());
    match changes_behaviour {
        Some(true) => BehaviourChange::Expected,
        None if !is_judged_by_a_person => BehaviourChange::Unknown,
        _ => BehaviourChange::NotExpected,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::BaseFailures::{AreFlagged, AreLeftToOthers, MustBeFixed};
    use super::*;
    use crate::fixtures;

    fn submission() -> Value {
        json!({"tree": fixtures::oid('c'), "waiver": "reviewed", "findings": []})
    }

    fn team_step(role: &str, must_fix_base_failures: bool, is_built_here: bool) -> Value {
        let handoff = json!({
            "goal": "", "acceptance_criteria": [], "inputs": [], "write_scope": [], "constraints": [],
            "output_contract": "", "validation": [], "known_uncertainties": [],
        });
        json!({
            "team": fixtures::setup().run, "step": "a", "duty": role, "must_mend": must_fix_base_failures,
            "must_pass": [], "rejected": [], "makers": [], "is_built_here": is_built_here,
            "audit": handoff,
        })
    }

    #[test]
    fn the_kind_follows_from_the_stored_fields() {
        let step = |role| json!({"team": team_step(role, false, true), "submission": submission()});
        for (fields, kind, makes_a_branch, judges_whole_work) in [
            (json!({}), RunKind::Supervised, true, true),
            (json!({"submission": submission()}), RunKind::AuditedCheck, false, true),
            (json!({"is_slice": true}), RunKind::LoopCycle, false, true),
            (step("reviewer"), RunKind::TeamStep(TeamRole::Reviewer), false, false),
            (step("verifier"), RunKind::TeamStep(TeamRole::Verifier), true, true),
        ] {
            assert_eq!(fixtures::with(&fixtures::setup(), fields).kind(), kind);
            assert_eq!(kind.makes_a_branch(), makes_a_branch, "{kind:?}");
            assert_eq!(kind.judges_whole_work(), judges_whole_work, "{kind:?}");
        }
    }

    #[test]
    fn only_a_change_that_the_user_brought_gets_the_lenient_policy() {
        let handed_in = |must_fix_base_failures, is_built_here| json!({"team": team_step("verifier", must_fix_base_failures, is_built_here), "submission": submission()});
        for (fields, base_failures, is_users) in [
            (json!({}), MustBeFixed, false),
            (json!({"is_slice": true}), MustBeFixed, false),
            (json!({"submission": submission()}), AreFlagged, true),
            (json!({"team": team_step("builder", false, true)}), AreLeftToOthers, false),
            (handed_in(true, true), MustBeFixed, false),
            (handed_in(false, true), AreLeftToOthers, false),
            (handed_in(true, false), MustBeFixed, true),
            (handed_in(false, false), AreFlagged, true),
        ] {
            let policy = GatePolicy::of_run(
                &fixtures::with(&fixtures::setup(), fields.clone()),
                Some(false),
            );
            let behaviour_change = BehaviourChange::NotExpected;
            let mut expected =
                GatePolicy { base_failures, behaviour_change, ..GatePolicy::of_worker() };
            if is_users {
                expected.evaded_failure = Level::Flag;
                expected.untestable_change = Level::Flag;
                expected.lines_not_run = Level::Note;
                expected.scope = PathScope::Anywhere;
                expected.waiver = Some("reviewed".to_owned());
            }
            assert_eq!(policy, expected, "{fields}");
        }
    }
}
