//! The visual profile: images are decoded, measured and shown.

use image::{ImageEncoder, ImageFormat, RgbImage};
use serde_json::{Value, json};

use crate::support::images::{assembled, delivers, encoded, picture};
use crate::support::*;

fn png(width: u32, height: u32) -> Vec<u8> {
    encoded(RgbImage::from_pixel(width, height, [20, 90, 200].into()), ImageFormat::Png)
}

fn visual(images: Value) -> Value {
    json!({"profile": "visual", "images": images, "max_worker_retries": 0})
}

/// The world of a person who both works and supervises, with the work handed in.
fn by_hand(file: &[u8]) -> (World, Ran) {
    let world = World::example("visual");
    world.line("run --worker manual:artist --supervisor manual:editor");
    world.write("chart.png", file);
    let ran = world.line("verify");
    (world, ran)
}

#[test]
fn the_example_passes_once_the_supervisor_has_been_given_the_file() {
    let (world, file) = (World::example("visual"), png(1280, 720));
    let supervisor = delivers(&world, "chart.png", &file);
    let ran = world.line("run").passed();
    let audit = &supervisor.packets("audit")[0];
    assert_eq!(decoded(audit["pictures"][0]["data"].as_str().unwrap()), file);
    let receipt = json!([{"path": "chart.png", "sha256": world.sh("sha256sum < ../original")[..64], "how": "file"}]);
    assert_eq!(ran.file("verdict.json")["viewed"], receipt);
    assert!(!ran.doubts("binary_files"));
    world.line("validate").passed();
}

#[test]
fn the_right_size_is_no_pass_until_a_person_has_looked() {
    let (world, ran) = by_hand(&png(1280, 720));
    let copy =
        ran.is(1, "PENDING_SUPERVISOR").json["images"][0]["file"].as_str().unwrap().to_owned();
    world.sign("").refused("verdict_refused").matches_snapshot();
    world.sign("--viewed visits.csv").refused("verdict_refused");
    world.assert_no_branch();
    assert_eq!(
        world.sign(&format!("--viewed {copy}")).passed().json["images"][0]["viewed"],
        "person"
    );
}

#[test]
fn a_changed_image_voids_its_receipt() {
    let (world, ran) = by_hand(&png(1280, 720));
    let viewed = format!("--viewed {}", ran.json["images"][0]["file"].as_str().unwrap());
    world.write("chart.png", png(1600, 900));
    world.sign(&viewed).blocked("changed_after_gates");
    world.line("verify");
    world.sign(&viewed).refused("verdict_refused");
    world.sign("--viewed chart.png").passed();
}

#[test]
fn an_image_that_is_cut_off_or_misshapen_fails_its_gate() {
    let whole = encoded(picture(1280, 720), ImageFormat::Png);
    for (file, why) in [
        (whole[..whole.len() / 2].to_vec(), "cannot be decoded in full"),
        (png(1280, 800), "in the ratio 16:9"),
        (png(640, 360), "at least 1280 pixels wide"),
        (encoded(RgbImage::new(1280, 720), ImageFormat::Jpeg), "an image/png, as its name says"),
        (b"<svg/>".to_vec(), "not a PNG, JPEG, WebP or GIF"),
    ] {
        assert_eq!(by_hand(&file).1.is(1, "REVISE").says(why).failed_gates(), ["images"]);
    }
}

#[test]
fn an_image_that_the_task_does_not_name_is_judged_too() {
    let world = World::new();
    world.write("total.txt", "190\n");
    delivers(&world, "extra.dat", &png(9, 9)[..50]);
    assert_eq!(
        world.run(visual(json!([]))).says("extra.dat: it cannot be decoded").failed_gates(),
        ["images"]
    );
}

#[test]
fn a_sound_image_does_not_hide_a_broken_one() {
    let (world, ran) = by_hand(&png(1280, 720));
    assert_eq!(ran.seen_by("images")[0][0]["artifact"], "chart.png");
    world.write("extra.png", &png(9, 9)[..50]);
    let ran = world.line("verify").says("extra.png: it cannot be decoded");
    assert_eq!(ran.failed_gates(), ["allowed_paths", "images"]);
    assert_eq!(ran.seen_by("images")[0].len(), 1);
}

#[test]
fn a_change_without_an_image_is_no_visual_work() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    assert_eq!(world.run(visual(json!([]))).matches_snapshot().failed_gates(), ["images"]);
}

#[test]
fn exif_rotation_decides_the_size_and_what_is_shown() {
    let mut file = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut file);
    // One entry: the orientation 6, a quarter turn.
    encoder
        .set_exif_metadata(
            b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".into(),
        )
        .unwrap();
    encoder.encode_image(&picture(40, 30)).unwrap();
    let world = World::new();
    world.write("total.txt", "190\n");
    let supervisor = delivers(&world, "photo.jpg", &file);
    world
        .run(visual(json!([{"path": "photo.jpg", "width": 40}])))
        .matches_snapshot()
        .is(1, "BLOCKED");
    world.run(visual(json!([{"path": "./photo.jpg", "aspect_ratio": "3:4"}]))).passed();
    let shown = decoded(supervisor.packets("audit")[0]["pictures"][0]["data"].as_str().unwrap());
    assert_eq!(image::load_from_memory(&shown).unwrap().to_rgb8().dimensions(), (30, 40));
}

#[test]
fn only_a_supervisor_with_vision_is_pinned() {
    let world = World::example("visual");
    let blind = world.model_with("a", json!({"capabilities": ["code"]}), json!({}), approves);
    world.line("run --worker manual").failed("model_unavailable").matches_snapshot();
    delivers(&world, "chart.png", &png(1280, 720));
    world.line("run --supervisor a").failed("invalid_input").says("`vision`");
    assert_eq!(world.line("run").passed().json["assignments"]["supervisor"], "s");
    assert!(blind.packets("plan").is_empty());
}

#[test]
fn an_image_that_the_provider_would_shrink_goes_in_tiles_and_each_call_must_pass() {
    for objects in [false, true] {
        let mut audits = 0;
        let server = Server::new(move |heard| {
            audits += usize::from(heard.is_audit());
            Turn::Say(
                match audits {
                    0 => plan(),
                    2 if objects => revise("Mend the lower right corner."),
                    _ => heard.pass(),
                }
                .to_string(),
            )
        });
        let (world, original) = (World::new(), picture(400, 300));
        world.write("total.txt", "190\n");
        delivers(&world, "a.webp", &encoded(original.clone(), ImageFormat::WebP));
        world.register(json!({"id": "eye", "roles": ["supervisor"], "adapter": {"kind": "openai", "base_url": server.url, "model": "m", "image_edge": 150}}));
        let ran =
            world.cs(&["run", "--task", &world.task(visual(json!([]))), "--supervisor", "eye"]);
        let requests: Vec<Heard> = server.heard().into_iter().filter(Heard::is_audit).collect();
        assert_eq!(requests.len(), 2);
        assert!(requests.iter().all(|heard| {
            heard
                .said()
                .contains("Picture 1: a.webp, which is 400 by 300 pixels: a shrunken overview")
        }));
        assert!(assembled(&world, &requests, (400, 300)) == original);
        match objects {
            true => drop(ran.is(1, "BLOCKED")),
            false => assert_eq!(ran.passed().json["images"][0]["viewed"], "tiles"),
        }
    }
}

#[test]
fn a_route_that_refuses_pictures_gives_no_pass() {
    let server = Server::new(|heard| match heard.pictures().len() {
        0 if heard.is_plan() => Turn::Say(plan().to_string()),
        0 => Turn::Say(heard.pass().to_string()),
        _ => Turn::Fail(400, "this model takes no images"),
    });
    let world = World::example("visual");
    delivers(&world, "chart.png", &png(1280, 720));
    world.register(
        json!({"id": "eye", "adapter": {"kind": "openai", "base_url": server.url, "model": "m"}}),
    );
    world.line("run --worker w --supervisor eye").blocked("adapter_failed").matches_snapshot();
}
