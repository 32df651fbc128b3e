//! The records of workflows.

mod logbook;

pub use logbook::{Logbook, Logged};
