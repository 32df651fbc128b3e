//! Compiles the regular expressions that are written in this crate.

use regex::Regex;

/// Compiles a pattern that is a constant of this crate, and so cannot be invalid.
pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern compiles")
}
