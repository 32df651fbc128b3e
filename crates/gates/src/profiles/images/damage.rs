//! Finds the damage that decoders pass over: they stop at the last pixel, and make up what is
//! missing.

use std::collections::BTreeMap;

use image::ImageFormat;
use memchr::memmem::{find, rfind};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

/// Why an image cannot be decoded: a library's error, or a clause of our own.
pub(super) type DecodeError = Box<dyn std::error::Error>;

const PNG_SIGNATURE_BYTES: usize = 8;
const JFIF_START: &[u8] = b"\xff\xd8\xff\xe0";
const EXIF_JPEG_START: &[u8] = b"\xff\xd8\xff\xe1";
const JPEG_END: &[u8] = b"\xff\xd9";
/// The markers of a JPEG's segments.
const PROGRESSIVE_FRAME: u8 = 0xc2;
const START_OF_SCAN: u8 = 0xda;

/// Whether the file's container goes on to its end.
pub(super) fn is_whole(bytes: &[u8], format: ImageFormat) -> bool {
    match format {
        ImageFormat::Png => is_whole_png(bytes),
        ImageFormat::Jpeg => is_whole_jpeg(bytes),
        ImageFormat::WebP => is_whole_webp(bytes),
        _ => true,
    }
}

fn is_whole_png(png: &[u8]) -> bool {
    let mut rest = png.get(PNG_SIGNATURE_BYTES..).unwrap_or_default();
    while let Some((chunk, checksum, after)) = split_png_chunk(rest) {
        if chunk.starts_with(b"IEND") {
            return true;
        }
        // The decoder ignores the checksums of an animation's frames.
        if chunk.starts_with(b"fdAT") && crc32fast::hash(chunk) != checksum {
            return false;
        }
        rest = after;
    }
    false
}

/// Splits `bytes` into the type and data of its first chunk, that chunk's checksum, and the rest.
fn split_png_chunk(bytes: &[u8]) -> Option<(&[u8], u32, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (chunk, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize + 4)?;
    let (checksum, rest) = rest.split_first_chunk()?;
    Some((chunk, u32::from_be_bytes(*checksum), rest))
}

fn is_whole_jpeg(jpeg: &[u8]) -> bool {
    let Some(last_end) = rfind(jpeg, JPEG_END) else { return false };
    // A multi-picture file holds more images after its first, and the last must end too.
    if find(jpeg, b"MPF\0").is_none() {
        return true;
    }
    let last_start = rfind(jpeg, JFIF_START).max(rfind(jpeg, EXIF_JPEG_START));
    last_start.is_none_or(|start| start < last_end)
}

/// A WebP file starts with `RIFF` and the number of bytes after those first eight.
fn is_whole_webp(webp: &[u8]) -> bool {
    let Some(size) = webp.get(4..).and_then(|rest| rest.first_chunk()) else { return false };
    u64::from(u32::from_le_bytes(*size)) + 8 <= webp.len() as u64
}

/// Fails if the decoder would have to make up some of a JPEG's pixels.
pub(super) fn check_jpeg(jpeg: &[u8]) -> Result<(), DecodeError> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let decode = |bytes: &[u8], options| {
        JpegDecoder::new_with_options(ZCursor::new(bytes), options).decode()
    };
    let pixels = decode(jpeg, options.set_strict_mode(true))?;
    // Strict mode does not reach a progressive file.
    let Some(scans) = ProgressiveScans::read(jpeg) else { return Ok(()) };
    // Bytes added after a whole scan are never read as pixels.
    let padded = [&jpeg[..scans.end], &[0xa5; 64], JPEG_END].concat();
    let is_complete = scans.has_every_coefficient()
        && decode(&padded, options.set_strict_mode(false)).is_ok_and(|again| again == pixels);
    if is_complete { Ok(()) } else { Err("the file is cut off".into()) }
}

/// What the scans of a progressive JPEG hold.
struct ProgressiveScans {
    /// For each colour, a bit for each of the 64 coefficients that is there in full.
    coefficients: BTreeMap<u8, u64>,
    /// The offset of the image's end marker.
    end: usize,
}

impl ProgressiveScans {
    /// Walks through the segments of `jpeg`. It is `None` if the file is not progressive, or if its
    /// segments do not lead to an end marker.
    fn read(jpeg: &[u8]) -> Option<Self> {
        // Stuffed bytes, restart marks and fill are no segments.
        let is_marker = |pair: &[u8]| pair[0] == 0xff && !matches!(pair[1], 0 | 0xd0..=0xd7 | 0xff);
        let mut coefficients = BTreeMap::new();
        let mut offset = 2;
        loop {
            offset += jpeg.get(offset..)?.windows(2).position(is_marker)?;
            if jpeg[offset..].starts_with(JPEG_END) {
                break;
            }
            let length = usize::from(u16::from_be_bytes(*jpeg.get(offset + 2..)?.first_chunk()?));
            let segment = jpeg.get(offset + 4..offset + 2 + length)?;
            record_segment(&mut coefficients, jpeg[offset + 1], segment);
            offset += 2 + length;
        }
        if coefficients.is_empty() { None } else { Some(Self { coefficients, end: offset }) }
    }

    fn has_every_coefficient(&self) -> bool {
        self.coefficients.values().all(|bits| *bits == u64::MAX)
    }
}

/// Records the colours that a frame declares, or the coefficients that a scan completes.
fn record_segment(coefficients: &mut BTreeMap<u8, u64>, marker: u8, segment: &[u8]) {
    match (marker, segment) {
        (PROGRESSIVE_FRAME, [_, _, _, _, _, _, colours @ ..]) => {
            for colour in colours.iter().step_by(3) {
                coefficients.insert(*colour, 0);
            }
        }
        // The low half of `precision` says how many bits the scan leaves for a later one.
        (START_OF_SCAN, [_, colours @ .., first, last, precision]) if precision & 0xf == 0 => {
            let completed: u64 =
                (*first..=*last).filter_map(|bit| 1u64.checked_shl(bit.into())).sum();
            for colour in colours.iter().step_by(2) {
                if let Some(bits) = coefficients.get_mut(colour) {
                    *bits |= completed;
                }
            }
        }
        _ => {}
    }
}
