//! What a review writes into the document, and what the next review remembers.

use serde_json::{Value, json};

use crate::support::review::*;
use crate::support::*;

/// The lead finds a stale cache (f1, to confirm), and a wrong count (f2, to apply).
fn with_two_findings(text: &str) -> World {
    let world = World::with_plan(text);
    world.model("lead", reads("", "coherence", json!([finding(json!({})), stale()])));
    world
}

#[test]
fn fixes_are_written_only_with_fix_or_after_one_confirmation() {
    let (world, both) =
        (with_two_findings(ROUTINE), ROUTINE.replace("three", "two").replace("ever", "a day"));
    world.review("").complete();
    world.on_terminal("review docs/plan.md", "n");
    assert_eq!(world.read("docs/plan.md"), ROUTINE);
    let screen = world.on_terminal("review docs/plan.md", "y");
    assert_eq!((screen.matches("[y/N]").count(), world.read("docs/plan.md")), (1, both.clone()));

    world.write("docs/plan.md", ROUTINE);
    let ran = world.review("--fix").complete();
    assert_eq!(
        (&ran.json["applied"], world.read(ran.text("backup"))),
        (&json!(["f2"]), ROUTINE.into())
    );
    assert_eq!(world.read("docs/plan.md"), ROUTINE.replace("three", "two"));
    assert_eq!(world.review("--accept all").complete().json["applied"], json!(["f1", "f2"]));
    assert_eq!(world.read("docs/plan.md"), both);
    world.review("--reject f1").failed("invalid_input").matches_snapshot();
    world.review("--accept f3").failed("invalid_input").matches_snapshot();
}

#[test]
fn a_document_that_changed_meanwhile_is_never_written_over() {
    let world = World::with_plan(ROUTINE);
    let (path, newer) = (world.project.join("docs/plan.md"), format!("{ROUTINE}\nMy own words.\n"));
    let (mut answers, written) =
        (reads("", "coherence", json!([finding(json!({}))])), newer.clone());
    world.model("lead", move |packet| {
        std::fs::write(&path, &written).unwrap();
        answers(packet)
    });
    assert_eq!(world.review("--fix").refused("conflict").routes(), "100 safe_auto apply");
    world.review("--accept f1").refused("conflict");
    world.review("--defer f1").refused("conflict");
    assert_eq!(world.read("docs/plan.md"), newer);
}

#[test]
fn a_document_keeps_its_encoding_line_ends_mode_and_links() {
    type Saving = fn(&str) -> Vec<u8>;
    let savings: [Saving; 4] = [
        |text| format!("\u{feff}{text}").replace('\n', "\r\n").into(),
        |text| text.replacen('\n', "\r\n", 3).into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let text = ROUTINE.replace("Totals", "Café");
    for save in savings {
        let world = World::new();
        let edit = json!({"old": "three steps.\n", "new": "two\nsteps, voilà.\n"});
        world.model("lead", reads("", "coherence", json!([finding(json!({"edit": edit}))])));
        world.write("docs/my plan.md", save(&text));
        world.sh("cd docs; chmod 640 my*; ln -s my* plan.md");
        assert_eq!(world.review("--fix").complete().json["document_type"], "plan");
        let expected = save(&text.replace("three steps", "two\nsteps, voilà"));
        assert_eq!(std::fs::read(world.project.join("docs/my plan.md")).unwrap(), expected);
        assert_eq!(world.sh("find docs -type f -perm 640"), "docs/my plan.md");
    }
}

#[test]
fn the_encoding_of_a_document_is_not_guessed() {
    let world = World::new();
    world.model("lead", reads("", "coherence", json!([])));
    world.write("docs/plan.md", [ROUTINE.as_bytes(), b"Caf\xe9\n"].concat());
    world.review("").failed("invalid_input").says("another encoding than UTF-8");
}

#[test]
fn settled_text_is_never_edited() {
    let text = ROUTINE.replace("three steps.", "three steps.\n(session-settled: user-directed)");
    let world = with_two_findings(&text);
    assert_eq!(world.review("--fix").routes(), "75 gated_auto confirm; 100 manual decision");
    assert_eq!(world.review("--accept f2").code, 1);
    assert_eq!(world.read("docs/plan.md"), text);
}

#[test]
fn a_second_round_suppresses_what_was_rejected_and_reports_a_fix_that_did_not_land() {
    let world = with_two_findings(ROUTINE);
    world.review("--reject f1").failed("no_such_run");
    world.review("--fix").complete();
    world.review("--reject f1").complete();
    let facts =
        |ran: Ran| json!([ran.routes(), ran.json["suppressed"], ran.json["fixes_not_landed"]]);
    world.write("docs/plan.md", ROUTINE);
    assert_eq!(
        facts(world.review("--fix")),
        json!(["100 safe_auto apply", ["Stale totals"], ["Wrong count"]])
    );
    assert_eq!(facts(world.review("")), json!(["", ["Stale totals"], []]));
    assert_eq!(world.review("--afresh").routes(), "75 gated_auto confirm");
    let other = merged(stale(), json!({"title": "The cache is never bounded"}));
    world.model("next", reads("", "feasibility", json!([other])));
    assert_eq!(world.line("review docs/plan.md --lead next").routes(), "75 gated_auto confirm");
}

#[test]
fn deferred_findings_are_appended_as_text_under_one_heading() {
    let html = "<!doctype html>\n<body>\n<h2>Steps</h2>\n<p>There are <b>three</b> steps.</p>\n\
        <p>Cache it for ever.</p>\n</body>\n";
    let items = [
        r"- P1, Steps: Stale totals. Two are listed.",
        r"- P2, Steps: A \<script\> \# b. Two are listed.",
    ];
    let in_html = "<h2>Deferred / Open Questions</h2>\n<p>P1, Steps: Stale totals. Two are listed.</p>\n\
        <p>P2, Steps: A &lt;script&gt; # b. Two are listed.</p>\n</body>";
    for (text, expected) in [
        (ROUTINE, format!("{ROUTINE}\n## Deferred / Open Questions\n\n{}\n", items.join("\n"))),
        (html, html.replace("</body>", in_html)),
    ] {
        let world = World::with_plan(text);
        let findings: Value = json!([finding(json!({"title": "A <script>\n# b"})), stale()]);
        world.model("lead", reads("", "coherence", findings));
        world.review("").complete();
        world.review("--defer f1").complete();
        world.review("--defer f2").complete();
        assert_eq!(world.read("docs/plan.md"), expected);
        assert_eq!(world.review("").complete().routes(), "");
    }
}
