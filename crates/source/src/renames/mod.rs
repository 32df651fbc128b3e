//! Follows the functions, types, constants and modules that a change renames into the base's tests,
//! so that those can run on the new code.
//!
//! The renamed originals must say what the originals said. So a rename counts only if the product
//! has no use of the old name left, and the old tests had no use of the new one. It is never applied
//! to a string that could be an expected value.

mod modules;
mod symbols;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::PathBuf;

use crate::change::{ChangeSide, FileEdit, SourceChange};
use crate::declarations::{find_word, has_word, is_name_character};
use crate::syntax::{Node, SourceFile, Splice};
use crate::text::last_segment;

/// Code that is less similar to what it replaces than this is other code, and not a rename.
const MIN_SIMILARITY: f64 = 0.6;

/// The functions whose string arguments name a module or a member.
#[rustfmt::skip]
const NAMING_FUNCTIONS: &[&str] = &[
    "require", "import", "import_module", "requireActual", "importActual", "mock", "doMock", "patch",
    "object", "setattr", "spyOn", "spy", "stub",
];

/// One name of the product, before and after the change.
#[derive(Debug, Clone, PartialEq)]
pub struct Rename {
    /// For a module, this is the part of its path that differs, as an import writes it.
    pub old: String,
    pub new: String,
    /// Where the new name is declared.
    pub path: PathBuf,
    pub line: u32,
    is_module: bool,
}

/// What one occurrence of a name is a part of.
#[derive(PartialEq)]
enum Usage {
    /// An import, or a string that names a module or a member.
    Import,
    Code,
    /// A string that holds nothing else.
    WholeString,
    /// A comment, or a longer string.
    Prose,
}

impl SourceChange<'_> {
    /// The renames that the changed tests have followed. The caller must drop each that
    /// [is incomplete](Rename::is_incomplete_in) in one of the product's unchanged files.
    pub fn renames(&self) -> Vec<Rename> {
        let old_tests = Vec::from_iter(self.test_code(ChangeSide::Old));
        let new_tests = Vec::from_iter(self.test_code(ChangeSide::New));
        if old_tests.is_empty() {
            return Vec::new();
        }
        let mut renames: Vec<Rename> = Vec::new();
        for rename in modules::find(self).into_iter().chain(symbols::find(self)) {
            let mut product = self.product_edits().filter_map(|edit| edit.file(ChangeSide::New));
            if renames.iter().all(|known| known.old != rename.old)
                && is_used(&old_tests, &rename.old)
                && is_used(&new_tests, &rename.new)
                && !is_used(&old_tests, &rename.new)
                && !product.any(|file| rename.is_incomplete_in(file))
            {
                renames.push(rename);
            }
        }
        renames
    }

    /// The base's version of an edited file with `renames` applied, if they make a difference.
    pub fn renamed_original(&self, edit: &FileEdit, renames: &[Rename]) -> Option<String> {
        let version = edit.old.as_ref()?;
        let file = version.file.as_ref().filter(|file| file.text.as_bytes() == version.bytes)?;
        let mut splices = Vec::new();
        for rename in renames {
            for place in find_word(&file.text, &rename.old) {
                // Where the new tests still have the old name, it is that of something else.
                let phrase = phrase_around(&file.text, &place);
                let mut new_tests = self.test_code(ChangeSide::New);
                if matches!(usage(file, &place), Usage::Import | Usage::Code)
                    && !new_tests.any(|code| has_phrase(code, phrase, &rename.old))
                {
                    splices.push(Splice { range: place, text: rename.new.clone() });
                }
            }
        }
        if splices.is_empty() { None } else { Some(file.spliced(splices)) }
    }
}

impl Rename {
    /// Whether a file of the changed product still declares or uses the old name.
    pub fn is_incomplete_in(&self, file: &SourceFile) -> bool {
        let tests = file.inline_tests();
        let new_places = Vec::from_iter(find_word(&file.text, &self.new));
        find_word(&file.text, &self.old).any(|place| {
            let is_within = |outer: &Range<usize>| outer.contains(&place.start);
            if new_places.iter().any(is_within) || tests.iter().any(|test| is_within(&test.range()))
            {
                return false;
            }
            match usage(file, &place) {
                Usage::Import => true,
                Usage::Code => !self.is_module && !is_local_variable(file, &place),
                Usage::WholeString => !self.is_module,
                Usage::Prose => false,
            }
        })
    }
}

/// Whether `name` is used in one of these parts of files, other than in comments and strings.
fn is_used(code: &[Node], name: &str) -> bool {
    code.iter().any(|scope| {
        find_word(&scope.file.text, name).any(|place| {
            scope.range().contains(&place.start)
                && matches!(usage(scope.file, &place), Usage::Import | Usage::Code)
        })
    })
}

fn usage(file: &SourceFile, place: &Range<usize>) -> Usage {
    let node = file.node_at(place.start);
    let around = Vec::from_iter([node].into_iter().chain(node.ancestors()));
    if around.iter().any(|node| node.is_comment()) {
        return Usage::Prose;
    }
    if around.iter().any(|node| node.language().is_import(*node)) {
        return Usage::Import;
    }
    let mut outside_code =
        around.iter().take_while(|node| !node.is_any(node.kinds().interpolations));
    let Some(string) = outside_code.find(|node| node.is_string()) else { return Usage::Code };
    let callee = string.parent().and_then(Node::parent).and_then(Node::callee);
    if callee.is_some_and(|callee| NAMING_FUNCTIONS.contains(&last_segment(callee))) {
        Usage::Import
    } else if string.text().trim_matches(['"', '\'', '`']) == &file.text[place.clone()] {
        Usage::WholeString
    } else {
        Usage::Prose
    }
}

/// Whether the name at `place` is a parameter or a variable of a function around it.
fn is_local_variable(file: &SourceFile, place: &Range<usize>) -> bool {
    let name = &file.text[place.clone()];
    let function = file.node_at(place.start).ancestors().filter(|node| node.is_function()).last();
    !file.text[..place.start].ends_with(['.', ':'])
        && !file.text[place.end..].starts_with('(')
        && function.is_some_and(|function| function.local_names().contains(&name))
}

/// The name at `place`, with the word before it on its line and the character after it.
fn phrase_around<'a>(text: &'a str, place: &Range<usize>) -> &'a str {
    let before = text[..place.start]
        .trim_end_matches(|character| !is_name_character(character) && character != '\n')
        .trim_end_matches(is_name_character);
    let after = text[place.end..].chars().next().map_or(0, char::len_utf8);
    &text[before.len()..place.end + after]
}

fn has_phrase(code: Node, phrase: &str, name: &str) -> bool {
    let text = code.text();
    has_word(text, name) && find_word(text, name).any(|place| phrase_around(text, &place) == phrase)
}
