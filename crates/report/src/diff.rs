//! A diff for a page, with each finding under the line that it is about.

use countersign_core::text::shorten;

use crate::tone::Tone;

/// Past this many lines, a report shows only the files that have comments.
const MAX_LINES: usize = 6000;
const MAX_LINE_BYTES: usize = 1000;

/// A finding or an objection, as far as a diff needs to know it.
#[derive(Clone)]
pub struct Comment {
    pub tone: Tone,
    pub path: String,
    pub line: Option<u32>,
    pub text: String,
}

/// The changes to one file, with the comments on them.
pub struct AnnotatedFile {
    pub(crate) path: String,
    /// The comments that are about no line that is shown.
    pub(crate) comments: Vec<Comment>,
    pub(crate) lines: Vec<AnnotatedLine>,
    pub(crate) lines_left_out: usize,
}

/// One line of a diff. A header has neither number.
pub(crate) struct AnnotatedLine {
    pub(crate) old_number: Option<u32>,
    pub(crate) new_number: Option<u32>,
    /// The line with its sign.
    pub(crate) text: String,
    pub(crate) comments: Vec<Comment>,
}

/// Finds the file of `files` that a `diff --git` line ends with. Git quotes an unusual name.
fn file_of_header(header: &str, files: &[String]) -> String {
    let unquoted = |text: &str| text.replace(['\\', '"'], "");
    let escaped = |name: &str| -> String {
        let escape = |byte: u8| {
            if byte.is_ascii() { byte.escape_ascii().to_string() } else { format!("{byte:o}") }
        };
        unquoted(&name.bytes().map(escape).collect::<String>())
    };
    let header = unquoted(header.trim_start_matches("diff --git "));
    let ends_header = |name: &&String| {
        [unquoted(name), escaped(name)].iter().any(|name| header.ends_with(&format!(" b/{name}")))
    };
    files.iter().filter(ends_header).max_by_key(|name| name.len()).cloned().unwrap_or(header)
}

/// Numbers the lines of git's diff of `paths`, and places the comments.
pub fn annotate(diff: &str, paths: &[String], comments: &[Comment]) -> Vec<AnnotatedFile> {
    let mut files: Vec<AnnotatedFile> = Vec::new();
    let mut next_numbers: Option<(u32, u32)> = None;
    let mut shown = 0;
    for text in diff.lines() {
        if text.starts_with("diff --git ") {
            // The files come in order, so the search is short.
            let first = files.len().saturating_sub(50).min(paths.len());
            let path = file_of_header(text, &paths[first..(files.len() + 50).min(paths.len())]);
            let comments = comments.iter().filter(|each| each.path == path).cloned().collect();
            files.push(AnnotatedFile { path, comments, lines: Vec::new(), lines_left_out: 0 });
            next_numbers = None;
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        let start = |sign| {
            text.split(' ')
                .find_map(|word| word.strip_prefix(sign)?.split(',').next()?.parse().ok())
        };
        let take = |number: &mut u32| Some(std::mem::replace(number, number.saturating_add(1)));
        let (old_number, new_number) = match (text.chars().next(), &mut next_numbers) {
            (Some('@'), next) => {
                *next = start('-').zip(start('+'));
                (None, None)
            }
            (Some(' '), Some((old, new))) => (take(old), take(new)),
            (Some('-'), Some((old, _))) => (take(old), None),
            (Some('+'), Some((_, new))) => (None, take(new)),
            _ if ["index ", "--- ", "+++ "].iter().any(|start| text.starts_with(start)) => continue,
            _ => (None, None),
        };
        let is_full = shown >= MAX_LINES && file.comments.is_empty();
        if is_full || file.lines.len() >= MAX_LINES {
            file.lines_left_out += 1;
        } else {
            let text = shorten(text, MAX_LINE_BYTES);
            file.lines.push(AnnotatedLine { old_number, new_number, text, comments: Vec::new() });
            shown += 1;
        }
    }
    for file in &mut files {
        file.place_comments();
    }
    files
}

impl AnnotatedFile {
    /// Moves each of the file's comments under its line, if that line is shown.
    fn place_comments(&mut self) {
        for comment in std::mem::take(&mut self.comments) {
            match comment.line.and_then(|number| self.find_line(number)) {
                Some(index) => self.lines[index].comments.push(comment),
                None => self.comments.push(comment),
            }
        }
    }

    /// Finds the added line of that number, or else the removed one, or else the unchanged one.
    fn find_line(&self, number: u32) -> Option<usize> {
        let find = |old: Option<u32>, new: Option<u32>| {
            self.lines.iter().position(|line| line.old_number == old && line.new_number == new)
        };
        find(None, Some(number))
            .or_else(|| find(Some(number), None))
            .or_else(|| self.lines.iter().position(|line| line.new_number == Some(number)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_comes_under_its_line() {
        let diff = "diff --git \"a/caf\\303\\251 \\\"x\\\"\" \"b/caf\\303\\251 \\\"x\\\"\"\n\
            index 1..2\n--- a\n+++ b\n@@ -7,3 +7,2 @@ f(-1)\n same\n--- gone\n-old\n+++ new\n";
        let path = "café \"x\"".to_owned();
        let comments = [Some(8), Some(9), Some(70), None].map(|line| Comment {
            tone: Tone::Bad,
            path: path.clone(),
            line,
            text: String::new(),
        });
        let files = annotate(diff, &[path], &comments);
        let lines: Vec<_> = files[0].lines[1..]
            .iter()
            .map(|line| (line.old_number, line.new_number, line.comments.len()))
            .collect();
        assert_eq!(
            lines,
            [(Some(7), Some(7), 0), (Some(8), None, 0), (Some(9), None, 1), (None, Some(8), 1)]
        );
        assert_eq!(files[0].comments.len(), 2);
    }
}
