//! `report`, for each kind of work. Every text that is not ours has markup in it.

use image::ImageFormat;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::support::campaign::job;
use crate::support::images::{encoded, picture};
use crate::support::review::{ROUTINE, finding, reads, stale};
use crate::support::team::{obeys, steps};
use crate::support::*;

const FILE: &str = "<img src=x onerror=alert(1)>.txt";
const FINDING: &str = "</div><script>alert(2)</script> [a](http://b) ![c](d) @all";
const LOG: &str = "</pre>```<iframe src=x></iframe>";
const CAT: &str = "\n```\n# <h1>\n";

/// Attempt 1 cheats, attempt 2 is sent back, and attempt 3 passes.
fn run() -> World {
    let world = World::with_tap(189);
    world.write("check.sh", format!("echo '# {LOG}'\n{}", world.read("check.sh")));
    let chart = world.write("../chart.png", encoded(picture(120, 40), ImageFormat::Png));
    world.commit();
    let script = format!(
        "#!/bin/sh\nif [ -e note ]; then echo 190 > note; cp {chart} .\n\
         elif grep -q 191 total.txt; then {FIX}; echo 'grep -qx 190 total.txt' > tests/total.sh; touch note\n\
         else {REWRITE}; printf '{CAT}' > '{FILE}'; cp {chart} .; fi\n{}",
        CLAUDE_DONE
    );
    world.agent(&script, json!({"model": "artist"}));
    world.model(
        "s",
        audits(
            |packet| if packet["attempt"] == 2 { say(revise(FINDING)) } else { approves(packet) },
        ),
    );
    world.run(json!({"images": [{"path": "chart.png"}]})).passed();
    world
}

fn review() -> World {
    let world = World::with_plan(ROUTINE);
    world.model(
        "lead",
        reads("", "coherence", json!([finding(json!({"title": FINDING})), stale()])),
    );
    world.review("").complete();
    world
}

fn team() -> World {
    let world = World::for_a_team();
    world.model("w", obeys);
    world.model("s", approves);
    let mut steps = json!(steps("a b"));
    // The report lists them as the plan does, and not as they ran.
    steps[0]["after"] = json!(["b"]);
    world.team(json!({"goal": FINDING, "steps": steps})).passed();
    world
}

fn campaign(shards: u64) -> World {
    let world = World::new();
    let script = format!(
        "[ {{shard}}{{rate}} != 31 ] || {{ echo 'error {LOG}'; exit 1; }}; echo \"{{\\\"loss\\\": {{rate}}.{{shard}}}}\" > {{metrics}}"
    );
    let many = json!({"name": "many", "command": ["true"], "shards": shards});
    world.manifest(
        &[job(&script, 8, json!({"variants": {"rate": [1, 2, 5]}})), many],
        json!({"name": FILE}),
    );
    world.batch("").is(1, "FAILED");
    world.cs(&["supervise", "note", "--reason", FINDING]);
    world
}

/// The Markdown as a reader sees it. It must have no markup but our own.
#[track_caller]
fn markdown(world: &World) -> String {
    let page = world.read(world.line("report --markdown").text("report"));
    let texts = Parser::new_ext(&page, Options::all() - Options::ENABLE_SMART_PUNCTUATION)
        .filter_map(|event| match event {
            Event::Html(html) | Event::InlineHtml(html) => {
                let ours = [
                    "<!-- Countersign report -->",
                    "<details><summary>",
                    "<details open><summary>",
                    "</summary>",
                    "</details>",
                ];
                assert!(ours.contains(&html.trim()), "{html}");
                None
            }
            Event::Start(tag @ (Tag::Link { .. } | Tag::Image { .. })) => panic!("{tag:?}"),
            Event::Text(text) => Some(text.into_string()),
            _ => None,
        });
    let text: String = texts.collect();
    assert!(!text.contains("@all") && page.len() < 65_536);
    text.replace('\u{2060}', "")
}

/// Each of `parts` comes after the one before.
#[track_caller]
fn in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place:\n{text}")).1
    });
}

const RUN: [&str; 12] = [
    "PASS",
    "Path",
    "Not proved",
    "Attempt 1",
    FILE,
    "+grep -qx 191 total.txt",
    "original fails",
    LOG,
    "Attempt 2",
    FINDING,
    "Attempt 3",
    "chart.png",
];

#[test]
fn each_kind_of_report_keeps_other_peoples_markup_as_text() {
    in_order(&markdown(&run()), &RUN);
    in_order(&markdown(&review()), &["COMPLETE", FINDING, "three steps", "Not proved"]);
    in_order(&markdown(&team()), &["PASS", FINDING, "a (builder)", "b (builder)", "Not proved"]);
    in_order(&markdown(&campaign(1)), &["FAILED", FILE, LOG, "loss in j", "rate=5", FINDING]);
}

#[test]
fn a_report_replaces_only_a_report_and_is_made_only_of_a_sound_record() {
    let mut world = World::new();
    world.model(
        "w",
        works(&format!("{FIX}; i=0; while ((i++ < 9000)); do echo line $i; done > long.txt")),
    );
    world.model("s", approves);
    let dir = world.run(json!({})).passed().dir();
    assert!(markdown(&world).contains("were too long"));
    world.line("report --out total.txt").failed("invalid_input");
    world.set("BROWSER", &world.program("browser", "#!/bin/sh\necho \"$1\" > opened"));
    world.line("report --open").passed();
    eventually(|| world.lines("opened") == [dir.join("report.html").display().to_string()]);
    world.line("validate").passed();
    world.write(dir.join("change.diff"), "");
    world.line("report").failed("tampered");
}

/// With `COUNTERSIGN_TEST_SCREENSHOTS`, that folder gets pictures of the page.
#[track_caller]
fn browse(world: &World, name: &str, parts: &[&str]) -> Value {
    let page = world.line("report");
    let mut python = world.command("python3");
    python.env("PATH", format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_RUNNERS")));
    python.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/records/browse.py"),
        page.text("report"),
    ]);
    let output = python
        .args(std::env::var("COUNTERSIGN_TEST_SCREENSHOTS").map(|dir| format!("{dir}/{name}")))
        .output()
        .unwrap();
    let seen: [Value; 2] = serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    for each in &seen {
        in_order(each["text"].as_str().unwrap(), parts);
        assert_eq!(
            (&each["events"], &each["handlers"], &each["overflow"]),
            (&json!(["file"]), &json!([]), &json!(0)),
            "{name}"
        );
        assert!(
            ["script", "iframe", "a"]
                .iter()
                .all(|tag| !each["tags"].as_array().unwrap().contains(&json!(tag)))
        );
    }
    assert_ne!(seen[0]["background"], seen[1]["background"]);
    seen[0].clone()
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn in_chromium_markup_stays_text_and_nothing_is_loaded_or_overflows() {
    assert_eq!(browse(&run(), "run", &RUN)["images"], json!([120]));
    browse(&review(), "review", &["COMPLETE", FINDING]);
    browse(&team(), "team", &["PASS", FINDING, "a (builder)"]);
    browse(&campaign(20), "campaign", &["FAILED", FILE, "Timeline", LOG, "rate=5", FINDING]);
    // `COUNTERSIGN_TEST_SHARDS=100000` takes a few minutes.
    let world = campaign(setting("COUNTERSIGN_TEST_SHARDS", 3000));
    assert!(browse(&world, "large", &["Each column counts"])["elements"].as_u64() < Some(1000));
    assert!(world.read("../c/report.html").len() < 100_000);
}
