//! Finds the damage that decoders pass over: they stop at the last pixel, and make up what is
//! missing.

use std::collections::BTreeMap;

use image::ImageFormat;
use memchr::memmem::{find, rfind};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::decode::Failure;

const JPEG_END: &[u8] = b"\xff\xd9";

pub(super) fn is_whole(bytes: &[u8], format: ImageFormat) -> bool {
    match format {
        ImageFormat::Png => has_sound_chunks(bytes).is_some(),
        ImageFormat::Jpeg => {
            // A multi-picture file holds more images after its first.
            let last_start = find(bytes, b"MPF\0").and_then(|_| {
                rfind(bytes, b"\xff\xd8\xff\xe0").max(rfind(bytes, b"\xff\xd8\xff\xe1"))
            });
            rfind(bytes, JPEG_END) > last_start
        }
        ImageFormat::WebP => {
            let declared = bytes.get(4..).and_then(|rest| rest.first_chunk());
            declared
                .is_some_and(|size| u64::from(u32::from_le_bytes(*size)) + 8 <= bytes.len() as u64)
        }
        _ => true,
    }
}

/// The decoder ignores the checksums of an animation's frames.
fn has_sound_chunks(png: &[u8]) -> Option<()> {
    let mut rest = png.get(8..)?;
    loop {
        let (length, after) = rest.split_first_chunk()?;
        let (chunk, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize + 4)?;
        let (checksum, after) = after.split_first_chunk()?;
        if chunk.starts_with(b"IEND") {
            return Some(());
        } else if chunk.starts_with(b"fdAT")
            && crc32fast::hash(chunk) != u32::from_be_bytes(*checksum)
        {
            return None;
        }
        rest = after;
    }
}

pub(super) fn check_jpeg(bytes: &[u8]) -> Result<(), Failure> {
    let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let decode = |bytes: &[u8], strict| {
        zune_jpeg::JpegDecoder::new_with_options(
            ZCursor::new(bytes),
            options.set_strict_mode(strict),
        )
        .decode()
    };
    let pixels = decode(bytes, true)?;
    // Strictness does not reach a progressive file.
    let Some(scans) = Scans::of(bytes).filter(|scans| !scans.coefficients.is_empty()) else {
        return Ok(());
    };
    // Bytes added after a whole scan are never read as pixels.
    let padded = [&bytes[..scans.end], &[0xa5; 64], JPEG_END].concat();
    let is_complete = scans.coefficients.values().all(|done| *done == u64::MAX);
    if is_complete && decode(&padded, false).is_ok_and(|again| again == pixels) {
        Ok(())
    } else {
        Err("the file is cut off".into())
    }
}

struct Scans {
    /// For each colour of a progressive file, a bit for each coefficient that is there in full.
    coefficients: BTreeMap<u8, u64>,
    end: usize,
}

impl Scans {
    fn of(jpeg: &[u8]) -> Option<Self> {
        let (mut coefficients, mut at) = (BTreeMap::new(), 2);
        loop {
            // Stuffed bytes, restart marks and fill are no segments.
            let is_marker =
                |pair: &[u8]| pair[0] == 0xff && !matches!(pair[1], 0 | 0xd0..=0xd7 | 0xff);
            at += jpeg.get(at..)?.windows(2).position(is_marker)?;
            if jpeg[at..].starts_with(JPEG_END) {
                return Some(Self { coefficients, end: at });
            }
            let length = usize::from(u16::from_be_bytes(*jpeg.get(at + 2..)?.first_chunk()?));
            match (jpeg[at + 1], jpeg.get(at + 4..at + 2 + length)?) {
                (0xc2, [_, _, _, _, _, _, colours @ ..]) => {
                    coefficients.extend(colours.iter().step_by(3).map(|id| (*id, 0)))
                }
                (0xda, [_, colours @ .., first, last, precision]) if precision & 0xf == 0 => {
                    let bits = (*first..=*last)
                        .filter_map(|bit| 1u64.checked_shl(bit.into()))
                        .sum::<u64>();
                    for id in colours.iter().step_by(2) {
                        coefficients.entry(*id).and_modify(|done| *done |= bits);
                    }
                }
                _ => {}
            }
            at += 2 + length;
        }
    }
}
