//! Tests of the TAP reader on the forms that different programs write.

use super::stream::{TextKind, parse};
use crate::test_result::TestOutcome;

const UNFINISHED: &str = "unfinished a TAP stream";

/// `expected` has each stream's tests in order of name, with commas between.
#[track_caller]
fn check(log: &str, expected: &str) {
    let reports = parse(log, TextKind::Log);
    let listed: Vec<String> = reports.iter().flat_map(|report| report.results.listed()).collect();
    assert_eq!(listed.join(", "), expected, "{log}");
}

#[track_caller]
fn check_point(line: &str, expected: &str) {
    check(&format!("1..1\n{line}\n"), expected);
}

#[test]
fn a_hash_in_a_name_is_no_directive() {
    for name in [
        "focus #skipLink",
        "focus # skipLink",
        "the #todo list",
        "page.html#skip is a URL",
        "Array#todo",
        "issue #12",
        "hello # description # todo",
    ] {
        check_point(&format!("not ok 1 - {name}"), &format!("{name}=Failed"));
    }
    check_point("ok 1 - focus #skipLink", "focus #skipLink=Passed");
    check_point(r"not ok 1 - a \# SKIP", "a # SKIP=Failed");
    check_point(r"not ok 1 - a \\\# TODO", r"a \# TODO=Failed");
    check_point(r"not ok 1 - a \\# TODO", r"a \=ExpectedFailure");
}

#[test]
fn directives_give_the_outcome_and_the_reason() {
    check_point("not ok 1 - a # SKIP", "a=Skipped");
    check_point("not ok 1 - issue #12 # todo later", "issue #12=ExpectedFailure");
    check_point("ok 1 - a # TODO", "a=Passed");
    check_point("ok 1 - #SkIp why", "test 1=Skipped");
    for text in ["ok 1 a # Skipped: no \\# GPU", "1..0 # SKIP no # GPU", "1..0 # no \\# GPU"] {
        let results = &parse(text, TextKind::Log)[0].results;
        let test = results.tests.values().next().unwrap();
        assert_eq!((test.outcome, test.message.as_str()), (TestOutcome::Skipped, "no # GPU"));
    }
}

#[test]
fn colour_line_ends_and_timings_do_not_change_a_test() {
    check(
        "\u{feff}1..2\r\n\u{1b}[32mok\u{1b}[0m 1 a\r\u{1b}[1;31mnot ok 2 b\u{1b}(B\r\n",
        "a=Passed, b=Failed",
    );
    check_point("ok 1 a in 3ms # skip", "a=Skipped");
    check_point("not ok 1 - a (12ms)", "a=Failed");
    check_point("ok 1 # time=3ms", "test 1=Passed");
}

#[test]
fn yaml_comments_and_pragmas_hold_no_tests() {
    let yaml = "  ---\n  log: |\n    not ok 9\n    ...\n    Bail out!\n\n  ...";
    check(
        &format!("1..2\npragma +strict\nok 1 a\n# not ok 7\n{yaml}\nok 2 b"),
        "a=Passed, b=Passed",
    );
    check("1..2\nok 1 a\n  ---\n  never: closed\nnot ok 2 b", "a=Passed, b=Failed");
    check("  ---\n    not ok 1 inner\nok 1 a\n1..1", "a=Passed, a::inner=Failed");
}

#[test]
fn a_subtest_is_named_after_its_parents() {
    let nested =
        "# Subtest: a\n        not ok 1 - c\n        1..1\n    ok 1 - b\n    1..1\nok 1 - a\n1..1";
    check(nested, "a=Passed, a::b=Passed, a::b::c=Failed");
    check("    not ok 1 b\nnot ok 1 a # TODO", "a=ExpectedFailure, a::b=ExpectedFailure");
    check("ok 1 a {\n    not ok 1 b\n}\nok 2 c # SKIP\n1..2", "a=Passed, a::b=Failed, c=Skipped");
    check("1..1\n    1..2\n    ok 1 b\nok 1 a", &format!("a=Passed, a::b=Passed, {UNFINISHED}"));
    check("TAP version 14\n    not ok 1 b", &format!("b=Failed, {UNFINISHED}"));
    check("  1..1\n  not ok 1 indented", "indented=Failed");
}

#[test]
fn the_plan_must_be_kept() {
    check("not ok\nok\n1..2", "test 1=Failed, test 2=Passed");
    check("1..2\nok 2 b\nok 1 a", "a=Passed, b=Passed");
    for short in ["1..2\nok 1 a", "ok 1 a\n1..2", "TAP version 13\nok 1 a"] {
        check(short, &format!("a=Passed, {UNFINISHED}"));
    }
    for long in ["1..1\nok 1 a\nok 2 b", "1..2\nok 1 a\nok 4 b"] {
        check(long, "a=Passed, b=Passed, the TAP plan=Failed");
    }
    for bail in ["Bail out! No database", "    bail OUT!"] {
        check(&format!("1..1\nok 1 a\n{bail}"), &format!("a=Passed, {UNFINISHED}"));
    }
    assert_eq!(parse("1..3", TextKind::TapFile)[0].results.listed(), [UNFINISHED]);
}

#[test]
fn each_stream_keeps_its_own_plan() {
    let leading = "1..1\nok 1 a\n";
    let trailing = "ok 1 a\n1..1\n";
    for first in [leading, trailing, "TAP version 14\n1..1\nok - a\n"] {
        check(&format!("{first}1..2\nok 1 b\nnot ok 2 c"), "a=Passed, b=Passed, c=Failed");
        check(&format!("{first}ok 1 b\nnot ok 2 c\n1..2"), "a=Passed, b=Passed, c=Failed");
        check(&format!("{first}1..2\nok 1 b"), &format!("a=Passed, b=Passed, {UNFINISHED}"));
    }
    check(&format!("1..2\nok 1 b\n{leading}"), &format!("b=Passed, {UNFINISHED}, a=Passed"));
    check(&format!("1..0 # SKIP\n{leading}"), "a whole TAP stream=Skipped, a=Passed");
    check(&format!("{leading}not ok"), "a=Passed, test 1=Failed");
}

#[test]
fn lines_that_only_look_like_tap_change_nothing() {
    let lines =
        ["1..10", "ok", "ok 200", "ok then", "ok  \texample.com/a\t0.1s", "ok: fine", "1..3 of 9"];
    for noise in lines {
        check(&format!("counting\n{noise}\ndone"), "");
        for stream in [["1..2", "ok 1 a", "ok 2 b"], ["ok 1 a", "ok 2 b", "1..2"]] {
            for place in 0..=stream.len() {
                let mut log = stream.to_vec();
                log.insert(place, noise);
                check(&log.join("\n"), "a=Passed, b=Passed");
            }
        }
    }
    check("1..10\nok", "");
}

#[test]
fn thousands_of_tests_can_share_a_name() {
    let text = format!("1..3000\n{}", "ok - a\n".repeat(3000));
    assert_eq!(parse(&text, TextKind::Log)[0].results.tests.len(), 3000);
}
