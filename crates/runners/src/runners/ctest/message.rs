//! Finds why a test program has failed, in an output that is mostly about its functions that passed.

use std::sync::LazyLock;

use countersign_core::text::shorten;
use regex::Regex;

use super::logs::LoggedTest;
use crate::formats::text::{regex, without_colour};
use crate::test_result::MAX_MESSAGE_BYTES;

/// So many lines of the output are quoted.
const MAX_LINES: usize = 8;

/// The first line of a failure in Unity, GoogleTest, Catch2, doctest, `assert` or a sanitizer.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r":FAIL\b|: (Failure|FAILED|(FATAL )?ERROR)\b|Assertion .*failed|^terminate called|ERROR: \w+Sanitizer",
    )
});
/// A line that is about another test, or that only separates.
static OTHER_MATTER: LazyLock<Regex> =
    LazyLock::new(|| regex(r":(PASS|IGNORE)\b|^\[[ A-Z=-]{10}\]|^[=~.-]{10}"));

/// The first line of `output` that tells of a failure.
pub(super) fn first_failure(output: &str) -> Option<&str> {
    output.lines().find(|line| FAILURE.is_match(&without_colour(line)))
}

/// The cause of a test's failure, on one line. `log` is what the whole command has printed.
pub(super) fn failure_message(test: &LoggedTest, log: &str) -> String {
    let output = without_colour(test.output);
    let lines: Vec<&str> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let mut parts = Vec::new();
    if let Some(start) = lines.iter().position(|line| FAILURE.is_match(line)) {
        let own = lines[start..].iter().take_while(|line| !OTHER_MATTER.is_match(line));
        parts.extend(own.take(MAX_LINES).copied());
    }
    if parts.is_empty() {
        parts.extend(printed_status(test.name, log));
        parts.extend(test.verdict.lines().skip(1));
        parts.extend(&lines[lines.len().saturating_sub(MAX_LINES / 2)..]);
    }
    shorten(&parts.join(" "), MAX_MESSAGE_BYTES)
}

/// What CTest has printed for a test that did not simply fail, such as `Timeout`. Its logs lack that.
fn printed_status<'a>(name: &str, log: &'a str) -> Option<&'a str> {
    static STATUS: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"Test +#[0-9]+: (.*?) \.*(?:\*\*\*)?(Timeout|Not Run|Exception: [A-Za-z]+|Subprocess \w+)",
        )
    });
    let mut statuses = STATUS.captures_iter(log).map(|found| found.extract().1);
    statuses.find(|[test, _]| *test == name).map(|[_, status]| status)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(output: &str, log: &str) -> String {
        failure_message(&LoggedTest { name: "cart", output, ..LoggedTest::default() }, log)
    }

    #[test]
    fn the_failure_is_quoted_without_the_tests_that_pass() {
        for (output, expected) in [
            (
                "a.c:9:should_fail:PASS\na.c:4:adds:\x1b[41mFAIL\x1b[00m: Expected 5 Was 6\na.c:11:b:PASS\n",
                "a.c:4:adds:FAIL: Expected 5 Was 6",
            ),
            (
                "[ RUN      ] A.b\na.cc:3: Failure\nValue of: f()\n  Actual: false\n[  FAILED  ] A.b (0 ms)\n",
                "a.cc:3: Failure Value of: f() Actual: false",
            ),
            (
                "a.cc:3: FAILED:\n  REQUIRE( f() == 2 )\nwith expansion:\n  1 == 2\n\n============\n",
                "a.cc:3: FAILED: REQUIRE( f() == 2 ) with expansion: 1 == 2",
            ),
            (
                "started\na: a.c:5: main: Assertion `f()' failed.\n",
                "a: a.c:5: main: Assertion `f()' failed.",
            ),
        ] {
            assert_eq!(check(output, ""), expected);
        }
    }

    #[test]
    fn a_crash_is_named_as_ctest_prints_it() {
        let log = "1/2 Test #1: shop .....***Timeout   0.20 sec\n\
            2/2 Test #2: cart .....***Exception: SegFault  0.00 sec";
        assert_eq!(check("started\n", log), "Exception: SegFault started");
    }
}
