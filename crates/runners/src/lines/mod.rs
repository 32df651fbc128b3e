//! Measures which of a change's lines a run of the test command runs.
//!
//! | Language | Measured by | In |
//! |---|---|---|
//! | Python | `sys.monitoring`, or probes that are added as a module is loaded | `python/` |
//! | JavaScript, TypeScript | V8's counts for each block, and source maps | `node/` |
//! | Go | probes in an overlay of the changed files | `go.sh` |
//! | Rust | LLVM's counters | `rust/`, `llvm.rs` |
//! | Java | probes in the files themselves, and so only in a run of its own | `install.rs` |
//!
//! `install` prepares a run, each process leaves `marks`, and those become [`MeasuredLines`].

mod install;
mod llvm;
mod marks;
mod measured;

use std::path::PathBuf;

use countersign_source::{CodeLine, LanguageFamily};

pub(crate) use self::install::{FILES, install, instrument};
pub use self::llvm::{READ_COUNTS_COMMAND, mark_counted_lines};
pub(crate) use self::marks::Marks;
pub use self::measured::{FileLines, MeasuredLines, Reach};

/// The lines to measure in one run. By default there are none.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LinesRequest {
    pub files: Vec<WatchedFile>,
    /// The run is made only to measure, in a copy that is then removed. It may edit files, and
    /// leave out the project's own coverage.
    pub is_own_run: bool,
}

/// A changed file of product code.
#[derive(Debug, Clone, PartialEq)]
pub struct WatchedFile {
    /// From the artifact root.
    pub path: PathBuf,
    pub family: LanguageFamily,
    pub text: String,
    /// Its changed lines that can be run. There is at least one.
    pub lines: Vec<CodeLine>,
}

impl LinesRequest {
    /// The files of one language, each with the number by which the marks name it.
    fn files_of(&self, family: LanguageFamily) -> Vec<(usize, &WatchedFile)> {
        self.files.iter().enumerate().filter(|(_, file)| file.family == family).collect()
    }
}
