//! What an image must be, and the receipts which show that a supervisor was given it.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Digest, Error, Result};

/// An image that the work must leave. Sizes are in pixels, with EXIF rotation applied.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an image: a table with a `path`")]
pub struct ImageSpec {
    pub path: PathBuf,
    pub width: Option<NonZeroU32>,
    pub height: Option<NonZeroU32>,
    pub min_width: Option<NonZeroU32>,
    pub min_height: Option<NonZeroU32>,
    pub max_width: Option<NonZeroU32>,
    pub max_height: Option<NonZeroU32>,
    pub aspect_ratio: Option<Ratio>,
}

/// Width to height, as in `16:9` or `1.91:1`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Ratio(f64, f64);

impl TryFrom<String> for Ratio {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        if let Some((width, height)) = text.split_once(':')
            && let Some(width) = parse_positive(width)
            && let Some(height) = parse_positive(height)
        {
            return Ok(Self(width, height));
        }
        let message = format!("{text:?} is not an aspect ratio such as \"16:9\"");
        Err(Error::invalid(message, "Correct it."))
    }
}

fn parse_positive(text: &str) -> Option<f64> {
    let number: f64 = text.trim().parse().ok()?;
    if number.is_normal() && number > 0.0 { Some(number) } else { None }
}

impl From<Ratio> for String {
    fn from(Ratio(width, height): Ratio) -> Self {
        format!("{width}:{height}")
    }
}

impl Ratio {
    /// Whether an image of this size has the ratio.
    ///
    /// Sides are whole pixels, so the shorter may be off by less than one: 1366 by 768 is 16:9. A
    /// ratio with decimals is itself rounded, so 1200 by 630 is 1.91:1.
    fn fits(&self, width: u32, height: u32) -> bool {
        let width = f64::from(width);
        let height = f64::from(height);
        let wanted = self.0 / self.1;
        let pixels_off = (width / wanted - height).abs().min((height * wanted - width).abs());
        let fraction_off = (width / height / wanted - 1.0).abs();
        let has_decimals = self.0.fract() != 0.0 || self.1.fract() != 0.0;
        pixels_off < 1.0 || (has_decimals && fraction_off < 0.005)
    }
}

/// What an [`ImageSpec`] demands of an image's width, or of its height.
struct SideLimits {
    exact: Option<NonZeroU32>,
    min: Option<NonZeroU32>,
    max: Option<NonZeroU32>,
}

impl SideLimits {
    /// Whether no length meets all the limits.
    fn is_impossible(&self) -> bool {
        let Some(lowest) = self.exact.max(self.min) else { return false };
        [self.exact, self.max].into_iter().flatten().any(|highest| lowest > highest)
    }
}

impl ImageSpec {
    fn width_limits(&self) -> SideLimits {
        SideLimits { exact: self.width, min: self.min_width, max: self.max_width }
    }

    fn height_limits(&self) -> SideLimits {
        SideLimits { exact: self.height, min: self.min_height, max: self.max_height }
    }

    /// Each demand in words, with whether an image of this size meets it.
    pub fn demands(&self, width: u32, height: u32) -> Vec<(String, bool)> {
        let mut demands = Vec::new();
        for (adjective, length, limits) in
            [("wide", width, self.width_limits()), ("high", height, self.height_limits())]
        {
            if let Some(exact) = limits.exact {
                demands.push((format!("{exact} pixels {adjective}"), length == exact.get()));
            }
            if let Some(min) = limits.min {
                demands.push((format!("at least {min} pixels {adjective}"), length >= min.get()));
            }
            if let Some(max) = limits.max {
                demands.push((format!("at most {max} pixels {adjective}"), length <= max.get()));
            }
        }
        if let Some(ratio) = &self.aspect_ratio {
            let words = format!("in the ratio {}", String::from(ratio.clone()));
            demands.push((words, ratio.fits(width, height)));
        }
        demands
    }

    /// Refuses demands that contradict each other.
    pub(crate) fn check(&self) -> Result<()> {
        let contradicts_ratio = match (self.width, self.height, &self.aspect_ratio) {
            (Some(width), Some(height), Some(ratio)) => !ratio.fits(width.get(), height.get()),
            _ => false,
        };
        if self.width_limits().is_impossible()
            || self.height_limits().is_impossible()
            || contradicts_ratio
        {
            let message = format!("no image can be {}", self.in_words());
            return Err(Error::invalid(message, "Correct its sizes in `images`."));
        }
        Ok(())
    }

    /// The image's path and its demands, separated by commas.
    pub fn in_words(&self) -> String {
        let mut parts = vec![self.path.display().to_string()];
        // Only the words are wanted, so any size will do.
        parts.extend(self.demands(1, 1).into_iter().map(|(words, _)| words));
        parts.join(", ")
    }
}

/// An image that the gate decoded in full.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub path: String,
    /// Of the file, which is the blob of this digest.
    pub sha256: Digest,
    pub media_type: String,
    pub width: u32,
    pub height: u32,
    /// The frames that differ from every earlier one. A still image has 1.
    pub frames: u32,
}

impl Image {
    /// The path of the image's copy within the run's folder, where a person can open it.
    pub fn copy(&self) -> PathBuf {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        ["images", &self.sha256.as_str()[..12], name].iter().collect()
    }

    /// Whether `pictures` hold every pixel of every frame, at the original resolution.
    pub(crate) fn is_shown_by(&self, pictures: &[Picture]) -> bool {
        for frame in 1..=self.frames {
            let of_frame = pictures.iter().filter(|picture| {
                picture.image_sha256 == self.sha256 && picture.frame == frame && !picture.scaled
            });
            let regions: Vec<Region> = of_frame.map(|picture| picture.region).collect();
            if !self.is_covered_by(&regions) {
                return false;
            }
        }
        true
    }

    /// Whether every pixel is in one of `regions`.
    ///
    /// An uncovered pixel can be moved left and up until it meets a region or the image's border.
    /// So it is enough to test the columns and rows that are the first, or just follow a region.
    fn is_covered_by(&self, regions: &[Region]) -> bool {
        let mut columns = BTreeSet::from([0]);
        let mut rows = BTreeSet::from([0]);
        for region in regions {
            columns.insert(region.x.saturating_add(region.width));
            rows.insert(region.y.saturating_add(region.height));
        }
        for &x in columns.range(..self.width) {
            for &y in rows.range(..self.height) {
                if !regions.iter().any(|region| region.contains(x, y)) {
                    return false;
                }
            }
        }
        true
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Region {
    pub x: u32,
    pub y: u32,
    pub width: u32,
    pub height: u32,
}

impl Region {
    fn contains(&self, x: u32, y: u32) -> bool {
        x.checked_sub(self.x).is_some_and(|offset| offset < self.width)
            && y.checked_sub(self.y).is_some_and(|offset| offset < self.height)
    }
}

/// What a model is sent of an image: the file itself, a tile, or an overview.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Picture {
    pub path: String,
    pub image_sha256: Digest,
    /// Counted from 1.
    pub frame: u32,
    #[serde(flatten)]
    pub region: Region,
    /// It is a shrunken overview, which counts for no receipt.
    pub scaled: bool,
    pub media_type: String,
    /// Of the bytes that are sent.
    pub sha256: Digest,
}

/// The largest picture that a route hands on as it is.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageLimits {
    pub long_edge: u32,
    pub short_edge: u32,
    pub pixels: u64,
    pub bytes: usize,
    pub media_types: Vec<String>,
    pub per_call: usize,
}

/// A verdict's receipt for one image.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Viewing {
    pub path: String,
    pub sha256: Digest,
    pub how: Viewed,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Viewed {
    /// The model was sent the file's own bytes.
    File,
    /// The model was sent all of its pixels, without loss, in one picture or more.
    Tiles,
    /// A person attests to having looked.
    Person,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_allows_for_rounding_and_no_more() {
        for (ratio, width, height, fits) in [
            ("16:9", 1366, 768, true),
            ("9:16", 768, 1366, true),
            ("1.91:1", 1200, 630, true),
            ("16:9", 1920, 1082, false),
            ("16:9", 1080, 1920, false),
            ("1:1", 101, 100, false),
            ("1.91:1", 1200, 640, false),
        ] {
            let parsed = Ratio::try_from(ratio.to_owned()).unwrap();
            assert_eq!(parsed.fits(width, height), fits, "{width} by {height} as {ratio}");
        }
    }

    #[test]
    fn a_receipt_needs_every_pixel_of_every_frame() {
        let image = Image { width: 10, height: 10, ..crate::fixtures::image(1) };
        let tile = |[x, y, width, height]: [u32; 4]| Picture {
            path: String::new(),
            image_sha256: image.sha256.clone(),
            frame: 1,
            region: Region { x, y, width, height },
            scaled: false,
            media_type: String::new(),
            sha256: Digest::of(""),
        };
        let whole = tile([0, 0, 10, 10]);
        assert!(image.is_shown_by(&[[0, 0, 6, 10], [4, 0, 6, 5], [6, 5, 4, 5]].map(tile)));
        assert!(!image.is_shown_by(&[[0, 0, 6, 10], [4, 0, 6, 5], [7, 5, 3, 5]].map(tile)));
        assert!(!image.is_shown_by(&[]));
        assert!(!image.is_shown_by(&[Picture { scaled: true, ..whole.clone() }]));
        assert!(!image.is_shown_by(&[Picture { image_sha256: Digest::of("b"), ..whole.clone() }]));
        assert!(!Image { frames: 2, ..image.clone() }.is_shown_by(&[whole]));
    }
}
