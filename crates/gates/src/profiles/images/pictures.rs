//! Turns an image into pictures that a vendor takes without shrinking or recompressing them.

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

/// A part of a frame, as a PNG file.
struct Tile {
    region: Region,
    png: Vec<u8>,
}

/// The pictures that show all of `image`, each with its bytes. That is `file` itself if it is
/// within `vendor_limits`, and otherwise each frame without loss, in tiles if need be. A picture
/// that is `scaled` is an overview of the tiles that follow it.
pub fn pictures(
    image: &Image,
    file: &[u8],
    vendor_limits: &ImageLimits,
    limits: &Limits,
) -> Result<Vec<(Picture, Vec<u8>)>> {
    let decoded = decode(file, limits.image_megapixels).map_err(|reason| {
        Error::invalid(format!("{}: {reason}", image.path), "Run `countersign verify`.")
    })?;
    let whole = whole_region(image);
    let is_accepted = vendor_limits.media_types.contains(&image.media_type)
        && file.len() <= vendor_limits.bytes
        && fits(whole, vendor_limits);
    if decoded.is_plain && is_accepted {
        let media_type = image.media_type.clone();
        let picture = Picture { media_type, ..describe_png(image, 1, whole, file) };
        return Ok(vec![(picture, file.to_vec())]);
    }

    let mut pictures = Vec::new();
    for (number, frame) in (1..).zip(&decoded.frames) {
        let tiles = cut_into_tiles(image, frame, pictures.len(), vendor_limits, limits)?;
        if tiles.len() > 1 {
            let png = overview(frame, vendor_limits)?;
            let picture = Picture { scaled: true, ..describe_png(image, number, whole, &png) };
            pictures.push((picture, png));
        }
        for Tile { region, png } in tiles {
            pictures.push((describe_png(image, number, region, &png), png));
        }
    }
    tracing::debug!(path = %image.path, count = pictures.len(), "an image is encoded anew");
    Ok(pictures)
}

fn whole_region(image: &Image) -> Region {
    Region { x: 0, y: 0, width: image.width, height: image.height }
}

/// Describes a PNG file that shows `region` of the frame with this number, at its full size.
fn describe_png(image: &Image, frame: u32, region: Region, png: &[u8]) -> Picture {
    Picture {
        path: image.path.clone(),
        image_sha256: image.sha256.clone(),
        frame,
        region,
        scaled: false,
        media_type: ImageFormat::Png.to_mime_type().to_owned(),
        sha256: Digest::of(png),
    }
}

/// Cuts one frame of `image` into tiles that the vendor takes, in reading order. `earlier_pictures`
/// is how many the frames before it have needed.
fn cut_into_tiles(
    image: &Image,
    frame: &DynamicImage,
    earlier_pictures: usize,
    vendor_limits: &ImageLimits,
    limits: &Limits,
) -> Result<Vec<Tile>> {
    let max_pictures = limits.audit_parts.saturating_mul(vendor_limits.per_call);
    let max_bytes = vendor_limits.bytes;
    let whole = whole_region(image);
    let mut regions = if fits(whole, vendor_limits) {
        vec![whole]
    } else {
        divide(whole, largest_square(vendor_limits))
    };
    let mut tiles = Vec::new();
    while let Some(region) = regions.pop() {
        if earlier_pictures + tiles.len() + regions.len() >= max_pictures {
            let what = format!("the number of calls that it takes to show {}", image.path);
            return Err(over_limit(&what, "audit_parts", limits.audit_parts));
        }
        let png = encode_png(&frame.crop_imm(region.x, region.y, region.width, region.height))?;
        let long_edge = region.width.max(region.height);
        if png.len() <= max_bytes {
            tiles.push(Tile { region, png });
        } else if long_edge > SMALLEST_TILE {
            let scale = (max_bytes as f64 / png.len() as f64).sqrt().min(0.9);
            let shorter_edge = (f64::from(long_edge) * scale) as u32;
            regions.extend(divide(region, shorter_edge.max(SMALLEST_TILE)));
        } else {
            let message = format!("no tile of {} fits in {max_bytes} bytes", image.path);
            return Err(Error::invalid(message, "Raise `bytes` under [vendors.sight]."));
        }
    }
    tiles.sort_by_key(|tile| (tile.region.y, tile.region.x));
    Ok(tiles)
}

/// The whole frame as a PNG file, scaled down so far that even noise, at 4 bytes a pixel, fits.
fn overview(frame: &DynamicImage, vendor_limits: &ImageLimits) -> Result<Vec<u8>> {
    let edge_by_bytes = (vendor_limits.bytes as u64 / 5).isqrt() as u32;
    let edge = largest_square(vendor_limits).min(edge_by_bytes).max(1);
    encode_png(&frame.thumbnail(edge, edge))
}

/// The edge of the largest square that the vendor takes.
fn largest_square(vendor_limits: &ImageLimits) -> u32 {
    u64::from(vendor_limits.short_edge).min(vendor_limits.pixels.isqrt()) as u32
}

fn fits(Region { width, height, .. }: Region, vendor_limits: &ImageLimits) -> bool {
    width.max(height) <= vendor_limits.long_edge
        && width.min(height) <= vendor_limits.short_edge
        && u64::from(width) * u64::from(height) <= vendor_limits.pixels
}

/// Divides `region` into overlapping regions of one size, with no side longer than `edge`.
fn divide(region: Region, edge: u32) -> Vec<Region> {
    let columns = divide_side(region.width, edge);
    let mut regions = Vec::new();
    for (top, height) in divide_side(region.height, edge) {
        for &(left, width) in &columns {
            regions.push(Region { x: region.x + left, y: region.y + top, width, height });
        }
    }
    regions
}

/// The offset and the size of each overlapping part of a side of this `length`.
fn divide_side(length: u32, edge: u32) -> Vec<(u32, u32)> {
    let overlap = OVERLAP.min(edge / 4);
    let unshared_length = length.saturating_sub(overlap);
    let count = unshared_length.div_ceil((edge - overlap).max(1)).max(1);
    let size = (unshared_length.div_ceil(count) + overlap).min(length);
    let step = size.saturating_sub(overlap);
    (0..count).map(|index| ((index * step).min(length - size), size)).collect()
}

/// Encodes `image` with 8 bits a channel, which is what models take.
fn encode_png(image: &DynamicImage) -> Result<Vec<u8>> {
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

    use super::*;
    use crate::profiles::images::test_images::{encode, noise};

    #[test]
    fn the_tiles_fit_and_make_up_the_image_exactly() {
        let limits = ImageLimits {
            long_edge: 160,
            short_edge: 80,
            pixels: 12_000,
            bytes: 14_000,
            media_types: Vec::new(),
            per_call: 4,
        };
        // Too long, too tall, too wide, too large twice over, too many bytes, and small enough.
        for (width, height) in [(161, 1), (7, 370), (81, 81), (140, 135), (75, 70), (20, 20)] {
            let original = noise(width, height);
            let file = encode(&original, ImageFormat::WebP);
            let image = Image {
                path: "a.webp".into(),
                sha256: Digest::of(&file),
                media_type: "image/webp".into(),
                width,
                height,
                frames: 1,
            };
            let mut canvas = RgbImage::new(width, height);
            for (picture, bytes) in pictures(&image, &file, &limits, &Limits::default()).unwrap() {
                let tile = image::load_from_memory(&bytes).unwrap().to_rgb8();
                let size = Region { x: 0, y: 0, width: tile.width(), height: tile.height() };
                assert!(fits(size, &limits) && bytes.len() <= limits.bytes);
                if !picture.scaled {
                    canvas.copy_from(&tile, picture.region.x, picture.region.y).unwrap();
                }
            }
            assert!(canvas == original.to_rgb8(), "{width} by {height}");
        }
    }
}
