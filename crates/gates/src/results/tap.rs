//! The Test Anything Protocol, of which one output can hold several streams.

use std::sync::LazyLock;

use regex::Regex;

use super::{Outcome, Results, Runner, TestId};

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let point = r"(not )?ok(?: +([0-9]+))?(?: +-)?(?: +(.*?))??(?: *# *((?i-u:skip|todo))?.*)?";
    Regex::new(&format!(r"^( *)(?:{point}|1\.\.([0-9]+)(?: .*)?)$")).expect("the pattern compiles")
});

/// `None` unless `text` has a plan, a version line or a numbered result.
pub(super) fn read(text: &str) -> Option<Results> {
    let mut results = Results { runners: [Runner::Tap].into(), ..Results::default() };
    let (mut planned, mut seen, mut is_tap, mut in_yaml) = (None, 0, false, false);
    for line in text.lines().map(str::trim_end) {
        if line.starts_with(' ') && matches!(line.trim(), "---" | "...") {
            in_yaml = line.trim() == "---";
        }
        in_yaml &= line.starts_with(' ') || line.is_empty();
        is_tap |= line.starts_with("TAP version ");
        if line.starts_with("Bail out!") {
            results.unfinished.push("a TAP stream".to_owned());
        }
        let Some(found) = LINE.captures(line).filter(|_| !in_yaml) else { continue };
        let group = |at| found.get(at).map_or("", |text| text.as_str());
        let is_outermost = group(1).is_empty();
        if let Ok(count) = group(6).parse::<usize>() {
            is_tap = true;
            planned = if is_outermost {
                Some(count.saturating_add(planned.unwrap_or(0)))
            } else {
                planned
            };
            continue;
        }
        seen += usize::from(is_outermost);
        is_tap |= group(3) == "1";
        let outcome = match (group(5).to_lowercase().as_str(), group(2).is_empty()) {
            ("skip", _) => Outcome::Skipped,
            ("todo", false) => Outcome::ExpectedFailure,
            (_, false) => Outcome::Failed,
            (_, true) => Outcome::Passed,
        };
        let name =
            if group(4).is_empty() { format!("test {}", group(3)) } else { group(4).to_owned() };
        results.add_distinct(TestId::new("", name), outcome.into());
    }
    if planned.is_none_or(|planned| seen < planned)
        && (planned.is_some() || text.contains("TAP version "))
    {
        results.unfinished.push("a TAP stream".to_owned());
    }
    is_tap.then_some(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_plans_and_diagnostics_are_understood() {
        let text = "1..4\nok 1 - a # time=3ms\nnot ok 2 b\n  ---\n  ok 9 - quoted\n  ...\n\
            ok 3 - c # SKIP slow\nnot ok 4 # TODO\n";
        let expected = ["a=Passed", "b=Failed", "c=Skipped", "test 4=ExpectedFailure"];
        assert_eq!(read(text).unwrap().listed(), expected);
        assert_eq!(read("1..2\nok 1 a").unwrap().listed(), ["a=Passed", "unfinished a TAP stream"]);
        assert!(!read(&format!("1..{}\n1..2\nok 1", usize::MAX)).unwrap().unfinished.is_empty());
        assert_eq!(read(&"ok 1 - a\n".repeat(3000)).unwrap().tests.len(), 3000);
        assert_eq!(read("ok  \texample.com/a\t0.1s\nok: fine\nok"), None);
    }
}
