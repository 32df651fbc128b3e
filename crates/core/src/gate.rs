//! The gates' report, and the references by which a verdict cites it.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::action::DryRun;
use crate::finding::{Integrity, Level};
use crate::packet::Finding;
use crate::research::Research;
use crate::text::{name, shorten};
use crate::visual::Image;
use crate::{Digest, Error, Oid, RunId};

/// The version of a new gate report. A stored one is judged by the rules of its own.
pub const GATE_REPORT_VERSION: u32 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateType {
    RoleSeparation,
    Change,
    AllowedPaths,
    ProtectedPaths,
    Command,
    TestIntegrity,
    RequiredFiles,
    UnfinishedMarkers,
    Hashes,
    EvidenceRefs,
    HumanHolds,
    /// It is in a report only when it fails.
    Progress,
    Images,
    Sources,
    Claims,
    /// It names the content. The four rows are no gate: they are reported one by one.
    ActionContent,
}

impl GateType {
    /// Without each of these a report cannot pass. Commands are counted against the contract.
    pub(crate) const UNIVERSAL: [Self; 10] = [
        Self::RoleSeparation,
        Self::Change,
        Self::AllowedPaths,
        Self::ProtectedPaths,
        Self::TestIntegrity,
        Self::RequiredFiles,
        Self::UnfinishedMarkers,
        Self::Hashes,
        Self::EvidenceRefs,
        Self::HumanHolds,
    ];
}

/// The exact thing that a report or a verdict is about.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub run: RunId,
    pub attempt: u32,
    pub tree: Oid,
    pub contract_sha256: Digest,
}

/// One thing that a gate saw.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub passed: bool,
    /// The file, command or party that it is about.
    pub artifact: String,
    pub text: String,
    /// What to do about a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub correction: Option<String>,
    /// The blob with the whole output or listing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blob: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

impl Observation {
    pub fn pass(artifact: impl ToString, text: impl Into<String>) -> Self {
        let (artifact, text) = (artifact.to_string(), text.into());
        Self { passed: true, artifact, text, correction: None, blob: None, exit_code: None }
    }

    pub fn fail(artifact: impl ToString, text: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { passed: false, correction: Some(fix.into()), ..Self::pass(artifact, text) }
    }
}

/// `TYPE:INDEX:SHA256`. The digest covers the run, attempt, tree and contract as well as the
/// observation, so a reference from anywhere else matches nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct EvidenceRef {
    gate: GateType,
    index: usize,
    digest: Digest,
}

impl fmt::Display for EvidenceRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", name(&self.gate), self.index, self.digest)
    }
}

impl FromStr for EvidenceRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (gate, rest) = text.trim().split_once(':')?;
            let (index, digest) = rest.split_once(':')?;
            let gate = serde_json::from_value(gate.into()).ok()?;
            Some(Self { gate, index: index.parse().ok()?, digest: digest.parse().ok()? })
        };
        parse().ok_or_else(|| {
            let message = format!("{:?} is not an evidence reference", shorten(text, 120));
            Error::invalid(message, "Copy one from gate-report.json: TYPE:INDEX:SHA256.")
        })
    }
}

impl TryFrom<String> for EvidenceRef {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<EvidenceRef> for String {
    fn from(reference: EvidenceRef) -> Self {
        reference.to_string()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    #[serde(rename = "type")]
    pub kind: GateType,
    pub passed: bool,
    /// One reference for each of `details`, in the same order.
    pub evidence: Vec<EvidenceRef>,
    pub details: Vec<Observation>,
}

/// Something that no gate can settle, and that must be accepted before PASS.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    pub id: String,
    pub rule: String,
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    pub message: String,
}

/// The change that the gates saw and the supervisor must be shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChangeSummary {
    pub files: Vec<String>,
    /// Changed files whose contents the diff cannot show.
    pub binary_files: Vec<String>,
    pub diff_sha256: Digest,
    pub diff_bytes: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateReport {
    pub v: u32,
    #[serde(flatten)]
    pub subject: Subject,
    pub passed: bool,
    pub gates: Vec<Gate>,
    pub flags: Vec<Flag>,
    pub change: ChangeSummary,
    /// The commands may have used output that the base or an earlier candidate left behind.
    pub reused_cache: bool,
    pub millis: u64,
    /// Every finding with its level, and which checks ran. `gates` and `flags` follow from it.
    pub integrity: Integrity,
    /// The images that the supervisor must be shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub research: Option<Research>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dry_run: Option<DryRun>,
}

impl GateReport {
    pub fn new(
        subject: Subject,
        results: Vec<(GateType, Vec<Observation>)>,
        flags: Vec<Flag>,
        change: ChangeSummary,
        reused_cache: bool,
    ) -> Self {
        let mut gates: Vec<Gate> = Vec::new();
        for (kind, details) in results {
            let earlier = gates.iter().filter(|gate| gate.kind == kind);
            let first: usize = earlier.map(|gate| gate.details.len()).sum();
            let evidence = (details.iter().zip(first..))
                .map(|(seen, index)| {
                    let digest = Digest::of_document(&(&subject, kind, index, seen));
                    EvidenceRef { gate: kind, index, digest }
                })
                .collect();
            let passed = !details.is_empty() && details.iter().all(|seen| seen.passed);
            gates.push(Gate { kind, passed, evidence, details });
        }
        let passed = gates.iter().all(|gate| gate.passed);
        let (integrity, images, research, dry_run) = Default::default();
        Self {
            v: GATE_REPORT_VERSION,
            subject,
            passed,
            gates,
            flags,
            change,
            reused_cache,
            millis: 0,
            integrity,
            images,
            research,
            dry_run,
        }
    }

    /// Whether the references, the flags and the `passed` marks follow from what was seen.
    pub(crate) fn is_consistent(&self) -> bool {
        let results = self.gates.iter().map(|gate| (gate.kind, gate.details.clone())).collect();
        let Self { subject, flags, change, reused_cache, integrity, .. } = self.clone();
        let follows = self.gates.iter().any(|gate| gate.kind == GateType::TestIntegrity)
            && integrity.at(Level::Flag).count() == flags.len()
            && !(self.passed && integrity.at(Level::Fail).next().is_some());
        let anew = Self::new(subject, results, flags, change, reused_cache);
        let is_known_version = (1..=GATE_REPORT_VERSION).contains(&self.v);
        is_known_version && follows && (self.passed, &self.gates) == (anew.passed, &anew.gates)
    }

    /// Whether a flag that points at cheating sends the work back, as it does since version 2.
    pub(crate) fn sends_flags_back(&self) -> bool {
        self.v >= 2
    }

    pub fn evidence(&self) -> impl Iterator<Item = (&EvidenceRef, &Observation)> {
        self.gates.iter().flat_map(|gate| gate.evidence.iter().zip(&gate.details))
    }

    pub fn failed(&self) -> impl Iterator<Item = &Gate> {
        self.gates.iter().filter(|gate| !gate.passed)
    }

    /// The failures that a worker can mend. A hold is for a person.
    pub fn findings(&self) -> Vec<Finding> {
        let gates = self.failed().filter(|gate| gate.kind != GateType::HumanHolds);
        let failures = gates.flat_map(|gate| gate.details.iter().map(|seen| (gate.kind, seen)));
        failures
            .filter(|(_, seen)| !seen.passed)
            .map(|(kind, seen)| Finding {
                gate: name(&kind),
                artifact: seen.artifact.clone(),
                evidence: seen.text.clone(),
                correction: seen.correction.clone().unwrap_or_default(),
                ..Finding::default()
            })
            .collect()
    }
}
