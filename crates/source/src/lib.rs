//! Reads source code: finds its tests, judges a change by its text, and writes the variants of a
//! file that the gates run.
//!
//! This is a crate of its own, and does no I/O, so that its rules can be tested without git or a
//! sandbox.
//!
//! - `language` has the trait that a parsed language implements, and `languages` has the
//!   implementations. Only `languages` knows any language or grammar.
//! - `syntax`, `token`, `source_test` and `assertion` describe one parsed file. They and `language`
//!   refer to each other, because a node asks its language what it means.
//! - `change`, `pairing`, `moves`, `renames`, `removed_text`, `added_values`, `comments`,
//!   `supporting_code` and `shared_state` describe a change, and `rules` judges it.
//! - `inject`, `swap_tests` and `watch` write variants of a file.
//! - `role` says what a file is for, `shell` lists the programs that a script starts, and `prose`
//!   finds quotations in documents.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

/// A regular expression that is compiled when it is first used. Several literals are joined.
macro_rules! regex {
    ($($part:literal)+) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::text::compile_regex(concat!($($part),+)));
        &*COMPILED
    }};
}

mod added_values;
mod agent_files;
mod assertion;
mod change;
mod comments;
mod declarations;
mod family;
mod file_name;
mod grammar;
mod inject;
mod language;
mod languages;
mod moves;
mod multiset;
mod pairing;
pub mod prose;
mod removed_text;
mod renames;
mod role;
mod rules;
mod shared_state;
pub mod shell;
mod source_test;
mod supporting_code;
mod swap_tests;
mod syntax;
mod text;
mod token;
mod watch;

pub use added_values::{AddedValues, Literal};
pub use agent_files::instructs_agents;
pub use change::{FileEdit, FileVersion, SourceChange};
pub use countersign_shell::program_name;
pub use declarations::has_word;
pub use family::LanguageFamily;
pub use inject::{injected_assertions, with_injected_failures};
pub use language::LanguageFacts;
pub use languages::executable::{CodeLine, ProbeTarget, with_probes};
pub use languages::known::{language_family, program_family};
pub use languages::{is_parsed, language_facts, parse_source};
pub use pairing::{TestFate, TestPairing};
pub use removed_text::RemovedText;
pub use renames::Rename;
pub use role::{FileRole, is_runner_hook, is_test_folder};
pub use rules::TestsNear;
pub use source_test::SourceTest;
pub use supporting_code::SupportingCode;
pub use swap_tests::swap_tests;
pub use syntax::SourceFile;
pub use token::is_usual_limit;
pub use watch::with_watched_functions;
