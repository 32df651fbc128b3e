//! The gate for images: each must decode in full and have the size that the task asks for.

mod damage;
mod decode;
mod pictures;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::gate::Observation;
use countersign_core::input::Limits;
use countersign_core::text::list;
use countersign_core::visual::{Image, ImageSpec};
use image::ImageFormat;

use self::decode::{FORMATS, decode};
pub use self::pictures::pictures;
use super::without_current_dir;
use crate::candidate::GateContext;

fn format_by_name(path: &Path) -> Option<ImageFormat> {
    ImageFormat::from_path(path).ok().filter(|format| FORMATS.contains(format))
}

/// Judges the images that the task names, and every other that has changed.
pub(crate) fn judge_images(
    context: GateContext,
    specs: &[ImageSpec],
    limits: &Limits,
) -> Result<(Vec<Observation>, Vec<Image>)> {
    let changes = context.candidate.changes;
    let changed = changes.list.iter().filter(|change| {
        let by_content = image::guess_format(changes.contents(&change.new));
        let is_image = by_content.is_ok_and(|format| FORMATS.contains(&format));
        change.new.is_some() && (is_image || format_by_name(&change.path).is_some())
    });
    let required =
        context.settings.required_files.iter().filter(|path| format_by_name(path).is_some());
    let paths = specs
        .iter()
        .map(|spec| &spec.path)
        .chain(required)
        .chain(changed.map(|change| &change.path));
    let paths: BTreeSet<PathBuf> = paths.map(|path| without_current_dir(path)).collect();

    let (mut seen, mut images) = (Vec::new(), Vec::new());
    for path in &paths {
        let name = path.display().to_string();
        let Some(file) = context.read_candidate_file(path)? else {
            let fix = "Create it as an ordinary file that no ignore rule matches.";
            seen.push(Observation::fail(name, "this image is missing, or is a link", fix));
            continue;
        };
        let decoded = match decode(&file, limits.image_megapixels) {
            Ok(decoded) => decoded,
            Err(why) => {
                seen.push(Observation::fail(name, why, "Write the whole image again."));
                continue;
            }
        };
        let (width, height) = (decoded.frames[0].width(), decoded.frames[0].height());
        let media_type = decoded.format.to_mime_type();
        let own = specs.iter().filter(|spec| without_current_dir(&spec.path) == *path);
        let demands = own.flat_map(|spec| spec.demands(width, height));
        let mut unmet: Vec<String> =
            demands.filter(|(_, met)| !met).map(|(what, _)| what).collect();
        let by_name = format_by_name(path).filter(|format| *format != decoded.format);
        unmet.extend(
            by_name.map(|format| format!("an {}, as its name says", format.to_mime_type())),
        );
        let is = format!("it is an {media_type} of {width} by {height} pixels, as it is displayed");
        if !unmet.is_empty() {
            seen.push(Observation::fail(name, is, format!("Make it {}.", list(unmet, 8))));
            continue;
        }
        let sha256 = context.blobs.put("an image", &file)?;
        seen.push(Observation { blob: Some(sha256.clone()), ..Observation::pass(&name, is) });
        let (media_type, frames) = (media_type.to_owned(), decoded.frames.len() as u32);
        images.push(Image { path: name, sha256, media_type, width, height, frames });
    }
    if paths.is_empty() {
        let fix = "Deliver the work as a PNG, JPEG, WebP or GIF file.";
        seen.push(Observation::fail(".", "the change has no image", fix));
    }
    Ok((seen, images))
}
