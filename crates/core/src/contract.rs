//! What a run is set up with, and the acceptance contract that freezes it.
//!
//! The [`Setup`] is fixed before any model is called. The [`Contract`] adds the supervisor's plan
//! and criteria to it, and is never looser than the task.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::acceptance_tests::AcceptanceFile;
use crate::exam::ExamStatus;
use crate::finding::{Acceptance, Finding};
use crate::graph::Graph;
use crate::identity::Identity;
use crate::left_out::LeftOut;
use crate::plan_reply::PlanReply;
use crate::registry::{Model, Registry};
use crate::task::{GateSettings, Profile, Task};
use crate::team::{ServedModel, TeamMembership};
use crate::{Digest, FORMAT, ModelId, Oid, Result, RunId};

/// Everything that is fixed before any model is called: a ledger's first entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub run: RunId,
    pub task: Task,
    pub graph: Graph,
    #[serde(with = "crate::with_traits")]
    pub registry: Registry,
    pub supervisor: ModelId,
    /// The worker that the user has asked for, if any.
    pub named_worker: Option<ModelId>,
    /// The model that solves the task too, for comparison.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rival: Option<ModelId>,
    /// The supervisor's score when the run began.
    #[serde(default)]
    pub supervisor_exam: ExamStatus,
    pub source: ProjectLocation,
    pub base: Base,
    pub containment: Containment,
    pub baseline: Baseline,
    /// The held-out files as they were at the start: each one's place in the project, and its blob.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub held_out: BTreeMap<PathBuf, Digest>,
    /// The files that a claim may quote, each with the SHA-256 that it has on the base.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<PathBuf, Digest>,
    /// The work, in a run that only audits a finished change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submission: Option<Submission>,
    /// The run is one cycle of a loop. Ask [`Setup::kind`] rather than reading this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "is_slice")]
    pub is_loop_cycle: bool,
    /// The run's place in a team, if it is a step of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<Box<TeamMembership>>,
}

/// A finished change, as `check` takes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub tree: Oid,
    /// The change's commit. A working tree with uncommitted changes has none.
    pub commit: Option<Oid>,
    /// Why a maintainer accepts the findings on that commit.
    pub waiver: Option<String>,
    /// The single findings that a maintainer accepts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acceptances: Vec<Acceptance>,
    /// What was found while the change was loaded, and its tree does not show.
    pub findings: Vec<Finding>,
    /// The tree of another solution, to compare the change with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rival: Option<Oid>,
}

/// Where the user's work is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProjectLocation {
    /// The top of the git working tree, or the folder itself outside git.
    pub root: PathBuf,
    /// The artifact root, relative to `root`.
    pub prefix: PathBuf,
    pub in_git: bool,
}

impl ProjectLocation {
    pub fn artifact_root(&self) -> PathBuf {
        self.root.join(&self.prefix).components().collect()
    }
}

/// The working tree as it stood at the start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub head: Option<Oid>,
    /// The commit that the work starts from: `head`, or a child of it with the uncommitted changes.
    pub commit: Oid,
    pub tree: Oid,
    /// Ignored dependency folders, which the copies borrow read-only.
    pub borrowed: Vec<PathBuf>,
    /// Ignored files that `.worktreeinclude` names, which the worker's and the gates' copies get.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub included: Vec<PathBuf>,
    /// What the user's working tree has, and neither `tree` nor the copies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// The files in which `commit` differs from `head`, from the artifact root.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncommitted: Vec<String>,
}

/// How processes are contained, and what that leaves open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Containment {
    pub backend: Backend,
    pub gaps: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    Bubblewrap,
    Landlock,
    Seatbelt,
    /// The user passed `--no-sandbox`.
    None,
}

/// How the commands did on the base.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// Whether the test command passed. It is `None` if there is none.
    pub tests_passed: Option<bool>,
    pub test_millis: u64,
    /// Tracked files that the commands rewrite even on the base.
    pub rewritten: Vec<String>,
    /// The blob with the result of each test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_tests: Vec<String>,
    /// The task's `commands` that fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_commands: Vec<String>,
}

impl Setup {
    /// The models that made the finished work which a team has handed in.
    pub fn makers(&self) -> &[ServedModel] {
        match &self.team {
            Some(membership) => &membership.makers,
            None => &[],
        }
    }

    /// Why a maintainer accepts the findings on the finished change, if one does.
    pub(crate) fn waiver(&self) -> Option<&str> {
        self.submission.as_ref()?.waiver.as_deref()
    }

    /// Whether `worker` works outside any sandbox of ours. One that only stands for a team's
    /// builders does not.
    pub fn is_uncontained(&self, worker: &Model) -> bool {
        let has_builders = self.team.as_ref().is_some_and(|membership| membership.is_built_here);
        (worker.is_manual() && !has_builders) || self.containment.backend == Backend::None
    }

    /// The registry's entry for the pinned supervisor.
    pub fn supervisor(&self) -> Result<&Model> {
        self.registry.get(&self.supervisor)
    }

    /// Whether anyone but the user and the supervisor had a hand in the task's plan. If so,
    /// the supervisor never sees that plan and derives its own.
    pub fn plan_is_tainted(&self) -> bool {
        self.task.plan_authors.iter().any(|author| !self.is_user_or_supervisor(author))
    }

    fn is_user_or_supervisor(&self, author: &str) -> bool {
        let model = author.parse().and_then(|id| self.registry.get(&id));
        match (model, self.supervisor()) {
            (Ok(model), Ok(supervisor)) => {
                Identity::of(model).same_as(&Identity::of(supervisor)).is_some()
            }
            _ => author == "user",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Criterion {
    pub id: String,
    pub text: String,
}

/// What the work must do to be accepted. Gate reports and verdicts are bound to its digest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contract {
    /// The version of the rules by which the contract is judged.
    pub v: u32,
    pub run: RunId,
    pub supervisor: ModelId,
    pub objective: String,
    /// The supervisor's own wording, where it had to derive everything afresh.
    pub derived_objective: Option<String>,
    pub plan: String,
    /// The supervisor was not shown the task's plan. See [`Setup::plan_is_tainted`].
    pub plan_rederived: bool,
    pub profile: Profile,
    pub criteria: Vec<Criterion>,
    /// Whether the plan says that the code must do something else than it does on the base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes_behaviour: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acceptance_tests: Vec<AcceptanceFile>,
    #[serde(flatten)]
    pub settings: GateSettings,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub source_sha256: BTreeMap<PathBuf, Digest>,
    pub base_commit: Oid,
    pub base_tree: Oid,
    pub task_sha256: Digest,
    pub graph_sha256: Digest,
    pub registry_sha256: Digest,
}

impl Contract {
    /// The contract for `setup`. The supervisor's reply can only add to the task: the scope,
    /// the gates and the holds come from the task alone. The acceptance tests are left for the caller
    /// to add, once it has tried and stored them.
    pub fn from_plan(setup: &Setup, reply: &PlanReply) -> Self {
        let task = &setup.task;
        let plan_rederived = setup.plan_is_tainted();
        Self {
            v: FORMAT,
            run: setup.run.clone(),
            supervisor: setup.supervisor.clone(),
            objective: task.objective.clone(),
            derived_objective: if plan_rederived { reply.objective.clone() } else { None },
            plan: reply.plan.trim().to_owned(),
            plan_rederived,
            profile: task.profile,
            criteria: number_criteria(task, reply),
            changes_behaviour: reply.changes_behaviour,
            acceptance_tests: Vec::new(),
            settings: task.settings.clone(),
            source_sha256: setup.sources.clone(),
            base_commit: setup.base.commit.clone(),
            base_tree: setup.base.tree.clone(),
            task_sha256: Digest::of_document(task),
            graph_sha256: Digest::of_document(&setup.graph),
            registry_sha256: Digest::of_document(&setup.registry),
        }
    }

    /// Whether this contract holds everything that the user asked for in `setup`. A stored contract
    /// is judged by the rules of its own version, so that it stays valid in later releases.
    pub(crate) fn satisfies(&self, setup: &Setup) -> bool {
        let reply = PlanReply {
            objective: self.derived_objective.clone(),
            plan: self.plan.clone(),
            criteria: self.criteria.iter().map(|criterion| criterion.text.clone()).collect(),
            changes_behaviour: self.changes_behaviour,
            acceptance_tests: Vec::new(),
        };
        let expected = Self {
            v: self.v,
            acceptance_tests: self.acceptance_tests.clone(),
            // These digests are of the documents as the writer of this contract serialised them.
            task_sha256: self.task_sha256.clone(),
            graph_sha256: self.graph_sha256.clone(),
            registry_sha256: self.registry_sha256.clone(),
            ..Self::from_plan(setup, &reply)
        };
        // Every version so far has the same rules. One with new rules gets a branch of its own.
        (1..=FORMAT).contains(&self.v) && *self == expected
    }
}

/// The task's criteria and then the supervisor's, without repeats. If the task has none, its
/// objective is the first.
fn number_criteria(task: &Task, reply: &PlanReply) -> Vec<Criterion> {
    let of_task = if task.criteria.is_empty() {
        std::slice::from_ref(&task.objective)
    } else {
        task.criteria.as_slice()
    };
    let mut criteria: Vec<Criterion> = Vec::new();
    for text in of_task.iter().chain(&reply.criteria) {
        let text = text.trim();
        if !text.is_empty() && !criteria.iter().any(|known| known.text == text) {
            let id = format!("c{}", criteria.len() + 1);
            criteria.push(Criterion { id, text: text.to_owned() });
        }
    }
    criteria
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_contract_is_judged_by_its_own_version() {
        let setup = fixtures::setup();
        let of_version = |v| Contract { v, ..fixtures::contract_for(&setup) };
        for known in 1..=FORMAT {
            assert!(of_version(known).satisfies(&setup), "version {known}");
        }
        for unknown in [0, FORMAT + 1] {
            assert!(!of_version(unknown).satisfies(&setup), "version {unknown}");
        }
    }

    #[test]
    fn a_contract_stays_valid_when_a_later_release_serialises_the_task_differently() {
        let task_sha256 = Digest::of("the task, as an earlier release wrote it");
        assert!(Contract { task_sha256, ..fixtures::contract() }.satisfies(&fixtures::setup()));
    }
}
