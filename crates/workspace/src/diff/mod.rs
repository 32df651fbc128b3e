//! The one parser of git's diff text: files, hunks and numbered lines.
//!
//! `diffy` reads each file's header, with its quoted names, renames and binary markers. The text
//! is divided at the lines that start a file or a hunk, and not by the hunks' line counts: a stored
//! diff has had its secrets redacted, so those counts can be wrong, and it must still be shown
//! whole. No line inside a hunk can look like such a start, as each begins with its sign.

mod split;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};
use tracing::debug;

pub use self::split::DiffPart;
use self::split::{FILE_START, HUNK_START};

/// A diff in git's format, divided into its files. It borrows the text.
pub struct Diff<'a> {
    text: &'a str,
    /// The files in git's order. A path comes twice if a file became a link or the reverse, or if
    /// git took a text file for binary and was asked again.
    pub files: Vec<FileDiff<'a>>,
}

/// The part of a diff that is about one file.
pub struct FileDiff<'a> {
    /// Where the file's part starts in the whole diff, in bytes.
    offset: usize,
    /// The lines from `diff --git` up to the first hunk.
    pub header: &'a str,
    /// The hunks. A binary file, a pure rename and a change of mode have none.
    pub hunks: Vec<Hunk<'a>>,
}

/// A run of changed lines with their context.
pub struct Hunk<'a> {
    /// Where the hunk starts in the whole diff, in bytes.
    offset: usize,
    /// The `@@` line, without its line ending.
    pub header: &'a str,
    body: &'a str,
}

/// One line of a hunk.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DiffLine<'a> {
    pub kind: LineKind,
    /// The line's number in the old file, counted from 1, if it is in that file.
    pub old_number: Option<u32>,
    /// The line's number in the new file, counted from 1, if it is in that file.
    pub new_number: Option<u32>,
    /// The line with its sign, and without its line ending.
    pub text: &'a str,
}

/// What a line of a hunk says about the file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
    /// A line that is in neither file, such as `\ No newline at end of file`.
    Note,
}

impl<'a> Diff<'a> {
    /// Divides `text` into files and hunks. Paths and line numbers are read only when asked for.
    pub fn parse(text: &'a str) -> Self {
        let files = sections(text, FILE_START).into_iter();
        Self { text, files: files.map(|(offset, file)| FileDiff::parse(file, offset)).collect() }
    }

    /// The lines of every hunk of every file.
    pub fn lines(&self) -> impl Iterator<Item = DiffLine<'a>> {
        self.files.iter().flat_map(FileDiff::lines)
    }

    /// How many lines the diff adds and removes, taken together.
    pub fn changed_line_count(&self) -> usize {
        self.lines().filter(|line| matches!(line.kind, LineKind::Added | LineKind::Removed)).count()
    }

    /// Splits the diff into parts of at most `limit` bytes: between files where it can, else
    /// between hunks, else between lines. Together the parts are the whole diff.
    pub fn split(&self, limit: usize) -> Vec<DiffPart<'a>> {
        let files: Vec<_> = self.files.iter().map(|file| (file.offset, file.heading())).collect();
        let hunks = self.files.iter().flat_map(|file| &file.hunks);
        let hunks: Vec<usize> = hunks.map(|hunk| hunk.offset).collect();
        split::split(self.text, &files, &hunks, limit)
    }
}

impl<'a> FileDiff<'a> {
    fn parse(text: &'a str, offset: usize) -> Self {
        let sections = sections(text, HUNK_START);
        let header = sections.first().map_or(text, |(start, _)| &text[..*start]);
        let mut hunks = Vec::new();
        for (start, hunk) in sections {
            let (header, body) = hunk.split_once('\n').unwrap_or((hunk, ""));
            hunks.push(Hunk { offset: offset + start, header, body });
        }
        Self { offset, header, hunks }
    }

    /// The `diff --git` line, with its line ending.
    pub fn heading(&self) -> &'a str {
        self.header.split_inclusive('\n').next().unwrap_or_default()
    }

    /// The file's path after the change, or before it if the file was removed. `None` means that
    /// the header cannot be read.
    pub fn path(&self) -> Option<PathBuf> {
        let (old, new) = self.paths()?;
        new.or(old)
    }

    /// The file's old and new paths. An added file has no old one, and a removed file no new one.
    /// `None` means that the header cannot be read.
    pub fn paths(&self) -> Option<(Option<PathBuf>, Option<PathBuf>)> {
        let mut patches = PatchSet::parse_bytes(self.header.as_bytes(), ParseOptions::gitdiff());
        let Ok(patch) = patches.next()? else {
            debug!(offset = self.offset, "a file's header in a diff cannot be read");
            return None;
        };
        let path = |bytes: &[u8]| Some(crate::git::path(bytes));
        // Git puts `a/` or `b/` before each name, except in the lines about a rename or a copy.
        let unprefixed = |bytes: &[u8]| path(bytes.get(2..)?);
        Some(match patch.operation() {
            FileOperation::Create(new) => (None, unprefixed(new)),
            FileOperation::Delete(old) => (unprefixed(old), None),
            FileOperation::Modify { original, modified } => {
                (unprefixed(original), unprefixed(modified))
            }
            FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
                (path(from), path(to))
            }
        })
    }

    /// The lines of every hunk of the file.
    pub fn lines(&self) -> impl Iterator<Item = DiffLine<'a>> {
        self.hunks.iter().flat_map(Hunk::lines)
    }

    /// The numbers that the added lines have in the new file.
    pub fn added_line_numbers(&self) -> Vec<u32> {
        self.lines()
            .filter(|line| line.kind == LineKind::Added)
            .filter_map(|line| line.new_number)
            .collect()
    }

    /// The numbers that the removed lines had in the old file.
    pub fn removed_line_numbers(&self) -> Vec<u32> {
        self.lines()
            .filter(|line| line.kind == LineKind::Removed)
            .filter_map(|line| line.old_number)
            .collect()
    }
}

impl<'a> Hunk<'a> {
    /// The hunk's lines, each with its numbers.
    pub fn lines(&self) -> impl Iterator<Item = DiffLine<'a>> + use<'a> {
        let mut next_old = self.first_number('-');
        let mut next_new = self.first_number('+');
        self.body.lines().map(move |text| {
            let (kind, old_number, new_number) = match text.as_bytes().first() {
                Some(b' ') => (LineKind::Context, advance(&mut next_old), advance(&mut next_new)),
                Some(b'-') => (LineKind::Removed, advance(&mut next_old), None),
                Some(b'+') => (LineKind::Added, None, advance(&mut next_new)),
                _ => (LineKind::Note, None, None),
            };
            DiffLine { kind, old_number, new_number, text }
        })
    }

    /// The number after `sign` in a header such as `@@ -7,3 +7,2 @@`.
    fn first_number(&self, sign: char) -> Option<u32> {
        let range = self.header.split(' ').find_map(|word| word.strip_prefix(sign))?;
        range.split(',').next()?.parse().ok()
    }
}

/// Returns the current line number, and counts on by one.
fn advance(next: &mut Option<u32>) -> Option<u32> {
    let current = *next;
    *next = current.map(|number| number.saturating_add(1));
    current
}

/// The pieces of `text` that each begin at a line that starts with `marker`, with their offsets.
fn sections<'a>(text: &'a str, marker: &str) -> Vec<(usize, &'a str)> {
    let starts: Vec<usize> = memchr::memmem::find_iter(text.as_bytes(), marker)
        .filter(|start| *start == 0 || text.as_bytes()[start - 1] == b'\n')
        .collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| (*start, &text[*start..end])).collect()
}
