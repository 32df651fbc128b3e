//! Reads the file in which a worker lists its claims.

use std::path::PathBuf;

use countersign_core::input::{self, Limits};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_CLAIMS: usize = 2000;
/// What to do about a claims file that cannot be read.
pub(super) const FORMAT_HINT: &str = r#"Write it as {"claims": [{"claim": "WORDS OF THE ARTIFACT", "artifact": "FILE", "quotation": "WORDS OF THE SOURCE", "source": "FILE"}]}."#;

// Doc comments on these two types would become a part of the published schema.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimsFile {
    claims: Vec<ClaimEntry>,
}

// One claim as the worker wrote it, not yet verified. The schema and parse errors show its name.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename = "Written", expecting = "struct Written")]
pub(super) struct ClaimEntry {
    pub(super) claim: String,
    /// Any changed file, if it is left out.
    pub(super) artifact: Option<PathBuf>,
    #[serde(alias = "quote")]
    pub(super) quotation: String,
    pub(super) source: PathBuf,
}

/// What is wrong with a claim, and what the worker is to do about it.
pub(super) struct ClaimProblem {
    pub(super) text: String,
    pub(super) fix: String,
}

/// The claims in the file called `name`, or why there are none. `contents` is `None` if the
/// candidate has no such file.
pub(super) fn parse_claims(
    name: &str,
    contents: Option<Vec<u8>>,
    limits: &Limits,
) -> Result<Vec<ClaimEntry>, String> {
    let bytes = contents.ok_or("the claims file is missing")?;
    let file: ClaimsFile = input::parse(name, &bytes, limits).map_err(|error| error.message)?;
    let count = file.claims.len();
    if !(1..=MAX_CLAIMS).contains(&count) {
        return Err(format!("it has {count} claims, and needs 1 to {MAX_CLAIMS}"));
    }
    Ok(file.claims)
}
