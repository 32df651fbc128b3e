//! Reads the examples in documentation: Python's doctests, and the assertions in Rust's doc
//! comments. Both forms are read in every file, since a Python module can be written in Rust.

use regex::Regex;

use crate::text::starts_with_any;

const PROMPT: &str = ">>> ";

/// One checked statement in documentation.
pub(crate) struct DocExample {
    pub(crate) line: u32,
    /// What stays the same when only the expected value changes.
    pub(crate) question: String,
    /// The question with its expected value.
    pub(crate) text: String,
}

pub(crate) fn find_examples(source: &str) -> Vec<DocExample> {
    let lines: Vec<&str> = source.lines().map(str::trim).collect();
    let mut examples = Vec::new();
    for (index, &current) in lines.iter().enumerate() {
        let line = index as u32 + 1;
        if current.starts_with(PROMPT) {
            let is_output = |next: &&&str| {
                !next.is_empty() && !starts_with_any(next, &[">>>", "\"\"\"", "'''"])
            };
            let output_lines = lines[index + 1..].iter().take_while(is_output).count();
            let text = lines[index..=index + output_lines].join(" ");
            examples.push(DocExample { line, question: current.to_owned(), text });
        } else if let Some(comment) = current.strip_prefix("///").or(current.strip_prefix("//!"))
            && comment.trim().starts_with("assert")
        {
            let text = comment.trim().to_owned();
            let expected_value = regex!(r#""[^"]*"|-?\b[0-9][\w.]*|\b(true|false)\b|!"#);
            let question = expected_value.replace_all(&text, "").into_owned();
            examples.push(DocExample { line, question, text });
        }
    }
    examples
}

/// The number of code blocks and prompts in `source`, whether they run or not.
pub(crate) fn count_examples(source: &str) -> usize {
    source.matches("```").count() / 2 + source.matches(PROMPT).count()
}

/// Matches a mark that keeps an example from running, or expects it to fail.
pub(crate) fn disabling_mark() -> &'static Regex {
    regex!(
        r"(?m)^\s*//[/!]\s*```.*\b(no_run|ignore|should_panic|compile_fail|text)\b"
        r"|doctest:\s*\+SKIP"
    )
}
