//! Makes the images of unit tests.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat, RgbImage};

/// An image that no format can compress. It is the same each time.
pub(super) fn noise(width: u32, height: u32) -> DynamicImage {
    let mut state = width;
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    };
    RgbImage::from_fn(width, height, |_, _| [next(), next(), next()].into()).into()
}

pub(super) fn encode(image: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    image.write_to(&mut file, format).unwrap();
    file.into_inner()
}
