//! Turns the user's work into trees of the store, without writing to their repository.
//!
//! [`base`] takes the working tree for a run, and [`range`] takes both sides of a change for a
//! check. Both first [set the store up](setup) with the repository's rules. [`working_tree`] reads
//! the files, but for those that must be [left out](left_out); [`scan`] is a quicker way,
//! which also finds what `git status` hides.

mod attributes;
pub(crate) mod base;
pub(crate) mod history;
pub(crate) mod ignored;
pub(crate) mod left_out;
pub(crate) mod range;
pub(crate) mod scan;
mod setup;
#[cfg(test)]
mod tests;
pub(crate) mod working_tree;
