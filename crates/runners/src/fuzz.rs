//! A test can print or write anything. No reader may crash on it, or lose a failure behind it.

use std::path::Path;

use crate::formats::events::{self, TestNames};
use crate::formats::jest_json;
use crate::output::RunOutput;
use crate::paths::CopyPaths;
use crate::results::TestResults;
use crate::runner::Runner;
use crate::runners::tap::stream::{self, TextKind};
use crate::runners::{cargo, go, junit};

fn paths() -> CopyPaths {
    CopyPaths::in_folder(Path::new("/nowhere"))
}

/// Whether a report is still read when other text follows it.
#[derive(PartialEq)]
enum TrailingText {
    Allowed,
    Refused,
}

fn merged(reports: impl IntoIterator<Item = TestResults>) -> Option<TestResults> {
    reports.into_iter().reduce(|mut all, report| {
        all.merge(report);
        all
    })
}

/// Both reports get mangled. Where trailing text is allowed, the failure of the second must
/// still show before any such text.
fn check(
    read: impl Fn(&str) -> Option<TestResults>,
    [passing, failing]: [&str; 2],
    words: &[&'static str],
    trailing_text: TrailingText,
) {
    assert!(
        read(passing).is_some_and(|report| !report.has_failures() && report.unfinished.is_empty())
    );
    assert!(read(failing).is_some_and(|report| report.has_failures()));
    testkit::check(500, testkit::mangled(&[passing, failing], words), |text| {
        // What is stored of the base must come back as it was.
        let results = read(&text).unwrap_or_default();
        let stored: TestResults =
            serde_json::from_str(&serde_json::json!(results).to_string()).unwrap();
        assert_eq!(stored.tests.len(), results.tests.len());
        assert_eq!(stored.changes_from(&results).0, []);
        if trailing_text == TrailingText::Allowed {
            assert!(
                read(&format!("{failing}\n{text}")).is_some_and(|report| report.has_failures())
            );
        }
    });
}

#[test]
fn tap_reports() {
    let passing = "TAP version 14\n1..3\nok 1 - a\n  ---\n  x: 1\n  ...\nok 2 # SKIP\nok 3 - a\n";
    let words = [
        "1..",
        "ok ",
        "not ok ",
        "# TODO",
        "  ---\n",
        "Bail out!",
        "    ",
        " #2",
        " {",
        "}\n",
        "\\",
    ];
    let read = |text: &str| {
        merged(stream::parse(text, TextKind::Log).into_iter().map(|report| report.results))
    };
    check(read, [passing, "1..2\nok 1 - a\nnot ok 2 - b\n"], &words, TrailingText::Allowed);
}

#[test]
fn junit_reports() {
    let passing = "<testsuites><testsuite name='s'><testcase name='a[1]' file='f'/>\n\
        <testcase classname='K' name='b'><skipped type='pytest.xfail'/></testcase>\n\
        </testsuite></testsuites>";
    let failing =
        "<testsuite><testcase name='a'><failure message='no'>x</failure></testcase></testsuite>";
    let words = ["<a>", "</a>", "/>", "<![CDATA[", "<!--", "&#9;", "&x;", "<testsuite>", "'"];
    check(
        |text| merged(junit::document::parse(text).reports),
        [passing, failing],
        &words,
        TrailingText::Allowed,
    );
}

#[test]
fn rust_reports() {
    let passing = "     Running unittests src/lib.rs (target/debug/deps/a-1f)\n\nrunning 2 tests\n\
        test a ... ok\ntest b ... ignored\n\ntest result: ok. 1 passed; finished in 0s\n\
        Doc-tests a\n\nrunning 1 test\ntest src/lib.rs - f (line 3) ... ok\n\ntest result: ok.\n";
    let failing = "     Running tests/t.rs (target/debug/deps/t-1f)\n\nrunning 1 test\n\
        test a ... FAILED\n\nfailures:\n\n---- a stdout ----\nthread 'a' panicked at a.rs:1:1:\nno\n\n\
        failures:\n    a\n\ntest result: FAILED. 0 passed; finished in 0s\n";
    let words = ["test ", " ... ", "\nfailures:\n", "\nsuccesses:\n", "(line ", "Doc-tests "];
    check(
        |text| merged(cargo::log::sections(text).iter().map(|section| section.parse())),
        [passing, failing],
        &words,
        TrailingText::Allowed,
    );
}

#[test]
fn go_reports() {
    let passing = "=== RUN   TestA\n=== RUN   TestA/x\n--- PASS: TestA (0.00s)\n    \
        --- SKIP: TestA/x (0.00s)\nPASS\n";
    let failing = "=== RUN   TestB\n    b_test.go:5: no\n--- FAIL: TestB (0.00s)\nFAIL\n";
    let words = ["--- PASS: ", "--- FAIL: ", "=== NAME ", "TestB", "TestB/", "/", "\u{16}"];
    check(
        |text| Some(go::verbose::parse("p", text)),
        [passing, failing],
        &words,
        TrailingText::Allowed,
    );
}

#[test]
fn plugin_events() {
    let report = |outcome: &str| {
        format!(
            "{{\"event\":\"start\"}}\n\
             {{\"event\":\"test\",\"file\":\"/a\",\"name\":\"t[1]\",\"outcome\":\"{outcome}\",\"line\":1}}\n\
             {{\"event\":\"end\"}}\n"
        )
    };
    let words = ["start", "not_run", "\\t", "null", "{\"event\":\"report\",\"file\":\"/\"}\n"];
    let paths = paths();
    let output = RunOutput::new(&paths, "", Vec::new(), true);
    let runner = Runner::find("node").unwrap();
    for names in [TestNames::Unique, TestNames::MayRepeat] {
        let read = |text: &str| Some(events::parse(text, &output, runner, names));
        check(read, [&report("passed"), &report("failed")], &words, TrailingText::Allowed);
    }
}

#[test]
fn jest_reports() {
    let report = |status: &str| {
        let case = serde_json::json!({"ancestorTitles": ["g"], "title": "t", "status": status});
        let suite = serde_json::json!({"name": "/a", "status": status, "assertionResults": [case]});
        serde_json::json!({"testResults": [suite]}).to_string()
    };
    let words = ["[", "\\t", "null", "\"failing\":true,", "\"location\":{\"line\":1},"];
    check(
        |text| jest_json::parse(text, &paths()),
        [&report("passed"), &report("failed")],
        &words,
        TrailingText::Refused,
    );
}
