//! The gates for work that is not only code: images, researched claims and outside actions.

pub(crate) mod action;
pub(crate) mod images;
mod paths;
pub(crate) mod research;

use countersign_core::Result;
use countersign_core::gate::{GateType, Observation};
use countersign_core::input::Limits;
use countersign_core::research::Research;
use countersign_core::visual::Image;

use crate::candidate::GateContext;

/// The gates on images and claims, and what those leave for the supervisor to look at.
#[derive(Default)]
pub(crate) struct DeliverableResults {
    pub(crate) gates: Vec<(GateType, Vec<Observation>)>,
    pub(crate) images: Vec<Image>,
    pub(crate) research: Option<Research>,
}

/// Judges the images and the claims, if the task asks for those.
pub(crate) fn judge_deliverables(
    context: GateContext,
    limits: &Limits,
) -> Result<DeliverableResults> {
    let mut results = DeliverableResults::default();
    if !context.candidate.policy.judges_deliverables {
        return Ok(results);
    }
    if let Some(specs) = &context.settings.images {
        let (mut observations, images) = images::judge_images(context, specs, limits)?;
        if observations.iter().any(|observation| !observation.passed) {
            observations.retain(|observation| !observation.passed);
        }
        results.gates.push((GateType::Images, observations));
        results.images = images;
    }
    if let Some(claims_file) = &context.settings.claims {
        let (observations, research) = research::judge_claims(context, claims_file, limits)?;
        let mut sources =
            research::edited_sources(&context.candidate, context.settings, &research)?;
        if sources.is_empty() {
            let count = context.candidate.sources.len();
            let text = format!("all {count} source(s) are as they were hashed");
            sources.push(Observation::pass(".", text));
        }
        results.gates.push((GateType::Sources, sources));
        results.gates.push((GateType::Claims, observations));
        results.research = Some(research);
    }
    Ok(results)
}
