//! Images for the visual profile, and a worker that delivers one.

use std::io::Cursor;

use image::{DynamicImage, GenericImage, ImageFormat, RgbImage};
use serde_json::json;

use crate::support::*;

/// No two parts of it look alike, and it hardly compresses.
pub(crate) fn picture(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        let [r, g, b, _] = (x * 7919 + y * y * 31).wrapping_mul(x ^ y ^ 0x9e37_79b9).to_be_bytes();
        [r, g, b].into()
    })
}

pub(crate) fn encoded(image: RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    DynamicImage::from(image).write_to(&mut file, format).unwrap();
    file.into_inner()
}

const AGENT_DONE: &str =
    r#"{"type": "result", "subtype": "success", "is_error": false, "result": "Done."}"#;

/// Registers a worker that delivers `file` under `name`.
pub(crate) fn delivers(world: &World, name: &str, file: &[u8]) -> Scripted {
    let original = world.write("../original", file);
    world.agent(
        &format!("#!/bin/sh\ncp {original} {name}\necho '{AGENT_DONE}'"),
        json!({"model": "artist"}),
    );
    world.model("s", approves)
}

/// Puts the tiles that `requests` carried where the receipts say, after checking their digests.
pub(crate) fn assembled(
    world: &World,
    requests: &[Heard],
    (width, height): (u32, u32),
) -> RgbImage {
    let sent: Vec<Vec<u8>> = requests.iter().flat_map(Heard::pictures).collect();
    let (status, mut canvas) = (world.cs(&["status"]).json, RgbImage::new(width, height));
    let receipts =
        status["calls"].as_array().unwrap().iter().filter_map(|call| call["pictures"].as_array());
    for receipt in receipts.flatten().filter(|receipt| receipt["scaled"] == false) {
        let is_it =
            |bytes: &&Vec<u8>| countersign_core::Digest::of(bytes).as_str() == receipt["sha256"];
        let tile =
            image::load_from_memory(sent.iter().find(is_it).expect("it arrived as it was sent"))
                .unwrap();
        let [x, y] = ["x", "y"].map(|key| receipt[key].as_u64().unwrap() as u32);
        canvas.copy_from(&tile.to_rgb8(), x, y).unwrap();
    }
    canvas
}
