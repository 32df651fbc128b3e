//! The gates' report, and the references by which a verdict cites it.
//!
//! A report lists gates, and a gate lists observations. Whether a gate has passed, and the
//! reference to each observation, follow from those observations. They are computed again whenever
//! a report is recorded or replayed, so a report cannot say more than it shows.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::action::DryRun;
use crate::correction::Correction;
use crate::finding::{Integrity, Level};
use crate::flag::Flag;
use crate::research::Research;
use crate::text::{name, shorten};
use crate::visual::Image;
use crate::{Digest, Error, Oid, RunId};

/// The version of a new gate report. A stored one is judged by the rules of its own.
pub const GATE_REPORT_VERSION: u32 = 2;

/// What a gate checks.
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
    /// The attempt differs from those that were turned down. A report has it only when it fails.
    Progress,
    Images,
    Sources,
    Claims,
    /// Names the content of an outside action. The action's preconditions are not gates.
    ActionContent,
}

impl GateType {
    /// The gates that every PASS needs. Commands and the gates of a profile depend on the contract.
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
///
/// An [`EvidenceRef`] hashes the observation anew each time that a report is checked. A field that
/// is added here must therefore be left out when it is empty, or no stored report would open.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub passed: bool,
    /// The file, command or model that the observation is about.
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
        Self {
            passed: true,
            artifact: artifact.to_string(),
            text: text.into(),
            correction: None,
            blob: None,
            exit_code: None,
        }
    }

    pub fn fail(artifact: impl ToString, text: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { passed: false, correction: Some(fix.into()), ..Self::pass(artifact, text) }
    }
}

/// A reference to one observation, written `TYPE:INDEX:SHA256`. The digest covers the run, attempt,
/// tree and contract as well as the observation, so a reference from anywhere else matches nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct EvidenceRef {
    gate: GateType,
    /// The observation's place among those of all gates of this type.
    index: usize,
    digest: Digest,
}

impl EvidenceRef {
    fn new(subject: &Subject, gate: GateType, index: usize, observation: &Observation) -> Self {
        let digest = Digest::of_document(&(subject, gate, index, observation));
        Self { gate, index, digest }
    }

    fn parse(text: &str) -> Option<Self> {
        let (gate, rest) = text.trim().split_once(':')?;
        let (index, digest) = rest.split_once(':')?;
        let gate = serde_json::from_value(gate.into()).ok()?;
        Some(Self { gate, index: index.parse().ok()?, digest: digest.parse().ok()? })
    }
}

impl fmt::Display for EvidenceRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", name(&self.gate), self.index, self.digest)
    }
}

impl FromStr for EvidenceRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text).ok_or_else(|| {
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

/// The result of one gate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    #[serde(rename = "type")]
    pub kind: GateType,
    pub passed: bool,
    /// One reference for each of `details`, in the same order.
    pub evidence: Vec<EvidenceRef>,
    pub details: Vec<Observation>,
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

/// All that the gates found on one attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateReport {
    /// The version of the rules by which the report is judged.
    pub v: u32,
    #[serde(flatten)]
    pub subject: Subject,
    pub passed: bool,
    pub gates: Vec<Gate>,
    pub flags: Vec<Flag>,
    pub change: ChangeSummary,
    /// The commands may have used output that the base or an earlier candidate left behind.
    pub reused_cache: bool,
    /// How long the gates took.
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
    /// A report of the current version, with the gates that follow from `observations`. The fields
    /// that have no argument are left empty.
    pub fn new(
        subject: Subject,
        observations: Vec<(GateType, Vec<Observation>)>,
        flags: Vec<Flag>,
        change: ChangeSummary,
        reused_cache: bool,
    ) -> Self {
        let gates = derive_gates(&subject, observations);
        Self {
            v: GATE_REPORT_VERSION,
            subject,
            passed: gates.iter().all(|gate| gate.passed),
            gates,
            flags,
            change,
            reused_cache,
            millis: 0,
            integrity: Integrity::default(),
            images: Vec::new(),
            research: None,
            dry_run: None,
        }
    }

    /// Whether the version is known, and the references, the flags and the `passed` marks follow
    /// from what was seen.
    pub(crate) fn is_consistent(&self) -> bool {
        (1..=GATE_REPORT_VERSION).contains(&self.v)
            && self.agrees_with_findings()
            && self.agrees_with_observations()
    }

    fn agrees_with_findings(&self) -> bool {
        let has_failure = self.integrity.at(Level::Fail).next().is_some();
        self.has_gate(GateType::TestIntegrity)
            && self.integrity.at(Level::Flag).count() == self.flags.len()
            && !(self.passed && has_failure)
    }

    fn agrees_with_observations(&self) -> bool {
        let observations = self.gates.iter().map(|gate| (gate.kind, gate.details.clone()));
        let expected = derive_gates(&self.subject, observations.collect());
        self.gates == expected && self.passed == expected.iter().all(|gate| gate.passed)
    }

    /// Whether a gate of this type has run, with any result.
    pub(crate) fn has_gate(&self, kind: GateType) -> bool {
        self.gates.iter().any(|gate| gate.kind == kind)
    }

    /// Whether a flag that points at cheating sends the work back, as it does since version 2.
    pub(crate) fn sends_flags_back(&self) -> bool {
        self.v >= 2
    }

    /// Every observation, with the reference by which a verdict can cite it.
    pub fn evidence(&self) -> impl Iterator<Item = (&EvidenceRef, &Observation)> {
        self.gates.iter().flat_map(|gate| gate.evidence.iter().zip(&gate.details))
    }

    /// The gates that did not pass.
    pub fn failed(&self) -> impl Iterator<Item = &Gate> {
        self.gates.iter().filter(|gate| !gate.passed)
    }

    /// The failures that a worker can fix. An open hold is not one, as it is for a person.
    pub fn findings(&self) -> Vec<Correction> {
        let mut findings = Vec::new();
        for gate in self.failed().filter(|gate| gate.kind != GateType::HumanHolds) {
            for observation in gate.details.iter().filter(|observation| !observation.passed) {
                findings.push(Correction {
                    gate: name(&gate.kind),
                    artifact: observation.artifact.clone(),
                    evidence: observation.text.clone(),
                    correction: observation.correction.clone().unwrap_or_default(),
                    ..Correction::default()
                });
            }
        }
        findings
    }
}

/// Gives each gate its references and its `passed` mark. A gate that saw nothing has not passed.
fn derive_gates(subject: &Subject, observations: Vec<(GateType, Vec<Observation>)>) -> Vec<Gate> {
    let mut gates: Vec<Gate> = Vec::new();
    for (kind, details) in observations {
        let same_type = gates.iter().filter(|gate| gate.kind == kind);
        let first_index: usize = same_type.map(|gate| gate.details.len()).sum();
        let mut evidence = Vec::new();
        for (offset, observation) in details.iter().enumerate() {
            evidence.push(EvidenceRef::new(subject, kind, first_index + offset, observation));
        }
        let passed = !details.is_empty() && details.iter().all(|observation| observation.passed);
        gates.push(Gate { kind, passed, evidence, details });
    }
    gates
}
