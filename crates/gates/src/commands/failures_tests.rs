//! Tests of how the test command's run on the candidate is judged against the base's.

use super::*;
use crate::test_support::suite;

/// `known` is `None` in a check, which then knows the failure `old`.
fn judge(known: Option<&str>, base: &str, head: &str, command: &str) -> (String, String) {
    let base_failures =
        if known.is_some() { BaseFailures::MustBeFixed } else { BaseFailures::AreFlagged };
    let known = Vec::from_iter(known.unwrap_or("old").split_whitespace().map(String::from));
    let base = suite(base);
    let head = suite(head);
    let allowed = AllowedFailures { base: &base, known: &known, base_failures };
    let unaccepted = allowed.untested(&head).into_iter();
    let each = allowed
        .judge_tests(&head)
        .into_iter()
        .map(|found| (found.level, found.rule, found.message));
    let each = each.chain(unaccepted.map(|id| (Level::Flag, Rule::Untested, id.to_string())));
    let whole = allowed.judge_command(&head, command, "failed").into_iter();
    let all = each.chain(whole.map(|found| (found.level, found.rule, found.message)));
    let (kinds, messages): (Vec<_>, Vec<_>) =
        all.map(|(level, rule, message)| (format!("{level:?}:{rule:?}"), message)).unzip();
    (kinds.join(" "), messages.join("\n"))
}

/// Each row is the base, the candidate and what is found, in a run and then in a check.
fn check(command: &str, rows: &[[&str; 4]]) {
    for [base, head, in_run, in_check] in rows {
        let found = [Some("old"), None].map(|known| judge(known, base, head, command).0);
        assert_eq!(found, [*in_run, *in_check], "from `{base}` to `{head}`");
    }
}

const FAILED: &str = "Fail:TestFailed";
const OLD: &str = "Note:AlreadyFailing";

#[test]
fn only_what_fails_on_the_base_is_excused_and_only_if_it_is_known() {
    check(
        "test",
        &[
            ["tap a=fail", "tap exit-0 a=ok", "", ""],
            ["tap a=fail", "tap a=fail", FAILED, "Flag:Untested"],
            ["tap old=fail", "tap old=fail", OLD, OLD],
            ["tap exit-0 old=ok", "tap old=fail", FAILED, FAILED],
            ["tap exit-0", "tap a=fail", FAILED, FAILED],
            ["tap a=flaky", "tap a=fail", "Flag:FlakyTest", "Flag:FlakyTest"],
            ["tap a=ok", "tap exit-0 a=flaky", "Flag:FlakyTest", "Flag:FlakyTest"],
            ["tap a=flaky", "tap exit-0 a=flaky", "Note:FlakyTest", "Note:FlakyTest"],
        ],
    );
}

#[test]
fn a_command_that_fails_hides_a_failure_or_tests_nothing_is_no_pass() {
    let crashed = "Fail:CommandFailed";
    let untested = "Fail:NoTests";
    let cut = "Fail:ReportIncomplete";
    let (hidden, hidden_before) =
        (&*format!("{OLD} Fail:FailureHidden"), &*format!("{OLD} Note:FailureHidden"));
    check(
        "test",
        &[
            ["exit-0", "crash", crashed, crashed],
            ["crash", "crash", crashed, "Flag:CommandFailed"],
            ["crash", "timeout", crashed, crashed],
            ["tap exit-0 a=ok", "tap crash cut-short", crashed, crashed],
            ["tap old=fail", "tap exit-0 old=fail", hidden, hidden],
            ["tap exit-0 old=fail", "tap exit-0 old=fail", hidden_before, hidden_before],
            ["tap exit-0 a=ok", "tap exit-0 a=ok cut-short", cut, cut],
            [
                "tap cut-short",
                "tap exit-0 a=ok cut-short",
                "Flag:ReportIncomplete",
                "Flag:ReportIncomplete",
            ],
            ["exit-0", "exit-0", "", ""],
            ["exit-0 unreadable", "exit-0 unreadable", "Flag:Untested", "Flag:Untested"],
            ["tap exit-0 a=ok", "exit-0", untested, untested],
            ["tap exit-0 a=ok", "tap exit-0 a=skip =ok", untested, untested],
            ["tap exit-0", "tap exit-0", untested, "Flag:NoTests"],
            ["tap exit-0 a=ok", "tap =fail", FAILED, FAILED],
        ],
    );
}

#[test]
fn an_old_failure_may_have_stopped_a_chain_that_cannot_be_told_to_keep_going() {
    let stopped = &*format!("{OLD} Flag:CommandFailed");
    check(
        "test && more",
        &[
            ["tap old=fail", "tap old=fail", stopped, stopped],
            ["pytest old=fail", "pytest old=fail", OLD, OLD],
            ["tap a=ok", "tap a=fail", FAILED, FAILED],
            ["tap a=ok", "tap exit-0 a=ok", "", ""],
        ],
    );
}

#[test]
fn a_failure_differs_unless_both_sides_give_the_same_reason() {
    for (base, head, expected) in [
        ("a=fail:x", "a=fail:x", false),
        ("a=fail:x", "a=fail:y", true),
        ("a=fail", "a=fail", true),
        ("a=ok", "a=fail:y", false),
    ] {
        let allowed = AllowedFailures {
            base: &suite(base),
            known: &[],
            base_failures: BaseFailures::AreFlagged,
        };
        assert_eq!(allowed.failure_differs(&suite(head)), expected, "from `{base}` to `{head}`");
    }
}

#[test]
fn each_finding_says_how_it_was_on_the_base() {
    for (base, head, words) in [
        ("a=fail", "a=fail:why", "`test_a.py::a` still fails: why"),
        ("a=ok", "a=fail", "passed on the base, and fails"),
        ("a=ok", "tap exit-0", "reports no test"),
        ("a=ok", "tap exit-0 a=skip", "skips all of its 1"),
        ("=fail", "tap =fail", "cannot load its tests"),
    ] {
        let (_, said) =
            judge(Some(if base == "=fail" { "test_a.py" } else { "" }), base, head, "test");
        assert!(said.contains(words), "{said}");
    }
}
