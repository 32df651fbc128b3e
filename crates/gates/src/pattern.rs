//! Compiles the regular expressions that are written in this crate.

use regex::Regex;

pub(crate) fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern compiles")
}
