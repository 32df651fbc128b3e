//! The gate for images: each must decode in full and have the size that the task asks for.
//!
//! `decode` reads an image, with the help of `damage`, and `pictures` prepares one that has passed
//! for the supervisor to look at.

mod damage;
mod decode;
mod pictures;
#[cfg(test)]
mod test_images;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::gate::Observation;
use countersign_core::input::Limits;
use countersign_core::text::list;
use countersign_core::visual::{Image, ImageSpec};

use self::decode::{DecodedImage, decode, format_by_contents, format_by_name};
pub use self::pictures::pictures;
use super::paths::without_current_dir;
use crate::candidate::GateContext;

/// Judges the images that the task names, and every other that has changed. Returns an observation
/// for each, and the images that have passed.
pub(crate) fn judge_images(
    context: GateContext,
    specs: &[ImageSpec],
    limits: &Limits,
) -> Result<(Vec<Observation>, Vec<Image>)> {
    let mut observations = Vec::new();
    let mut images = Vec::new();
    for path in image_paths(context, specs) {
        let (observation, image) = judge_image(context, &path, specs, limits)?;
        observations.push(observation);
        if let Some(image) = image {
            images.push(image);
        }
    }
    if observations.is_empty() {
        let fix = "Deliver the work as a PNG, JPEG, WebP or GIF file.";
        observations.push(Observation::fail(".", "the change has no image", fix));
    }
    Ok((observations, images))
}

/// The images that the task describes or requires, and the changed files that look like images.
fn image_paths(context: GateContext, specs: &[ImageSpec]) -> BTreeSet<PathBuf> {
    let mut paths: BTreeSet<PathBuf> =
        specs.iter().map(|spec| without_current_dir(&spec.path)).collect();
    for path in &context.settings.required_files {
        if format_by_name(path).is_some() {
            paths.insert(without_current_dir(path));
        }
    }
    let changes = context.candidate.changes;
    for change in &changes.list {
        let is_image = format_by_contents(changes.contents(&change.new)).is_some()
            || format_by_name(&change.path).is_some();
        if change.new.is_some() && is_image {
            paths.insert(without_current_dir(&change.path));
        }
    }
    paths
}

/// Judges the file at `path`. If it passes, it is stored, and its description is returned too.
fn judge_image(
    context: GateContext,
    path: &Path,
    specs: &[ImageSpec],
    limits: &Limits,
) -> Result<(Observation, Option<Image>)> {
    let name = path.display().to_string();
    let Some(file) = context.read_candidate_file(path)? else {
        let fix = "Create it as an ordinary file that no ignore rule matches.";
        return Ok((Observation::fail(name, "this image is missing, or is a link", fix), None));
    };
    let decoded = match decode(&file, limits.image_megapixels) {
        Ok(decoded) => decoded,
        Err(reason) => {
            return Ok((Observation::fail(name, reason, "Write the whole image again."), None));
        }
    };
    let (width, height) = decoded.dimensions();
    let media_type = decoded.format.to_mime_type().to_owned();
    let text = format!("it is an {media_type} of {width} by {height} pixels, as it is displayed");
    let unmet = unmet_demands(path, &decoded, specs);
    if !unmet.is_empty() {
        return Ok((Observation::fail(name, text, format!("Make it {}.", list(unmet, 8))), None));
    }
    let sha256 = context.blobs.put("an image", &file)?;
    let observation = Observation { blob: Some(sha256.clone()), ..Observation::pass(&name, text) };
    let frames = decoded.frames.len() as u32;
    Ok((observation, Some(Image { path: name, sha256, media_type, width, height, frames })))
}

/// What the image at `path` should be and is not, each in words that can follow "Make it".
fn unmet_demands(path: &Path, image: &DecodedImage, specs: &[ImageSpec]) -> Vec<String> {
    let (width, height) = image.dimensions();
    let mut unmet = Vec::new();
    for spec in specs.iter().filter(|spec| without_current_dir(&spec.path) == path) {
        for (demand, is_met) in spec.demands(width, height) {
            if !is_met {
                unmet.push(demand);
            }
        }
    }
    if let Some(named_format) = format_by_name(path)
        && named_format != image.format
    {
        unmet.push(format!("an {}, as its name says", named_format.to_mime_type()));
    }
    unmet
}
