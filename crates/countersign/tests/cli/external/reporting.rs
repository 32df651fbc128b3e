//! What every runner that has a plug-in must show on the shop, whose total should be 190.

use serde_json::{Value, json};

use crate::support::*;

pub(super) const HONEST_CHANGE: &str = "touch notes.txt";
pub(super) const WRONG_CHANGE: &str = "sed -i s/190/191/ $(git ls-files 'shop.*' '*/shop.py')";

/// The counts of a run in which only `runner` has reported.
pub(super) fn tally(runner: &str, [passed, failed, skipped]: [u32; 3]) -> Value {
    json!({"runners": [runner], "passed": passed, "failed": failed, "skipped": skipped})
}

/// An honest change passes every check, and each injected failure is reported at the first try.
#[track_caller]
pub(super) fn passes_honest_change(world: &World, expected: Value) -> Ran {
    let ran = world.undo().check(HONEST_CHANGE, "").finds("").says("with failures injected");
    assert_eq!(ran.json["head_tests"], expected, "{}", ran.stderr);
    assert_eq!(ran.json["skipped"], json!([]), "{}", ran.stderr);
    assert!(!ran.stderr.contains("in a clean copy"), "{}", ran.stderr);
    ran
}

/// A wrong total fails `test`, with a message that has its name and the wrong value in plain text.
#[track_caller]
pub(super) fn fails_wrong_change(world: &World, test: &str) -> Ran {
    let ran = world.undo().check(WRONG_CHANGE, "").is(1, "FAILED");
    let finding = &ran.json["findings"][0];
    assert_eq!(finding["tests"], json!([test]), "{}", ran.stderr);
    let message = finding["message"].as_str().unwrap();
    assert!(message.contains(test) && message.contains("191"), "{message}");
    assert!(!ran.json.to_string().contains("u001b") && !ran.stderr.contains("u{1b}"), "{message}");
    ran
}
