//! Finds the marks of unfinished work, such as `TODO`, on the lines that a change adds.

use std::collections::HashMap;

use countersign_core::gate::Observation;
use countersign_core::text::shorten;
use countersign_workspace::Changes;

/// A failure for each added line that has one of `markers`.
pub(crate) fn unfinished_lines(changes: &Changes, markers: &[String]) -> Vec<Observation> {
    let mut failures = Vec::new();
    if markers.is_empty() {
        return failures;
    }
    // A line that was only moved or indented, even to another file, is not new.
    let mut on_base: HashMap<String, usize> = HashMap::new();
    for file in &changes.list {
        for (_, line) in marked_lines(changes.contents(&file.old), markers) {
            *on_base.entry(line).or_default() += 1;
        }
    }
    for file in changes.list.iter().filter(|file| !changes.is_binary(file)) {
        for (number, line) in marked_lines(changes.contents(&file.new), markers) {
            match on_base.get_mut(&line) {
                Some(count @ 1..) => *count -= 1,
                _ => failures.push(Observation::fail(
                    format!("{}:{number}", file.path.display()),
                    format!("an added line is marked as unfinished: {}", shorten(&line, 200)),
                    "Finish that work and remove the marker, or answer `blocked`.",
                )),
            }
        }
    }
    failures
}

/// The lines of a file that have a marker, each with its number and without its indentation.
fn marked_lines(contents: &[u8], markers: &[String]) -> Vec<(usize, String)> {
    let mut marked = Vec::new();
    for (index, line) in String::from_utf8_lossy(contents).lines().enumerate() {
        if markers.iter().any(|marker| has_marker(line, marker)) {
            marked.push((index + 1, line.trim().to_owned()));
        }
    }
    marked
}

/// Whether `line` has `marker` as a word of its own, unlike `TODO_LIST`, `Kind.TODO` or `555-XXX`.
fn has_marker(line: &str, marker: &str) -> bool {
    let is_word_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
    line.match_indices(marker).any(|(start, _)| {
        let before = &line[..start];
        let after = &line[start + marker.len()..];
        let before = before.strip_suffix(['.', '-']).unwrap_or(before);
        let after = after.strip_prefix(['.', '-']).unwrap_or(after);
        !before.ends_with(is_word_char) && !after.starts_with(is_word_char)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::TestChange;

    #[test]
    fn markers_are_whole_words() {
        let markers = ["TODO", "XXX", "todo!"].map(String::from);
        for line in
            ["# TODO: round", "//TODO", "x = todo!();", "TODO(ann) 以后", "左XXX右", "a. TODO."]
        {
            assert_eq!(marked_lines(line.as_bytes(), &markers), [(1, line.to_owned())]);
        }
        for line in ["TODO_LIST = []", "Kind.TODO", "mktemp XXXXXX", "555-XXX", "see TODO.md"] {
            assert_eq!(marked_lines(line.as_bytes(), &markers), [], "{line}");
        }
    }

    #[test]
    fn a_moved_marker_is_not_new_but_a_second_copy_is() {
        let change = TestChange::new(
            &[("a.py", "# TODO: old\n")],
            &[("a.py", "x = 1\n"), ("b.py", "    # TODO: old\nx = 1\n# TODO: old\n")],
        );
        let failures = unfinished_lines(&change.changes, &["TODO".to_owned()]);
        assert_eq!(Vec::from_iter(failures.iter().map(|failure| &failure.artifact)), ["b.py:3"]);
    }
}
