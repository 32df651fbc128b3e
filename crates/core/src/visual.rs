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
        let side =
            |side: &str| side.trim().parse().ok().filter(|n: &f64| n.is_normal() && *n > 0.0);
        let sides = text.split_once(':').and_then(|(w, h)| side(w).zip(side(h)));
        let message = format!("{text:?} is not an aspect ratio such as \"16:9\"");
        sides.map(|(w, h)| Self(w, h)).ok_or_else(|| Error::invalid(message, "Correct it."))
    }
}

impl From<Ratio> for String {
    fn from(Ratio(width, height): Ratio) -> Self {
        format!("{width}:{height}")
    }
}

impl Ratio {
    /// 1366 by 768 is 16:9: sides are whole pixels, so the shorter may be off by less than one.
    /// A ratio with decimals is itself rounded, and 1200 by 630 is 1.91:1.
    fn fits(&self, width: u32, height: u32) -> bool {
        let (width, height, wanted) = (f64::from(width), f64::from(height), self.0 / self.1);
        let off = (width / wanted - height).abs().min((height * wanted - width).abs());
        let is_rounded = self.0.fract() != 0.0 || self.1.fract() != 0.0;
        off < 1.0 || (is_rounded && (width / height / wanted - 1.0).abs() < 0.005)
    }
}

impl ImageSpec {
    /// Each demand in words, with whether an image of this size meets it.
    pub fn demands(&self, width: u32, height: u32) -> Vec<(String, bool)> {
        let mut demands = Vec::new();
        for (side, is, [exactly, least, most]) in [
            ("wide", width, [self.width, self.min_width, self.max_width]),
            ("high", height, [self.height, self.min_height, self.max_height]),
        ] {
            demands.extend(exactly.map(|n| (format!("{n} pixels {side}"), is == n.get())));
            demands.extend(least.map(|n| (format!("at least {n} pixels {side}"), is >= n.get())));
            demands.extend(most.map(|n| (format!("at most {n} pixels {side}"), is <= n.get())));
        }
        demands.extend(self.aspect_ratio.iter().map(|ratio| {
            (format!("in the ratio {}", String::from(ratio.clone())), ratio.fits(width, height))
        }));
        demands
    }

    /// Refuses demands that contradict each other.
    pub(crate) fn check(&self) -> Result<()> {
        let is_empty = |[exactly, least, most]: [Option<NonZeroU32>; 3]| {
            let lowest = exactly.max(least);
            [exactly, most].into_iter().flatten().any(|highest| lowest > Some(highest))
        };
        let is_skewed = |(w, h): (NonZeroU32, NonZeroU32)| {
            self.aspect_ratio.as_ref().is_some_and(|ratio| !ratio.fits(w.get(), h.get()))
        };
        if is_empty([self.width, self.min_width, self.max_width])
            || is_empty([self.height, self.min_height, self.max_height])
            || self.width.zip(self.height).is_some_and(is_skewed)
        {
            let message = format!("no image can be {}", self.in_words());
            return Err(Error::invalid(message, "Correct its sizes in `images`."));
        }
        Ok(())
    }

    pub fn in_words(&self) -> String {
        let demands = self.demands(1, 1).into_iter().map(|(words, _)| format!(", {words}"));
        format!("{}{}", self.path.display(), demands.collect::<String>())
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
    /// Where a person finds this very file, in the run's folder.
    pub fn copy(&self) -> PathBuf {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        ["images", &self.sha256.as_str()[..12], name].iter().collect()
    }

    /// Whether `pictures` hold every pixel of every frame, at the original resolution.
    pub(crate) fn is_shown_by(&self, pictures: &[Picture]) -> bool {
        (1..=self.frames).all(|frame| {
            let own = pictures.iter().filter(|picture| {
                picture.image_sha256 == self.sha256 && picture.frame == frame && !picture.scaled
            });
            let regions: Vec<Region> = own.map(|picture| picture.region).collect();
            // If any pixel is left out, so is one at which regions end, across and down.
            let ends = |end: fn(&Region) -> u32, size: u32| -> BTreeSet<u32> {
                regions.iter().map(end).chain([0]).filter(|at| *at < size).collect()
            };
            let across = ends(|r| r.x.saturating_add(r.width), self.width);
            let down = ends(|r| r.y.saturating_add(r.height), self.height);
            across.iter().all(|x| down.iter().all(|y| regions.iter().any(|r| r.holds(*x, *y))))
        })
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
    fn holds(&self, x: u32, y: u32) -> bool {
        x.checked_sub(self.x).is_some_and(|inside| inside < self.width)
            && y.checked_sub(self.y).is_some_and(|inside| inside < self.height)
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
        let check = |ratio: &str, w, h| Ratio::try_from(ratio.to_owned()).unwrap().fits(w, h);
        assert!(check("16:9", 1366, 768) && check("1.91:1", 1200, 630) && check("9:16", 768, 1366));
        assert!(
            !check("16:9", 1920, 1082) && !check("16:9", 1080, 1920) && !check("1:1", 101, 100)
        );
        assert!(!check("1.91:1", 1200, 640));
    }

    #[test]
    fn a_receipt_needs_every_pixel_of_every_frame() {
        let (path, sha256, media_type) = (String::new(), Digest::of("a"), String::new());
        let image = Image { path, sha256, media_type, width: 10, height: 10, frames: 1 };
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
