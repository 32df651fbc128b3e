//! Reads the JUnit reports that `run.sh` has Bun write. Unlike those of other programs, they give
//! each test's file, and have a suite for each `describe`.

use std::path::Path;

use countersign_core::text::shorten;
use countersign_files::normalize;
use quick_xml::events::{BytesStart, Event};

use crate::formats::text::without_colour;
use crate::output::RunOutput;
use crate::results::TestResults;
use crate::runner::Runner;
use crate::test_result::{MAX_MESSAGE_BYTES, TestId, TestOutcome, TestResult};

/// The names under which Bun reports a failed hook, and an error outside all tests.
const NO_TESTS: [&str; 2] = ["(unnamed)", "(unhandled error)"];

/// One `testcase` element.
struct Case {
    /// From the folder in which Bun ran.
    file: String,
    /// Empty for a failure of the whole file.
    name: String,
    result: TestResult,
}

/// Reads the reports of all of Bun's processes.
pub(super) fn read(output: &RunOutput, runner: Runner) -> TestResults {
    let selection = output.read_text(&output.paths.plugins().join("only")).ok();
    let mut results = TestResults::default();
    for record in output.plugin_files_with(runner.id()) {
        let mut own = TestResults { runners: [runner].into(), ..TestResults::default() };
        let folder = output.read_plugin_file(record, &mut own.unreadable);
        let report = output.read_text(&record.with_extension("bun-report"));
        let cases = report.ok().and_then(|text| parse(&without_colour(&text)));
        if cases.is_none() {
            own.unfinished.push(runner.id().to_owned());
        }
        for Case { file, name, mut result } in cases.unwrap_or_default() {
            let file = normalize(&Path::new(folder.trim_end()).join(file)).display().to_string();
            // Bun calls a test skipped that our own pattern has left out.
            if let Some(selection) = &selection
                && result.outcome == TestOutcome::Skipped
                && !is_selected(selection, &file, &name)
            {
                continue;
            }
            let id = TestId::new(output.paths.relative(&file), name);
            result.file = Some(id.scope.clone().into());
            if id.name.is_empty() {
                own.add(id, result);
            } else {
                own.add_distinct(id, result);
            }
        }
        results.merge(own);
    }
    results
}

fn is_selected(selection: &str, file: &str, name: &str) -> bool {
    let mut tests = selection.lines().filter_map(|line| line.split_once('\t'));
    tests.any(|test| test == (file, name) || test == (file, ""))
}

/// The cases of a report. `None` if it is broken, or stops before its end.
fn parse(xml: &str) -> Option<Vec<Case>> {
    let mut reader = quick_xml::Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    // The outermost suite is the file.
    let mut suites: Vec<String> = Vec::new();
    let mut cases: Vec<Case> = Vec::new();
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) => match element.name().as_ref() {
                "testsuite" => suites.push(attribute(&element, "name")),
                "testcase" => cases.push(read_case(&element, &suites)?),
                "skipped" => cases.last_mut()?.result.outcome = TestOutcome::Skipped,
                "failure" | "error" => {
                    let result = &mut cases.last_mut()?.result;
                    result.outcome = TestOutcome::Failed;
                    result.message = failure_message(&element);
                }
                _ => {}
            },
            Event::End(element) => match element.name().as_ref() {
                "testsuite" => drop(suites.pop()),
                "testsuites" => return Some(cases),
                _ => {}
            },
            Event::Eof => return None,
            _ => {}
        }
    }
}

fn read_case(element: &BytesStart, suites: &[String]) -> Option<Case> {
    let (file, groups) = suites.split_first()?;
    let title = attribute(element, "name");
    let line = attribute(element, "line").parse().ok();
    let name = if line.is_none() && NO_TESTS.contains(&title.as_str()) {
        String::new()
    } else {
        [groups, &[title]].concat().join("::")
    };
    let result = TestResult { line, ..TestOutcome::Passed.into() };
    Some(Case { file: file.clone(), name, result })
}

fn failure_message(element: &BytesStart) -> String {
    let mut parts = vec![attribute(element, "type"), attribute(element, "message")];
    parts.retain(|part| !part.is_empty());
    shorten(&parts.join(": "), MAX_MESSAGE_BYTES)
}

/// The value of an attribute, which is empty if the element lacks it.
fn attribute(element: &BytesStart, name: &str) -> String {
    let Ok(Some(attribute)) = element.try_get_attribute(name) else { return String::new() };
    let raw = &attribute.value;
    quick_xml::escape::unescape(raw).map_or_else(|_| raw.to_string(), |value| value.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_that_stops_before_its_end_is_not_read() {
        let report = r#"<testsuites><testsuite name="a.ts"><testcase name="b" line="1">
            <failure type="TypeError" message="no &lt;c&gt;"/></testcase></testsuite></testsuites>"#;
        assert_eq!(parse(report).unwrap()[0].result.message, "TypeError: no <c>");
        for end in 0..report.len() {
            assert!(parse(&report[..end]).is_none(), "{}", &report[..end]);
        }
    }
}
