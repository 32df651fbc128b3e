//! A change as this crate reads it: each changed file, parsed before and after.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::languages::parse_source;
use crate::role::FileRole;
use crate::swap_tests::swap_tests;
use crate::syntax::{Node, SourceFile};
use crate::text::last_segment;

/// The changed files of one change.
pub struct SourceChange<'a> {
    pub edits: Vec<FileEdit<'a>>,
}

/// One changed file. A version is missing where the change adds or removes the file.
pub struct FileEdit<'a> {
    /// The path relative to the artifact root.
    pub path: PathBuf,
    pub role: FileRole,
    pub old: Option<FileVersion<'a>>,
    pub new: Option<FileVersion<'a>>,
}

/// A changed file as it is before or after the change.
pub struct FileVersion<'a> {
    pub(crate) bytes: &'a [u8],
    /// The file is a symbolic link, and `bytes` are its target.
    pub(crate) is_link: bool,
    /// The parsed file, if it is in a language that is parsed.
    pub(crate) file: Option<SourceFile>,
}

/// Before or after the change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ChangeSide {
    Old,
    New,
}

impl<'a> FileVersion<'a> {
    /// A version that is a regular file.
    pub fn parse(path: &Path, bytes: &'a [u8]) -> Self {
        Self { bytes, is_link: false, file: parse_source(path, bytes) }
    }

    /// A version that is a symbolic link.
    pub fn link(target: &'a [u8]) -> Self {
        Self { bytes: target, is_link: true, file: None }
    }

    pub(crate) fn text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes)
    }
}

impl<'a> FileEdit<'a> {
    pub(crate) fn version(&self, side: ChangeSide) -> Option<&FileVersion<'a>> {
        match side {
            ChangeSide::Old => self.old.as_ref(),
            ChangeSide::New => self.new.as_ref(),
        }
    }

    pub(crate) fn file(&self, side: ChangeSide) -> Option<&SourceFile> {
        self.version(side)?.file.as_ref()
    }

    /// The file's contents on one side, which are empty if it does not exist there.
    fn bytes(&self, side: ChangeSide) -> &'a [u8] {
        self.version(side).map_or(&[], |version| version.bytes)
    }

    /// The file's text on the base, which is empty if the change adds the file.
    pub fn old_text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes(ChangeSide::Old))
    }

    /// The file's text with the change, which is empty if the change removes the file.
    pub fn new_text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes(ChangeSide::New))
    }

    /// The code of the new version that `line` is a part of: its outermost named function after the
    /// names of that function's owners, or else its statement at the top of the file.
    pub fn code_at(&self, line: u32) -> Vec<&str> {
        let Some(file) = self.file(ChangeSide::New) else { return Vec::new() };
        let has_line = |node: &Node| (node.line()..=node.last_line()).contains(&line);
        let mut code = Vec::new();
        for statement in file.root().children().into_iter().filter(has_line) {
            let mut functions = statement.outermost(Node::is_named_function);
            functions.retain(has_line);
            // On a function's first or last line, there may be other code beside it.
            let is_inside = |function: &Node| function.line() < line && line < function.last_line();
            let is_alone = |function: &Node| {
                let lines = file.text.lines().skip(function.line() as usize - 1);
                let own_lines = lines.take(function.text().lines().count());
                own_lines.map(str::trim).eq(function.text().lines().map(str::trim))
            };
            match functions[..] {
                [function] if is_inside(&function) || is_alone(&function) => {
                    code.extend(function.ancestors().filter_map(Node::name));
                    code.extend(function.name());
                    code.push(&file.text[function.range_with_attributes()]);
                }
                _ => code.push(statement.text()),
            }
        }
        code
    }

    /// The number of the first line of the new version that differs from the old.
    pub fn first_new_line(&self) -> u32 {
        let old = self.old_text();
        let new = self.new_text();
        let unchanged = old.lines().zip(new.lines()).take_while(|(old, new)| old == new).count();
        (unchanged + 1).min(new.lines().count().max(1)) as u32
    }

    /// Whether the edit changes tests, their data or how they run.
    pub fn changes_tests(&self) -> bool {
        self.role.is_test_side()
            || swap_tests(&self.path, self.bytes(ChangeSide::New), self.bytes(ChangeSide::Old))
                .is_some()
    }

    /// Whether each version that the file has was parsed.
    pub fn is_parsed(&self) -> bool {
        self.old.iter().chain(&self.new).all(|version| version.file.is_some())
    }

    /// Whether either version of the file has a test.
    pub fn has_tests(&self) -> bool {
        let has_tests = |side| self.file(side).is_some_and(|file| !file.tests().is_empty());
        has_tests(ChangeSide::Old) || has_tests(ChangeSide::New)
    }

    /// The parts of the file that are test code: all of a test file, or a product's inline tests.
    pub(crate) fn test_code(&self, side: ChangeSide) -> Vec<Node<'_>> {
        self.file(side).map(|file| self.role.test_code(file)).unwrap_or_default()
    }

    /// The nodes of the file's product code, without leaves.
    pub(crate) fn product_nodes(&self, side: ChangeSide) -> Vec<Node<'_>> {
        let (FileRole::Other, Some(file)) = (self.role, self.file(side)) else {
            return Vec::new();
        };
        let tests = file.inline_tests();
        let nodes = file.root().walk(|node| tests.contains(&node));
        nodes.filter(|node| !node.is_leaf() && !tests.contains(node)).collect()
    }

    /// The name of the file's module, and those of the functions, types and constants in it.
    fn defined_names(&self, side: ChangeSide) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        let Some(version) = self.version(side) else { return names };
        names.extend(self.path.file_stem().and_then(|stem| stem.to_str()));
        if let Some(file) = &version.file {
            names.extend(
                file.root().walk(Node::is_function).filter_map(defined_name).map(last_segment),
            );
        }
        names
    }
}

fn defined_name(node: Node<'_>) -> Option<&str> {
    let kinds = node.kinds();
    if node.is_function() || node.is_any(kinds.classes) || node.is_any(kinds.variables) {
        node.name()
    } else if node.is_any(kinds.assignments) {
        node.any_field(node.fields().bound_name).map(Node::text)
    } else {
        None
    }
}

impl<'a> SourceChange<'a> {
    /// The edits of files that belong to the product.
    pub(crate) fn product_edits(&self) -> impl Iterator<Item = &FileEdit<'a>> {
        self.edits.iter().filter(|edit| edit.role == FileRole::Other)
    }

    /// The test code of all changed files.
    pub(crate) fn test_code(&self, side: ChangeSide) -> impl Iterator<Item = Node<'_>> {
        self.edits.iter().flat_map(move |edit| edit.test_code(side))
    }

    /// The functions, types, constants and modules that the product no longer has.
    pub fn removed_names(&self) -> BTreeSet<&str> {
        let mut removed = BTreeSet::new();
        for edit in self.product_edits() {
            let kept = edit.defined_names(ChangeSide::New);
            removed.extend(edit.defined_names(ChangeSide::Old).difference(&kept));
        }
        removed
    }
}

#[cfg(test)]
impl<'a> SourceChange<'a> {
    /// A change of files that are each given by a path, an old text and a new text. An empty text
    /// stands for a file that does not exist.
    pub(crate) fn of_texts(files: &[(&str, &'a str, &'a str)]) -> Self {
        let mut edits = Vec::new();
        for (path, old, new) in files {
            let path = Path::new(path);
            let version = |text: &'a str| match text {
                "" => None,
                text => Some(FileVersion::parse(path, text.as_bytes())),
            };
            let role = FileRole::of(path);
            edits.push(FileEdit { path: path.into(), role, old: version(old), new: version(new) });
        }
        Self { edits }
    }
}
