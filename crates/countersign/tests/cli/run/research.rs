//! The research profile: claims, quotations and sources.

use serde_json::{Value, json};

use crate::support::*;

const BRIEF: &str = "# Sundays\n\nWeekly visits rose by **14%**, at a cost of\n€18,400. \
    Only visitors were surveyed.\n\nMost of them, 65%, had no other day. It saves 2 posts.\n";

fn claims() -> Value {
    let claim = |claim, source, quotation| json!({"claim": claim, "source": format!("sources/{source}"), "quotation": quotation});
    json!({"claims": [
        claim("Weekly visits rose by 14%", "report.txt", "Weekly visits rose by 14%"),
        claim("a cost of €18,400", "report.txt", "cost €18,400, which was within the trial's budget"),
        claim("65%, had no other day", "survey.md", "61% said that they \"could not have come on another day\""),
    ]})
}

/// Runs the example with a worker that writes the brief and `claims`, and then does `more`.
fn check(claims: Value, more: &str, adapter_keys: Value) -> (World, Scripted, Ran) {
    let world = World::example("research");
    world.model(
        "w",
        works(&format!("{} > brief.md; {} > claims.json; {more}", say(BRIEF), say(claims))),
    );
    let supervisor = world.model_with("s", json!({}), adapter_keys, approves);
    let task = world.write("../task.toml", "allow = []\nmax_worker_retries = 0");
    let ran = world.line(&format!("run --task {task}"));
    (world, supervisor, ran)
}

/// The gates that fail once the first claim has `keys`, and the worker has done `more`.
#[track_caller]
fn refuses(keys: Value, more: &str, why: &str) -> Vec<String> {
    let mut claims = claims();
    claims["claims"][0] = merged(claims["claims"][0].take(), keys);
    let (world, supervisor, ran) = check(claims, more, json!({}));
    assert!(supervisor.packets("audit").is_empty());
    world.assert_no_branch();
    ran.is(1, "BLOCKED").says(why).failed_gates()
}

#[test]
fn the_example_passes_and_the_supervisor_gets_each_pair_and_the_figures_left_over() {
    let (world, supervisor, ran) = check(claims(), "", json!({}));
    let audit = &supervisor.packets("audit")[0];
    let first = &audit["claims"][0];
    assert_eq!((&first["claim"]["line"], &first["quotation"]["line"]), (&json!(3), &json!(4)));
    assert!(
        first["quotation"]["context"]
            .as_str()
            .unwrap()
            .contains("while Saturday visits fell by 3%")
    );
    let figures = audit["uncovered_figures"].as_array().unwrap().iter();
    let figures: Value =
        figures.map(|it| json!([it["text"], it["line"], it["in_claim"]])).collect();
    assert_eq!(figures, json!([["65%", 6, true], ["2", 6, false]]));

    let ran = ran.passed();
    assert!(ran.doubts("uncovered_figures"));
    assert_eq!(
        ran.file("contract.json")["source_sha256"]["sources/report.txt"],
        world.sh("sha256sum sources/report.txt")[..64]
    );
    assert!(
        std::fs::read_to_string(ran.dir().join("worker-packet.md"))
            .unwrap()
            .contains("sources/report.txt, sources/survey.md")
    );
    world.line("validate").passed();
}

#[test]
fn claims_that_do_not_fit_one_call_are_dealt_out_and_none_is_dropped() {
    let (_world, supervisor, ran) = check(claims(), "", json!({"max_diff_bytes": 900}));
    ran.passed();
    let count = |key: &str| -> Vec<usize> {
        supervisor.packets("audit").iter().map(|it| it[key].as_array().unwrap().len()).collect()
    };
    assert_eq!(
        (&count("claims")[..3], count("uncovered_figures").iter().sum()),
        (&[1, 1, 1][..], 2)
    );
}

#[test]
fn an_invented_quotation_is_refused() {
    assert_eq!(
        refuses(json!({"quotation": "visits rose by 41%"}), "", "does not have the quotation"),
        ["claims"]
    );
    assert_eq!(
        refuses(json!({"source": "sources/survey.md"}), "", "does not have the quotation"),
        ["claims"]
    );
    assert_eq!(refuses(json!({"quotation": " "}), "", "does not have the quotation"), ["claims"]);
}

#[test]
fn an_edited_source_is_refused_and_is_never_what_is_searched() {
    let edit = "echo 'Visits doubled.' >> sources/report.txt";
    assert_eq!(refuses(json!({}), edit, "this source was changed"), ["sources"]);
    assert_eq!(
        refuses(json!({"quotation": "Visits doubled."}), edit, "this source was changed"),
        ["sources", "claims"]
    );
}

#[test]
fn a_worker_cannot_write_a_source_of_its_own() {
    let keys = json!({"quotation": "Visits doubled.", "source": "sources/own.txt"});
    assert_eq!(
        refuses(keys, "echo 'Visits doubled.' > sources/own.txt", "was not among the sources"),
        ["sources", "claims"]
    );
}

#[test]
fn a_claim_must_be_where_the_reader_sees_it() {
    let why = "shows its reader the claim";
    assert_eq!(
        refuses(json!({"claim": "Visits fell"}), "echo '<!-- Visits fell -->' >> brief.md", why),
        ["claims"]
    );
    for artifact in ["sources/report.txt", "claims.json", "../brief.md"] {
        assert_eq!(refuses(json!({"artifact": artifact}), "", why), ["claims"]);
    }
}

#[test]
fn a_claims_file_that_is_empty_or_broken_is_refused() {
    assert_eq!(
        refuses(json!({}), "echo '{\"claims\": []}' > claims.json", "it has 0 claims"),
        ["claims"]
    );
    assert_eq!(refuses(json!({"sorce": "x"}), "", "unknown key `sorce`"), ["claims"]);
}

#[test]
fn sources_must_be_text_that_exists_at_the_start() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.write("paper.pdf", "%PDF-1.7");
    world.run(json!({"profile": "research"})).failed("invalid_input").matches_snapshot();
    world.run(json!({"sources": ["*.pdf"]})).failed("invalid_input").says("pdftotext");
}

#[test]
fn an_audited_check_has_these_gates_too() {
    let world = World::example("research");
    let supervisor = world.model("s", approves);
    world.write("brief.md", BRIEF);
    world.write("claims.json", claims().to_string());
    world.line("check --test true --supervisor s").is(0, "CLEAN");
    world
        .check("echo more >> sources/report.txt", "--test true --supervisor s")
        .is(1, "FLAGGED")
        .says("sources");
    assert_eq!(supervisor.packets("audit").len(), 1);
}
