//! Reports for people, and a check's findings in the formats that code hosts read.
//!
//! A report is a [`Page`]: a tree of plain text, which knows nothing of runs, reviews or teams.
//! Only the renderers ([`html`], [`markdown`] and [`terminal`]) make markup. Escaping therefore has
//! one place for each form, and nothing that a model, a file or a log says can become markup.
//!
//! [`sarif`] and [`annotations`] write findings for a code host. This crate does no I/O.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

pub mod annotations;
pub mod chart;
pub mod diff;
pub mod html;
mod location;
pub mod markdown;
mod page;
mod rule_descriptions;
pub mod sarif;
pub mod terminal;
#[cfg(test)]
mod test_pages;
pub mod text;
mod tone;

pub use page::{Block, Fact, Facts, MARKER, Page, PathStep, Table};
pub use tone::Tone;
