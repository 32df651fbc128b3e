//! Decodes an image to its last byte. The errors are sentences for the worker.

use std::collections::BTreeSet;
use std::io::Cursor;

use countersign_core::Digest;
use image::codecs::gif::GifDecoder;
use image::codecs::jpeg::JpegDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, Limits};

use super::damage::{check_jpeg, is_whole};

pub(super) const FORMATS: [ImageFormat; 4] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif];

pub(super) type Failure = Box<dyn std::error::Error>;

pub(super) struct Decoded {
    pub(super) format: ImageFormat,
    /// Upright. A frame that repeats an earlier one is left out, and there is at least one.
    pub(super) frames: Vec<DynamicImage>,
    /// Whether the file shows the same to a reader that knows nothing of EXIF or animation.
    pub(super) is_plain: bool,
}

pub(super) fn decode(bytes: &[u8], megapixels: usize) -> Result<Decoded, String> {
    let format = image::guess_format(bytes).ok().filter(|format| FORMATS.contains(format));
    let format = format.ok_or("it is not a PNG, JPEG, WebP or GIF image")?;
    let attempt =
        || read(bytes, format, &mut Budget::new(megapixels)).map_err(|error| error.to_string());
    let decoded = std::panic::catch_unwind(attempt).unwrap_or(Err("its decoder gave up".into()));
    decoded.map_err(|why| format!("it cannot be decoded in full: {}", why.trim()))
}

/// The pixels that may still be decoded.
struct Budget {
    megapixels: usize,
    left: u64,
}

impl Budget {
    fn new(megapixels: usize) -> Self {
        Self { megapixels, left: (megapixels as u64).saturating_mul(1_000_000) }
    }

    fn spend(&mut self, (width, height): (u32, u32)) -> Result<(), Failure> {
        let over = || format!("it is over the limit `image_megapixels` ({})", self.megapixels);
        self.left = self.left.checked_sub(u64::from(width) * u64::from(height)).ok_or_else(over)?;
        Ok(())
    }
}

fn read(bytes: &[u8], format: ImageFormat, budget: &mut Budget) -> Result<Decoded, Failure> {
    // It bounds what a file's other chunks unpack to. A pixel has at most 8 bytes.
    let mut limits = Limits::no_limits();
    limits.max_alloc = Some(budget.left.saturating_mul(16));
    let png = || PngDecoder::with_limits(Cursor::new(bytes), limits.clone());
    let (webp, gif) =
        (|| WebPDecoder::new(Cursor::new(bytes)), || GifDecoder::new(Cursor::new(bytes)));
    let mut still: Box<dyn ImageDecoder> = match format {
        ImageFormat::Png => Box::new(png()?),
        ImageFormat::WebP => Box::new(webp()?),
        ImageFormat::Gif => Box::new(gif()?),
        _ => Box::new(JpegDecoder::new(Cursor::new(bytes))?),
    };
    let size = still.dimensions();
    budget.spend(size)?;
    if size.0 == 0 || size.1 == 0 || !is_whole(bytes, format) {
        return Err("the file is cut off or damaged".into());
    }
    still.set_limits(limits.clone())?;
    // Some writers keep JPEG's prefix in other formats.
    let exif = still.exif_metadata()?.unwrap_or_default();
    let orientation = Orientation::from_exif_chunk(exif.strip_prefix(b"Exif\0\0").unwrap_or(&exif))
        .unwrap_or(Orientation::NoTransforms);
    let animation = match format {
        ImageFormat::Png
            if png()?.is_apng()?
                && still.color_type().bytes_per_pixel() > still.color_type().channel_count() =>
        {
            return Err("an animation can be read only with 8 bits a channel".into());
        }
        ImageFormat::Png if png()?.is_apng()? => Some(png()?.apng()?.into_frames()),
        ImageFormat::WebP if webp()?.has_animation() => Some(webp()?.into_frames()),
        ImageFormat::Gif => {
            let mut decoder = gif()?;
            decoder.set_limits(limits.clone())?;
            Some(decoder.into_frames())
        }
        ImageFormat::Jpeg => check_jpeg(bytes).map(|()| None)?,
        _ => None,
    };
    let mut frames = vec![DynamicImage::from_decoder(still)?];
    let (mut seen, mut count) = (BTreeSet::new(), 0);
    for frame in animation.into_iter().flatten() {
        if count == 0 {
            seen.insert(Digest::of(frames[0].to_rgba8().as_raw()));
        } else {
            budget.spend(size)?;
        }
        count += 1;
        let frame = frame?.into_buffer();
        if seen.insert(Digest::of(frame.as_raw())) {
            frames.push(frame.into());
        }
    }
    frames.iter_mut().for_each(|frame| frame.apply_orientation(orientation));
    let is_upright = orientation == Orientation::NoTransforms;
    Ok(Decoded { format, is_plain: is_upright && count <= 1 && frames.len() == 1, frames })
}

#[cfg(test)]
pub(super) mod tests {
    use image::{Frame, RgbImage};

    use super::*;

    pub(crate) fn noise(width: u32, height: u32) -> DynamicImage {
        let mut state = width;
        let mut next = || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state >> 24) as u8
        };
        RgbImage::from_fn(width, height, |_, _| [next(), next(), next()].into()).into()
    }

    pub(crate) fn encoded(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
        let mut file = Cursor::new(Vec::new());
        image.write_to(&mut file, format).unwrap();
        file.into_inner()
    }

    #[test]
    fn a_file_that_is_cut_anywhere_is_refused() {
        for format in FORMATS {
            let file = encoded(&noise(24, 17), format);
            assert!(decode(&file, 1).unwrap().is_plain);
            for length in 0..file.len() {
                assert!(
                    decode(&file[..length], 1).is_err(),
                    "{format:?}: {length} of {}",
                    file.len()
                );
            }
        }
    }

    #[test]
    fn an_end_marker_does_not_mend_a_cut() {
        for (format, end) in [(ImageFormat::Jpeg, 2), (ImageFormat::Png, 12), (ImageFormat::Gif, 2)]
        {
            let file = encoded(&noise(64, 64), format);
            let patched = [&file[..file.len() * 2 / 3], &file[file.len() - end..]].concat();
            assert!(decode(&patched, 1).is_err(), "{format:?}");
        }
    }

    #[test]
    fn a_progressive_jpeg_needs_all_of_every_scan() {
        let mut file = Vec::new();
        let mut encoder = jpeg_encoder::Encoder::new(&mut file, 90);
        encoder.set_progressive(true);
        encoder.encode(noise(64, 64).as_bytes(), 64, 64, jpeg_encoder::ColorType::Rgb).unwrap();
        assert!(decode(&file, 1).is_ok());
        for length in (200..file.len() - 20).step_by(37) {
            assert!(decode(&[&file[..length], b"\xff\xd9"].concat(), 1).is_err(), "{length}");
        }
    }

    #[test]
    fn every_frame_is_decoded_and_counts_against_the_limit() {
        let animation = |shades: &[u8]| {
            let mut file = Vec::new();
            let frame = |shade: &u8| {
                Frame::new(image::RgbaImage::from_pixel(600, 500, [*shade, 0, 0, 255].into()))
            };
            image::codecs::gif::GifEncoder::new(&mut file)
                .encode_frames(shades.iter().map(frame))
                .unwrap();
            file
        };
        let file = animation(&[0, 200, 0]);
        assert_eq!(decode(&file, 1).unwrap().frames.len(), 2);
        assert!(decode(&file[..file.len() - 20], 1).is_err());
        assert!(decode(&animation(&[0; 4]), 1).err().unwrap().contains("`image_megapixels` (1)"));
    }
}
