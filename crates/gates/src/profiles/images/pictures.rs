//! Turns an image into pictures that a route hands on without shrinking or recompressing them.

use std::io::Cursor;

use countersign_core::input::{Limits, over_limit};
use countersign_core::visual::{Image, ImageLimits, Picture, Region};
use countersign_core::{Digest, Error, Result};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ImageFormat};

use super::decode::decode;

/// Neighbouring tiles share this many pixels, so that a word on the seam is whole in one.
const OVERLAP: u32 = 32;
const SMALLEST_TILE: u32 = 2 * OVERLAP;

/// The file itself if it fits `sight`. Otherwise each frame without loss, in tiles if need be.
/// A picture that is `scaled` is an overview of the tiles that follow it.
pub fn pictures(
    image: &Image,
    file: &[u8],
    sight: &ImageLimits,
    limits: &Limits,
) -> Result<Vec<(Picture, Vec<u8>)>> {
    let decoded = decode(file, limits.image_megapixels).map_err(|why| {
        Error::invalid(format!("{}: {why}", image.path), "Run `countersign verify`.")
    })?;
    let whole = Region { x: 0, y: 0, width: image.width, height: image.height };
    let picture = |frame, region, scaled, media_type: &str, bytes: Vec<u8>| {
        let (path, image_sha256) = (image.path.clone(), image.sha256.clone());
        let (media_type, sha256) = (media_type.to_owned(), Digest::of(&bytes));
        (Picture { path, image_sha256, frame, region, scaled, media_type, sha256 }, bytes)
    };
    let is_taken = sight.media_types.contains(&image.media_type) && file.len() <= sight.bytes;
    if decoded.is_plain && is_taken && fits(whole, sight) {
        return Ok(vec![picture(1, whole, false, &image.media_type, file.to_vec())]);
    }
    let (mut pictures, png_type) = (Vec::new(), ImageFormat::Png.to_mime_type());
    let edge = u64::from(sight.short_edge).min(sight.pixels.isqrt()) as u32;
    for (number, frame) in (1..).zip(&decoded.frames) {
        let mut tiles = Vec::new();
        let mut left = if fits(whole, sight) { vec![whole] } else { divide(whole, edge) };
        while let Some(region) = left.pop() {
            if pictures.len() + tiles.len() + left.len()
                >= limits.audit_parts.saturating_mul(sight.per_call)
            {
                let what = format!("the number of calls that it takes to show {}", image.path);
                return Err(over_limit(&what, "audit_parts", limits.audit_parts));
            }
            let Region { x, y, width, height } = region;
            let bytes = png(&frame.crop_imm(x, y, width, height))?;
            if bytes.len() <= sight.bytes {
                tiles.push(picture(number, region, false, png_type, bytes));
            } else if width.max(height) > SMALLEST_TILE {
                let share = (sight.bytes as f64 / bytes.len() as f64).sqrt().min(0.9);
                left.extend(divide(
                    region,
                    ((f64::from(width.max(height)) * share) as u32).max(SMALLEST_TILE),
                ));
            } else {
                let message = format!("no tile of {} fits in {} bytes", image.path, sight.bytes);
                return Err(Error::invalid(message, "Raise `bytes` under [vendors.sight]."));
            }
        }
        if tiles.len() > 1 {
            // Even noise, at 4 bytes a pixel, then fits.
            let edge = edge.min((sight.bytes as u64 / 5).isqrt() as u32).max(1);
            pictures.push(picture(
                number,
                whole,
                true,
                png_type,
                png(&frame.thumbnail(edge, edge))?,
            ));
        }
        tiles.sort_by_key(|(tile, _)| (tile.region.y, tile.region.x));
        pictures.append(&mut tiles);
    }
    Ok(pictures)
}

fn fits(Region { width, height, .. }: Region, sight: &ImageLimits) -> bool {
    width.max(height) <= sight.long_edge
        && width.min(height) <= sight.short_edge
        && u64::from(width) * u64::from(height) <= sight.pixels
}

/// Tiles of one size, with no side longer than `edge`.
fn divide(region: Region, edge: u32) -> Vec<Region> {
    let overlap = OVERLAP.min(edge / 4);
    let spans = |start: u32, length: u32| {
        let count = length.saturating_sub(overlap).div_ceil((edge - overlap).max(1)).max(1);
        let size = (length.saturating_sub(overlap).div_ceil(count) + overlap).min(length);
        (0..count)
            .map(move |n| (start + (n * size.saturating_sub(overlap)).min(length - size), size))
    };
    let row = |(y, height)| {
        spans(region.x, region.width).map(move |(x, width)| Region { x, y, width, height })
    };
    spans(region.y, region.height).flat_map(row).collect()
}

/// With 8 bits a channel, which is what models take.
fn png(image: &DynamicImage) -> Result<Vec<u8>> {
    let rgba = image.to_rgba8();
    let is_opaque = rgba.pixels().all(|pixel| pixel[3] == u8::MAX);
    let image: DynamicImage = if is_opaque { image.to_rgb8().into() } else { rgba.into() };
    let mut file = Cursor::new(Vec::new());
    let encoder =
        PngEncoder::new_with_quality(&mut file, CompressionType::Default, FilterType::Adaptive);
    image
        .write_with_encoder(encoder)
        .map_err(|error| Error::invalid(format!("cannot encode a tile: {error}"), "Try again."))?;
    Ok(file.into_inner())
}

#[cfg(test)]
mod tests {
    use image::{GenericImage, RgbImage};

    use super::super::decode::tests::{encoded, noise};
    use super::*;

    #[test]
    fn the_tiles_fit_and_make_up_the_image_exactly() {
        let media_types = Vec::new();
        let sight = ImageLimits {
            long_edge: 300,
            short_edge: 150,
            pixels: 40_000,
            bytes: 30_000,
            media_types,
            per_call: 4,
        };
        for (width, height) in [(301, 1), (7, 700), (151, 151), (333, 290), (120, 100), (20, 20)] {
            let original = noise(width, height);
            let file = encoded(&original, ImageFormat::WebP);
            let (path, media_type) = ("a.webp".into(), "image/webp".into());
            let image =
                Image { path, sha256: Digest::of(&file), media_type, width, height, frames: 1 };
            let mut canvas = RgbImage::new(width, height);
            for (picture, bytes) in pictures(&image, &file, &sight, &Limits::default()).unwrap() {
                let tile = image::load_from_memory(&bytes).unwrap().to_rgb8();
                let size = Region { x: 0, y: 0, width: tile.width(), height: tile.height() };
                assert!(fits(size, &sight) && bytes.len() <= sight.bytes);
                if !picture.scaled {
                    canvas.copy_from(&tile, picture.region.x, picture.region.y).unwrap();
                }
            }
            assert!(canvas == original.to_rgb8(), "{width} by {height}");
        }
    }
}
