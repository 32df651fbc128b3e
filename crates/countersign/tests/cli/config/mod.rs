//! Settings and input files: `setup`, `doctor` and `trust`.

mod debug_log;
mod limits;
mod saved_files;
mod setup;
mod trust;
