//! What a PASS says to a stranger: an in-toto Statement.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::action::Preconditions;
use crate::adapter::AdapterKind;
use crate::caveat::Caveat;
use crate::contract::Containment;
use crate::flag::AcceptedFlag;
use crate::packet::{Decision, Purpose};
use crate::state::State;
use crate::task::Profile;
use crate::team::Maker;
use crate::verdict::Channel;
use crate::visual::Viewing;
use crate::{Digest, ModelId, Oid, Result, RunId};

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
pub struct Circumstances {
    pub commit: Oid,
    /// Each changed path, with the digest of what it now holds.
    pub files: Vec<(String, Option<Digest>)>,
    pub tree_before_tick: Option<Oid>,
    pub ledger_head: Digest,
    pub key_id: String,
    pub signed_at: String,
}

impl Predicate {
    /// The tree from which this PASS covers every change.
    pub fn starting_tree(&self) -> &Oid {
        self.tree_before_tick.as_ref().unwrap_or(&self.base.tree)
    }
}

impl Party {
    fn of(Maker { model, served }: &Maker) -> Self {
        let (adapter, is_file) = (&model.adapter, model.adapter.is_model_file());
        // An attestation is public, and a model file's folder is nobody's business.
        let requested = adapter
            .model
            .as_deref()
            .map(|name| name.rsplit('/').next().filter(|_| is_file).unwrap_or(name));
        Self {
            id: model.id.clone(),
            family: model.family.clone(),
            adapter: adapter.kind.clone(),
            requested_model: requested.map(str::to_owned),
            identity: match served.is_empty() {
                true => Assurance::Unverified,
                false if is_file => Assurance::FileHashed,
                false => Assurance::Reported,
            },
            served_models: served.clone(),
        }
    }
}

impl Statement {
    /// Refuses unless the state holds the proof of PASS.
    pub fn of(state: &State, known: Circumstances) -> Result<Self> {
        let passed = state.pass().zip(state.attempt());
        let passed =
            passed.and_then(|(pass, last)| Some((pass.subject(), last, last.verdict.as_ref()?)));
        let (subject, attempt, filed) = passed.ok_or_else(|| state.illegal("there is no PASS"))?;
        let (setup, verdict) = (state.setup(), &filed.document);
        let (mut resources, mut removed) = (Vec::new(), Vec::new());
        for (name, digest) in known.files {
            match digest.map(ResourceDigest::Sha256) {
                Some(digest) => resources.push(Resource { name, digest }),
                None => removed.push(name),
            }
        }
        let digest = ResourceDigest::GitTree(subject.tree.clone());
        resources.push(Resource { name: ".".to_owned(), digest });
        let cleared = state.authority().zip(state.rows()).map(|(given, rows)| Cleared {
            action: given.action.clone(),
            account: given.account.clone(),
            content_sha256: given.content_sha256.clone(),
            authority_channel: given.channel,
            rows,
        });
        let sources = setup.sources.iter();
        let accepted_flags = state.accepted_flags().into_iter();
        let predicate = Predicate {
            verdict: verdict.audit.verdict,
            run: setup.run.clone(),
            attempt: subject.attempt,
            profile: setup.task.profile,
            signed_at: known.signed_at,
            key_id: known.key_id,
            base: Revision { commit: setup.base.commit.clone(), tree: setup.base.tree.clone() },
            base_is_uncommitted: !setup.is_slice
                && setup.base.head.as_ref() != Some(&setup.base.commit),
            tree_before_tick: known.tree_before_tick,
            result: Revision { commit: known.commit, tree: subject.tree.clone() },
            removed,
            contract_sha256: subject.contract_sha256.clone(),
            gate_report_sha256: verdict.gate_report_sha256.clone(),
            verdict_sha256: filed.sha256.clone(),
            ledger_head_sha256: known.ledger_head,
            worker: Party::of(&state.party(&attempt.worker, Purpose::WORK)),
            makers: setup.makers().iter().map(Party::of).collect(),
            supervisor: Party::of(&state.party(setup.supervisor()?, Purpose::AUDIT)),
            channel: verdict.channel,
            containment: setup.containment.clone(),
            not_proved: verdict.not_proved.clone(),
            accepted_flags: accepted_flags.map(|flag| AcceptedFlag { why: None, ..flag }).collect(),
            viewed: verdict.viewed.clone(),
            sources: sources
                .map(|(path, hash)| (path.display().to_string(), hash.clone()))
                .collect(),
            external_action: cleared,
        };
        let (kind, predicate_type) = (STATEMENT_TYPE.to_owned(), PREDICATE_TYPE.to_owned());
        Ok(Self { kind, subject: resources, predicate_type, predicate })
    }
}
