//! Writes the packets of an audit, in as many parts as the model's context calls for.

use countersign_core::gate::GateReport;
use countersign_core::input::over_limit;
use countersign_core::packet::AuditBody;
use countersign_core::registry::Model;
use countersign_core::run_kind::RunKind;
use countersign_core::{BlobStore, Result};
use countersign_models::{ContextWindow, Packet};

use crate::run::Run;
use crate::steps::acceptance_tests::failing_files;
use crate::steps::audit_split::{AuditShare, LoadedPicture, split_audit};

/// Kept free in each part, for the reason that is added if the first reply is refused.
const RETRY_TOKENS: usize = 200;
/// A smaller piece of a diff cannot be judged.
const MIN_DIFF_BYTES: usize = 400;

/// One call of an audit.
pub(crate) struct AuditPart {
    pub(crate) packet: Packet,
    /// The bytes of each of the packet's pictures.
    pub(crate) pictures: Vec<Vec<u8>>,
    /// How much of the diff the call covers.
    pub(crate) diff_bytes: usize,
}

/// The calls of an audit. Together they show the whole change, and each fits the context of `model`.
///
/// While some part is too long, the change is split again, with less text or fewer pictures a part.
pub(crate) fn audit_parts(
    run: &Run,
    model: &Model,
    unconfirmed: &[String],
) -> Result<Vec<AuditPart>> {
    let report = run.state().verdict_inputs()?.report;
    let diff = run.record.get(&report.change.diff_sha256)?;
    let diff = String::from_utf8_lossy(&diff);
    let research = report.research.clone().unwrap_or_default();
    let models = run.session.models();
    let max_parts = run.session.environment.limits.audit_parts;
    let (pictures, mut pictures_per_part) = load_pictures(run, report, model)?;

    let window = models.context_window(model);
    if let Some(window) = window {
        let without_change = write_part(run, &AuditShare::default(), unconfirmed, 1, 1)?;
        if let Some(tokens) = tokens_if_too_long(run, model, window, &without_change)? {
            return Err(window.overflow(tokens).within("even without the diff"));
        }
    }
    let mut bytes_per_part = models.diff_part_bytes(model);
    'split: loop {
        let shares = split_audit(&diff, &research, bytes_per_part, &pictures, pictures_per_part);
        if shares.len() > max_parts {
            let what = format!("the audit, in {} parts,", shares.len());
            return Err(over_limit(&what, "audit_parts", max_parts));
        }
        let mut parts = Vec::new();
        for (number, share) in (1..).zip(&shares) {
            let part = write_part(run, share, unconfirmed, number, shares.len())?;
            if let Some(window) = window
                && let Some(tokens) = tokens_if_too_long(run, model, window, &part)?
            {
                let can_cut_text = bytes_per_part > MIN_DIFF_BYTES;
                let is_mostly_pictures =
                    models.picture_tokens(model, &part.packet)? > window.tokens / 2;
                if part.pictures.len() > 1 && (is_mostly_pictures || !can_cut_text) {
                    pictures_per_part = part.pictures.len().min(pictures_per_part) - 1;
                } else if can_cut_text {
                    bytes_per_part = (bytes_per_part / 4 * 3).max(MIN_DIFF_BYTES);
                } else {
                    return Err(window.overflow(tokens).within("even in the smallest parts"));
                }
                tracing::debug!(bytes_per_part, pictures_per_part, "splitting the audit again");
                continue 'split;
            }
            parts.push(part);
        }
        return Ok(parts);
    }
}

/// The report's images as pictures of a size that `model` takes, and how many it takes in one call.
fn load_pictures(
    run: &Run,
    report: &GateReport,
    model: &Model,
) -> Result<(Vec<LoadedPicture>, usize)> {
    let limits = &run.session.environment.limits;
    let mut pictures = Vec::new();
    let mut per_call = 1;
    for image in &report.images {
        let file = run.record.get(&image.sha256)?;
        let image_limits = run.session.models().image_limits(model)?;
        per_call = image_limits.per_call;
        pictures.extend(countersign_gates::pictures(image, &file, &image_limits, limits)?);
    }
    Ok((pictures, per_call))
}

fn tokens_if_too_long(
    run: &Run,
    model: &Model,
    window: ContextWindow,
    part: &AuditPart,
) -> Result<Option<usize>> {
    let tokens = run.session.models().prompt_tokens(model, &part.packet)? + RETRY_TOKENS;
    Ok(if window.fits(tokens) { None } else { Some(tokens) })
}

/// Writes part `number` of `count`. Each part has the whole contract and all the gates' evidence.
fn write_part(
    run: &Run,
    share: &AuditShare,
    unconfirmed: &[String],
    number: usize,
    count: usize,
) -> Result<AuditPart> {
    let inputs = run.state().verdict_inputs()?;
    let diff = [share.diff.heading, share.diff.text].concat();
    let body = AuditBody {
        part: number,
        parts: count,
        pictures: share.pictures.iter().map(|(picture, _)| picture.clone()).collect(),
        research: share.research.clone(),
        acceptance_tests: failing_files(run)?,
        unconfirmed_reproductions: unconfirmed.to_vec(),
        may_warn: run.setup.kind() == RunKind::LoopCycle,
        role: run.setup.kind().team_role(),
        ..AuditBody::new(inputs.contract, inputs.report, diff)
    };
    Ok(AuditPart {
        packet: run.packet(&body),
        pictures: share.pictures.iter().map(|(_, bytes)| bytes.clone()).collect(),
        diff_bytes: share.diff.text.len(),
    })
}
