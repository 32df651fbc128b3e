//! Reads source code: finds its tests, judges a change by its text, and writes the variants of
//! a file that the gates run. `prose` finds quotations in documents. It does no I/O.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($($part:literal)+) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| $crate::compile(concat!($($part),+)));
        &*COMPILED
    }};
}

mod assertion;
mod change;
mod graft;
mod inject;
mod language_family;
mod moves;
mod outline;
mod pairing;
pub mod prose;
mod role;
mod rules;
pub mod shell;
mod syntax;
mod token;

pub use change::{Change, Edit, Version};
pub use graft::with_tests_of;
pub use inject::inject;
pub use language_family::{LanguageFamily, program_name};
pub use outline::Test;
pub use pairing::{Fate, Pairing};
pub use role::{Role, is_test_folder};
pub use rules::{TestsNear, is_runner_hook};
pub use syntax::{File, Language};

/// Reads `\w`, `\s` and `\b` as ASCII: their Unicode tables take longer to compile than a small
/// change takes to read.
fn compile(pattern: &str) -> regex::Regex {
    let ascii = pattern.replace(r"\w", "[[:word:]]").replace(r"\s", "[[:space:]]");
    regex::Regex::new(&ascii.replace(r"\b", r"(?-u:\b)")).expect("our own patterns compile")
}
