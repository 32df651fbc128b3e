//! Tests of the JUnit reader on the forms that different programs write.

use super::document::parse;

/// The tests and the unfinished reports, and then the word `unreadable` for each of those.
fn listed(text: &str) -> Vec<String> {
    let mut all = Vec::new();
    for report in parse(text).reports {
        all.extend(report.listed());
        all.extend(report.unreadable.iter().map(|_| "unreadable".to_owned()));
    }
    all
}

fn suite(cases: &str) -> String {
    format!("<testsuite name='s'>{cases}</testsuite>")
}

fn message(case: &str) -> String {
    parse(&suite(case)).reports[0].tests.values().next().unwrap().message.clone()
}

const FAILING: &str = "<testcase name='a'><failure/></testcase>";

#[test]
fn nothing_around_a_report_hides_its_failure() {
    for (before, after) in [
        ("\u{feff}<?xml version='1.0'?>\n<!DOCTYPE testsuite [<!ELEMENT testsuite ANY>]>\n", ""),
        ("<!-- <testsuites> is the root -->\n", "<!-- </testsuites> ends it -->"),
        ("<!--\n<testsuite name='old'>\n<testcase name='b'/></testsuite> -->", ""),
        ("Writing the <testsuite> element\n", "\nDone: <br/> a < b </testsuites>"),
        ("a stray <!-- in the log\n", ""),
        ("\u{1b}[32m", "\u{1b}[0m"),
        ("<report><testsuites>", "</testsuites></report>"),
    ] {
        let text = format!("{before}{}{after}", suite(FAILING));
        assert_eq!(listed(&text), ["s::a=Failed"], "{text}");
    }
}

#[test]
fn any_text_may_be_in_a_failure() {
    for text in [
        "&#27;[31mred&#x1B;[0m",
        "\u{1b}[31mred\u{7}\u{0}",
        "&#0; &#xD800; &nbsp; R&D",
        "<![CDATA[</testsuite> <testcase name='b'/> -->]]>",
        "<!-- </failure></testcase> -->",
    ] {
        let attribute = text.replace('\'', "");
        let case = format!(
            "<testcase name='a'><failure message='{attribute}'>{text}</failure></testcase>"
        );
        assert_eq!(listed(&suite(&case)), ["s::a=Failed"], "{text}");
    }
    assert_eq!(message("<testcase><error>&#27;[31mx &lt; y</error></testcase>"), "x < y");
}

#[test]
fn each_dialect_gives_its_outcome() {
    for (attributes, children, outcome) in [
        ("status='failed'", "", "Failed"),
        ("status='FAIL'", "", "Failed"),
        ("status='run' result='error'", "", "Failed"),
        ("status='timed-out'", "<skipped/>", "Failed"),
        ("status='passed'", "<error/>", "Failed"),
        ("", "<skipped/><failure/>", "Failed"),
        ("", "<rerunFailure><stackTrace>x</stackTrace></rerunFailure>", "Failed"),
        ("", "<flakyFailure><system-out>x</system-out></flakyFailure>", "Passed"),
        ("status='run' result='completed'", "", "Passed"),
        ("", "<warning>deprecated</warning>", "Passed"),
        ("", "<system-out><failure/></system-out><!-- <failure/> -->", "Passed"),
        ("status='notrun' result='suppressed'", "", "Skipped"),
        ("status='run' result='skipped'", "", "Skipped"),
        ("status='disabled'", "", "Skipped"),
        ("", "<skipped type='pytest.xfail'/>", "ExpectedFailure"),
        ("failure='no'", "<skipped type='todo'/><failure/>", "ExpectedFailure"),
    ] {
        let text = suite(&format!("<testcase name='a' {attributes}>{children}</testcase>"));
        assert_eq!(listed(&text), [format!("s::a={outcome}")], "{text}");
    }
    assert_eq!(listed(&suite("<testcase name='a' status='odd'/>")), ["s::a=NotRun", "unreadable"]);
}

#[test]
fn a_skipped_test_has_its_reason() {
    assert_eq!(message("<testcase><skipped message='no database'/></testcase>"), "no database");
    assert_eq!(message("<testcase><skipped>\n no GPU </skipped></testcase>"), "no GPU");
}

#[test]
fn a_suite_fails_for_what_its_cases_do_not_show() {
    let passing = "<testcase name='a'/>";
    for text in [
        suite(&format!("{passing}<error message='teardown'/>")),
        format!("<testsuite name='s' errors='1'>{passing}</testsuite>"),
        format!("<testsuites name='s' failures='1'>{}</testsuites>", suite(passing)),
        format!(
            "<testsuites errors='1'><testsuite name='s' errors='1'>{passing}</testsuite></testsuites>"
        ),
    ] {
        assert_eq!(listed(&text), ["s=Failed", "s::a=Passed"], "{text}");
    }
    let counted =
        |count, case| listed(&format!("<testsuite name='s' failures='{count}'>{case}</testsuite>"));
    assert_eq!(counted(1, FAILING), ["s::a=Failed"]);
    assert_eq!(counted(2, FAILING), ["s=Failed", "s::a=Failed"]);
    assert_eq!(counted(1, "<testcase name='a'><flakyError/></testcase>"), ["s::a=Passed"]);
}

#[test]
fn namespaces_nested_suites_and_several_documents_are_read() {
    let spaced = "<j:testsuite xmlns:j='urn:j' name='s'><j:testcase name='a'><j:failure/>\
        </j:testcase></j:testsuite>";
    assert_eq!(listed(spaced), ["s::a=Failed"]);
    let nested = suite(
        "<testsuite name='t'><testcase name='a (3 ms)'/></testsuite>\
        <testcase name='a'/><testcase name='a'><skipped/></testcase><testcase classname='K' name='b'/>",
    );
    assert_eq!(listed(&nested), ["K::b=Passed", "s::a=Passed", "s::a #2=Skipped", "t::a=Passed"]);
    let two = format!(
        "<?xml version='1.0'?>{}\nok\n<?xml version='1.0'?>{}",
        suite("<testcase name='b'/>"),
        suite(FAILING)
    );
    assert_eq!(listed(&two), ["s::b=Passed", "s::a=Failed"]);
}

#[test]
fn a_report_that_stops_is_unfinished_and_a_broken_one_is_unreadable() {
    let cut = format!("<testsuite name='s' failures='2'>{FAILING}<testcase name='b'><sys");
    assert_eq!(listed(&cut), ["s::a=Failed", "unfinished a JUnit report"]);
    assert_eq!(listed(&suite("<testcase name='a'>")), ["unreadable"]);
    assert_eq!(listed(&suite("<testcase name='a'><![CDATA[</testcase>")), ["unreadable"]);
    let raw_tag = suite("<testcase name='a'><failure>got <nil></failure></testcase>");
    assert!(listed(&raw_tag).contains(&"unreadable".to_owned()));
    assert!(
        listed(&suite("<testcase name='a' status=failed/>")).contains(&"unreadable".to_owned())
    );
}

#[test]
fn other_xml_is_no_report() {
    let settings = "<phpunit><testsuites><testsuite name='unit'><directory>tests</directory>\
        </testsuite></testsuites></phpunit>";
    for text in ["<project/>", "<testsuitelist/>", settings] {
        assert!(parse(text).reports.is_empty(), "{text}");
    }
}
