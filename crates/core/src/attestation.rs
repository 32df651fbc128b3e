//! The attestation of a PASS: an in-toto Statement, which can be verified without the ledger.
//!
//! An attestation is meant to be published, so it leaves out local paths and free-text reasons.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::action::Preconditions;
use crate::adapter::AdapterKind;
use crate::caveat::Caveat;
use crate::channel::Channel;
use crate::contract::Containment;
use crate::event::Hashed;
use crate::exam::ExamStatus;
use crate::flag::AcceptedFlag;
use crate::packet::Decision;
use crate::proof::Proof;
use crate::purpose::Purpose;
use crate::run_kind::RunKind;
use crate::state::RunState;
use crate::task::Profile;
use crate::team::ServedModel;
use crate::visual::Viewing;
use crate::{Digest, ModelId, Oid, Result, RunId};

/// The type of the payload in the signed envelope.
pub const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
pub const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
pub const PREDICATE_TYPE: &str = "urn:countersign:verdict:v1";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Statement {
    #[serde(rename = "_type")]
    pub kind: String,
    /// Each file that the change leaves, by its path from the top of the tree, and then the tree.
    pub subject: Vec<Resource>,
    pub predicate_type: String,
    pub predicate: Predicate,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resource {
    pub name: String,
    pub digest: ResourceDigest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ResourceDigest {
    Sha256(Digest),
    GitTree(Oid),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Predicate {
    pub verdict: Decision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    #[serde(default)]
    pub supervisor_exam: ExamStatus,
    pub run: RunId,
    pub attempt: u32,
    pub profile: Profile,
    pub signed_at: String,
    pub key_id: String,
    pub base: Revision,
    /// The base is a commit of ours, which holds work that the user had not committed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub base_is_uncommitted: bool,
    /// For a loop's slice: the tree of which the base differs only by the tick in the backlog.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree_before_tick: Option<Oid>,
    pub result: Revision,
    pub removed: Vec<String>,
    pub contract_sha256: Digest,
    pub gate_report_sha256: Digest,
    pub verdict_sha256: Digest,
    /// The last entry before the one that records this attestation.
    pub ledger_head_sha256: Digest,
    pub worker: Party,
    /// Those who built a team's work, for whom `worker` then only stands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub makers: Vec<Party>,
    pub supervisor: Party,
    pub channel: Channel,
    pub containment: Containment,
    pub not_proved: Vec<Caveat>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accepted_flags: Vec<AcceptedFlag>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub viewed: Vec<Viewing>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_action: Option<Cleared>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    pub commit: Oid,
    pub tree: Oid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Party {
    pub id: ModelId,
    pub family: Option<String>,
    pub adapter: AdapterKind,
    pub requested_model: Option<String>,
    pub served_models: Vec<String>,
    pub identity: Assurance,
}

/// How far it is known which model answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Assurance {
    /// The controller hashed the file that the server loaded.
    FileHashed,
    /// The route named it.
    Reported,
    Unverified,
}

/// The action that the PASS clears. It says nothing of whether it was then performed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cleared {
    pub action: String,
    pub account: String,
    pub content_sha256: Digest,
    pub authority_channel: Channel,
    #[serde(flatten)]
    pub rows: Preconditions,
}

/// What the state alone does not know about a PASS.
pub struct AttestationFacts {
    pub commit: Oid,
    /// Each changed path, with the digest of what it now holds. A removed file has none.
    pub files: Vec<(String, Option<Digest>)>,
    pub tree_before_tick: Option<Oid>,
    pub ledger_head: Digest,
    pub key_id: String,
    pub signed_at: String,
}

impl Party {
    fn of(ServedModel { model, served }: &ServedModel) -> Self {
        let adapter = &model.adapter;
        let requested_model = match adapter.model.as_deref() {
            // An attestation is public, so it names a model's file without its folder.
            Some(path) if adapter.is_model_file() => path.rsplit('/').next(),
            name => name,
        };
        let identity = if served.is_empty() {
            Assurance::Unverified
        } else if adapter.is_model_file() {
            Assurance::FileHashed
        } else {
            Assurance::Reported
        };
        Self {
            id: model.id.clone(),
            family: model.family.clone(),
            adapter: adapter.kind.clone(),
            requested_model: requested_model.map(str::to_owned),
            served_models: served.clone(),
            identity,
        }
    }
}

impl Statement {
    /// The statement for a run. It refuses unless the state holds the proof of PASS.
    pub fn of(state: &RunState, circumstances: AttestationFacts) -> Result<Self> {
        let predicate = Predicate::of(state, &circumstances)?;
        let mut subject = Vec::new();
        for (name, digest) in circumstances.files {
            if let Some(digest) = digest {
                subject.push(Resource { name, digest: ResourceDigest::Sha256(digest) });
            }
        }
        let tree = ResourceDigest::GitTree(predicate.result.tree.clone());
        subject.push(Resource { name: ".".to_owned(), digest: tree });
        Ok(Self {
            kind: STATEMENT_TYPE.to_owned(),
            subject,
            predicate_type: PREDICATE_TYPE.to_owned(),
            predicate,
        })
    }
}

impl Predicate {
    /// The tree from which this PASS covers every change.
    pub fn starting_tree(&self) -> &Oid {
        self.tree_before_tick.as_ref().unwrap_or(&self.base.tree)
    }

    fn of(state: &RunState, circumstances: &AttestationFacts) -> Result<Self> {
        let no_pass = || state.illegal_step("there is no PASS");
        let subject = state.pass().ok_or_else(no_pass)?.subject();
        let attempt = state.attempt().ok_or_else(no_pass)?;
        let Hashed { sha256: verdict_sha256, document: verdict } =
            attempt.verdict.as_ref().ok_or_else(no_pass)?;

        let setup = state.setup();
        let base = &setup.base;
        // A loop's base is always a commit of ours, for the tick in the backlog.
        let base_is_uncommitted =
            setup.kind() != RunKind::LoopCycle && base.head.as_ref() != Some(&base.commit);
        let removed = circumstances.files.iter().filter(|(_, digest)| digest.is_none());
        let sources =
            setup.sources.iter().map(|(path, digest)| (path.display().to_string(), digest.clone()));
        let mut accepted_flags = state.accepted_flags();
        for flag in &mut accepted_flags {
            flag.why = None;
        }
        Ok(Self {
            verdict: verdict.audit.verdict,
            proof: verdict.proof.clone(),
            supervisor_exam: verdict.supervisor_exam.clone(),
            run: setup.run.clone(),
            attempt: subject.attempt,
            profile: setup.task.profile,
            signed_at: circumstances.signed_at.clone(),
            key_id: circumstances.key_id.clone(),
            base: Revision { commit: base.commit.clone(), tree: base.tree.clone() },
            base_is_uncommitted,
            tree_before_tick: circumstances.tree_before_tick.clone(),
            result: Revision { commit: circumstances.commit.clone(), tree: subject.tree.clone() },
            removed: removed.map(|(path, _)| path.clone()).collect(),
            contract_sha256: subject.contract_sha256.clone(),
            gate_report_sha256: verdict.gate_report_sha256.clone(),
            verdict_sha256: verdict_sha256.clone(),
            ledger_head_sha256: circumstances.ledger_head.clone(),
            worker: Party::of(&state.served_model(&attempt.worker, Purpose::WORK)),
            makers: setup.makers().iter().map(Party::of).collect(),
            supervisor: Party::of(&state.served_model(setup.supervisor()?, Purpose::AUDIT)),
            channel: verdict.channel,
            containment: setup.containment.clone(),
            not_proved: verdict.not_proved.clone(),
            accepted_flags,
            viewed: verdict.viewed.clone(),
            sources: sources.collect(),
            external_action: Cleared::of(state),
        })
    }
}

impl Cleared {
    /// The action that a person has authorised for the current content, if the run has one.
    fn of(state: &RunState) -> Option<Self> {
        let authority = state.authority()?;
        Some(Self {
            action: authority.action.clone(),
            account: authority.account.clone(),
            content_sha256: authority.content_sha256.clone(),
            authority_channel: authority.channel,
            rows: state.preconditions()?,
        })
    }
}
