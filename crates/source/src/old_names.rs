//! The names that `crates/gates` still uses. Delete this file once it uses the real ones.

use std::path::Path;

use crate::LanguageFamily;
pub use crate::{
    FileEdit as Edit, FileRole as Role, FileVersion as Version, SourceChange as Change,
    SourceFile as File, SourceTest as Test, TestFate as Fate, TestPairing as Pairing,
    swap_tests::swap_tests as with_tests_of, with_injected_failures as inject,
};

/// Replaced by `is_parsed` and `language_facts`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
    Rust,
    Go,
    Other,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        Some(match crate::language_facts(path)?.family {
            LanguageFamily::Python => Self::Python,
            LanguageFamily::JavaScript => Self::JavaScript,
            LanguageFamily::Rust => Self::Rust,
            LanguageFamily::Go => Self::Go,
            _ => Self::Other,
        })
    }
}

impl<'a> Version<'a> {
    /// Replaced by `FileVersion::parse` and `FileVersion::link`.
    pub fn new(path: &Path, bytes: &'a [u8], is_link: bool) -> Self {
        if is_link { Self::link(bytes) } else { Self::parse(path, bytes) }
    }
}
