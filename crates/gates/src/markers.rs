//! Finds the marks of unfinished work on lines that a change adds.

use std::collections::HashMap;

use countersign_core::gate::Observation;
use countersign_core::text::shorten;
use countersign_workspace::Changes;

pub(crate) fn unfinished(changes: &Changes, markers: &[String]) -> Vec<Observation> {
    let marked = |bytes: &[u8]| -> Vec<(usize, String)> {
        let text = String::from_utf8_lossy(bytes);
        let lines = (1..).zip(text.lines()).filter(|(_, line)| has_marker(line, markers));
        lines.map(|(number, line)| (number, line.trim().to_owned())).collect()
    };
    // A line that was only moved or indented, even to another file, is not new.
    let mut old: HashMap<String, usize> = HashMap::new();
    for (_, line) in changes.list.iter().flat_map(|change| marked(changes.contents(&change.old))) {
        *old.entry(line).or_default() += 1;
    }
    let mut found = Vec::new();
    for change in changes.list.iter().filter(|change| !changes.is_binary(change)) {
        for (number, line) in marked(changes.contents(&change.new)) {
            match old.get_mut(&line) {
                Some(left @ 1..) => *left -= 1,
                _ => found.push(Observation::fail(
                    format!("{}:{number}", change.path.display()),
                    format!("an added line is marked as unfinished: {}", shorten(&line, 200)),
                    "Finish that work and remove the marker, or answer `blocked`.",
                )),
            }
        }
    }
    found
}

/// Whether `line` has a marker as a word of its own: not `TODO_LIST`, `Kind.TODO` or `555-XXX`.
fn has_marker(line: &str, markers: &[String]) -> bool {
    let joins = |c: char| c.is_ascii_alphanumeric() || c == '_';
    markers.iter().any(|marker| {
        line.match_indices(marker.as_str()).any(|(at, _)| {
            let (before, after) = (&line[..at], &line[at + marker.len()..]);
            let member = before.strip_suffix(['.', '-']).is_some_and(|rest| rest.ends_with(joins));
            let part = after.strip_prefix(['.', '-']).is_some_and(|rest| rest.starts_with(joins));
            !before.ends_with(joins) && !after.starts_with(joins) && !member && !part
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_whole_words() {
        let markers = ["TODO", "XXX", "todo!"].map(String::from);
        for line in
            ["# TODO: round", "//TODO", "x = todo!();", "TODO(ann) 以后", "左XXX右", "a. TODO."]
        {
            assert!(has_marker(line, &markers), "{line}");
        }
        for line in ["TODO_LIST = []", "Kind.TODO", "mktemp XXXXXX", "555-XXX", "see TODO.md"] {
            assert!(!has_marker(line, &markers), "{line}");
        }
    }
}
