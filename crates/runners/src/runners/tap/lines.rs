//! The lines of the Test Anything Protocol, versions 13 and 14, picked out of other output.

use std::sync::LazyLock;

use regex::Regex;

use crate::formats::text::{regex, without_colour, without_timing};
use crate::test_result::{TestOutcome, TestResult};

/// A line that means something in TAP.
pub(super) enum Line {
    Version,
    Plan {
        count: usize,
        comment: Option<String>,
    },
    Point(Point),
    BailOut,
    /// The `}` after subtests that follow their parent, as node-tap can write them.
    ClosingBrace,
}

/// An `ok` or `not ok` line.
pub(super) struct Point {
    pub(super) number: Option<usize>,
    pub(super) name: String,
    pub(super) result: TestResult,
    /// Whether it fails, or has a dash or a directive, so it is no chance line of a log.
    pub(super) is_distinctive: bool,
    /// Whether it ends with `{`, which is not in `name`.
    pub(super) opens_brace: bool,
    /// Whether its YAML block is of the kind that Node's own runner writes.
    pub(super) is_from_node: bool,
}

/// Each line that is TAP, with its indentation. Comments, pragmas and YAML blocks are left out.
pub(super) fn find(text: &str) -> Vec<(usize, Line)> {
    let mut lines = Vec::new();
    let mut yaml_indent = None;
    let mut may_begin_yaml = false;
    for line in without_colour(text).split(['\n', '\r']) {
        // A log or a joined file holds several streams, and each can begin with a byte order mark.
        let line = line.trim_start_matches('\u{feff}').trim_end();
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        if let Some(least) = yaml_indent.take()
            && indent >= least
        {
            if content != "..." || indent > least {
                yaml_indent = Some(least);
            }
            if let Some((_, Line::Point(point))) = lines.last_mut() {
                point.is_from_node |= content.starts_with("duration_ms:");
            }
            continue;
        }
        if may_begin_yaml && content == "---" && lines.last().is_some_and(|last| indent > last.0) {
            yaml_indent = Some(indent);
            may_begin_yaml = false;
        } else if let Some(parsed) = parse(content) {
            may_begin_yaml = matches!(parsed, Line::Point(_));
            lines.push((indent, parsed));
        }
    }
    lines
}

fn parse(line: &str) -> Option<Line> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^TAP version [0-9]+$"));
    static PLAN: LazyLock<Regex> = LazyLock::new(|| regex(r"^1\.\.([0-9]+)\s*(?:#\s*(.*))?$"));
    if VERSION.is_match(line) {
        Some(Line::Version)
    } else if let Some(plan) = PLAN.captures(line) {
        let comment = plan.get(2).map(|comment| plan_reason(comment.as_str()));
        Some(Line::Plan { count: plan[1].parse().unwrap_or(usize::MAX), comment })
    } else if line.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("Bail out!")) {
        Some(Line::BailOut)
    } else if line == "}" {
        Some(Line::ClosingBrace)
    } else {
        parse_point(line).map(Line::Point)
    }
}

fn plan_reason(comment: &str) -> String {
    static SKIP: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?i-u:skip)\S*\s*"));
    unescape(&SKIP.replace(comment, ""))
}

fn parse_point(line: &str) -> Option<Point> {
    static POINT: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(not )?ok(?:\s+([0-9]+):?)?(\s+-)?(?:\s+(.*))?$"));
    // `go test` prints such a line for each package.
    if line.starts_with("ok  \t") {
        return None;
    }
    let found = POINT.captures(line)?;
    let has_failed = found.get(1).is_some();
    let text = found.get(4).map_or("", |text| text.as_str());
    let opens_brace = text == "{" || text.ends_with(" {");
    let text = if opens_brace { text[..text.len() - 1].trim_end() } else { text };

    let mut name = text;
    let mut result =
        TestResult::from(if has_failed { TestOutcome::Failed } else { TestOutcome::Passed });
    let directive = find_directive(text, has_failed);
    if let Some(directive) = &directive {
        name = text[..directive.start].trim_end();
        if directive.is_skip || has_failed {
            result.outcome =
                if directive.is_skip { TestOutcome::Skipped } else { TestOutcome::ExpectedFailure };
            result.message = unescape(directive.reason);
        }
    }
    Some(Point {
        number: found.get(2).and_then(|number| number.as_str().parse().ok()),
        name: unescape(&without_timing(name)),
        result,
        is_distinctive: has_failed || found.get(3).is_some() || directive.is_some(),
        opens_brace,
        is_from_node: false,
    })
}

/// A `# SKIP` or a `# TODO`.
struct Directive<'a> {
    /// Where its `#` is.
    start: usize,
    is_skip: bool,
    reason: &'a str,
}

/// Finds a test's directive, which only the first `#` between spaces can begin. Where the
/// specification leaves a choice, a failure stays a failure.
fn find_directive(text: &str, has_failed: bool) -> Option<Directive<'_>> {
    static HASH: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?:^|\s|(?:^|[^\\])(?:\\\\)+)(#)(\s*)(\S*)"));
    static KEYWORD: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(?i-u:(skip)(?:ped|ping)?|todo)(\w?)"));
    for found in HASH.captures_iter(text) {
        let start = found.get(1)?.start();
        let has_space = !found[2].is_empty();
        let word = &found[3];
        let Some(keyword) = KEYWORD.captures(word) else {
            if has_space {
                return None;
            }
            continue;
        };
        let is_longer_word = !keyword[2].is_empty();
        let is_directive = if has_space {
            !(has_failed && is_longer_word)
        } else {
            !is_longer_word && (start == 0 || word.starts_with("SKIP") || word.starts_with("TODO"))
        };
        if is_directive {
            let reason = text[found.get(0)?.end()..].trim_start();
            return Some(Directive { start, is_skip: keyword.get(1).is_some(), reason });
        }
    }
    None
}

fn unescape(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\([\\#])"));
    ESCAPE.replace_all(text, "$1").into_owned()
}
