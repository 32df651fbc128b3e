//! Reads JUnit XML as a stream of tags. There is no one schema, runners write XML that is not well
//! formed, and a failure that comes before a fault in the XML must still count.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use countersign_core::text::shorten;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use regex::Regex;

use super::element::Element;
use crate::formats::text::{regex, without_bracketed_timing, without_colour};
use crate::reader::FoundReports;
use crate::results::TestResults;
use crate::test_result::{MAX_MESSAGE_BYTES, TestId, TestOutcome, TestResult};

/// Finds and reads every report in a file or a log.
pub(crate) fn parse(text: &str) -> FoundReports {
    let text = without_colour(text);
    let mut reports = Vec::new();
    let mut rest = String::new();
    let mut unread = &*text;
    while let Some(start) = find_report(unread) {
        rest += &unread[..start];
        let mut document = Document::default();
        let length = document.read(&unread[start..]);
        unread = &unread[unread.ceil_char_boundary(start + length.max(1))..];
        if !document.is_configuration {
            reports.push(document.results);
        }
    }
    rest += unread;
    FoundReports { reports, rest: Some(rest) }
}

/// Where the first suite begins that is neither in a comment nor only mentioned in a sentence.
fn find_report(text: &str) -> Option<usize> {
    static START: LazyLock<Regex> =
        LazyLock::new(|| regex(r"<!--|<(?:[\w.-]+:)?(?i:testsuites?)(?:[\s/>]|$)"));
    static MENTION: LazyLock<Regex> = LazyLock::new(|| regex(r"^<[\w.:-]+>[ \t]*[^\s<]"));
    let mut from = 0;
    loop {
        let found = START.find_at(text, from)?;
        from = found.end();
        if found.as_str() == "<!--" {
            // A log may hold these characters by chance, and a comment cannot hold them twice.
            let before_next = text[from..].split("<!--").next().unwrap_or_default();
            if let Some((comment, _)) = before_next.split_once("-->")
                && !comment.contains("<![CDATA[")
            {
                from += comment.len();
            }
        } else if !MENTION.is_match(&text[found.start()..]) {
            return Some(found.start());
        }
    }
}

/// One document, from its outermost suite on.
#[derive(Default)]
struct Document {
    results: TestResults,
    /// The elements that have begun and not ended, the outermost first.
    open: Vec<Element>,
    /// Whether it is no report after all: PHPUnit's settings have a `testsuite` element too.
    is_configuration: bool,
}

impl Document {
    /// Reads the document at the start of `xml`, and returns its length in bytes.
    fn read(&mut self, xml: &str) -> usize {
        let mut reader = quick_xml::Reader::from_str(xml);
        reader.config_mut().allow_dangling_amp = true;
        reader.config_mut().expand_empty_elements = true;
        let fault = loop {
            match reader.read_event() {
                Ok(Event::Start(tag)) => self.begin(&tag),
                Ok(Event::End(_)) => self.end(),
                Ok(Event::Text(text)) => self.add_text(&text),
                Ok(Event::CData(text)) => self.add_text(&text),
                Ok(Event::GeneralRef(name)) => self.add_text(&unescaped(&format!("&{};", &*name))),
                Ok(Event::Eof) => break "an element is never closed".to_owned(),
                Ok(_) => {}
                Err(error) => break shorten(&error.to_string(), 200),
            }
            if self.open.is_empty() {
                return reader.buffer_position() as usize;
            }
        };
        self.record_fault(xml, &fault);
        reader.buffer_position() as usize
    }

    /// Says that the document is broken or cut off, and keeps the failures that it has shown.
    fn record_fault(&mut self, xml: &str, fault: &str) {
        let root = self.open.first().map_or("testsuite", |root| &root.name);
        let end_of_root = regex(&format!(r"(?i)</(?:[\w.-]+:)?{}\s*>", regex::escape(root)));
        match end_of_root.find(xml) {
            Some(_) => self.results.unreadable.push(format!("its XML is broken: {fault}")),
            None => self.results.unfinished.push("a JUnit report".to_owned()),
        }
        // A case that is still open has not passed, but it may have failed.
        while let Some(element) = self.open.last_mut() {
            if element.name == "testcase" && element.failure.is_none() {
                element.is_data = true;
            }
            element.attributes.retain(|name, _| name != "failures" && name != "errors");
            self.end();
        }
    }

    fn begin(&mut self, tag: &BytesStart) {
        let name = local_name(tag.name().0);
        let is_data = self.open.last().is_some_and(|parent| parent.is_data)
            || matches!(name.as_str(), "system-out" | "system-err" | "properties");
        let mut attributes = BTreeMap::new();
        for attribute in tag.attributes().with_checks(false) {
            match attribute {
                Ok(attribute) => {
                    attributes.insert(local_name(attribute.key.0), unescaped(&attribute.value));
                }
                // The attribute that is lost could be one that tells of a failure.
                Err(error) if !is_data && name.starts_with("test") => {
                    self.results.unreadable.push(format!("a `{name}` tag is broken: {error}"));
                    break;
                }
                Err(_) => break,
            }
        }
        self.open.push(Element { name, attributes, is_data, ..Element::default() });
    }

    fn add_text(&mut self, text: &str) {
        if let Some(element) = self.open.last_mut()
            && element.text.len() < MAX_MESSAGE_BYTES
        {
            element.text += text;
        }
    }

    /// Records the innermost element, or hands what it says to its parent.
    fn end(&mut self) {
        let Some(mut element) = self.open.pop() else { return };
        if element.is_data {
            return;
        }
        match element.name.as_str() {
            "testcase" => self.add_case(&mut element),
            "testsuite" | "testsuites" => self.add_suite(&mut element),
            "failure" | "error" | "rerunfailure" | "rerunerror" => {
                element.failure = Some(element.message());
                element.failures = 1;
            }
            // Surefire's record of a try that failed before the test passed.
            "flakyfailure" | "flakyerror" => element.failures = 1,
            "skipped" | "skip" => {
                let outcome = match element.attribute("type") {
                    Some("pytest.xfail" | "todo") => TestOutcome::ExpectedFailure,
                    _ => TestOutcome::Skipped,
                };
                element.skip = Some((outcome, element.message()));
            }
            "directory" | "file" => {
                self.is_configuration |= self.results.tests.is_empty()
                    && self.open.last().is_some_and(|parent| parent.name == "testsuite");
            }
            _ => {}
        }
        if let Some(parent) = self.open.last_mut() {
            parent.failures += element.failures;
            parent.failure = parent.failure.take().or(element.failure);
            parent.skip = parent.skip.take().or(element.skip);
        }
    }

    fn add_case(&mut self, case: &mut Element) {
        let name = without_colour(case.attribute("name").unwrap_or_default());
        let name = without_bracketed_timing(&name).into_owned();
        let is_todo = case.skip.as_ref().is_some_and(|skip| skip.0 == TestOutcome::ExpectedFailure);
        let (outcome, message) = match (case.failure.take(), case.skip.take(), case.status()) {
            // Node.js gives a `todo` test that fails both elements, and repeats the failure here.
            (Some(_), Some(skip), _) if is_todo && case.attribute("failure").is_some() => skip,
            (Some(message), _, _) => (TestOutcome::Failed, message),
            (None, _, Ok(TestOutcome::Failed)) => (TestOutcome::Failed, case.message()),
            (None, Some(skip), _) => skip,
            (None, None, Ok(TestOutcome::Passed)) => (TestOutcome::Passed, String::new()),
            (None, None, Ok(outcome)) => (outcome, case.message()),
            (None, None, Err(status)) => {
                self.results.unreadable.push(format!("`{name}` has the unknown status `{status}`"));
                (TestOutcome::NotRun, String::new())
            }
        };
        if outcome == TestOutcome::Failed {
            case.failures = case.failures.max(1);
        }
        let suite = self.open.last().and_then(|suite| suite.attribute("name"));
        let scope = case.attribute("classname").or(suite).unwrap_or_default();
        let result = TestResult {
            outcome,
            function: name.split_once(['[', '(']).map(|(function, _)| function.trim().to_owned()),
            file: case.attribute("file").map(Into::into),
            line: None,
            message,
            command: Vec::new(),
        };
        self.is_configuration = false;
        self.results.add_distinct(TestId::new(scope, name), result);
    }

    /// A suite fails as a whole if it has a failure that none of its cases accounts for.
    fn add_suite(&mut self, suite: &mut Element) {
        let declared = suite.declared_failures();
        let mut failure = suite.failure.take();
        if failure.is_none() && declared > suite.failures {
            let shown = suite.failures;
            failure = Some(format!("it counts {declared} failure(s), and its cases have {shown}"));
        }
        suite.failures = suite.failures.max(declared);
        suite.skip = None;
        if let Some(message) = failure {
            let name = suite.attribute("name").filter(|name| !name.is_empty());
            let id = TestId::new(name.unwrap_or("a JUnit suite"), "");
            self.results.add(id, TestResult { message, ..TestOutcome::Failed.into() });
        }
    }
}

fn local_name(name: &str) -> String {
    name.rsplit(':').next().unwrap_or(name).to_lowercase()
}

/// Text with a reference that XML does not know, such as `&nbsp;` or `&#0;`, stays as it is.
fn unescaped(text: &str) -> String {
    unescape(text).unwrap_or(text.into()).into_owned()
}
