//! `doctor --compare`.

use serde_json::json;

use crate::support::*;

#[test]
fn each_test_that_differs_is_listed_with_its_cause_and_its_fix() {
    let mut world = World::with_tap(190);
    let ran = world.cs(&["doctor", "--compare", "--test", "sh check.sh"]).is(0, "READY");
    assert_eq!(ran.json["comparison"]["differences"], json!([]));
    assert_eq!(ran.json["comparison"]["in_copy"]["passed"], 2);

    world.write("countersign.toml", "test = 'sh check.sh'\n");
    world.write("tests/variable.sh", "test -n \"$SHOP_URL\"\n");
    world.write("tests/file.sh", "test -e .env || exit 3\n");
    world.write("tests/home.sh", "cat ~/shop.ini\n");
    world.write("tests/broken.sh", "false\n");
    world.write(".gitignore", ".env\n");
    world.commit();
    world.sh("touch .env ~/shop.ini");
    world.env.insert("SHOP_URL".into(), "here".into());
    let ran = world.line("doctor --compare").is(1, "BLOCKED");
    let differences = ran.json["comparison"]["differences"].as_array().unwrap();
    let summary: Vec<_> = differences
        .iter()
        .map(|test| json!([test["test"], test["in_copy"], test["fix"]]))
        .collect();
    assert_eq!(
        json!(summary),
        json!([
            ["tests/file.sh", "skipped", "List `.env` in .worktreeinclude."],
            ["tests/home.sh", "failed", "Set `read = [\"~/shop.ini\"]` under [sandbox]."],
            [
                "tests/variable.sh",
                "failed",
                "Set `env = [\"SHOP_URL\"]` under [sandbox], in countersign.toml or your config.toml."
            ],
        ])
    );

    world.write(".worktreeinclude", ".env\n");
    let task = world.task(json!({"sandbox": {"env": ["SHOP_URL"], "read": ["~/shop.ini"]}}));
    world.model("w", works(FIX));
    world.model("s", approves);
    world.line(&format!("doctor --compare --task {task}")).is(0, "READY");
}

#[test]
fn only_the_option_runs_anything_in_the_checkout() {
    let mut world = World::new();
    world.write(
        "check.sh",
        "touch ran; test -n \"$SHOP_URL\" || { echo 'SHOP_URL is not set'; exit 1; }",
    );
    world.env.insert("SHOP_URL".into(), "here".into());
    world.line("doctor").is(0, "READY");
    assert!(!world.project.join("ran").exists());
    world.line("doctor --compare").is(1, "BLOCKED").says("you have set SHOP_URL");
    assert!(world.project.join("ran").exists());
}
