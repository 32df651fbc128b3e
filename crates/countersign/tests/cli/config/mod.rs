//! Settings and input files: `setup`, `doctor` and `trust`.

mod clusters;
mod debug_log;
mod limits;
mod saved_files;
mod schemas;
mod setup;
mod trust;
