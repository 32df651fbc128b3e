//! Finds the assertion or the exception in a failed test's message, which may also hold a
//! traceback, quoted source code, headings and whatever the test has logged.

use std::sync::LazyLock;

use regex::Regex;

use crate::formats::text::{regex, without_colour};

/// An assertion's expected and actual values often follow it, on lines of their own.
const MAX_LINES: usize = 5;
const PYTHON_TRACEBACK: &str = "Traceback (most recent call last):";
/// pytest puts this before the lines of a traceback that describe the exception.
const PYTEST_MARK: &str = "E  ";

/// A line that says where something has happened, and not what.
static CONTEXT: LazyLock<Regex> = LazyLock::new(|| {
    let stack_frame = r"at .*(?::[0-9]+|\)$|<anonymous>)";
    let quoted_code = r">? *[0-9]+ +\||\|[ ^~]*$|[\^~]+$";
    let heading = r"● Test suite failed to run$|Error Trace:|Require stack:";
    regex(&format!("^(?:{stack_frame}|{quoted_code}|{heading})"))
});

/// A line that begins the report of an assertion, an exception or a panic.
static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^assert |^(?:[\w.:\\]*(?:Error|Exception)(?: \[\w+\])?|panic)(?::\s|:$|$)")
});

/// Go prints a failure just as it does what a test logs on the way there.
static GO_LOG_ENTRY: LazyLock<Regex> = LazyLock::new(|| regex(r"^\S+\.go:[0-9]+: "));

/// The line with which AVA, Jest or Node.js begins a diff of two values.
static DIFF_HEADING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^(?:Difference \(- actual|- Expected\b|\+ actual - expected)"));

/// The cause of a failure, as one line. It is empty if the message is.
pub(crate) fn failure_cause(message: &str) -> String {
    let message = without_colour(message);
    let lines: Vec<&str> = message.lines().collect();
    let cause = pytest_exception(&lines).or_else(|| python_exception(&lines));
    let mut cause = cause.unwrap_or_else(|| first_exception(&lines));
    cause.retain(|line| !line.is_empty() && !CONTEXT.is_match(line));
    // What both values have in common would leave no room for the difference.
    if let Some(heading) = cause.iter().position(|line| DIFF_HEADING.is_match(line)) {
        let diff = cause.split_off(heading + 1);
        cause.extend(diff.into_iter().filter(|line| line.starts_with(['-', '+'])));
    }
    cause.truncate(MAX_LINES);
    cause.join(" ")
}

/// The last block of marked lines. Earlier ones are the exceptions that led to it.
fn pytest_exception<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let last = lines.iter().rposition(|line| line.starts_with(PYTEST_MARK))?;
    let is_marked = |line: &str| line.starts_with(PYTEST_MARK) || line.trim_end() == "E";
    let first = lines[..last].iter().rposition(|line| !is_marked(line)).map_or(0, |at| at + 1);
    let block: Vec<&str> = lines[first..=last].iter().map(|line| &line[1..]).collect();
    Some(first_exception(&block))
}

/// What follows the indented frames of the last traceback.
fn python_exception<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let heading = lines.iter().rposition(|line| line.ends_with(PYTHON_TRACEBACK))?;
    let after_frames = lines[heading + 1..].iter().skip_while(|line| line.starts_with(' '));
    let exception: Vec<&str> = after_frames.map(|line| line.trim()).collect();
    if exception.is_empty() { None } else { Some(exception) }
}

/// The lines from the first exception on. If they name none, those from Go's last entry, or all.
fn first_exception<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let exception = lines.iter().position(|line| EXCEPTION.is_match(line.trim()));
    let last_entry = || lines.iter().rposition(|line| GO_LOG_ENTRY.is_match(line));
    lines[exception.or_else(last_entry).unwrap_or(0)..].iter().map(|line| line.trim()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_the_assertion_or_the_exception() {
        for (message, cause) in [
            ("", ""),
            ("assert 1 == 2\n +  where 1 = f()", "assert 1 == 2 +  where 1 = f()"),
            ("at least one item is needed", "at least one item is needed"),
            // pytest, with colours, on a module that raises one exception while it handles another.
            (
                "a.py:2: in <module>\nE   KeyError: 1\n\nDuring handling\na.py:4: in <module>\n\
                 \x1b[1m\x1b[31mE   AssertionError: totals\x1b[0m\nE   assert 1 == 2",
                "AssertionError: totals assert 1 == 2",
            ),
            (
                "E     File \"a.py\", line 1\nE       def (\nE           ^\nE   SyntaxError: invalid",
                "SyntaxError: invalid",
            ),
            // unittest, on a module that it cannot import.
            (
                "ImportError: Failed to import test module: a\nTraceback (most recent call last):\n  \
                 File \"a.py\", line 1\n    raise Missing('no ValueError')\nshop.Missing: no prices\n",
                "shop.Missing: no prices",
            ),
            // Jest.
            (
                "Error: \x1b[2mexpect(\x1b[22mreceived).toBe(expected)\n\nExpected: 2\nReceived: 1\n    \
                 at Object.toBe (a.js:1:2)\n    at new Promise (<anonymous>)",
                "Error: expect(received).toBe(expected) Expected: 2 Received: 1",
            ),
            (
                "  ● Test suite failed to run\n\n    Cannot find module './b' from 'a.js'\n\n    \
                 > 1 | require('./b');\n        | ^\n      2 | throw new Error('x');\n",
                "Cannot find module './b' from 'a.js'",
            ),
            // AVA, on two objects.
            (
                "Difference (- actual, + expected):\n  {\n    a: 1,\n    b: 2,\n    c: 3,\n-   d: 4,\n+   d: 5,\n  }",
                "Difference (- actual, + expected): -   d: 4, +   d: 5,",
            ),
            // Go, after the test has logged something.
            ("a_test.go:3: connected\na_test.go:4: got 1\nwant 2", "a_test.go:4: got 1 want 2"),
            (
                "java.lang.AssertionError: expected:<2> but was:<1>\n\tat a.B.c(B.java:5)",
                "java.lang.AssertionError: expected:<2> but was:<1>",
            ),
        ] {
            assert_eq!(failure_cause(message), cause, "{message}");
        }
    }
}
