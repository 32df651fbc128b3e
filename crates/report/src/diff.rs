//! A diff for a page, with each finding under the line that it is about.

use std::iter::once;

use countersign_core::text::shorten;
use countersign_workspace::{Diff, DiffLine, FileDiff, LineKind};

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

/// Prepares a diff for a page, and places the comments in it.
pub fn annotate(diff: &Diff, comments: &[Comment]) -> Vec<AnnotatedFile> {
    let mut files = Vec::new();
    let mut lines_shown: usize = 0;
    for file_diff in &diff.files {
        let path = match file_diff.path() {
            Some(path) => path.display().to_string(),
            None => file_diff.heading().trim_end().to_owned(),
        };
        let comments: Vec<Comment> =
            comments.iter().filter(|comment| comment.path == path).cloned().collect();
        let room =
            if comments.is_empty() { MAX_LINES.saturating_sub(lines_shown) } else { MAX_LINES };
        let mut all_lines = lines_of(file_diff);
        let lines: Vec<AnnotatedLine> =
            all_lines.by_ref().take(room).map(AnnotatedLine::new).collect();
        lines_shown += lines.len();
        let mut file = AnnotatedFile { path, comments, lines, lines_left_out: all_lines.count() };
        file.place_comments();
        files.push(file);
    }
    files
}

/// The lines to show of a file: what its header says besides its name, such as a new mode, and
/// then each hunk.
fn lines_of<'a>(file: &FileDiff<'a>) -> impl Iterator<Item = DiffLine<'a>> {
    let note = |text| DiffLine { kind: LineKind::Note, old_number: None, new_number: None, text };
    let header = file.header.lines().filter(|line| {
        !["diff --git ", "index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start))
    });
    let hunks = file.hunks.iter().flat_map(move |hunk| once(note(hunk.header)).chain(hunk.lines()));
    header.map(note).chain(hunks)
}

impl AnnotatedLine {
    fn new(line: DiffLine) -> Self {
        Self {
            old_number: line.old_number,
            new_number: line.new_number,
            text: shorten(line.text, MAX_LINE_BYTES),
            comments: Vec::new(),
        }
    }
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
        let diff = Diff::parse(concat!(
            r#"diff --git "a/caf\303\251 \"x\"" "b/caf\303\251 \"x\"""#,
            "\nindex 1..2\n",
            r#"--- "a/caf\303\251 \"x\"""#,
            "\n",
            r#"+++ "b/caf\303\251 \"x\"""#,
            "\n@@ -7,3 +7,2 @@ f(-1)\n same\n--- gone\n-old\n+++ new\n",
        ));
        let path = "café \"x\"".to_owned();
        let comments = [Some(8), Some(9), Some(70), None].map(|line| Comment {
            tone: Tone::Bad,
            path: path.clone(),
            line,
            text: String::new(),
        });
        let files = annotate(&diff, &comments);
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

    #[test]
    fn past_the_limit_only_files_with_comments_are_shown() {
        let file = |name: &str, lines: usize| {
            let header = format!("diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n");
            format!("{header}@@ -0,0 +1,{lines} @@\n{}", "+x\n".repeat(lines))
        };
        let text = file("long", MAX_LINES) + &file("plain", 1) + &file("commented", 1);
        let comment =
            Comment { tone: Tone::Bad, path: "commented".into(), line: None, text: String::new() };
        let files = annotate(&Diff::parse(&text), &[comment]);
        let sizes: Vec<_> =
            files.iter().map(|file| (file.lines.len(), file.lines_left_out)).collect();
        assert_eq!(sizes, [(MAX_LINES, 1), (0, 2), (2, 0)]);
    }
}
