//! `check`, which judges a finished change.

mod acceptances;
mod audited;
mod basics;
mod guarded_files;
mod intended_changes;
mod projects;
mod skipped_checks;
mod static_only;
mod untested;
mod written_reports;
