//! Decodes an image to its last byte. The errors are sentences for the worker.

use std::collections::BTreeSet;
use std::io::Cursor;
use std::path::Path;

use countersign_core::Digest;
use image::codecs::gif::GifDecoder;
use image::codecs::jpeg::JpegDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{AnimationDecoder, ColorType, DynamicImage, Frames, ImageDecoder, ImageFormat, Limits};

use super::damage::{DecodeError, check_jpeg, is_whole};

const FORMATS: [ImageFormat; 4] =
    [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif];

/// The pixels of an image file.
pub(super) struct DecodedImage {
    pub(super) format: ImageFormat,
    /// Upright. A frame that repeats an earlier one is left out, and there is at least one.
    pub(super) frames: Vec<DynamicImage>,
    /// Whether the file shows the same to a reader that knows nothing of EXIF or animation.
    pub(super) is_plain: bool,
}

impl DecodedImage {
    /// The width and the height, as the image is displayed.
    pub(super) fn dimensions(&self) -> (u32, u32) {
        (self.frames[0].width(), self.frames[0].height())
    }
}

/// The supported format that the ending of `path` stands for.
pub(super) fn format_by_name(path: &Path) -> Option<ImageFormat> {
    ImageFormat::from_path(path).ok().filter(|format| FORMATS.contains(format))
}

/// The supported format whose signature `bytes` start with.
pub(super) fn format_by_contents(bytes: &[u8]) -> Option<ImageFormat> {
    image::guess_format(bytes).ok().filter(|format| FORMATS.contains(format))
}

/// Decodes an image whose frames together may have this many `megapixels`.
pub(super) fn decode(bytes: &[u8], megapixels: usize) -> Result<DecodedImage, String> {
    let format = format_by_contents(bytes).ok_or("it is not a PNG, JPEG, WebP or GIF image")?;
    let attempt = || {
        decode_frames(bytes, format, PixelBudget::new(megapixels))
            .map_err(|error| error.to_string())
    };
    // The file is a model's, and a decoder may panic on it.
    let decoded = std::panic::catch_unwind(attempt).unwrap_or(Err("its decoder gave up".into()));
    decoded.map_err(|reason| format!("it cannot be decoded in full: {}", reason.trim()))
}

/// Counts the pixels that may still be decoded.
struct PixelBudget {
    megapixels: usize,
    pixels_left: u64,
}

impl PixelBudget {
    fn new(megapixels: usize) -> Self {
        Self { megapixels, pixels_left: (megapixels as u64).saturating_mul(1_000_000) }
    }

    fn spend(&mut self, width: u32, height: u32) -> Result<(), DecodeError> {
        let pixels = u64::from(width) * u64::from(height);
        if pixels > self.pixels_left {
            let limit = self.megapixels;
            return Err(format!("it is over the limit `image_megapixels` ({limit})").into());
        }
        self.pixels_left -= pixels;
        Ok(())
    }

    /// Limits that bound what a file's other chunks unpack to. A pixel has at most 8 bytes.
    fn decoder_limits(&self) -> Limits {
        let mut limits = Limits::no_limits();
        limits.max_alloc = Some(self.pixels_left.saturating_mul(16));
        limits
    }
}

fn decode_frames(
    bytes: &[u8],
    format: ImageFormat,
    mut budget: PixelBudget,
) -> Result<DecodedImage, DecodeError> {
    let limits = budget.decoder_limits();
    let mut still = still_decoder(bytes, format, &limits)?;
    let (width, height) = still.dimensions();
    budget.spend(width, height)?;
    if width == 0 || height == 0 || !is_whole(bytes, format) {
        return Err("the file is cut off or damaged".into());
    }
    still.set_limits(limits.clone())?;
    let orientation = orientation_in(&still.exif_metadata()?.unwrap_or_default());
    if format == ImageFormat::Jpeg {
        check_jpeg(bytes)?;
    }
    let animation = animation_frames(bytes, format, still.color_type(), &limits)?;

    let mut frames = vec![DynamicImage::from_decoder(still)?];
    let mut digests = BTreeSet::new();
    let mut animation_length = 0;
    for frame in animation.into_iter().flatten() {
        if animation_length == 0 {
            // The first frame is usually the still image, which has been paid for.
            digests.insert(Digest::of(frames[0].to_rgba8().as_raw()));
        } else {
            budget.spend(width, height)?;
        }
        animation_length += 1;
        let frame = frame?.into_buffer();
        if digests.insert(Digest::of(frame.as_raw())) {
            frames.push(frame.into());
        }
    }
    for frame in &mut frames {
        frame.apply_orientation(orientation);
    }
    let is_plain =
        orientation == Orientation::NoTransforms && animation_length <= 1 && frames.len() == 1;
    Ok(DecodedImage { format, frames, is_plain })
}

/// A decoder for what a reader shows that knows nothing of animation.
fn still_decoder<'a>(
    bytes: &'a [u8],
    format: ImageFormat,
    limits: &Limits,
) -> Result<Box<dyn ImageDecoder + 'a>, DecodeError> {
    let file = Cursor::new(bytes);
    Ok(match format {
        ImageFormat::Png => Box::new(PngDecoder::with_limits(file, limits.clone())?),
        ImageFormat::WebP => Box::new(WebPDecoder::new(file)?),
        ImageFormat::Gif => Box::new(GifDecoder::new(file)?),
        _ => Box::new(JpegDecoder::new(file)?),
    })
}

/// The frames of the file, if it is an animation. Every GIF counts as one.
fn animation_frames<'a>(
    bytes: &'a [u8],
    format: ImageFormat,
    colour: ColorType,
    limits: &Limits,
) -> Result<Option<Frames<'a>>, DecodeError> {
    let file = Cursor::new(bytes);
    match format {
        ImageFormat::Png => {
            let decoder = PngDecoder::with_limits(file, limits.clone())?;
            if !decoder.is_apng()? {
                return Ok(None);
            }
            if colour.bytes_per_pixel() > colour.channel_count() {
                return Err("an animation can be read only with 8 bits a channel".into());
            }
            Ok(Some(decoder.apng()?.into_frames()))
        }
        ImageFormat::WebP => {
            let decoder = WebPDecoder::new(file)?;
            if decoder.has_animation() { Ok(Some(decoder.into_frames())) } else { Ok(None) }
        }
        ImageFormat::Gif => {
            let mut decoder = GifDecoder::new(file)?;
            decoder.set_limits(limits.clone())?;
            Ok(Some(decoder.into_frames()))
        }
        _ => Ok(None),
    }
}

fn orientation_in(exif: &[u8]) -> Orientation {
    // Some writers keep JPEG's prefix in other formats.
    let exif = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
    Orientation::from_exif_chunk(exif).unwrap_or(Orientation::NoTransforms)
}

#[cfg(test)]
mod tests {
    use image::codecs::gif::GifEncoder;
    use image::{Frame, RgbaImage};

    use super::*;
    use crate::profiles::images::test_images::{encode, noise};

    #[test]
    fn a_file_that_is_cut_anywhere_is_refused() {
        for format in FORMATS {
            let file = encode(&noise(17, 9), format);
            assert!(decode(&file, 1).unwrap().is_plain);
            for length in 0..file.len() {
                assert!(decode(&file[..length], 1).is_err(), "{format:?}: {length}");
            }
        }
    }

    #[test]
    fn an_end_marker_does_not_repair_a_cut() {
        // With more than 256 colours, the GIF encoder would take long to choose a palette.
        let image = noise(64, 64).grayscale().to_rgb8().into();
        for (format, end) in [(ImageFormat::Jpeg, 2), (ImageFormat::Png, 12), (ImageFormat::Gif, 2)]
        {
            let file = encode(&image, format);
            let patched = [&file[..file.len() * 2 / 3], &file[file.len() - end..]].concat();
            assert!(decode(&patched, 1).is_err(), "{format:?}");
        }
    }

    #[test]
    fn a_progressive_jpeg_needs_all_of_every_scan() {
        let mut file = Vec::new();
        let mut encoder = jpeg_encoder::Encoder::new(&mut file, 90);
        encoder.set_progressive(true);
        encoder.encode(noise(32, 32).as_bytes(), 32, 32, jpeg_encoder::ColorType::Rgb).unwrap();
        assert!(decode(&file, 1).is_ok());
        for length in (200..file.len() - 20).step_by(17) {
            assert!(decode(&[&file[..length], b"\xff\xd9"].concat(), 1).is_err(), "{length}");
        }
    }

    /// A GIF with a frame of 3,000 pixels in each of these shades.
    fn animation(shades: &[u8]) -> Vec<u8> {
        let frame =
            |shade: &u8| Frame::new(RgbaImage::from_pixel(60, 50, [*shade, 0, 0, 255].into()));
        let mut file = Vec::new();
        GifEncoder::new(&mut file).encode_frames(shades.iter().map(frame)).unwrap();
        file
    }

    #[test]
    fn every_frame_is_decoded_and_counts_against_the_limit() {
        let decode_three_frames = |file: &[u8]| {
            decode_frames(file, ImageFormat::Gif, PixelBudget { megapixels: 1, pixels_left: 9000 })
        };
        let file = animation(&[0, 200, 0]);
        assert_eq!(decode_three_frames(&file).unwrap().frames.len(), 2);
        assert!(decode(&file[..file.len() - 20], 1).is_err());
        let error = decode_three_frames(&animation(&[0; 4])).err().unwrap();
        assert!(error.to_string().contains("`image_megapixels` (1)"));
        assert_eq!(PixelBudget::new(1).pixels_left, 1_000_000);
    }
}
