//! The gate for claims: each must be in its artifact, and its quotation in its source.
//!
//! The worker lists its claims in a `claims_file`. Each quotation is looked up by `quotations` in
//! the `sources`, which were hashed when the contract was made, and each claim in the `artifacts`.
//! `figures` then finds the numbers that no quotation backs, for the supervisor to look at.

mod artifacts;
mod claims_file;
mod figures;
mod quotations;
mod sources;
#[cfg(test)]
mod tests;

use std::path::Path;

use countersign_core::Result;
use countersign_core::gate::Observation;
use countersign_core::input::Limits;
use countersign_core::research::{Claim, Research};

use self::artifacts::Artifacts;
pub use self::claims_file::ClaimsFile;
use self::claims_file::{ClaimEntry, ClaimProblem, FORMAT_HINT, parse_claims};
use self::quotations::{SourceDocuments, find_quotation, load_quoted_sources};
pub(crate) use self::sources::edited_sources;
pub use self::sources::hash_sources;
use super::paths::without_current_dir;
use crate::candidate::GateContext;

/// Judges the claims in the candidate's `claims_file`. Returns the gate's observations, and the
/// claims and figures that the supervisor is to look at.
pub(crate) fn judge_claims(
    context: GateContext,
    claims_file: &Path,
    limits: &Limits,
) -> Result<(Vec<Observation>, Research)> {
    let path = without_current_dir(claims_file);
    let name = path.display().to_string();
    let mut research = Research::default();
    let entries = match parse_claims(&name, context.read_candidate_file(&path)?, limits) {
        Ok(entries) => entries,
        Err(reason) => return Ok((vec![Observation::fail(name, reason, FORMAT_HINT)], research)),
    };
    let (mut artifacts, mut observations) = Artifacts::load(context, &path, &entries, limits)?;
    let sources = load_quoted_sources(context, &entries)?;
    for (number, entry) in (1..).zip(&entries) {
        match verify_claim(context, entry, &sources, &mut artifacts) {
            Ok(claim) => research.claims.push(claim),
            Err(ClaimProblem { text, fix }) => {
                observations.push(Observation::fail(format!("{name}, claim {number}"), text, fix));
            }
        }
    }
    research.uncovered_figures = artifacts.uncovered_figures();
    if observations.is_empty() {
        let text = format!(
            "all {} claim(s) are in the artifact and their quotations in the sources; {} \
             figure(s) have no quotation",
            research.claims.len(),
            research.uncovered_figures.len()
        );
        observations.push(Observation::pass(name, text));
    }
    Ok((observations, research))
}

fn verify_claim(
    context: GateContext,
    entry: &ClaimEntry,
    sources: &SourceDocuments,
    artifacts: &mut Artifacts,
) -> Result<Claim, ClaimProblem> {
    let quotation = find_quotation(context, entry, sources)?;
    let claim = artifacts.mark_claim(entry, &quotation.text)?;
    Ok(Claim { claim, quotation })
}
