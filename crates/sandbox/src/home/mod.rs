//! The user's home folder, which contained processes cannot read.
//!
//! The exceptions are its [toolchains], and what the user's own commands and grants [name](named),
//! with the files that those [programs] need. A process's `HOME` is a [private] folder that has links
//! to all these. So one mechanism serves all three back ends, and tools that look under `$HOME` need
//! no variable of their own.

pub(crate) mod folders;
pub(crate) mod jvm;
pub(crate) mod named;
pub(crate) mod private;
mod programs;
pub(crate) mod toolchains;
