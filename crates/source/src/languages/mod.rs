//! The languages that are parsed, and the file names of those that are not.
//!
//! To add a language, write a folder like `go/`, and add it to [`LANGUAGES`]:
//!
//! - `grammar.rs` declares its node kinds and fields, and fills in the tables of `Grammar`;
//! - `mod.rs` implements [`Language`], and has its tests;
//! - `patterns.toml` lists the code by which it can meddle with its own testing.
//!
//! Then take its endings out of `file_roles.toml`. A test fails until that is done.

pub(crate) mod common;
pub(crate) mod executable;
pub(crate) mod file_roles;
pub(crate) mod known;
pub(crate) mod state_words;
#[cfg(test)]
pub(crate) mod testing;

mod c;
mod go;
mod java;
mod javascript;
mod php;
mod python;
mod ruby;
mod rust;

use std::path::Path;

use crate::grammar::Dialect;
use crate::language::{Language, LanguageFacts};
use crate::syntax::SourceFile;

#[rustfmt::skip]
pub(crate) static LANGUAGES: &[&dyn Language] = &[
    &c::C,
    &go::Go,
    &java::Java,
    &javascript::JavaScript,
    &php::Php,
    &python::Python,
    &ruby::Ruby,
    &rust::Rust,
];

/// Whether files with the ending of `path` are parsed.
pub fn is_parsed(path: &Path) -> bool {
    find_dialect(path).is_some()
}

/// Parses a file, unless its language is not parsed or it is too large.
pub fn parse_source(path: &Path, bytes: &[u8]) -> Option<SourceFile> {
    let (language, dialect) = find_dialect(path)?;
    SourceFile::parse_as(language, dialect, path, bytes)
}

/// The facts about the language of `path`, if that language is parsed.
pub fn language_facts(path: &Path) -> Option<&'static LanguageFacts> {
    find_language(path).map(Language::facts)
}

pub(crate) fn find_language(path: &Path) -> Option<&'static dyn Language> {
    find_dialect(path).map(|(language, _)| language)
}

/// The language and the parser for `path`, going by its ending.
fn find_dialect(path: &Path) -> Option<(&'static dyn Language, &'static Dialect)> {
    let ending = path.extension()?.to_str()?;
    for language in LANGUAGES {
        for dialect in language.grammar().dialects {
            if dialect.endings.contains(&ending) {
                return Some((*language, dialect));
            }
        }
    }
    None
}

/// The endings of the files that are parsed as `language`.
pub(crate) fn parsed_endings(language: &dyn Language) -> impl Iterator<Item = &'static str> {
    language.grammar().dialects.iter().flat_map(|dialect| dialect.endings).copied()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn every_declared_name_is_in_a_grammar_of_its_language() {
        for language in LANGUAGES {
            let family = language.facts().family;
            let grammar = language.grammar();
            let parsers: Vec<_> = grammar.dialects.iter().map(|each| (each.parser)()).collect();
            for kind in grammar.declared.kinds {
                // A supertype such as `expression` is in the grammar, but no node has it.
                let is_known = parsers.iter().any(|parser| {
                    let id = parser.id_for_node_kind(kind.name(), true);
                    id != 0 && parser.node_kind_is_visible(id)
                });
                assert!(is_known, "{family:?} has no {kind:?}");
            }
            for field in grammar.declared.fields {
                let is_known =
                    parsers.iter().any(|parser| parser.field_id_for_name(field.name()).is_some());
                assert!(is_known, "{family:?} has no {field:?}");
            }
        }
    }

    #[test]
    fn only_the_macro_makes_kinds_and_fields() {
        let constructor = concat!("::declared", "(");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut users = Vec::new();
        let mut waiting = vec![source.clone()];
        while let Some(path) = waiting.pop() {
            if path.is_dir() {
                waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(constructor) {
                users.push(path);
            }
        }
        assert_eq!(users, [source.join("grammar.rs")]);
    }

    #[test]
    fn every_ending_has_one_owner() {
        let mut endings: Vec<&str> = Vec::new();
        for language in LANGUAGES {
            endings.extend(parsed_endings(*language));
            endings.extend(language.facts().unparsed_endings);
        }
        for language in &file_roles::FILE_ROLES.unparsed {
            endings.extend(language.endings.iter().map(String::as_str));
        }
        endings.sort();
        for pair in endings.windows(2) {
            assert_ne!(pair[0], pair[1]);
        }
    }
}
