//! The debug log that `COUNTERSIGN_LOG` turns on.

use serde_json::json;

use crate::support::*;

const KEY: &str = "3f1c9a7e5b2d48c6a0e1f4d7b9c2a5e8d6f0b3a1c4e7d9f2b5a8c0e3d6f9a1b4";
const TOKEN: &str = "a-made-up-vendor-token";

fn logging_world(setting: &str) -> World {
    let mut world = World::new();
    world.set("COUNTERSIGN_LOG", setting);
    world
}

fn log_lines(ran: &Ran) -> Vec<&str> {
    let is_logged = |line: &&str| line.contains(" DEBUG ") || line.contains(" TRACE ");
    ran.stderr.lines().filter(is_logged).collect()
}

#[test]
fn the_fullest_log_of_a_run_holds_no_key_token_prompt_or_reply() {
    let mut world = logging_world("trace");
    world.set("CMS_SUPERVISION_KEY", KEY);
    world.set("VENDOR_API_KEY", TOKEN);
    let work = format!("{FIX}; echo words-of-the-worker >&2");
    world.model_with("w", json!({}), json!({"env": ["VENDOR_API_KEY"]}), works(&work));
    world.model("s", approves);
    let ran = world.run(json!({"objective": "Fix the total, and words-of-the-prompt"})).passed();

    let log = log_lines(&ran).join("\n");
    assert!(log.contains("countersign_sandbox"), "{}", ran.stderr);
    for secret in [KEY, TOKEN] {
        assert!(!ran.stderr.contains(secret), "{}", ran.stderr);
    }
    // The writer's marks would show that a statement had held a secret.
    for text in ["words-of-the-prompt", "words-of-the-worker", "key removed", "credential removed"]
    {
        assert!(!log.contains(text), "{text} is in:\n{log}");
    }
}

#[test]
fn a_secret_that_reaches_the_log_is_removed() {
    let mut world = logging_world("debug");
    world.set("CMS_SUPERVISION_KEY", KEY);
    world.set("VENDOR_API_KEY", TOKEN);
    // The log names the registry's file if there is none.
    let home = world.path(&format!("{TOKEN}-{KEY}"));
    world.set("COUNTERSIGN_HOME", home.to_str().unwrap());
    let ran = world.line("team inventory");
    let log = log_lines(&ran).join("\n");
    assert!(log.contains("[credential removed]-[key removed]/registry.toml"), "{log}");
    assert!(!log.contains(KEY) && !log.contains(TOKEN), "{log}");
}

#[test]
fn the_log_is_off_unless_it_is_asked_for() {
    assert_eq!(log_lines(&World::new().line("list")), [""; 0]);
    assert_eq!(log_lines(&logging_world("countersign_batch=debug").line("list")), [""; 0]);
    assert!(!log_lines(&logging_world("debug").line("list")).is_empty());
}

#[test]
fn a_bad_setting_is_an_error_but_does_not_turn_the_hook_off() {
    let world = logging_world("dbug");
    world.line("list").failed("usage").says("COUNTERSIGN_LOG has `dbug`");

    world.sh(FIX);
    world.commit();
    world.sh(BREAK);
    let call = json!({"session_id": "s", "cwd": world.project, "hook_event_name": "Stop"});
    let input =
        std::fs::File::open(world.write(world.path("call.json"), call.to_string())).unwrap();
    let ran = Ran::of(world.start(&["hook", "run"]).stdin(input)).says("COUNTERSIGN_LOG has");
    assert_eq!((ran.code, ran.text("decision")), (0, "block"));
}

#[test]
fn the_log_says_why_a_report_was_not_read() {
    let world = logging_world("countersign_runners=debug");
    let broken = "<testsuite><testcase name='a'/><testcase name='b'><b></testcase></testsuite>";
    world.write("check.sh", format!("echo half > report.junit; echo \"{broken}\" > broken.xml"));
    world.commit();
    let ran = world.check(FIX, "");
    let log = log_lines(&ran).join("\n");
    assert!(
        log.contains("report.junit") && log.contains("it is neither JUnit XML nor TAP"),
        "{log}"
    );
    assert!(log.contains("broken.xml") && log.contains("its XML is broken"), "{log}");
}
