//! JUnit XML.

use countersign_core::text::shorten;

use super::{Outcome, Results, Runner, TestId, TestResult};

/// `None` unless `text` holds such a report.
pub(super) fn read(text: &str) -> Option<Results> {
    let start = text.find("<testsuite")?;
    let mut results = Results { runners: [Runner::Junit].into(), ..Results::default() };
    let ends = ["</testsuites>", "</testsuite>", "/>"].into_iter();
    let end = ends.filter_map(|end| Some(text.rfind(end)? + end.len())).find(|end| *end > start);
    let xml: String = text[start..end.unwrap_or(text.len())]
        .replace(|c: char| c.is_control() && !c.is_whitespace(), "");
    let Ok(document) = roxmltree::Document::parse(&xml) else {
        results.unfinished.push("a JUnit report".to_owned());
        return Some(results);
    };
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let child =
            |names: &[&str]| case.children().find(|child| names.contains(&child.tag_name().name()));
        let (failure, skip) = (child(&["failure", "error"]), child(&["skipped"]));
        let outcome = match skip.map(|skip| skip.attribute("type")) {
            _ if failure.is_some() => Outcome::Failed,
            Some(Some("pytest.xfail")) => Outcome::ExpectedFailure,
            Some(_) => Outcome::Skipped,
            None if matches!(case.attribute("status"), Some("notrun" | "disabled" | "skipped")) => {
                Outcome::Skipped
            }
            None => Outcome::Passed,
        };
        let scope =
            case.attribute("classname").or(case.parent().and_then(|suite| suite.attribute("name")));
        let name = case.attribute("name").unwrap_or_default();
        let message = failure.and_then(|failure| failure.attribute("message").or(failure.text()));
        let result = TestResult {
            outcome,
            function: name.split_once(['[', '(']).map(|(function, _)| function.trim().to_owned()),
            file: case.attribute("file").map(Into::into),
            line: None,
            message: shorten(message.unwrap_or_default(), 2000),
        };
        results.add_distinct(TestId::new(scope.unwrap_or_default(), name), result);
    }
    Some(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_is_read_amid_other_output() {
        let text = "noise <testsuite name='s'><testcase name='a'/><testcase name='a'><skipped/>\
            </testcase><testcase classname='K' name='b'><error message='x &lt; y'/></testcase>\
            </testsuite> noise";
        assert_eq!(read(text).unwrap().listed(), ["K::b=Failed", "s::a=Passed", "s::a #2=Skipped"]);
        assert_eq!(read(&text[..60]).unwrap().listed(), ["unfinished a JUnit report"]);
        assert_eq!(read("<project/>"), None);
    }
}
