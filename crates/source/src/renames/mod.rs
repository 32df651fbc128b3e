//! Follows the functions, types, constants and modules that a change renames into the base's tests,
//! so that those can run on the new code.
//!
//! The renamed originals must say what the originals said. So a rename counts only if the product
//! has no use of the old name left, and the old tests had no use of the new one. It is never applied
//! to a string or a key, which could be a part of an expected value.

mod modules;
mod places;
mod symbols;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::PathBuf;

use self::places::{Usage, is_local_variable, refers_to_product, usage};
use crate::change::{ChangeSide, FileEdit, SourceChange};
use crate::declarations::{find_word, has_word, is_name_character};
use crate::syntax::{Node, SourceFile, Splice};

/// Code that is less similar to what it replaces than this is other code, and not a rename.
const MIN_SIMILARITY: f64 = 0.6;

/// One name of the product, before and after the change.
#[derive(Debug, Clone, PartialEq)]
pub struct Rename {
    /// For a module, this is the part of its path that differs, as an import writes it.
    pub old: String,
    pub new: String,
    /// Where the new name is declared.
    pub path: PathBuf,
    pub line: u32,
    kind: RenamedKind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum RenamedKind {
    Module,
    /// A member of a type that is read without a call, such as a constant or a property.
    Field,
    Other,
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
                if refers_to_product(file, &place, rename.kind)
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
                Usage::Import | Usage::NameInString => true,
                Usage::Code => self.kind != RenamedKind::Module && !is_local_variable(file, &place),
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
