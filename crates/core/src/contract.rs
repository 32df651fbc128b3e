//! What a run is set up with, and the acceptance contract that freezes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::finding::Finding;
use crate::graph::Graph;
use crate::identity::Identity;
use crate::left_out::LeftOut;
use crate::packet::PlanReply;
use crate::registry::{Model, Registry};
use crate::task::{GateSettings, Profile, Task};
use crate::team::{Maker, Part};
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
    pub named_worker: Option<ModelId>,
    pub source: Source,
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
    /// The run is one cycle of a loop. No model plans it, its reviewers see no files, and the loop
    /// makes its branch.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_slice: bool,
    /// The run is a part of a team, whose plan stands in for the supervisor's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<Box<Part>>,
}

/// A finished change, as `check` takes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub tree: Oid,
    /// `None` for a working tree that has uncommitted changes.
    pub commit: Option<Oid>,
    /// Why a maintainer accepts the findings on that commit.
    pub waiver: Option<String>,
    /// What was found on taking it, which its tree does not show.
    pub findings: Vec<Finding>,
}

/// Where the user's work is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The top of the git working tree, or the folder itself outside git.
    pub root: PathBuf,
    /// The artifact root, relative to `root`.
    pub prefix: PathBuf,
    pub in_git: bool,
}

impl Source {
    pub fn artifact_root(&self) -> PathBuf {
        self.root.join(&self.prefix).components().collect()
    }
}

/// The working tree as it stood at the start.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Base {
    pub head: Option<Oid>,
    /// `head`, or a child of it that holds the uncommitted changes.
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
    /// `None` without a test command.
    pub tests_passed: Option<bool>,
    pub test_millis: u64,
    /// Tracked files that the commands rewrite even on the base.
    pub rewritten: Vec<String>,
    /// The blob with the result of each test.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_tests: Vec<String>,
    /// Those of `commands` that fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing_commands: Vec<String>,
}

impl Setup {
    /// Those who made the finished work that a team has handed in.
    pub fn makers(&self) -> &[Maker] {
        self.team.as_ref().map_or(&[], |part| &part.makers)
    }

    /// Whether `worker` works outside any sandbox of ours. One that only stands for a team's
    /// builders does not.
    pub fn is_uncontained(&self, worker: &Model) -> bool {
        let has_builders = self.team.as_ref().is_some_and(|part| part.is_built_here);
        (worker.is_manual() && !has_builders) || self.containment.backend == Backend::None
    }

    pub fn supervisor(&self) -> Result<&Model> {
        self.registry.get(&self.supervisor)
    }

    /// Whether anyone but the user and the supervisor had a hand in the task's plan. If so,
    /// the supervisor never sees that plan and derives its own.
    pub fn plan_is_tainted(&self) -> bool {
        let supervisor = self.supervisor().map(Identity::of);
        self.task.plan_authors.iter().any(|author| {
            let model = author.parse().and_then(|id| self.registry.get(&id));
            match (model, &supervisor) {
                (Ok(model), Ok(supervisor)) => Identity::of(model).same_as(supervisor).is_none(),
                _ => author != "user",
            }
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Criterion {
    pub id: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contract {
    pub v: u32,
    pub run: RunId,
    pub supervisor: ModelId,
    pub objective: String,
    /// The supervisor's own wording, where it had to derive everything afresh.
    pub derived_objective: Option<String>,
    pub plan: String,
    pub plan_rederived: bool,
    pub profile: Profile,
    pub criteria: Vec<Criterion>,
    #[serde(flatten)]
    pub terms: GateSettings,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub source_sha256: BTreeMap<PathBuf, Digest>,
    pub base_commit: Oid,
    pub base_tree: Oid,
    pub task_sha256: Digest,
    pub graph_sha256: Digest,
    pub registry_sha256: Digest,
}

impl Contract {
    /// The supervisor's reply can only add: scope, gates and holds come from the task alone.
    pub fn draw_up(setup: &Setup, reply: &PlanReply) -> Self {
        let task = &setup.task;
        let objective = task.criteria.is_empty().then_some(&task.objective);
        let mut criteria: Vec<Criterion> = Vec::new();
        for text in objective.into_iter().chain(&task.criteria).chain(&reply.criteria) {
            let text = text.trim();
            if !text.is_empty() && !criteria.iter().any(|known| known.text == text) {
                criteria
                    .push(Criterion { id: format!("c{}", criteria.len() + 1), text: text.into() });
            }
        }
        let plan_rederived = setup.plan_is_tainted();
        Self {
            v: FORMAT,
            run: setup.run.clone(),
            supervisor: setup.supervisor.clone(),
            objective: task.objective.clone(),
            derived_objective: reply.objective.clone().filter(|_| plan_rederived),
            plan: reply.plan.trim().to_owned(),
            plan_rederived,
            profile: task.profile,
            criteria,
            terms: task.terms.clone(),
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
    pub(crate) fn honours(&self, setup: &Setup) -> bool {
        let reply = PlanReply {
            objective: self.derived_objective.clone(),
            plan: self.plan.clone(),
            criteria: self.criteria.iter().map(|criterion| criterion.text.clone()).collect(),
        };
        let expected = Self {
            v: self.v,
            // These digests are of the documents as the writer of this contract serialised them.
            task_sha256: self.task_sha256.clone(),
            graph_sha256: self.graph_sha256.clone(),
            registry_sha256: self.registry_sha256.clone(),
            ..Self::draw_up(setup, &reply)
        };
        // Every version so far has the same rules. One with new rules gets a branch of its own.
        (1..=FORMAT).contains(&self.v) && *self == expected
    }
}
