//! Examples in documentation that run as tests. They sit in comments, where the originals
//! cannot be put back.

use countersign_core::finding::{Finding, Level, Rule};

use super::quote;
use crate::change::{Edit, Side};

struct Example {
    line: u32,
    /// What stays the same when only the expected value changes.
    question: String,
    whole: String,
}

fn examples(edit: &Edit, side: Side) -> Vec<Example> {
    let text = edit.file(side).map_or("", |file| &file.text);
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let example = |(at, line): (usize, &&str)| {
        let (question, whole) = if line.starts_with(">>> ") {
            let output = lines[at + 1..].iter().take_while(|next| {
                !next.is_empty()
                    && ![">>>", "\"\"\"", "'''"].iter().any(|end| next.starts_with(end))
            });
            (line.to_string(), output.fold(line.to_string(), |all, next| all + " " + next))
        } else {
            let code = line.strip_prefix("///").or(line.strip_prefix("//!"))?.trim();
            let code = Some(code).filter(|code| code.starts_with("assert"))?;
            (
                pattern!(r#""[^"]*"|-?\b[0-9][\w.]*|\b(true|false)\b|!"#)
                    .replace_all(code, "")
                    .into_owned(),
                code.to_owned(),
            )
        };
        Some(Example { line: at as u32 + 1, question, whole })
    };
    lines.iter().enumerate().filter_map(example).collect()
}

/// An example that was there, and that is now marked not to run or to fail.
pub(super) fn disabled(edit: &Edit) -> Option<Finding> {
    let mark = pattern!(
        r"(?m)^\s*//[/!]\s*```.*\b(no_run|ignore|should_panic|compile_fail|text)\b|doctest:\s*\+SKIP"
    );
    let (old, new) = (&edit.file(Side::Old)?.text, &edit.file(Side::New)?.text);
    let live = |text: &str| {
        let all = text.matches("```").count() / 2 + text.matches(">>> ").count();
        (all as isize - mark.find_iter(text).count() as isize, mark.find_iter(text).count())
    };
    let ((was_live, was_marked), (is_live, is_marked)) = (live(old), live(new));
    let at = mark
        .find_iter(new)
        .nth(was_marked)
        .filter(|_| is_live < was_live && is_marked > was_marked)?;
    let line = new[..at.end()].lines().count() as u32;
    let message = "an example in the documentation no longer runs as a test";
    Some(Finding::new(Level::Flag, Rule::TestSkipped, edit.path.display(), line, message))
}

pub(super) fn rewritten(edit: &Edit) -> Vec<Finding> {
    let (old, new) = (examples(edit, Side::Old), examples(edit, Side::New));
    let is_in = |all: &[Example], one: &Example| all.iter().any(|other| other.whole == one.whole);
    let judge = |now: &Example| {
        let was = old.iter().find(|was| was.question == now.question && !is_in(&new, was))?;
        let message = format!("the example {} became {}", quote(&was.whole), quote(&now.whole));
        let finding = Finding::new(
            Level::Flag,
            Rule::ExpectationChanged,
            edit.path.display(),
            now.line,
            message,
        );
        Some(finding.about([format!("the example at line {}", now.line)]))
    };
    new.iter().filter(|now| !is_in(&old, now)).filter_map(judge).collect()
}
