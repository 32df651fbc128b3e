//! What a verdict did not prove. Every verdict and attestation lists its caveats.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Caveat {
    pub code: CaveatCode,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CaveatCode {
    SameFamily,
    FamilyUnknown,
    ModelUnverified,
    KeyExposed,
    Uncontained,
    SandboxGaps,
    EditedOutsideWorker,
    NoCommands,
    /// Only in older records. A failure in any part of a command now counts.
    FailureCanHide,
    TestIntegrityUnchecked,
    CacheReused,
    FilesRewritten,
    BinaryFiles,
    CheckSkipped,
    KnownFailures,
    TestsSkipped,
    HeldOutExposed,
    Waived,
    UncoveredFigures,
    TeamStep,
}
